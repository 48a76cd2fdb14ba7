"""Tells the model, between steps, what the person has said and what has happened.

A message of the person's is never lost. Until the model has answered it, it is in one of these:

- `state.queued` or `state.follow_ups`, if it has not been delivered. A turn that ends early hands
  those back to the prompt, with `MessagesReturned`.
- `state.unanswered_message`, if it is in the history. A turn that fails hands that back too, and it
  becomes `state.handed_back`. Sent again unchanged, it only retries. Edited, it `replaces` the old.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pilothouse.core.base.marks import marks_in
from pilothouse.core.loop.mentions import Mentions, has_mentions
from pilothouse.core.loop.pasted import attach_pasted_images
from pilothouse.core.loop.reaching import room_for_instructions
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.small_window import prepare_window
from pilothouse.core.messages.types import Assistant
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import MessageQueued, MessagesReturned, Note, UserMessage
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.turn_over import TurnOver

if TYPE_CHECKING:
    from pilothouse.core.loop.server_mentions import Fetched


async def deliver_messages(runtime: Runtime, opening: str = "") -> None:
    """`opening` is the message that starts the turn."""
    journal = runtime.journal
    state = runtime.state
    fetched: Fetched = {}
    passed: set[str] = set()
    await _pass_prompt_hooks(runtime, opening, passed)  # Before a mention reaches any server.
    if any(map(has_mentions, (opening, *state.queued))):
        # Files are cut to fit the window, which is only assumed until the model has been asked.
        with handed_back_on_failure(journal, opening):
            await prepare_window(runtime, runtime.router.current)
            await _fetch_resources(runtime, opening, fetched)
        await _pass_prompt_hooks(runtime, opening, passed)  # More may have come meanwhile.

    if state.mode != state.told_mode:
        journal.record(Note(text=note(f"mode_{state.mode}"), mode=state.mode))
    _deliver_notes(journal)
    for limit in runtime.budget.take_warnings():
        journal.record(Note(text=note("wrap_up", limit=limit)))
    if opening:
        _deliver_opening(runtime, opening, fetched)
    for text in list(state.queued):
        _deliver(runtime, UserMessage(text=text, queued=True), fetched)
    # A request may not end with the model's own words.
    if isinstance(state.history.items[-1].message, Assistant):
        journal.record(Note(text=note("carry_on")))


@contextmanager
def handed_back_on_failure(journal: Journal, message: str) -> Iterator[None]:
    """For work that comes before a message is logged. The turn's end returns what is queued."""
    try:
        yield
    except BaseException:
        if message and message not in journal.state.follow_ups:
            journal.record(MessageQueued(text=message))
        raise


async def _pass_prompt_hooks(runtime: Runtime, opening: str, passed: set[str]) -> None:
    """A message that a hook blocks goes back to the prompt, with any that wait behind it."""
    hooks = runtime.claude_hooks
    if hooks is None:
        return
    journal = runtime.journal
    queued = runtime.state.queued
    with handed_back_on_failure(journal, opening):
        if opening and opening not in passed:
            passed.add(opening)
            if reason := await hooks.on_prompt(opening):
                raise TurnOver("failed", reason)
        # The person may write more while a hook runs.
        while text := next((text for text in queued if text not in passed), ""):
            if reason := await hooks.on_prompt(text):
                journal.notify(reason, "warning")
                journal.record(MessagesReturned(texts=tuple(queued)))
            else:
                passed.add(text)


async def _fetch_resources(runtime: Runtime, opening: str, fetched: "Fetched") -> None:
    mentions = runtime.shared.server_mentions
    # A sub-agent's messages are a model's, which must use the server's tool.
    if mentions is None or runtime.lineage:
        return
    may_have_more = True
    while may_have_more:  # The person may send another message meanwhile.
        texts = (opening, *runtime.state.queued)
        may_have_more = await mentions.fetch(texts, fetched, runtime.journal)


def _deliver_opening(runtime: Runtime, text: str, fetched: "Fetched") -> None:
    state = runtime.state
    if state.unanswered_message and text == state.unanswered_message.text:
        return  # After a failed request it is already there, and sending it again only retries.
    # One that went back to the prompt box is replaced by what the person sends from there.
    replaced = state.handed_back if runtime.questions.attended else None
    _deliver(runtime, UserMessage(text=text, replaces=replaced.id if replaced else None), fetched)


def _deliver(runtime: Runtime, message: UserMessage, fetched: "Fetched") -> None:
    servers = runtime.shared.server_mentions
    mentions = Mentions(
        runtime.guard,
        runtime.shared.instructions,
        room_for_instructions(runtime),
        servers.server_of if servers else lambda _: None,
    )
    addresses = servers.found_in(message.text) if servers else []
    resources = {one: fetched[one] for one in addresses if fetched.get(one)}
    room = runtime.window.output_limit
    message = mentions.attach(message, room // 2 if resources else room)
    if resources:
        from pilothouse.core.loop.server_mentions import attach_resources  # Late: few have any.

        room_left = max(room - len(message.attached.encode()), room // 2)
        message = attach_resources(message, resources, room_left, runtime.journal)
    message = attach_pasted_images(runtime, message)
    _deliver_notes(runtime.journal)  # A mention may have reached a folder with instructions.
    runtime.journal.record(message.model_copy(update={"marks": _typed_marks(runtime, message)}))


def _typed_marks(runtime: Runtime, message: UserMessage) -> tuple[str, ...]:
    """A message that was queued has been redacted already, so some placeholders may be ours."""
    marks = (mark.text for mark in marks_in(message.text))
    return tuple(mark for mark in marks if not runtime.journal.redactor.has_issued(f"[{mark}]"))


def _deliver_notes(journal: Journal) -> None:
    for id, text in list(journal.state.pending_notes.items()):
        journal.record(Note(text=text, delivers=id))

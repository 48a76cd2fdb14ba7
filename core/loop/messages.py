"""Tells the model, between steps, what the person has said and done."""

from pilothouse.core.loop.mentions import with_mentioned_files
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.messages.types import Assistant
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import Note, UserMessage


def deliver_messages(runtime: Runtime, opening: str = "") -> None:
    journal, state = runtime.journal, runtime.state
    if state.mode != state.told_mode:
        journal.record(Note(text=note(f"mode_{state.mode}"), mode=state.mode))
    _deliver_news(runtime)
    for limit in runtime.budget.nearly_spent():
        if (text := note("wrap_up", limit=limit)) not in runtime.mentioned:
            runtime.mentioned.add(text)
            journal.record(Note(text=text))
    # After a failed request the message is already there; sending it again only retries.
    if opening and not (state.unanswered_message and opening == state.unanswered_message.text):
        # It went back to the prompt box, so what the person sends from there takes its place.
        old = state.handed_back if runtime.questions.attended else None
        said = UserMessage(text=opening, replaces=old.id if old else None)
        _deliver(runtime, said)
    for text in list(state.queued):
        _deliver(runtime, UserMessage(text=text, queued=True))
    if isinstance(state.history.items[-1].message, Assistant):
        journal.record(Note(text=note("carry_on")))


def _deliver(runtime: Runtime, message: UserMessage) -> None:
    message = with_mentioned_files(runtime, message)
    _deliver_news(runtime)  # A mention may have reached a folder with instructions.
    runtime.journal.record(message)


def _deliver_news(runtime: Runtime) -> None:
    for id, text in list(runtime.state.pending_notes.items()):
        runtime.journal.record(Note(text=text, delivers=id))

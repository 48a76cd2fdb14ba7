"""Tells the model, between steps, what the person has said and done."""

from pilothouse.core.context.wording import note
from pilothouse.core.loop.mentions import with_mentioned_files
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.entries import Note, UserMessage
from pilothouse.core.providers.model import Assistant


def deliver_messages(runtime: Runtime, opening: str = "") -> None:
    journal, state = runtime.journal, runtime.state
    if state.mode != state.told_mode:
        journal.record(Note(text=note(f"mode_{state.mode}"), mode=state.mode))
    for limit in runtime.budget.nearly_spent():
        if (text := note("wrap_up", limit=limit)) not in runtime.mentioned:
            runtime.mentioned.add(text)
            journal.news.append(text)
    while journal.news:
        journal.record(Note(text=journal.news.pop(0)))
    # After a failed request the message is already there; sending it again only retries.
    if opening and not (state.unanswered_message and opening == state.unanswered_message.text):
        # It went back to the prompt box, so what the person sends from there takes its place.
        old = state.handed_back if runtime.questions.attended else None
        said = UserMessage(text=opening, replaces=old.id if old else None)
        journal.record(with_mentioned_files(runtime, said))
    for text in list(state.queued):
        journal.record(with_mentioned_files(runtime, UserMessage(text=text, queued=True)))
    if isinstance(state.history.items[-1].message, Assistant):
        journal.record(Note(text=note("carry_on")))

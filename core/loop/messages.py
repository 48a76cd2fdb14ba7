"""Tells the model, between steps, what the person has said and done."""

from pilothouse.core.context.wording import note
from pilothouse.core.protocol.entries import Note, UserMessage
from pilothouse.core.providers.model import Assistant
from pilothouse.core.session.journal import Journal


def deliver_messages(journal: Journal, opening: str = "") -> None:
    state = journal.state
    if state.mode != state.told_mode:
        journal.record(Note(text=note(f"mode_{state.mode}"), mode=state.mode))
    # After a failed request the message is already there; sending it again only retries.
    if opening and opening != state.unanswered_message:
        journal.record(UserMessage(text=opening))
    for text in list(state.queued):
        journal.record(UserMessage(text=text, queued=True))
    if isinstance(state.history.items[-1].message, Assistant):
        journal.record(Note(text=note("carry_on")))

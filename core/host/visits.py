"""Serves a client that wants one look or has one command, such as a board.

A visitor gets no feed and is not recorded as present. A look changes nothing at all.
"""

import asyncio
from typing import Final

from pilothouse.core.engine.engine import Engine
from pilothouse.core.protocol.cards import Peek, PlanSurroundings
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.commands import Command
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.live import CommandHandled
from pilothouse.core.protocol.questions import Answer, QuestionAsked
from pilothouse.core.session.peeking import unlogged_items

_TOO_LATE: Final = "That question has been answered or withdrawn. Look at the session again."


def show_present(
    engine: Engine, question: QuestionAsked | None, writer: asyncio.StreamWriter
) -> None:
    """Sends what the end of the log cannot tell."""
    journal = engine.journal
    items = unlogged_items(journal.in_flight.events, journal.redactor)
    plan = None
    if question and question.question.kind == "plan":
        ready = engine.dispatcher.ready()
        earlier = journal.state.plan_state.plan_of(question.question.since)
        plan = PlanSurroundings(approval=ready.approval, model=ready.model, earlier=earlier)
    writer.write(encode(Peek(items=tuple(items), question=question, plan=plan)))


async def take_command(
    engine: Engine, command: Command, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Returns when the command has been answered, or the visitor has left."""
    journal = engine.journal
    # The engine drops a late answer silently, as a watcher sees the question close.
    if isinstance(command, Answer) and command.question not in journal.state.open_questions:
        writer.write(encode(CommandHandled(ticket=command.ticket, error=_TOO_LATE)))
        return

    def pass_on_answer(event: Event) -> None:
        if event.type == "command_handled" and event.ticket == command.ticket:
            writer.write(encode(event))
            writer.close()

    journal.watchers.append(pass_on_answer)
    try:
        engine.send(command)
        await reader.read(1)  # It ends when either side hangs up.
    finally:
        journal.watchers.remove(pass_on_answer)

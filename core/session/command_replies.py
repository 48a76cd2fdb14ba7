"""Answers a client's command.

A command with a ticket gets exactly one `CommandHandled`. A failure is also recorded as a notice,
for every client. The answer comes first, so the sender can tell that the notice is its own.
"""

import asyncio
from collections.abc import Awaitable, Callable

from pilothouse.core.base.debug_log import report_bug
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.protocol.live import INTERRUPTED, CommandHandled
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.turn_over import TurnOver

Work = Callable[[], Awaitable[object]]


def acknowledge(journal: Journal, ticket: int) -> None:
    _reply(journal, ticket, error="")


def reject(journal: Journal, ticket: int, problem: str) -> None:
    _reply(journal, ticket, problem)
    journal.notify_error(problem)


async def run_and_reply(journal: Journal, work: Work, ticket: int = 0) -> bool:
    """Runs `work`, reports its failure if it has one, and returns whether it succeeded."""
    try:
        await work()
    except asyncio.CancelledError:
        _reply(journal, ticket, INTERRUPTED)
        raise
    except (UserError, TurnOver) as error:
        reject(journal, ticket, str(error))
        return False
    except Exception as error:  # noqa: BLE001  Or no later command would be heard.
        reject(journal, ticket, report_bug(error, "a command"))
        return False
    acknowledge(journal, ticket)
    return True


def _reply(journal: Journal, ticket: int, error: str) -> None:
    if ticket:
        # The journal redacts only what it logs.
        error = journal.redactor.redact(clean(error))
        journal.publish(CommandHandled(ticket=ticket, error=error))

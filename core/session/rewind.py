"""The entries that make up a session now, once rewinds are taken into account."""

from collections.abc import Iterator
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.agents import AgentSpent
from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.protocol.replies import Spent
from pilothouse.core.session.log import Log
from pilothouse.core.session.store import require_known_format

# A rewind takes back the conversation, not what was set, spent or done to the files meanwhile.
_LASTING: Final = {
    "model_changed",
    "mode_changed",
    "approval_changed",
    "rule_changed",
    "checkpointed",
    "file_written",
    "files_restored",
    "job_started",
    "job_ended",
    "renamed",
    "budget_changed",
}


def current_entries(log: Log) -> Iterator[LogEntry]:
    set_aside = log.rewinds()
    for entry in log.read():
        if not set_aside or entry.type in _LASTING or not any(entry.id in ids for ids in set_aside):
            yield entry
        elif isinstance(entry, Spent):
            yield AgentSpent(
                id=entry.id, agent="rewound", usage=entry.usage, cost_usd=entry.cost_usd
            )


def stored_entries(path: Path) -> Iterator[LogEntry]:
    """Reads a session without becoming its writer."""
    require_known_format(path)
    log = Log(path)
    try:
        yield from current_entries(log)
    except OSError as error:
        raise UserError(f"Cannot open {path}: {error.strerror}. Check its permissions.") from None

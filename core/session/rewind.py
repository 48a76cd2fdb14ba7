"""The entries that make up a session now, once rewinds are taken into account.

The rules:

- A rewind removes nothing from the log. Its `Rewound` entry sets aside the ids from `to` up to its
  own. Whoever folds or shows a session reads it through this module, and so passes over them.
- A rewind takes back the conversation, not what was set, spent or done to the files meanwhile.
  The types in `_SURVIVES_REWIND` are never set aside.
- Steps and tokens stay spent. An entry that is set aside and may have had a cost is replaced
  by an `AgentSpent` with the same id, usage and cost. The replacement is not written to the log.
- Rewinds add up. What one has set aside stays so, even if a later one sets that rewind aside.
- A rewind comes after what it sets aside, so the log is read twice: first only for the rewinds.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.protocol.replies import Spent
from pilothouse.core.session.log import Log
from pilothouse.core.session.spend import as_spent_by
from pilothouse.core.session.store import require_known_format

_SURVIVES_REWIND: Final = {
    "folder_moved",
    "terms_set",
    "model_changed",
    "mode_changed",
    "approval_changed",
    "rule_changed",
    "checkpointed",
    "file_written",
    "files_restored",
    "job_started",
    "job_ended",
    "linter_dropped",
    "renamed",
    "budget_changed",
    "comment_added",
    "comment_edited",
    "comment_dropped",
    "comments_sent",
    "file_viewed",
}


def current_entries(log: Log, offset: int = 0) -> Iterator[LogEntry]:
    """Yields a log's entries from byte `offset` on, less those that its rewinds have set aside."""
    rewinds = log.rewinds(offset)
    for entry in log.read(offset):
        if not _is_set_aside(entry, rewinds):
            yield entry
        elif isinstance(entry, Spent):
            yield as_spent_by("rewound", entry).model_copy(update={"id": entry.id})


def stored_entries(path: Path) -> Iterator[LogEntry]:
    """Yields the current entries of the log at `path`, without becoming its writer."""
    require_known_format(path)
    log = Log(path)
    try:
        yield from current_entries(log)
    except OSError as error:
        raise UserError(f"Cannot open {path}: {error.strerror}. Check its permissions.") from None


def _is_set_aside(entry: LogEntry, rewinds: list[range]) -> bool:
    if not rewinds or entry.type in _SURVIVES_REWIND:
        return False
    return any(entry.id in ids for ids in rewinds)

"""Copies a session, so that it can go on in two ways."""

from dataclasses import replace
from pathlib import Path

from pilothouse.core.base.atomic import replace_file
from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.session.log import Log
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.store import TITLE_NAME, folder_of, new_log_path, note_move
from pilothouse.core.session.worktree_record import read_worktree_record, save_worktree_record


def fork(source: Path) -> str:
    """Copies the log at `source`, and returns the new session's id. Both share the working tree."""
    sessions = source.parent.parent
    copy = Log(new_log_path(sessions))
    session = copy.path.parent.name
    try:
        for original in stored_entries(source):
            if original.type == "rewound":
                continue  # What it set aside is not copied.
            entry = _adapt_to_fork(original, session)
            if entry.type == "renamed":
                replace_file(copy.path.with_name(TITLE_NAME), entry.title.encode(), new_mode=0o600)
            copy.add(encode(entry))
            copy.flush()
        if record := read_worktree_record(source.parent):
            shared = replace(record, sessions=(*record.sessions, session))
            save_worktree_record(copy.path.parent, shared)
    except OSError as error:
        raise UserError(f"Cannot copy the session: {error.strerror}. Free some space.") from None
    finally:
        copy.close()
    if folder := folder_of(source):
        note_move(copy.path, folder)
    return session


def _adapt_to_fork(entry: LogEntry, session: str) -> LogEntry:
    match entry.type:
        case "session_started" | "result":
            return entry.model_copy(update={"session": session})
        case "renamed":
            return entry.model_copy(update={"title": f"{entry.title} (fork)"})
        case _:
            return entry

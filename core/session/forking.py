"""Copies a session, so that it can go on in two ways."""

from pathlib import Path

from pilothouse.core.base.atomic import replace_file
from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.codec import encode
from pilothouse.core.session.log import Log
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.store import TITLE_NAME, new_log


def fork(source: Path) -> str:
    """Returns the new session's id. Both go on in the same files."""
    copy = Log(new_log(source.parent.parent))
    session = copy.path.parent.name
    try:
        for entry in stored_entries(source):
            if entry.type in ("session_started", "result"):
                entry = entry.model_copy(update={"session": session})
            if entry.type == "renamed":
                entry = entry.model_copy(update={"title": f"{entry.title} (fork)"})
                replace_file(copy.path.with_name(TITLE_NAME), entry.title.encode(), new_mode=0o600)
            if entry.type != "rewound":
                copy.add(encode(entry))
                copy.flush()
    except OSError as error:
        raise UserError(f"Cannot copy the session: {error.strerror}. Free some space.") from None
    finally:
        copy.close()
    return session

"""Changes single settings in a file, and keeps the rest of it as the user wrote it."""

import fcntl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.encoding import line_ending, with_line_ending
from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.reading import read_text
from pilothouse.core.settings.schema import VERSION


@dataclass(frozen=True)
class ListEdit:
    """A change to a list, which keeps what another session has added to it meanwhile."""

    add: str | None = None
    drop: Callable[[str], bool] = lambda _: False

    def apply(self, items: list[str]) -> None:
        for item in [item for item in items if self.drop(item)]:
            items.remove(item)
        if self.add is not None and self.add not in items:
            items.append(self.add)


def save_settings(path: Path, values: Mapping[tuple[str, ...], object]) -> None:
    """Each key is a path through the file's tables. A value of None removes its key."""
    import tomlkit  # Slow to load, and seldom needed.

    try:
        make_private(path.parent)
        # Another session may be saving too, so read and write under one lock.
        path.with_suffix(".lock").touch(0o600)
        with path.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            text, encoding = read_text(path)
            document = tomlkit.parse(text.replace("\r\n", "\n") or f"version = {VERSION}\n")
            for (*tables, name), value in values.items():
                table: Any = document
                for key in tables:
                    table = table.setdefault(key, {})
                if value is None:
                    table.pop(name, None)
                elif isinstance(value, ListEdit):
                    value.apply(table.setdefault(name, []))
                else:
                    table[name] = value
            written = with_line_ending(tomlkit.dumps(document), line_ending(text))
            replace_file(path, encoding.encode(written), new_mode=0o600)
    except OSError as error:
        raise UserError(f"Cannot save {path}: {error.strerror}. Check its permissions.") from None
    except tomlkit.exceptions.ParseError as error:
        raise UserError(f"{path}: {error}. Fix that line; nothing was saved.") from None

"""Changes single settings in a file, and keeps the rest of it as the user wrote it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Final, NamedTuple

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.encoding import line_ending, with_line_ending
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.locks import locked
from pilothouse.core.settings.reading import read_text
from pilothouse.core.settings.schema import VERSION

_OWNER_ONLY: Final = 0o600
_NEW_FILE_TEXT: Final = f"version = {VERSION}\n"


class ListEdit(NamedTuple):
    """A change to a list, which keeps what another session has added to it meanwhile."""

    add: str | None = None
    drop: Callable[[str], bool] = lambda _: False

    def apply(self, items: list[str]) -> None:
        # In place, because the list also holds the user's comments and layout.
        dropped = [item for item in items if self.drop(item)]
        for item in dropped:
            items.remove(item)
        if self.add is not None and self.add not in items:
            items.append(self.add)


def project_key(root: Path) -> str:
    """Returns a project's name under `projects`. TOML cannot hold bytes that are not UTF-8."""
    return bytes(root).decode(errors="backslashreplace")


def save_settings(path: Path, values: Mapping[tuple[str, ...], object]) -> None:
    """Writes `values` into the TOML file at `path`. Raises `UserError`.

    Each key is a path through the file's tables. A value of None removes its key, and a `ListEdit`
    changes the list that is there.
    """
    import tomlkit  # Slow to load, and seldom needed.

    try:
        make_private(path.parent)
        # Another session may be saving too, so read and write under one lock.
        with locked(path.with_suffix(".lock")):
            old_text, encoding = read_text(path)
            document = tomlkit.parse(old_text.replace("\r\n", "\n") or _NEW_FILE_TEXT)
            for keys, value in values.items():
                _set_value(document, keys, value)
            new_text = with_line_ending(tomlkit.dumps(document), line_ending(old_text))
            replace_file(path, encoding.encode(new_text), new_mode=_OWNER_ONLY)
    except OSError as error:
        raise UserError(f"Cannot save {path}: {error.strerror}. Check its permissions.") from None
    except tomlkit.exceptions.ParseError as error:
        raise UserError(f"{path}: {error}. Fix that line; nothing was saved.") from None


def _set_value(document: Any, keys: tuple[str, ...], value: object) -> None:
    *table_names, name = keys
    table = document
    for table_name in table_names:
        table = table.setdefault(table_name, {})
    if value is None:
        table.pop(name, None)
    elif isinstance(value, ListEdit):
        value.apply(table.setdefault(name, []))
    else:
        table[name] = value

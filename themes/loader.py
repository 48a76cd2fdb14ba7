"""Reads the built-in theme files, which lie beside this module, and the user's own."""

import codecs
import re
import tomllib
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.format_version import version_problem

DEFAULT: Final = "dark"
VERSION: Final = 1
"""The version of the file format."""

_BUILT_IN_FOLDER: Final = Path(__file__).parent
_LARGEST_FILE_KB: Final = 64
_TOP_LEVEL_KEYS: Final = ["version", "about", "base", "dark", "colours"]
_COLOUR_PATTERN: Final = (
    r"#([0-9a-f]{3}){1,2}|default|(bright_)?(black|red|green|yellow|blue|magenta|cyan|white)"
)


@dataclass(frozen=True)
class Theme:
    """A named set of colours. Each is `#rrggbb`, one of the terminal's own, or `default`."""

    id: str
    about: str
    dark: bool

    background: str
    surface: str
    border: str
    text: str
    muted: str
    accent: str
    success: str
    warning: str
    error: str
    added: str
    removed: str
    keyword: str
    string: str
    number: str
    name: str
    """The colour of names in code. The theme's own name is `id`."""


_COLOUR_KEYS: Final = [
    field.name for field in fields(Theme) if field.name not in ("id", "about", "dark")
]


def theme_names(user_folder: Path | None = None) -> list[str]:
    paths = list(_BUILT_IN_FOLDER.glob("*.toml"))
    if user_folder:
        paths += user_folder.glob("*.toml")
    return sorted({path.stem for path in paths})


def load_theme(name: str, user_folder: Path | None = None) -> Theme:
    """Returns the user's theme of this name, or else the built-in one. Raises `UserError`."""
    names = theme_names(user_folder)
    if name not in names:
        raise UserError(f"There is no theme {name!r}. Use one of: {', '.join(names)}.")
    file_name = f"{name}.toml"
    if user_folder and (user_folder / file_name).exists():
        return _load_user_theme(name, user_folder / file_name)
    document = _read_toml(_BUILT_IN_FOLDER / file_name)
    return Theme(id=name, about=document["about"], dark=document["dark"], **document["colours"])


def _load_user_theme(name: str, path: Path) -> Theme:
    """Loads a user's file. What it leaves out comes from its `base`, a built-in theme."""
    document = _read_toml(path)
    default_base = DEFAULT if document.get("dark", True) else "light"
    try:
        base = load_theme(str(document.get("base", default_base)))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    if problem := _find_problem(document):
        raise UserError(f"{path}: {problem}")
    colours = {key: _normalised(value) for key, value in document.get("colours", {}).items()}
    about = str(document.get("about", "Your own"))
    dark = bool(document.get("dark", base.dark))
    return replace(base, id=name, about=about, dark=dark, **colours)


def _read_toml(path: Path) -> dict[str, Any]:
    """Parses a file as any editor may have saved it: UTF-8 or UTF-16, with any line endings."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_FILE_KB * 1024:
            raise ValueError(f"it is not a file of at most {_LARGEST_FILE_KB} KB")
        data = path.read_bytes()
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
        return tomllib.loads(re.sub(r"\r\n?", "\n", text))
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(f"{path}: {error}. Fix or remove it; the file is TOML.") from None


def _find_problem(document: dict[str, Any]) -> str | None:
    """Returns the first thing that is wrong with a user's theme, and what to do about it."""
    if problem := version_problem(document.get("version", VERSION), VERSION):
        return f"it {problem}"
    colours = document.get("colours", {})
    if not isinstance(colours, dict):
        return "put the colours under [colours]."
    for table, known_keys in ((document, _TOP_LEVEL_KEYS), (colours, _COLOUR_KEYS)):
        for key in table:
            if key not in known_keys:
                return f"there is no {key!r}. Use: {', '.join(known_keys)}."
    for key, value in colours.items():
        if not re.fullmatch(_COLOUR_PATTERN, str(value).lower()):
            return f'{key} cannot be {value!r}. Write it like "#63b8e8", "cyan" or "default".'
    return None


def _normalised(colour: str) -> str:
    """Returns a colour in lower case, with `#abc` written out as `#aabbcc`."""
    return re.sub(r"^#(.)(.)(.)$", r"#\1\1\2\2\3\3", colour.lower())

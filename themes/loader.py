"""Reads the theme files that lie beside this module."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.errors import UserError

DEFAULT: Final = "dark"
_FOLDER: Final = Path(__file__).parent


@dataclass(frozen=True)
class Theme:
    id: str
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


def theme_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_theme(name: str) -> Theme:
    if name not in (names := theme_names()):
        raise UserError(f"There is no theme {name!r}. Use one of: {', '.join(names)}.")
    fields = tomllib.loads((_FOLDER / f"{name}.toml").read_text("utf-8"))
    return Theme(id=name, dark=fields["dark"], **fields["colours"])

"""Reads the theme files that lie beside this module, and the user's own."""

import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.errors import UserError

DEFAULT: Final = "dark"
VERSION: Final = 1
_LARGEST: Final = 64 << 10
_KEYS: Final = ["version", "about", "base", "dark", "colours"]
_COLOUR: Final = (
    r"#([0-9a-f]{3}){1,2}|default|(bright_)?(black|red|green|yellow|blue|magenta|cyan|white)"
)
_FOLDER: Final = Path(__file__).parent


@dataclass(frozen=True)
class Theme:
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


def theme_names(own: Path | None = None) -> list[str]:
    """`own` is the user's folder of themes."""
    return sorted(
        {path.stem for folder in (_FOLDER, own) if folder for path in folder.glob("*.toml")}
    )


def load_theme(name: str, own: Path | None = None) -> Theme:
    """What a user's file leaves out comes from its `base`."""
    if name not in (names := theme_names(own)):
        raise UserError(f"There is no theme {name!r}. Use one of: {', '.join(names)}.")
    if own is None or not (path := own / f"{name}.toml").exists():
        fields = _read(_FOLDER / f"{name}.toml")
        return Theme(id=name, about=fields["about"], dark=fields["dark"], **fields["colours"])
    fields = _read(path)
    try:
        base = load_theme(str(fields.get("base", DEFAULT if fields.get("dark", True) else "light")))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    if fault := _fault(fields):
        raise UserError(f"{path}: {fault}")
    colours = {key: _in_full(value) for key, value in fields.get("colours", {}).items()}
    about, dark = str(fields.get("about", "Your own")), bool(fields.get("dark", base.dark))
    return replace(base, id=name, about=about, dark=dark, **colours)


def _read(path: Path) -> dict[str, Any]:
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST:
            raise ValueError(f"it is not a file of at most {_LARGEST >> 10} KB")
        data = path.read_bytes()
        utf16 = data[:2] in (b"\xff\xfe", b"\xfe\xff")
        text = data.decode("utf-16" if utf16 else "utf-8-sig", "replace")
        return tomllib.loads(re.sub(r"\r\n?", "\n", text))
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(f"{path}: {error}. Fix or remove it; the file is TOML.") from None


def _fault(fields: dict[str, Any]) -> str | None:
    if fields.get("version", VERSION) != VERSION:
        return "it is for a newer Pilothouse. Upgrade to use it."
    if not isinstance(colours := fields.get("colours", {}), dict):
        return "put the colours under [colours]."
    for given, known in ((fields, _KEYS), (colours, list(Theme.__annotations__)[3:])):
        for key in given.keys() - known:
            return f"there is no {key!r}. Use: {', '.join(known)}."
    for key, value in colours.items():
        if not re.fullmatch(_COLOUR, str(value).lower()):
            return f'{key} cannot be {value!r}. Write it like "#63b8e8", "cyan" or "default".'
    return None


def _in_full(colour: str) -> str:
    return re.sub(r"^#(.)(.)(.)$", r"#\1\1\2\2\3\3", colour.lower())

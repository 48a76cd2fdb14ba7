"""Loads what the engine says to the model from the files in this folder."""

import platform
from datetime import date
from functools import cache
from pathlib import Path
from string import Template

from pilothouse.core.base.text import clean


def prompt(name: str, /, **values: object) -> str:
    """Returns the text of `NAME.md`, with each `$variable` filled in from `values`."""
    return clean(_load_template(name).substitute(values)).strip()


def note(name: str, /, **values: object) -> str:
    """Returns `notes/NAME.md`, marked so that the model can tell it from the person's words."""
    text = prompt(f"notes/{name}", **values)
    return f"<pilothouse>\n{text}\n</pilothouse>"


def system_prompt(cwd: Path, *, small: bool = False) -> str:
    operating_system = platform.system()
    if operating_system == "Darwin":
        operating_system = "macOS"
    name = "system_small" if small else "system"
    return prompt(name, date=date.today().isoformat(), system=operating_system, cwd=cwd)


@cache
def _load_template(name: str) -> Template:
    path = Path(__file__).parent / f"{name}.md"
    return Template(path.read_text("utf-8"))

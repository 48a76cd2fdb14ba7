"""Loads what the engine says to the model from the files in this folder."""

import platform
from datetime import date
from functools import cache
from pathlib import Path
from string import Template

from pilothouse.core.base.text import clean


@cache
def _template(name: str) -> Template:
    return Template((Path(__file__).parent / f"{name}.md").read_text("utf-8"))


def prompt(name: str, /, **values: object) -> str:
    return clean(_template(name).substitute(values)).strip()


def note(name: str, /, **values: object) -> str:
    """A message from the engine, marked so that the model can tell it from the person's."""
    return f"<pilothouse>\n{prompt(f'notes/{name}', **values)}\n</pilothouse>"


def system_prompt(cwd: Path) -> str:
    system = {"Darwin": "macOS"}.get(platform.system(), platform.system())
    return prompt("system", date=date.today().isoformat(), system=system, cwd=cwd)

"""Keeps each version of a plan as a file in the project. No file is ever overwritten."""

import re
from dataclasses import dataclass
from datetime import date
from itertools import count
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.plans.document import Document, parse_plan
from pilothouse.core.settings.reading import read_text

PLANS: Final = ".pilothouse/plans"


@dataclass(frozen=True)
class PlanFile:
    path: Path
    text: str
    document: Document


def read_plan_file(path: Path) -> str:
    if not path.exists():
        raise UserError(f"There is no plan file {path}. Check the path.")
    return clean(re.sub(r"\r\n?", "\n", read_text(path)[0]))


def load_plan(path: Path, name: str) -> PlanFile:
    text = read_plan_file(path)
    return PlanFile(path.resolve(), text, parse_plan(text, name))


def version_of(path: Path, root: Path) -> int | None:
    """The version of a file that is already one of this project's plans."""
    named = re.fullmatch(r"PLAN_v([1-9]\d{0,5})\.md", path.name)
    return int(named[1]) if named and path.parent.parent == (root / PLANS).resolve() else None


def save_version(
    root: Path, beside: Path | None, title: str, text: str, least: int
) -> tuple[Path, int]:
    """Returns the file and its version, which is the first free one from `least`."""
    folder = beside.parent if beside else _new_folder(root, title)
    folder.mkdir(parents=True, exist_ok=True)
    version = next(n for n in count(least) if not (folder / f"PLAN_v{n}.md").exists())
    with (path := folder / f"PLAN_v{version}.md").open("x", encoding="utf-8") as file:
        file.write(text)
    return path, version


def _new_folder(root: Path, title: str) -> Path:
    slug = "-".join(re.findall(r"[^\W_]+", title.lower()))[:48].strip("-") or "plan"
    names = (f"{date.today()}-{slug}{f'-{n}' * (n > 1)}" for n in count(1))
    return next(folder for name in names if not (folder := root / PLANS / name).exists())

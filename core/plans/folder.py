"""Keeps each version of a plan as a file in the project. No file is ever overwritten.

A plan's versions lie together, as `.pilothouse/plans/DATE-TITLE/PLAN_v1.md` and so on.
Git ignores them until the user empties the `.gitignore` that is made with the first.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.plans.dialect import (
    bears_our_marks,
    is_from_pi_plans,
    is_pi_plan_without_commands,
)
from pilothouse.core.plans.document import Document, parse_plan
from pilothouse.core.plans.scanner import scan_plan
from pilothouse.core.protocol.plans import PlanImported
from pilothouse.core.settings.reading import read_plain

PLANS: Final = ".pilothouse/plans"
_LONGEST_SLUG: Final = 48
_IGNORE_ALL: Final = (
    "# To keep plans in git, take out the next line, and commit this file too.\n*\n"
)


@dataclass(frozen=True)
class PlanFile:
    """A plan file as it was read."""

    path: Path
    text: str
    document: Document


def read_plan_file(path: Path) -> str:
    if not path.exists():
        raise UserError(f"There is no plan file {path}. Check the path.")
    return read_plain(path)


def load_plan(path: Path, name: str) -> PlanFile | PlanImported:
    """Reads a plan file, in our format or another. Raises `UserError`, which calls it `name`."""
    text = read_plan_file(path)
    if not re.search(r"\w", text):
        raise UserError(f"{name} is empty. A plan needs at least one task.")
    scan = scan_plan(text)
    if bears_our_marks(scan):
        try:
            document = parse_plan(text, name)
        except UserError:
            if not is_from_pi_plans(scan):
                raise
        else:
            has_command = any(check.run for check in document.plan.checks)
            was_saved_by_us = path.resolve().parent.parent.match(PLANS)
            if has_command or was_saved_by_us or not is_pi_plan_without_commands(scan):
                return PlanFile(path.resolve(), text, document)
    from pilothouse.core.plans.foreign.reading import read_foreign_plan  # Late, for a quick start.

    return read_foreign_plan(text, name)


def version_of(path: Path, root: Path) -> int | None:
    """Returns the version of a file, if it is already one of this project's plans."""
    found = re.fullmatch(r"PLAN_v([1-9]\d{0,5})\.md", path.name)
    if found and path.parent.parent == (root / PLANS).resolve():
        return int(found[1])
    return None


def save_version(
    root: Path, previous_file: Path | None, title: str, text: str, min_version: int
) -> tuple[Path, int]:
    """Saves `text` beside the previous version, or else in a new folder.

    Returns the file and its version, which is the first free one from `min_version`.
    """
    folder = previous_file.parent if previous_file else _unused_folder(root, title)
    folder.mkdir(parents=True, exist_ok=True)
    _keep_out_of_git(root / PLANS)
    version = min_version
    while (path := folder / f"PLAN_v{version}.md").exists():
        version += 1
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return path, version


def save_source(root: Path, source: PlanImported) -> Path:
    """Copies an imported plan into a new folder, where its versions will lie too."""
    folder = _unused_folder(root, source.title)
    folder.mkdir(parents=True)
    _keep_out_of_git(root / PLANS)
    path = folder / "SOURCE.md"
    path.write_text(source.text, encoding="utf-8")
    return path


def _keep_out_of_git(plans: Path) -> None:
    with suppress(OSError), (plans / ".gitignore").open("x", encoding="utf-8") as file:
        file.write(_IGNORE_ALL)


def _unused_folder(root: Path, title: str) -> Path:
    words = re.findall(r"[^\W_]+", title.lower())
    slug = "-".join(words)[:_LONGEST_SLUG].strip("-") or "plan"
    name = f"{date.today()}-{slug}"
    folder = root / PLANS / name
    number = 1
    while folder.exists():
        number += 1
        folder = root / PLANS / f"{name}-{number}"
    return folder

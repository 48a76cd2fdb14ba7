"""Keeps each version of a plan as a file in the project. No file is ever overwritten.

A plan's versions lie together, as `.pilothouse/plans/DATE-TITLE/PLAN_v1.md` and so on.
Git ignores them until the user empties the `.gitignore` that is made with the first.
"""

import re
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Final, NamedTuple

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.plans import PlanImported
from pilothouse.core.settings.reading import read_plain

if TYPE_CHECKING:
    from pilothouse.core.plans.document import PlanDocument

PLANS: Final = ".pilothouse/plans"
_LONGEST_SLUG: Final = 48
_IGNORE_ALL: Final = (
    "# To keep plans in git, take out the next line, and commit this file too.\n*\n"
)


class PlanFile(NamedTuple):
    """A plan file as it was read."""

    path: Path
    text: str
    document: "PlanDocument"


def read_plan_file(path: Path) -> str:
    if not path.exists():
        raise UserError(f"There is no plan file {path}. Check the path.")
    return read_plain(path)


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

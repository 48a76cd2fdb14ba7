"""Gathers `AGENTS.md` and `CLAUDE.md`, with what they import. Each text is included once."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.extensions.discovery import Discovery
from pilothouse.core.messages.types import User
from pilothouse.core.prompts.loader import note, prompt
from pilothouse.core.settings.reading import read_plain

if TYPE_CHECKING:
    from pilothouse.core.loop.runtime import Runtime

MOST_CHARACTERS: Final = 200_000
DEEPEST_IMPORT: Final = 5
_IN_HOME: Final = (".config/opencode/AGENTS.md", ".codex/AGENTS.md", ".claude/CLAUDE.md")
_NAMES: Final = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_CODE: Final = re.compile(
    r"^ *(```|~~~).*?(^ *\1|\Z)|`[^`\n]*`|<!--.*?(-->|\Z)", re.MULTILINE | re.DOTALL
)
_IMPORT: Final = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s@]){1,500})")


class Instructions:
    def __init__(self, discovery: Discovery) -> None:
        self._discovery = discovery

    @cached_property
    def files(self) -> dict[str, Path]:
        """Those that every request starts with, by their text. The most specific comes last."""
        discovery, files = self._discovery, self._discovery.guard.files
        own = [
            *(discovery.user_home / name for name in _IN_HOME),
            *_rules(discovery.user_home),
            *_in([discovery.home.config]),
        ]
        found: dict[str, Path] = {}
        for path in (*own, *_in(_down(files.root, files.cwd))):
            _gather(discovery, path, found, own=path in own)
        return found

    @property
    def text(self) -> str:
        return prompt("instructions", files=_quoted(self.files)) if self.files else ""

    def reach(self, runtime: "Runtime", path: Path) -> None:
        """Tells the model of those on the way to `path`, unless its context still holds them."""
        discovery, found = replace(self._discovery, guard=runtime.guard), dict(self.files)
        folder = path if os.path.isdir(path) else path.parent  # noqa: PTH112
        above = _down(root := runtime.workspace.files.root, runtime.workspace.files.cwd)
        for file in _in(one for one in _down(root, folder) if one not in above):
            _gather(discovery, file, found, own=False)
        for text in list(found)[len(self.files) :]:
            said = (one.text for one in runtime.state.history.messages if isinstance(one, User))
            if not any(
                f">\n{text}\n</file>" in one
                for one in (*runtime.state.pending_notes.values(), *said)
            ):
                runtime.journal.queue_note(note("instructions", files=_quoted({text: found[text]})))


def _down(root: Path, folder: Path) -> list[Path]:
    return [one for one in (*reversed(folder.parents), folder) if one.is_relative_to(root)]


def _in(folders: Iterable[Path]) -> list[Path]:
    return [path for one in folders for path in (*(one / name for name in _NAMES), *_rules(one))]


def _rules(folder: Path) -> list[Path]:
    rules = folder / ".claude/rules"
    return sorted([*rules.glob("*.md"), *rules.glob("*/*.md")]) if os.path.isdir(rules) else []  # noqa: PTH112


def _gather(
    discovery: Discovery, path: Path, found: dict[str, Path], *, own: bool, depth: int = 0
) -> None:
    if not os.path.isfile(path):  # noqa: PTH113
        return
    try:
        text = read_plain(discovery.permitted(path, trusted=own)).strip()
        if not text or (text := discovery.guard.journal.redactor.redact(text)) in found:
            return
        if sum(map(len, found)) + len(text) > MOST_CHARACTERS:
            raise UserError(f"{path} takes them over {MOST_CHARACTERS:,} characters. Shorten it.")
        if depth > DEEPEST_IMPORT:
            raise UserError(f"{path} is over {DEEPEST_IMPORT} imports deep. Import it sooner.")
    except UserError as error:
        discovery.warn(f"Some instructions are left out. {error}")
        return
    found[text] = path
    for imported in _imports(text, path, discovery.user_home):
        if imported.suffix == ".md" and not (
            os.path.lexists(imported) or ".local" in imported.name
        ):
            discovery.warn(f"{path} imports {imported}, which does not exist.")
        _gather(discovery, imported, found, own=own, depth=depth + 1)


def _imports(text: str, path: Path, users: Path) -> Iterator[Path]:
    """A word that names no file, such as a package's scope, is just a word."""
    for word in dict.fromkeys(_IMPORT.findall(_CODE.sub("", text))):
        name = word.replace("\\ ", " ").rstrip(".,;:!?)*")
        base = users if name.startswith("~/") else path.resolve().parent
        yield Path(os.path.normpath(base / name.removeprefix("~/")))


def _quoted(files: dict[str, Path]) -> str:
    return "\n\n".join(f'<file path="{path}">\n{text}\n</file>' for text, path in files.items())

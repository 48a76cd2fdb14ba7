"""Gathers `AGENTS.md` and `CLAUDE.md`, with what they import. Each text is included once.

Those in the user's home, and from the project's root down to the working folder, are part of the
system prompt. Those in other folders reach the model as a note, when it first touches a file there.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.extensions.discovery import Discovery
from pilothouse.core.messages.types import User
from pilothouse.core.prompts.loader import note, prompt
from pilothouse.core.session.state import State
from pilothouse.core.settings.reading import read_plain
from pilothouse.core.workspace.guard import Guard

MOST_CHARACTERS: Final = 200_000
DEEPEST_IMPORT: Final = 5
_IN_HOME: Final = (".config/opencode/AGENTS.md", ".codex/AGENTS.md", ".claude/CLAUDE.md")
_IN_EACH_FOLDER: Final = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_CODE_OR_COMMENT: Final = re.compile(
    r"^ *(```|~~~).*?(^ *\1|\Z)|`[^`\n]*`|<!--.*?(-->|\Z)", re.MULTILINE | re.DOTALL
)
_IMPORT: Final = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s@]){1,500})")

PathByText = dict[str, Path]


class Instructions:
    """A session's instruction files."""

    def __init__(self, discovery: Discovery) -> None:
        self._discovery = discovery

    @cached_property
    def files(self) -> PathByText:
        """The files that every request starts with. The most specific comes last."""
        return self.find()

    def find(self) -> PathByText:
        """Reads what `files` would be now. Until the first request, they can still be edited."""
        discovery = self._discovery
        tree = discovery.guard.files
        users_own = [discovery.user_home / name for name in _IN_HOME]
        users_own += _rule_files(discovery.user_home)
        users_own += _candidates_in([discovery.home.config])
        found: PathByText = {}
        for path in users_own + _candidates_in(_folders_down_to(tree.cwd, tree.root)):
            _gather(discovery, path, found, own=path in users_own)
        return found

    @property
    def text(self) -> str:
        """Their part of the system prompt."""
        return prompt("instructions", files=_quoted(self.files)) if self.files else ""

    def within(self, characters: int) -> tuple[str, list[Path]]:
        """Returns a `text` with only the files that fit whole, and those that it only names."""
        kept = dict(self.files)
        left_out = []
        for text, path in reversed(self.files.items()):  # The most specific has the first claim.
            if len(text) <= characters:
                characters -= len(text)
            else:
                del kept[text]
                left_out.append(path)
        sections = [prompt("instructions", files=_quoted(kept))] if kept else []
        if left_out:
            sections.append(prompt("instructions_left_out", paths=", ".join(map(str, left_out))))
        return "\n\n".join(sections), left_out

    def reach(self, guard: Guard, path: Path) -> None:
        """Tells the guard's agent of the files on the way to `path` that its context lacks."""
        discovery = replace(self._discovery, guard=guard)
        tree = guard.files
        folder = path if os.path.isdir(path) else path.parent  # noqa: PTH112
        in_prompt = _folders_down_to(tree.cwd, tree.root)
        folders = [one for one in _folders_down_to(folder, tree.root) if one not in in_prompt]
        found = dict(self.files)
        for file in _candidates_in(folders):
            _gather(discovery, file, found, own=False)
        for text, file in found.items():
            if text not in self.files and not _is_in_context(text, guard.journal.state):
                guard.journal.queue_note(note("instructions", files=_quoted({text: file})))


def _is_in_context(text: str, state: State) -> bool:
    quoted = f">\n{text}\n</file>"
    delivered = (message.text for message in state.history.messages if isinstance(message, User))
    return any(quoted in message for message in (*state.pending_notes.values(), *delivered))


def _folders_down_to(folder: Path, root: Path) -> list[Path]:
    return [one for one in (*reversed(folder.parents), folder) if one.is_relative_to(root)]


def _candidates_in(folders: Iterable[Path]) -> list[Path]:
    paths = []
    for folder in folders:
        paths += [folder / name for name in _IN_EACH_FOLDER]
        paths += _rule_files(folder)
    return paths


def _rule_files(folder: Path) -> list[Path]:
    rules = folder / ".claude/rules"
    # Unlike pathlib's tests, those in os.path do not raise on a folder that is closed to us.
    if not os.path.isdir(rules):  # noqa: PTH112
        return []
    return sorted([*rules.glob("*.md"), *rules.glob("*/*.md")])


def _gather(
    discovery: Discovery, path: Path, found: PathByText, *, own: bool, depth: int = 0
) -> None:
    """Adds a file, if it exists, and then its imports to `found`. `own` means the user's."""
    if not os.path.isfile(path):  # noqa: PTH113
        return
    try:
        text = read_plain(discovery.permitted(path, trusted=own)).strip()
        text = discovery.guard.journal.redactor.redact(text)
        if not text or text in found:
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
        is_expected = imported.suffix == ".md" and ".local" not in imported.name
        if is_expected and not os.path.lexists(imported):
            discovery.warn(f"{path} imports {imported}, which does not exist.")
        _gather(discovery, imported, found, own=own, depth=depth + 1)


def _imports(text: str, path: Path, user_home: Path) -> Iterator[Path]:
    """Yields what each `@word` would name. One such as a package's scope names no file."""
    prose = _CODE_OR_COMMENT.sub("", text)
    for word in dict.fromkeys(_IMPORT.findall(prose)):
        name = word.replace("\\ ", " ").rstrip(".,;:!?)*")
        base = user_home if name.startswith("~/") else path.resolve().parent
        yield Path(os.path.normpath(base / name.removeprefix("~/")))


def _quoted(files: PathByText) -> str:
    return "\n\n".join(f'<file path="{path}">\n{text}\n</file>' for text, path in files.items())

"""Where each agent keeps its instructions, and when each file applies there."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Final, Literal

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.inventory import Cause
from pilothouse.core.extensions.discovery import Discovery, folders_down_to
from pilothouse.core.settings.front_matter import split_front_matter
from pilothouse.core.settings.reading import read_plain

if TYPE_CHECKING:
    from pilothouse.core.extensions.rule_fields import When

KIND: Final = "instruction file"
"""What the inventory calls them."""

Format = Literal["plain", "claude", "copilot", "cursor"]

_IN_HOME: Final[dict[str, Format]] = {
    ".config/opencode/AGENTS.md": "plain",
    ".pi/agent/AGENTS.md": "plain",
    ".gemini/GEMINI.md": "plain",
    ".copilot/copilot-instructions.md": "plain",
    ".copilot/instructions": "copilot",
    ".cursor/rules": "cursor",
    ".codex/AGENTS.md": "plain",
    ".claude/CLAUDE.md": "plain",
    ".claude/rules": "claude",
}
_IN_EACH_FOLDER: Final[dict[str, Format]] = {
    "AGENTS.md": "plain",
    "CLAUDE.md": "plain",
    ".claude/CLAUDE.md": "plain",
    "GEMINI.md": "plain",
    ".github/copilot-instructions.md": "plain",
    ".cursorrules": "plain",
    "CLAUDE.local.md": "plain",
    ".claude/rules": "claude",
    ".github/instructions": "copilot",
    ".cursor/rules": "cursor",
}
_FILE_NAMES: Final[dict[Format, tuple[str, ...]]] = {
    "claude": ("*.md",),
    "copilot": ("*.instructions.md",),
    "cursor": ("*.mdc", "RULE.md"),
}
_OVERRIDE: Final = "AGENTS.override.md"
_GEMINI_FILE: Final = "GEMINI.md"
_GEMINI_SETTINGS: Final = ".gemini/settings.json"
_GEMINI_KEYS_NOT_USED: Final = ("hooks", "mcpServers", "tools", "excludeTools", "coreTools")
_MOST_FOLDERS: Final = 200


@dataclass(frozen=True)
class InstructionFile:
    """A file of instructions, and what it is for."""

    path: Path
    place: str
    """The row of the tables above that led to it. Copies are looked for only across places."""
    folder: Path | None
    """The folder that it governs, relative to the project's root. None if it is the user's."""
    text: str = ""
    when: "When" = "always"
    patterns: tuple[str, ...] = ()
    description: str = ""

    @property
    def name(self) -> str:
        """What the user calls it after `@` or `/`."""
        if self.path.name == "RULE.md":
            return self.path.parent.name.lower()
        return self.path.stem.removesuffix(".instructions").lower()

    def is_for(self, file: Path) -> bool:
        """Whether its patterns take in `file`, which is relative to the project's root."""
        folder = self.folder or Path()
        if self.when != "paths" or not file.is_relative_to(folder):
            return False
        from pilothouse.core.extensions.path_patterns import matches  # Late: few have any.

        # In a nested folder, people write patterns from there or from the root.
        names = {file.relative_to(folder).as_posix(), file.as_posix()}
        left_out = [pattern[1:] for pattern in self.patterns if pattern.startswith("!")]
        if left_out and any(matches(left_out, name) for name in names):
            return False
        return any(matches(self.patterns, name) for name in names)


def standing_files(discovery: Discovery, *, only_rules: bool = False) -> Iterator[InstructionFile]:
    """Yields the user's files, and then those from the project's root to the working folder."""
    reader = _Reader(discovery, only_rules)
    yield from reader.read_all(discovery.user_home, _IN_HOME, None)
    yield from reader.read_all(discovery.home.config, _IN_EACH_FOLDER, None)
    tree = discovery.guard.files
    for folder in folders_down_to(tree.cwd, tree.root):
        # When the project is the home directory, some have been read as the user's.
        seen = _IN_HOME if folder == discovery.user_home else {}
        places = {place: kind for place, kind in _IN_EACH_FOLDER.items() if place not in seen}
        yield from reader.read_all(folder, places, folder.relative_to(tree.root))


def files_in(discovery: Discovery, folder: Path) -> Iterator[InstructionFile]:
    """Yields the files of one folder of the project."""
    governed = folder.relative_to(discovery.guard.files.root)
    return _Reader(discovery).read_all(folder, _IN_EACH_FOLDER, governed)


def read_permitted(discovery: Discovery, file: InstructionFile) -> str:
    """Returns a file's text, less any secrets. Raises `UserError`."""
    text = read_plain(discovery.permitted(file.path, trusted=file.folder is None))
    return discovery.guard.journal.redactor.redact(text.strip())


def pass_over(discovery: Discovery, path: Path, cause: Cause, reason: str) -> None:
    """Notes why a file is not in use. The user is told at once only if it is broken."""
    discovery.guard.journal.inventory.not_used(KIND, path.name, path, cause, reason)
    if cause == "broken":
        discovery.warn(f"Some instructions are left out. {reason}")


@dataclass(frozen=True)
class _Reader:
    """Reads what is in a folder's places. A file that cannot be used costs only itself."""

    discovery: Discovery
    only_rules: bool = False

    def read_all(
        self, base: Path, places: dict[str, Format], folder: Path | None
    ) -> Iterator[InstructionFile]:
        for place, kind in places.items():
            if kind == "plain" and self.only_rules:
                continue
            start = self.discovery.in_home(place) if places is _IN_HOME else base / place
            for path in self._paths(start, kind):
                try:
                    file = self._read(InstructionFile(path, place, folder), kind)
                except UserError as error:
                    pass_over(self.discovery, path, "broken", str(error))
                else:
                    if file and file.text:
                        yield file
                    elif file:
                        pass_over(self.discovery, path, "disabled", "It has no text.")

    def _paths(self, place: Path, kind: Format) -> Iterator[Path]:
        if place.name == _GEMINI_FILE:
            names = _gemini_names(self.discovery)
            if _GEMINI_FILE not in names and os.path.lexists(place):
                reason = "Gemini CLI's context.fileName names other files. Add this one there."
                pass_over(self.discovery, place, "disabled", reason)
            for name in names:
                yield from self._file_or_its_override(place.parent / name)
            return
        if kind == "plain":
            yield from self._file_or_its_override(place)
            return
        for path in _files_below(place):
            if any(fnmatchcase(path.name, name) for name in _FILE_NAMES[kind]):
                yield path
            elif path.suffix in (".md", ".mdc"):
                reason = f"Only files named {' or '.join(_FILE_NAMES[kind])} are rules here."
                pass_over(self.discovery, path, "unsupported", reason)

    def _file_or_its_override(self, path: Path) -> list[Path]:
        # Unlike pathlib's tests, those in os.path do not raise on a folder that is closed to us.
        exists = os.path.isfile(path)  # noqa: PTH113
        override = path.with_name(_OVERRIDE)
        if path.name == "AGENTS.md" and self._has_text(override):
            if exists:
                pass_over(self.discovery, path, "shadowed", f"{_OVERRIDE} replaces it.")
            return [override]
        return [path] if exists else []

    def _has_text(self, path: Path) -> bool:
        """As in Codex, an empty override replaces nothing."""
        if not os.path.isfile(path):  # noqa: PTH113
            return False
        try:
            return bool(read_plain(path).strip())
        except UserError as error:
            pass_over(self.discovery, path, "broken", str(error))
            return False

    def _read(self, file: InstructionFile, kind: Format) -> InstructionFile | None:
        """Returns None for a file that is meant for another kind of agent."""
        text = read_permitted(self.discovery, file)
        if kind == "plain":
            return replace(file, text=text)
        try:
            fields, body = split_front_matter(text, file.path)
        except UserError:
            if kind == "claude" and "\npaths:" not in text:
                return replace(file, text=text)  # It only starts with a horizontal line.
            raise
        excluded = fields.get("excludeagent", "")
        if kind == "copilot" and ("coding-agent" in excluded or "cloud-agent" in excluded):
            pass_over(
                self.discovery, file.path, "disabled", "Its excludeAgent names coding agents."
            )
            return None
        from pilothouse.core.extensions.rule_fields import read_rule  # Late: few have any.

        when, patterns, description = read_rule(kind, fields)
        return replace(file, text=body, when=when, patterns=patterns, description=description)


def _gemini_names(discovery: Discovery) -> list[str]:
    """Returns the names that Gemini CLI's `context.fileName` gives its files. The project's win."""
    names = [_GEMINI_FILE]
    inventory = discovery.guard.journal.inventory
    for base in (discovery.user_home, discovery.guard.files.root):
        path = base / _GEMINI_SETTINGS
        if not os.path.isfile(path):  # noqa: PTH113
            continue
        from pilothouse.core.settings.foreign import read_json_object  # Late: few have any.

        try:
            settings = read_json_object(path)
        except UserError as error:
            inventory.not_used("settings file", path.name, path, "broken", str(error))
            continue
        for key in filter(settings.get, _GEMINI_KEYS_NOT_USED):
            reason = "Of Gemini CLI's settings, only context.fileName is used. Copy this to yours."
            inventory.not_used("setting", key, path, "unsupported", reason)
        context = settings.get("context")
        written = context.get("fileName") if isinstance(context, dict) else None
        written = written or settings.get("contextFileName")  # As earlier versions have it.
        if written:
            names = [str(name) for name in (written if isinstance(written, list) else [written])]
            is_projects = base != discovery.user_home
            # The names count in the user's folder too, where a file is read without a question.
            if is_projects and not all(re.fullmatch(r"[\w .-]+\.md", name) for name in names):
                reason = "A project may name only Markdown files, with no folder. Import others."
                inventory.not_used("setting", "context.fileName", path, "unsupported", reason)
                names = [_GEMINI_FILE]
    return names


def _files_below(folder: Path) -> list[Path]:
    """Follows the links that people share rules through, but enters each folder only once."""
    paths = []
    entered: set[str] = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in entered or len(entered) > _MOST_FOLDERS:
            subfolders.clear()
            continue
        entered.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        paths += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
    return paths

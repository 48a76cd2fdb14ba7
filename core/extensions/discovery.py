"""Finds the user's agents, skills and commands, in our folders and in those of other agents.

Files are found in order of precedence, lowest first: plugins', built-in, the user's, then the
project's, from its root down to the working folder. In each place, Pilothouse's own folder comes
last. The user's files are trusted. A project's are loaded without a question, so they may lead
only where a read would be allowed to.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Final, Literal, NamedTuple, Protocol, Self, TypeVar

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.paths import expand_home
from pilothouse.core.base.text import one_line
from pilothouse.core.extensions.unread_places import note_misnamed_skills, note_unread_places
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.reading import read_plain
from pilothouse.core.workspace.guard import Guard

if TYPE_CHECKING:
    from pilothouse.core.settings.plugins.plugin import Plugin


class Extension(Protocol):
    """An agent, a skill or a command."""

    @property
    def name(self) -> str: ...

    @property
    def plugin(self) -> "Plugin | None": ...

    def in_plugin(self, plugin: "Plugin") -> Self:
        """Returns it as a part of `plugin`, named `plugin:name`."""


T = TypeVar("T", bound=Extension)
ExtensionKind = Literal["agents", "skills", "commands"]

SKILL_FILE: Final = "SKILL.md"
TOOLS_FIELD: Final = "`tools` field"
"""What the inventory calls an agent's list of tools, if we lack some of them."""

_BUILT_IN_FOLDER: Final = Path(__file__).parents[1] / "prompts"
_OTHER_AGENTS_IN_HOME: Final[dict[ExtensionKind, tuple[str, ...]]] = {
    "agents": (".copilot/agents", ".pi/agent/agents", ".claude/agents"),
    "skills": (
        ".copilot/skills",
        ".pi/agent/skills",
        ".config/opencode/skills",
        ".codex/skills",
        ".claude/skills",
        ".agents/skills",
    ),
    "commands": (
        ".pi/agent/prompts",
        ".config/opencode/commands",
        ".codex/prompts",
        ".claude/commands",
    ),
}
_OTHER_AGENTS_IN_PROJECT: Final[dict[ExtensionKind, tuple[str, ...]]] = {
    "agents": (".github/agents", ".pi/agents", ".claude/agents"),
    "skills": (
        ".github/skills",
        ".pi/skills",
        ".opencode/skills",
        ".codex/skills",
        ".claude/skills",
        ".agents/skills",
    ),
    "commands": (".pi/prompts", ".opencode/commands", ".claude/commands"),
}
_MOVED_BY: Final = {
    ".claude/": "CLAUDE_CONFIG_DIR",
    ".codex/": "CODEX_HOME",
    ".pi/agent/": "PI_CODING_AGENT_DIR",
}
"""The variables with which people move other agents' folders out of their home."""
_PROSE_SUFFIXES: Final = (".md", ".mdc", ".mdx", ".markdown", ".txt")
_DEEPEST_SUBFOLDER: Final = 2
_LONGEST_NAMES: Final = 120


def folders_down_to(folder: Path, root: Path) -> list[Path]:
    return [one for one in (*reversed(folder.parents), folder) if one.is_relative_to(root)]


class _Found(NamedTuple):
    """A file that may define an extension."""

    path: Path
    folder: Path
    """The one that was searched."""
    is_trusted: bool
    plugin: "Plugin | None" = None

    @property
    def is_built_in(self) -> bool:
        return self.path.is_relative_to(_BUILT_IN_FOLDER)


@dataclass(frozen=True)
class Discovery:
    """Finds the extension files that one session may load."""

    home: Home
    """Pilothouse's own folders."""
    user_home: Path
    guard: Guard
    warn: Callable[[str], None]
    plugins: "tuple[Plugin, ...]" = ()
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)

    def folders(self, kind: ExtensionKind) -> dict[Path, bool]:
        """Returns the folders to search, lowest first, each with whether it is the user's."""
        user_folders = [self.in_home(name) for name in _OTHER_AGENTS_IN_HOME[kind]]
        user_folders.append(self.home.config / kind)
        tree = self.guard.files
        levels = folders_down_to(tree.cwd, tree.root)
        project_folders = [level / name for level in levels for name in _names_in_project(kind)]
        # When the project is the home directory, a folder is in both lists, and is the user's.
        return {folder: folder in user_folders for folder in user_folders + project_folders}

    def load_all(self, kind: ExtensionKind, read: Callable[[Path, Path], T]) -> Iterator[T]:
        """Yields `read(file, folder)` for each file, and notes in the inventory what became of it.

        One that fails is left out, with a warning. Of two with one name, the later is to be used.
        """
        inventory = self.guard.journal.inventory
        noun = kind.removesuffix("s")
        latest: dict[str, _Found] = {}
        texts: dict[str, str] = {}
        for found in self._find(kind):
            path = found.path
            try:
                extension = read(self.permitted(path, trusted=found.is_trusted), found.folder)
            except UserError as error:
                name = path.parent.name if path.name == SKILL_FILE else path.stem
                inventory.not_used(noun, name, path, "broken", str(error))
                self.warn(f"One of the {kind} is left out. {error}")
                continue
            if found.plugin:
                extension = extension.in_plugin(found.plugin)
            name = extension.name.lower()
            if earlier := latest.get(name):
                inventory.forget(noun, earlier.path)
                inventory.forget(TOOLS_FIELD, earlier.path)
                # People link one file into the folders of several agents.
                if not _is_same_text(earlier.path, path):
                    reason = f"{found.folder} has one of the same name. Rename one to use both."
                    inventory.not_used(noun, name, earlier.path, "shadowed", reason)
            latest[name] = found
            texts[name] = _text_of(path)
            inventory.used(noun, name, path, texts[name])
            yield extension
        if written := {name: found for name, found in latest.items() if not found.is_built_in}:
            self._note_fields(noun, written, texts)

    def _note_fields(self, noun: str, files: dict[str, _Found], texts: dict[str, str]) -> None:
        """A guard that will not run gets a warning too, since the person relies on it."""
        from pilothouse.core.extensions import passed_over  # Late: few have any.

        inventory = self.guard.journal.inventory
        guarded = []
        for name, found in files.items():
            for key, reason in passed_over.fields_not_followed(noun, found.path, texts[name]):
                inventory.not_used(f"`{key}` field", name, found.path, "unsupported", reason)
                if key == "hooks" and "PreToolUse" in texts[name]:
                    guarded.append(name)
        if guarded:
            names = one_line(", ".join(guarded), _LONGEST_NAMES)
            plural = "s" if len(guarded) > 1 else ""
            self.warn(f"No guard holds for the {noun}{plural} {names}. {passed_over.HOOKS_ADVICE}")

    def note_unread_places(self) -> None:
        for locate in (self.in_home, self.guard.files.root.joinpath):
            note_unread_places(locate, self.guard.journal.inventory)

    def note_skills_out_of_reach(self, subfolder: Path) -> None:
        """For a part of the project that the model has reached, and the session is not in."""
        reason = f"They are loaded when Pilothouse starts in {subfolder.name}."
        for name in _names_in_project("skills"):
            if os.path.isdir(path := subfolder / name):  # noqa: PTH112
                self.guard.journal.inventory.not_used("folder", path.name, path, "waiting", reason)

    def in_home(self, name: str) -> Path:
        """Returns the user's file of this name, wherever its agent's folder has been moved."""
        for folder, variable in _MOVED_BY.items():
            if name.startswith(folder) and (moved := self.environ.get(variable)):
                base = Path(expand_home(moved, self.user_home))
                return base.absolute() / name.removeprefix(folder)
        return self.user_home / name

    def _find(self, kind: ExtensionKind) -> Iterator[_Found]:
        pattern = SKILL_FILE if kind == "skills" else "*.md"
        for plugin in self.plugins:
            for path, folder in _files_of_plugin(getattr(plugin, kind), pattern):
                # A link in a plugin may lead no further than one in a project.
                is_inside = Path(os.path.realpath(path)).is_relative_to(plugin.root)
                yield _Found(path, folder, is_inside, plugin)
        folders = {_BUILT_IN_FOLDER / kind: True} | self.folders(kind)
        pis_own_skills = self.in_home(".pi/agent/skills")
        for folder, is_trusted in folders.items():
            is_pis = folder == pis_own_skills or folder.match(".pi/skills")
            paths = _find_files(folder, pattern, has_loose_skills=is_pis)
            if kind == "skills":
                note_misnamed_skills(folder, paths, self.guard.journal.inventory)
            for path in paths:
                yield _Found(path, folder, is_trusted)

    def rank(self, path: Path) -> int:
        """Returns a file's claim to room in a list: 0 if built in, 1 if the project's, else 2."""
        if path.is_relative_to(_BUILT_IN_FOLDER):
            return 0
        root = self.guard.files.root
        is_projects = path.is_relative_to(root) and not self.user_home.is_relative_to(root)
        return 1 if is_projects else 2

    def permitted(self, path: Path, *, trusted: bool) -> Path:
        """Returns `path` if it may be loaded, or raises `UserError`. A project's is not trusted."""
        # Unlike pathlib's, these two do not raise on a loop of links or a folder that is closed.
        target = Path(os.path.realpath(path))
        if not os.path.isfile(target):  # noqa: PTH113
            raise UserError(f"{path} is not a file. Fix or remove it.")
        if trusted:
            return path
        verdict = self.guard.policy.judge_read(target, path)
        if verdict.effect != "allow":
            raise UserError(f"{path}: {verdict.reason}")
        is_in_project = target.is_relative_to(self.guard.files.root)
        if not is_in_project and target.suffix not in _PROSE_SUFFIXES:
            raise UserError(f"{path} is outside the project, and is not Markdown or text.")
        return path


def find_named(by_name: Mapping[str, T], name: str) -> T | None:
    """A plugin's part is also found without the plugin's name, if only one plugin has it."""
    if name in by_name:
        return by_name[name]
    matches = [one for full_name, one in by_name.items() if full_name.partition(":")[2] == name]
    of_plugins = [one for one in matches if one.plugin]
    return of_plugins[0] if len(of_plugins) == 1 else None


def _names_in_project(kind: ExtensionKind) -> tuple[str, ...]:
    return (*_OTHER_AGENTS_IN_PROJECT[kind], f".pilothouse/{kind}")


def _text_of(path: Path) -> str:
    try:
        return read_plain(path)
    except UserError:
        return ""


def _is_same_text(path: Path, other: Path) -> bool:
    return _text_of(path) == _text_of(other)


def _files_of_plugin(places: tuple[Path, ...], pattern: str) -> Iterator[tuple[Path, Path]]:
    """Yields each file once, with the folder that it is named from. A place may be one file."""
    found: dict[Path, Path] = {}
    for place in places:
        if not os.path.isdir(place):  # noqa: PTH112
            found.setdefault(place, place.parent)
        elif os.path.isfile(place / SKILL_FILE):  # noqa: PTH113
            found.setdefault(place / SKILL_FILE, place.parent)
        else:
            for path in _find_files(place, pattern):
                found.setdefault(path, place)
    yield from found.items()


def _find_files(folder: Path, pattern: str, *, has_loose_skills: bool = False) -> list[Path]:
    """Returns the matches in `folder` and a little below it, in order, less hidden files."""
    paths: list[Path] = []
    # Not `**`, which passes over the linked folders that people share these through.
    for depth in range(_DEEPEST_SUBFOLDER + 1):
        paths += folder.glob("*/" * depth + pattern)
    if has_loose_skills:  # In pi's folders, a Markdown file at the top is a skill too.
        paths += [path for path in folder.glob("*.md") if path.stem not in ("SKILL", "README")]
    return sorted(path for path in paths if not path.name.startswith("."))

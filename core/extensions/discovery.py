"""Where people keep their files, for Pilothouse and for the agents that they used before it."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Literal, TypeVar

from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.home import Home
from pilothouse.core.workspace.guard import Guard

T = TypeVar("T")
Kind = Literal["agents", "skills", "commands"]

_BUILT_IN: Final = Path(__file__).parents[1] / "prompts"
_IN_HOME: Final[dict[Kind, tuple[str, ...]]] = {
    "agents": (".claude/agents",),
    "skills": (".config/opencode/skills", ".codex/skills", ".claude/skills", ".agents/skills"),
    "commands": (".config/opencode/commands", ".codex/prompts", ".claude/commands"),
}
_IN_PROJECT: Final[dict[Kind, tuple[str, ...]]] = {
    "agents": (".claude/agents",),
    "skills": (".opencode/skills", ".claude/skills", ".agents/skills"),
    "commands": (".opencode/commands", ".claude/commands"),
}
_PROSE: Final = (".md", ".mdx", ".markdown", ".txt")


@dataclass(frozen=True)
class Discovery:
    home: Home
    users: Path
    guard: Guard
    warn: Callable[[str], None]

    def folders(self, kind: Kind) -> dict[Path, bool]:
        """Lowest first, each with whether it is the user's own and not the project's."""
        root = self.guard.files.root
        own = [*(self.users / name for name in _IN_HOME[kind]), self.home.config / kind]
        project = [root / name for name in (*_IN_PROJECT[kind], f".pilothouse/{kind}")]
        return {folder: folder in own for folder in (*own, *project)}

    def each(self, kind: Kind, read: Callable[[Path, Path], T]) -> Iterator[T]:
        """`read` gets a file and its folder. One that fails costs only itself."""
        name = "SKILL.md" if kind == "skills" else "*.md"
        for folder, own in ({_BUILT_IN / kind: True} | self.folders(kind)).items():
            # Not `**`, which passes over the linked folders that people share these through.
            for path in sorted(p for depth in range(3) for p in folder.glob("*/" * depth + name)):
                try:
                    if not path.name.startswith("."):
                        yield read(self.permitted(path, own=own), folder)
                except UserError as error:
                    self.warn(f"One of the {kind} is left out. {error}")

    def permitted(self, path: Path, *, own: bool) -> Path:
        """Nobody is asked about a project's files, so they get no further than a read would."""
        real = Path(os.path.realpath(path))
        if not os.path.isfile(real):  # noqa: PTH113
            raise UserError(f"{path} is not a file. Fix or remove it.")
        if not own:
            if (verdict := self.guard.policy.on_read(real, path)).effect != "allow":
                raise UserError(f"{path}: {verdict.reason}")
            if not (real.is_relative_to(self.guard.files.root) or real.suffix in _PROSE):
                raise UserError(f"{path} is outside the project, and is not Markdown or text.")
        return path

"""Says which files a shell command writes, as far as its text tells."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final, Literal

from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.destructive import resolve_word
from pilothouse.core.safety.read_only import is_read_only

Others = Literal["never", "unlikely", "possibly"]
_WRITE_THEIR_OPERANDS: Final = {"rm", "mv", "touch", "tee", "mkdir", "truncate"}
_CHECKERS: Final = {"pytest", "mypy", "jest", "vitest"}


@dataclass(frozen=True)
class Writes:
    """What a command says that it writes, and whether it may write more."""

    targets: tuple[Path, ...]
    others: Others
    """Whether it may write paths that it does not name."""

    def names(self, path: Path) -> bool:
        """Whether the command says that it writes this absolute path."""
        places = [str(place) for place in (path, *path.parents)]
        return any(fnmatchcase(place, str(target)) for target in self.targets for place in places)


def writes_of(command: str, cwd: Path, home: Path, environ: Mapping[str, str]) -> Writes:
    """Call this just before the command runs, because it looks at the disk. It never raises."""
    analysis = analyse(command)
    names = []
    programs = set()
    for part in analysis.parts:
        names += [word.text for word in part.writes]
        if part.program in _WRITE_THEIR_OPERANDS:
            names += [name for name in part.arguments if not name.startswith("-")]
        elif not is_read_only(part):
            programs.add(part.program)
    others: Others = "unlikely" if programs else "never"
    if programs - _CHECKERS or not analysis.understood:
        others = "possibly"
    return Writes(tuple(resolve_word(name, cwd, home) for name in names), others)

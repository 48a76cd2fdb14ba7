"""Says which files a shell command writes, as far as its text tells."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pilothouse.core.safety.forecast.effects import Others, Target
from pilothouse.core.system.letter_case import folded, ignores_case


@dataclass(frozen=True)
class Writes:
    """What a command says that it writes, and whether it may write more."""

    targets: tuple[Target, ...]
    others: Others
    """Whether it may write paths that it does not name.

    It is `never` if each part only reads, waits, or writes known paths, and `unlikely` if the rest
    are tests, linters or type checkers that were not told to fix anything.
    """

    def names(self, path: Path) -> bool:
        """Whether the command says that it writes this absolute path. Reading does not count."""
        spellings = {str(path), str(Path(os.path.realpath(path.parent), path.name))}
        if any(target.covers(spelling) for target in self.targets for spelling in spellings):
            return True
        # On macOS, `rm readme.md` deletes `README.md`.
        return ignores_case(path) and any(
            replace(target, path=folded(target.path)).covers(folded(spelling))
            for target in self.targets
            for spelling in spellings
        )


def writes_of(command: str, cwd: Path, home: Path, environ: Mapping[str, str]) -> Writes:
    """Call this just before the command runs, because it looks at the disk. It never raises."""
    from pilothouse.core.safety.forecast.flow import forecast  # Start-up does not need it.

    foreseen = forecast(command, cwd, home, environ)
    return Writes(tuple(target for target in foreseen.targets if target.named), foreseen.others)

"""What a client knows when it opens a session. It loads quickly, before any heavy library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pilothouse.core.protocol.live import Ready


@dataclass(frozen=True)
class Launch:
    cwd: Path
    environ: Mapping[str, str] = field(repr=False)
    options: Mapping[str, object] = field(default_factory=dict)
    """Settings from the command line, which beat all others."""
    resume: str | None = None
    latest: bool = False
    attended: bool = True
    """Whether a person is there to answer questions."""
    approve_plan: bool = False
    plan: Path | None = None
    """A plan file to start from."""
    trust: bool = False
    revived: bool = False
    """It takes over from an engine that died, so the budget goes on where it was."""
    detached: bool = False
    """Questions wait for a person, but none may hold up the start."""
    debug: bool = False
    """The debug log also gets requests and timings."""

    @property
    def resumes(self) -> bool:
        return bool(self.resume or self.latest)

    def continued(self, ready: "Ready") -> "Launch":
        """For a new session under the options of the one that sent `ready`."""
        return Launch(
            Path(ready.cwd), self.environ, ready.options, trust=ready.trust, debug=self.debug
        )

"""What a client knows when it opens a session. It loads quickly, before any heavy library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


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

    @property
    def resumes(self) -> bool:
        return bool(self.resume or self.latest)

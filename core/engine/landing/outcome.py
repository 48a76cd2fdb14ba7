"""What came of a landing, and the words for it that the workbench and the command line share."""

from collections.abc import Sequence
from typing import Final, Literal

from pilothouse.core.base.text import counted
from pilothouse.core.engine.landing.merge import Conflict
from pilothouse.core.proof.rules import listed
from pilothouse.core.protocol.base import Frozen
from pilothouse.core.protocol.proof import Proof
from pilothouse.core.session.proof_words import verdict_lines

_MOST_CONFLICTS_LISTED: Final = 20

LandingStatus = Literal["landed", "nothing_new", "conflict", "failing", "kept_changing", "undone"]


class LandingOutcome(Frozen):
    """How a landing or its undo ended. `pilothouse land --json` prints this."""

    session: str
    status: LandingStatus
    origin: str
    files: tuple[str, ...] = ()
    """Those that were changed in the origin."""
    conflicts: tuple[Conflict, ...] = ()
    proof: Proof | None = None
    """The verdict on the merged tree. None if it did not come to that."""
    reason: str = ""
    """Why the verdict was not good enough."""
    output: str = ""
    """What the failing check printed."""
    handed_back: bool = False
    worktree: str = ""
    left_behind: tuple[str, ...] = ()
    """What was written in the worktree, and stays there because git ignores it."""

    @property
    def succeeded(self) -> bool:
        return self.status in ("landed", "nothing_new", "undone")

    @property
    def can_be_handed_back(self) -> bool:
        return self.status in ("conflict", "failing")

    @property
    def headline(self) -> str:
        files = counted(len(self.files), "file")
        untouched = f"Nothing was changed in {self.origin}."
        is_unchecked = self.proof is not None and self.proof.verdict == "unchecked"
        how = ", UNCHECKED," if is_unchecked else ""
        headlines: dict[LandingStatus, str] = {
            "landed": f"Landed {files}{how} in {self.origin}, as uncommitted changes.",
            "nothing_new": f"There is nothing new to land: {self.origin} has all of this work.",
            "conflict": f"Not landed: {counted(len(self.conflicts), 'conflict')}. {untouched}",
            "failing": f"Not landed: the merged tree does not pass. {untouched}",
            "kept_changing": (
                f"Not landed: files in {self.origin} changed each time that the checks ran. "
                "Land again when nothing else writes there."
            ),
            "undone": (
                f"Took the landing back: {files} in {self.origin}. "
                "The work is still in the worktree, and can land again."
            ),
        }
        return headlines[self.status]

    @property
    def details(self) -> list[str]:
        lines = list_conflicts(self.conflicts)
        if self.proof:
            lines += verdict_lines(self.proof)
        if self.reason:
            lines.append(self.reason)
        if self.left_behind:
            lines.append(
                f"Not landed, because git ignores it: {listed(self.left_behind)}. "
                f"Copy what you need from {self.worktree}."
            )
        return lines


def list_conflicts(conflicts: Sequence[Conflict]) -> list[str]:
    lines = [f"- {conflict}" for conflict in conflicts[:_MOST_CONFLICTS_LISTED]]
    if unlisted := len(conflicts) - len(lines):
        lines.append(f"- and {unlisted:,} more")
    return lines

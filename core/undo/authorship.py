"""Decides who changed a file while a command of the agent's ran.

No system tells which process wrote a file, so this weighs what is known. In order:

1. A session said that it was writing just this. Then it is no change of the command's.
2. The command cannot write the file. Then the change is someone else's.
3. Another session's command names the file as one that it writes, and this one does not. Then the
   change is theirs.
4. The command names the file as one that it writes. Then the change is the agent's, unless the file
   was saved while some other part of the command kept it waiting.
5. The command is a program that may write anything, it was over in an instant, and nothing else
   was at work on the file. Then the change is the agent's.

Any other change is in doubt. So is one that was made just before or after the command ran.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Final, Literal, NamedTuple

from pilothouse.core.protocol.safety import Author, Authors, FileStep

QUICK_COMMAND_SECONDS: Final = 0.5
"""In a command that takes longer, a person or their editor had time to save a file."""
CLOCK_SLACK_SECONDS: Final = 0.02
"""File times come from a coarser clock than ours."""


class Reach(NamedTuple):
    """What a command can write. `safety/writes.py` works it out for a shell command."""

    names: Callable[[Path], bool]
    others: Literal["never", "unlikely", "possibly"]

    def may_write(self, path: Path) -> bool:
        return self.others != "never" or self.names(path)


class SeenCommand(NamedTuple):
    """A command that was seen from its start to its end. Times are in Unix seconds."""

    reach: Reach
    checkpoint_began: float
    began: float
    ended: float

    @property
    def is_quick(self) -> bool:
        return self.ended - self.began <= QUICK_COMMAND_SECONDS

    def missed(self, moment: float) -> bool:
        """Whether `moment` is between the checkpoints, but outside the command's own time."""
        just_before = self.checkpoint_began <= moment < self.began - CLOCK_SLACK_SECONDS
        return just_before or moment > self.ended + CLOCK_SLACK_SECONDS

    def was_midway_at(self, moment: float) -> bool:
        return self.began + QUICK_COMMAND_SECONDS < moment < self.ended - QUICK_COMMAND_SECONDS


class Suspects(NamedTuple):
    """All that ran during one span."""

    run: SeenCommand | None
    """The agent's command, if it was seen to end."""
    unwatched: Sequence[Reach]
    """The agent's jobs, and a command of its whose end nobody saw."""
    rivals: Sequence[Reach]
    """The commands and jobs of other sessions."""


class SeenChange(NamedTuple):
    """What is known of one file that differs between two checkpoints."""

    path: Path
    before: str
    after: str
    changed_at: float | None
    """None if the file is gone."""
    announced: Sequence[FileStep] = ()
    """The writes to it that sessions told of meanwhile."""
    is_in_use: bool = False
    """Someone else has changed it lately, and so may have it open."""


def author_of(change: SeenChange, suspects: Suspects) -> Author:
    run = suspects.run
    own = [run.reach, *suspects.unwatched] if run else suspects.unwatched
    path = change.path
    if is_explained(change.before, change.after, change.announced) or not any(
        reach.may_write(path) for reach in own
    ):
        return "other"
    if any(reach.names(path) for reach in suspects.rivals):
        return "unsure" if any(reach.names(path) for reach in own) else "other"
    if run is None or change.announced:
        return "unsure"
    if change.changed_at is not None and run.missed(change.changed_at):
        return "unsure"
    if run.reach.names(path):
        was_saved_midway = change.changed_at is not None and run.was_midway_at(change.changed_at)
        return "unsure" if was_saved_midway else "agent"
    is_contested = change.is_in_use or any(reach.may_write(path) for reach in suspects.rivals)
    is_likely = run.reach.others == "possibly" and run.is_quick
    return "agent" if is_likely and not is_contested else "unsure"


def summarise(author_by_path: dict[str, Author]) -> Authors:
    """Returns the same facts in few words, as a command may change thousands of files."""
    counts = Counter(author_by_path.values())
    usual: Author = counts.most_common(1)[0][0] if counts else "other"
    exceptions = {path: author for path, author in author_by_path.items() if author != usual}
    return Authors(usual=usual, exceptions=exceptions)


def is_explained(before: str, after: str, announced: Sequence[FileStep]) -> bool:
    """Whether the announced writes alone lead from the file as it was to the file as it is."""
    reached = {before}
    for step in announced:
        # One may have failed, or have come too late for the checkpoint.
        if step.before in reached:
            reached.add(step.after)
    return after in reached

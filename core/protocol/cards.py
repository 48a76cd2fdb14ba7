"""What a list of sessions shows of each, and what a look into one gives, without opening it.

All text here is redacted. It is still outside text, so pass it through `printable` to show it.
"""

from typing import Final, Literal

from pilothouse.core.protocol.base import Approval, Frozen, Status
from pilothouse.core.protocol.plans import Plan
from pilothouse.core.protocol.proof import ProofVerdict
from pilothouse.core.protocol.questions import QuestionAsked

CardState = Status | Literal["waiting", "running", "retrying", "idle"]
"""Between turns, how the last one ended. `idle` is an open session that has had no turn."""
IN_TURN_STATES: Final = ("waiting", "running", "retrying")
"""Only a session whose engine is alive has one of these."""


class SessionCard(Frozen):
    """One session at a glance. Times are in Unix seconds."""

    id: str
    title: str = ""
    """A few words. Empty if the session has been asked nothing yet."""
    state: CardState = "idle"
    live: bool = False
    """An engine has the session open."""
    question: int | None = None
    """With `waiting`, the id of the question."""
    question_kind: str = ""
    retry_at: float | None = None
    """With `retrying`, when the next try is."""
    reason: str = ""
    """Why it is retrying, or why its last turn did not end as `done`. One line."""
    task: str = ""
    """The id and title of the plan's task that is in progress."""
    tasks_done: int = 0
    tasks_total: int = 0
    project: str = ""
    """The root of its repository, or else its folder. For a worktree, that of the origin."""
    cwd: str = ""
    branch: str | None = None
    worktree: str | None = None
    """The path of the session's own worktree."""
    added: int | None = None
    """Lines, as `/diff` counts them for the session. None if they have not been counted."""
    removed: int | None = None
    verdict: ProofVerdict | None = None
    changed: float = 0.0
    """When its work on files last changed, or 0 if it has done none."""
    landing: Literal["to_land", "landed"] | None = None
    """Whether the work in its own worktree has changed since the last landing."""
    started: float = 0.0
    updated: float = 0.0
    """When its log was last written to."""
    working_seconds: float = 0.0
    """The time spent on work until `updated`, which leaves out waiting for the person."""
    cost_usd: float | None = None
    """None if a price is not known."""

    def seconds_worked(self, now: float) -> float:
        """Returns the working time, with that of the step or the call that is under way."""
        if self.state in ("running", "retrying"):
            return self.working_seconds + max(0.0, now - self.updated)
        return self.working_seconds


class PeekItem(Frozen):
    """One thing that was said or done lately. A long text is cut to its ends."""

    kind: Literal["message", "reply", "call", "output", "notice", "result"]
    """`message` is the person's, and `reply` the model's."""
    text: str
    ok: bool = True
    """False for a failure, a warning, or a turn that did not end as `done`."""


class PlanSurroundings(Frozen):
    """What the review of a plan shows besides the question itself."""

    approval: Approval
    model: str | None = None
    """This and `approval` are what the work would start with."""
    reply: str = ""
    """What the model said as it wrote the plan."""
    earlier: Plan | None = None
    """The version that the question compares it with."""


class Peek(Frozen):
    """A session's latest output, and the question that it waits on."""

    items: tuple[PeekItem, ...] = ()
    """Oldest first. The last may be a reply or an output that is still being written."""
    question: QuestionAsked | None = None
    """The whole of it, with any plan or diff. An `Answer` names its `id`."""
    plan: PlanSurroundings | None = None
    """Set if the question is about a plan, and the engine has answered."""

"""What a session's log keeps of its sub-agents, workflows and goals.

Each sub-agent has a log of its own for the rest.
"""

from typing import Any, Literal

from pilothouse.core.protocol.base import Entry, Frozen
from pilothouse.core.protocol.plans import Access
from pilothouse.core.protocol.replies import ProviderFailure, Spent

Verdict = Literal["ok", "partial", "failed", "stopped", "skipped"]
Cause = Literal[
    "check", "conflict", "unchanged", "missing_file", "schema", "empty", "died", "provider",
    "budget", "stuck", "setup", "refused", "dependency",
]  # fmt: skip


class Assignment(Frozen):
    id: str
    agent: str
    prompt: str
    after: tuple[str, ...] = ()
    check: str | None = None
    access: Access | None = None
    timeout: float | None = None
    files: tuple[str, ...] = ()
    """They must exist afterwards."""
    output_schema: dict[str, Any] | None = None
    resume: str | None = None
    """The name of an earlier child, which goes on from its log."""
    for_each: str | None = None
    """A workflow's step runs once for each item of this list, given as `ID` or `ID.FIELD`."""
    max_items: int = 20
    literal: bool = False
    """The prompt holds outside text, so nothing in it is a placeholder."""


class Outcome(Frozen):
    verdict: Verdict
    cause: Cause | None = None
    provider_failure: ProviderFailure | None = None
    """Set when the cause is a failed request to the model."""
    reason: str = ""
    text: str = ""
    """The child's hand-off."""
    files: tuple[str, ...] = ()
    """Those that it changed in the parent's tree."""
    verified: bool = False
    patch: str | None = None
    """The file with changes that were not applied."""


class AgentQueued(Entry):
    type: Literal["agent_queued"] = "agent_queued"
    agent: str
    under: str | None = None
    task: Assignment


class AgentStarted(Entry):
    type: Literal["agent_started"] = "agent_started"
    agent: str


class AgentSpent(Spent):
    type: Literal["agent_spent"] = "agent_spent"
    agent: str
    steps: int = 0
    calls: int = 0


class AgentFinished(Entry):
    type: Literal["agent_finished"] = "agent_finished"
    agent: str
    outcome: Outcome


class Reported(Entry):
    """The end of work that the main model had no part in."""

    type: Literal["reported"] = "reported"
    ok: bool = True
    text: str


class StepsAdded(Entry):
    type: Literal["steps_added"] = "steps_added"
    steps: tuple[Assignment, ...]
    file: str | None = None
    """None for steps that join a running workflow."""
    fresh: bool = False
    """A workflow begins, and nothing of an earlier one counts."""


class StepDone(Entry):
    type: Literal["step_done"] = "step_done"
    step: str
    digest: str
    """Stands for what the step was asked, so that a changed step runs again."""
    outcome: Outcome


class Goal(Frozen):
    text: str
    until: str | None = None
    access: Access | None = None
    timeout: float | None = None
    slots: int = 1


class GoalSet(Entry):
    type: Literal["goal_set"] = "goal_set"
    goal: Goal
    own_budget: bool = False
    """The session had none, so the one that is set now ends with the goal."""


class GoalCycle(Entry):
    type: Literal["goal_cycle"] = "goal_cycle"
    number: int
    text: str
    progress: bool


class GoalEnded(Entry):
    type: Literal["goal_ended"] = "goal_ended"
    ending: Literal["verified", "judged", "dropped"]


class Scheduled(Entry):
    type: Literal["scheduled"] = "scheduled"
    due: float


AgentEntry = (
    AgentQueued
    | AgentStarted
    | AgentSpent
    | AgentFinished
    | Reported
    | StepsAdded
    | StepDone
    | GoalSet
    | GoalCycle
    | GoalEnded
    | Scheduled
)

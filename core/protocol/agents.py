"""What a session's log keeps of its sub-agents, workflows and goals.

Each sub-agent has a log of its own for the rest.
"""

from typing import Any, Final, Literal

from pilothouse.core.protocol.base import Entry, Frozen
from pilothouse.core.protocol.plans import Access
from pilothouse.core.protocol.replies import ProviderFailure, Spent

Verdict = Literal["ok", "partial", "failed", "stopped", "skipped"]
Cause = Literal[
    "check", "conflict", "unchanged", "missing_file", "schema", "empty", "died", "provider",
    "budget", "stuck", "setup", "refused", "dependency",
]  # fmt: skip


class Assignment(Frozen):
    """A task for a sub-agent: what to do, what to wait for, and how the result is checked."""

    id: str
    agent: str
    prompt: str
    after: tuple[str, ...] = ()
    """The ids of the tasks that must succeed first."""
    check: str | None = None
    """A command that must pass afterwards."""
    access: Access | None = None
    timeout: float | None = None
    files: tuple[str, ...] = ()
    """Files that must exist afterwards."""
    output_schema: dict[str, Any] | None = None
    resume: str | None = None
    """The name of an earlier sub-agent, which goes on from its log."""
    for_each: str | None = None
    """A workflow's step runs once for each item of this list, given as `ID` or `ID.FIELD`."""
    max_items: int = 20
    literal: bool = False
    """The prompt holds outside text, so nothing in it is a placeholder."""
    model: str | None = None
    """It takes the place of the model that the sub-agent would have."""
    plan_task: str | None = None
    """The id of the plan's task that this is, if workers carry out the plan."""


class Outcome(Frozen):
    """How a sub-agent's task ended, and what it handed back."""

    verdict: Verdict
    cause: Cause | None = None
    provider_failure: ProviderFailure | None = None
    """Set when the cause is a failed request to the model."""
    reason: str = ""
    text: str = ""
    """The sub-agent's final message."""
    files: tuple[str, ...] = ()
    """The files that it changed in the parent's tree."""
    verified: bool = False
    patch: str | None = None
    """The file with changes that were not applied."""


class AgentQueued(Entry):
    """A sub-agent was given a task. It waits until it can start."""

    type: Literal["agent_queued"] = "agent_queued"
    agent: str
    under: str | None = None
    """The sub-agent that started it, or None for the main agent."""
    task: Assignment


class AgentStarted(Entry):
    """A queued sub-agent began to work."""

    type: Literal["agent_started"] = "agent_started"
    agent: str


SIDE_QUESTION_SPENDER: Final = "side question"
COMMIT_SPENDER: Final = "/commit"


class AgentSpent(Spent):
    """A sub-agent used tokens, which count towards this session's usage and budget.

    When a session is read back, one with the agent `rewound` stands for what a rewind set aside.
    The agents `web search`, `side question` and `/commit` are no sub-agents either.
    """

    type: Literal["agent_spent"] = "agent_spent"
    agent: str
    steps: int = 0
    calls: int = 0


class AgentFinished(Entry):
    """A sub-agent's task ended, whether or not it succeeded."""

    type: Literal["agent_finished"] = "agent_finished"
    agent: str
    outcome: Outcome


class Reported(Entry):
    """The closing report of a workflow or a goal, which the main model had no part in."""

    type: Literal["reported"] = "reported"
    ok: bool = True
    text: str


class StepsAdded(Entry):
    """A workflow started or resumed with these steps, or they joined the one that is running."""

    type: Literal["steps_added"] = "steps_added"
    steps: tuple[Assignment, ...]
    file: str | None = None
    """None for steps that join a running workflow."""
    fresh: bool = False
    """A workflow begins, and nothing of an earlier one counts."""


class StepDone(Entry):
    """A workflow's step succeeded, so a resumed run need not repeat it."""

    type: Literal["step_done"] = "step_done"
    step: str
    digest: str
    """Stands for what the step was asked, so that a changed step runs again."""
    outcome: Outcome


class Goal(Frozen):
    """An aim that sub-agents work towards in cycles, until it is met."""

    text: str
    until: str | None = None
    """A command that passes once the goal is met. Without one, a reviewer judges."""
    access: Access | None = None
    timeout: float | None = None
    slots: int = 1


class GoalSet(Entry):
    """The person set a goal, which replaces any earlier one."""

    type: Literal["goal_set"] = "goal_set"
    goal: Goal
    own_budget: bool = False
    """The session had no budget, so the one that is set now ends with the goal."""


class GoalCycle(Entry):
    """One cycle of work on the goal ended. The text says what was done and what it showed."""

    type: Literal["goal_cycle"] = "goal_cycle"
    number: int
    text: str
    progress: bool


class GoalEnded(Entry):
    """The goal was verified by its command, judged met by a reviewer, or dropped by the person."""

    type: Literal["goal_ended"] = "goal_ended"
    ending: Literal["verified", "judged", "dropped"]


class Scheduled(Entry):
    """The session's schedule was set or moved on. Its next run is at `due`, in Unix seconds."""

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

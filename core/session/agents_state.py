"""A session's sub-agents, its workflow and its goal, each as a fold over its entries."""

from dataclasses import dataclass, field

from pilothouse.core.protocol.agents import (
    AgentFinished,
    AgentQueued,
    Assignment,
    Goal,
    GoalCycle,
    StepDone,
    StepsAdded,
)
from pilothouse.core.protocol.entries import LogEntry


@dataclass
class AgentsState:
    """The sub-agents that a session has started, at any depth, by name."""

    by_name: dict[str, AgentQueued] = field(default_factory=dict)
    """The entry that last gave each one a task."""
    unfinished: dict[str, None] = field(default_factory=dict)
    """The names of the sub-agents that wait or work, oldest first."""
    finished: dict[str, AgentFinished] = field(default_factory=dict)
    """The entry that ended each of the others."""

    def apply(self, entry: LogEntry) -> None:
        match entry.type:
            case "agent_queued":
                self.by_name[entry.agent] = entry
                self.unfinished[entry.agent] = None
                self.finished.pop(entry.agent, None)
            case "agent_finished":
                self.unfinished.pop(entry.agent, None)
                self.finished[entry.agent] = entry


@dataclass
class WorkflowState:
    """How far the last workflow got, so that running it again goes on from there."""

    unfinished_file: str | None = None
    """The workflow's file, until it has succeeded."""
    added_steps: dict[str, Assignment] = field(default_factory=dict)
    """The steps that joined it while it ran."""
    steps_done: dict[str, StepDone] = field(default_factory=dict)
    steps_tried: set[str] = field(default_factory=set)
    """The steps that may have left their changes in the tree."""
    _step_of_agent: dict[str, str] = field(default_factory=dict)

    def apply(self, entry: LogEntry) -> None:
        match entry.type:
            case "steps_added":
                self._add_steps(entry)
            case "agent_queued":
                self._step_of_agent[entry.agent] = entry.task.id
            case "agent_finished" if entry.agent in self._step_of_agent:
                if entry.outcome.files or entry.outcome.cause == "died":
                    self.steps_tried.add(self._step_of_agent[entry.agent])
            case "step_done":
                self.steps_done[entry.step] = entry
            case "reported" if entry.ok:
                self.unfinished_file = None

    def _add_steps(self, entry: StepsAdded) -> None:
        if entry.fresh:
            self.added_steps.clear()
            self.steps_done.clear()
            self.steps_tried.clear()
        if entry.file:
            self.unfinished_file = entry.file
        else:
            self.added_steps |= {step.id: step for step in entry.steps}


@dataclass
class GoalState:
    """The last goal that was set, and its cycles so far."""

    latest: Goal | None = None
    has_own_budget: bool = False
    """The budget was set for this goal, and ends with it."""
    ending: str | None = None
    cycles: list[GoalCycle] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return self.latest is not None and self.ending is None

    def apply(self, entry: LogEntry) -> None:
        match entry.type:
            case "goal_set":
                self.latest = entry.goal
                self.has_own_budget = entry.own_budget
                self.ending = None
                self.cycles = []
            case "goal_cycle":
                self.cycles.append(entry)
            case "goal_ended":
                self.ending = entry.ending

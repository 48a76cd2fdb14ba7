"""The budget, the children, the workflow and the goal, as a fold over a session's entries."""

from collections import defaultdict
from dataclasses import dataclass, field

from pilothouse.core.protocol.agents import AgentQueued, Assignment, Goal, GoalCycle, StepDone
from pilothouse.core.protocol.budgets import Amounts, Resource
from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.protocol.replies import Spent, calls_of


@dataclass
class Ventures:
    limits: Amounts = field(default_factory=dict)
    used: defaultdict[Resource, float] = field(default_factory=lambda: defaultdict(float))
    children: dict[str, AgentQueued] = field(default_factory=dict)
    unsettled: dict[str, None] = field(default_factory=dict)
    workflow: str | None = None
    """The file of one that has not finished."""
    steps: dict[str, Assignment] = field(default_factory=dict)
    """Those that joined it while it ran."""
    steps_done: dict[str, StepDone] = field(default_factory=dict)
    steps_tried: set[str] = field(default_factory=set)
    """Those that may have left their changes in the tree."""
    goal: Goal | None = None
    goal_has_own_budget: bool = False
    goal_ending: str | None = None
    cycles: list[GoalCycle] = field(default_factory=list)
    _in_turn: bool = False
    _asking: bool = False
    _last: float = 0.0

    @property
    def open_goal(self) -> Goal | None:
        return None if self.goal_ending else self.goal

    def apply(self, entry: LogEntry) -> None:
        self._count(entry)
        match entry.type:
            case "budget_changed":
                self.limits = entry.limits
                if entry.fresh:
                    self.used.clear()
            case "agent_queued":
                self.children[entry.agent], self.unsettled[entry.agent] = entry, None
            case "agent_finished":
                self.unsettled.pop(entry.agent, None)
                queued = self.children.get(entry.agent)
                if queued and (entry.outcome.files or entry.outcome.cause == "died"):
                    self.steps_tried.add(queued.task.id)
            case "steps_added":
                if entry.fresh:
                    self.steps, self.steps_done, self.steps_tried = {}, {}, set()
                self.steps |= {} if entry.file else {step.id: step for step in entry.steps}
                self.workflow = entry.file or self.workflow
            case "reported" if entry.ok:
                self.workflow = None
            case "step_done":
                self.steps_done[entry.step] = entry
            case "goal_set":
                self.goal, self.goal_ending, self.cycles = entry.goal, None, []
                self.goal_has_own_budget = entry.own_budget
            case "goal_cycle":
                self.cycles.append(entry)
            case "goal_ended":
                self.goal_ending = entry.ending

    def _count(self, entry: LogEntry) -> None:
        used, gap = self.used, entry.at - self._last
        # What closes a turn after a crash is written long after the work ended.
        working = self._in_turn and not self._asking and getattr(entry, "seconds", 1) != 0
        if working and entry.type in (
            "assistant_message",
            "tool_finished",
            "agent_spent",
            "check_finished",
        ):
            used["time"] += max(0, gap)
        self._last = entry.at or self._last
        self._in_turn = {"turn_started": True, "result": False}.get(entry.type, self._in_turn)
        self._asking = {"question_asked": True, "question_closed": False}.get(
            entry.type, self._asking
        )
        if isinstance(entry, Spent):
            used["tokens"] += entry.usage.input_tokens + entry.usage.output_tokens
            used["cost"] += entry.cost_usd or 0
        if entry.type == "assistant_message":
            used["steps"] += 1
            used["tool_calls"] += len(calls_of(entry.parts))
        elif entry.type == "agent_spent":
            used["steps"] += entry.steps
            used["tool_calls"] += entry.calls

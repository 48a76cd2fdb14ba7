"""The course of a session over time, for the overview and for digests."""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pilothouse.core.base.durations import format_duration
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.protocol.connection import Event
from pilothouse.core.session.spend import Spend

Kind = Literal["failure", "compaction", "edit", "done", "ending"]


class Step(NamedTuple):
    at: float
    worked: float
    context: int
    tokens: int
    cost: float | None
    """Like `tokens`, for the session so far."""


class Mark(NamedTuple):
    at: float
    worked: float
    kind: Kind
    text: str


@dataclass
class Timeline:
    """`worked` counts the seconds inside turns, so that a night between two takes no room."""

    steps: list[Step] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    spells: dict[str, list[list[float]]] = field(default_factory=dict)
    """For each task, the start and the end of each spell of work. An open one has no end."""
    edits: dict[str, tuple[int, int]] = field(default_factory=dict)
    turns: int = 0
    _worked: float = 0.0
    _began: float | None = None

    def worked(self, at: float) -> float:
        return self._worked + (0 if self._began is None else max(0, at - self._began))

    def apply(self, event: Event, spend: Spend, *, first_version: bool) -> None:
        match event.type:
            case "turn_started":
                self._began, self.turns = event.at, self.turns + 1
            case "result":
                self._worked, self._began = self.worked(event.at), None
                self._mark(event.at, "ending", event.status.replace("_", " "))
                if event.status == "failed":
                    self._mark(event.at, "failure", event.reason)
            case "assistant_message":
                tokens, context = (
                    spend.usage.input_tokens + spend.usage.output_tokens,
                    event.usage.input_tokens,
                )
                self.steps.append(
                    Step(event.at, self.worked(event.at), context, tokens, spend.cost_usd)
                )
            case "tool_finished" if change := event.change:
                added, removed = self.edits.get(change.path, (0, 0))
                self.edits[change.path] = added + change.added, removed + change.removed
                self._mark(event.at, "edit", change.path)
            case "tool_finished" if event.outcome == "failed" and event.name != "task_update":
                self._mark(
                    event.at, "failure", f"{event.name}: {event.output.rpartition(chr(10))[2]}"
                )
            case "check_finished" if not (event.ok or event.baseline or event.interrupted):
                self._mark(event.at, "failure", f"{event.check} {event.ending}")
            case "compacted":
                self._mark(event.at, "compaction", "")
            case "plan_approved" if first_version:
                self.spells = {}
            case "plan_closed":
                for spells in self.spells.values():
                    spells[-1][1:] = spells[-1][1:] or [self.worked(event.at)]
            case "task_moved":
                self._move(event.task, event.state, event.at)

    def digest(self, since: float, until: float) -> str:
        """Empty if nothing happened."""
        first = bisect_right(self.steps, since, key=lambda step: step.at)
        marks = self.marks[bisect_right(self.marks, since, key=lambda mark: mark.at) :]
        if first == len(self.steps) and not marks:
            return ""

        def texts(kind: Kind) -> list[str]:
            return [mark.text for mark in marks if mark.kind == kind]

        facts = [counted(len(self.steps) - first, "step")]
        facts += [f"{one_line(', '.join(done), 80)} done"] if (done := texts("done")) else []
        facts += [f"{counted(len(set(files)), 'file')} edited"] if (files := texts("edit")) else []
        facts += [counted(n, kind) for kind in ("failure", "compaction") if (n := len(texts(kind)))]
        before = self.steps[first - 1].cost if first else 0
        if self.steps and (cost := self.steps[-1].cost) and before is not None:
            facts.append(f"${cost - before:.2f}")
        ended = f" The turn ended: {texts('ending')[-1]}." if texts("ending") else ""
        return f"While you were away ({format_duration(until - since)}): {', '.join(facts)}.{ended}"

    def _move(self, task: str, state: str, at: float) -> None:
        spells, working = self.spells.get(task, []), state in ("in_progress", "validating")
        is_open = bool(spells) and len(spells[-1]) == 1
        if working and not is_open:
            self.spells[task] = [*spells, [self.worked(at)]]
        elif is_open and not working:
            spells[-1].append(self.worked(at))
        if state == "done":
            self._mark(at, "done", task)

    def _mark(self, at: float, kind: Kind, text: str) -> None:
        self.marks.append(Mark(at, self.worked(at), kind, one_line(text, 160)))

"""What one version of a plan hands on to the next."""

import difflib
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.plans.items import write_check, write_task
from pilothouse.core.protocol.entries import LogEntry, UserMessage
from pilothouse.core.protocol.plans import (
    Check,
    Decided,
    DraftClosed,
    Finding,
    FindingsReported,
    Plan,
    PlanDrafted,
    PlanImported,
    Task,
)

_DIFF_HEADER_LINES: Final = 2


@dataclass
class Revisions:
    """The versions of one plan so far, and what its next version must take in."""

    latest: PlanDrafted | None = None
    previous: PlanDrafted | None = None
    latest_was_discarded: bool = False
    items_by_id: dict[str, Task | Check] = field(default_factory=dict)
    """Every id of every version, with what it last stood for."""
    decisions: list[Decided] = field(default_factory=list)
    """The decisions that no version holds yet."""
    findings: tuple[Finding, ...] = ()
    """The findings that the next version must accept or reject."""
    findings_seen: int = 0
    """How many findings all versions have had, so that new ones get new numbers."""
    source: PlanImported | None = None
    """The person's file, if the plan comes from one in another format."""
    may_depart_from_source: bool = False
    """The person has said something since, which may have been to leave a task out."""

    def apply(self, entry: LogEntry) -> None:
        if _is_from_the_person(entry):
            self.may_depart_from_source = True
        match entry:
            case PlanImported():
                self.source = entry
                self.may_depart_from_source = False
            case PlanDrafted():
                self.previous = self.latest
                self.latest = entry
                self.latest_was_discarded = False
                self.findings = ()
                self.items_by_id |= {item.id: item for item in items_of(entry.plan)}
                # Only a version that the model writes has the decisions put into it.
                if entry.by == "model":
                    self.decisions = []
            case DraftClosed(outcome="discarded"):
                self.latest_was_discarded = True
            case Decided():
                self.decisions.append(entry)
            case FindingsReported() if entry.on == "plan":
                self.findings = entry.findings
                self.findings_seen += len(entry.findings)

    def reused_ids(self, plan: Plan, active_plan: Plan | None) -> list[str]:
        """Returns the ids that a version has dropped, and that `plan` gives to something else."""
        live_items = []
        if self.latest:
            live_items += items_of(self.latest.plan)
        if active_plan:
            live_items += items_of(active_plan)
        dropped_ids = self.items_by_id.keys() - {item.id for item in live_items}
        return [
            item.id
            for item in items_of(plan)
            if item.id in dropped_ids and self.items_by_id[item.id] != item
        ]


def _is_from_the_person(entry: LogEntry) -> bool:
    if isinstance(entry, Decided | PlanDrafted):
        return entry.by == "person"
    return isinstance(entry, UserMessage | DraftClosed)


def items_of(plan: Plan) -> list[Task | Check]:
    return [*plan.tasks, *plan.checks]


def changes_between(old: Plan, new: Plan) -> tuple[str, ...]:
    """Returns the lines that differ, each after a `+` or a `-`."""
    diff = list(difflib.unified_diff(_lines_of(old), _lines_of(new), n=0, lineterm=""))
    return tuple(line for line in diff[_DIFF_HEADER_LINES:] if not line.startswith("@@"))


def _lines_of(plan: Plan) -> list[str]:
    detail_lines = [line for line in plan.detail.split("\n") if line]
    list_items = [*map(write_task, plan.tasks), *map(write_check, plan.checks)]
    # A bullet would read as the diff's own minus sign.
    item_texts = [item.removeprefix("- ").removeprefix("[ ] ") for item in list_items]
    item_lines = [line for text in item_texts for line in text.split("\n")]
    return [plan.title, *detail_lines, *item_lines]

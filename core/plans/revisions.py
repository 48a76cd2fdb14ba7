"""What one version of a plan hands on to the next."""

import difflib
from dataclasses import dataclass, field

from pilothouse.core.plans.items import write_check, write_task
from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.protocol.plans import (
    Check,
    Decided,
    Finding,
    FindingsReported,
    Plan,
    PlanDrafted,
    Task,
)


@dataclass
class Revisions:
    latest: PlanDrafted | None = None
    previous: PlanDrafted | None = None
    used: dict[str, Task | Check] = field(default_factory=dict)
    """Every id of every version, with what it last stood for."""
    decisions: list[Decided] = field(default_factory=list)
    """Those that no version holds yet."""
    findings: tuple[Finding, ...] = ()
    """Those that the next version must accept or reject."""
    findings_seen: int = 0

    def apply(self, entry: LogEntry) -> None:
        match entry:
            case PlanDrafted():
                self.previous, self.latest, self.findings = self.latest, entry, ()
                self.used |= {item.id: item for item in items_of(entry.plan)}
                if entry.by == "model":
                    self.decisions = []
            case Decided():
                self.decisions.append(entry)
            case FindingsReported() if entry.on == "plan":
                self.findings = entry.findings
                self.findings_seen += len(entry.findings)

    def reused_ids(self, plan: Plan, in_force: Plan | None) -> list[str]:
        """Ids that an earlier version dropped, and that `plan` gives to something else."""
        standing = [self.latest.plan if self.latest else None, in_force]
        live = {item.id for version in standing if version for item in items_of(version)}
        return [
            item.id
            for item in items_of(plan)
            if item.id not in live and self.used.get(item.id, item) != item
        ]


def items_of(plan: Plan) -> list[Task | Check]:
    return [*plan.tasks, *plan.checks]


def changes_between(old: Plan, new: Plan) -> tuple[str, ...]:
    rows = list(difflib.unified_diff(_rows(old), _rows(new), n=0, lineterm=""))[2:]
    return tuple(row for row in rows if not row.startswith("@@"))


def _rows(plan: Plan) -> list[str]:
    listed = [*map(write_task, plan.tasks), *map(write_check, plan.checks)]
    plain = (row.removeprefix("- ").removeprefix("[ ] ") for row in listed)
    return [plan.title, *filter(None, plan.detail.split("\n")), *plain]

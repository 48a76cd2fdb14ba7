"""`pilothouse plan check`: reads a plan file, and prints what is in it."""

import argparse
import json
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from pilothouse.core.base.text import counted, printable
from pilothouse.core.plans.can_fail import require_checks_can_fail
from pilothouse.core.plans.document import PlanDocument
from pilothouse.core.plans.foreign.fidelity import departures
from pilothouse.core.plans.loading import load_plan
from pilothouse.core.protocol.plans import Plan, PlanImported
from pilothouse.tui.cli import exit_codes


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    file = load_plan(Path(args.file), args.file)
    is_foreign = isinstance(file, PlanImported)
    document = _as_read(file) if isinstance(file, PlanImported) else file.document
    require_checks_can_fail(document)
    plan = document.plan
    if args.json:
        fields = plan.model_dump(mode="json", include={"title", "tasks", "checks"})
        fields["tasks"] = [task.model_dump(exclude_defaults=True) for task in plan.tasks]
        print(json.dumps(fields | {"warnings": document.warnings, "foreign": is_foreign}))
    else:
        print(printable(_outline(plan)))
        if is_foreign:
            missing = "checks" if plan.tasks else "tasks and checks"
            command = f"pilothouse --plan {shlex.quote(args.file)}"
            print(printable(f"It is in another format. The model drafts its {missing}: {command}"))
    for warning in document.warnings:
        print(printable(f"Warning: {warning}"), file=sys.stderr)
    return exit_codes.DONE


def _as_read(source: PlanImported) -> PlanDocument:
    plan = Plan(title=source.title, tasks=source.tasks_to_do)
    return PlanDocument(plan, departures(plan, source) if plan.tasks else [])


def _outline(plan: Plan) -> str:
    size = f"{counted(len(plan.tasks), 'task')}, {counted(len(plan.checks), 'check')}"
    lines = [f"{plan.title}: {size}"]
    lines += [f"  {task.id} {task.title}" for task in plan.tasks]
    for check in plan.checks:
        lines.append(f"  {check.id} covers {', '.join(check.covers)}: {check.condition}")
        if check.run:
            lines.append(f"    $ {check.run}")
        lines += [f"    may change: {test}" for test in check.may_change]
    return "\n".join(lines)

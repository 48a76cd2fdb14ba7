"""`pilothouse plan check`: reads a plan file, and prints what is in it."""

import argparse
import json
import sys
from collections.abc import Mapping
from pathlib import Path

from pilothouse.core.base.text import counted, printable
from pilothouse.core.plans.can_fail import require_checks_can_fail
from pilothouse.core.plans.folder import load_plan
from pilothouse.core.protocol.plans import Plan
from pilothouse.tui.cli import exit_codes


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    document = load_plan(Path(args.file), args.file).document
    require_checks_can_fail(document)
    plan = document.plan
    if args.json:
        fields = plan.model_dump(mode="json", include={"title", "tasks", "checks"})
        fields["tasks"] = [task.model_dump(exclude_defaults=True) for task in plan.tasks]
        print(json.dumps(fields | {"warnings": document.warnings}))
    else:
        print(printable(_outline(plan)))
    for warning in document.warnings:
        print(printable(f"Warning: {warning}"), file=sys.stderr)
    return exit_codes.DONE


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

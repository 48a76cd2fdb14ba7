"""Reads a plan file that the person names."""

import re
from pathlib import Path

from pilothouse.core.base.errors import UserError
from pilothouse.core.plans.dialect import (
    bears_our_marks,
    is_from_pi_plans,
    is_pi_plan_without_commands,
)
from pilothouse.core.plans.document import parse_plan
from pilothouse.core.plans.folder import PLANS, PlanFile, read_plan_file
from pilothouse.core.plans.scanner import scan_plan
from pilothouse.core.protocol.plans import PlanImported


def load_plan(path: Path, name: str) -> PlanFile | PlanImported:
    """Reads a plan file, in our format or another. Raises `UserError`, which calls it `name`."""
    text = read_plan_file(path)
    if not re.search(r"\w", text):
        raise UserError(f"{name} is empty. A plan needs at least one task.")
    scan = scan_plan(text)
    if bears_our_marks(scan):
        try:
            document = parse_plan(text, name)
        except UserError:
            if not is_from_pi_plans(scan):
                raise
        else:
            has_command = any(check.run for check in document.plan.checks)
            was_saved_by_us = path.resolve().parent.parent.match(PLANS)
            if has_command or was_saved_by_us or not is_pi_plan_without_commands(scan):
                return PlanFile(path.resolve(), text, document)
    from pilothouse.core.plans.foreign.reading import read_foreign_plan  # Late, for a quick start.

    return read_foreign_plan(text, name)

"""Refuses a check whose command cannot fail, since its pass would prove nothing.

This is no part of reading a plan. An earlier release accepted such checks, so a plan that a session
already holds keeps them, and the person is only warned.
"""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.plans import Check, Plan

if TYPE_CHECKING:
    from pilothouse.core.plans.document import PlanDocument

_MAX_FAULTS_SHOWN: Final = 10


def require_checks_can_fail(document: "PlanDocument", approved: Collection[Check] = ()) -> None:
    """Raises `UserError`, with the place of each fault. An `approved` command may stay as it is."""
    kept = {(check.id, check.run) for check in approved}
    faults = []
    for check, message in _checks_that_cannot_fail(document.plan):
        if (check.id, check.run) not in kept:
            place = document.places.get(check.id)
            faults.append(f"{place}: {message}" if place else message)
    if faults:
        raise UserError("\n".join(faults[:_MAX_FAULTS_SHOWN]))


def cannot_fail_warnings(plan: Plan) -> list[str]:
    return [message for _, message in _checks_that_cannot_fail(plan)]


def _checks_that_cannot_fail(plan: Plan) -> Iterator[tuple[Check, str]]:
    from pilothouse.core.proof.commands import cannot_fail  # Late, for a quick start.

    for check in plan.checks:
        if check.run and (reason := cannot_fail(check.run)):
            yield check, f"{check.id} cannot fail. {reason}"

"""Limits on what a run may use."""

from typing import Final, Literal

from pilothouse.core.protocol.base import Entry, Frozen

Resource = Literal["steps", "tool_calls", "tokens", "cost", "time"]
Amounts = dict[Resource, float]
TURN_STEPS: Final = 500
"""The steps that one turn may take, where no limit on steps is set."""


class BudgetChanged(Entry):
    """The budget's limits were set. They replace all earlier limits."""

    type: Literal["budget_changed"] = "budget_changed"
    limits: Amounts
    fresh: bool = False
    """The count starts again from nothing."""
    still_used: Amounts = {}
    """With `fresh`, the counts that go on all the same."""
    from_settings: tuple[Resource, ...] = ()
    """The limits that are not the session's own. The next launch reads the settings anew."""


class BudgetQuestion(Frozen):
    """Asks whether to extend a budget that has run out.

    With `extend`, the answer's text says by how much.
    """

    kind: Literal["budget"] = "budget"
    choices: tuple[str, ...] = ("extend", "stop")
    resource: Resource
    used: float
    limit: float
    suggested: float
    problem: str = ""

"""The slash commands for plans."""

from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import (
    ClosePlan,
    DecideDraft,
    Replan,
    Review,
    SetMode,
    Submit,
    Vouch,
)
from pilothouse.core.protocol.reviews import ReviewChanges
from pilothouse.tui.commands.base import SlashCommand
from pilothouse.tui.commands.parsing import parse_implement
from pilothouse.tui.ui import SessionUi


def _plan(ui: SessionUi, request: str) -> None:
    has_plan = ui.view and (ui.view.plan_state.draft or ui.view.plan_state.active)
    if has_plan and not request:
        ui.send(DecideDraft())
        return
    ui.send(SetMode(mode="plan"))
    if request:
        ui.send(Submit(text=request))


def _implement(ui: SessionUi, file: str) -> None:
    ui.send(parse_implement(file))


def _replan(ui: SessionUi, comment: str) -> None:
    ui.send(Replan(text=comment))


def _review(ui: SessionUi, what: str) -> None:
    if what in ("1", "2", "3", "until"):
        ui.send(Review.model_validate({"rounds": what}))
    elif what.isdigit():
        raise UserError("Give 1, 2 or 3 rounds, or `until` for as many as it takes, up to five.")
    elif not what and ui.view and ui.view.plan_state.is_ready_for_review:
        ui.send(Review())
    else:
        ui.send(ReviewChanges(scope=what))


def _confirm(ui: SessionUi, check_id: str) -> None:
    ui.send(Vouch(id=check_id, verdict="confirmed"))


def _waive(ui: SessionUi, task_or_check_id: str) -> None:
    ui.send(Vouch(id=task_or_check_id, verdict="waived"))


def _stop(ui: SessionUi, _: str) -> None:
    ui.send(ClosePlan(outcome="stopped"))


def _discard(ui: SessionUi, _: str) -> None:
    ui.send(ClosePlan(outcome="discarded"))


COMMANDS: Final = {
    "plan": SlashCommand("[REQUEST]", "Plan something, or open the waiting draft", _plan),
    "implement": SlashCommand(
        "[FILE]", "Go on with the plan, or start from a plan file", _implement
    ),
    "replan": SlashCommand("[COMMENT]", "Have the plan revised", _replan),
    "review": SlashCommand("[SCOPE|ROUNDS]", "Have a fresh reviewer read the changes", _review),
    "confirm": SlashCommand("ID", "Vouch for a check that has no command", _confirm),
    "waive": SlashCommand("ID", "Do without a task or a check", _waive),
    "stop": SlashCommand("", "Stop work on the plan", _stop),
    "discard": SlashCommand("", "Drop the draft, or else the plan", _discard),
}

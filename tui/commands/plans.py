"""The slash commands for plans."""

from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import (
    ClosePlan,
    DecideDraft,
    Implement,
    Replan,
    Review,
    SetMode,
    Submit,
    Verify,
    Vouch,
)
from pilothouse.core.session.report import write_report
from pilothouse.tui.commands.base import SlashCommand, facts_of, save_new
from pilothouse.tui.render.messages import Reply

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench


def _plan(app: "Workbench", request: str) -> None:
    if app.view and (app.view.plan_state.draft or app.view.plan_state.active) and not request:
        app.send(DecideDraft())
        return
    app.send(SetMode(mode="plan"))
    if request:
        app.send(Submit(text=request))


def _review(app: "Workbench", rounds: str) -> None:
    if rounds not in ("", "1", "2", "3", "until"):
        raise UserError("Give 1, 2 or 3 rounds, or `until` for as many as it takes, up to five.")
    app.send(Review.model_validate({"rounds": rounds or None}))


def _report(app: "Workbench", name: str) -> None:
    view, _ = facts_of(app)
    report = write_report(view.plan_state, view.spend, view.result, list(view.timeline.edits))
    if name:
        save_new(app, name, report)
    else:
        app.transcript.add(Reply(report, finished=True))


COMMANDS: Final = {
    "plan": SlashCommand("[REQUEST]", "Plan something, or open the waiting draft", _plan),
    "implement": SlashCommand(
        "[FILE]",
        "Go on with the plan, or start from a plan file",
        lambda app, file: app.send(Implement(file=file)),
    ),
    "replan": SlashCommand(
        "[COMMENT]", "Have the plan revised", lambda app, text: app.send(Replan(text=text))
    ),
    "verify": SlashCommand(
        "", "Run the checks of finished tasks again", lambda app, _: app.send(Verify())
    ),
    "review": SlashCommand("[1|2|3|until]", "Have the finished work reviewed", _review),
    "confirm": SlashCommand(
        "ID",
        "Vouch for a check that has no command",
        lambda app, id: app.send(Vouch(id=id, verdict="confirmed")),
    ),
    "waive": SlashCommand(
        "ID",
        "Do without a task or a check",
        lambda app, id: app.send(Vouch(id=id, verdict="waived")),
    ),
    "stop": SlashCommand(
        "", "Stop work on the plan", lambda app, _: app.send(ClosePlan(outcome="stopped"))
    ),
    "discard": SlashCommand(
        "",
        "Drop the draft, or else the plan",
        lambda app, _: app.send(ClosePlan(outcome="discarded")),
    ),
    "report": SlashCommand("[FILE]", "Show or save what was done and proved", _report),
}

"""What the transcript says of the events that get one short passage each."""

import time
from typing import TYPE_CHECKING

from pilothouse.core.base.text import counted, one_line
from pilothouse.tui.render import figures
from pilothouse.tui.render.messages import Remark

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.core.protocol.entries import Result
    from pilothouse.core.protocol.plans import FindingsReported
    from pilothouse.tui.state.view import SessionView


def remark_on(event: "Event", view: "SessionView") -> Remark | None:
    match event.type:
        case "check_marked" if event.mark == "claimed":
            return Remark("~", f"The model claims {event.check}. Nothing verified it.", "warning")
        case "task_moved" if event.state == "pending":
            return Remark("↺", f"{event.task}: {event.note}", "warning")
        case "agent_finished" if event.outcome.verdict in ("failed", "partial", "stopped"):
            outcome, reason = event.outcome, one_line(event.outcome.reason, 200)
            return Remark("✗", f"Agent {event.agent}: {outcome.verdict}. {reason}", "warning")
        case "goal_set":
            until = (
                f"until this passes: {event.goal.until}"
                if event.goal.until
                else "until a reviewer agrees"
            )
            return Remark("◆", f"Goal: {event.goal.text}, {until}", "accent")
        case "goal_cycle":
            return Remark("↻", f"Cycle {event.number}\n{event.text}", "muted")
        case "scheduled":
            return Remark("◷", f"The next run is due {time.ctime(event.due)}.", "muted")
        case "job_ended":
            return Remark("·", f"Job {event.job} {event.ending}.", "muted")
        case "findings_reported":
            return _findings(event)
        case _:
            text = _decision(event, view)
            return Remark("◆", text, "accent") if text else None


def _decision(event: "Event", view: "SessionView") -> str | None:
    match event.type:
        case "plan_drafted" if event.by == "person":
            return f"Plan v{event.version} is drafted from your text: {event.path}"
        case "plan_approved":
            who = "You approved" if event.by == "person" else "--approve-plan approved"
            return f"{who} plan v{event.version}."
        case "draft_closed" if event.outcome != "critiqued":
            verb = "sent back" if event.outcome == "sent_back" else "discarded"
            comment = f": {event.comment}" if event.comment else "."
            return f"You {verb} plan v{view.drafted}{comment}"
        case "plan_closed" if event.outcome != "finished":
            return f"You {event.outcome} plan v{view.plan_state.version}."
        case "check_marked" if event.mark != "stuck":
            return f"You {event.mark} {event.check}."
        case "task_moved" if event.state == "waived":
            return f"You waived {event.task}."
        case "decided":
            return f"{event.answer}{' (the recommendation)' * (event.by != 'person')}"
        case "mode_changed" if view.working:
            return f"Now in {event.mode} mode."
        case "rule_changed":
            verb = "Removed" if event.removed else "Added"
            return f"{verb} a rule for this {event.scope}: {event.effect} {event.rule}"
        case "files_restored":
            kept = f" Left as they are: {', '.join(event.kept[:20])}." if event.kept else ""
            back = " /redo reverses that." if event.action == "undo" and event.steps else ""
            verb = "Put back" if event.action == "undo" else "Redid the changes to"
            return f"{verb} {counted(len(event.steps), 'file')}.{kept}{back}"
        case "steps_added":
            return f"Workflow steps: {one_line(', '.join(step.id for step in event.steps), 300)}"
        case "renamed":
            return f"This session is now called {event.title}"
        case "rewound":
            return "The conversation was rewound to here."
        case "approval_changed":
            return f"The approval level is now {event.approval}."
        case "model_changed" if view.has_history:
            return f"Now using {event.model}."
        case _:
            return None


def _findings(report: "FindingsReported") -> Remark:
    from pilothouse.core.plans.outline import finding_lines

    who = "The critique" if report.on == "plan" else "The review"
    if not report.findings:
        return Remark("✓", f"{who} found nothing to change.", "success")
    heading = f"{who} has {counted(len(report.findings), 'finding')}."
    return Remark("!", f"{heading}\n{finding_lines(report.findings)}", "warning")


def ending(result: "Result", view: "SessionView", *, finished_a_plan: bool) -> list[Remark]:
    from pilothouse.core.session.report import cautions, tally

    match result.status:
        case "done" if finished_a_plan:
            took = figures.duration(result.at - (view.turn_began or result.at))
            proof = f"Done in {took}: {tally(view.plan_state)}. /report has the evidence."
            warnings = [Remark("!", caution, "warning") for caution in cautions(view.plan_state)]
            return [Remark("✓", proof, "success"), *warnings]
        case "done":
            return []
        case "failed":
            return [Remark("✗", result.reason, "error")]
        case "interrupted":
            return [Remark("■", result.reason or "Interrupted.", "warning")]
        case _:
            label = result.status.replace("_", " ").capitalize()
            return [Remark("!", f"{label}: {result.reason}", "warning")]

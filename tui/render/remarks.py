"""The transcript's wording for events that get one short passage each."""

import time
from typing import TYPE_CHECKING, Final, assert_never

from pilothouse.core.base.text import counted, one_line
from pilothouse.tui.render import figures
from pilothouse.tui.render.messages import Remark

if TYPE_CHECKING:
    from pilothouse.core.protocol.agents import Goal
    from pilothouse.core.protocol.connection import Event
    from pilothouse.core.protocol.entries import Result
    from pilothouse.core.protocol.plans import DraftClosed, FindingsReported
    from pilothouse.core.protocol.safety import FilesRestored
    from pilothouse.tui.state.view import SessionView

_LONGEST_REASON: Final = 200
_LONGEST_STEP_LIST: Final = 300
_MOST_FILES_NAMED: Final = 20
_MOST_FINDINGS_SHOWN: Final = 10


def remark_for(event: "Event", view: "SessionView") -> Remark | None:
    """Returns the remark for an event that `view` has already folded in. Most have none."""
    if remark := _progress_remark(event) or _review_remark(event, view):
        return remark
    if text := _plan_decision(event, view) or _session_change(event, view):
        return Remark("◆", text, "accent")
    return None


def _progress_remark(event: "Event") -> Remark | None:
    """Returns the remark for something that happened in the course of the work."""
    match event.type:
        case "check_marked" if event.mark == "claimed":
            return Remark("~", f"The model claims {event.check}. Nothing verified it.", "warning")
        case "check_marked" if event.mark == "judged":
            text = f"A reviewer judges that {event.check} holds. No command verified it."
            return Remark("~", text, "warning")
        case "task_moved" if event.state == "pending" and event.note:
            return Remark("↺", f"{event.task}: {event.note}", "warning")
        case "agent_finished" if event.outcome.verdict in ("failed", "partial", "stopped"):
            reason = one_line(event.outcome.reason, _LONGEST_REASON)
            return Remark("✗", f"Agent {event.agent}: {event.outcome.verdict}. {reason}", "warning")
        case "goal_cycle":
            return Remark("↻", f"Cycle {event.number}\n{event.text}", "muted")
        case "scheduled":
            return Remark("◷", f"The next run is due {time.ctime(event.due)}.", "muted")
        case "job_ended":
            return Remark("·", f"Job {event.job} {event.ending}.", "muted")
        case "findings_reported":
            return _findings_remark(event)
        case _:
            return None


def _plan_decision(event: "Event", view: "SessionView") -> str | None:
    """Describes what the user decided about a plan, or what was decided for them."""
    match event.type:
        case "plan_drafted" if event.by == "person":
            return f"Plan v{event.version} is drafted from your text: {event.path}"
        case "plan_approved":
            approver = "You" if event.by == "person" else "--approve-plan"
            how = " A fresh worker does each task." if event.workers else ""
            return f"{approver} approved plan v{event.version}.{how}"
        case "draft_closed" if event.outcome != "critiqued":
            return _describe_closed_draft(event, view.draft_version)
        case "plan_closed" if event.outcome != "finished":
            return f"You {event.outcome} plan v{view.plan_state.version}."
        case "check_marked" if event.mark in ("confirmed", "waived"):
            return f"You {event.mark} {event.check}."
        case "task_moved" if event.state == "waived":
            return f"You waived {event.task}."
        case "tests_excused":
            from pilothouse.core.session.proof_words import describe_excuse

            return describe_excuse(event)
        case "decided":
            return event.answer if event.by == "person" else f"{event.answer} (the recommendation)"
        case _:
            return None


def _session_change(event: "Event", view: "SessionView") -> str | None:
    """Describes a change to the session's settings, its files or what it works towards."""
    match event.type:
        case "mode_changed" if view.working:
            return f"Now in {event.mode} mode."
        case "model_changed" if view.has_history:
            return f"Now using {event.model}."
        case "approval_changed":
            return f"The approval level is now {event.approval}."
        case "rule_changed":
            verb = "Removed" if event.removed else "Added"
            return f"{verb} a rule for this {event.scope}: {event.effect} {event.rule}"
        case "renamed":
            return f"This session is now called {event.title}"
        case "rewound":
            return "The conversation was rewound to here."
        case "files_restored":
            return _describe_restore(event)
        case "goal_set":
            return _describe_goal(event.goal)
        case "steps_added":
            step_ids = ", ".join(step.id for step in event.steps)
            return f"Workflow steps: {one_line(step_ids, _LONGEST_STEP_LIST)}"
        case _:
            return None


def _describe_closed_draft(event: "DraftClosed", version: int) -> str:
    verb = "sent back" if event.outcome == "sent_back" else "discarded"
    if event.comment:
        return f"You {verb} plan v{version}: {event.comment}"
    return f"You {verb} plan v{version}."


def _describe_restore(event: "FilesRestored") -> str:
    if not event.steps:
        return "No file was changed."
    is_undo = event.action == "undo"
    verb = "Put back" if is_undo else "Redid the changes to"
    sentences = [f"{verb} {counted(len(event.steps), 'file')}."]
    what = event.steps[0].path if len(event.steps) == 1 else counted(len(event.steps), "file")
    if event.redoes is not None:
        sentences = [f"You undid the revert of {event.task or what}."]
    if event.revert:
        if event.revert.hunks:
            what = f"{counted(event.revert.hunks, 'hunk')} of {what}"
        sentences = [f"You reverted {event.task or what}."]
    if event.kept:
        sentences.append(f"Left as they are: {', '.join(event.kept[:_MOST_FILES_NAMED])}.")
    if is_undo:
        sentences.append("/redo reverses that.")
    return " ".join(sentences)


def _describe_goal(goal: "Goal") -> str:
    if goal.until:
        return f"Goal: {goal.text}, until this passes: {goal.until}"
    return f"Goal: {goal.text}, until a reviewer agrees"


def _findings_remark(report: "FindingsReported") -> Remark:
    from pilothouse.core.plans.outline import finding_lines

    subject = "The critique" if report.on == "plan" else "The review"
    if not report.findings:
        return Remark("✓", f"{subject} found nothing to change.", "success")
    heading = f"{subject} has {counted(len(report.findings), 'finding')}."
    return Remark("!", f"{heading}\n{finding_lines(report.findings)}", "warning")


def _review_remark(event: "Event", view: "SessionView") -> Remark | None:
    if event.type != "review_started" and event.type != "review_finished":  # noqa: PLR1714
        return None
    from pilothouse.core.session import review_words

    if event.type == "review_started":
        return Remark("◆", review_words.describe_start(event), "accent")
    heading = review_words.describe_ending(event)
    if not (event.findings or event.unread):
        return Remark("✓", heading, "success")
    lines = [heading]
    for finding in review_words.describe_findings(event, view.comments)[:_MOST_FINDINGS_SHOWN]:
        gist, _, _fix = finding.partition("\n")
        lines.append(f"• {one_line(gist, _LONGEST_REASON)}")
    if event.findings:
        lines.append("/diff shows them all on their lines, to send on or dismiss.")
    return Remark("!", "\n".join(lines), "warning")


def closing_remarks(
    result: "Result", view: "SessionView", *, finished_a_plan: bool
) -> list[Remark]:
    """Returns the remarks that close a turn. An ordinary turn that went well needs none."""
    match result.status:
        case "done" if finished_a_plan:
            return _finished_plan_remarks(result, view)
        case "done":
            return []
        case "failed":
            return [Remark("✗", result.reason, "error")]
        case "interrupted":
            return [Remark("■", result.reason or "Interrupted.", "warning")]
        case "needs_approval" | "unfinished" | "over_budget":
            label = result.status.replace("_", " ").capitalize()
            return [Remark("!", f"{label}: {result.reason}", "warning")]
        case _:
            assert_never(result.status)


def _finished_plan_remarks(result: "Result", view: "SessionView") -> list[Remark]:
    from pilothouse.core.session.plan_report import cautions, tally

    began = view.turn_began or result.at
    elapsed = figures.duration(result.at - began)
    summary = f"Done in {elapsed}: {tally(view.plan_state)}. /report has the evidence."
    proof = result.proof
    texts = cautions(view.plan_state, has_verdict=proof is not None)
    warnings = [Remark("!", text, "warning") for text in texts]
    if proof and not proof.reaches("checked"):
        return [Remark("·", summary, "muted"), *warnings]
    return [Remark("✓", summary, "success"), *warnings]

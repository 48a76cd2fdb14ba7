"""Shows a headless run's events, to a person or to a program."""

import json
import sys
from typing import Final, Literal

from pilothouse.core.base.durations import format_clock_time, format_duration
from pilothouse.core.base.text import one_line, printable
from pilothouse.core.protocol.agents import AgentFinished
from pilothouse.core.protocol.base import Entry, Frozen
from pilothouse.core.protocol.calls import describe_call
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import ToolFinished
from pilothouse.core.protocol.live import AgentProgress, Retrying
from pilothouse.core.protocol.plans import CheckFinished, PlanDrafted, TaskMoved
from pilothouse.core.protocol.replies import calls_of, text_of
from pilothouse.core.session.proof_words import (
    command_outcome,
    describe_excuse,
    describe_test_run,
    name_tests,
    verdict_lines,
)
from pilothouse.tui.state.tool_display import tool_display

_LONGEST_DETAIL: Final = 200
_OUTCOME_MARKS: Final = {"ok": "✓", "failed": "✗", "unclear": "○"}


class Opened(Frozen):
    """The first event of a run: the session, its folder and its model."""

    type: Literal["ready"] = "ready"
    session: str
    cwd: str
    model: str | None


def print_json(event: Event) -> None:
    """Prints an event as a line of JSON, if it is one of those that programs are given."""
    if event.type == "ready":
        fields = event.model_dump(include=set(Opened.model_fields))
    elif isinstance(event, Entry) or event.type == "retrying":
        fields = event.model_dump(mode="json")
    else:
        return
    # ASCII only, so that no reader takes U+2028 or its like for the end of a line.
    print(json.dumps({"type": event.type} | fields), flush=True)
    if event.type == "result" and event.status == "failed":
        print_to_stderr(event.reason)


def print_plain(event: Event) -> None:
    """Prints the answer to stdout, and the progress towards it to stderr."""
    if event.type == "result" and event.text:
        print(printable(event.text), flush=True)
    print_progress(event)


def print_progress(event: Event) -> None:
    """Prints to stderr all that a person is shown of an event, except the answer."""
    if event.type == "result":
        if event.proof:
            print_to_stderr("\n".join(verdict_lines(event.proof)))
        if event.status != "done":
            status = event.status.replace("_", " ")
            print_to_stderr(f"{status}: {event.reason or 'stopped early.'}")
    elif line := _describe(event):
        print_to_stderr(line)


def print_to_stderr(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _describe(event: Event) -> str | None:
    """Returns an event's line of progress. Most events have none."""
    return (
        _describe_turn_event(event) or _describe_plan_event(event) or _describe_proof_event(event)
    )


def _describe_retry(event: Retrying | AgentProgress) -> str | None:
    if event.type == "agent_progress":
        return f"agent {event.agent}: {_describe_retry(event.retry)}" if event.retry else None
    wait = format_duration(event.seconds) if event.is_outage else f"{event.seconds:.1f} s"
    when = f", at {format_clock_time(event.due_at)}" if event.due_at else ""
    return f"{event.reason} Retry {event.attempt} in {wait}{when}."


def _describe_turn_event(event: Event) -> str | None:
    match event.type:
        # A message with no calls is the answer, which the result brings.
        case "assistant_message" if calls_of(event.parts):
            return text_of(event.parts).strip()
        case "tool_started" if event.name != "task_update":  # The task's own entries tell.
            return f"▶ {describe_call(event.name, event.arguments)}"
        case "tool_finished":
            return _describe_finished_call(event)
        case "agent_started":
            return f"▶ agent {event.agent}"
        case "agent_finished":
            return _describe_finished_agent(event)
        case "goal_cycle":
            return f"Cycle {event.number}: {event.text}"
        case "compacted":
            return f"Compacted from {event.tokens_before:,} to {event.tokens_after:,} tokens."
        case "retrying" | "agent_progress":
            return _describe_retry(event)
        case "notice":
            return event.text
        case _:
            return None


def _describe_plan_event(event: Event) -> str | None:
    match event.type:
        case "plan_drafted":
            return _describe_draft(event)
        case "plan_approved":
            how = " A fresh worker does each task." if event.workers else ""
            return f"Plan v{event.version} is approved.{how}"
        case "decided":
            return f"Took the recommendation: {event.question} → {event.answer}"
        case "check_marked" if event.mark in ("claimed", "judged"):
            return f"  ~ {event.check} is {event.mark}, not verified"
        case "checks_flagged":
            lines = [f"  ! {check}: {', '.join(files)}" for check, files in event.files.items()]
            return "\n".join(lines)
        case "task_moved":
            return _describe_moved_task(event)
        case "plan_closed" if event.outcome == "finished":
            return "The plan is done. For the evidence: pilothouse report"
        case "check_finished":
            return _describe_check(event)
        case _:
            return None


def _describe_proof_event(event: Event) -> str | None:
    match event.type:
        # The last verdict comes in full with the result. This tells of one that may be put right.
        case "verified" if event.proof.verdict == "failing":
            return f"  ✗ {event.proof.headline}: {name_tests(event.proof.failing)}"
        case "tests_excused":
            return describe_excuse(event)
        case _:
            return None


def _describe_finished_call(event: ToolFinished) -> str | None:
    if event.job:
        return f"  → It goes on as job {event.job}."
    tests = event.tests
    if tests and (event.ok or tests.has_failures):
        mark = _OUTCOME_MARKS[command_outcome(event.ok, tests)]
        counts = f"  {mark} {event.name}: {describe_test_run(tests)}"
        return f"{counts} ({name_tests(list(tests.failures))})" if tests.failures else counts
    if event.ok:
        return None
    lines = event.output.strip().split("\n")
    # A command prints its error last. Any other tool gives it first.
    error = lines[-1] if tool_display(event.name).runs_command else lines[0]
    return f"  ✗ {event.name}: {one_line(error, _LONGEST_DETAIL)}"


def _describe_finished_agent(event: AgentFinished) -> str:
    verdict = event.outcome.verdict
    mark = "✓" if verdict == "ok" else "✗"
    reason = one_line(event.outcome.reason, _LONGEST_DETAIL)
    return f"  {mark} agent {event.agent} {verdict}. {reason}"


def _describe_moved_task(event: TaskMoved) -> str | None:
    if event.state == "in_progress":
        return f"── {event.task} is in progress"
    if event.state == "done":
        return f"── {event.task} is done"
    if event.state != "validating" and event.note:
        return f"  ! {event.task} is {event.state}. {event.note}"
    return None


def _describe_draft(event: PlanDrafted) -> str:
    lines = [f"Plan v{event.version}: {event.plan.title}"]
    lines += [f"  {task.id} {task.title}" for task in event.plan.tasks]
    lines += [f"  {check.id} {check.run or check.condition}" for check in event.plan.checks]
    for check in event.plan.checks:
        if check.may_change:
            lines.append(f"  ! {check.id} may change {', '.join(check.may_change)}")
    lines += [f"  ! {warning}" for warning in event.warnings]
    return "\n".join(lines)


def _describe_check(event: CheckFinished) -> str:
    if event.baseline:
        outcome = "already passes, so it proves no new work" if event.ok else event.ending
        return f"  · before the work, {event.check} {outcome}"
    if event.tests and not event.interrupted:
        mark = "✓" if event.ok and not event.tests.failed else "✗"
        return f"  {mark} {event.check}: {event.tests.in_words}"
    if event.ok:
        return f"  ✓ {event.check} passed"
    failure = f"  ✗ {event.check} {event.ending}"
    last_line = one_line(event.output.strip().rpartition("\n")[2], _LONGEST_DETAIL)
    return f"{failure}: {last_line}" if last_line else failure

"""Shows a headless run's events, to a person or to a program."""

import json
import sys
from typing import Literal

from pilothouse.core.base.text import one_line, printable
from pilothouse.core.protocol.base import Entry, Frozen
from pilothouse.core.protocol.calls import describe_call
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.replies import calls_of, text_of


class Opened(Frozen):
    """The part of `Ready` that is for programs."""

    type: Literal["ready"] = "ready"
    session: str
    cwd: str
    model: str | None


def print_json(event: Event) -> None:
    if event.type == "ready":
        fields = event.model_dump(include=set(Opened.model_fields))
    elif isinstance(event, Entry) or event.type == "retrying":
        fields = event.model_dump(mode="json")
    else:
        return
    # ASCII only, so that no reader takes U+2028 or its like for the end of a line.
    print(json.dumps({"type": event.type} | fields), flush=True)
    if event.type == "result" and event.status == "failed":
        _progress(event.reason)


def print_plain(event: Event) -> None:
    if event.type == "result":
        if event.text:
            print(printable(event.text), flush=True)
        if event.status != "done":
            _progress(f"{event.status.replace('_', ' ')}: {event.reason or 'stopped early.'}")
    elif line := _progress_line(event):
        _progress(line)


def _progress(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _progress_line(event: Event) -> str | None:
    match event.type:
        case "assistant_message" if calls_of(event.parts):
            return text_of(event.parts).strip()
        case "tool_started":
            return f"▶ {describe_call(event.name, event.arguments)}"
        case "tool_finished" if not event.ok:
            lines = event.output.strip().split("\n")
            return f"  ✗ {event.name}: {one_line(lines[-1 if event.name == 'bash' else 0], 200)}"
        case "plan_drafted":
            lines = [f"Plan v{event.version}: {event.plan.title}"]
            lines += [f"  {task.id} {task.title}" for task in event.plan.tasks]
            lines += [f"  {check.id} {check.run or check.condition}" for check in event.plan.checks]
            return "\n".join([*lines, *(f"  ! {warning}" for warning in event.warnings)])
        case "plan_approved":
            return f"Plan v{event.version} is approved."
        case "decided":
            return f"Took the recommendation: {event.question} → {event.answer}"
        case "check_marked" if event.mark == "claimed":
            return f"  ~ {event.check} is claimed, not verified"
        case "checks_flagged":
            return "\n".join(f"  ! {id}: {', '.join(files)}" for id, files in event.files.items())
        case "task_moved" if event.state in ("pending", "failed", "skipped"):
            return f"  ! {event.task} is {event.state}. {event.note}"
        case "plan_closed" if event.outcome == "finished":
            return "The plan is done. For the evidence: pilothouse report"
        case "check_finished" if event.baseline:
            before = "already passes, so it proves no new work" if event.ok else event.ending
            return f"  · before the work, {event.check} {before}"
        case "check_finished":
            last = one_line(event.output.strip().rpartition("\n")[2], 200)
            failure = f"  ✗ {event.check} {event.ending}: {last}".removesuffix(": ")
            return f"  ✓ {event.check} passed" if event.ok else failure
        case "agent_started":
            return f"▶ agent {event.agent}"
        case "agent_finished":
            mark, outcome = "✓" if event.outcome.verdict == "ok" else "✗", event.outcome
            return (
                f"  {mark} agent {event.agent} {outcome.verdict}. {one_line(outcome.reason, 200)}"
            )
        case "goal_cycle":
            return f"Cycle {event.number}: {event.text}"
        case "compacted":
            return f"Compacted from {event.tokens_before:,} to {event.tokens_after:,} tokens."
        case "retrying":
            return f"{event.reason} Retry {event.attempt} in {event.seconds:.1f} s."
        case "notice":
            return event.text
        case _:
            return None

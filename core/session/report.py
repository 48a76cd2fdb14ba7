"""What a run did and proved, as Markdown fit for a pull request."""

import re
from collections.abc import Iterable, Sequence
from typing import Final

from pilothouse.core.base.durations import format_duration
from pilothouse.core.base.text import counted, printable
from pilothouse.core.plans.items import code_span, fenced
from pilothouse.core.plans.progress import CheckProgress, TaskProgress
from pilothouse.core.plans.rules import unmet_condition
from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.entries import Result
from pilothouse.core.session.spend import Spend

_FILES_LISTED: Final = 20
_FAILURE_LINES: Final = 12
_STANDINGS: Final = {
    "verified": "✓ verified",
    "failed": "✗ failed",
    "confirmed": "✓ confirmed by a person",
    "claimed": "~ claimed, not verified",
    "waived": "– waived by a person",
    "open": "○ not checked",
}


def tally(plan_state: PlanState) -> str:
    """Such as `3 tasks done; 2 checks verified, 1 claimed`."""
    states = [task.state for task in plan_state.tasks.values()]
    tasks = f"{counted(states.count('done'), 'task')} done"
    tasks += f", {states.count('waived')} waived" if "waived" in states else ""
    standings = [check.status for check in plan_state.checks.values()]
    checks = [f"{counted(standings.count('verified'), 'check')} verified"]
    for name in ("confirmed", "claimed", "waived", "failed", "open"):
        if count := standings.count(name):
            checks.append(f"{count} {'not checked' if name == 'open' else name}")
    return f"{tasks}; {', '.join(checks)}"


def cautions(plan_state: PlanState) -> list[str]:
    """What a reader should know before trusting the ticks."""
    verified = [check for check in plan_state.checks.values() if check.status == "verified"]
    said = ["Files were put back after the checks ran. Run /verify."] if plan_state.undone else []
    if verified and all(check.passed_before for check in verified):
        said.append("Every verified check already passed before the work, so none proves it.")
    if files := dict.fromkeys(
        file for check in plan_state.checks.values() for file in check.flagged
    ):
        said.append(f"The run altered files that the checks rest on: {', '.join(files)}.")
    return said


def write_report(
    plan_state: PlanState, spend: Spend, result: Result | None, files: Sequence[str]
) -> str:
    """`files` are those that the file tools changed, for a session with no plan."""
    parts = _plan_parts(plan_state) if plan_state.plan else _planless_parts(result, files)
    if plan_state.draft:
        parts.append(f"Plan v{plan_state.draft.version} is waiting for approval.")
    cost = "cost unknown" if spend.cost_usd is None else f"${spend.cost_usd:.2f}"
    usage = spend.usage
    parts.append(f"Session: {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out, {cost}.")
    return printable("\n\n".join(parts)) + "\n"


def _planless_parts(result: Result | None, files: Sequence[str]) -> list[str]:
    status = f"ended as {result.status.replace('_', ' ')}" if result else "has not ended"
    parts = ["# Session report", f"The last turn {status}. No plan was approved, so no check ran."]
    if result and result.text:
        parts += ["## The model's last words", fenced(result.text)]
    if files:
        parts += ["## Files edited", "\n".join(f"- {_code(path)}" for path in files)]
    return parts


def _plan_parts(plan_state: PlanState) -> list[str]:
    assert plan_state.plan is not None
    standing = {"finished": "Done", None: "Unfinished"}.get(
        plan_state.closed, str(plan_state.closed).title()
    )
    parts = [
        f"# {_plain(plan_state.plan.title)}",
        f"**{standing}** (plan v{plan_state.version}): {tally(plan_state)}.",
    ]
    parts += [f"> **Note:** {_plain(caution)}" for caution in cautions(plan_state)]
    headings = ("Task", "State", "Time", "Tokens", "Files")
    parts += ["## Tasks", _table(headings, map(_task_row, plan_state.tasks.values()))]
    if plan_state.checks:
        headings = ("Check", "Result", "Command", "Exit", "Time")
        parts += ["## Checks", _table(headings, map(_check_row, plan_state.checks.values()))]
    for id, check in plan_state.checks.items():
        if "\n" in (check.check.run or ""):
            parts += [f"{_plain(id)} runs:", fenced(check.check.run or "")]
    if plan_state.plan.decisions:
        lines = (line.strip().removeprefix("- ") for line in plan_state.plan.decisions.split("\n"))
        parts += ["## Decisions", "\n".join(f"- {_plain(line)}" for line in lines if line)]
    if plan_state.reviews:
        parts += ["## Review", "\n".join(_review_lines(plan_state))]
    return [*parts, "## Still open", *(_still_open(plan_state) or ["Nothing."])]


def _task_row(progress: TaskProgress) -> list[str]:
    files = [f"{_code(path)} +{new} −{old}" for path, (new, old) in progress.files.items()]
    if (extra := len(files) - _FILES_LISTED) > 0:
        files[_FILES_LISTED:] = [f"{extra:,} more"]
    return [
        _plain(f"{progress.task.id} {progress.task.title}"),
        progress.state.replace("_", " "),
        format_duration(progress.seconds),
        f"{progress.tokens:,}",
        ", ".join(files),
    ]


def _check_row(progress: CheckProgress) -> list[str]:
    check, run, result = progress.check, progress.result, [_STANDINGS[progress.status]]
    result += ["already passed before the work"] if progress.passed_before else []
    result += [f"⚠ {_plain(', '.join(progress.flagged))}"] if progress.flagged else []
    return [
        _plain(f"{check.id} {check.condition}"),
        "; ".join(result),
        "see below" if "\n" in (check.run or "") else _code(check.run) if check.run else "none",
        "" if run is None else _plain(run.ending) if run.exit_code is None else str(run.exit_code),
        format_duration(run.seconds) if run else "",
    ]


def _review_lines(plan_state: PlanState) -> Iterable[str]:
    for number, review in enumerate(plan_state.reviews, 1):
        yield f"- Round {number}: {counted(len(review.findings), 'finding')}"
        for finding in review.findings:
            yield f"  - {finding.id} ({finding.severity}): {_plain(finding.evidence)}"


def _still_open(plan_state: PlanState) -> list[str]:
    lines = [
        f"- {_plain(id)} is {task.state.replace('_', ' ')}"
        + f": {_plain(task.note)}" * bool(task.note)
        for id, task in plan_state.tasks.items()
        if task.state not in ("done", "waived")
    ]
    lines += [
        f"- {_plain(id)} is {_STANDINGS[check.status][2:]}"
        for id, check in plan_state.checks.items()
        if check.status in ("failed", "claimed", "open")
    ]
    if plan_state.closed != "finished":
        last = "The checks have not all run on the final files."
        lines.append(f"- {last if lines else unmet_condition(plan_state) or last}")
    parts = ["\n".join(lines)] if lines else []
    for id, check in plan_state.checks.items():
        if check.status == "failed" and check.result and check.result.output:
            tail = "\n".join(check.result.output.split("\n")[-_FAILURE_LINES:])[-2000:]
            parts += [f"{_plain(id)} last printed:", fenced(tail)]
    return parts


def _table(headings: Sequence[str], rows: Iterable[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in lines)


def _code(text: str) -> str:
    return code_span(text.replace("\n", " "))


def _plain(text: str) -> str:
    """Code spans stay. No other Markdown or HTML in outside text takes effect."""
    special = r"(?<!`)`[^`]+`(?!`)|([\\`*\[\]<>&~#@]|(?<![^\W_])_|_(?![^\W_]))"
    return re.sub(special, lambda m: f"\\{m[1]}" if m[1] else m[0], " ".join(text.split()))

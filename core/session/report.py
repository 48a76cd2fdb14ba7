"""What a run did and proved, as Markdown fit for a pull request.

The report is a list of blocks, joined by blank lines. Outside text, such as a title, a path or a
command's output, must go through `_escape`, `_code` or `fenced`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Final, NamedTuple

from pilothouse.core.base.durations import format_duration
from pilothouse.core.base.text import counted, printable
from pilothouse.core.plans.items import code_span, fenced
from pilothouse.core.plans.progress import CheckProgress, TaskProgress
from pilothouse.core.plans.rules import unmet_condition
from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.entries import Result
from pilothouse.core.protocol.plans import CheckFinished
from pilothouse.core.session.spend import Spend


class _StatusLabel(NamedTuple):
    """How a check's status is shown."""

    mark: str
    words: str


_MAX_FILES_LISTED: Final = 20
_MAX_FAILURE_LINES: Final = 12
_MAX_FAILURE_LENGTH: Final = 2000
_CHECK_LABELS: Final = {
    "verified": _StatusLabel("✓", "verified"),
    "failed": _StatusLabel("✗", "failed"),
    "confirmed": _StatusLabel("✓", "confirmed by a person"),
    "judged": _StatusLabel("~", "judged by a reviewer, not verified"),
    "claimed": _StatusLabel("~", "claimed, not verified"),
    "waived": _StatusLabel("–", "waived by a person"),
    "open": _StatusLabel("○", "not checked"),
}
_TALLIED_STATUSES: Final = {
    "confirmed": "confirmed",
    "judged": "judged",
    "claimed": "claimed",
    "waived": "waived",
    "failed": "failed",
    "open": "not checked",
}
"""The statuses that follow `verified` in a tally, in their order, and the words for each."""
_PLAN_OUTCOMES: Final = {
    None: "Unfinished",
    "finished": "Done",
    "stopped": "Stopped",
    "discarded": "Discarded",
}
_CODE_SPAN_OR_MARKUP: Final = re.compile(
    r"(?<!`)`[^`]+`(?!`)"
    r"|(?P<markup>[\\`*\[\]<>&~#@]"
    r"|(?<![^\W_])_|_(?![^\W_]))"  # An underscore within a word is no markup.
)


def write_report(
    plan_state: PlanState, spend: Spend, result: Result | None, files: Sequence[str]
) -> str:
    """Returns the report. `files` are those that the file tools changed, shown if no plan is."""
    blocks = _plan_blocks(plan_state) if plan_state.plan else _planless_blocks(result, files)
    if plan_state.draft:
        blocks.append(f"Plan v{plan_state.draft.version} is waiting for approval.")
    blocks.append(_describe_spend(spend))
    return printable("\n\n".join(blocks)) + "\n"


def tally(plan_state: PlanState) -> str:
    """Returns a plan's progress in a line, such as `3 tasks done; 2 checks verified, 1 claimed`."""
    task_counts = Counter[str](task.state for task in plan_state.tasks.values())
    tasks = f"{counted(task_counts['done'], 'task')} done"
    if task_counts["waived"]:
        tasks += f", {task_counts['waived']} waived"

    check_counts = Counter[str](check.status for check in plan_state.checks.values())
    checks = f"{counted(check_counts['verified'], 'check')} verified"
    for status, words in _TALLIED_STATUSES.items():
        if check_counts[status]:
            checks += f", {check_counts[status]} {words}"
    return f"{tasks}; {checks}"


def cautions(plan_state: PlanState) -> list[str]:
    """Returns what a reader should know before trusting the checks that passed."""
    checks = plan_state.checks.values()
    warnings = []
    if plan_state.undone:
        warnings.append("Files were put back after the checks ran. Run /verify.")
    verified = [check for check in checks if check.status == "verified"]
    if verified and all(check.passed_before for check in verified):
        warnings.append("Every verified check already passed before the work, so none proves it.")
    flagged = dict.fromkeys(file for check in checks for file in check.flagged)
    if flagged:
        warnings.append(f"The run altered files that the checks rest on: {', '.join(flagged)}.")
    return warnings


def _describe_spend(spend: Spend) -> str:
    usage = spend.usage
    cost = "cost unknown" if spend.cost_usd is None else f"${spend.cost_usd:.2f}"
    return f"Session: {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out, {cost}."


def _planless_blocks(result: Result | None, files: Sequence[str]) -> list[str]:
    status = f"ended as {result.status.replace('_', ' ')}" if result else "has not ended"
    blocks = ["# Session report", f"The last turn {status}. No plan was approved, so no check ran."]
    if result and result.text:
        blocks += ["## The model's last words", fenced(result.text)]
    if files:
        blocks += ["## Files edited", _bullets(_code(path) for path in files)]
    return blocks


def _plan_blocks(plan_state: PlanState) -> list[str]:
    plan = plan_state.plan
    assert plan is not None
    outcome = _PLAN_OUTCOMES[plan_state.closed]
    blocks = [
        f"# {_escape(plan.title)}",
        f"**{outcome}** (plan v{plan_state.version}): {tally(plan_state)}.",
    ]
    blocks += [f"> **Note:** {_escape(caution)}" for caution in cautions(plan_state)]
    blocks += ["## Tasks", _task_table(plan_state)]
    if plan_state.checks:
        blocks += ["## Checks", _check_table(plan_state), *_multiline_commands(plan_state)]
    if plan.decisions:
        blocks += ["## Decisions", _decision_list(plan.decisions)]
    if plan_state.reviews:
        blocks += ["## Review", "\n".join(_review_lines(plan_state))]
    blocks += ["## Still open", _bullets(_open_items(plan_state)) or "Nothing."]
    blocks += _failure_outputs(plan_state)
    return blocks


def _task_table(plan_state: PlanState) -> str:
    rows = [_task_row(progress) for progress in plan_state.tasks.values()]
    return _table(("Task", "State", "Time", "Tokens", "Files"), rows)


def _task_row(progress: TaskProgress) -> list[str]:
    files = [
        f"{_code(path)} +{added} −{removed}" for path, (added, removed) in progress.files.items()
    ]
    unlisted_count = len(files) - _MAX_FILES_LISTED
    if unlisted_count > 0:
        files = [*files[:_MAX_FILES_LISTED], f"{unlisted_count:,} more"]
    return [
        _escape(f"{progress.task.id} {progress.task.title}"),
        progress.state.replace("_", " "),
        format_duration(progress.seconds),
        f"{progress.tokens:,}",
        ", ".join(files),
    ]


def _check_table(plan_state: PlanState) -> str:
    rows = [_check_row(progress) for progress in plan_state.checks.values()]
    return _table(("Check", "Result", "Command", "Exit", "Time"), rows)


def _check_row(progress: CheckProgress) -> list[str]:
    check = progress.check
    run = progress.result
    return [
        _escape(f"{check.id} {check.condition}"),
        _result_cell(progress),
        _command_cell(check.run),
        _exit_cell(run) if run else "",
        format_duration(run.seconds) if run else "",
    ]


def _result_cell(progress: CheckProgress) -> str:
    label = _CHECK_LABELS[progress.status]
    remarks = [f"{label.mark} {label.words}"]
    if progress.passed_before:
        remarks.append("already passed before the work")
    if progress.flagged:
        remarks.append(f"⚠ {_escape(', '.join(progress.flagged))}")
    return "; ".join(remarks)


def _command_cell(command: str | None) -> str:
    if not command:
        return "none"
    return "see below" if "\n" in command else _code(command)


def _exit_cell(run: CheckFinished) -> str:
    return _escape(run.ending) if run.exit_code is None else str(run.exit_code)


def _multiline_commands(plan_state: PlanState) -> Iterator[str]:
    """Yields the blocks for the commands that do not fit in a table's cell."""
    for check_id, progress in plan_state.checks.items():
        command = progress.check.run
        if command and "\n" in command:
            yield f"{_escape(check_id)} runs:"
            yield fenced(command)


def _decision_list(decisions: str) -> str:
    lines = [line.strip().removeprefix("- ") for line in decisions.split("\n")]
    return _bullets(_escape(line) for line in lines if line)


def _review_lines(plan_state: PlanState) -> Iterator[str]:
    for number, review in enumerate(plan_state.reviews, start=1):
        yield f"- Round {number}: {counted(len(review.findings), 'finding')}"
        for finding in review.findings:
            yield f"  - {finding.id} ({finding.severity}): {_escape(finding.evidence)}"


def _open_items(plan_state: PlanState) -> list[str]:
    """Returns a sentence for each thing that is not done or not proved."""
    items = []
    for task_id, task in plan_state.tasks.items():
        if task.state not in ("done", "waived"):
            note = f": {_escape(task.note)}" if task.note else ""
            items.append(f"{_escape(task_id)} is {task.state.replace('_', ' ')}{note}")
    for check_id, check in plan_state.checks.items():
        if check.status in ("failed", "judged", "claimed", "open"):
            items.append(f"{_escape(check_id)} is {_CHECK_LABELS[check.status].words}")
    if plan_state.closed != "finished":
        # If there are items, the unmet condition would only repeat one of them.
        condition = None if items else unmet_condition(plan_state)
        items.append(condition or "The checks have not all run on the final files.")
    return items


def _failure_outputs(plan_state: PlanState) -> Iterator[str]:
    """Yields the blocks that show the end of each failed check's output."""
    for check_id, check in plan_state.checks.items():
        if check.status == "failed" and check.result and check.result.output:
            last_lines = check.result.output.split("\n")[-_MAX_FAILURE_LINES:]
            yield f"{_escape(check_id)} last printed:"
            yield fenced("\n".join(last_lines)[-_MAX_FAILURE_LENGTH:])


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _table(headings: Sequence[str], rows: Iterable[list[str]]) -> str:
    rule = ["---"] * len(headings)
    return "\n".join(_table_row(cells) for cells in [headings, rule, *rows])


def _table_row(cells: Sequence[str]) -> str:
    escaped = [cell.replace("|", r"\|") for cell in cells]
    return f"| {' | '.join(escaped)} |"


def _code(text: str) -> str:
    return code_span(text.replace("\n", " "))


def _escape(text: str) -> str:
    """Returns outside text on one line. Code spans stay, and no other markup takes effect."""

    def escape_markup(found: re.Match[str]) -> str:
        return f"\\{found[0]}" if found["markup"] else found[0]

    return _CODE_SPAN_OR_MARKUP.sub(escape_markup, " ".join(text.split()))

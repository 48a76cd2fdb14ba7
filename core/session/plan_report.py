"""A plan's part of the report: its tasks, its checks, and what it leaves unproved."""

from collections import Counter
from collections.abc import Iterator
from typing import Final, NamedTuple

from pilothouse.core.base.durations import format_duration
from pilothouse.core.base.text import counted, fenced
from pilothouse.core.plans.progress import CheckProgress, TaskProgress
from pilothouse.core.plans.rules import unmet_condition
from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.plans import CheckFinished
from pilothouse.core.session.markdown import bullets, code, escape, table
from pilothouse.core.session.proof_report import Gap, listed_as_code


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


def cautions(plan_state: PlanState, *, has_verdict: bool) -> list[str]:
    """Returns what a reader should know before trusting the checks that passed.

    A verdict says all this more exactly, so these are mostly for the logs of earlier releases.
    """
    checks = plan_state.checks.values()
    warnings = []
    if plan_state.undone and not has_verdict:
        warnings.append("Files were put back after the checks ran. Run /verify.")
    verified = [check for check in checks if check.status == "verified"]
    if verified and all(check.passed_before for check in verified) and not has_verdict:
        warnings.append("Every verified check already passed before the work, so none proves it.")
    flagged = dict.fromkeys(file for check in checks for file in check.flagged)
    if flagged:
        warnings.append(f"The run altered files that the checks rest on: {', '.join(flagged)}.")
    return warnings


def describe_outcome(plan_state: PlanState) -> str:
    outcome = _PLAN_OUTCOMES[plan_state.closed]
    return f"**{outcome}** (plan v{plan_state.version}): {tally(plan_state)}."


def work_blocks(plan_state: PlanState) -> list[str]:
    """Returns the tasks, and what was decided for them."""
    blocks = [_task_table(plan_state)]
    if plan_state.plan and plan_state.plan.decisions:
        blocks += ["Decisions:", _decision_list(plan_state.plan.decisions)]
    return blocks


def evidence_blocks(plan_state: PlanState) -> list[str]:
    """Returns the checks, and the rounds of review."""
    blocks = []
    if plan_state.checks:
        blocks += [_check_table(plan_state), *_multiline_commands(plan_state)]
    if plan_state.reviews:
        blocks += ["Review:", "\n".join(_review_lines(plan_state))]
    return blocks


def gaps_of_plan(plan_state: PlanState, *, has_verdict: bool) -> list[Gap]:
    gaps = list(_open_gaps(plan_state))
    if plan_state.closed != "finished" and not gaps:
        condition = unmet_condition(plan_state)
        if condition is None and not has_verdict:
            condition = "The checks have not all run on the final files."
        gaps.append(Gap(escape(condition or "The plan has not been closed as finished.")))
    gaps += [Gap(f"⚠ {escape(text)}") for text in cautions(plan_state, has_verdict=has_verdict)]
    checks = plan_state.checks.values()
    if may_change := [test for progress in checks for test in progress.check.may_change]:
        gaps.append(Gap(f"The plan let these tests be changed: {listed_as_code(may_change)}"))
    return gaps


def _task_table(plan_state: PlanState) -> str:
    rows = [_task_row(progress) for progress in plan_state.tasks.values()]
    return table(("Task", "State", "Time", "Tokens", "Files"), rows)


def _task_row(progress: TaskProgress) -> list[str]:
    files = [
        f"{code(path)} +{added} −{removed}" for path, (added, removed) in progress.files.items()
    ]
    unlisted_count = len(files) - _MAX_FILES_LISTED
    if unlisted_count > 0:
        files = [*files[:_MAX_FILES_LISTED], f"{unlisted_count:,} more"]
    return [
        escape(f"{progress.task.id} {progress.task.title}"),
        progress.state.replace("_", " "),
        format_duration(progress.seconds),
        f"{progress.tokens:,}",
        ", ".join(files),
    ]


def _check_table(plan_state: PlanState) -> str:
    rows = [_check_row(progress) for progress in plan_state.checks.values()]
    return table(("Check", "Result", "Command", "Exit", "Time"), rows)


def _check_row(progress: CheckProgress) -> list[str]:
    check = progress.check
    run = progress.result
    return [
        escape(f"{check.id} {check.condition}"),
        _result_cell(progress),
        _command_cell(check.run),
        _exit_cell(run) if run else "",
        format_duration(run.seconds) if run else "",
    ]


def _result_cell(progress: CheckProgress) -> str:
    label = _CHECK_LABELS[progress.status]
    remarks = [f"{label.mark} {label.words}"]
    if progress.result and progress.result.tests:
        remarks.append(progress.result.tests.in_words)
    if progress.passed_before:
        remarks.append("already passed before the work")
    if progress.flagged:
        remarks.append(f"⚠ {escape(', '.join(progress.flagged))}")
    return "; ".join(remarks)


def _command_cell(command: str | None) -> str:
    if not command:
        return "none"
    return "see below" if "\n" in command else code(command)


def _exit_cell(run: CheckFinished) -> str:
    return escape(run.ending) if run.exit_code is None else str(run.exit_code)


def _multiline_commands(plan_state: PlanState) -> Iterator[str]:
    """Yields the blocks for the commands that do not fit in a table's cell."""
    for check_id, progress in plan_state.checks.items():
        command = progress.check.run
        if command and "\n" in command:
            yield f"{escape(check_id)} runs:"
            yield fenced(command)


def _decision_list(decisions: str) -> str:
    lines = [line.strip().removeprefix("- ") for line in decisions.split("\n")]
    return bullets(escape(line) for line in lines if line)


def _review_lines(plan_state: PlanState) -> Iterator[str]:
    for number, review in enumerate(plan_state.reviews, start=1):
        yield f"- Round {number}: {counted(len(review.findings), 'finding')}"
        for finding in review.findings:
            yield f"  - {finding.id} ({finding.severity}): {escape(finding.evidence)}"


def _open_gaps(plan_state: PlanState) -> Iterator[Gap]:
    """Yields the tasks that are not done, and the checks that no command has verified."""
    for task_id, task in plan_state.tasks.items():
        if task.state != "done":
            note = f": {escape(task.note)}" if task.note else ""
            yield Gap(f"{escape(task_id)} is {task.state.replace('_', ' ')}{note}")
    for check_id, check in plan_state.checks.items():
        if check.status != "verified":
            words = _CHECK_LABELS[check.status].words
            sentence = f"{escape(check_id)} is {words}: {escape(check.check.condition)}"
            yield Gap(sentence, _last_output(check))


def _last_output(check: CheckProgress) -> str:
    """Returns the block that shows the end of a failed check's output."""
    if check.status != "failed" or check.result is None or not check.result.output:
        return ""
    last_lines = check.result.output.split("\n")[-_MAX_FAILURE_LINES:]
    return fenced("\n".join(last_lines)[-_MAX_FAILURE_LENGTH:])

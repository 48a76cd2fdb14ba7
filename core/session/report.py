"""What a session did and proved, as Markdown fit for a pull request.

The report says what changed and why, then gives the evidence, and then all that is not proved.
Each of these sections has a part for every request that did some work.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from pilothouse.core.base.text import counted, fenced, one_line
from pilothouse.core.protocol.agents import Assignment, Outcome
from pilothouse.core.protocol.entries import LogEntry, Result
from pilothouse.core.session import plan_report
from pilothouse.core.session.agents_state import GoalState
from pilothouse.core.session.markdown import bullets, code, document, escape, section, table
from pilothouse.core.session.proof_report import (
    Gap,
    evidence_blocks,
    file_blocks,
    gap_blocks,
    gaps_of,
    listed_as_code,
    verdict_label,
    verdict_sentence,
)
from pilothouse.core.session.proof_words import STALE, VERDICT_NAMES, is_exempt
from pilothouse.core.session.requests import RequestRecord, RequestRecords
from pilothouse.core.session.spend import Spend

_LONGEST_MESSAGE: Final = 600
_LONGEST_TITLE: Final = 70
_LONGEST_REASON: Final = 200
_MOST_MESSAGES: Final = 8
_GOAL_ENDINGS: Final = {
    "verified": "The goal's command passed",
    "judged": "A reviewer judged that the goal is met",
    "dropped": "The goal was dropped",
    None: "The goal is still open",
}


def write_report(entries: Iterable[LogEntry]) -> str:
    session = RequestRecords()
    for entry in entries:
        session.apply(entry)
    state = session.state
    # During a turn, the last result is an earlier turn's.
    result = None if state.in_turn else state.result
    records = session.with_work

    blocks = _opening_blocks(session, result)
    if records:
        changes = [_change_blocks(record, is_alone=len(records) == 1) for record in records]
        evidence = [_evidence_blocks(record) for record in records]
        gaps = [_unproved_blocks(record, session) for record in records]
        blocks += ["## What changed, and why", *_by_request(records, changes)]
        blocks += ["## Evidence", *(_by_request(records, evidence) or ["None."])]
        blocks += ["## Not proved", *(_by_request(records, gaps) or ["Nothing."])]
    if result and result.text and not (records and records[-1].plan_state):
        blocks += ["## The model's last words", fenced(result.text)]
    if state.plan_state.draft:
        blocks.append(f"Plan v{state.plan_state.draft.version} is waiting for approval.")
    blocks.append(_describe_spend(state.spend))
    return document(blocks)


def _opening_blocks(session: RequestRecords, result: Result | None) -> list[str]:
    records = session.with_work
    plan_state = records[0].plan_state if len(records) == 1 else None
    if plan_state and plan_state.plan:
        blocks = [f"# {escape(plan_state.plan.title)}", plan_report.describe_outcome(plan_state)]
    else:
        status = f"ended as {result.status.replace('_', ' ')}" if result else "has not ended"
        blocks = ["# Session report", f"The last turn {status}."]
    if not records:
        blocks.append("No file changed, and no check ran.")
    elif len(records) == 1:
        blocks += _verdict_blocks(records[0])
    else:
        blocks.append(_tally_verdicts(records))
    if session.state.proof.is_stale:
        blocks.append("**The last verdict is stale:** files have changed since.")
    return blocks


def _tally_verdicts(records: Sequence[RequestRecord]) -> str:
    counts = Counter(_verdict_name(record) for record in records)
    parts = [f"{count} {name}" for name, count in counts.items()]
    return f"**{counted(len(records), 'request')}:** {', '.join(parts)}."


def _verdict_name(record: RequestRecord) -> str:
    if record.proof is None:
        return "with no verdict"
    return "for documents only" if is_exempt(record.proof) else VERDICT_NAMES[record.proof.verdict]


def _verdict_blocks(record: RequestRecord) -> list[str]:
    if record.proof is None:
        return []
    return [f"**{verdict_label(record.proof)}:** {verdict_sentence(record.proof)}"]


def _by_request(records: Sequence[RequestRecord], parts: Sequence[list[str]]) -> list[str]:
    """Returns each request's blocks, under its title if there are several requests."""
    if len(records) == 1:
        return parts[0]
    blocks = []
    for number, (record, part) in enumerate(zip(records, parts, strict=True), start=1):
        title = escape(one_line(_title_of(record), _LONGEST_TITLE))
        blocks += section(f"### {number}. {title}", part)
    return blocks


def _title_of(record: RequestRecord) -> str:
    if record.plan_state and record.plan_state.plan:
        return record.plan_state.plan.title
    if record.goal and record.goal.latest:
        return record.goal.latest.text
    return record.workflow_file or next(iter(record.request.messages), "Further work")


def _change_blocks(record: RequestRecord, *, is_alone: bool) -> list[str]:
    """A request that is alone has had its outcome and its verdict at the top of the report."""
    blocks = _quoted_messages(record.request.messages)
    if record.goal and record.goal.latest:
        blocks.append(f"The goal: {escape(record.goal.latest.text)}")
    if record.workflow_file:
        blocks.append(f"The workflow: {code(record.workflow_file)}")
    if not is_alone:
        if record.plan_state:
            blocks.append(plan_report.describe_outcome(record.plan_state))
        blocks += _verdict_blocks(record)
    if record.proof and record.proof.files:
        blocks += file_blocks(record.proof)
    elif record.edited_files:
        blocks.append(bullets(code(path) for path in record.edited_files))
    if record.plan_state:
        blocks += plan_report.work_blocks(record.plan_state)
    return blocks


def _quoted_messages(messages: Sequence[str]) -> list[str]:
    shown = messages[:_MOST_MESSAGES]
    blocks = [f"> {escape(one_line(message, _LONGEST_MESSAGE))}" for message in shown]
    if len(messages) > len(shown):
        blocks.append(f"And {counted(len(messages) - len(shown), 'more message')}.")
    return blocks


def _evidence_blocks(record: RequestRecord) -> list[str]:
    blocks = []
    if record.proof:
        # The plan's checks have a fuller table of their own.
        blocks += evidence_blocks(record.proof, but_for="plan" if record.plan_state else None)
    if record.plan_state:
        blocks += plan_report.evidence_blocks(record.plan_state)
    if record.goal:
        blocks.append(_describe_goal(record.goal))
    if record.agents:
        rows = [_agent_row(name, *ending) for name, ending in record.agents.items()]
        blocks.append(table(("Sub-agent", "Outcome", "Check", "Files"), rows))
    unresolved = record.proof.reasons if record.proof else ()
    if caught := [escape(reason) for reason in record.caught if reason not in unresolved]:
        blocks += ["Caught on the way:", bullets(caught)]
    return blocks


def _describe_goal(goal: GoalState) -> str:
    sentence = f"{_GOAL_ENDINGS[goal.ending]} after {counted(len(goal.cycles), 'cycle')}."
    if goal.latest and goal.latest.until:
        sentence += f" Its command is {code(goal.latest.until)}."
    return sentence


def _agent_row(name: str, task: Assignment, outcome: Outcome) -> list[str]:
    check = "none"
    if task.check:
        check = f"{'✓' if outcome.verified else '✗'} {code(task.check)}"
    return [escape(name), outcome.verdict, check, listed_as_code(outcome.files)]


def _unproved_blocks(record: RequestRecord, session: RequestRecords) -> list[str]:
    gaps = [*_gaps_in_time(record, session), *_verdict_gaps(record, session)]
    if record.plan_state:
        gaps += plan_report.gaps_of_plan(record.plan_state, has_verdict=record.proof is not None)
    gaps += _gaps_of_delegated_work(record)
    if may_fail := sorted(record.request.may_fail):
        gaps.append(Gap(f"A person let these tests fail: {listed_as_code(may_fail)}"))
    if may_change := sorted(record.request.may_change):
        gaps.append(Gap(f"A person let these tests be changed: {listed_as_code(may_change)}"))
    return gap_blocks(gaps)


def _gaps_in_time(record: RequestRecord, session: RequestRecords) -> Iterator[Gap]:
    """Yields what says that the work did not end, or that the files have moved on since."""
    if record.result and record.result.status != "done":
        status = record.result.status.replace("_", " ")
        yield Gap(f"It ended as {status}. {escape(record.result.reason)}".strip())
    if session.was_undone(record):
        yield Gap("An undo has put back some or all of its changes.")
    if record is session.last_judged and session.state.proof.is_stale:
        yield Gap(STALE)


def _verdict_gaps(record: RequestRecord, session: RequestRecords) -> list[Gap]:
    proof = record.proof
    if proof is None:
        has_changes = record.request.has_changes or record.edited_files
        return [Gap("No verdict was given on this change.")] if has_changes else []
    gaps = gaps_of(proof)
    if not proof.failing:
        return gaps
    proved_later = {
        test
        for other in session.with_work
        if other.proof and other.request.first_turn > record.request.first_turn
        for test in other.proof.proved_by
    }
    if fixed := [test for test in proof.failing if test in proved_later]:
        gaps.append(Gap(f"A later request made these pass: {listed_as_code(fixed)}"))
    return gaps


def _gaps_of_delegated_work(record: RequestRecord) -> Iterator[Gap]:
    if record.goal and record.goal.ending == "judged":
        yield Gap("The goal is judged by a reviewer, not verified by a command.")
    elif record.goal and record.goal.ending != "verified":
        yield Gap("The goal is not met.")
    last_attempts = {task.id: name for name, (task, _) in record.agents.items()}
    for name in last_attempts.values():
        _, outcome = record.agents[name]
        if outcome.verdict != "ok":
            reason = escape(one_line(outcome.reason, _LONGEST_REASON))
            yield Gap(f"Sub-agent {escape(name)}: {outcome.verdict}. {reason}".strip())


def _describe_spend(spend: Spend) -> str:
    usage = spend.usage
    cost = "cost unknown" if spend.cost_usd is None else f"${spend.cost_usd:.2f}"
    return f"Session: {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out, {cost}."

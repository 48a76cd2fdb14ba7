"""Ends a turn, however it stopped, with the session in a state that can be gone on from."""

from typing import NamedTuple

from pilothouse.core.base.errors import HaltError, UnsavedError
from pilothouse.core.base.text import clean
from pilothouse.core.loop.calls import close_open_calls
from pilothouse.core.protocol.agents import AgentFinished, Outcome
from pilothouse.core.protocol.base import Status
from pilothouse.core.protocol.budgets import Resource
from pilothouse.core.protocol.entries import MessagesReturned, Result
from pilothouse.core.protocol.plans import CheckFinished, TaskMoved
from pilothouse.core.protocol.questions import QuestionClosed
from pilothouse.core.protocol.replies import ProviderFailure
from pilothouse.core.session.journal import Journal


class TurnOutcome(NamedTuple):
    """Why a turn stopped."""

    status: Status
    reason: str = ""
    provider_failure: ProviderFailure | None = None
    ran_out_of: Resource | None = None


def end_turn(journal: Journal, outcome: TurnOutcome) -> Result:
    """Also ends the turn that a crash left open, when its session is resumed.

    Nobody is told of a result before it is on the disk, unless it says that saving has failed.
    """
    close_open_work(journal)
    try:
        journal.require_go_ahead()
    except HaltError as error:
        outcome = _failed_by(error, outcome)
    _return_messages(journal, outcome.status)
    try:
        return journal.record_or_raise(_result_entry(journal, outcome))
    except UnsavedError as error:
        journal.halt(error)
        if outcome.status == "done":  # Its follow-ups were left to get turns of their own.
            _return_messages(journal, "failed")
        return journal.record(_result_entry(journal, _failed_by(error, outcome)))


def close_open_work(journal: Journal) -> None:
    """Logs an end for each question, check, sub-agent and call that has none."""
    withdraw_questions(journal)
    _close_checks(journal)
    _close_agents(journal)
    close_open_calls(journal, "the turn was interrupted before it started")


def _failed_by(error: HaltError, outcome: TurnOutcome) -> TurnOutcome:
    if outcome.status != "failed":
        return TurnOutcome("failed", str(error))
    if str(error) in outcome.reason:
        return outcome
    return outcome._replace(reason=f"{error} Also: {outcome.reason}")


def _result_entry(journal: Journal, outcome: TurnOutcome) -> Result:
    state = journal.state
    return Result(
        status=outcome.status,
        session=journal.session,
        text=state.last_words,
        reason=clean(outcome.reason),
        provider_failure=outcome.provider_failure,
        ran_out_of=outcome.ran_out_of,
        proof=state.proof.for_result(outcome.status),
        usage=state.spend.usage,
        cost_usd=state.spend.cost_usd,
    )


def withdraw_questions(journal: Journal) -> None:
    for question in sorted(journal.state.open_questions):
        journal.record(QuestionClosed(question=question, answer=None))


def _close_agents(journal: Journal) -> None:
    died = Outcome(verdict="failed", cause="died", reason="Pilothouse ended before it did.")
    for agent in list(journal.state.agents.unfinished):
        journal.record(AgentFinished(agent=agent, outcome=died))


def _close_checks(journal: Journal) -> None:
    plan_state = journal.state.plan_state
    running = [id for id, check in plan_state.checks.items() if check.running]
    for id in running:
        journal.record(
            CheckFinished(
                check=id,
                ok=False,
                exit_code=None,
                ending="was interrupted",
                output="",
                seconds=0,
                interrupted=True,
            )
        )
    current = plan_state.current
    if current and current.state == "validating":
        journal.record(TaskMoved(task=current.task.id, state="in_progress"))
    if current and current.has_worker_at_work:
        journal.record(TaskMoved(task=current.task.id, state="pending"))


def _return_messages(journal: Journal, status: Status) -> None:
    """Hands the person back what the model never answered."""
    state = journal.state
    texts = []
    if status == "failed" and state.unanswered_message:
        texts.append(state.unanswered_message.text)
    texts += state.queued
    if status != "done":  # After a turn that is done, each follow-up gets a turn of its own.
        texts += state.follow_ups
    if texts:
        journal.record(MessagesReturned(texts=tuple(texts)))

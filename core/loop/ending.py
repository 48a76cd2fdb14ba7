"""Ends a turn, however it stopped, with the session in a state that can be gone on from."""

from pilothouse.core.loop.calls import close_open_calls
from pilothouse.core.loop.drafts import draft_waits
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.rules import shortfall
from pilothouse.core.protocol.base import Status
from pilothouse.core.protocol.entries import MessagesReturned, Result
from pilothouse.core.protocol.plans import CheckFinished, PlanClosed, TaskMoved
from pilothouse.core.protocol.questions import QuestionClosed
from pilothouse.core.session.journal import Journal
from pilothouse.core.text import clean


def judge(runtime: Runtime) -> tuple[Status, str]:
    """The status of a turn that the model ended. It rests on the log, not the model's words."""
    board = runtime.state.board
    if board.draft:
        return "needs_approval", draft_waits(runtime)
    if not board.active:
        return "done", ""
    missing = shortfall(board)
    if not board.open_tasks:
        runtime.journal.record(PlanClosed(outcome="finished"))
    return ("unfinished", missing) if missing else ("done", "")


def end_turn(journal: Journal, status: Status, reason: str) -> None:
    """Also ends the turn that a crash left open, when its session is resumed."""
    state = journal.state
    for question in sorted(state.open_questions):
        journal.record(QuestionClosed(question=question, answer=None))
    for id in [id for id, check in state.board.checks.items() if check.running]:
        journal.record(
            CheckFinished(
                check=id, ok=False, exit_code=None, ending="was interrupted", output="", seconds=0
            )
        )
    if (task := state.board.current) and task.state == "validating":
        journal.record(TaskMoved(task=task.task.id, state="in_progress"))
    close_open_calls(journal, "the turn was interrupted before it started")
    unanswered = state.unanswered_message if status == "failed" else None
    if texts := (*([unanswered.text] if unanswered else []), *state.queued):
        journal.record(MessagesReturned(texts=texts))
    journal.record(
        Result(
            status=status,
            session=journal.session,
            text=state.last_words,
            reason=clean(reason),
            usage=state.spend.usage,
            cost_usd=state.spend.cost_usd,
        )
    )
    journal.sync()

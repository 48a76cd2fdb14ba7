"""Ends a turn, however it stopped, with the session in a state that can be gone on from."""

from pilothouse.core.base.text import clean
from pilothouse.core.loop.calls import close_open_calls
from pilothouse.core.loop.plan.drafts import draft_waits
from pilothouse.core.loop.plan.progress import how_to_go_on
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.rules import unmet_condition
from pilothouse.core.protocol.agents import AgentFinished, Outcome
from pilothouse.core.protocol.base import Status
from pilothouse.core.protocol.entries import MessagesReturned, Result
from pilothouse.core.protocol.plans import CheckFinished, TaskMoved
from pilothouse.core.protocol.questions import QuestionClosed
from pilothouse.core.session.journal import Journal


def judge(runtime: Runtime) -> tuple[Status, str]:
    """The status of a turn that the model ended. It rests on the log, not the model's words."""
    plan_state = runtime.state.plan_state
    if plan_state.draft:
        return "needs_approval", draft_waits(runtime)
    if not plan_state.active:
        return "done", ""
    if (missing := unmet_condition(plan_state)) is None:
        return "unfinished", "The checks have not run on the final files. Run them with /verify."
    closed = all(task.state in ("done", "waived") for task in plan_state.tasks.values())
    by_hand = [id for id, check in plan_state.checks.items() if not check.check.run and closed]
    if by_hand and runtime.questions.attended:
        return "unfinished", f"{missing} If you have seen that it holds: /confirm {by_hand[0]}"
    return "unfinished", f"{missing} {how_to_go_on(runtime)}"


def withdraw_questions(journal: Journal) -> None:
    for question in sorted(journal.state.open_questions):
        journal.record(QuestionClosed(question=question, answer=None))


def end_turn(journal: Journal, status: Status, reason: str) -> Result:
    """Also ends the turn that a crash left open, when its session is resumed."""
    state = journal.state
    withdraw_questions(journal)
    for agent in list(state.agents.unfinished):
        died = Outcome(verdict="failed", cause="died", reason="Pilothouse ended before it did.")
        journal.record(AgentFinished(agent=agent, outcome=died))
    for id in [id for id, check in state.plan_state.checks.items() if check.running]:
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
    if (task := state.plan_state.current) and task.state == "validating":
        journal.record(TaskMoved(task=task.task.id, state="in_progress"))
    close_open_calls(journal, "the turn was interrupted before it started")
    unanswered = state.unanswered_message if status == "failed" else None
    later = () if status == "done" else state.follow_ups
    if texts := (*([unanswered.text] if unanswered else []), *state.queued, *later):
        journal.record(MessagesReturned(texts=texts))
    result = journal.record(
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
    return result

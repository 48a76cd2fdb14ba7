"""Turns a person's decision on a plan into entries. No tool can reach this."""

from typing import Literal

from pilothouse.core.context.wording import note
from pilothouse.core.errors import TurnOver, UserError
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.outline import next_move
from pilothouse.core.protocol.entries import ModeChanged, Note
from pilothouse.core.protocol.plans import DraftClosed, PlanApproved, PlanClosed
from pilothouse.core.protocol.questions import PlanQuestion
from pilothouse.core.session.journal import Journal


async def settle_draft(runtime: Runtime, *, may_ask: bool = True) -> None:
    journal, board = runtime.journal, runtime.state.board
    if (draft := board.draft) is None:
        return
    in_advance, runtime.approve_plan = runtime.approve_plan, False
    if in_advance and not board.active:
        _approve(journal, draft.version, "flag")
    elif may_ask:
        answer = await runtime.questions.ask(PlanQuestion(version=draft.version, plan=draft.plan))
        if answer is None:
            raise TurnOver("needs_approval", draft_waits(runtime))
        if answer.choice == "approve":
            _approve(journal, draft.version, "person")
        elif answer.choice == "send_back":
            journal.record(DraftClosed(outcome="sent_back", comment=answer.text))
            comment = answer.text or "none; ask what they want changed."
            journal.record(
                Note(text=note("plan_sent_back", version=draft.version, comment=comment))
            )
        else:
            close_plan(journal, "discarded")
            if not board.active:
                raise TurnOver("interrupted", "The plan was discarded.")


def draft_waits(runtime: Runtime) -> str:
    board = runtime.state.board
    if runtime.questions.attended:
        how = "Open it with /plan."
    elif board.active:
        how = "A revision needs a person: decide on it with pilothouse --continue."
    else:
        how = "Decide on it with pilothouse --continue, or run again with -c --approve-plan."
    return f"Plan v{board.last_version} waits for approval. {how}"


def _approve(journal: Journal, version: int, by: Literal["person", "flag"]) -> None:
    journal.record(PlanApproved(version=version, by=by))
    if journal.state.mode != "agent":
        journal.record(ModeChanged(mode="agent"))
    text = note("plan_approved", version=version, next_move=next_move(journal.state.board))
    journal.record(Note(text=text, mode="agent"))


def close_plan(journal: Journal, outcome: Literal["stopped", "discarded"]) -> None:
    """Discarding takes the draft if there is one, else the plan. Stopping takes both."""
    board = journal.state.board
    if not board.draft and not board.active:
        raise UserError("There is no plan to close. Ask for one, or switch to plan mode.")
    if draft := board.draft:
        journal.record(DraftClosed(outcome="discarded"))
        goes_on = board.active and outcome == "discarded"
        move = f"Plan v{board.version} still holds. {next_move(board)}" if goes_on else ""
        journal.record(Note(text=note("plan_discarded", version=draft.version, next_move=move)))
        if goes_on:
            return
    if board.active:
        journal.record(PlanClosed(outcome=outcome))
        journal.record(Note(text=note(f"plan_{outcome}", version=board.version, next_move="")))

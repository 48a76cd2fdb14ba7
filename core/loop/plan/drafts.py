"""Turns a person's decision on a draft into entries. No tool can reach this."""

from typing import Final, Literal

from pilothouse.core.base.errors import UserError
from pilothouse.core.checks.drafting import draft_edit, edited_text
from pilothouse.core.loop.plan.approval import approve, workers_by_default
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.can_fail import cannot_fail_warnings
from pilothouse.core.plans.outline import finding_lines, next_move, outline
from pilothouse.core.plans.revisions import changes_between
from pilothouse.core.plans.state import PlanState
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import MessageQueued, ModeChanged, Note
from pilothouse.core.protocol.plans import DraftClosed, PlanClosed, PlanDrafted
from pilothouse.core.protocol.questions import Answer, PlanQuestion, Start
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.turn_over import TurnOver

_CRITICS_BY_ANSWER: Final = {"2": 2, "3": 3}


async def resolve_draft(runtime: Runtime, *, may_ask: bool = True, edit_now: bool = False) -> None:
    """Returns when no draft waits, or at once if it may not ask. Else raises `TurnOver`."""
    plan_state = runtime.state.plan_state
    if not plan_state.draft:
        return
    if plan_state.active and plan_state.by_workers:
        await runtime.subagents.stop_all()  # Nothing may change now. They are resumed afterwards.
    # A revision of a plan in force always needs a person.
    if runtime.shared.approvals.take_advance_approval() and not plan_state.active:
        await approve(runtime, "flag", Start())
    if may_ask:
        await _ask_until_decided(runtime, edit_now=edit_now)


async def _ask_until_decided(runtime: Runtime, *, edit_now: bool) -> None:
    plan_state = runtime.state.plan_state
    problem = ""
    rejected_edit = ""  # It is offered again, so that the person's typing is not lost.
    while draft := plan_state.draft:
        question = await _question(runtime, draft)
        update = {"problem": problem, "text": rejected_edit or draft.text, "edit_now": edit_now}
        answer = await runtime.questions.ask(question.model_copy(update=update))
        if answer is None or answer.choice == "save":
            reason = draft_waits(plan_state, attended=runtime.questions.attended)
            raise TurnOver("needs_approval", reason)
        edit_now = False
        try:
            await _carry_out(runtime, draft, answer)
        except UserError as error:
            problem = str(error)
            if answer.choice == "edit":
                rejected_edit = answer.text
        else:
            problem = ""
            rejected_edit = ""


async def _question(runtime: Runtime, draft: PlanDrafted) -> PlanQuestion:
    check_warnings = await runtime.check_runner.warnings(draft.plan)
    plan_state = runtime.state.plan_state
    # Against the plan in force, so that a weakening cannot hide behind a draft that was sent back.
    old = plan_state.approved if plan_state.active else plan_state.revisions.previous
    return PlanQuestion(
        version=draft.version,
        plan=draft.plan,
        path=draft.path,
        since=old.version if old else None,
        changes=changes_between(old.plan, draft.plan) if old else (),
        baseline=runtime.settings.baseline,
        workers=workers_by_default(runtime),
        warnings=(*draft.warnings, *cannot_fail_warnings(draft.plan), *check_warnings),
    )


async def _carry_out(runtime: Runtime, draft: PlanDrafted, answer: Answer) -> None:
    """Raises `UserError` if the person must be asked again."""
    journal = runtime.journal
    root = runtime.workspace.files.root
    if answer.choice == "discard":
        close_plan(journal, "discarded")
        if not runtime.state.plan_state.active:
            raise TurnOver("interrupted", "The plan was discarded.")
    elif answer.choice == "edit":
        if answer.text != draft.text.strip():
            draft_edit(journal, root, answer.text)
    elif answer.choice == "send_back":
        send_back(journal, _comments(answer))
    elif (edited := edited_text(journal, root)) is not None:
        draft_edit(journal, root, edited)
        raise UserError("The file was edited meanwhile. This is what it says now.")
    elif answer.choice == "approve":
        await approve(runtime, "person", answer.start)
        if comments := _comments(answer):
            journal.record(MessageQueued(text=comments))
    else:
        await _critique(runtime, draft, _CRITICS_BY_ANSWER.get(answer.text, 1))


async def _critique(runtime: Runtime, draft: PlanDrafted, critics: int) -> None:
    findings = await runtime.shared.approvals.critique(runtime, draft, critics)
    if not findings:
        raise UserError("The critique found nothing to change.")
    _close_for_revision(runtime.journal, "critiqued", "", finding_lines(findings))


def _comments(answer: Answer) -> str:
    on_tasks = [f"{id}: {text}" for id, text in answer.comments.items() if text.strip()]
    return "\n".join(filter(None, [answer.text, *on_tasks]))


def send_back(journal: Journal, comment: str) -> None:
    feedback = f"Their comment: {comment or 'none; ask what they want changed.'}"
    _close_for_revision(journal, "sent_back", comment, feedback)


def _close_for_revision(
    journal: Journal, outcome: Literal["sent_back", "critiqued"], comment: str, feedback: str
) -> None:
    plan_state = journal.state.plan_state
    draft = plan_state.draft
    assert draft is not None
    unseen_plan = outline(plan_state) if draft.by == "person" else ""
    journal.record(DraftClosed(outcome=outcome, comment=comment))
    # With no draft and no plan, no gate would keep the model from starting on the work.
    if not plan_state.active and journal.state.mode != "plan":
        journal.record(ModeChanged(mode="plan"))
    text = note(f"plan_{outcome}", version=draft.version, body=f"{feedback}\n\n{unseen_plan}")
    journal.record(Note(text=text))


def draft_waits(plan_state: PlanState, *, attended: bool) -> str:
    """Returns the reason for a turn that ends with a draft undecided."""
    draft = plan_state.draft
    assert draft is not None
    if attended:
        next_step = "Open it with /plan."
    elif plan_state.active:
        next_step = "A revision needs a person: decide on it with pilothouse --continue."
    else:
        next_step = "Decide on it with pilothouse --continue, or run again with -c --approve-plan."
    where = f" in {draft.path}" if draft.path else ""
    return f"Plan v{draft.version} waits for approval{where}. {next_step}"


def close_plan(journal: Journal, outcome: Literal["stopped", "discarded"]) -> None:
    """Discarding takes the draft if there is one, else the plan. Stopping takes both."""
    plan_state = journal.state.plan_state
    draft = plan_state.draft
    if source := plan_state.undrafted:
        journal.record(DraftClosed(outcome="discarded"))
        journal.record(Note(text=note("import_discarded", name=source.name)))
        return
    if not draft and not plan_state.active:
        raise UserError("There is no plan to close. Ask for one, or switch to plan mode.")
    plan_stays = draft is not None and plan_state.active and outcome == "discarded"
    if draft:
        journal.record(DraftClosed(outcome="discarded"))
        move = ""
        if plan_stays:
            move = f"Plan v{plan_state.version} still holds. {next_move(plan_state)}"
        journal.record(Note(text=note("plan_discarded", version=draft.version, next_move=move)))
    if plan_state.active and not plan_stays:
        journal.record(PlanClosed(outcome=outcome))
        journal.record(Note(text=note(f"plan_{outcome}", version=plan_state.version, next_move="")))

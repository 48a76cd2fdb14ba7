"""Turns a person's decision on a draft into entries. No tool can reach this."""

from typing import Literal

from pilothouse.core.agents.reviewers import critique
from pilothouse.core.base.errors import UserError
from pilothouse.core.checks.drafting import draft_edit, edited_text
from pilothouse.core.loop.plan.approval import approve
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.outline import finding_lines, next_move, outline
from pilothouse.core.plans.revisions import changes_between
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import MessageQueued, ModeChanged, Note
from pilothouse.core.protocol.plans import DraftClosed, PlanClosed, PlanDrafted
from pilothouse.core.protocol.questions import Answer, PlanQuestion, Start
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.turn_over import TurnOver


async def resolve_draft(runtime: Runtime, *, may_ask: bool = True, edit_now: bool = False) -> None:
    plan_state, problem, unread = runtime.state.plan_state, "", ""
    if plan_state.draft:
        in_advance, runtime.approve_plan = runtime.approve_plan, False
        if in_advance and not plan_state.active:
            await approve(runtime, "flag", Start())
    while (draft := plan_state.draft) and may_ask:
        extras = {"problem": problem, "text": unread or draft.text, "edit_now": edit_now}
        extras["warnings"] = (*draft.warnings, *await runtime.check_runner.warnings(draft.plan))
        answer = await runtime.questions.ask(_question(runtime, draft).model_copy(update=extras))
        if answer is None or answer.choice == "save":
            raise TurnOver("needs_approval", draft_waits(runtime))
        problem, edit_now = "", False
        try:
            await _obey(runtime, draft, answer)
            unread = ""
        except UserError as error:
            problem, unread = str(error), answer.text if answer.choice == "edit" else unread


def _question(runtime: Runtime, draft: PlanDrafted) -> PlanQuestion:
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
    )


async def _obey(runtime: Runtime, draft: PlanDrafted, answer: Answer) -> None:
    journal, root = runtime.journal, runtime.workspace.files.root
    if answer.choice == "discard":
        close_plan(journal, "discarded")
        if not runtime.state.plan_state.active:
            raise TurnOver("interrupted", "The plan was discarded.")
    elif answer.choice == "edit":
        if answer.text != draft.text.strip():
            draft_edit(journal, root, answer.text)
    elif answer.choice == "send_back":
        send_back(runtime, _comments(answer))
    elif (edited := edited_text(journal, root)) is not None:
        draft_edit(journal, root, edited)
        raise UserError("The file was edited meanwhile. This is what it says now.")
    elif answer.choice == "approve":
        await approve(runtime, "person", answer.start)
        if comments := _comments(answer):
            journal.record(MessageQueued(text=comments))
    elif findings := await critique(runtime, draft, {"2": 2, "3": 3}.get(answer.text, 1)):
        _close_for_revision(runtime, "critiqued", "", finding_lines(findings))
    else:
        raise UserError("The critique found nothing to change.")


def _comments(answer: Answer) -> str:
    on_tasks = [f"{id}: {text}" for id, text in answer.comments.items() if text.strip()]
    return "\n".join(filter(None, [answer.text, *on_tasks]))


def send_back(runtime: Runtime, comment: str) -> None:
    told = f"Their comment: {comment or 'none; ask what they want changed.'}"
    _close_for_revision(runtime, "sent_back", comment, told)


def _close_for_revision(
    runtime: Runtime, outcome: Literal["sent_back", "critiqued"], comment: str, told: str
) -> None:
    journal, plan_state = runtime.journal, runtime.state.plan_state
    assert plan_state.draft is not None
    version, unseen = (
        plan_state.draft.version,
        outline(plan_state) if plan_state.draft.by == "person" else "",
    )
    journal.record(DraftClosed(outcome=outcome, comment=comment))
    # With no draft and no plan, no gate would keep the model from starting on the work.
    if not plan_state.active and runtime.state.mode != "plan":
        journal.record(ModeChanged(mode="plan"))
    text = note(f"plan_{outcome}", version=version, body=f"{told}\n\n{unseen}")
    journal.record(Note(text=text))


def draft_waits(runtime: Runtime) -> str:
    plan_state = runtime.state.plan_state
    if runtime.questions.attended:
        how = "Open it with /plan."
    elif plan_state.active:
        how = "A revision needs a person: decide on it with pilothouse --continue."
    else:
        how = "Decide on it with pilothouse --continue, or run again with -c --approve-plan."
    assert plan_state.draft is not None
    where = f" in {plan_state.draft.path}" if plan_state.draft.path else ""
    return f"Plan v{plan_state.draft.version} waits for approval{where}. {how}"


def close_plan(journal: Journal, outcome: Literal["stopped", "discarded"]) -> None:
    """Discarding takes the draft if there is one, else the plan. Stopping takes both."""
    plan_state = journal.state.plan_state
    if not plan_state.draft and not plan_state.active:
        raise UserError("There is no plan to close. Ask for one, or switch to plan mode.")
    if draft := plan_state.draft:
        journal.record(DraftClosed(outcome="discarded"))
        goes_on = plan_state.active and outcome == "discarded"
        move = f"Plan v{plan_state.version} still holds. {next_move(plan_state)}" if goes_on else ""
        journal.record(Note(text=note("plan_discarded", version=draft.version, next_move=move)))
        if goes_on:
            return
    if plan_state.active:
        journal.record(PlanClosed(outcome=outcome))
        journal.record(Note(text=note(f"plan_{outcome}", version=plan_state.version, next_move="")))

"""Follows the plan between steps: the model's markers, and checks that will not pass."""

from typing import Final, Literal

from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.base.text import clip
from pilothouse.core.checks.drafting import draft_edit
from pilothouse.core.checks.transitions import claim, move_task, record_move
from pilothouse.core.loop import gates
from pilothouse.core.loop.plan.drafts import resolve_draft
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.markers import markers_in
from pilothouse.core.plans.outline import next_move
from pilothouse.core.plans.rules import NEXT_STATES
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import Note
from pilothouse.core.protocol.plans import CheckMarked
from pilothouse.core.protocol.questions import StuckQuestion
from pilothouse.core.session.turn_over import TurnOver

_MOST_MARKERS: Final = 50


async def follow_markers(runtime: Runtime, text: str) -> None:
    state, outcomes = runtime.state, []
    plan_state, closed = state.plan_state, set[str]()
    for marker in markers_in(text)[:_MOST_MARKERS] if plan_state.active else []:
        id = plan_state.id_for(marker.id)
        refusal = gates.draft_gate("progress", plan_state) or gates.mode_gate(
            "progress", state.mode
        )
        try:
            if refusal:
                raise ToolError(refusal)
            if marker.word == "done":
                outcomes.append(claim(runtime.journal, id))
            elif marker.word == "current":
                await move_task(runtime.check_runner, id, "in_progress")
            elif id not in closed and not (
                id in plan_state.tasks and plan_state.tasks[id].state == "done"
            ):
                closed.add(id)  # `implemented` and `validating` often come as a pair.
                outcomes.append(await move_task(runtime.check_runner, id, "done"))
        except ToolError as error:
            outcomes.append(str(error))
    if said := "\n".join(dict.fromkeys(filter(None, outcomes))):
        runtime.journal.record(Note(text=note("markers", outcomes=said)))


async def resolve_stuck_checks(runtime: Runtime) -> bool:
    """Returns whether there were any."""
    journal, plan_state, found = runtime.journal, runtime.state.plan_state, False
    while plan_state.active and (
        stuck := next((c for c in plan_state.checks.values() if c.stuck), None)
    ):
        assert stuck.stuck and stuck.result and plan_state.approved
        reason, id, found = stuck.stuck, stuck.check.id, True
        output = f"{clip(stuck.result.output, 3000)}\nIt {stuck.result.ending}.".strip()
        journal.record(CheckMarked(check=id, mark="stuck"))
        answer = await runtime.questions.ask(
            StuckQuestion(check=stuck.check, reason=reason, output=output)
        )
        if answer is None or answer.choice == "stop":
            raise TurnOver("unfinished", f"{reason} {how_to_go_on(runtime)}")
        if answer.choice == "waive":
            await vouch(runtime, id, "waived")
            continue
        if answer.choice == "edit" and not plan_state.draft:
            draft_edit(journal, runtime.workspace.files.root, plan_state.approved.text)
        hint = f" They say: {answer.text}" if answer.text else ""
        journal.record(Note(text=note("check_retry", reason=reason + hint)))
        await resolve_draft(runtime, edit_now=True)
    return found


def how_to_go_on(runtime: Runtime) -> str:
    if runtime.questions.attended:
        return "Go on with /implement, or use /waive ID, /replan or /stop."
    return "Go on with: pilothouse --continue"


async def vouch(runtime: Runtime, typed: str, verdict: Literal["waived", "confirmed"]) -> None:
    """Records the person's word. No tool can reach this."""
    journal, plan_state = runtime.journal, runtime.state.plan_state
    id = plan_state.id_for(typed)
    if not plan_state.active:
        raise UserError("No plan is in force, so there is nothing to waive or confirm.")
    if check := plan_state.checks.get(id):
        if verdict == "confirmed" and check.check.run:
            raise UserError(
                f"{id} has a command, so only a run confirms it: /verify, or /waive it."
            )
        journal.record(CheckMarked(check=id, mark=verdict))
    elif verdict == "waived" and (task := plan_state.tasks.get(id)):
        if "waived" not in NEXT_STATES[task.state]:
            raise UserError(f"{id} is {task.state}, so it cannot be waived. Name another.")
        await record_move(runtime.check_runner, id, "waived", task.note)
        for own in plan_state.checks.values():
            if all(plan_state.tasks[covered].state == "waived" for covered in own.check.covers):
                journal.record(CheckMarked(check=own.check.id, mark="waived"))
    else:
        known = [*plan_state.checks, *(plan_state.tasks if verdict == "waived" else ())]
        raise UserError(f"Name one of these: {clip(', '.join(known), 400)}.")
    journal.record(
        Note(text=note("vouched", verdict=verdict, id=id, next_move=next_move(plan_state)))
    )

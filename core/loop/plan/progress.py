"""Follows the plan between steps: the model's markers, stuck checks and the final verification."""

from typing import TYPE_CHECKING, Final, Literal

from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.base.text import clip
from pilothouse.core.checks.drafting import draft_edit
from pilothouse.core.checks.transitions import claim, move_task, record_move
from pilothouse.core.loop import gates
from pilothouse.core.loop.plan.drafts import resolve_draft
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.markers import Marker, find_markers
from pilothouse.core.plans.outline import detail_at_start, next_move
from pilothouse.core.plans.progress import CheckProgress
from pilothouse.core.plans.rules import NEXT_STATES, unmet_condition
from pilothouse.core.plans.state import PlanState
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import Note
from pilothouse.core.protocol.plans import CheckFinished, CheckMarked, PlanClosed, TaskMoved
from pilothouse.core.protocol.proof import TestsExcused
from pilothouse.core.protocol.questions import StuckQuestion
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.turn_over import TurnOver

if TYPE_CHECKING:
    from pilothouse.core.checks.runner import CheckRunner

_MOST_MARKERS: Final = 50


async def follow_markers(runtime: Runtime, reply_text: str) -> None:
    """Moves tasks as the markers in a reply ask, under the same rules as `task_update`."""
    if not runtime.state.plan_state.active:
        return
    outcomes = []
    closed: set[str] = set()
    for marker in find_markers(reply_text)[:_MOST_MARKERS]:
        try:
            outcomes.append(await _follow_marker(runtime.check_runner, marker, closed))
        except ToolError as error:
            outcomes.append(str(error))
    if text := "\n".join(dict.fromkeys(filter(None, outcomes))):
        runtime.journal.record(Note(text=note("markers", outcomes=text)))


async def _follow_marker(check_runner: "CheckRunner", marker: Marker, closed: set[str]) -> str:
    """Returns what the model is told. `closed` gathers the tasks that this reply tried to close."""
    state = check_runner.journal.state
    plan_state = state.plan_state
    refusal = gates.draft_gate("progress", plan_state) or gates.mode_gate("progress", state.mode)
    if refusal:
        return refusal
    id = plan_state.id_for(marker.id)
    if marker.word == "done":
        return claim(check_runner.journal, id)
    if marker.word == "current":
        await move_task(check_runner, id, "in_progress")
        return detail_at_start(plan_state).strip()
    is_done = id in plan_state.tasks and plan_state.tasks[id].state == "done"
    if is_done or id in closed:  # `implemented` and `validating` often come as a pair.
        return ""
    closed.add(id)
    return await move_task(check_runner, id, "done")


async def verify(runtime: Runtime, *, afresh: bool = False) -> None:
    """Runs the checks of finished tasks on the files as they are. A failure reopens its tasks."""
    journal = runtime.journal
    plan_state = runtime.state.plan_state
    check_runner = runtime.check_runner
    failures = await check_runner.run(plan_state.checks_due(), afresh=afresh)
    if failures:
        tasks = ", ".join(_reopen_tasks(journal, failures)) or "no task"
        text = note("checks_broke", failures=check_runner.describe(failures), tasks=tasks)
        journal.record(Note(text=text))


def close_if_proved(journal: Journal) -> None:
    """For after a verdict that leaves nothing unfinished."""
    plan_state = journal.state.plan_state
    is_waiting = plan_state.draft or journal.state.queued
    if plan_state.active and not is_waiting and not unmet_condition(plan_state):
        journal.record(PlanClosed(outcome="finished"))


def _reopen_tasks(journal: Journal, failures: list[CheckFinished]) -> list[str]:
    plan_state = journal.state.plan_state
    reopened = []
    for failure in failures:
        for id in plan_state.checks[failure.check].check.covers:
            if plan_state.tasks[id].state == "done":
                reason = f"Reopened: {failure.check} fails."
                journal.record(TaskMoved(task=id, state="pending", note=reason))
                reopened.append(id)
    return reopened


async def resolve_stuck_checks(runtime: Runtime) -> None:
    """Asks the person about each check that the model cannot get to pass."""
    journal = runtime.journal
    plan_state = runtime.state.plan_state
    while question := _stuck_question(plan_state):
        journal.record(CheckMarked(check=question.check.id, mark="stuck"))
        answer = await runtime.questions.ask(question)
        if answer is None or answer.choice == "stop":
            next_step = how_to_go_on(attended=runtime.questions.attended)
            raise TurnOver("unfinished", f"{question.reason} {next_step}")
        if answer.choice == "waive":
            await vouch(runtime.check_runner, question.check.id, "waived")
            continue
        if answer.choice == "waive_tests":
            journal.record(TestsExcused(tests=question.old_failures, may="fail"))
            tests = clip(", ".join(question.old_failures), 2000)
            journal.record(Note(text=note("tests_waived", tests=tests, id=question.check.id)))
            continue
        if answer.choice == "edit" and not plan_state.draft:
            assert plan_state.approved is not None
            draft_edit(journal, runtime.workspace.files.root, plan_state.approved.text)
        hint = f" They say: {answer.text}" if answer.text else ""
        journal.record(Note(text=note("check_retry", reason=question.reason + hint)))
        await resolve_draft(runtime, edit_now=True)


def _stuck_question(plan_state: PlanState) -> StuckQuestion | None:
    if not plan_state.active:
        return None
    for progress in plan_state.checks.values():
        if progress.stuck_reason and (result := progress.result):
            output = f"{clip(result.output, 3000)}\nIt {result.ending}.".strip()
            question = StuckQuestion(
                check=progress.check, reason=progress.stuck_reason, output=output
            )
            if old_failures := _old_failures(progress):
                choices = (*question.choices, "waive_tests")
                return question.model_copy(
                    update={"old_failures": old_failures, "choices": choices}
                )
            return question
    return None


def _old_failures(progress: CheckProgress) -> tuple[str, ...]:
    """Returns the tests that fail now and failed in the baseline too."""
    now = progress.result.tests if progress.result else None
    before = progress.baseline.tests if progress.baseline else None
    if now is None or before is None:
        return ()
    return tuple(test for test in now.failures if test in before.failures)


def how_to_go_on(*, attended: bool) -> str:
    if attended:
        return "Go on with /implement, or use /waive ID, /replan or /stop."
    return "Go on with: pilothouse --continue"


async def vouch(
    check_runner: "CheckRunner", typed_id: str, verdict: Literal["waived", "confirmed"]
) -> None:
    """Records the person's word on a check or a task. No tool can reach this."""
    journal = check_runner.journal
    plan_state = journal.state.plan_state
    id = plan_state.id_for(typed_id)
    if not plan_state.active:
        raise UserError("No plan is in force, so there is nothing to waive or confirm.")
    if progress := plan_state.checks.get(id):
        if verdict == "confirmed" and progress.check.run:
            raise UserError(
                f"{id} has a command, so only a run confirms it: /verify, or /waive it."
            )
        journal.record(CheckMarked(check=id, mark=verdict))
    elif verdict == "waived" and id in plan_state.tasks:
        await _waive_task(check_runner, id)
    else:
        known = list(plan_state.checks)
        if verdict == "waived":
            known += plan_state.tasks
        raise UserError(f"Name one of these: {clip(', '.join(known), 400)}.")
    text = note("vouched", verdict=verdict, id=id, next_move=next_move(plan_state))
    journal.record(Note(text=text))


async def _waive_task(check_runner: "CheckRunner", id: str) -> None:
    """Also waives each check that has nothing left to prove."""
    plan_state = check_runner.journal.state.plan_state
    task = plan_state.tasks[id]
    if "waived" not in NEXT_STATES[task.state]:
        raise UserError(f"{id} is {task.state}, so it cannot be waived. Name another.")
    await record_move(check_runner, id, "waived", task.note)
    for progress in plan_state.checks.values():
        if all(plan_state.tasks[covered].state == "waived" for covered in progress.check.covers):
            check_runner.journal.record(CheckMarked(check=progress.check.id, mark="waived"))

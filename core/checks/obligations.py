"""Which checks a request's work must pass, and what the person has allowed."""

from collections.abc import Iterable
from typing import Final

from pilothouse.core.base.text import one_line
from pilothouse.core.checks.execution import run_of_call
from pilothouse.core.checks.verifier import Obligation
from pilothouse.core.plans.state import PlanState
from pilothouse.core.proof.commands import could_not_run, rerunnable_tests
from pilothouse.core.proof.intent import RequestIntent
from pilothouse.core.protocol.agents import Assignment
from pilothouse.core.protocol.entries import ToolFinished
from pilothouse.core.protocol.plans import Access, Check
from pilothouse.core.protocol.proof import Caution
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.session.proof_state import CommandRun, UserRequest
from pilothouse.core.system.files import Files

_MOST_EARLIER_COMMANDS: Final = 2


def check_for(id: str, command: str, access: Access | None, timeout: float | None = None) -> Check:
    """Returns a check that belongs to no plan."""
    return Check(id=id, covers=(), condition="", run=command, access=access, timeout=timeout)


def of_plan(plan_state: PlanState) -> list[Obligation]:
    if not plan_state.active:
        return []
    return [Obligation(check, "plan", plan_state.approved_by) for check in plan_state.checks_due()]


def of_task(name: str, task: Assignment, *, was_allowed: bool) -> Obligation:
    """A check that has run before runs again without a question, if it is an ordinary one."""
    check = check_for(name, task.check or "", task.access, task.timeout)
    return Obligation(check, "agent", "flag" if was_allowed else None)


def of_subagents(request: UserRequest, *, passed: bool) -> list[Obligation]:
    """Returns the sub-agents' checks whose last use passed, or else those whose last use failed."""
    return [
        of_task(use.agent, use.task, was_allowed=use.passed)
        for use in request.agent_checks.values()
        if use.passed == passed
    ]


def test_commands(runs: Iterable[CommandRun], files: Files) -> dict[str, CommandRun]:
    """Returns the model's last run of each test command, newest first, by the part to rerun."""
    latest: dict[str, CommandRun] = {}
    for run in reversed(list(runs)):
        result = run.result
        if not isinstance(result, ToolFinished):
            continue
        if not result.ok and could_not_run(result.exit_code, result.output):
            continue
        command = rerunnable_tests(run.invocation.command)
        if command and not _leaves_the_tree(command, files):
            latest.setdefault(command, run)
    return latest


def of_last_test_command(
    request: UserRequest, older_runs: Iterable[CommandRun], files: Files
) -> list[Obligation]:
    """One from an earlier request may be out of date, so only its new failures count."""
    for command, run in test_commands(request.runs, files).items():
        return [Obligation(check_for("tests", command, run.invocation.access), "model", "flag")]
    for command, run in test_commands(older_runs, files).items():
        return [Obligation(check_for("tests", command, run.invocation.access), "earlier", "flag")]
    return []


def of_failures_seen(request: UserRequest, files: Files) -> list[Obligation]:
    """Returns the commands in which the model last saw a test fail.

    Otherwise it could end on a narrower command that leaves that test out.
    """
    obligations: list[Obligation] = []
    for command, run in test_commands(request.runs, files).items():
        assert isinstance(run.result, ToolFinished)
        if len(obligations) < _MOST_EARLIER_COMMANDS and _saw_a_failure(run.result):
            check = check_for(f"tests-{len(obligations) + 2}", command, run.invocation.access)
            obligations.append(Obligation(check, "earlier", "flag"))
    return obligations


def _saw_a_failure(result: ToolFinished) -> bool:
    # A job's output is read in pieces, so only its ending is known.
    return not result.ok if result.job else bool(run_of_call(result).red)


def _leaves_the_tree(command: str, files: Files) -> bool:
    """Tests in another folder, such as a scratch copy, say nothing of this one."""
    for part in analyse(command).parts:
        if part.program == "cd" and part.arguments:
            return not files.resolve(part.arguments[-1]).is_relative_to(files.root)
    return False


def intent_of(request: UserRequest, plan_state: PlanState) -> RequestIntent:
    may_change = set(request.may_change)
    unseen: set[str] = set()
    if plan_state.active and (draft := plan_state.approved):
        named = {test for check in draft.plan.checks for test in check.may_change}
        a_person_saw_it = "person" in (plan_state.approved_by, draft.by)
        if a_person_saw_it:
            may_change |= named
        else:
            unseen = named
    return RequestIntent("\n".join(request.messages), set(request.may_fail), may_change, unseen)


def unchecked_tasks(plan_state: PlanState) -> list[Caution]:
    if not plan_state.active:
        return []
    covered: set[str] = set()
    claimed: set[str] = set()
    for progress in plan_state.checks.values():
        if not progress.check.run and progress.status in ("claimed", "open"):
            claimed.update(progress.check.covers)
        else:
            covered.update(progress.check.covers)
    cautions = []
    for id, task in plan_state.tasks.items():
        if task.state == "done" and id not in covered:
            how = "has a check that nobody verified" if id in claimed else "has no check"
            text = f"{id} ({one_line(task.task.title, 80)}) {how}."
            cautions.append(Caution(kind="unchecked_task", text=text))
    return cautions

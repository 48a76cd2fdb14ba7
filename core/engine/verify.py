"""Proves a working tree against a commit, with no model and no session, for `pilothouse verify`.

- The checks are those of the `check` option, else the plan's, else the project's, else `auto`.
- Asking for a verdict is asking for its checks to run, so nothing routine needs approval, even with
  no sandbox. Rules and dangers hold as ever, and a plan file cannot widen the sandbox by itself.
- There is no request to read, so a test of the project's check that failed before is only listed.
- The journal is kept in a folder that is thrown away, and no checkpoint is taken.
"""

import os
import shlex
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from pilothouse.core.base.debug_log import open_debug_log
from pilothouse.core.base.errors import SandboxError, UserError
from pilothouse.core.base.redaction import Redactor
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.checks.change import TreeChange
from pilothouse.core.checks.git_change import change_since
from pilothouse.core.checks.project_check import AUTO, ProjectCheck
from pilothouse.core.checks.runner import CheckRunner
from pilothouse.core.checks.verifier import Obligation, Verification
from pilothouse.core.engine.workspace_assembly import build_guard, build_workspace
from pilothouse.core.plans.can_fail import require_checks_can_fail
from pilothouse.core.plans.folder import PlanFile
from pilothouse.core.plans.loading import load_plan
from pilothouse.core.proof.commands import could_not_run
from pilothouse.core.proof.intent import RequestIntent
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.plans import Access, CheckFinished, Plan, PlanImported
from pilothouse.core.protocol.proof import Caution, Proof, Verified
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Questions
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.key_store import secrets_to_redact
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import load_settings
from pilothouse.core.settings.schema import Settings
from pilothouse.core.system.base_commit import Base, find_base
from pilothouse.core.system.git import GitError, without_hook_variables
from pilothouse.core.system.repository import find_root
from pilothouse.core.system.throwaway import throwaway_folder

FAILURE_OUTPUT_LENGTH: Final = 4000
_OUTPUT_DESCRIPTORS: Final = (1, 2)


@dataclass(frozen=True)
class TreeVerdict:
    """The verdict on a working tree."""

    proof: Proof
    base: Base
    shortfall: str
    """Why the verdict is not good enough, if it is not."""
    output: str
    """What a check printed, if its failure decided the verdict."""


async def verify(
    launch: Launch,
    on_event: Callable[[Event], None],
    *,
    ref: str | None = None,
    access: Access | None = None,
    timeout: float | None = None,
) -> TreeVerdict:
    """`access` and `timeout` are for every check. Raises `UserError` if there is nothing to run."""
    launch = without_questions(launch)
    root = find_root(launch.cwd.resolve())
    loaded = load_settings(launch, root)
    plan_file = _load_plan(launch)
    plan = plan_file.document.plan if isinstance(plan_file, PlanFile) else None
    async with open_runner(launch, loaded.settings) as runner:
        journal = runner.journal
        journal.watchers.append(on_event)
        for warning in loaded.warnings_without_hooks:
            journal.notify(warning, "warning")
        if isinstance(plan_file, PlanImported):
            journal.notify(
                f"{plan_file.name} is not in Pilothouse's format, so it gives no check to run. "
                f"To have checks drafted: pilothouse run --plan {shlex.quote(plan_file.name)}",
                "warning",
            )
        base = await find_base(root, runner.workspace.shell.env, ref)
        chosen = _choose_checks(launch, loaded.settings, root, plan)
        await require_allowed(runner, chosen, access)
        change = await _read_change(runner, base, Home.find(launch.environ))

        verification = Verification(
            runner, change, _intent_of(plan), cautions=_unchecked_tasks(plan_file)
        )
        obligations = [with_terms(one, access, timeout) for one in chosen]
        proof = await run_verification(runner, verification, obligations)
        output = verification.output_of_failure(FAILURE_OUTPUT_LENGTH)
        if proof.verdict == "unchecked":
            output = output_of_unusable_check(journal)
        return TreeVerdict(proof, base, shortfall(proof, loaded.settings), output)


def without_questions(launch: Launch) -> Launch:
    environ = without_hook_variables(launch.environ)
    return replace(launch, environ=environ, options={**launch.options, "approval": "auto"})


def _load_plan(launch: Launch) -> PlanFile | PlanImported | None:
    if launch.plan is None:
        return None
    file = load_plan(launch.cwd / launch.plan, str(launch.plan))
    if isinstance(file, PlanFile):
        require_checks_can_fail(file.document)
    return file


@asynccontextmanager
async def open_runner(launch: Launch, settings: Settings) -> AsyncIterator[CheckRunner]:
    home = Home.find(launch.environ)
    async with AsyncExitStack() as clean_up:
        try:
            folder = clean_up.enter_context(throwaway_folder(home.views.resolve()))
        except OSError as error:
            raise UserError(
                f"Cannot write to {home.data}: {error.strerror}. "
                "Set PILOTHOUSE_HOME to a folder that you can write to."
            ) from None
        journal = Journal(
            folder / "journal" / LOG_NAME, Redactor(secrets_to_redact(launch.environ))
        )
        clean_up.callback(journal.close)
        journal.begin(launch.cwd.resolve())
        open_debug_log(home.debug_log, journal.redactor, debug=launch.debug)

        workspace = build_workspace(launch, settings, journal, on_safety_changed=lambda: None)
        clean_up.callback(workspace.shell.watchdog.close)
        clean_up.push_async_callback(workspace.sandbox.close)
        clean_up.push_async_callback(workspace.recorder.close)
        # A first checkpoint would copy the whole tree, and nothing here is ever undone.
        workspace.checkpoints.switch_off("there is no session")
        guard = build_guard(home, settings, journal, Questions(journal, attended=False), workspace)
        guard.rulebook.add("allow", "no_checkpoints", "session")
        yield CheckRunner(journal, workspace, guard)


def _choose_checks(
    launch: Launch, settings: Settings, root: Path, plan: Plan | None
) -> list[Obligation]:
    if plan and "check" not in launch.options:
        of_plan = [Obligation(check, "plan", "flag") for check in plan.checks if check.run]
        if of_plan:
            return of_plan
    project_check = ProjectCheck(launch, settings, root)
    if not project_check.is_decided:
        project_check = ProjectCheck(launch, settings.model_copy(update={"check": (AUTO,)}), root)
    if obligations := project_check.obligations():
        return obligations
    reason = "the check is off"
    if project_check.wants_one_but_has_none:
        reason = "no test command was found in this project's files"
    raise UserError(f"There is nothing to run: {reason}. Give one with --check CMD.")


async def require_allowed(
    runner: CheckRunner, obligations: Sequence[Obligation], access: Access | None
) -> None:
    """Refuses before anything runs, since a verdict on only some of the checks would mislead."""
    has_sandbox = await runner.workspace.sandbox.ready()
    for obligation in obligations:
        check = obligation.check
        is_granted = check.access is None or access in (check.access, "full")
        if obligation.source == "plan" and has_sandbox and not is_granted:
            raise UserError(
                f"The plan's {check.id} asks for {check.access} access. "
                f"If you trust its command, add --access {check.access}."
            )
        command = check.run or ""
        verdict, _ = await runner.guard.judge_command(command, access or check.access)
        refusal = f"`{one_line(command, 80)}` may not run. {verdict.reason}"
        if verdict.effect == "deny":
            raise UserError(f"{refusal} Give another check with --check CMD.")
        if verdict.effect == "ask" and obligation.approved != "person":
            raise UserError(f"{refusal} To run it all the same, give it with --check.")


def with_terms(obligation: Obligation, access: Access | None, timeout: float | None) -> Obligation:
    check = obligation.check
    terms = {"access": access or check.access, "timeout": timeout or check.timeout}
    return replace(obligation, check=check.model_copy(update=terms))


async def _read_change(runner: CheckRunner, base: Base, home: Home) -> TreeChange:
    workspace = runner.workspace
    root = workspace.files.root
    not_work = [
        *home.private(root),
        *([root / workspace.junit_file] if workspace.junit_file else []),
    ]

    def is_left_out(file: Path) -> bool:
        return any(file.is_relative_to(path) for path in not_work) or takes_our_output(file)

    scratch = runner.journal.folder.parent
    try:
        change = await change_since(base.commit, root, workspace.shell.env, scratch, is_left_out)
    except GitError as error:
        raise UserError(
            f"The old files cannot be checked out: {one_line(str(error), 400)}. "
            "If they are in LFS or this is a partial clone, fetch them first."
        ) from None
    except OSError as error:
        raise UserError(
            f"Cannot compare {error.filename}: {error.strerror}. Mend that, or have git ignore it."
        ) from None

    changed = f"{counted(len(change.files), 'file')} changed"
    if change.is_empty:
        changed = "no file changed. For an earlier commit, give --base REF"
    runner.journal.notify(f"Comparing with {base.description}: {changed}.")
    if base.warning:
        runner.journal.notify(base.warning, "warning")
    return change


def takes_our_output(file: Path) -> bool:
    """In `pilothouse verify > proof.md`, the shell has made that file already."""
    for descriptor in _OUTPUT_DESCRIPTORS:
        with suppress(OSError):
            if os.path.samestat(file.lstat(), os.fstat(descriptor)):
                return True
    return False


def _intent_of(plan: Plan | None) -> RequestIntent:
    checks = plan.checks if plan else ()
    return RequestIntent(may_change={test for check in checks for test in check.may_change})


def _unchecked_tasks(file: PlanFile | PlanImported | None) -> list[Caution]:
    if file is None:
        return []
    if isinstance(file, PlanImported):
        text = f"No task of {file.name} has a check with a command."
        return [Caution(kind="unchecked_task", text=text)]
    plan = file.document.plan
    covered = {id for check in plan.checks if check.run for id in check.covers}
    texts = [
        f"{task.id} ({one_line(task.title, 80)}) has no check with a command."
        for task in plan.tasks
        if task.id not in covered
    ]
    return [Caution(kind="unchecked_task", text=text) for text in texts]


async def run_verification(
    runner: CheckRunner, verification: Verification, obligations: Sequence[Obligation]
) -> Proof:
    try:
        judgement = await verification.run(obligations, afresh=True)
    except SandboxError as error:
        raise UserError(f"{error} To run the check without it, add --sandbox off.") from None
    proof = runner.journal.record(Verified(proof=judgement.proof)).proof  # It is now redacted.
    # The files with every test's outcome are about to be thrown away.
    checks = [
        check.model_copy(update={"tests": check.tests.model_copy(update={"saved": None})})
        if check.tests
        else check
        for check in proof.checks
    ]
    return proof.model_copy(update={"checks": tuple(checks)})


def output_of_unusable_check(journal: Journal) -> str:
    """For checks that fail as they did before. Raises `UserError` if one could not even start.

    Otherwise a machine that lacks the test runner would pass every change.
    """
    outputs = []
    for invocation, run in journal.state.proof.check_runs.items():
        result = run.result
        assert isinstance(result, CheckFinished)
        if could_not_run(result.exit_code, result.output):
            last_line = result.output.strip().rpartition("\n")[2]
            raise UserError(
                f"`{one_line(invocation.command, 80)}` cannot run: {one_line(last_line, 200)}. "
                "Install what it needs, or give another with --check CMD."
            )
        outputs.append(result.output[-FAILURE_OUTPUT_LENGTH:])
    return "\n".join(outputs)


def shortfall(proof: Proof, settings: Settings) -> str:
    if proof.verdict == "failing":
        return f"The verdict is failing: {proof.headline}."
    if settings.require and not proof.reaches(settings.require):
        return f"The verdict is {proof.verdict}, and {settings.require} is required."
    return ""

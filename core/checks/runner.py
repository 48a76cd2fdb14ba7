"""Runs checks on the files as they are. What the model says of a check counts for nothing.

- A check passes when its command exits with 0, its runner reports no failure, and it passed some
  test. Failures that the person has waived do not count.
- Each `CheckStarted` is followed by a `CheckFinished`, also when the run is cancelled or the
  sandbox cannot start. That result is marked as interrupted, and the exception goes on.
- A command goes through the guard as the model's own would. The guard is told who approved it, and
  a refusal makes the check fail.
- A result carries a fingerprint of the files as its command left them. It stands in for another run
  of the same invocation only while that is the same, and no other command that may write has run.
- While checkpoints are off the fingerprint misses most of the tree, so nothing is reused.
"""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from pilothouse.core.base.errors import SandboxError, ToolRefusal
from pilothouse.core.base.text import clean, clip, counted
from pilothouse.core.checks.execution import Sink, count_results, junit_results, run_and_read
from pilothouse.core.checks.fingerprint import take_fingerprint
from pilothouse.core.proof.evidence import Run
from pilothouse.core.proof.results import TestResults
from pilothouse.core.proof.rules import listed
from pilothouse.core.protocol.live import Output
from pilothouse.core.protocol.plans import Check, CheckFinished, CheckStarted, Plan
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.proof_state import RunConditions
from pilothouse.core.system.capture import Capture
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.workspace.guard import Approver, CallRef, Guard
from pilothouse.core.workspace.swaps import Swaps
from pilothouse.core.workspace.workspace import Workspace

DEFAULT_TIMEOUT: Final = 600.0

_EXTRA_OUTPUT_PER_FAILURE: Final = 500
"""Characters, so that each of many failures still shows some of its output."""

_INTERRUPTED: Final = ExitStatus(None, "was interrupted")
_SANDBOX_FAILED: Final = ExitStatus(None, "did not run, because the sandbox could not start")
_REFUSED: Final = ExitStatus(None, "was not allowed to run")


class Execution(NamedTuple):
    """How a check's command went. The seconds leave out any wait for permission."""

    status: ExitStatus
    seconds: float
    results: TestResults | None = None


def invocation_of(check: Check) -> RunConditions:
    return RunConditions(check.run or "", check.access, check.timeout)


@dataclass(frozen=True)
class CheckRunner:
    """Runs checks in one workspace, and records their results in one journal."""

    journal: Journal
    workspace: Workspace
    guard: Guard
    swaps: Swaps = field(default_factory=dict)
    """How the files under test differ from those on disk. A subclass then runs in a view."""

    async def run(
        self, checks: Sequence[Check], *, baseline: bool = False, afresh: bool = False
    ) -> list[CheckFinished]:
        """Runs checks of the current plan in order, and returns the failures.

        A `baseline` run comes before the work. It reuses no earlier pass, and nor does `afresh`.
        """
        if not checks:
            return []
        fingerprint = await self.fingerprint()
        just_run: set[RunConditions] = set()
        failures = []
        for check in checks:
            earlier = self.earlier_result(check, fingerprint)
            is_old_pass = earlier is not None and earlier.ok and not (baseline or afresh)
            if earlier and (is_old_pass or invocation_of(check) in just_run):
                result = self._reuse(earlier, check, baseline=baseline)
            else:
                approver = self.journal.state.plan_state.approved_by
                result = await self.run_one(check, baseline=baseline, approved=approver)
                just_run.add(invocation_of(check))
                fingerprint = result.fingerprint or ""  # The command may have changed files.
            if not result.ok:
                failures.append(result)
        return failures

    def earlier_result(self, check: Check, fingerprint: str) -> CheckFinished | None:
        """Returns the last result of the check's command, if another run would be on the same."""
        result = self.result_since_last_write(check)
        if result is None or self.workspace.checkpoints.off_reason:
            return None
        return result if result.fingerprint == fingerprint and not result.refused else None

    def result_since_last_write(self, check: Check) -> CheckFinished | None:
        """Without one, there is no `earlier_result`, and so no need to take a fingerprint."""
        proof_state = self.journal.state.proof
        run = proof_state.check_runs.get(invocation_of(check))
        if run is None or run.writes != proof_state.writes:
            return None
        assert isinstance(run.result, CheckFinished)
        return run.result

    async def run_one(
        self, check: Check, *, baseline: bool = False, approved: Approver
    ) -> CheckFinished:
        """Runs a check that has a command. It need not be in the plan, and is never skipped."""
        self._record_start(check, baseline=baseline)
        capture = self.workspace.shell.capture(
            lambda text: self.journal.publish(Output(source=check.id, text=text))
        )
        began = time.monotonic()
        try:
            execution = await self._execute(check, capture, approved)
            fingerprint = await self.fingerprint()
        except BaseException as error:
            status = _SANDBOX_FAILED if isinstance(error, SandboxError) else _INTERRUPTED
            cut_off = Execution(status, time.monotonic() - began)
            self._record_end(check, cut_off, capture, fingerprint=None, baseline=baseline)
            raise
        return self._record_end(check, execution, capture, fingerprint, baseline=baseline)

    async def warnings(self, plan: Plan) -> list[str]:
        """Describes what approving the plan would allow, beyond commands in the sandbox."""
        warnings = []
        unconfined = []
        for check in plan.checks:
            if not check.run:
                continue
            verdict, confinement = await self.guard.judge_command(check.run, check.access)
            if verdict.effect != "allow" and not verdict.routine:
                warnings.append(f"{check.id}: {verdict.reason}")
            elif check.access:
                warnings.append(f"{check.id} runs with {check.access} access.")
            elif confinement and confinement.git and confinement.git.of_kind("remote"):
                warnings.append(f"{check.id} reaches a remote, with git's credentials.")
            elif confinement is None and not analyse(check.run).is_harmless_anywhere:
                unconfined.append(check.id)
        if unconfined:
            warnings.append(f"There is no sandbox for {', '.join(unconfined)}.")
        return warnings

    async def fingerprint(self) -> str:
        return await take_fingerprint(self.workspace, self.journal.state)

    def describe(self, failures: Sequence[CheckFinished]) -> str:
        """Describes failures for the model. They share the room that one command's output has."""
        checks = self.journal.state.plan_state.checks
        descriptions = []
        for failure in failures:
            command = checks[failure.check].check.run
            share = self.workspace.shell.output_limit // len(failures)
            lines = [f"{failure.check} failed: `{command}` {failure.ending}."]
            if failure.tests and failure.tests.failures:
                lines.append(f"Failing: {listed(list(failure.tests.failures))}.")
            lines.append(clip(failure.output, share + _EXTRA_OUTPUT_PER_FAILURE))
            descriptions.append("\n".join(lines))
        return "\n".join(descriptions)

    def _reuse(self, earlier: CheckFinished, check: Check, *, baseline: bool) -> CheckFinished:
        """Records `earlier` as this check's result too, unless the check has that pass already."""
        last = self.journal.state.plan_state.checks[check.id].result
        if earlier.ok and last and last.ok and last.fingerprint == earlier.fingerprint:
            return last
        self._record_start(check, baseline=baseline)
        update = {"check": check.id, "reused": True, "baseline": baseline, "parent": None}
        return self.journal.record(earlier.model_copy(update=update))

    def _record_start(self, check: Check, *, baseline: bool) -> None:
        assert check.run is not None
        self.journal.record_intent(
            CheckStarted(
                check=check.id,
                command=check.run,
                access=check.access,
                timeout=check.timeout,
                baseline=baseline,
            )
        )

    def _record_end(
        self,
        check: Check,
        execution: Execution,
        capture: Capture,
        fingerprint: str | None,
        *,
        baseline: bool,
    ) -> CheckFinished:
        capture.close()
        status, seconds, results = execution
        run = Run(status.code, results)
        waived = self.journal.state.proof.request.may_fail
        result = CheckFinished(
            check=check.id,
            ok=run.is_green_but_for(waived),
            exit_code=status.code,
            ending=clean(_ending(status, run)),
            output=capture.text(),
            seconds=round(seconds, 3),
            baseline=baseline,
            interrupted=fingerprint is None,  # Only a run that reached its end has one.
            refused=status is _REFUSED,
            tests=count_results(results, self.workspace.shell.outputs) if results else None,
            saved=capture.saved,
            fingerprint=fingerprint,
        )
        return self.journal.record(result)

    async def _execute(self, check: Check, capture: Capture, approved: Approver) -> Execution:
        command = self.journal.redactor.restore(check.run or "")
        try:
            confinement = await self.guard.permit_command(
                CallRef(check.id, "bash"), command, check.access, approved=approved
            )
        except ToolRefusal as refusal:
            capture.feed(str(refusal).encode())
            return Execution(_REFUSED, 0.0)

        # What a check changes must be recorded, so that it can be undone.
        may_write = not (self.swaps or analyse(command).reads_only)
        async with self.workspace.recording(command, may_write=may_write):
            execution = await self._run(command, confinement, capture, check.timeout)
        hint = self.workspace.denial_hint(command, confinement, capture.text(), failed=True)
        if execution.status.code and hint:
            capture.feed(f"\n[{hint.strip()} A check's access is set with the check.]".encode())
        return execution

    async def _run(
        self, command: str, confinement: Confinement | None, capture: Capture, timeout: float | None
    ) -> Execution:
        async def execute(command: str, sink: Sink, env: Mapping[str, str]) -> ExitStatus:
            workspace = self.workspace.with_env(env)
            return await workspace.run(command, confinement, sink, timeout or DEFAULT_TIMEOUT)

        report_before = self._junit_stamp()
        began = time.monotonic()
        status, results = await run_and_read(execute, command, self.workspace, capture.feed)
        seconds = time.monotonic() - began
        if self.workspace.junit_file and self._junit_stamp() != report_before:
            with suppress(OSError):
                report = self.workspace.files.root / self.workspace.junit_file
                results = junit_results(report.read_bytes()) or results
        return Execution(status, seconds, results)

    def _junit_stamp(self) -> int | None:
        """A report that an earlier run left says nothing of this one."""
        if self.workspace.junit_file:
            with suppress(OSError):
                return (self.workspace.files.root / self.workspace.junit_file).stat().st_mtime_ns
        return None


def _ending(status: ExitStatus, run: Run) -> str:
    if status.code != 0 or run.results is None or run.is_green:
        return status.description
    if run.has_failure:
        failures = max(run.results.failed, len(run.red))
        return f"{status.description}, but {counted(failures, 'test')} failed"
    return f"{status.description}, but passed no test"

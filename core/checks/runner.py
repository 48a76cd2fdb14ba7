"""Runs a plan's checks. Only what happens here counts as proof.

- A check passes when its command exits with 0. What the model says about it counts for nothing.
- Each `CheckStarted` is followed by a `CheckFinished`, also when the run is cancelled or the
  sandbox cannot start. That result is marked as interrupted, and the exception goes on.
- A command goes through the guard as the model's own would. The guard is told who approved the
  plan, and a refusal makes the check fail.
- A result carries a fingerprint of the files as its command left them. It stands in for another
  run of the same command, with the same access and timeout, only while the fingerprint is the same.
- A pass may be reused from an earlier call of `run`. A failure is reused only within one call.
- While checkpoints have a problem the fingerprint misses most of the tree, so nothing is reused.
"""

import asyncio
import hashlib
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Literal, NamedTuple

from pilothouse.core.base.errors import SandboxError, ToolRefusal
from pilothouse.core.base.text import clean, clip
from pilothouse.core.plans.tampering import flagged_files, named_paths
from pilothouse.core.protocol.live import Output
from pilothouse.core.protocol.plans import (
    Access,
    Check,
    CheckFinished,
    ChecksFlagged,
    CheckStarted,
    Plan,
)
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.denials import denial_hint
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.capture import Capture
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.workspace.guard import CallRef, Guard
from pilothouse.core.workspace.workspace import Workspace

Approver = Literal["person", "flag"] | None
"""Who approved a check's command: the user, their `--approve-plan`, or nobody."""
DEFAULT_TIMEOUT: Final = 600.0

_LARGEST_HASHED_FILE: Final = 1 << 20
"""A larger file enters the fingerprint by its size and its time of change."""
_FINGERPRINT_BYTES: Final = 12
_EXTRA_OUTPUT_PER_FAILURE: Final = 500
"""Characters, so that each of many failures still shows some of its output."""

_INTERRUPTED: Final = ExitStatus(None, "was interrupted")
_SANDBOX_FAILED: Final = ExitStatus(None, "did not run, because the sandbox could not start")
_REFUSED: Final = ExitStatus(None, "was not allowed to run")


class _Invocation(NamedTuple):
    """All that decides how a check runs. Checks with equal invocations can share a result."""

    command: str | None
    access: Access | None
    timeout: float | None

    @classmethod
    def of(cls, check: Check) -> "_Invocation":
        return cls(check.run, check.access, check.timeout)


@dataclass(frozen=True)
class CheckRunner:
    """Runs checks in one workspace, and records their results in one journal."""

    journal: Journal
    workspace: Workspace
    guard: Guard

    async def run(
        self, checks: Sequence[Check], *, baseline: bool = False, afresh: bool = False
    ) -> list[CheckFinished]:
        """Runs checks of the current plan in order, and returns the failures.

        A `baseline` run comes before the work. It reuses no earlier pass, and nor does `afresh`.
        """
        if not checks:
            return []
        fingerprint = await self.fingerprint()
        reusable = {} if baseline or afresh else self._earlier_passes()
        failures = []
        for check in checks:
            invocation = _Invocation.of(check)
            earlier = reusable.get(invocation)
            if earlier is not None and self._still_holds(earlier, fingerprint):
                result = self._reuse(earlier, check, baseline=baseline)
            else:
                approver = self.journal.state.plan_state.approved_by
                result = await self.run_one(check, baseline=baseline, approved=approver)
                reusable[invocation] = result
                # The command may have changed files.
                fingerprint = result.fingerprint or ""
            if not result.ok:
                failures.append(result)
        return failures

    def _earlier_passes(self) -> dict[_Invocation, CheckFinished]:
        passes = {}
        for progress in self.journal.state.plan_state.checks.values():
            if progress.result and progress.result.ok:
                passes[_Invocation.of(progress.check)] = progress.result
        return passes

    def _still_holds(self, result: CheckFinished, fingerprint: str) -> bool:
        return result.fingerprint == fingerprint and not self.workspace.checkpoints.off_reason

    def _reuse(self, earlier: CheckFinished, check: Check, *, baseline: bool) -> CheckFinished:
        """Records `earlier` as this check's result too, unless the check has that pass already."""
        if earlier.ok:
            last = self.journal.state.plan_state.checks[check.id].result
            if last and last.ok and last.fingerprint == earlier.fingerprint:
                return last
        start = CheckStarted(check=check.id, command=check.run or "", baseline=baseline)
        self.journal.record(start)
        return self.journal.record(earlier.model_copy(update={"check": check.id, "reused": True}))

    async def run_one(
        self, check: Check, *, baseline: bool = False, approved: Approver
    ) -> CheckFinished:
        """Runs a check that has a command. It need not be in the plan, and is never skipped."""
        assert check.run is not None
        self.journal.record(CheckStarted(check=check.id, command=check.run, baseline=baseline))
        capture = self.workspace.shell.capture(
            lambda text: self.journal.publish(Output(source=check.id, text=text))
        )

        def finish(status: ExitStatus, seconds: float, fingerprint: str | None) -> CheckFinished:
            capture.close()
            result = CheckFinished(
                check=check.id,
                ok=status.code == 0,
                exit_code=status.code,
                ending=clean(status.description),
                output=capture.text(),
                seconds=round(seconds, 3),
                baseline=baseline,
                # Only a run that reached its end has a fingerprint.
                interrupted=fingerprint is None,
                saved=capture.saved,
                fingerprint=fingerprint,
            )
            return self.journal.record(result)

        began = time.monotonic()
        try:
            status, seconds = await self._execute(check, capture, approved)
            fingerprint = await self.fingerprint()
        except BaseException as error:
            status = _SANDBOX_FAILED if isinstance(error, SandboxError) else _INTERRUPTED
            finish(status, time.monotonic() - began, fingerprint=None)
            raise
        return finish(status, seconds, fingerprint)

    async def _execute(
        self, check: Check, capture: Capture, approved: Approver
    ) -> tuple[ExitStatus, float]:
        """Returns how the command ended, and its seconds without any wait for permission."""
        command = self.journal.redactor.restore(check.run or "")
        try:
            confinement = await self.guard.permit_command(
                CallRef(check.id, "bash"), command, check.access, approved=approved
            )
        except ToolRefusal as refusal:
            capture.feed(str(refusal).encode())
            return _REFUSED, 0.0

        # What a check changes must be recorded, so that it can be undone.
        reads_only = analyse(command).reads_only
        recording = nullcontext() if reads_only else self.workspace.recorder.around_command(command)
        timeout = check.timeout or DEFAULT_TIMEOUT
        async with recording:
            began = time.monotonic()
            status = await self.workspace.run(command, confinement, capture.feed, timeout)
            seconds = time.monotonic() - began
        if status.code and (hint := denial_hint(capture.text(), confinement, agent_mode=True)):
            capture.feed(f"\n[{hint.strip()} A check's access is part of the plan.]".encode())
        return status, seconds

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
            elif confinement is None and not analyse(check.run).reads_only:
                unconfined.append(check.id)
        if unconfined:
            warnings.append(f"There is no sandbox for {', '.join(unconfined)}.")
        return warnings

    async def fingerprint(self) -> str:
        """Returns a hash that changes whenever a file that is known to matter does."""
        tree = await self.workspace.checkpoints.take() or ""
        return await asyncio.to_thread(_hash_files, tree, self._paths_beyond_checkpoint())

    def _paths_beyond_checkpoint(self) -> set[Path]:
        """Returns the files that matter though a checkpoint may leave them out.

        They are the very large ones, those that a check names, and those that were edited.
        """
        state = self.journal.state
        files = self.workspace.files
        paths = {files.root / path for path in self.workspace.checkpoints.too_large}
        for progress in state.plan_state.checks.values():
            named = named_paths(progress.check, self.workspace.folder)
            paths.update(files.root / path for path in named)
        paths.update(files.resolve(path) for path in state.changed_files)
        return paths

    async def flag_changed_files(self, tree: str | None) -> None:
        """Records which files that checks rest on were changed or deleted since the approval."""
        plan_state = self.journal.state.plan_state
        if tree is None or plan_state.base_tree is None or plan_state.plan is None:
            return
        changed = {}
        for change in await self.workspace.checkpoints.changes(plan_state.base_tree, tree):
            if change.before:
                changed[clean(change.path)] = "changed" if change.after else "deleted"
        flagged = flagged_files(plan_state.plan.checks, changed, self.workspace.folder)
        already_flagged = {
            check_id: progress.flagged
            for check_id, progress in plan_state.checks.items()
            if progress.flagged
        }
        if flagged != already_flagged:
            self.journal.record(ChecksFlagged(files=flagged))

    def describe(self, failures: Sequence[CheckFinished]) -> str:
        """Describes failures for the model. They share the room that one command's output has."""
        checks = self.journal.state.plan_state.checks
        descriptions = []
        for failure in failures:
            command = checks[failure.check].check.run
            share = self.workspace.shell.output_limit // len(failures)
            output = clip(failure.output, share + _EXTRA_OUTPUT_PER_FAILURE)
            descriptions.append(f"{failure.check} failed: `{command}` {failure.ending}.\n{output}")
        return "\n".join(descriptions)


def _hash_files(tree: str, paths: Iterable[Path]) -> str:
    """Hashes a checkpoint's id with these files. One that cannot be read counts as absent."""
    digest = hashlib.blake2b(tree.encode(), digest_size=_FINGERPRINT_BYTES)
    for path in sorted(paths):
        with suppress(OSError, ValueError):
            if path.is_file() and ".." not in path.parts:
                digest.update(os.fsencode(path) + _contents_or_stamp(path))
    return digest.hexdigest()


def _contents_or_stamp(path: Path) -> bytes:
    status = path.stat()
    if status.st_size > _LARGEST_HASHED_FILE:
        return f"{status.st_size} {status.st_mtime_ns}".encode()
    return path.read_bytes()

"""Runs a plan's checks. Only what happens here counts as proof."""

import asyncio
import hashlib
import os
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Final, Literal

from pilothouse.core.base.errors import SandboxError, ToolRefusal
from pilothouse.core.base.text import clean, clip
from pilothouse.core.plans.tampering import flagged_files, named_paths
from pilothouse.core.protocol.live import Output
from pilothouse.core.protocol.plans import Check, CheckFinished, ChecksFlagged, CheckStarted, Plan
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.denials import denial_hint
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.capture import Capture
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.workspace.guard import CallRef, Guard
from pilothouse.core.workspace.workspace import Workspace

Approver = Literal["person", "flag"] | None
DEFAULT_TIMEOUT: Final = 600.0
_LARGEST_HASHED: Final = 1 << 20


@dataclass(frozen=True)
class CheckRunner:
    journal: Journal
    workspace: Workspace
    guard: Guard

    async def run(
        self, checks: Sequence[Check], *, baseline: bool = False, afresh: bool = False
    ) -> list[CheckFinished]:
        """Returns the failures. Unless `afresh`, a pass on these very files is not repeated."""
        plan_state, results = self.journal.state.plan_state, list[CheckFinished]()
        now = await self.fingerprint() if checks else ""
        known = {
            _command(c.check): c.result
            for c in plan_state.checks.values()
            if c.result and c.result.ok and not (baseline or afresh)
        }
        for check in checks:
            earlier = known.get(_command(check))
            if earlier is None or earlier.fingerprint != now or self.workspace.checkpoints.problem:
                known[_command(check)] = result = await self.run_one(
                    check, baseline=baseline, approved=plan_state.approved_by
                )
                now = result.fingerprint or ""
            elif (
                earlier.ok and (own := plan_state.checks[check.id].result) and _passed_on(own, now)
            ):
                result = own
            else:
                copy = earlier.model_copy(update={"check": check.id, "reused": True})
                start = CheckStarted(check=check.id, command=check.run or "", baseline=baseline)
                self.journal.record(start)
                result = self.journal.record(copy)
            results.append(result)
        return [result for result in results if not result.ok]

    async def run_one(
        self, check: Check, *, baseline: bool = False, approved: Approver
    ) -> CheckFinished:
        assert check.run is not None
        journal, shell = self.journal, self.workspace.shell
        journal.record(CheckStarted(check=check.id, command=check.run, baseline=baseline))
        capture = shell.capture(lambda text: journal.publish(Output(source=check.id, text=text)))
        began, ending, fingerprint = time.monotonic(), None, None
        cut_short = ExitStatus(None, "was interrupted")
        try:
            ran, seconds = await self._execute(check, capture, approved)
            ending, fingerprint = ran, await self.fingerprint()
        except SandboxError:
            cut_short = ExitStatus(None, "did not run, because the sandbox could not start")
            raise
        finally:
            capture.close()
            if interrupted := ending is None:
                seconds = time.monotonic() - began
            ending = ending or cut_short
            finished = journal.record(
                CheckFinished(
                    check=check.id,
                    ok=ending.code == 0,
                    exit_code=ending.code,
                    ending=clean(ending.description),
                    output=capture.text(),
                    seconds=round(seconds, 3),
                    baseline=baseline,
                    interrupted=interrupted,
                    saved=capture.saved,
                    fingerprint=fingerprint,
                )
            )
        return finished

    async def _execute(
        self, check: Check, capture: Capture, approved: Approver
    ) -> tuple[ExitStatus, float]:
        workspace = self.workspace
        command, asking = self.journal.redactor.restore(check.run or ""), CallRef(check.id, "bash")
        try:
            confinement = await self.guard.permit_command(
                asking, command, check.access, approved=approved
            )
        except ToolRefusal as refusal:
            capture.feed(str(refusal).encode())
            return ExitStatus(None, "was not allowed to run"), 0.0
        async with (
            nullcontext() if analyse(command).reads_only else workspace.recorder.command(command)
        ):
            began, timeout = time.monotonic(), check.timeout or DEFAULT_TIMEOUT
            ending = await workspace.run(command, confinement, capture.feed, timeout)
            seconds = time.monotonic() - began
        if ending.code and (hint := denial_hint(capture.text(), confinement, agent_mode=True)):
            capture.feed(f"\n[{hint.strip()} A check's access is part of the plan.]".encode())
        return ending, seconds

    async def warnings(self, plan: Plan) -> list[str]:
        """What approving the plan would allow, beyond commands in the sandbox."""
        said, unconfined = [], []
        for check in plan.checks:
            if check.run:
                verdict, confinement = await self.guard.on_command(check.run, check.access)
                if verdict.effect != "allow" and not verdict.routine:
                    said.append(f"{check.id}: {verdict.reason}")
                elif check.access:
                    said.append(f"{check.id} runs with {check.access} access.")
                elif confinement is None and not analyse(check.run).reads_only:
                    unconfined.append(check.id)
        return said + [f"There is no sandbox for {', '.join(unconfined)}."] * bool(unconfined)

    async def fingerprint(self) -> str:
        """Stands for the tree, and for the files outside it that are known to matter: the very
        large, the edited, and those that a check names."""
        checkpoints, files, state = (
            self.workspace.checkpoints,
            self.workspace.files,
            self.journal.state,
        )
        tree = await checkpoints.take() or ""
        checks = (progress.check for progress in state.plan_state.checks.values())
        named = {path for check in checks for path in named_paths(check, self.workspace.folder)}
        paths = {files.root / path for path in named | checkpoints.too_large}
        paths |= {files.resolve(path) for path in state.changed_files}

        def digest() -> str:
            total = hashlib.blake2b(tree.encode(), digest_size=12)
            for path in sorted(paths):
                with suppress(OSError, ValueError):
                    if path.is_file() and ".." not in path.parts:
                        status = path.stat()
                        large = status.st_size > _LARGEST_HASHED
                        stamp = f"{status.st_size} {status.st_mtime_ns}".encode()
                        total.update(os.fsencode(path) + (stamp if large else path.read_bytes()))
            return total.hexdigest()

        return await asyncio.to_thread(digest)

    async def flag_changed_files(self, tree: str | None) -> None:
        plan_state = self.journal.state.plan_state
        if tree is None or plan_state.base_tree is None or plan_state.plan is None:
            return
        changed = {
            clean(change.path): "changed" if change.after else "deleted"
            for change in await self.workspace.checkpoints.changes(plan_state.base_tree, tree)
            if change.before
        }
        flagged = flagged_files(plan_state.plan.checks, changed, self.workspace.folder)
        if flagged != {
            id: check.flagged for id, check in plan_state.checks.items() if check.flagged
        }:
            self.journal.record(ChecksFlagged(files=flagged))

    def describe(self, failures: Sequence[CheckFinished]) -> str:
        checks, share = self.journal.state.plan_state.checks, self.workspace.shell.output_limit
        return "\n".join(
            f"{run.check} failed: `{checks[run.check].check.run}` {run.ending}.\n"
            + clip(run.output, share // len(failures) + 500)
            for run in failures
        )


def _passed_on(result: CheckFinished, fingerprint: str) -> bool:
    return result.ok and result.fingerprint == fingerprint


def _command(check: Check) -> tuple[object, ...]:
    return check.run, check.access, check.timeout

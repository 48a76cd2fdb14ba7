"""Runs one check on other versions of the tree, in views that never touch the user's files.

A view may differ from the real tree in ways that make tests fail, and such a failure would pass for
proof. So a *control* runs the final files in a view, and must agree with the real run. With a
fallback it comes first. With an overlay it is needed only if no run in a view was green.
"""

import asyncio
import hashlib
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Final

from pilothouse.core.base.errors import SandboxError
from pilothouse.core.base.text import one_line
from pilothouse.core.checks.change import TreeChange
from pilothouse.core.checks.execution import Sink, junit_results, run_and_read
from pilothouse.core.checks.runner import DEFAULT_TIMEOUT, CheckRunner, invocation_of
from pilothouse.core.proof.dropped_packages import dropped_package
from pilothouse.core.proof.evidence import Evidence, Run
from pilothouse.core.proof.judges import BeforeAndAfter, SplitChange, split_change
from pilothouse.core.protocol.entries import Starting
from pilothouse.core.protocol.plans import Check
from pilothouse.core.protocol.proof import Comparing, SideRun
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.workspace.views import Swap, Swaps, ViewError, best_method, open_view

_RUNS_CACHED: Final = 32
_SLOWEST_FACTOR: Final = 10
"""Old code may hang where new code does not. It gets this many times as long, or a minute."""
_LEAST_TIMEOUT: Final = 60.0
_LARGEST_FILE_READ: Final = 1 << 20

SideRunCache = dict[str, tuple[Run, bool]]
"""Each run, and whether it may have seen the real tree, by a digest of all that it rests on."""


class SideRunner:
    """Adds side runs to the evidence of one check."""

    def __init__(
        self,
        runner: CheckRunner,
        cache: SideRunCache,
        check: Check,
        change: TreeChange,
        seconds: float,
    ) -> None:
        """`seconds` is how long the check took on the final files."""
        self._runner = runner
        self._workspace = runner.workspace
        self._cache = cache
        self._check = check
        self._command = runner.journal.redactor.restore(check.run or "")
        self._change = change
        self._timeout = min(
            check.timeout or DEFAULT_TIMEOUT, max(_LEAST_TIMEOUT, seconds * _SLOWEST_FACTOR)
        )
        self._runs_in_views: list[Run] = []
        self._split = SplitChange((), (), {}, {})
        self._files = [
            BeforeAndAfter(file.path, _data_of(file.old), _data_of(file.new))
            for file in change.files
        ]

    async def describe_change(self, evidence: Evidence) -> Evidence:
        """Comes first. It says which kinds of file changed, as this check sees them."""
        self._split = await asyncio.to_thread(
            split_change, self._files, self._command, self._workspace.folder, self._read
        )
        redact = self._runner.journal.redactor.redact
        judges = set(self._split.judges)
        return replace(
            evidence,
            work_changed=bool(self._split.work),
            judges_changed=bool(judges),
            ignored_files=self._change.ignored_files,
            not_compared=self._change.unknown,
            judge_diffs={
                file.diff.path: redact(file.diff.diff)
                for file in self._change.files
                if file.path in judges
            },
        )

    async def add(self, evidence: Evidence, kind: SideRun, summary: str) -> Evidence:
        """Returns the evidence with that run, or with the reason why it could not be made."""
        if evidence.not_compared:
            return evidence
        try:
            # With swaps, the run on the final files was itself in a view.
            has_control = "control" in evidence.side_runs or self._runner.swaps
            if not has_control and not await self._has_overlay():
                evidence = await self._add_control(evidence, summary)
            if evidence.not_compared:
                return evidence
            return await self._add_run(evidence, kind, summary)
        except (ViewError, SandboxError) as error:
            return replace(evidence, not_compared=one_line(str(error), 200).rstrip("."))

    async def vouch_for_views(self, evidence: Evidence, summary: str) -> Evidence:
        """Comes last. It makes the control if the failures so far could be the views' fault."""
        runs = self._runs_in_views
        if not runs or any(run.is_green or run.agrees_with(evidence.after) for run in runs):
            return evidence
        try:
            return await self._add_control(evidence, summary)
        except (ViewError, SandboxError) as error:
            return replace(evidence, side_runs={}, not_compared=one_line(str(error), 200))

    async def _has_overlay(self) -> bool:
        _, confinement = await self._runner.guard.judge_command(self._command, self._check.access)
        return await best_method(self._workspace, confinement) == "overlay"

    async def _add_control(self, evidence: Evidence, summary: str) -> Evidence:
        evidence = await self._add_run(evidence, "control", summary)
        if evidence.side_runs["control"].agrees_with(evidence.after):
            return evidence
        self._runs_in_views.clear()
        reason = "in a copy of the tree it does not give the same result as in the tree itself"
        return replace(evidence, side_runs={}, not_compared=reason)

    async def _add_run(self, evidence: Evidence, kind: SideRun, summary: str) -> Evidence:
        swaps = self._swaps_for(kind)
        key = await self._cache_key(swaps)
        if key not in self._cache:
            self._runner.journal.record_intent(
                Starting(work="side_run", subject=self._check.run or "")
            )
            self._runner.journal.publish(Comparing(check=self._check.id, run=kind, summary=summary))
            outcome = await self._run_in_view(swaps)
            if await self._cache_key(swaps) != key:
                raise ViewError("files changed while it ran")
            if len(self._cache) >= _RUNS_CACHED:
                del self._cache[next(iter(self._cache))]
            self._cache[key] = outcome
        run, may_see_real_tree = self._cache[key]
        has_old_judges = kind in ("before", "original_tests")
        if has_old_judges and (package := dropped_package(self._files, run.output)):
            raise ViewError(f"the old version needs {package}, which the change removes")
        self._runs_in_views.append(run)
        return replace(
            evidence,
            side_runs={**evidence.side_runs, kind: run},
            may_see_real_tree=may_see_real_tree,
        )

    async def _run_in_view(self, swaps: Swaps) -> tuple[Run, bool]:
        workspace = self._workspace
        # The command was allowed on the new files, so the person is not asked again for the old.
        verdict, confinement = await self._runner.guard.judge_command(
            self._command, self._check.access
        )
        if verdict.effect == "deny":
            raise ViewError(verdict.reason)
        swaps = {**self._runner.swaps, **swaps}
        if workspace.junit_file:
            swaps = {**swaps, workspace.junit_file: None}
        method = await best_method(workspace, confinement)
        async with open_view(workspace, swaps, confinement, method) as view:

            async def execute(command: str, sink: Sink, env: Mapping[str, str]) -> ExitStatus:
                return await view.run(command, sink, self._timeout, env)

            with closing(workspace.shell.capture()) as capture:
                status, results = await run_and_read(
                    execute, self._command, workspace, capture.feed
                )
            if workspace.junit_file:
                results = junit_results(view.read(workspace.junit_file)) or results
            run = Run(status.code, results, capture.text(), status.description)
            return run, view.may_see_real_tree

    def _swaps_for(self, kind: SideRun) -> Swaps:
        match kind:
            case "control":
                return {}
            case "before":
                return {file.path: file.old for file in self._change.files}
            case "original_tests":
                return self._with_modes(self._split.original_tests)
            case "without_change":
                return self._with_modes(self._split.without_change)
            case "without_ignored":
                return dict.fromkeys(self._change.ignored_files)

    def _with_modes(self, contents: Mapping[str, bytes | None]) -> Swaps:
        versions = {file.path: file for file in self._change.files}
        swaps: dict[str, Swap | None] = {}
        for path, data in contents.items():
            like = versions[path].old or versions[path].new or Swap(b"")
            swaps[path] = None if data is None else replace(like, data=data)
        return swaps

    async def _cache_key(self, swaps: Swaps) -> str:
        writes = self._runner.journal.state.proof.writes
        basis = (self._workspace.files.cwd, invocation_of(self._check), writes)
        digest = hashlib.blake2b(f"{basis} {await self._runner.fingerprint()}".encode())
        for path in sorted(swaps):
            digest.update(repr(path).encode())
            if swap := swaps[path]:
                digest.update(f"{len(swap.data)} {swap.executable} {swap.is_link}".encode())
                digest.update(swap.data)
        return digest.hexdigest()

    def _read(self, path: str) -> bytes | None:
        if path in self._runner.swaps:
            return _data_of(self._runner.swaps[path])
        file = self._workspace.files.root / path
        try:
            is_small_file = file.is_file() and file.stat().st_size <= _LARGEST_FILE_READ
            return file.read_bytes() if is_small_file else None
        except (OSError, ValueError):
            return None


def _data_of(swap: Swap | None) -> bytes | None:
    return swap.data if swap else None

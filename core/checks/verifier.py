"""The one verifier: it makes the runs that a verdict needs, for every kind of work.

1. Each check runs on the final files, unless a run of the same command on the same files is known.
   That may be the model's own.
2. A check that fails is compared with the old tree only where an old failure would be forgiven.
3. If none is failing, each gets the side runs that `proof/evidence.py` asks for.

`proof/verdict.py` then gives the verdict. It can be had at any moment, from what is known by then.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Final

from pilothouse.core.base.text import clip
from pilothouse.core.checks.change import TreeChange
from pilothouse.core.checks.execution import count_results, run_of_call, run_of_check
from pilothouse.core.checks.runner import CheckRunner, invocation_of
from pilothouse.core.checks.side_runs import SideRunCache, SideRunner
from pilothouse.core.proof.commands import is_plain_test_run, only_reads_text, runs_tests
from pilothouse.core.proof.evidence import Evidence, Run, next_side_run
from pilothouse.core.proof.intent import RequestIntent
from pilothouse.core.proof.rules import FORGIVES_OLD_FAILURES, assess, assess_final_run
from pilothouse.core.proof.verdict import Case, Judgement, judge, summary_so_far
from pilothouse.core.protocol.entries import ToolFinished
from pilothouse.core.protocol.plans import Check, CheckFinished
from pilothouse.core.protocol.proof import NO_TEST_RAN, Caution, CheckedBy, CheckSource, Comparing
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.session.proof_state import CommandRun, UserRequest
from pilothouse.core.workspace.guard import Approver

_OPTIONAL_SOURCES: Final = ("project", "model", "earlier", "session")
"""If such a check may not run, the work is unchecked. Any other then fails."""


@dataclass(frozen=True)
class Obligation:
    """A check that the work must pass, and on whose word it runs."""

    check: Check
    source: CheckSource
    approved: Approver


@dataclass
class _Progress:
    """One obligation, from the moment that it has a run on the final files."""

    obligation: Obligation
    evidence: Evidence
    result: CheckFinished | ToolFinished
    is_compared: bool = False

    @property
    def is_models_run(self) -> bool:
        return isinstance(self.result, ToolFinished)

    @property
    def report(self) -> CheckedBy:
        results = self.evidence.after.results
        return CheckedBy(
            id=self.obligation.check.id,
            command=self.evidence.command,
            source=self.obligation.source,
            ok=self.evidence.after.is_green,
            tests=count_results(results) if results else None,
            seconds=self.result.seconds,
        )


class Verification:
    """The work towards one verdict."""

    def __init__(
        self,
        runner: CheckRunner,
        change: TreeChange,
        intent: RequestIntent,
        *,
        request: UserRequest | None = None,
        cache: SideRunCache | None = None,
        cautions: Sequence[Caution] = (),
    ) -> None:
        """`request` has the earlier runs that may stand in for new ones."""
        self._runner = runner
        self._change = change
        self._intent = intent
        self._request = request or UserRequest()
        self._cache = {} if cache is None else cache
        self._cautions = cautions
        self._progress: list[_Progress] = []
        self._final_runs_are_made = False
        self._why_unchecked = NO_TEST_RAN

    async def run(self, obligations: Sequence[Obligation], *, afresh: bool = False) -> Judgement:
        """With `afresh`, no earlier run on the final files stands in. Raises `SandboxError`."""
        self._progress = []
        for obligation in _without_repeats(obligations):
            if progress := await self._run_on_final_files(obligation, afresh=afresh):
                self._progress.append(progress)
        self._final_runs_are_made = True
        try:
            await self._compare_all()
        finally:
            self._runner.journal.publish(Comparing())
        return self.judgement()

    def take_failure(self, obligation: Obligation, result: CheckFinished) -> None:
        """For a verdict with no new runs: takes a run that failed on the final files."""
        self._progress.append(self._start_progress(obligation, result, run_of_check(result)))

    def judgement(self, cut_short: str = "") -> Judgement:
        """`cut_short` says why `run` did not get to its end, if it did not."""
        progress = self._progress
        if not self._final_runs_are_made:  # A pass says too little while others have not run.
            progress = [one for one in progress if not one.evidence.after.is_green]
        evidence = [
            replace(one.evidence, not_compared=cut_short)
            if cut_short and self._final_runs_are_made and not one.is_compared
            else one.evidence
            for one in progress
        ]
        case = Case(
            files=self._change.counts,
            evidence=evidence,
            checks=[one.report for one in progress],
            intent=self._intent,
            cautions=self._cautions,
            why_unchecked=cut_short or self._why_unchecked,
        )
        return judge(case)

    @property
    def model_saw_every_failure(self) -> bool:
        failed = [one for one in self._progress if not one.evidence.after.is_green]
        return all(one.is_models_run or one.obligation.source == "agent" for one in failed)

    def output_of_failure(self, room: int) -> str:
        """Returns what the first check that failed printed, for the model."""
        for one in self._progress:
            if assess_final_run(one.evidence, self._intent).is_failing:
                return clip(one.evidence.after.output, room)
        return ""

    async def _run_on_final_files(
        self, obligation: Obligation, *, afresh: bool
    ) -> _Progress | None:
        check = obligation.check
        result = None
        if not afresh:
            if models_run := await self._usable_run_of_model(obligation):
                return models_run
            if self._runner.result_since_last_write(check):
                result = self._runner.earlier_result(check, await self._runner.fingerprint())
        if result is None:
            result = await self._runner.run_one(check, approved=obligation.approved)
        if result.refused and obligation.source in _OPTIONAL_SOURCES:
            self._why_unchecked = "the check was not allowed to run"
            return None
        return self._start_progress(obligation, result, run_of_check(result))

    async def _usable_run_of_model(self, obligation: Obligation) -> _Progress | None:
        workspace = self._runner.workspace
        if workspace.junit_file or workspace.checkpoints.off_reason:
            return None
        for run in reversed(self._request.runs):
            result = run.result
            if not self._runner.journal.state.proof.still_holds(run):
                break
            if _is_run_of(obligation.check, run) and isinstance(result, ToolFinished):
                if result.exit_code is None or not is_plain_test_run(run.invocation.command):
                    break
                after = await asyncio.to_thread(run_of_call, result)
                # With no results, the engine's own way of running it may get some.
                if after.results and not _counts_packages(after):
                    return self._start_progress(obligation, result, after)
                break
        return None

    def _start_progress(
        self, obligation: Obligation, result: CheckFinished | ToolFinished, after: Run
    ) -> _Progress:
        command = obligation.check.run or ""
        evidence = Evidence(
            command=command,
            source=obligation.source,
            after=after,
            was_flaky=self._failed_on_these_files(obligation.check),
            only_reads_text=only_reads_text(command),
            # Until the change is split, nothing may pass for a run on the old files.
            work_changed=not self._change.is_empty,
        )
        if use := self._request.agent_checks.get(command):
            evidence = replace(
                evidence,
                bent_by_subagent=use.objection,
                changed_since_subagent=use.version != self._runner.journal.state.proof.version,
            )
        return _Progress(obligation, evidence, result)

    def _failed_on_these_files(self, check: Check) -> bool:
        version = self._runner.journal.state.proof.version
        for run in reversed(self._request.runs):
            command = run.invocation.command
            if run.version != version:
                return False
            if _is_run_of(check, run):
                if run.result.exit_code and not run.result.ok:
                    return True
            elif isinstance(run.result, ToolFinished) and not _leaves_all_as_it_is(command):
                return False  # It may have installed what was missing.
        return False

    async def _compare_all(self) -> None:
        side_runners = []
        for progress in self._progress:
            side_runners.append(await self._tell_old_failures_from_new(progress))
        if any(assess_final_run(one.evidence, self._intent).is_failing for one in self._progress):
            return
        for progress, side_runner in zip(self._progress, side_runners, strict=True):
            evidence = progress.evidence
            if evidence.is_out_of_date or assess_final_run(evidence, self._intent).passed:
                await self._compare(progress, side_runner)
            progress.is_compared = True

    async def _tell_old_failures_from_new(self, progress: _Progress) -> SideRunner:
        check = progress.obligation.check
        seconds = progress.result.seconds
        side_runner = SideRunner(self._runner, self._cache, check, self._change, seconds)
        evidence = await side_runner.describe_change(progress.evidence)
        if baseline := self._usable_baseline(check):
            evidence = replace(evidence, side_runs={"before": baseline})
        progress.evidence = evidence

        may_be_forgiven = evidence.source in FORGIVES_OLD_FAILURES
        may_be_news = evidence.source == "model" and not progress.is_models_run
        is_failing = bool(assess_final_run(evidence, self._intent).red)
        if is_failing and evidence.before is None and (may_be_forgiven or may_be_news):
            progress.evidence = await side_runner.add(evidence, "before", self._summary)
        return side_runner

    def _usable_baseline(self, check: Check) -> Run | None:
        """One that failed with no test's name may only have lacked a package, now installed."""
        entry = self._request.baselines.get(invocation_of(check))
        run = run_of_check(entry) if entry else None
        return run if run and (run.is_green or run.failures) and not run.load_errors else None

    async def _compare(self, progress: _Progress, side_runner: SideRunner) -> None:
        while kind := next_side_run(progress.evidence):
            progress.evidence = await side_runner.add(progress.evidence, kind, self._summary)
        progress.evidence = await side_runner.vouch_for_views(progress.evidence, self._summary)
        if progress.is_models_run and assess(progress.evidence, self._intent).bent:
            # The model's run named no passing test, so the doubt may come from that alone.
            obligation = progress.obligation
            result = await self._runner.run_one(obligation.check, approved=obligation.approved)
            if not result.refused:
                progress.result = result
                progress.evidence = replace(progress.evidence, after=run_of_check(result))

    @property
    def _summary(self) -> str:
        return summary_so_far(self._change.counts, [one.report for one in self._progress])


def _without_repeats(obligations: Sequence[Obligation]) -> list[Obligation]:
    """Of those with the same command, the first counts."""
    by_command: dict[str | None, Obligation] = {}
    for obligation in obligations:
        by_command.setdefault(obligation.check.run, obligation)
    return list(by_command.values())


def _is_run_of(check: Check, run: CommandRun) -> bool:
    def words(command: str) -> list[str]:
        return [word for word in command.split() if word != "2>&1"]

    same_command = words(run.invocation.command) == words(check.run or "")
    return same_command and run.invocation.access == check.access


def _counts_packages(run: Run) -> bool:
    """Without -v, go gives no count of tests, so such a run cannot be compared with another."""
    names_every_pass = run.results is not None and run.results.names_every_pass
    return not names_every_pass and any(
        line.startswith("ok  \t") for line in run.output.splitlines()
    )


def _leaves_all_as_it_is(command: str) -> bool:
    return analyse(command).reads_only or (runs_tests(command) and is_plain_test_run(command))

"""Gets the verdict on the main agent's present request, and says what it means for the turn.

The work must pass all of these that exist: the plan's checks, a goal's or a workflow's, the
project's check, and any check that a sub-agent failed. With none of them, the engine falls back on
the model's last test command. A test that the model saw fail counts in every case.
"""

import asyncio
from collections.abc import Sequence

from pilothouse.core.base.text import one_line
from pilothouse.core.checks import obligations
from pilothouse.core.checks.change import TreeChange, agent_change
from pilothouse.core.checks.verifier import Obligation, Verification
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.proof.verdict import Judgement
from pilothouse.core.protocol.plans import CheckFinished
from pilothouse.core.protocol.proof import CheckSource, Proof, Verified
from pilothouse.core.session.proof_state import UserRequest


class RequestVerifier:
    """The verification of all that the agent has changed for one request."""

    def __init__(self, runtime: Runtime, request: UserRequest, change: TreeChange) -> None:
        self.change = change
        self._runtime = runtime
        self._request = request
        plan_state = runtime.state.plan_state
        self.verification = Verification(
            runtime.check_runner,
            change,
            obligations.intent_of(request, plan_state),
            request=request,
            cache=runtime.shared.side_runs,
            cautions=obligations.unchecked_tasks(plan_state),
        )

    @classmethod
    async def open(cls, runtime: Runtime, request: UserRequest | None = None) -> "RequestVerifier":
        request = request or runtime.state.proof.request
        await runtime.workspace.recorder.flush()
        work = runtime.state.file_changes.not_undone
        of_request = [piece for piece in work if piece.turn >= request.first_turn]
        change = await agent_change(runtime.workspace, of_request, since=request.started_at)
        return cls(runtime, request, change)

    async def run(
        self, own_checks: Sequence[Obligation] | None = None, *, afresh: bool = False
    ) -> Judgement | None:
        """Logs the verdict and returns it, unless nothing changed and there is nothing to run.

        A goal or a workflow gives `own_checks`, even if it has none.
        """
        chosen = await asyncio.to_thread(self._choose_checks, own_checks, afresh=afresh)
        if self.change.is_empty and not chosen:
            return None
        judgement = await self.verification.run(chosen, afresh=afresh)
        self._runtime.journal.record(Verified(proof=judgement.proof))
        return judgement

    def record_as_it_stands(self, why_cut_short: str) -> Proof | None:
        """Logs the verdict on what is known without another run."""
        proof = self.verification.judgement(why_cut_short).proof
        if self.change.is_empty and not proof.checks:
            return None
        return self._runtime.journal.record(Verified(proof=proof)).proof

    def take_failures_on_final_files(self) -> None:
        state = self._runtime.state
        for invocation, run in state.proof.check_runs.items():
            result = run.result
            assert isinstance(result, CheckFinished)
            is_current = run.version == state.proof.version and result.id > self._request.first_turn
            if is_current and not (result.ok or result.baseline or result.refused):
                check = obligations.check_for(result.check, invocation.command, invocation.access)
                source: CheckSource = "plan" if result.check in state.plan_state.checks else "goal"
                self.verification.take_failure(Obligation(check, source, None), result)

    def _choose_checks(
        self, own_checks: Sequence[Obligation] | None, *, afresh: bool
    ) -> list[Obligation]:
        runtime = self._runtime
        request = self._request
        plan_state = runtime.state.plan_state
        project_check = runtime.shared.project_check
        files = runtime.workspace.files
        chosen = [*obligations.of_plan(plan_state), *(own_checks or ())]
        failed_for_subagents = obligations.of_subagents(request, passed=False)
        is_asked_for = afresh or runtime.settings.require is not None
        if self.change.is_empty or (self.change.is_prose_only and not is_asked_for):
            return chosen + failed_for_subagents

        ends_long_work = plan_state.active or own_checks is not None
        if ends_long_work or is_asked_for or not project_check.plans_only:
            chosen += project_check.obligations()
        if not chosen:
            older_runs = runtime.state.proof.older_runs
            fallback = obligations.of_last_test_command(request, older_runs, files)
            fallback += obligations.of_subagents(request, passed=True)
            # What is too slow for every turn is not run for being the model's last command either.
            chosen = [one for one in fallback if not self._is_slow_and_outdated(one)]
        return chosen + failed_for_subagents + obligations.of_failures_seen(request, files)

    def _is_slow_and_outdated(self, obligation: Obligation) -> bool:
        if obligation.check.run not in self._runtime.shared.project_check.commands:
            return False
        runs = obligations.test_commands(self._request.runs, self._runtime.workspace.files)
        run = runs.get(obligation.check.run)
        return run is None or not self._runtime.state.proof.still_holds(run)


async def verify_request(
    runtime: Runtime, own_checks: Sequence[Obligation] | None = None
) -> Judgement | None:
    """For work that has no model to send back. It starts again if the time limit is raised."""

    async def attempt() -> Judgement | None:
        verifier = await RequestVerifier.open(runtime)
        return await verifier.run(own_checks)

    return await runtime.budget.timed_with_restarts(attempt)


async def record_closing_verdict(runtime: Runtime) -> None:
    """For a turn that ends early. It runs nothing, so a verdict is `failing` or `unchecked`."""
    verifier = await RequestVerifier.open(runtime)
    verifier.take_failures_on_final_files()
    verifier.record_as_it_stands("the turn ended before its checks")


def shortfall(runtime: Runtime, proof: Proof | None, *, is_binding: bool) -> str:
    """Returns why the verdict leaves the run unfinished, if it does.

    `is_binding` is for a plan, a goal or a workflow. A project check binds too.
    """
    if proof is None:
        return ""
    is_binding = is_binding or any(check.source == "project" for check in proof.checks)
    if proof.verdict == "failing" and is_binding:
        return one_line(" ".join(proof.reasons), 400)
    required = runtime.settings.require
    if required and proof.file_count and not proof.reaches(required):
        return f"The verdict is {proof.verdict}, and {required} is required."
    return ""

"""Judges what a sub-agent did, by what the engine can see for itself."""

from functools import partial

from pilothouse.core.checks.change import agent_change
from pilothouse.core.checks.obligations import intent_of
from pilothouse.core.checks.verifier import Obligation, Verification
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.agents import Cause
from pilothouse.core.protocol.entries import Result
from pilothouse.core.protocol.plans import CheckFinished
from pilothouse.core.protocol.replies import ProviderFailure
from pilothouse.core.session.state import State


class TaskFailed(Exception):
    """A sub-agent's task did not succeed."""

    def __init__(
        self, cause: Cause, reason: str, provider_failure: ProviderFailure | None = None
    ) -> None:
        super().__init__(reason)
        self.cause = cause
        self.reason = reason
        self.provider_failure = provider_failure


def require_hand_off(result: Result, state: State) -> None:
    """Raises `TaskFailed` unless the sub-agent's turn ended with an answer."""
    if result.status == "done":
        if not result.text.strip():
            raise TaskFailed("empty", "It gave no answer.")
    elif result.status == "over_budget":
        raise TaskFailed(
            "died" if state.facts.last_call_was_interrupted else "budget", result.reason
        )
    elif result.provider_failure == "empty":
        raise TaskFailed("empty", result.reason)
    elif result.provider_failure:
        raise TaskFailed("provider", result.reason, result.provider_failure)
    else:
        raise TaskFailed("stuck" if result.status == "unfinished" else "died", result.reason)


async def run_check(runtime: Runtime, obligation: Obligation) -> CheckFinished:
    run = partial(runtime.check_runner.run_one, obligation.check, approved=obligation.approved)
    return await runtime.budget.timed_with_restarts(run)


async def mark_tree(runtime: Runtime) -> int:
    """Returns a place in the log of the tree's changes, for `require_check_to_hold`."""
    recorder = runtime.workspace.recorder
    await recorder.flush()
    return len(recorder.log.changes)


async def require_check_to_hold(runtime: Runtime, obligation: Obligation, mark: int) -> None:
    """Raises `TaskFailed` unless the check passes, and no test was bent for it since `mark`."""
    result = await run_check(runtime, obligation)
    if not result.ok:
        output = result.output[-1000:]
        raise TaskFailed("check", f"`{obligation.check.run}` {result.ending}.\n{output}".strip())

    workspace = runtime.workspace
    session = runtime.shared.pool.journal.state
    verification = Verification(
        runtime.check_runner,
        await agent_change(workspace, workspace.recorder.log.changes[mark:]),
        intent_of(session.proof.request, session.plan_state),
        cache=runtime.shared.side_runs,
    )
    judgement = await runtime.budget.timed_with_restarts(partial(verification.run, [obligation]))
    if judgement.proof.verdict == "failing":
        raise TaskFailed("check", " ".join(judgement.proof.reasons))

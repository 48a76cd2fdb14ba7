"""Judges what a sub-agent did, by what the engine can see for itself."""

from functools import partial
from typing import Literal

from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.agents import Cause
from pilothouse.core.protocol.entries import Result
from pilothouse.core.protocol.plans import Check, CheckFinished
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


async def run_check(
    runtime: Runtime, check: Check, approved: Literal["person"] | None = None
) -> CheckFinished:
    run = partial(runtime.check_runner.run_one, check, approved=approved)
    return await runtime.budget.timed_with_restarts(run)

"""Runs one turn at a time in the background, and sees that each gets its result."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Final

from pilothouse.core.base.cancellation import cancel_once
from pilothouse.core.base.debug_log import report_bug
from pilothouse.core.base.errors import HaltError, UserError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean_json
from pilothouse.core.loop.ending import TurnOutcome, end_turn
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.stop_decisions import Fail
from pilothouse.core.loop.stop_gate import OpenPlanGate
from pilothouse.core.loop.turn import run_turn
from pilothouse.core.protocol.commands import Command, Submit
from pilothouse.core.protocol.entries import Result, TurnStarted
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.session.command_replies import Work, run_and_reply
from pilothouse.core.session.turn_over import TurnOver

_CHECKPOINT_DELAY: Final = 0.1
"""So that a turn's first request does not have to share the processor with git."""

_logger = logging.getLogger(__name__)


async def run_as_turn(runtime: Runtime, work: Work, command: Command | None = None) -> Result:
    """Runs `work` between a `TurnStarted` and a `Result`, which it gets however it ends."""
    fields = clean_json(command.model_dump(exclude={"ticket"})) if command else None
    runtime.journal.record(TurnStarted(command=fields))
    return await _finish_turn(runtime, work)


async def _finish_turn(runtime: Runtime, work: Work) -> Result:
    runtime.budget.begin_turn()
    runtime.window.begin_turn()
    began = time.monotonic()
    outcome = TurnOutcome("interrupted")
    try:
        try:
            outcome = await _outcome_of(runtime, work)
        finally:
            await runtime.subagents.stop_all()
        if _lacks_verdict(runtime, outcome):
            from pilothouse.core.loop.proving import record_closing_verdict  # Slow to load.

            with suppress(HaltError):  # The result will give it as the reason.
                await record_closing_verdict(runtime)
    finally:
        runtime.budget.end_turn()
        result = end_turn(runtime.journal, outcome)
        _logger.debug("Turn %s after %.3f s", result.status, time.monotonic() - began)
    return result


def _lacks_verdict(runtime: Runtime, outcome: TurnOutcome) -> bool:
    proof_state = runtime.state.proof
    if runtime.lineage or proof_state.of_this_turn or not runtime.journal.has_its_folder:
        return False
    skipped_the_gate = outcome.status != "done" or not runtime.may_change
    return skipped_the_gate and (proof_state.turn_changed_files or proof_state.turn_ran_checks)


async def _outcome_of(runtime: Runtime, work: Work) -> TurnOutcome:
    try:
        await work()
    except TurnOver as turn_over:
        resource = runtime.budget.denied_resource if turn_over.status == "over_budget" else None
        return TurnOutcome(turn_over.status, turn_over.reason, ran_out_of=resource)
    except ProviderError as error:
        return TurnOutcome("failed", str(error), error.kind)
    except UserError as error:
        return TurnOutcome("failed", str(error))
    except Exception as error:  # noqa: BLE001  The turn must still get its result.
        return TurnOutcome("failed", report_bug(error, "a turn"))
    # Work with no model in it, such as /verify, has passed no stop gate yet.
    decision = await OpenPlanGate(runtime.journal, attended=runtime.questions.attended).decide()
    if isinstance(decision, Fail):
        return TurnOutcome(decision.status, decision.reason)
    return TurnOutcome("done")


class TurnRunner:
    """The main agent's one background task. Starting new work interrupts the old."""

    def __init__(
        self, runtime: Runtime, *, before_turn: Work, after_turns: Callable[[], None]
    ) -> None:
        self._runtime = runtime
        self._before_turn = before_turn
        self._after_turns = after_turns
        self._supervisor = Supervisor(runtime.journal.notify_error)
        self._task: asyncio.Task[object] | None = None

    @property
    def busy(self) -> bool:
        return self._runtime.state.in_turn

    def require_idle(self) -> None:
        if self.busy:
            raise UserError("A turn is running. Wait for its end, or press Esc first.")

    async def start(
        self, work: Work, afterwards: Work | None = None, *, command: Command | None = None
    ) -> None:
        """Runs `work` as a turn, then each follow-up, then `afterwards`, which is no turn.

        `command` is logged for `engine/takeover.py`. Without one, that lets the model go on.
        """
        turn = partial(run_as_turn, self._runtime, self._prepared(work), command)
        await self._replace_task(partial(self._run_turns, turn, afterwards))

    async def take_up(self, work: Work) -> None:
        """Runs `work` as the rest of the turn that a dead engine left open, then each follow-up."""
        turn = partial(_finish_turn, self._runtime, self._prepared(work))
        await self._replace_task(partial(self._run_turns, turn, None))

    async def take_up_follow_ups(self) -> None:
        await self._replace_task(partial(self._run_turns, self._run_follow_up, None))

    async def start_between_turns(self, work: Work) -> None:
        """For work that is no turn, such as an undo. It gives way to the next turn."""
        await self._replace_task(partial(run_and_reply, self._runtime.journal, work))

    async def interrupt(self) -> None:
        if self._task and not self._task.done():
            cancel_once(self._task)
            await asyncio.wait([self._task])

    async def _replace_task(self, work: Work) -> None:
        async def run() -> None:
            await work()

        await self.interrupt()
        self._task = self._supervisor.start(run(), "a turn")
        # A task that is cancelled before its first line never reaches its clean-up.
        await asyncio.sleep(0)

    async def _run_turns(self, first_turn: Work, afterwards: Work | None) -> None:
        runtime = self._runtime
        asyncio.get_running_loop().call_later(_CHECKPOINT_DELAY, self._take_checkpoint)
        try:
            await first_turn()
            while runtime.state.follow_ups:
                await self._run_follow_up()
        finally:
            self._after_turns()
        if afterwards:
            await afterwards()

    async def _run_follow_up(self) -> None:
        text = self._runtime.state.follow_ups[0]
        work = self._prepared(partial(run_turn, self._runtime, text))
        await run_as_turn(self._runtime, work, Submit(text=text))

    def _prepared(self, work: Work) -> Work:
        async def prepare_and_work() -> None:
            await self._before_turn()
            await work()

        return prepare_and_work

    def _take_checkpoint(self) -> None:
        if self.busy:
            self._runtime.workspace.recorder.checkpoint_in_background()

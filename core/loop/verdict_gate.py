"""The stop gate that has the turn's changes verified, and acts on the verdict.

- The model's reply is already on the screen. A message from the person cuts the runs short, and the
  turn goes on with it. Esc skips them, and in a turn with no plan that still counts as done.
- Under a plan or a project check, `failing` sends the model back while it keeps changing files.
  Then the person decides, or the run is unfinished.
- Otherwise the model is sent back once, and only for something that it has not seen. The turn keeps
  its status, and the verdict tells.
- A test that was written to fail never sends the model back.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Final

from pilothouse.core.base.errors import SandboxError
from pilothouse.core.loop.budget import OutOfTime
from pilothouse.core.loop.check_offer import offer_project_check, offer_to_keep_slow_check_for_plans
from pilothouse.core.loop.plan.progress import close_if_proved
from pilothouse.core.loop.proving import RequestVerifier, shortfall
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.stop_decisions import Decision, Fail, Pass, SendBack
from pilothouse.core.prompts.loader import note
from pilothouse.core.proof.verdict import Judgement
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.proof import Proof, TestsExcused
from pilothouse.core.protocol.questions import FailingQuestion
from pilothouse.core.session.journal import Journal

MOST_SEND_BACKS: Final = 3


class VerdictGate:
    """Gives the main agent's turn its verdict. `ChangesGate` asks it, once a verdict is due."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._journal = runtime.journal
        self._send_backs = 0
        self._version_sent_back: int | None = None

    async def decide(self) -> Decision:
        verifier = await RequestVerifier.open(self._runtime)
        try:
            async with _until_a_message(self._journal):
                judgement = await self._verify(verifier)
        except TimeoutError:
            return SendBack()
        except (asyncio.CancelledError, OutOfTime, SandboxError) as error:
            if not self._may_end_unverified(error):
                raise
            verifier.record_as_it_stands(self._explain(error))
            return Pass()
        if judgement is None:
            return Pass()
        return await self._act_on(judgement, verifier)

    async def _verify(self, verifier: RequestVerifier) -> Judgement | None:
        runtime = self._runtime
        if not runtime.state.plan_state.active:
            await offer_project_check(runtime, verifier.change)
        return await runtime.budget.timed(verifier.run())

    def _may_end_unverified(self, error: BaseException) -> bool:
        runtime = self._runtime
        state = runtime.state
        if state.plan_state.active or runtime.settings.require:
            return False
        if isinstance(error, asyncio.CancelledError):
            # With a message waiting, Esc must hand it back, as an interruption does.
            return runtime.questions.attended and not (state.queued or state.follow_ups)
        return not runtime.shared.project_check.commands

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, SandboxError):
            self._journal.notify_error(str(error))
            return "the sandbox could not start"
        if isinstance(error, OutOfTime):
            return "the time ran out"
        if task := asyncio.current_task():
            task.uncancel()
        return "it was skipped"

    async def _act_on(self, judgement: Judgement, verifier: RequestVerifier) -> Decision:
        runtime = self._runtime
        proof = judgement.proof
        reason = shortfall(runtime, proof, is_binding=runtime.state.plan_state.active)
        if proof.test_first:
            return Fail("unfinished", f"{reason} Now ask for the fix.") if reason else Pass()
        if self._is_worth_sending_back(judgement, verifier, is_unfinished=bool(reason)):
            return self._send_back(proof, verifier)
        if not reason:
            close_if_proved(self._journal)
            await offer_to_keep_slow_check_for_plans(runtime, proof)
            return Pass()
        if proof.verdict == "failing" and runtime.questions.attended:
            return await self._ask(judgement, verifier, reason)
        return Fail("unfinished", f"{reason} {self._next_step()}")

    def _is_worth_sending_back(
        self, judgement: Judgement, verifier: RequestVerifier, *, is_unfinished: bool
    ) -> bool:
        if self._version_sent_back == self._runtime.state.proof.version:
            return False  # It was told, and has changed nothing.
        if judgement.proof.verdict != "failing":
            return is_unfinished and self._send_backs == 0
        if is_unfinished:
            return self._send_backs < MOST_SEND_BACKS
        is_news = judgement.bent or not verifier.verification.model_saw_every_failure
        return self._send_backs == 0 and judgement.has_new_trouble and bool(is_news)

    def _send_back(self, proof: Proof, verifier: RequestVerifier, hint: str = "") -> SendBack:
        self._send_backs += 1
        self._version_sent_back = self._runtime.state.proof.version
        if proof.verdict != "failing":
            required = self._runtime.settings.require
            text = note("proof_required", verdict=proof.headline or "unchecked", required=required)
            return SendBack(text, f"The work is not {required} yet, so the model is sent back.")
        text = note(
            "proof_failing",
            reasons="\n".join(f"- {reason}" for reason in proof.reasons),
            output=verifier.verification.output_of_failure(self._runtime.window.output_limit // 2),
            hint=f"The person says: {hint}" if hint else "",
        )
        return SendBack(text, "The model is sent back.")

    async def _ask(self, judgement: Judgement, verifier: RequestVerifier, reason: str) -> Decision:
        proof = judgement.proof
        can_accept = set(proof.failing) <= {*judgement.red, *judgement.bent}
        question = FailingQuestion(
            choices=("retry", "accept", "stop") if can_accept else ("retry", "stop"),
            reasons=proof.reasons,
            tests=proof.failing,
            diff=judgement.diff,
        )
        answer = await self._runtime.questions.ask(question)
        if answer is None or answer.choice == "stop":
            return Fail("unfinished", f"{reason} {self._next_step()}")
        if answer.choice == "retry":
            self._send_backs = 0
            return self._send_back(proof, verifier, answer.text)
        if judgement.red:
            self._journal.record(TestsExcused(tests=judgement.red, may="fail"))
        if judgement.bent:
            self._journal.record(TestsExcused(tests=judgement.bent, may="change"))
        return await self.decide()

    def _next_step(self) -> str:
        if self._runtime.questions.attended:
            return "Say how to go on, or take the change back with /undo."
        return "Go on with: pilothouse --continue"


@asynccontextmanager
async def _until_a_message(journal: Journal) -> AsyncIterator[None]:
    """Raises `TimeoutError` as soon as the person writes."""
    async with asyncio.timeout(None) as scope:

        def watch(event: Event) -> None:
            if event.type == "message_queued" and not event.follow_up and not scope.expired():
                scope.reschedule(0)

        if journal.state.queued:
            scope.reschedule(0)
        journal.watchers.append(watch)
        try:
            yield
        finally:
            journal.watchers.remove(watch)

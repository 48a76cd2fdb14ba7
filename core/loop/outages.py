"""Waiting out an outage: an overload, a lost network, a silent server, a rate or a usage limit.

A failed request first gets the quick retries of `providers/retries.py`, and then each fallback
model gets its own. That is one *round*. If no model has answered, an outage has begun, and more
rounds follow, with one try for each model and a growing pause between them.

- A session with an engine of its own waits, watched or not. Any other waits only if `outage_wait`
  or a budget of time asks for it.
- It waits if any failure of the round may pass. A bad key at a fallback does not end the wait.
- A wait ends at `outage_wait`, else with the budget of time, else after a day. That counts from the
  session's first failure, so a parent does not wait all over again for what ended its sub-agent.
- The log gets one notice when an outage begins and one when it ends. The tries are live events.
- A pause ends by the wall clock, so a machine that wakes from sleep tries at once. The time asleep
  does not count against the limit.
- A pause counts against the session's budget of time, but not against a sub-agent's own.
- The agents of a session never try at the same moment. When one gets through, the others follow
  one by one.
"""

import asyncio
import math
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Final, NamedTuple

from pilothouse.core.base.durations import format_clock_time, format_duration
from pilothouse.core.base.errors import UserError
from pilothouse.core.loop.budget import Budget
from pilothouse.core.loop.model_router import ModelRouter
from pilothouse.core.messages.types import Model
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import Starting
from pilothouse.core.protocol.live import Retrying
from pilothouse.core.protocol.replies import ProviderFailure
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.schema import Settings

USUAL_LIMIT: Final = 86_400.0
FIRST_PAUSE: Final = 30.0
LONGEST_PAUSES: Final[dict[ProviderFailure, float]] = {
    "network": 60.0,  # A try costs the provider nothing.
    "overloaded": 300.0,
    "timeout": 300.0,
    "rate_limit": 300.0,
    "quota": 900.0,
}
SPACING: Final = 1.0
"""The seconds between the tries of two agents."""
MOST_BROKEN_REPLIES: Final = 10
"""A reply that breaks off is paid for, and may break in the same place for ever."""
CLOCK_CHECK_INTERVAL: Final = 5.0
_JITTER: Final = (0.75, 1.0)
_MAX_DOUBLINGS: Final = 16


class ModelSwitched(Exception):
    """The person chose another model while a request waited to be sent again."""


def pause_before(round_number: int, error: ProviderError) -> float:
    """Returns the seconds until a model that failed with `error` is worth another try."""
    doubled = FIRST_PAUSE * 2.0 ** min(round_number - 1, _MAX_DOUBLINGS)
    backoff = min(LONGEST_PAUSES[error.kind], doubled) * random.uniform(*_JITTER)
    # Other sessions were told the same moment, and the server's clock may be behind ours.
    margin = SPACING * random.uniform(1, 5)
    return max(backoff, error.stated_wait + margin) if error.stated_wait else backoff


@dataclass(eq=False)
class _Pause:
    """One agent's wait for its next try."""

    due_at: float
    """By the wall clock."""
    ends_with: str = ""
    """The model whose answer to another agent would show that the wait is over."""
    was_cut_short: bool = False
    moved: asyncio.Event = field(default_factory=asyncio.Event)

    def cut_short(self, due_at: float) -> None:
        self.due_at = min(self.due_at, due_at)
        self.was_cut_short = True
        self.moved.set()

    async def run_out(self) -> None:
        # Timers stand still while the machine sleeps, so the wall clock is read again and again.
        # It can also be set back, which the other clock makes up for.
        at_the_latest = time.monotonic() + self.due_at - time.time()
        while (left := min(self.due_at - time.time(), at_the_latest - time.monotonic())) > 0:
            self.moved.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, CLOCK_CHECK_INTERVAL)):
                    await self.moved.wait()


class Outages:
    """What the agents of a session share: whether they wait, since when, and who tries next."""

    def __init__(
        self,
        launch: Launch,
        settings: Settings,
        journal: Journal,
        is_left_alone: Callable[[], bool],
    ) -> None:
        self.journal = journal
        self.is_attended = launch.attended
        self._waits_unasked = launch.is_hosted or launch.detached
        self._setting = settings.outage_wait
        self._is_left_alone = is_left_alone
        self._began: dict[str, float] = {}
        """When each model's outage began, by the clock that stands still in sleep."""
        self._pauses: list[_Pause] = []
        journal.watchers.append(self._forget_at_end_of_turn)

    def limit(self, *, has_time_budget: bool) -> float:
        """Returns the seconds for which an outage is waited out, which may be 0."""
        if self._setting is not None:
            return self._setting
        if has_time_budget:
            return math.inf
        return USUAL_LIMIT if self._waits_unasked else 0

    def may_pass(self, error: ProviderError) -> bool:
        """Whether waiting can help."""
        if error.is_unreached:
            # The address may be wrong, which a person who is there wants to hear at once.
            has_had_an_answer = self.journal.state.spend.usage.input_tokens > 0
            return self._is_left_alone() and (has_had_an_answer or error.has_known_address)
        if error.is_usage_limit:
            return True
        return error.retryable and error.kind in LONGEST_PAUSES

    def seconds_down(self, model: Model) -> float:
        now = time.monotonic()
        return now - self._began.get(model.name, now)

    def begin(self, model: Model) -> bool:
        """Returns whether this is the first that the session knows of the outage."""
        is_new = model.name not in self._began
        self._began.setdefault(model.name, time.monotonic())
        return is_new

    def end(self, awaited: Model, answering: Model) -> None:
        """Takes note that an agent whose own model is `awaited` has had a reply, after a wait."""
        if awaited.name not in self._began:
            return
        lasted = format_duration(self.seconds_down(awaited))
        del self._began[awaited.name]
        self.journal.notify(f"{answering.name} answers, after a wait of {lasted}.")
        self._cut_short([pause for pause in self._pauses if pause.ends_with == awaited.name])

    def forget_if_nobody_waits(self, answering: Model) -> None:
        """For an outage whose waiters were all stopped, or moved to another model."""
        if not self._pauses:
            self._began.pop(answering.name, None)

    def retry_now(self, _command: object) -> None:
        if not self._pauses:
            raise UserError("No request is waiting to be sent again.")
        self.wake_all()

    def wake_all(self) -> None:
        self._cut_short(self._pauses)

    def free_moment(self, seconds: float) -> float:
        """Returns the first moment, `seconds` from now or later, at which no other agent tries."""
        moment = time.time() + seconds
        for taken in sorted(pause.due_at for pause in self._pauses):
            if abs(taken - moment) < SPACING:
                moment = taken + SPACING
        return moment

    @contextmanager
    def listing(self, pause: _Pause) -> Iterator[None]:
        self._pauses.append(pause)
        try:
            yield
        finally:
            self._pauses.remove(pause)

    def _cut_short(self, pauses: list[_Pause]) -> None:
        for place, pause in enumerate(pauses):
            pause.cut_short(time.time() + place * SPACING)

    def _forget_at_end_of_turn(self, event: Event) -> None:
        if event.type == "result":
            self._began.clear()


class _Failure(NamedTuple):
    """A model's latest failure, and the moment before which it is not worth another try."""

    error: ProviderError
    due_at: float


@dataclass
class _StepTries:
    """What has been tried for one step."""

    rounds: int = 0
    """Those that were followed by a pause."""
    retries: int = 0
    broken_replies: int = 0
    round_errors: dict[str, ProviderError] = field(default_factory=dict)
    passing: dict[str, _Failure] = field(default_factory=dict)
    """By model, the failures that waiting can help with."""
    logged_starts: set[tuple[str, str]] = field(default_factory=set)


class OutageWait:
    """Decides for one agent what follows a failed request: another model, a pause, or the end."""

    def __init__(
        self, outages: Outages, journal: Journal, router: ModelRouter, budget: Budget
    ) -> None:
        self._outages = outages
        self._journal = journal
        self._router = router
        self._budget = budget
        self._tries = _StepTries()
        self._is_in_step = False

    @property
    def is_patient(self) -> bool:
        """Whether an outage would be waited out."""
        return self._limit > 0

    @property
    def has_begun(self) -> bool:
        """Whether this step has had its quick retries, and is now waiting out an outage."""
        return self._tries.rounds > 0

    @contextmanager
    def for_step(self) -> Iterator[None]:
        self._is_in_step = True
        try:
            yield
        finally:
            self._is_in_step = False
            self._tries = _StepTries()

    def takes_over_summary(self, error: ProviderError) -> bool:
        """Whether a failed summary is left to the step's wait, and asked for again after it."""
        # This one request may be the cause of these, and the work can go on without a summary.
        is_suspect = error.is_mid_reply or error.status == HTTPStatus.INTERNAL_SERVER_ERROR
        can_wait = self._is_in_step and self.is_patient and self._outages.may_pass(error)
        return can_wait and not is_suspect

    def record_start(self, starting: Starting) -> None:
        """Logs that a request is sent, unless it only repeats one in an outage."""
        key = (starting.work, starting.subject)
        if self.has_begun and key in self._tries.logged_starts:
            self._journal.require_go_ahead()
        else:
            self._journal.record_intent(starting)
            self._tries.logged_starts.add(key)

    def note_reply(self, model: Model) -> None:
        # An agent that never had to wait shows nothing about a request that keeps failing.
        if self.has_begun:
            self._outages.end(self._router.preferred, model)
        else:
            self._outages.forget_if_nobody_waits(model)

    def announce_retry(self, seconds: float, error: ProviderError) -> None:
        self._announce(time.time() + seconds, seconds, error, is_outage=False)

    async def pause_before_retry(self, seconds: float) -> None:
        """Waits between quick retries. Raises `ModelSwitched`."""
        self._raise_if_switched()
        await self._sit_out(_Pause(time.time() + seconds))
        self._raise_if_switched()

    async def after_failure(self, model: Model, error: ProviderError) -> None:
        """Returns when it is time for the next try, by whichever model. Else raises the error."""
        router = self._router
        tries = self._tries
        if error.kind in ("overflow", "refusal") or not self.is_patient:
            if not router.fail_over(model, error):
                raise error
            return
        if router.follow_switch():
            self.start_afresh()
            return
        self._note_failure(model, error)
        has_next = router.fail_over(model, error, quietly=self.has_begun)
        if has_next and router.current.name not in tries.round_errors:
            return
        router.cooldowns.clear()
        if not self.has_begun and router.preferred.name not in tries.round_errors:
            return  # It was resting since an earlier step, and may be back by now.
        if not tries.passing or tries.broken_replies > MOST_BROKEN_REPLIES:
            raise error
        await self._pause_between_rounds()

    def start_afresh(self) -> None:
        """Another model gets its own quick retries, and its own limit."""
        self._tries = _StepTries()

    @property
    def _limit(self) -> float:
        return self._outages.limit(has_time_budget=self._budget.session_seconds_left < math.inf)

    def _note_failure(self, model: Model, error: ProviderError) -> None:
        tries = self._tries
        tries.round_errors[model.name] = error
        tries.passing.pop(model.name, None)
        if error.is_mid_reply:
            tries.broken_replies += 1
        if self._outages.may_pass(error):
            due_at = time.time() + pause_before(tries.rounds + 1, error)
            tries.passing[model.name] = _Failure(error, due_at)

    async def _pause_between_rounds(self) -> None:
        tries = self._tries
        awaited = self._router.preferred
        error, due_at = min(tries.passing.values(), key=lambda failure: failure.due_at)
        seconds_left = self._limit - self._outages.seconds_down(awaited)
        self._give_up_if_hopeless(error, seconds_left)
        seconds = min(max(0, due_at - time.time()), seconds_left)
        # One request that gets past a limit says nothing about the next.
        ends_with = "" if error.kind in ("rate_limit", "quota") else awaited.name
        pause = _Pause(self._outages.free_moment(seconds), ends_with)
        if self._outages.begin(awaited):
            self._outages.journal.notify(self._opening_notice(error, pause.due_at), "warning")
        tries.rounds += 1
        tries.round_errors.clear()

        async def announce_and_wait() -> None:
            self._announce(pause.due_at, max(0, pause.due_at - time.time()), error, is_outage=True)
            await self._sit_out(pause)

        await self._budget.timed_with_restarts(announce_and_wait)
        if self._router.follow_switch():
            self.start_afresh()
        elif not pause.was_cut_short:
            self._rest_models_that_asked_for_longer(than=due_at)

    def _give_up_if_hopeless(self, error: ProviderError, seconds_left: float) -> None:
        reset = format_clock_time(time.time() + error.stated_wait)
        if seconds_left <= 0:
            limit = format_duration(self._limit)
            error.advice = f"It did not pass in {limit}. Send again, or raise outage_wait."
        elif error.stated_wait > seconds_left:
            error.advice = (
                f"It asks for a wait until {reset}, which is longer than outage_wait. "
                "Send again then, or choose another model."
            )
        elif (
            error.stated_wait > self._budget.session_seconds_left and not self._outages.is_attended
        ):
            error.advice = (
                f"It asks for a wait until {reset}, when the budget of time will have run out. "
                "Go on then with --continue, or choose another model."
            )
        else:
            return
        raise error

    def _rest_models_that_asked_for_longer(self, *, than: float) -> None:
        for name, (error, due_at) in self._tries.passing.items():
            if error.stated_wait and due_at > than:
                self._router.rest(name, due_at - time.time())

    def _opening_notice(self, error: ProviderError, due_at: float) -> str:
        how_long = "while the budget of time lasts"
        if self._limit < self._budget.session_seconds_left:
            how_long = f"for up to {format_duration(self._limit)}"
        text = (
            f"{error.headline} Waiting {how_long}; the next try is at {format_clock_time(due_at)}."
        )
        if self._outages.is_attended:
            text += " /retry tries now, and /model switches."
        return text

    def _announce(
        self, due_at: float, seconds: float, error: ProviderError, *, is_outage: bool
    ) -> None:
        self._tries.retries += 1
        self._journal.publish(
            Retrying(
                attempt=self._tries.retries,
                seconds=seconds,
                reason=error.headline,
                cause=error.kind,
                due_at=round(due_at, 3),
                is_outage=is_outage,
            )
        )

    async def _sit_out(self, pause: _Pause) -> None:
        with self._outages.listing(pause), self._budget.stopping_subagent_clocks():
            await pause.run_out()

    def _raise_if_switched(self) -> None:
        if self._router.follow_switch():
            raise ModelSwitched

"""What a run or a child may still use. It is checked before anything is spent."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Final, TypeVar

from pilothouse.core.protocol.amounts import format_amount, parse_amount
from pilothouse.core.protocol.budgets import (
    TURN_STEPS,
    Amounts,
    BudgetChanged,
    BudgetQuestion,
    Resource,
)
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Asker
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.session.waiting import WaitClock

T = TypeVar("T")
WRAP_UP: Final = 0.9
EXTENSION: Final = 0.5
AUTOMATIC_EXTENSIONS: Final = 2


class OutOfTime(Exception):
    """Work was cut off. The next check of the budget says what follows."""


class Budget:
    def __init__(self, journal: Journal, questions: Asker, above: "Budget | None" = None) -> None:
        self.limits: Amounts = {}
        self._used: defaultdict[Resource, float] = defaultdict(float)
        self._journal, self._questions, self._above = journal, questions, above
        self._turn_steps, self._extensions, self._denial = math.inf, 0, ""
        self._clock: tuple[float, float] | None = None
        self._deciding = asyncio.Lock()
        self._alarms: set[Callable[[], None]] = set()

    @property
    def used(self) -> Amounts:
        return {**self._used, "time": self._time()}

    @property
    def is_out_of_time(self) -> bool:
        return any(budget._lacks({}) for budget in self._chain())

    def change(self, limits: Amounts, *, fresh: bool = False) -> None:
        if fresh:
            self._used.clear()
        if self._above is None and (limits or self._journal.state.budget.limits):
            self._journal.record(BudgetChanged(limits=limits, fresh=fresh))
        self.limits = dict(limits)
        self._ring()

    def take_over(self) -> None:
        """Goes on with the budget that the log holds."""
        logged = self._journal.state.budget
        self.limits, self._used = dict(logged.limits), logged.used.copy()

    def begin_turn(self) -> None:
        self._denial, self._clock = "", (time.monotonic(), self._questions.clock.seconds)
        self._turn_steps = math.inf if self._above else self._used["steps"] + TURN_STEPS

    def end_turn(self) -> None:
        self._used["time"], self._clock = self._time(), None

    async def take(self, wanted: Amounts) -> None:
        """Counts it as used, here and above. Raises `TurnOver` if it cannot be had."""
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError  # A library swallowed the first.
        while short := next(self._shortages(wanted), None):
            with self._on_every_clock(WaitClock.asking):
                await short._resolve(wanted)
        self.add(wanted)

    def add(self, amounts: Amounts) -> None:
        for budget in self._chain():
            for resource, amount in amounts.items():
                budget._used[resource] += amount

    def is_limited(self, resource: Resource) -> bool:
        return any(resource in budget.limits for budget in self._chain())

    def nearly_spent(self) -> Iterator[str]:
        for budget in self._chain():
            for resource, used in budget.used.items():
                # The default is a question to the person, not a reason for the model to stop.
                if used >= WRAP_UP * (limit := budget.limits.get(resource, math.inf)):
                    yield format_amount(resource, limit)

    async def timed(self, work: Awaitable[T]) -> T:
        """Raises `OutOfTime` when time runs out in the middle of it, or the person says stop."""
        loop, chain = asyncio.get_running_loop(), list(self._chain())
        timer: asyncio.TimerHandle | None = None

        def check() -> None:
            nonlocal timer
            if timer:
                timer.cancel()
            left = min(0 if b._denial else b._limit("time") - b._time() for b in chain)
            if left <= 0 and not scope.expired():
                scope.reschedule(loop.time())
            elif 0 < left < math.inf:
                timer = loop.call_later(max(left, 0.02), check)

        try:
            async with asyncio.timeout(None) as scope:
                for budget in chain:
                    budget._alarms.add(check)
                check()
                with self._on_every_clock(WaitClock.working):
                    return await work
        except TimeoutError:
            if not scope.expired():
                raise
            raise OutOfTime from None
        finally:
            if timer:
                timer.cancel()
            for budget in chain:
                budget._alarms.discard(check)

    async def seen_through(self, work: Callable[[], Awaitable[T]]) -> T:
        """Work that the time limit cuts off runs again if the limit is raised."""
        while True:
            await self.take({})
            with suppress(OutOfTime):
                return await self.timed(work())

    def _on_every_clock(
        self, state: Callable[[WaitClock], AbstractContextManager[None]]
    ) -> ExitStack:
        stack = ExitStack()
        for budget in self._chain():
            stack.enter_context(state(budget._questions.clock))
        return stack

    def _chain(self) -> Iterator["Budget"]:
        yield self
        if self._above:
            yield from self._above._chain()

    def _time(self) -> float:
        began, waited = self._clock or (time.monotonic(), self._questions.clock.seconds)
        return self._used["time"] + max(
            0, time.monotonic() - began - (self._questions.clock.seconds - waited)
        )

    def _limit(self, resource: Resource) -> float:
        return self.limits.get(resource, self._turn_steps if resource == "steps" else math.inf)

    def _lacks(self, wanted: Amounts) -> Resource | None:
        used = self.used
        asked: Amounts = {"time": 1e-3, **wanted}
        return next(
            (r for r, amount in asked.items() if used.get(r, 0) + amount > self._limit(r)), None
        )

    def _shortages(self, wanted: Amounts) -> Iterator["Budget"]:
        """The topmost first. One that is being decided on holds everyone up."""
        for budget in reversed(list(self._chain())):
            if budget._lacks(wanted) or budget._denial or budget._deciding.locked():
                yield budget

    async def _resolve(self, wanted: Amounts) -> None:
        async with self._deciding:
            if not self._denial and (resource := self._lacks(wanted)):
                limit = self._limit(resource)
                needed = self.used.get(resource, 0) + wanted.get(resource, 0) - limit
                more = max(
                    needed, (limit if resource in self.limits else 2 * TURN_STEPS) * EXTENSION
                )
                more = more if resource in ("cost", "time") else math.ceil(more)
                granted = (
                    self._automatic(resource, more)
                    if self._above
                    else await self._ask(resource, more)
                )
                self._extend(resource, limit + granted) if granted else self._deny(resource)
        if self._denial:
            raise TurnOver("over_budget", self._denial)

    def _automatic(self, resource: Resource, more: float) -> float:
        """What is above is checked too whenever anything is taken, so this cannot exceed it."""
        self._extensions += 1
        if self._extensions > AUTOMATIC_EXTENSIONS:
            return 0
        self._journal.notify(f"Its budget is extended by {format_amount(resource, more)}.")
        return more

    async def _ask(self, resource: Resource, suggested: float) -> float:
        asked = BudgetQuestion(
            resource=resource,
            used=self.used.get(resource, 0),
            limit=self._limit(resource),
            suggested=suggested,
        )
        while (answer := await self._questions.ask(asked)) and answer.choice == "extend":
            try:
                return parse_amount(resource, answer.text) if answer.text else suggested
            except ValueError as error:
                asked = asked.model_copy(update={"problem": f"{error}."})
        return 0

    def _extend(self, resource: Resource, limit: float) -> None:
        if resource in self.limits:
            self.change({**self.limits, resource: limit})
        else:
            self._turn_steps = limit

    def _deny(self, resource: Resource) -> None:
        option = f"--max-{resource.replace('_', '-')}"
        how = "" if self._above else f" Raise it with /budget, or go on with --continue {option} N."
        limit = self.limits.get(resource, TURN_STEPS)
        self._denial = f"The budget of {format_amount(resource, limit)} ran out.{how}"
        self._ring()

    def _ring(self) -> None:
        for alarm in list(self._alarms):
            alarm()

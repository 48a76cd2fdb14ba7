"""What an agent may still use: steps, calls, tokens, money and time.

- Budgets form a chain. A sub-agent's is under its parent's, what it uses counts in all above it,
  and it may go on only while all of them allow it.
- `take` comes before the spending, so a limit is not passed. A request's cost is not known in
  advance, so a guess is taken and corrected afterwards: see `spending.py`.
- When a budget runs short, the session's asks the person, and a sub-agent's extends itself twice.
  The topmost shortage is decided first, and every agent under that budget waits for the decision.
- A denial lasts for the rest of the turn. Each later `take` raises `TurnOver`.
- With no limit on steps, the main agent asks after `TURN_STEPS` in one turn.
- Time counts only during a turn, and not while all that is going on is a question to the person.
  A sub-agent's time does not count while it waits for its provider either.
- Time can run out in the middle of something. `timed` then cancels it and raises `OutOfTime`, and
  the next `take` decides what follows.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Final, NamedTuple, TypeVar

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

T = TypeVar("T")

WRAP_UP_SHARE: Final = 0.9
"""When this much of a limit is used, the model is told to wrap up."""
EXTENSION_SHARE: Final = 0.5
AUTOMATIC_EXTENSIONS: Final = 2
_LEAST_SECONDS_NEEDED: Final = 1e-3
_SHORTEST_TIMER: Final = 0.02


class OutOfTime(Exception):
    """Work was cut off by the limit on time, or by a denial."""


class _TurnStart(NamedTuple):
    """The clocks' readings when the turn began."""

    at: float
    waited: float
    """The seconds that had been spent waiting for the person by then."""


class Budget:
    """One agent's limits, and what it and those under it have used."""

    def __init__(self, journal: Journal, questions: Asker, parent: "Budget | None" = None) -> None:
        self.limits: Amounts = {}
        self._journal = journal
        self._questions = questions
        self._parent = parent
        self._used: defaultdict[Resource, float] = defaultdict(float)
        self._turn_start: _TurnStart | None = None
        self._default_step_limit = math.inf
        self._automatic_extensions = 0
        self._denial = ""
        self.denied_resource: Resource | None = None
        """That of which more has been refused in this turn."""
        self._deciding = asyncio.Lock()
        self._alarms: set[Callable[[], None]] = set()
        """Called when the time that is left may have changed."""
        self._limits_warned_of: set[str] = set()

    @property
    def used(self) -> Amounts:
        return {**self._used, "time": self._seconds_used()}

    @property
    def is_out_of_time(self) -> bool:
        return any(budget._lacking({}) for budget in self._chain())

    @property
    def session_seconds_left(self) -> float:
        """What is left of the topmost budget's time. It is infinite if that has no limit."""
        *_, topmost = self._chain()
        return topmost._limit("time") - topmost._seconds_used()

    @property
    def was_denied(self) -> bool:
        """Whether more has been refused in this turn."""
        return bool(self._denial)

    def is_limited(self, resource: Resource) -> bool:
        return any(resource in budget.limits for budget in self._chain())

    def set_limits(self, limits: Amounts, *, fresh: bool = False) -> None:
        """With `fresh`, what was used before no longer counts."""
        if fresh:
            self._used.clear()
        if self._parent is None and (limits or self._journal.state.budget.limits):
            self._record_limits(limits, fresh=fresh)
        self.limits = dict(limits)
        self._ring_alarms()

    def start_from(self, change: BudgetChanged) -> None:
        """Gives the session's budget the limits and the counts with which a launch begins."""
        if change.limits or self._journal.state.budget.limits:
            self._journal.record(change)
        self.limits = dict(change.limits)
        self._used = defaultdict(float, change.still_used)

    def restore_from_log(self) -> None:
        logged = self._journal.state.budget
        self.limits = dict(logged.limits)
        self._used = logged.used.copy()

    def begin_turn(self) -> None:
        self._denial = ""
        self.denied_resource = None
        self._turn_start = _TurnStart(time.monotonic(), self._questions.clock.seconds)
        if self._parent is None:
            self._default_step_limit = self._used["steps"] + TURN_STEPS

    def end_turn(self) -> None:
        self._used["time"] = self._seconds_used()
        self._turn_start = None

    async def take(self, wanted: Amounts) -> None:
        """Counts it as used, here and above. Raises `TurnOver` if it cannot be had."""
        task = asyncio.current_task()
        if task and task.cancelling():
            raise asyncio.CancelledError  # A library swallowed the first.
        while budget := self._topmost_shortage(wanted):
            with self._asking():
                await budget._resolve_shortage(wanted)
        self.add(wanted)

    async def require_some_left(self) -> None:
        """Raises `TurnOver` if time has run out or the person has said stop."""
        await self.take({})

    def add(self, amounts: Amounts) -> None:
        """Counts it as used, with no check. A negative amount gives some back."""
        for budget in self._chain():
            for resource, amount in amounts.items():
                budget._used[resource] += amount

    def take_warnings(self) -> list[str]:
        """Returns, in words, each limit that is nearly spent and was not returned before."""
        warnings = []
        for budget in self._chain():
            for resource, used in budget.used.items():
                # The default on steps is a question to the person, not a reason to wrap up.
                limit = budget.limits.get(resource, math.inf)
                if used < WRAP_UP_SHARE * limit:
                    continue
                in_words = format_amount(resource, limit)
                if in_words not in self._limits_warned_of:
                    self._limits_warned_of.add(in_words)
                    warnings.append(in_words)
        return warnings

    async def timed(self, work: Awaitable[T]) -> T:
        """Raises `OutOfTime` when time runs out in the middle of it, or the person says stop."""
        try:
            async with asyncio.timeout(None) as scope:
                with self._expiring(scope), self._working():
                    return await work
        except TimeoutError:
            if not scope.expired():
                raise
            raise OutOfTime from None

    async def timed_with_restarts(self, work: Callable[[], Awaitable[T]]) -> T:
        """Work that the limit on time cuts off starts again if the limit is raised."""
        while True:
            await self.require_some_left()
            with suppress(OutOfTime):
                return await self.timed(work())

    def stopping_subagent_clocks(self) -> ExitStack:
        """For a wait that is no sub-agent's fault. Only the session's time runs on."""
        stack = ExitStack()
        for budget in self._chain():
            if budget._parent:
                stack.enter_context(budget._questions.clock.asking())
        return stack

    def _record_limits(self, limits: Amounts, *, fresh: bool) -> None:
        logged = self._journal.state.budget
        unchanged = [
            name for name in logged.from_settings if limits.get(name) == self.limits.get(name)
        ]
        change = BudgetChanged(limits=limits, fresh=fresh, from_settings=tuple(unchanged))
        if not (logged.limits or fresh):
            # A launch with no limits logs no new count, so the log's is from the session's start.
            change = BudgetChanged(limits=limits, fresh=True, still_used=self.used)
        self._journal.record(change)

    @contextmanager
    def _expiring(self, scope: asyncio.Timeout) -> Iterator[None]:
        """Expires `scope` when no time is left. That moment moves while a question is open."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle | None = None

        def check() -> None:
            nonlocal timer
            if timer:
                timer.cancel()
            left = min(budget._seconds_left() for budget in self._chain())
            if left <= 0 and not scope.expired():
                scope.reschedule(loop.time())
            elif 0 < left < math.inf:
                timer = loop.call_later(max(left, _SHORTEST_TIMER), check)

        for budget in self._chain():
            budget._alarms.add(check)
        try:
            check()
            yield
        finally:
            if timer:
                timer.cancel()
            for budget in self._chain():
                budget._alarms.discard(check)

    def _asking(self) -> ExitStack:
        stack = ExitStack()
        for budget in self._chain():
            stack.enter_context(budget._questions.clock.asking())
        return stack

    def _working(self) -> ExitStack:
        stack = ExitStack()
        for budget in self._chain():
            stack.enter_context(budget._questions.clock.working())
        return stack

    def _chain(self) -> Iterator["Budget"]:
        """Yields this budget, then each one above it."""
        yield self
        if self._parent:
            yield from self._parent._chain()

    def _seconds_used(self) -> float:
        if self._turn_start is None:
            return self._used["time"]
        elapsed = time.monotonic() - self._turn_start.at
        waited = self._questions.clock.seconds - self._turn_start.waited
        return self._used["time"] + max(0, elapsed - waited)

    def _seconds_left(self) -> float:
        return 0 if self._denial else self._limit("time") - self._seconds_used()

    def _limit(self, resource: Resource) -> float:
        default = self._default_step_limit if resource == "steps" else math.inf
        return self.limits.get(resource, default)

    def _lacking(self, wanted: Amounts) -> Resource | None:
        """Returns the first resource that this budget has too little of. Time is always wanted."""
        used = self.used
        needed: Amounts = {"time": _LEAST_SECONDS_NEEDED, **wanted}
        for resource, amount in needed.items():
            if used.get(resource, 0) + amount > self._limit(resource):
                return resource
        return None

    def _topmost_shortage(self, wanted: Amounts) -> "Budget | None":
        for budget in reversed(list(self._chain())):
            if budget._lacking(wanted) or budget._denial or budget._deciding.locked():
                return budget
        return None

    async def _resolve_shortage(self, wanted: Amounts) -> None:
        async with self._deciding:
            # Another agent's shortage may have been decided while this one waited.
            if not self._denial and (resource := self._lacking(wanted)):
                await self._extend_or_deny(resource, wanted.get(resource, 0))
        if self._denial:
            raise TurnOver("over_budget", self._denial)

    async def _extend_or_deny(self, resource: Resource, wanted: float) -> None:
        limit = self._limit(resource)
        suggested = self._suggested_extension(resource, wanted)
        if self._parent:
            granted = self._extend_automatically(resource, suggested)
        else:
            granted = await self._ask_for_extension(resource, suggested)

        if not granted:
            self._deny(resource)
        elif resource in self.limits:
            self.set_limits({**self.limits, resource: limit + granted})
        else:
            self._default_step_limit = limit + granted

    def _suggested_extension(self, resource: Resource, wanted: float) -> float:
        limit = self._limit(resource)
        shortfall = self.used.get(resource, 0) + wanted - limit
        usual = limit * EXTENSION_SHARE if resource in self.limits else TURN_STEPS
        extension = max(shortfall, usual)
        return extension if resource in ("cost", "time") else math.ceil(extension)

    def _extend_automatically(self, resource: Resource, extension: float) -> float:
        """The budgets above are checked too whenever anything is taken, so they still hold."""
        self._automatic_extensions += 1
        if self._automatic_extensions > AUTOMATIC_EXTENSIONS:
            return 0
        self._journal.notify(f"Its budget is extended by {format_amount(resource, extension)}.")
        return extension

    async def _ask_for_extension(self, resource: Resource, suggested: float) -> float:
        question = BudgetQuestion(
            resource=resource,
            used=self.used.get(resource, 0),
            limit=self._limit(resource),
            suggested=suggested,
        )
        while (answer := await self._questions.ask(question)) and answer.choice == "extend":
            try:
                return parse_amount(resource, answer.text) if answer.text else suggested
            except ValueError as error:
                question = question.model_copy(update={"problem": f"{error}."})
        return 0

    def _deny(self, resource: Resource) -> None:
        limit = self.limits.get(resource, TURN_STEPS)
        self.denied_resource = resource
        self._denial = f"The budget of {format_amount(resource, limit)} ran out."
        if self._parent is None:
            option = f"--max-{resource.replace('_', '-')}"
            self._denial += f" Raise it with /budget, or go on with --continue {option} N."
            if resource in self.limits:
                self._denial += f" To lift it, give {option} off."
        self._ring_alarms()

    def _ring_alarms(self) -> None:
        for alarm in list(self._alarms):
            alarm()

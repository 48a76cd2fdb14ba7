"""Starts a session's scheduled work when it is due."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Final

from pilothouse.core.agents.schedules import (
    StoredSchedule,
    UnreadableSchedule,
    all_schedules,
    stored_schedules,
)
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.protocol.agents import Scheduled
from pilothouse.core.protocol.budgets import Amounts
from pilothouse.core.protocol.commands import Schedule
from pilothouse.core.protocol.questions import RestartQuestion
from pilothouse.core.session.command_replies import run_and_reply
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Asker
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch

_LONGEST_SLEEP: Final = 30.0
"""The machine may be suspended, and its clock may be set."""

StartRun = Callable[[], Awaitable[None]]


class Scheduler:
    """Keeps a session's one schedule, in a file and on a timer."""

    def __init__(self, journal: Journal, launch: Launch, limits: Amounts) -> None:
        """`limits` are the budget of each run."""
        self._journal = journal
        self._launch = launch
        self._limits = limits
        self._home = Home.find(launch.environ)
        self._stored: StoredSchedule | None = None
        self._start_run: StartRun | None = None
        self._timer = Supervisor(journal.notify_error)

    @property
    def is_armed(self) -> bool:
        return self._stored is not None

    async def arm(self, schedule: Schedule, start_run: StartRun) -> None:
        """It takes the place of the schedule before."""
        if not self._limits:
            raise UserError(
                "A schedule needs a budget for each run. Add one, such as --max-cost 2."
            )
        self._save(
            StoredSchedule(
                home=self._home,
                session=self._journal.session,
                cwd=str(self._launch.cwd.resolve()),
                options=self._lasting_options(),
                trust=self._launch.trust,
                trusted_digest=self._launch.trusted_digest,
                trust_predates_hooks=self._launch.trust_predates_hooks,
                schedule=schedule,
            )
        )
        self._start_run = start_run
        await self._timer.cancel()
        self._timer.start(self._run_when_due(), "the schedule")

    def cancel(self) -> None:
        if stored := self._stored:
            self._stored = None
            with suppress(OSError):  # It must still stop. It is then listed as stopped.
                stored.path.unlink(missing_ok=True)

    async def close(self) -> None:
        await self._timer.cancel()

    def own_schedule(self) -> Schedule | None:
        """Returns the schedule that an earlier engine of this session has stored."""
        for stored in stored_schedules(self._home):
            if stored.session == self._journal.session:
                return stored.schedule
        return None

    def stopped_schedules(self) -> list[StoredSchedule]:
        """Returns other sessions' schedules whose engine is gone, as after a reboot."""
        return [
            stored
            for stored in stored_schedules(self._home)
            if stored.session != self._journal.session and not stored.is_running
        ]

    def name_unreadable_schedules(self) -> None:
        for one in all_schedules(self._home):
            if isinstance(one, UnreadableSchedule):
                self._journal.notify(f"A schedule cannot be started. {one.in_words}", "warning")

    async def offer_restarts(self, questions: Asker) -> None:
        for stored in self.stopped_schedules():
            answer = await questions.ask(RestartQuestion(schedule=stored.in_words))
            if answer and answer.choice == "restart":
                warnings = await stored.restart(self._launch.environ, debug=self._launch.debug)
                self._journal.notify(f"Schedule {stored.session} is running again.")
                for warning in warnings:
                    self._journal.notify(f"In {stored.cwd}: {warning}", "warning")
            elif answer and answer.choice == "cancel":
                stored.path.unlink(missing_ok=True)

    def _lasting_options(self) -> dict[str, Any]:
        """A schedule keeps its model and its budget, whatever the defaults become."""
        options: dict[str, Any] = {}
        if model := self._journal.state.model:
            options |= model.model_dump(include={"model", "base_url"}, exclude_none=True)
        options |= {f"max_{resource}": limit for resource, limit in self._limits.items()}
        return options | dict(self._launch.options)

    def _save(self, stored: StoredSchedule) -> None:
        try:
            stored.save()
        except OSError as error:
            raise UserError(
                f"Cannot save {stored.path}: {error.strerror}. Free some space."
            ) from None
        self._stored = stored
        self._journal.record(Scheduled(due=stored.schedule.at))

    async def _run_when_due(self) -> None:
        while (stored := self._stored) and self._start_run:
            seconds_to_go = stored.schedule.at - time.time()
            if seconds_to_go > 0:
                await asyncio.sleep(min(seconds_to_go, _LONGEST_SLEEP))
                continue
            if self._journal.state.in_turn:
                self._journal.notify("A scheduled run is skipped, because the last has not ended.")
            else:
                await run_and_reply(self._journal, self._start_run)
            if not self.is_armed:  # It was cancelled while the run started.
                return
            if every := stored.schedule.every:
                # Runs that were missed are made up for once, by the one just started.
                periods = math.floor(-seconds_to_go / every) + 1
                self._postpone(stored, stored.schedule.at + every * periods)
            else:
                self.cancel()

    def _postpone(self, stored: StoredSchedule, due: float) -> None:
        self._stored = replace(stored, schedule=stored.schedule.model_copy(update={"at": due}))
        try:
            self._save(self._stored)
        except UserError as error:
            self._journal.notify(f"{error} The schedule goes on.", "warning")

"""Starts a session's scheduled work when it is due."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pilothouse.core.agents.schedules import StoredSchedule, stored_schedules
from pilothouse.core.base.errors import UserError
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.messages.types import Model
from pilothouse.core.protocol.agents import Scheduled
from pilothouse.core.protocol.commands import RunWorkflow, Schedule, Submit
from pilothouse.core.protocol.questions import RestartQuestion
from pilothouse.core.session.command_replies import run_and_reply
from pilothouse.core.settings.launch import Launch

Begin = Callable[[Submit | RunWorkflow, Model | None], Awaitable[None]]


class Scheduler:
    def __init__(self, runtime: Runtime, launch: Launch, begin: Begin) -> None:
        self._runtime, self._launch, self._begin = runtime, launch, begin
        self._stored: StoredSchedule | None = None
        self._clock: asyncio.Task[None] | None = None

    @property
    def is_armed(self) -> bool:
        return self._stored is not None

    def arm(self, schedule: Schedule) -> None:
        runtime, journal = self._runtime, self._runtime.journal
        # A ticket means something only to the client that sent it, so it is not stored.
        schedule = schedule.model_copy(update={"ticket": 0})
        if not runtime.settings.limits:
            raise UserError(
                "A schedule needs a budget for each run. Add one, such as --max-cost 2."
            )
        # It keeps its model and its budget, whatever the defaults become.
        model = (
            journal.state.model.model_dump(include={"model", "base_url"}, exclude_none=True)
            if journal.state.model
            else {}
        )
        limits = {f"max_{resource}": limit for resource, limit in runtime.settings.limits.items()}
        options, cwd = {**model, **limits, **self._launch.options}, str(runtime.workspace.files.cwd)
        self._keep(
            StoredSchedule(
                runtime.subagents.pool.home,
                journal.session,
                cwd,
                options,
                self._launch.trust,
                schedule,
            )
        )
        if self._clock:
            self._clock.cancel()
        self._clock = asyncio.create_task(self._keep_time(runtime.model))

    def cancel(self) -> None:
        if stored := self._stored:
            self._stored = None
            with suppress(OSError):  # It must still stop. It is then listed as stopped.
                stored.path.unlink(missing_ok=True)

    async def close(self) -> None:
        if self._clock:
            self._clock.cancel()
            await asyncio.wait([self._clock])

    def stopped(self) -> list[StoredSchedule]:
        session = self._runtime.journal.session
        every = stored_schedules(self._runtime.subagents.pool.home)
        return [one for one in every if one.session != session and not one.is_running]

    async def offer_restarts(self) -> None:
        for stored in self.stopped():
            answer = await self._runtime.questions.ask(RestartQuestion(schedule=stored.in_words))
            if answer and answer.choice == "restart":
                await asyncio.to_thread(stored.restart, self._launch.environ)
                self._runtime.journal.notify(f"Schedule {stored.session} is running again.")
            elif answer and answer.choice == "cancel":
                stored.path.unlink(missing_ok=True)

    def _keep(self, stored: StoredSchedule) -> None:
        try:
            stored.save()
        except OSError as error:
            raise UserError(
                f"Cannot save {stored.path}: {error.strerror}. Free some space."
            ) from None
        self._stored = stored
        self._runtime.journal.record(Scheduled(due=stored.schedule.at))

    async def _keep_time(self, model: Model | None) -> None:
        journal = self._runtime.journal
        while stored := self._stored:
            schedule = stored.schedule
            if (wait := schedule.at - time.time()) > 0:
                await asyncio.sleep(min(wait, 30))  # The machine may sleep, and the clock be set.
                continue
            if journal.state.in_turn:
                journal.notify("A scheduled run is skipped, because the last has not ended.")
            else:
                await run_and_reply(journal, partial(self._begin, schedule.work, model))
            if every := schedule.every:
                due = schedule.at + every * (math.floor(-wait / every) + 1)
                self._stored = replace(stored, schedule=schedule.model_copy(update={"at": due}))
                try:
                    self._keep(self._stored)
                except UserError as error:
                    journal.notify(f"{error} The schedule goes on.", "warning")
            else:
                self.cancel()

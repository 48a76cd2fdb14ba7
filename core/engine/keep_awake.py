"""Keeps the machine awake while a turn is at work, and only then."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Final

from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.connection import Event
from pilothouse.core.settings.schema import Settings

FIRST_LOOK: Final = 5.0
"""A turn that is shorter than this starts no program."""
LOOK_INTERVAL: Final = 1.0


def wants_to_keep_awake(settings: Settings, environ: Mapping[str, str]) -> bool:
    return settings.keep_awake and environ.get("PILOTHOUSE_KEEP_AWAKE") != "0"


class KeepAwake:
    """Looks now and then at whether the session is working, and holds off sleep while it is.

    Looking, and not following each event, lets one hold last from one turn into the next. A machine
    that has been idle for long may go to sleep in the shortest of gaps.
    """

    def __init__(self, runtime: Runtime, environ: Mapping[str, str]) -> None:
        self._runtime = runtime
        self._environ = environ
        self._following = Supervisor()
        self._holding = Supervisor()
        self._watchers: list[Callable[[Event], None]] = runtime.journal.watchers
        self._watchers.append(self._handle_event)
        if runtime.state.in_turn:  # It is taken over from an engine that died.
            self._begin_following()

    async def close(self) -> None:
        self._watchers.remove(self._handle_event)
        await self._following.cancel()
        await self._holding.cancel()

    @property
    def _is_working(self) -> bool:
        is_waiting_for_person = self._runtime.questions.clock.is_running
        return self._runtime.state.in_turn and not is_waiting_for_person

    def _handle_event(self, event: Event) -> None:
        if event.type == "turn_started":
            self._begin_following()

    def _begin_following(self) -> None:
        if self._following.busy:
            return
        if wants_to_keep_awake(self._runtime.settings, self._environ):
            self._following.start(self._follow_turns(), "keeping the machine awake")

    async def _follow_turns(self) -> None:
        await asyncio.sleep(FIRST_LOOK)
        while self._runtime.state.in_turn:
            if not self._is_working:
                await asyncio.sleep(LOOK_INTERVAL)
                continue
            self._holding.start(self._hold(), "holding off sleep")
            while self._is_working:  # noqa: ASYNC110
                await asyncio.sleep(LOOK_INTERVAL)
            await self._holding.cancel()

    async def _hold(self) -> None:
        from pilothouse.core.system import sleep_inhibitor  # Late, for a quick start.

        commands = sleep_inhibitor.inhibitors(self._environ, self._runtime.workspace.files.root)
        await sleep_inhibitor.hold_off_sleep(commands, self._environ)

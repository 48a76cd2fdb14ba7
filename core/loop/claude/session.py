"""The events of a whole session: its start, its end, and the moments when it needs the person."""

import asyncio
from contextlib import suppress
from typing import Final

from pilothouse.core.base.errors import HaltError
from pilothouse.core.loop.claude.answers import HookAnswer
from pilothouse.core.loop.claude.turns import ClaudeHooks
from pilothouse.core.messages.types import Json
from pilothouse.core.protocol.connection import Event
from pilothouse.core.settings.claude.hook import HookEvent

_GRACE_SECONDS: Final = 2.0
"""How long the hooks in the background may go on once the session closes."""


class SessionEvents:
    """Runs these hooks in the background, so that only the first turn waits for them."""

    def __init__(self, hooks: ClaudeHooks, *, attended: bool) -> None:
        self._hooks = hooks
        self._attended = attended
        self._journal = hooks.runner.session.journal
        self._background = hooks.runner.session.background
        self._starting: asyncio.Task[HookAnswer] | None = None
        if attended:
            self._journal.watchers.append(self._watch)

    def start(self, *, resumes: bool) -> None:
        source = "resume" if resumes else "startup"
        work = self._run("SessionStart", {"source": source}, source)
        self._starting = self._background.start(work, "a SessionStart hook")

    async def before_turn(self) -> None:
        """What they said is logged only now, or a session that did nothing would be kept."""
        if starting := self._starting:
            await asyncio.wait([starting])
            self._starting = None
            if not starting.cancelled() and not starting.exception():
                self._hooks.tell_model(starting.result())

    async def end(self) -> None:
        reason = "prompt_input_exit" if self._attended else "other"
        await self._run("SessionEnd", {"reason": reason}, reason)

    async def close(self) -> None:
        if self._attended:
            self._journal.watchers.remove(self._watch)
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE_SECONDS):
                await self._background.wait()
        await self._background.cancel()

    def _watch(self, event: Event) -> None:
        if event.type == "question_asked" and event.question.kind == "tool":
            message = f"Pilothouse needs your permission to use {event.question.name}"
            self._announce("permission_prompt", message)
        elif event.type == "question_asked" and event.question.kind != "trust":
            self._announce("permission_prompt", "Pilothouse needs your answer")
        elif event.type == "result" and event.status != "interrupted":
            self._announce("idle_prompt", "Pilothouse is waiting for your input")

    def _announce(self, kind: str, message: str) -> None:
        if self._hooks.at("Notification", kind):
            fields = {"notification_type": kind, "title": "Pilothouse", "message": message}
            self._background.start(self._run("Notification", fields, kind), "a Notification hook")

    async def _run(self, event: HookEvent, fields: Json, name: str) -> HookAnswer:
        with suppress(HaltError):  # A turn's result gives the cause.
            return await self._hooks.notify(event, fields, name)
        return HookAnswer()

"""One running command of the model's: its output, its input, and waiting for either."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.base.errors import HaltError, SandboxError, ToolError
from pilothouse.core.base.screen import TERMINAL_CODE
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.system.capture import Capture
from pilothouse.core.system.console import Console
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.workspace.typed_input import as_keys, unfinished_line

_SEARCHED_BYTES: Final = 64 << 10
_LOOK_INTERVAL: Final = 0.02
"""A flood of output is searched no more often than this."""
# A program does not say when its answer is complete. It is taken to be, after so many seconds
# of silence:
_SILENCE_AFTER_PROMPT: Final = 0.2
_SILENCE_AFTER_LINES: Final = 1.0
_SILENCE_AFTER_ECHO: Final = 3.0
_TYPING_TIMEOUT: Final = 5.0


@dataclass(eq=False)
class Job:
    """A command, and the output that the model has not read yet.

    One that runs in the foreground has no `id`, and gets one if it is moved to the background.
    """

    command: str
    confinement: Confinement | None
    console: Console
    timeout: float | None
    source: str
    """What its `Output` events are published under."""
    id: str = ""
    unread: Capture = field(init=False)
    task: asyncio.Task[None] = field(init=False)
    began: float = field(default_factory=time.monotonic)
    exit_status: ExitStatus | None = None
    error: SandboxError | HaltError | None = None
    """Why it could not start."""
    awaited: bool = False
    """A call is waiting for it, and that call's result will tell the model of its end."""
    moved_by_person: bool = False
    on_end: Callable[[], None] = lambda: None
    wakeup: asyncio.Event = field(default_factory=asyncio.Event)
    unfinished_input: str = ""
    """What has been typed of a line that is not entered yet."""
    _recent: bytes = b""
    """The end of what it has printed since it was last typed into."""
    _last_active: float = field(default_factory=time.monotonic)
    _lines_typed: int | None = None
    """In the last input, if there has been any."""

    @property
    def summary(self) -> str:
        state = self.exit_status.description if self.exit_status else "is running"
        return f"Job {self.id} {state}."

    def feed(self, chunk: bytes) -> None:
        self.unread.feed(chunk)
        self._recent = (self._recent + chunk[-_SEARCHED_BYTES:])[-_SEARCHED_BYTES:]
        self._last_active = time.monotonic()
        self.wakeup.set()

    def require_input(self) -> None:
        if self.exit_status:
            raise ToolError(f"{self.summary} It takes no more input.")
        if self.console.kind != "interactive":
            raise ToolError(
                f"Job {self.id} began in the foreground, so its input is closed. Stop it, and "
                "start it with `background` if it needs input."
            )

    async def type(self, text: str) -> None:
        if self._lines_typed is None:
            # A program that is still starting may throw its input away, and misses Ctrl+C.
            with suppress(TimeoutError):
                async with asyncio.timeout(_SILENCE_AFTER_ECHO):
                    await self.wait(until="", is_called_off=self.has_answered)
        self.require_input()
        lines = (self.unfinished_input + text).encode().splitlines()
        if any(map(self.console.would_cut, lines)):
            raise ToolError("A line is too long for a terminal. Put it in a file instead.")
        self.unfinished_input = unfinished_line(self.unfinished_input + text)
        self._lines_typed = text.count("\n")
        self._recent = b""
        self._last_active = time.monotonic()
        try:
            async with asyncio.timeout(_TYPING_TIMEOUT):
                await self.console.type(as_keys(text))
        except TimeoutError:
            raise ToolError(
                f"Job {self.id} is not reading, and got only part of the text. Stop it, or wait."
            ) from None

    def has_answered(self) -> bool:
        """Whether it has probably printed all that it will, until it gets more input."""
        silence = time.monotonic() - self._last_active
        if silence < _SILENCE_AFTER_PROMPT:
            return False
        *lines, last_line = self._recent_text().split("\n")
        lines_echoed = self._lines_typed or 0
        if last_line.strip() and len(lines) >= lines_echoed:
            return True
        has_said_more = len(lines) > lines_echoed
        return silence >= (_SILENCE_AFTER_LINES if has_said_more else _SILENCE_AFTER_ECHO)

    async def wait(self, until: str, is_called_off: Callable[[], bool]) -> None:
        """Waits for its end or for the text `until`. `is_called_off` is asked now and then."""
        while not (self.exit_status or is_called_off()):
            if until and until in self._recent_text():
                return
            self.wakeup.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_SILENCE_AFTER_PROMPT):
                    await self.wakeup.wait()
            await asyncio.sleep(_LOOK_INTERVAL)

    def _recent_text(self) -> str:
        return TERMINAL_CODE.sub("", self._recent.decode(errors="replace"))

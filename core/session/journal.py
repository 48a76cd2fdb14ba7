"""The one way in which a session changes: an entry is logged, folded, then published."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Final, Literal, TypeVar

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.redaction import Redactor, map_strings
from pilothouse.core.base.text import clean, counted
from pilothouse.core.protocol.budgets import BudgetChanged
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import (
    AssistantMessage,
    LogEntry,
    MessageQueued,
    ModeChanged,
    ModelChanged,
    Notice,
    SessionStarted,
    UserMessage,
)
from pilothouse.core.protocol.live import Reset
from pilothouse.core.protocol.plans import PlanDrafted
from pilothouse.core.protocol.questions import QuestionAsked, QuestionClosed
from pilothouse.core.protocol.safety import Rewound
from pilothouse.core.session.in_flight import InFlight
from pilothouse.core.session.log import Log
from pilothouse.core.session.rewind import current_entries
from pilothouse.core.session.state import State
from pilothouse.core.session.store import FORMAT

E = TypeVar("E", bound=LogEntry)

# A session that holds only these is not worth a folder, or a place in `--continue`.
_PREAMBLE: Final = (
    SessionStarted,
    ModelChanged,
    ModeChanged,
    BudgetChanged,
    Notice,
    QuestionAsked,
    QuestionClosed,
)
_GIVEN: Final = (UserMessage, MessageQueued, AssistantMessage, PlanDrafted)


class Journal:
    def __init__(self, path: Path, redactor: Redactor) -> None:
        self.redactor = redactor
        self.folder, self.session = path.parent, path.parent.name
        self.state = State()
        self.news: list[str] = []
        """Notes for the model that wait for the next step."""
        self.has_news = asyncio.Event()
        self.in_flight = InFlight()
        self._log = Log(path)
        self._rewound = False
        self._opening: list[LogEntry] | None = []
        """What was said while the session opened, until the first client listens."""
        self._listeners: list[asyncio.Queue[Event | None]] = []
        self.watchers: list[Callable[[Event], None]] = []
        """Called with each event before `record` or `publish` returns."""

    def begin(self, cwd: Path) -> None:
        self.record(SessionStarted(format=FORMAT, session=self.session, cwd=clean(str(cwd))))

    def resume(self) -> None:
        try:
            self._log.claim()
            for entry in current_entries(self._log):
                self.state.apply(entry)
                self._rewound |= entry.type == "rewound"
        except OSError as error:
            raise UserError(
                f"Cannot open {self._log.path}: {error.strerror}. Check its permissions."
            ) from None
        if damaged := self._log.damaged:
            self.notify(
                f"Passed over {counted(len(damaged), 'damaged line')} in the session's log "
                f"(first at line {damaged[0]}). The rest is loaded.",
                "warning",
            )

    def record(self, entry: E) -> E:
        last = self.state.last_id
        stamp = {
            "id": last + 1,
            "parent": entry.parent or last or None,
            "at": round(time.time(), 3),
        }
        stamped: E = self._redacted(entry).model_copy(update=stamp)  # type: ignore[assignment]
        self._log.add(encode(stamped))
        if self._log.on_disk or not isinstance(stamped, _PREAMBLE):
            # Clean-up must be able to go on recording. The next step stops at the fault.
            self.save_problem()
        self.state.apply(stamped)
        if self._opening is not None and isinstance(stamped, Notice | PlanDrafted):
            self._opening.append(stamped)
        self.publish(stamped)
        return stamped

    def _redacted(self, entry: E) -> E:
        fields = entry.model_dump()
        hidden = map_strings(fields, partial(self.redactor.redact, given=isinstance(entry, _GIVEN)))
        if hidden == fields:
            return entry
        for part, original in zip(hidden.get("parts", ()), fields.get("parts", ()), strict=True):
            if part != original and (
                part["type"] == "thinking" or part["replay"] != original["replay"]
            ):
                part["replay"] = {}  # Its signature no longer fits.
        return type(entry).model_validate(hidden)  # type: ignore[return-value]

    def rewind(self, to: int) -> None:
        self.record(Rewound(to=to, parent=to - 1))
        self.state, self._rewound = State(), True
        entries = list(current_entries(self._log))
        for entry in entries:
            self.state.apply(entry)
        self.publish(Reset())
        for listener in self._listeners:
            for entry in entries:
                listener.put_nowait(entry)

    def past_lines(self) -> Iterator[bytes]:
        """The standing entries up to this call, encoded, in chunks that are read on demand."""
        if not self._rewound:
            return self._log.so_far()
        last = self.state.last_id
        return (encode(entry) for entry in current_entries(Log(self._log.path)) if entry.id <= last)

    def add_news(self, text: str) -> None:
        self.news.append(text)
        self.has_news.set()

    def notify(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        self.record(Notice(text=clean(text), level=level))

    def save_problem(self) -> str | None:
        """Writes all that is unwritten, or says why it cannot."""
        try:
            self._log.flush()
        except OSError as error:
            return (
                f"Cannot save the session to {self._log.path}: {error.strerror}. "
                "Free some space or set PILOTHOUSE_HOME to a folder that you can write to."
            )
        return None

    def sync(self) -> None:
        self._log.sync()

    def publish(self, event: Event) -> None:
        self.in_flight.apply(event)
        if event.type == "message_queued":
            self.has_news.set()
        for listener in self._listeners:
            listener.put_nowait(event)
        for watcher in tuple(self.watchers):
            watcher(event)

    def take_opening(self) -> list[LogEntry]:
        opening, self._opening = self._opening or [], None
        return opening

    def listen(self, *, past: bool, greeting: Event) -> AsyncIterator[Event]:
        """Listens from the moment of this call, not from the first read of its result."""
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        opening = self.take_opening()
        for entry in current_entries(self._log) if past else opening:
            queue.put_nowait(entry)
        queue.put_nowait(greeting)
        self._listeners.append(queue)
        return self._drain(queue)

    async def _drain(self, queue: asyncio.Queue[Event | None]) -> AsyncIterator[Event]:
        try:
            while event := await queue.get():
                yield event
        finally:
            self._listeners.remove(queue)

    def close(self) -> None:
        self._log.close()
        for listener in self._listeners:
            listener.put_nowait(None)

"""The one way in which a session changes: an entry is logged, folded, then published.

The rules:

- `record` is the only writer. It stamps the entry, redacts it, appends it to the log, applies it to
  `state` and publishes it, in that order and without awaiting. So every client sees entries in the
  log's order, and `state` is always the fold of what has been published.
- What is folded is the redacted entry. A live session and a resumed one have the same state.
- `publish` alone is for live events, such as streamed text. They change no state and are not kept,
  except by `in_flight`, for a client that joins in the middle of a step.
- Watchers run inside `record`, and may record in turn. Each listener reads its own queue.
- A full disk never makes `record` raise, because clean-up must be able to go on recording. The
  entries stay in memory, `unsaved` says why, and each later write tries them again.
- No work starts unrecorded. It logs its intent with `record_intent`, or with `record` followed by
  `require_go_ahead`. Both raise `HaltError` if anything is unsaved or the working folder is gone.
- A halt lasts for the rest of the turn, for the session and all its sub-agents. So the turn fails
  even if the error is caught on its way up.
- A sub-agent's log that is closed unsaved is left to the session's journal, which goes on trying.
- A session gets a folder only with its first entry that is worth keeping.
- A rewind adds an entry and folds the log again. Nothing is ever removed from the file.
- A long session leaves a snapshot of its state as it closes, and resumes from it (`snapshots.py`).
"""

import asyncio
import errno
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Final, Literal, TypeVar

from pilothouse.core.base.errors import HaltError, UnsavedError, UserError
from pilothouse.core.base.inventory import Inventory
from pilothouse.core.base.redaction import Redactor, map_strings
from pilothouse.core.base.text import clean, counted
from pilothouse.core.protocol.budgets import BudgetChanged
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import (
    AssistantMessage,
    FolderMoved,
    LogEntry,
    MessageQueued,
    ModeChanged,
    ModelChanged,
    NoteQueued,
    Notice,
    SessionStarted,
    Starting,
    TermsSet,
    TurnStarted,
    UserMessage,
)
from pilothouse.core.protocol.folders import folder_fields
from pilothouse.core.protocol.live import Reset
from pilothouse.core.protocol.plans import PlanDrafted, PlanImported
from pilothouse.core.protocol.questions import QuestionAsked, QuestionClosed
from pilothouse.core.protocol.safety import Rewound
from pilothouse.core.session.in_flight import InFlight
from pilothouse.core.session.log import Log, LogTakenError
from pilothouse.core.session.rewind import current_entries
from pilothouse.core.session.state import State
from pilothouse.core.session.store import FORMAT
from pilothouse.core.session.working_folder import WorkingFolder
from pilothouse.core.session.worktree_record import WorktreeRecord

E = TypeVar("E", bound=LogEntry)
NoticeLevel = Literal["info", "warning", "error"]

# A session that holds only these is not worth a folder, or a place in `--continue`.
_PREAMBLE: Final = (
    SessionStarted,
    ModelChanged,
    ModeChanged,
    BudgetChanged,
    Notice,
    QuestionAsked,
    QuestionClosed,
    Starting,
    TermsSet,
)
# The person or the model wrote these, as opposed to a file or a command.
_AUTHORED: Final = (
    TurnStarted,
    UserMessage,
    MessageQueued,
    AssistantMessage,
    PlanDrafted,
    PlanImported,
)
_OUT_OF_SPACE: Final = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
SNAPSHOT_BYTES: Final = 2 << 20
"""Less of a log than this is folded about as quickly as a snapshot is checked and read."""
_RUNNING_SINCE: Final = time.time()


class Journal:
    """One agent's log, the state that is folded from it, and those who follow it."""

    def __init__(self, path: Path, redactor: Redactor, above: "Journal | None" = None) -> None:
        """`above` is the session's journal, if this one is a sub-agent's."""
        self.redactor = redactor
        self.folder = path.parent
        self.session = path.parent.name
        self.state = State()
        self.in_flight = InFlight()
        self.inventory: Inventory = above.inventory if above else Inventory()
        """What the session took from the user's files. It is not logged."""
        self.warnings: set[str] = set()
        """Those that this process has given outside a turn."""
        self.watchers: list[Callable[[Event], None]] = []
        """Called with each event before `record` or `publish` returns."""
        self.flushers: list[Callable[[], None]] = []
        """Each sends on the events that one of the watchers is holding back."""
        self.working_folder: WorkingFolder | None = None
        self.worktree: WorktreeRecord | None = None
        """The session's own worktree, as it was on opening. A landing changes the stored one."""
        self.unsaved = ""
        """Why some entries are only in memory, and what to do about it."""
        self.on_unsaved_changed: Callable[[], None] = lambda: None
        self._above = above
        self._log = Log(path)
        self._orphaned_logs: list[Log] = []
        self._is_worth_keeping = above is not None
        self._halt: HaltError | None = None
        self._reported_unsaved = ""
        self._rewound = False
        self._damaged_lines: list[int] = []
        self._snapshot_size = 0
        """How many of the log's bytes its snapshot covers."""
        self._is_whole_fold = True
        """False while the log is being folded, and so for good if that has failed."""
        self._opening_entries: list[LogEntry] | None = []
        """What was said while the session opened, until the first client listens."""
        self._listeners: list[asyncio.Queue[Event | None]] = []
        self._notified_once: set[str] = set()

    def begin(self, cwd: Path) -> None:
        self.record(SessionStarted(format=FORMAT, session=self.session, **folder_fields(cwd)))

    def keep(self) -> None:
        """Gives the session its folder now, whatever it holds. Raises `UnsavedError`."""
        self._is_worth_keeping = True
        self._require_saved()

    def resume(self) -> None:
        try:
            self._log.claim()
            self._is_worth_keeping = True
            self._is_whole_fold = False
            if not self._load_snapshot():
                self._fold_log()
            self._is_whole_fold = True
        except OSError as error:
            raise UserError(
                f"Cannot open {self._log.path}: {error.strerror}. Check its permissions."
            ) from None
        if damaged := self._damaged_lines:
            self.notify(
                f"Passed over {counted(len(damaged), 'damaged line')} in the session's log "
                f"(first at line {damaged[0]}). The rest is loaded.",
                "warning",
            )

    def record(self, entry: E) -> E:
        """Returns the entry as it was logged: stamped and redacted."""
        stamped = self._stamped(entry)
        self._log.add(encode(stamped))
        if not isinstance(stamped, _PREAMBLE):
            self._is_worth_keeping = True
        self._save()
        self._fold_and_publish(stamped)
        return stamped

    def record_or_raise(self, entry: E, *, sync: bool = True) -> E:
        """Records an entry only if it, and all before it, are written.

        Otherwise it raises `UnsavedError`, and the entry leaves no trace. With `sync` they must
        reach the disk itself, so that they outlast a power cut.
        """
        self._is_worth_keeping = True
        self._require_saved()
        stamped = self._stamped(entry)
        try:
            self._log.append_or_raise(encode(stamped), sync=sync)
        except OSError as error:
            raise UnsavedError(_describe_failure(self._log, error)) from None
        self._fold_and_publish(stamped)
        return stamped

    def record_intent(self, entry: E, *, sync: bool = False) -> E:
        """Records that some work begins. After a `HaltError` it has not, and must not."""
        self.require_go_ahead()
        try:
            return self.record_or_raise(entry, sync=sync)
        except UnsavedError as error:
            self.halt(error)
            raise

    def require_go_ahead(self) -> None:
        """Raises `HaltError` unless work may start."""
        if self._above:
            self._above.require_go_ahead()
        if self._halt:
            raise self._halt
        try:
            if self.working_folder:
                self.working_folder.require_in_place()
            self._require_saved()
        except HaltError as error:
            self.halt(error)
            raise

    @property
    def is_on_disk(self) -> bool:
        """Whether the session has a log file yet."""
        return self._log.on_disk

    @property
    def has_its_folder(self) -> bool:
        """False once whatever is at the working folder's path is no longer the session's."""
        return self.working_folder is None or self.working_folder.is_in_place

    def halt(self, error: HaltError) -> None:
        """Lets no more work start in this turn, which will fail with `error`."""
        if self.state.in_turn and not self._halt:
            self._halt = error
        if self._above:
            self._above.halt(error)

    def publish(self, event: Event) -> None:
        self.in_flight.apply(event)
        for listener in self._listeners:
            listener.put_nowait(event)
        for watcher in tuple(self.watchers):
            watcher(event)

    def flush(self) -> None:
        """Gets what has been published to the clients now, ahead of work that would delay it."""
        for flush in self.flushers:
            flush()

    def queue_note(self, text: str) -> None:
        """Tells the model at its next step, even if that comes after the session is resumed."""
        self.record(NoteQueued(text=clean(text)))

    def notify(self, text: str, level: NoticeLevel = "info") -> None:
        """Tells the person. The model does not see it."""
        self.record(Notice(text=clean(text), level=level))
        if level != "info" and not self.state.in_turn:
            self.warnings.add(text)

    def notify_error(self, text: str) -> None:
        self.notify(text, "error")

    def notify_once(self, text: str, level: NoticeLevel = "info") -> None:
        """Tells the person, unless this process has told them the same already."""
        if text not in self._notified_once:
            self._notified_once.add(text)
            self.notify(text, level)

    def rewind(self, to: int) -> None:
        """Takes the conversation back to just before entry `to`."""
        undelivered = self.state.pending_notes
        self.record(Rewound(to=to, parent=to - 1))
        self._rewound = True
        self._snapshot_size = 0
        self._is_whole_fold = False
        self.state = State()
        entries = list(current_entries(self._log))
        for entry in entries:
            self.state.apply(entry)
        self._is_whole_fold = True
        self.publish(Reset())
        for listener in self._listeners:
            for entry in entries:
                listener.put_nowait(entry)
        # What they report, such as a job's end, has happened all the same.
        for id, text in undelivered.items():
            if id not in self.state.pending_notes:
                self.queue_note(text)

    def past_lines(self) -> Iterator[bytes]:
        """Returns the current entries up to this call, encoded, in chunks read on demand."""
        if not self._rewound:
            return self._log.read_chunks()
        last_id = self.state.last_id
        entries = current_entries(self._log)
        return (encode(entry) for entry in entries if entry.id <= last_id)

    def save_problem(self) -> str | None:
        """Writes all that is unwritten, or says why it cannot."""
        self._save()
        self._report_saving()
        return self.unsaved or None

    def take_opening_entries(self) -> list[LogEntry]:
        """Returns, to the first who asks, the notices and the draft from the session's opening."""
        entries = self._opening_entries or []
        self._opening_entries = None
        return entries

    def listen(self, *, past: bool, greeting: Event) -> AsyncIterator[Event]:
        """Listens from the moment of this call, not from the first read of its result."""
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        opening_entries = self.take_opening_entries()
        earlier = current_entries(self._log) if past else opening_entries
        for entry in earlier:
            queue.put_nowait(entry)
        queue.put_nowait(greeting)
        self._listeners.append(queue)
        return self._drain(queue)

    def close(self) -> None:
        if self._above and self._log.on_disk and self.save_problem():
            self._above._orphaned_logs.append(self._log)
            self._above.save_problem()
        else:
            self._save_snapshot()
            self._log.close()
        for log in self._orphaned_logs:
            log.close()
        if self.working_folder:
            self.working_folder.close()
        for listener in self._listeners:
            listener.put_nowait(None)

    def _fold_log(self) -> None:
        for entry in current_entries(self._log):
            self.state.apply(entry)
            if entry.type == "rewound":
                self._rewound = True
        self._damaged_lines = self._log.damaged_lines

    def _load_snapshot(self) -> bool:
        """Returns whether there was one to resume from."""
        if self._log.size < SNAPSHOT_BYTES:
            return False
        from pilothouse.core.session.snapshots import load_snapshot  # Late, for a quick start.

        snapshot = load_snapshot(self._log)
        if snapshot is None:
            return False
        self.state = snapshot.state
        self._rewound = snapshot.has_rewinds
        self._damaged_lines = snapshot.damaged_lines
        self._snapshot_size = snapshot.log_size
        return True

    def _save_snapshot(self) -> None:
        """A sub-agent leaves none, because its journal closes within a step of its parent's."""
        is_due = self._log.size - self._snapshot_size >= SNAPSHOT_BYTES
        if self._above or not (is_due and self._is_whole_fold and self._log.is_all_on_disk):
            return
        try:
            from pilothouse.core.session.snapshots import Snapshot, save_snapshot
        except ImportError:  # Pilothouse was upgraded or removed while it ran.
            return
        snapshot = Snapshot(self.state, self._rewound, self._damaged_lines, self._log.size)
        save_snapshot(self._log, snapshot, _RUNNING_SINCE)

    async def _drain(self, queue: asyncio.Queue[Event | None]) -> AsyncIterator[Event]:
        try:
            while event := await queue.get():
                yield event
        finally:
            self._listeners.remove(queue)

    def _stamped(self, entry: E) -> E:
        last_id = self.state.last_id
        stamp = {
            "id": last_id + 1,
            "parent": entry.parent or last_id or None,
            "at": round(time.time(), 3),
        }
        return self._redacted(entry).model_copy(update=stamp)  # type: ignore[return-value]

    def _fold_and_publish(self, entry: LogEntry) -> None:
        self.state.apply(entry)
        if self._opening_entries is not None and isinstance(entry, Notice | PlanDrafted):
            self._opening_entries.append(entry)
        if entry.type == "result":
            self._halt = None
        self.publish(entry)
        self._report_saving()

    def _require_saved(self) -> None:
        if problem := self.save_problem():
            raise UnsavedError(problem)

    def _save(self) -> None:
        if not self._is_worth_keeping:
            return
        self.unsaved = ""
        for log in (self._log, *self._orphaned_logs):
            try:
                log.flush()
            except OSError as error:
                self.unsaved = _describe_failure(log, error)
                return
            if log is not self._log:
                self._orphaned_logs.remove(log)
                log.close()

    def _report_saving(self) -> None:
        """Apart from `_save`, because no entry may come between another's stamp and its fold."""
        if self.unsaved != self._reported_unsaved:
            self._reported_unsaved = self.unsaved
            self.on_unsaved_changed()
        while self._log.repairs:
            (self._above or self).notify(self._log.repairs.pop(0), "warning")

    def _redacted(self, entry: E) -> E:
        fields = entry.model_dump()
        redact = partial(self.redactor.redact, given=isinstance(entry, _AUTHORED))
        redacted = map_strings(fields, redact)
        if redacted == fields:
            return entry
        for part, original in zip(redacted.get("parts", ()), fields.get("parts", ()), strict=True):
            if _breaks_signature(part, original):
                part["replay"] = {}
        return type(entry).model_validate(redacted)  # type: ignore[return-value]


def is_only_preamble(entries: Iterable[LogEntry]) -> bool:
    """Whether a session did nothing but open, and perhaps move into a worktree."""
    return all(isinstance(entry, (*_PREAMBLE, FolderMoved)) for entry in entries)


def _describe_failure(log: Log, error: OSError) -> str:
    if isinstance(error, LogTakenError):
        next_step = "Quit, and resume the session to go on from what that file holds."
    elif error.errno in _OUT_OF_SPACE:
        next_step = "Free some space, and then go on."
    else:
        next_step = "Put that right and go on, or set PILOTHOUSE_HOME to a folder that works."
    return clean(f"Cannot save the session to {log.path}: {error.strerror}. {next_step}")


def _breaks_signature(part: dict[str, Any], original: dict[str, Any]) -> bool:
    """Whether redaction changed what a provider signed, so that it would reject the signature."""
    if part == original:
        return False
    return bool(part["type"] == "thinking" or part["replay"] != original["replay"])

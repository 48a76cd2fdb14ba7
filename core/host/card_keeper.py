"""Keeps a session's card current while its engine runs.

The rules:

- An event only sets a timer. The card is made from the folded state, so its cost does not grow with
  the log, and it is written at most once in `_WRITE_SECONDS` unless the session's state changes.
- Lines are counted in the background, by the code behind `/diff`, and only after files change.
  That can take long, so each count is followed by a rest of `_REST_FACTOR` times its length.
- Nothing is written for a session that has no folder yet, and no failure here reaches the session.
- The last card is written while the engine still holds the log, so it overwrites no later engine's.
"""

import asyncio
import logging
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.engine.engine import Engine
from pilothouse.core.protocol.base import Entry
from pilothouse.core.protocol.cards import CardState, SessionCard
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.live import Retrying
from pilothouse.core.protocol.proof import ProofVerdict
from pilothouse.core.protocol.questions import QuestionAsked
from pilothouse.core.session import cards
from pilothouse.core.session.log_ends import read_given_title, read_request
from pilothouse.core.session.state import State
from pilothouse.core.session.store import LOG_NAME, note_activity
from pilothouse.core.session.titles import short_title
from pilothouse.core.system.repository import current_branch

if TYPE_CHECKING:
    from pilothouse.core.changes.scopes import Scopes

_WRITE_SECONDS: Final = 0.5
_SHORTEST_REST: Final = 2.0
_REST_FACTOR: Final = 30
_LONGEST_LAST_COUNT: Final = 2.0
"""How many seconds a closing engine waits for its lines to be counted."""
_CHANGES_OF_STATE: Final = (
    "turn_started",
    "question_asked",
    "question_closed",
    "retrying",
    "result",
)
_ENDS_OF_RETRYING: Final = ("delta", "step_started", "assistant_message", "compacted", "result")
_UNTITLED_PLAN: Final = "Untitled plan"

logger = logging.getLogger(__name__)


class CardKeeper:
    """Follows one engine's events, and writes its card."""

    def __init__(self, engine: Engine) -> None:
        self.question: QuestionAsked | None = None
        """The question that is open."""
        self._engine = engine
        self._journal = engine.journal
        self._log = engine.journal.folder / LOG_NAME
        self._tasks = Supervisor()
        self._timer: asyncio.TimerHandle | None = None
        self._retry: tuple[float, str] | None = None
        """When the next try is, and why."""
        self._agent_retries: dict[str, tuple[float, str]] = {}
        """The same for each sub-agent that is waiting out an outage."""
        self._may_write: bool | None = None
        """None until the first write, which looks at what an earlier engine left."""
        self._first_entry_id = engine.journal.state.last_id
        self._is_in_index = False
        self._request_title = ""
        self._started = 0.0
        self._lines: tuple[int | None, int | None] = (0, 0)
        self._counted_to = 0
        self._dated_change = self._last_change
        self._changed_at = time.time() if self._dated_change else 0.0
        self._seconds_worked = engine.journal.state.budget.seconds_worked
        self._working_since = time.time() if engine.journal.state.in_turn else None
        self._rests_until = time.monotonic() + _SHORTEST_REST
        self._is_closing = False
        self._scopes: Scopes | None = None
        self._journal.watchers.append(self._on_event)
        self._write_within(0)

    async def close(self) -> None:
        """Writes the last card."""
        self._journal.watchers.remove(self._on_event)
        self._is_closing = True
        self._cancel_timer()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_LAST_COUNT):
                await self._tasks.wait()
                if self._prepare() and self._has_uncounted_changes:
                    await self._count_lines()
        await self._tasks.cancel()
        if self._has_uncounted_changes:
            self._lines = (None, None)
        self._is_in_index = False
        self._write()

    @property
    def _next_retry(self) -> tuple[float, str] | None:
        if not self._journal.state.in_turn or self.question:
            return None
        return self._retry or min(self._agent_retries.values(), default=None)

    def _on_event(self, event: Event) -> None:
        was_retrying = self._next_retry is not None
        if event.type in ("agent_progress", "agent_finished"):
            self._agent_retries.pop(event.agent, None)
        if event.type in _ENDS_OF_RETRYING:
            self._retry = None
        match event.type:
            case "agent_progress" if event.retry:
                self._agent_retries[event.agent] = _when_and_why(event.retry)
            case "delta" | "output" | "agent_progress" if not was_retrying:
                return
            case "retrying":
                self._retry = _when_and_why(event)
            case "question_asked":
                self.question = event
            case "question_closed":
                self.question = None
            case "result":
                self._rests_until = 0.0
        if isinstance(event, Entry):
            self._keep_times(event.at)
        self._write_within(0 if event.type in _CHANGES_OF_STATE else _WRITE_SECONDS)

    def _keep_times(self, now: float) -> None:
        """The log alone cannot tell a wait for the server from the time that no engine ran."""
        if self._working_since is not None:
            self._seconds_worked += max(0.0, now - self._working_since)
        is_working = self._journal.state.in_turn and not self.question
        self._working_since = now if is_working else None
        if self._last_change != self._dated_change:
            self._dated_change = self._last_change
            self._changed_at = now

    def _write_within(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        if self._timer is None or self._timer.when() > loop.time() + seconds:
            self._cancel_timer()
            self._timer = loop.call_later(seconds, self._on_timer)

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _on_timer(self) -> None:
        self._timer = None
        self._write()
        if not (self._may_write and self._has_uncounted_changes) or self._tasks.busy:
            return
        rest = self._rests_until - time.monotonic()
        if rest > 0:
            self._write_within(rest)
        else:
            self._tasks.start(self._count_and_write(), "counting changed lines")

    def _prepare(self) -> bool:
        """Returns whether there is a card to keep."""
        if self._may_write is None and self._journal.is_on_disk:
            self._may_write = not cards.has_later_card(self._log)
            self._started = cards.started_at(self._log)
            earlier = cards.load_card(self._log)
            if earlier:
                self._seconds_worked = max(self._seconds_worked, earlier.card.working_seconds)
            if earlier and earlier.counted_to == self._last_change:
                self._changed_at = earlier.card.changed
            if earlier and earlier.card.added is not None:
                self._lines = (earlier.card.added, earlier.card.removed)
                self._counted_to = earlier.counted_to
            elif self._has_uncounted_changes:
                self._lines = (None, None)
        return bool(self._may_write)

    def _write(self) -> None:
        try:
            if self._prepare():
                stored = cards.StoredCard(
                    log_bytes=self._log.stat().st_size,
                    counted_to=self._counted_to,
                    card=self._card(),
                )
                cards.save_card(self._log, stored)
            has_written = self._journal.state.last_id > self._first_entry_id
            if has_written and self._journal.is_on_disk and not self._is_in_index:
                self._is_in_index = True
                note_activity(self._log)
        except Exception:  # A card is only a cache, so the session must go on.
            logger.warning("Cannot write the session's card", exc_info=True)

    def _card(self) -> SessionCard:
        state = self._journal.state
        plan = state.plan_state
        question = self.question if state.in_turn else None
        task = plan.current or next(iter(plan.with_workers.values()), None)
        reason = state.result.reason if state.result and not state.in_turn else ""
        retry_at, reason = self._next_retry or (None, reason)
        branch = current_branch(self._engine.dispatcher.runtime.workspace.files.root)
        return SessionCard(
            id=self._journal.session,
            title=self._line(self._title()),
            state=self._state(),
            question=question.id if question else None,
            question_kind=question.question.kind if question else "",
            retry_at=retry_at,
            reason=self._line(reason),
            task=self._line(f"{task.task.id} {task.task.title}") if task else "",
            tasks_done=plan.done_count,
            tasks_total=len(plan.tasks),
            branch=self._line(branch) if branch else None,
            added=self._lines[0],
            removed=self._lines[1],
            verdict=_verdict_of(state),
            started=self._started,
            changed=self._changed_at,
            working_seconds=self._seconds_worked,
            cost_usd=state.spend.cost_usd,
        )

    def _line(self, text: str) -> str:
        return one_line(self._journal.redactor.redact(clean(text)), cards.LONGEST_LINE)

    def _state(self) -> CardState:
        state = self._journal.state
        if not state.in_turn:
            return state.result.status if state.result else "idle"
        if self.question:
            return "waiting"
        return "retrying" if self._next_retry else "running"

    def _title(self) -> str:
        state = self._journal.state
        if given := read_given_title(self._log):
            return given
        plan = state.plan_state.plan
        if plan and plan.title != _UNTITLED_PLAN:
            return short_title(plan.title)
        if not self._request_title:
            first_message = next(iter(state.user_messages.values()), "")
            self._request_title = short_title(read_request(self._log) or first_message)
        return self._request_title

    @property
    def _last_change(self) -> int:
        """The id of the last entry that changed the agent's work on files, or 0."""
        log = self._journal.state.file_changes
        return max((one.id for one in (*log.changes[-1:], *log.restores[-1:])), default=0)

    @property
    def _has_uncounted_changes(self) -> bool:
        return self._last_change != self._counted_to

    async def _count_and_write(self) -> None:
        began = time.monotonic()
        await self._count_lines()
        rest = _REST_FACTOR * (time.monotonic() - began)
        self._rests_until = time.monotonic() + max(_SHORTEST_REST, rest)
        if not self._is_closing:
            self._write_within(0)

    async def _count_lines(self) -> None:
        from pilothouse.core.changes.scopes import Scopes  # Late, for a quick start.

        last_change = self._last_change
        try:
            self._scopes = self._scopes or Scopes(self._engine.dispatcher.runtime.workspace)
            self._lines = await self._scopes.count_session_lines(self._journal.state)
        except Exception:  # As when old checkpoints are gone. `/diff` says why.
            logger.debug("Cannot count the session's changed lines", exc_info=True)
            self._lines = (None, None)
        self._counted_to = last_change


def _when_and_why(retry: Retrying) -> tuple[float, str]:
    return retry.due_at or time.time() + retry.seconds, retry.reason


def _verdict_of(state: State) -> ProofVerdict | None:
    """Returns the verdict on the files as they are now, and never one on an earlier version."""
    proof = state.proof
    if proof.latest and not proof.is_stale:
        return proof.latest.verdict
    if state.in_turn:
        return None
    was_cut_off = state.result is not None and state.result.proof is not None
    return "unchecked" if proof.latest or was_cut_off else None

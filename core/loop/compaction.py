"""Keeps each request within the model's window, by the cheapest means that is enough.

1. Masking replaces old tool results with stubs. It needs no request, and `recall` has the rest.
2. Summarising replaces the older messages with a summary. The engine writes what it knows for sure,
   and a model adds an account of the work. If that request fails, the last account stands,
   unless the cause is an outage that the step waits out. Then the error is raised, for it to do so.

A pass that would free too little is not made, so compaction cannot go round in circles.
"""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, Final, NamedTuple

from pilothouse.core.base.text import counted
from pilothouse.core.context import compaction
from pilothouse.core.context.summary import ACCOUNT_SHARE, write_summary
from pilothouse.core.loop.budget import Budget
from pilothouse.core.loop.model_router import ModelRouter
from pilothouse.core.loop.outages import OutageWait
from pilothouse.core.loop.spending import charged_request
from pilothouse.core.loop.window import ContextWindow
from pilothouse.core.messages.tokens import text_tokens
from pilothouse.core.messages.types import Model, Reply, Request, User
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.commands import Compact
from pilothouse.core.protocol.entries import Compacted, Starting
from pilothouse.core.protocol.live import Compacting
from pilothouse.core.protocol.replies import Usage, text_of
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.retries import RetryPolicy, stream_with_retries
from pilothouse.core.session.history import HistoryItem
from pilothouse.core.session.journal import Journal

if TYPE_CHECKING:
    from pilothouse.core.loop.claude.turns import ClaudeHooks

SUMMARY_TIMEOUT: Final = 180.0
_LEAST_GAIN: Final = 0.1
"""Of the history. A pass that frees less would only be followed by another."""
_LEAST_SUMMARY_SHARE: Final = 0.09
"""Of the room."""
_MOST_KEPT_SHARE: Final = 0.6
"""Of the room, when the person asks to keep some turns."""
_TRANSCRIPT_SHARE: Final = 0.6
"""Of the summarising model's window."""
_TOKENS_PER_WORD: Final = 1.5
_FEWEST_ACCOUNT_WORDS: Final = 50
_MOST_ACCOUNT_WORDS: Final = 1500
_MOST_ACCOUNT_TOKENS: Final = 24_000
"""The model's thinking counts too."""
_UNASKED: Final = Compact()


class _Account(NamedTuple):
    """A model's account of the work so far, and what it took to get it."""

    text: str
    usage: Usage


class Compactor:
    """Compacts one agent's history."""

    def __init__(
        self,
        journal: Journal,
        window: ContextWindow,
        router: ModelRouter,
        budget: Budget,
        outage_wait: OutageWait,
        *,
        uses_model: bool,
        hooks: "ClaudeHooks | None",
    ) -> None:
        self._journal = journal
        self._window = window
        self._router = router
        self._budget = budget
        self._outage_wait = outage_wait
        self._uses_model = uses_model
        self.hooks = hooks
        self._requested: Compact | None = None

    def request(self, command: Compact) -> None:
        """Takes the person's wish for a summary. The next `make_room` carries it out."""
        self._requested = command

    async def make_room(self, model: Model) -> None:
        """Comes before each request to `model`."""
        await self._window.fit_to(model)
        if requested := self._requested:
            self._requested = None
            try:
                if not await self._summarise(model, requested):
                    self._journal.notify("There is too little history to compact.")
            except ProviderError:
                self._requested = self._requested or requested
                raise
        if self._is_over_limit:
            await self.compact(model)
            if self._is_over_limit:
                self._warn_of_full_window()

    async def compact(self, model: Model) -> bool:
        """Returns False if there was nothing to gain, in which case the history is as it was."""
        return self._mask() or await self._summarise(model, _UNASKED)

    def clear(self) -> None:
        """Leaves the model only what the engine knows for sure: the requests and the plan."""
        summary = write_summary(self._journal.state, [], "", self._target_tokens)
        self._record(text_tokens(summary), summary=summary, keep_from=None)

    @property
    def _is_over_limit(self) -> bool:
        return self._window.used > self._window.meter.limit

    @property
    def _target_tokens(self) -> int:
        return int(self._window.room * compaction.TARGET_SHARE)

    def _gains_enough(self, tokens_after: int) -> bool:
        return tokens_after <= self._journal.state.history.estimated_tokens * (1 - _LEAST_GAIN)

    def _warn_of_full_window(self) -> None:
        if self._journal.state.history.estimated_tokens > self._window.meter.preamble:
            cause = "The last message"
        else:
            cause = "What every request starts with"
        self._journal.notify_once(
            f"Compacting cannot free enough. {cause} nearly fills the window of "
            f"{self._window.size:,} tokens. Shorten it, or choose a model with a larger one.",
            "warning",
        )

    def _mask(self) -> bool:
        history = self._journal.state.history
        chosen = compaction.results_to_mask(history.items, self._window.room)
        freed = sum(item.tokens - item.masked().tokens for item in chosen)
        tokens_after = history.estimated_tokens - freed
        if tokens_after > self._target_tokens or not self._gains_enough(tokens_after):
            return False
        masked = tuple(item.call.id for item in reversed(chosen) if item.call)
        self._record(tokens_after, method="mask", masked=masked, summary="", keep_from=None)
        return True

    async def _summarise(self, model: Model, wishes: Compact) -> bool:
        state = self._journal.state
        cut = self._cut_point(wishes.keep)
        older = state.history.items[:cut]
        kept = state.history.items[cut:]
        kept_tokens = sum(item.tokens for item in kept)
        allowance = self._target_tokens
        if not wishes.keep:
            least = int(self._window.room * _LEAST_SUMMARY_SHARE)
            allowance = max(allowance - kept_tokens, least)
        trial = write_summary(state, kept, state.account, allowance)
        if not self._gains_enough(kept_tokens + text_tokens(trial)):
            return False
        asked = None if wishes is _UNASKED else wishes
        if self.hooks and (reason := await self.hooks.before_compaction(asked)):
            self._journal.notify(f"A hook blocks the compaction: {reason}", "warning")
            return asked is not None  # The person has been told why.

        self._journal.publish(Compacting(active=True))
        try:
            model, account = await self._first_account(model, older, allowance, wishes.focus)
        finally:
            self._journal.publish(Compacting(active=False))
        summary = write_summary(state, kept, account.text, allowance)
        self._record(
            kept_tokens + text_tokens(summary),
            summary=summary,
            account=account.text,
            keep_from=kept[0].entry_id if kept else None,
            usage=account.usage,
            cost_usd=model.cost(account.usage) if account.usage.input_tokens else 0.0,
        )
        if self.hooks:
            await self.hooks.after_compaction(asked, summary)
        return True

    def _cut_point(self, turns_to_keep: int | None) -> int:
        """Returns the index of the first item that stays as it is."""
        state = self._journal.state
        items = state.history.items
        room = self._window.room
        if turns_to_keep and state.facts.turn_start_ids:
            first_kept_turn = state.facts.turn_start_ids[-turns_to_keep:][0]
            cut = _first_message_from(items, first_kept_turn)
            if sum(item.tokens for item in items[cut:]) <= room * _MOST_KEPT_SHARE:
                return cut
            self._journal.notify(
                f"Keeping {counted(turns_to_keep, 'turn')} would free too little. Less is kept."
            )
        room_for_kept = 0 if turns_to_keep == 0 else room
        return compaction.cut_point(items, room_for_kept, state.facts.last_task_end_id)

    async def _first_account(
        self, model: Model, older: list[HistoryItem], allowance: int, focus: str
    ) -> tuple[Model, _Account]:
        """Returns who wrote it too: the model for summaries, or `model` if that one is down."""
        summariser = self._router.roles.get("summary", model)
        if summariser is not model:
            with suppress(ProviderError):
                return summariser, await self._write_account(summariser, older, allowance, focus)
        return model, await self._write_account(model, older, allowance, focus)

    async def _write_account(
        self, model: Model, older: list[HistoryItem], allowance: int, focus: str
    ) -> _Account:
        last = _Account(self._journal.state.account, Usage())
        if not self._uses_model:
            return last
        try:
            reply = await self._ask_for_account(model, older, self._instructions(allowance, focus))
        except (ProviderError, TimeoutError) as error:
            if isinstance(error, ProviderError) and self._outage_wait.takes_over_summary(error):
                raise
            reason = error.headline if isinstance(error, ProviderError) else "It took too long."
            self._journal.notify(f"Compacting without the model's summary. {reason}", "warning")
            return last
        text = "" if reply.stop == "refusal" else text_of(reply.parts).strip()
        if not text:
            self._journal.notify("Compacting without the model's summary. It gave none.", "warning")
        elif reply.stop == "length":
            self._journal.notify("The model's summary was cut short at its token limit.", "warning")
        return _Account(text or last.text, reply.usage or Usage())

    def _instructions(self, allowance: int, focus: str) -> str:
        phase = "working" if self._journal.state.mode == "agent" else "planning"
        words = int(allowance * ACCOUNT_SHARE / _TOKENS_PER_WORD)
        return prompt(
            "summariser",
            stress=prompt(f"summariser_{phase}"),
            words=max(_FEWEST_ACCOUNT_WORDS, min(_MOST_ACCOUNT_WORDS, words)),
            focus=f"The person asks you to focus on: {focus}" if focus else "",
        )

    async def _ask_for_account(self, model: Model, older: list[HistoryItem], system: str) -> Reply:
        size = await self._window.size_for(model)
        scale = max(1, self._window.meter.scale(self._journal.state.history))
        room = int(size * _TRANSCRIPT_SHARE / scale) - text_tokens(system)
        transcript = compaction.transcript(older, room)
        reply_room = min(_MOST_ACCOUNT_TOKENS, size // 5)
        request = Request(system, [User(transcript)], reply_room=reply_room, thinks_briefly=True)
        policy = RetryPolicy(0 if self._outage_wait.has_begun else 2)

        async def send() -> Reply:
            self._outage_wait.record_start(Starting(work="summary", subject=model.name))
            async with asyncio.timeout(SUMMARY_TIMEOUT):
                return await stream_with_retries(model, request, policy)

        tokens = text_tokens(system + transcript)
        return await charged_request(self._budget, model, send, tokens=tokens, steps=0)

    def _record(self, estimate_after: int, **fields: object) -> None:
        meter = self._window.meter
        scale = meter.scale(self._journal.state.history)
        fields["tokens_before"] = self._window.used
        fields["tokens_after"] = int((meter.preamble + estimate_after) * scale)
        self._journal.record(Compacted.model_validate(fields))
        self._window.report()


def _first_message_from(items: list[HistoryItem], entry_id: int) -> int:
    for index, item in enumerate(items):
        if item.entry_id >= entry_id and isinstance(item.message, User):
            return index
    return len(items)

"""Keeps each request within the model's window, by the cheapest means that is enough."""

import asyncio
from typing import Final

from pilothouse.core.base.text import counted
from pilothouse.core.context import compaction
from pilothouse.core.context.summary import ACCOUNT_SHARE, write_summary
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.spending import charged_request
from pilothouse.core.loop.window import measure_window, window_of
from pilothouse.core.messages.tokens import text_tokens
from pilothouse.core.messages.types import Model, Reply, Request, User
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.commands import Compact
from pilothouse.core.protocol.entries import Compacted
from pilothouse.core.protocol.live import Compacting
from pilothouse.core.protocol.replies import Usage, text_of
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.retries import RetryPolicy, stream_with_retries
from pilothouse.core.session.history import HistoryItem

SUMMARY_TIMEOUT: Final = 180.0
_LEAST_GAIN: Final = 0.1
"""Of the history. A pass that frees less would only be followed by another."""
_LEAST_SUMMARY: Final = 0.09
_MOST_KEPT: Final = 0.6


async def make_room(runtime: Runtime, model: Model) -> None:
    await measure_window(runtime, model)
    meter, history = runtime.meter, runtime.state.history
    asked, runtime.compaction_asked = runtime.compaction_asked, None
    if asked and not await _summarise(runtime, model, asked):
        runtime.journal.notify("There is too little history to compact.")
    if meter.used(history) > meter.limit:
        await compact(runtime, model)
        if meter.used(history) > meter.limit:
            cause = (
                "The last message"
                if history.estimate > meter.preamble
                else "What every request starts with"
            )
            runtime.mention_once(
                f"Compacting cannot free enough. {cause} nearly fills the window of "
                f"{meter.window:,} tokens. Shorten it, or choose a model with a larger one.",
                "warning",
            )


async def compact(runtime: Runtime, model: Model) -> bool:
    """False if there was nothing to gain, in which case the history is as it was."""
    return _mask(runtime) or await _summarise(runtime, model, None)


def clear_context(runtime: Runtime) -> None:
    """Leaves the model only what the engine knows for sure: the requests and the plan."""
    tokens = int(runtime.meter.room(runtime.state.history) * compaction.TARGET_SHARE)
    text = write_summary(runtime.state, [], "", tokens)
    _record(runtime, text_tokens(text), summary=text, keep_from=None)


def _mask(runtime: Runtime) -> bool:
    history = runtime.state.history
    chosen = compaction.to_mask(history.items, room := runtime.meter.room(history))
    after = history.estimate - sum(item.tokens - item.masked().tokens for item in chosen)
    if after > room * compaction.TARGET_SHARE or after > history.estimate * (1 - _LEAST_GAIN):
        return False
    masked = tuple(item.call.id for item in reversed(chosen) if item.call)
    _record(runtime, after, method="mask", masked=masked, summary="", keep_from=None)
    return True


async def _summarise(runtime: Runtime, model: Model, asked: Compact | None) -> bool:
    state, history = runtime.state, runtime.state.history
    room = runtime.meter.room(history)
    cut = _cut(runtime, room, asked.keep if asked else None)
    older, kept = history.items[:cut], history.items[cut:]
    tail = sum(item.tokens for item in kept)
    budget = int(room * compaction.TARGET_SHARE)
    if not (asked and asked.keep):
        budget = max(budget - tail, int(room * _LEAST_SUMMARY))
    least = tail + text_tokens(write_summary(state, kept, state.account, budget))
    if least > history.estimate * (1 - _LEAST_GAIN):
        return False
    model = runtime.router.roles.get("summary", model)
    runtime.journal.publish(Compacting(active=True))
    try:
        account, usage = await _account(runtime, model, older, budget, asked.focus if asked else "")
    finally:
        runtime.journal.publish(Compacting(active=False))
    summary = write_summary(state, kept, account, budget)
    _record(
        runtime,
        tail + text_tokens(summary),
        summary=summary,
        account=account,
        keep_from=kept[0].entry if kept else None,
        usage=usage,
        cost_usd=model.cost(usage) if usage.input_tokens else 0.0,
    )
    return True


def _cut(runtime: Runtime, room: int, turns: int | None) -> int:
    items, facts = runtime.state.history.items, runtime.state.facts
    if turns and facts.turns:
        start = facts.turns[-turns:][0]
        begun = (
            i
            for i, item in enumerate(items)
            if item.entry >= start and isinstance(item.message, User)
        )
        cut = next(begun, len(items))
        if sum(item.tokens for item in items[cut:]) <= room * _MOST_KEPT:
            return cut
        runtime.journal.notify(
            f"Keeping {counted(turns, 'turn')} would free too little. Less is kept."
        )
    return compaction.cut_point(items, 0 if turns == 0 else room, facts.task_ended)


def _record(runtime: Runtime, estimate_after: int, **fields: object) -> None:
    meter, history = runtime.meter, runtime.state.history
    after = int((meter.preamble + estimate_after) * meter.scale(history))
    sizes = {"tokens_before": meter.used(history), "tokens_after": after}
    runtime.journal.record(Compacted.model_validate(sizes | fields))
    runtime.report_context()


async def _account(
    runtime: Runtime, model: Model, older: list[HistoryItem], budget: int, focus: str
) -> tuple[str, Usage]:
    """A model's account of `older`. If none can be had, the last one stands."""
    state = runtime.state
    if not runtime.settings.summarise:
        return state.account, Usage()
    system = prompt(
        "summariser",
        stress=prompt(f"summariser_{'working' if state.mode == 'agent' else 'planning'}"),
        words=max(50, min(1500, int(budget * ACCOUNT_SHARE / 1.5))),
        focus=f"The person asks you to focus on: {focus}" if focus else "",
    )

    async def send() -> Reply:
        async with asyncio.timeout(SUMMARY_TIMEOUT):
            request = Request(system, [User(text)], reply_room=min(8000, window // 5))
            return await stream_with_retries(model, request, RetryPolicy(2))

    try:
        window = await window_of(runtime, model)
        room = int(window * 0.6 / max(1, runtime.meter.scale(state.history)))
        text = compaction.transcript(older, room - text_tokens(system))
        reply = await charged_request(runtime, model, text_tokens(system + text), send, steps=0)
    except (ProviderError, TimeoutError) as error:
        why = error.headline if isinstance(error, ProviderError) else "It took too long."
        runtime.journal.notify(f"Compacting without the model's summary. {why}", "warning")
        return state.account, Usage()
    return text_of(reply.parts).strip() or state.account, reply.usage or Usage()

"""Keeps each request within the model's window."""

import asyncio
from typing import Final

from pilothouse.core.context import compaction
from pilothouse.core.context.meter import ASSUMED_WINDOW
from pilothouse.core.context.tokens import BYTES_PER_TOKEN, text_tokens
from pilothouse.core.context.wording import prompt
from pilothouse.core.errors import TurnOver
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.entries import Compacted
from pilothouse.core.protocol.live import Compacting
from pilothouse.core.protocol.replies import Usage, text_of
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.model import Model, Request, User
from pilothouse.core.providers.retries import Patience, stream_with_retries
from pilothouse.core.session.history import Item
from pilothouse.core.workspace.shell import LARGEST_OUTPUT

SMALLEST_ROOM: Final = 500
SUMMARY_TIMEOUT: Final = 300.0
_OUTPUT_SHARE: Final = 0.25


async def make_room(runtime: Runtime, model: Model) -> None:
    await measure_window(runtime, model)
    meter, history = runtime.meter, runtime.state.history
    focus, runtime.compaction_focus = runtime.compaction_focus, None
    if focus is not None:
        if not await compact(runtime, model, focus):
            runtime.journal.notify("There is too little history to compact.")
    elif meter.used(history) > meter.limit:
        await compact(runtime, model)


async def measure_window(runtime: Runtime, model: Model) -> None:
    _set_window(runtime, await window_of(runtime, model))


async def window_of(runtime: Runtime, model: Model) -> int:
    windows = runtime.roster.windows
    if model.name not in windows:
        told = await model.context_window()
        windows[model.name] = runtime.settings.context_window or told or 0
    return windows[model.name] or ASSUMED_WINDOW


async def mention_assumed_window(runtime: Runtime, model: Model) -> None:
    """Comes after the first reply, by when a local server has loaded the model and can tell."""
    said = (
        f"The context window of {model.name} is unknown, so {ASSUMED_WINDOW:,} tokens is "
        "assumed. Set it with --context-window."
    )
    if not runtime.roster.windows[model.name] and said not in runtime.mentioned:
        runtime.roster.windows[model.name] = await model.context_window() or 0
        if not runtime.roster.windows[model.name]:
            runtime.mention_once(said)


def learn_window(runtime: Runtime, model: Model, told: int | None) -> None:
    """Takes in an overflow: the window is what the server says, or less than was sent."""
    meter = runtime.meter
    used = meter.used(runtime.state.history)
    # When our count was under the server's limit, our count is what was wrong.
    _set_window(
        runtime, min(meter.window, told if told and told < used else max(6000, used * 9 // 10))
    )
    runtime.roster.windows[model.name] = meter.window


def _set_window(runtime: Runtime, window: int) -> None:
    meter, before = runtime.meter, runtime.meter.window
    meter.window = window
    if meter.room < SMALLEST_ROOM:
        meter.window = before
        raise TurnOver(
            "failed",
            f"A context window of {window:,} tokens is too small: the instructions and tools take "
            f"about {meter.preamble:,}. Give the model a window of 8,192 or more.",
        )
    share = int(meter.room * _OUTPUT_SHARE * BYTES_PER_TOKEN)
    runtime.workspace.shell.output_limit = min(LARGEST_OUTPUT, share)


async def compact(runtime: Runtime, model: Model, focus: str = "") -> bool:
    """False if there was nothing to gain, in which case the history is as it was."""
    journal, meter, state = runtime.journal, runtime.meter, runtime.state
    items, before = state.history.items, meter.used(state.history)
    cut = compaction.cut_point(items, meter.room)
    older, kept = items[:cut], items[cut:]
    dropped = sum(item.tokens for item in older)
    if dropped <= text_tokens(compaction.summary(state, kept, state.account, meter.room)):
        return False
    journal.publish(Compacting(active=True))
    try:
        account, usage = await _account(runtime, model, older, focus)
    finally:
        journal.publish(Compacting(active=False))
    summary = compaction.summary(state, kept, account, meter.room)
    journal.record(
        Compacted(
            tokens_before=before,
            tokens_after=meter.preamble + state.history.estimate - dropped + text_tokens(summary),
            summary=summary,
            account=account,
            keep_from=kept[0].entry if kept else None,
            usage=usage,
            cost_usd=model.cost(usage),
        )
    )
    runtime.report_context()
    return True


def clear_context(runtime: Runtime) -> None:
    """Leaves the model only what the engine knows for sure: the requests and the plan."""
    meter, state = runtime.meter, runtime.state
    summary = compaction.summary(state, [], "", meter.room)
    before, after = meter.used(state.history), meter.preamble + text_tokens(summary)
    runtime.journal.record(
        Compacted(tokens_before=before, tokens_after=after, summary=summary, keep_from=None)
    )


async def _account(
    runtime: Runtime, model: Model, older: list[Item], focus: str
) -> tuple[str, Usage]:
    """A model's summary of `older`. If none can be had, the last one stands."""
    meter, model = runtime.meter, runtime.roster.roles.get("summary", model)
    words = max(50, min(1500, int(meter.room * compaction.ACCOUNT_SHARE / 2)))
    stress = f"The person asks you to focus on: {focus}" if focus else ""
    system = prompt("summariser", words=words, focus=stress)
    text = compaction.transcript(older, meter.limit * 3 // 4 - text_tokens(system))
    request = Request(system, [User(text)], reply_room=meter.window - meter.limit)
    try:
        async with asyncio.timeout(SUMMARY_TIMEOUT):
            reply = await stream_with_retries(model, request, Patience(2))
    except (ProviderError, TimeoutError) as error:
        why = error.headline if isinstance(error, ProviderError) else "It took too long."
        runtime.journal.notify(f"Compacting without the model's summary. {why}", "warning")
        return runtime.state.account, Usage()
    return text_of(reply.parts).strip() or runtime.state.account, reply.usage or Usage()

"""One model request: streamed, retried where that can help, and logged."""

import asyncio
import secrets
from collections.abc import Collection, Iterator
from functools import partial
from typing import Final, Literal

from pilothouse.core.loop.compaction import compact, make_room
from pilothouse.core.loop.repetition import Repetition, RepetitionWatch
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.spending import charged_request
from pilothouse.core.loop.window import learn_window, mention_assumed_window
from pilothouse.core.messages.tokens import BYTES_PER_TOKEN, message_tokens
from pilothouse.core.messages.types import Assistant, Model, Reply, Request
from pilothouse.core.protocol.entries import AssistantMessage
from pilothouse.core.protocol.live import Delta, Retrying, StepStarted
from pilothouse.core.protocol.replies import Part, Text, ToolCall, Usage, calls_of
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.retries import RetryPolicy, stream_with_retries
from pilothouse.core.session.turn_over import TurnOver

OVERFLOW_RETRIES: Final = 3
FIRST_RETRIES: Final = 6
LATER_RETRIES: Final = 12
"""Once a model has answered, its set-up is right and there is more to lose by giving up."""


async def take_step(runtime: Runtime) -> AssistantMessage:
    if problem := runtime.journal.save_problem():
        raise TurnOver("failed", problem)
    while True:
        model = runtime.router.for_step()
        try:
            reply = await _fitted_request(runtime, model)
            break
        except ProviderError as error:
            if not runtime.router.fail_over(model, error):
                raise
    _watch_for_truncation(runtime, model, reply)
    message = _record(runtime, model, reply)
    await mention_assumed_window(runtime, model)
    if reply.stop == "refusal" and not calls_of(reply.parts):
        raise ProviderError("refusal", "the model declined to go on", model.name.partition("/")[0])
    return message


async def _fitted_request(runtime: Runtime, model: Model) -> Reply:
    await make_room(runtime, model)
    overflows = 0
    while True:
        try:
            tokens = runtime.meter.used(runtime.state.history)
            return await charged_request(
                runtime, model, tokens, partial(_request, runtime, model), steps=1
            )
        except ProviderError as error:
            overflows += 1
            if error.kind != "overflow" or overflows > OVERFLOW_RETRIES:
                raise
            learn_window(runtime, model, error.window)
            if not await compact(runtime, model):
                raise


def _patience(runtime: Runtime, model: Model) -> RetryPolicy:
    if (retries := runtime.settings.max_retries) is None:
        retries = LATER_RETRIES if runtime.state.spend.usage.input_tokens else FIRST_RETRIES
    if runtime.router.has_fallback(model):
        return RetryPolicy(min(2, retries), longest_hint=10)
    return RetryPolicy(retries, waits_out_limits=runtime.is_left_alone)


async def _request(runtime: Runtime, model: Model) -> Reply:
    journal, history = runtime.journal, runtime.state.history
    room = runtime.meter.reply_room(history)
    request = Request(runtime.system, history.messages, runtime.toolbox.specs, room)
    said: list[str] = []
    watch = RepetitionWatch()

    def on_delta(part: Literal["text", "thinking", "call"], text: str) -> None:
        if part == "text":
            said.append(text)
        watch.feed(text)
        journal.publish(Delta(part=part, text=text))

    def on_retry(attempt: int, seconds: float, error: ProviderError) -> None:
        nonlocal watch
        said.clear()
        watch = RepetitionWatch()
        journal.publish(Retrying(attempt=attempt, seconds=seconds, reason=error.headline))

    runtime.report_context()
    journal.publish(StepStarted(model=model.name))
    try:
        return await stream_with_retries(
            model, request, _patience(runtime, model), on_delta, on_retry
        )
    except Repetition:
        usage = Usage(
            input_tokens=runtime.meter.used(history),
            output_tokens=int(watch.seen / BYTES_PER_TOKEN),
        )
        return Reply((), usage=usage, fault="repetition")
    except asyncio.CancelledError:
        # The person has read this much, and may refer to it.
        if (text := "".join(said).strip()) and not runtime.budget.is_out_of_time:
            _record(runtime, model, Reply((Text(text=text),), "interrupted"))
        raise


def _watch_for_truncation(runtime: Runtime, model: Model, reply: Reply) -> None:
    sent = runtime.meter.preamble + runtime.state.history.estimate
    if model.is_local and reply.usage and 500 < reply.usage.input_tokens < sent * 0.45:
        runtime.mention_once(
            f"{model.name} counted far fewer tokens than were sent, so its server seems to be "
            "cutting the context short. Raise its limit (OLLAMA_CONTEXT_LENGTH for Ollama), or "
            "give the real one with --context-window.",
            "warning",
        )


def _record(runtime: Runtime, model: Model, reply: Reply) -> AssistantMessage:
    parts = tuple(_with_fresh_ids(reply.parts, runtime.state.call_ids))
    usage = reply.usage or Usage(
        input_tokens=runtime.meter.used(runtime.state.history),
        output_tokens=message_tokens(Assistant(parts)),
    )
    message = runtime.journal.record(
        AssistantMessage(
            model=model.name,
            parts=parts,
            stop=reply.stop,
            fault=reply.fault,
            usage=usage,
            cost_usd=model.cost(usage),
        )
    )
    runtime.report_context()
    return message


def _with_fresh_ids(parts: tuple[Part, ...], used: Collection[str]) -> Iterator[Part]:
    """Some servers leave ids out, or number each reply's calls from zero."""
    taken = {""}
    for part in parts:
        if isinstance(part, ToolCall):
            if part.id in taken or part.id in used:
                part = part.model_copy(update={"id": f"call_{secrets.token_hex(8)}"})
            taken.add(part.id)
        yield part

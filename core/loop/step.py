"""One model request: streamed, retried where that can help, and logged."""

import asyncio
import secrets
from collections.abc import Collection, Iterator
from typing import Final, Literal

from pilothouse.core.context.tokens import message_tokens
from pilothouse.core.errors import TurnOver
from pilothouse.core.loop.room import compact, learn_window, make_room, mention_assumed_window
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.entries import AssistantMessage
from pilothouse.core.protocol.live import Delta, Retrying, StepStarted
from pilothouse.core.protocol.replies import Part, Text, ToolCall, Usage, calls_of
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.model import Assistant, Model, Reply, Request
from pilothouse.core.providers.retries import stream_with_retries

OVERFLOW_RETRIES: Final = 3


async def take_step(runtime: Runtime) -> AssistantMessage:
    if problem := runtime.journal.save_problem():
        raise TurnOver("failed", problem)
    model = runtime.model
    assert model is not None
    await make_room(runtime, model)
    overflows = 0
    while True:
        try:
            reply = await _request(runtime, model)
            break
        except ProviderError as error:
            overflows += 1
            if runtime.window_assumed and error.kind != "overflow":
                runtime.measured_model = None  # A server that is back up may tell its window.
            if error.kind != "overflow" or overflows > OVERFLOW_RETRIES:
                raise
            learn_window(runtime, error.window)
            if not await compact(runtime, model):
                raise
    message = _record(runtime, model, reply)
    mention_assumed_window(runtime, model)
    if reply.stop == "refusal" and not calls_of(reply.parts):
        raise TurnOver("failed", "The model declined to go on. Rephrase, or choose another model.")
    if reply.stop == "length":
        runtime.journal.notify("The reply was cut off at the model's token limit.", "warning")
    return message


async def _request(runtime: Runtime, model: Model) -> Reply:
    journal, history = runtime.journal, runtime.state.history
    room = runtime.meter.reply_room(history)
    request = Request(runtime.system, history.messages, runtime.toolbox.specs, room)
    said: list[str] = []

    def on_delta(part: Literal["text", "thinking", "call"], text: str) -> None:
        if part == "text":
            said.append(text)
        journal.publish(Delta(part=part, text=text))

    def on_retry(attempt: int, seconds: float, error: ProviderError) -> None:
        said.clear()
        journal.publish(Retrying(attempt=attempt, seconds=seconds, reason=error.headline))

    runtime.report_context()
    journal.publish(StepStarted())
    try:
        return await stream_with_retries(
            model, request, limit=runtime.settings.max_retries, on_delta=on_delta, on_retry=on_retry
        )
    except asyncio.CancelledError:
        # The person has read this much, and may refer to it.
        if text := "".join(said).strip():
            _record(runtime, model, Reply((Text(text=text),), "interrupted"))
        raise


def _record(runtime: Runtime, model: Model, reply: Reply) -> AssistantMessage:
    parts = tuple(_with_fresh_ids(reply.parts, runtime.state.call_ids))
    usage = reply.usage or Usage(
        input_tokens=runtime.meter.used(runtime.state.history),
        output_tokens=message_tokens(Assistant(parts)),
    )
    message = runtime.journal.record(
        AssistantMessage(
            model=model.name, parts=parts, stop=reply.stop, usage=usage, cost_usd=model.cost(usage)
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

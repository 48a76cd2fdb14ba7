"""One model request: fitted to the window, streamed, retried where that can help, and logged."""

import asyncio
import logging
import secrets
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Final

from pilothouse.core.loop.live_reply import LiveReply
from pilothouse.core.loop.outages import ModelSwitched
from pilothouse.core.loop.repetition import Repetition
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.small_window import prepare_window
from pilothouse.core.loop.spending import charged_request
from pilothouse.core.messages.tokens import BYTES_PER_TOKEN, message_tokens
from pilothouse.core.messages.types import Assistant, Model, Reply, Request
from pilothouse.core.protocol.entries import AssistantMessage, Starting
from pilothouse.core.protocol.live import StepStarted
from pilothouse.core.protocol.replies import Part, Text, ToolCall, Usage, text_of
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.retries import RetryPolicy, stream_with_retries

OVERFLOW_RETRIES: Final = 3
FIRST_RETRIES: Final = 6
LATER_RETRIES: Final = 12
"""Once a model has answered, its set-up is right and there is more to lose by giving up."""
_RETRIES_BEFORE_FALLBACK: Final = 2
_LEAST_TELLING_COUNT: Final = 500
_TRUNCATED_SHARE: Final = 0.45

_logger = logging.getLogger(__name__)


async def take_step(runtime: Runtime) -> AssistantMessage:
    runtime.journal.require_go_ahead()
    model, reply = await _ask_first_model_that_answers(runtime)
    _warn_if_server_truncates(runtime, model, reply)
    if reply.stop == "refusal":
        reply = _text_only(reply)
    message = _record_reply(runtime, model, reply)
    await runtime.window.ask_again_if_unknown(model)
    if reply.stop == "refusal":
        provider = model.name.partition("/")[0]
        reason = "" if reply.refusal in ("", "refusal") else f" ({reply.refusal})"
        raise ProviderError("refusal", f"the model declined to go on{reason}", provider)
    return message


def _text_only(reply: Reply) -> Reply:
    """Returns what the person has read of a refused reply. Its calls must not run."""
    text = text_of(reply.parts)
    return replace(reply, parts=(Text(text=text),) if text else ())


async def _ask_first_model_that_answers(runtime: Runtime) -> tuple[Model, Reply]:
    wait = runtime.outage_wait
    with wait.for_step():
        while True:
            model = runtime.router.for_step(quietly=wait.has_begun)
            try:
                reply = await _ask_within_window(runtime, model)
            except ModelSwitched:
                wait.start_afresh()
            except ProviderError as error:
                await wait.after_failure(model, error)
            else:
                wait.note_reply(model)
                return model, reply


async def _ask_within_window(runtime: Runtime, model: Model) -> Reply:
    await prepare_window(runtime, model)
    await runtime.compactor.make_room(model)
    send = partial(_stream_reply, runtime, model)
    overflows = 0
    while True:
        try:
            tokens = runtime.window.used
            return await charged_request(runtime.budget, model, send, tokens=tokens, steps=1)
        except ProviderError as error:
            overflows += 1
            if error.kind != "overflow" or overflows > OVERFLOW_RETRIES:
                raise
            if error.counts_reply and runtime.window.shrink_if_history_fits(model, error.window):
                continue
            runtime.window.learn_from_overflow(model, error.window)
            if not await runtime.compactor.compact(model):
                raise


async def _stream_reply(runtime: Runtime, model: Model) -> Reply:
    history = runtime.state.history
    reply_room = runtime.window.meter.reply_room(history)
    request = Request(runtime.system_prompt, history.messages, runtime.toolbox.specs, reply_room)
    policy = _retry_policy(runtime, model)
    live = LiveReply(runtime.journal, runtime.outage_wait)
    runtime.outage_wait.record_start(Starting(work="step", subject=model.name))
    runtime.window.report()
    runtime.journal.publish(StepStarted(model=model.name))
    _logger.debug(
        "Request to %s: %d messages, %d tools, about %d tokens",
        model.name,
        len(request.messages),
        len(runtime.toolbox.specs),
        runtime.window.used,
    )
    began = time.monotonic()
    try:
        reply = await stream_with_retries(model, request, policy, live.on_delta, live.on_retry)
    except Repetition:
        output_tokens = int(live.watch.characters / BYTES_PER_TOKEN)
        usage = Usage(input_tokens=runtime.window.used, output_tokens=output_tokens)
        return Reply((), usage=usage, fault="repetition")
    except asyncio.CancelledError:
        live.publish_text()
        # The person has read this much, and may refer to it.
        text = "".join(live.texts).strip()
        if text and not runtime.budget.is_out_of_time:
            _record_reply(runtime, model, Reply((Text(text=text),), "interrupted"))
        raise
    finally:
        live.publish_text()
    seconds = time.monotonic() - began
    _logger.debug(
        "Reply from %s after %.3f s: %s, %s", model.name, seconds, reply.stop, reply.usage
    )
    return reply


def _retry_policy(runtime: Runtime, model: Model) -> RetryPolicy:
    wait = runtime.outage_wait
    if wait.has_begun:
        return RetryPolicy(0)
    retries = runtime.settings.max_retries
    if retries is None:
        has_had_an_answer = runtime.state.spend.usage.input_tokens > 0
        retries = LATER_RETRIES if has_had_an_answer else FIRST_RETRIES
    policy = RetryPolicy(retries, heeds_resets=wait.is_patient, pause=wait.pause_before_retry)
    if runtime.router.has_fallback(model):
        return replace(policy, retries=min(_RETRIES_BEFORE_FALLBACK, retries), longest_hint=10)
    return policy


def _warn_if_server_truncates(runtime: Runtime, model: Model, reply: Reply) -> None:
    if not (model.is_local and reply.usage):
        return
    sent = runtime.window.meter.preamble + runtime.state.history.estimated_tokens
    if _LEAST_TELLING_COUNT < reply.usage.input_tokens < sent * _TRUNCATED_SHARE:
        runtime.journal.notify_once(
            f"{model.name} counted far fewer tokens than were sent, so its server seems to be "
            "cutting the context short. Raise its limit, or give the real one with "
            "--context-window.",
            "warning",
        )


def _record_reply(runtime: Runtime, model: Model, reply: Reply) -> AssistantMessage:
    files = runtime.workspace.files
    parts = tuple(
        runtime.toolbox.translate(part, files) if isinstance(part, ToolCall) else part
        for part in _with_unique_call_ids(reply.parts, runtime.state.call_ids)
    )
    usage = reply.usage or Usage(
        input_tokens=runtime.window.used, output_tokens=message_tokens(Assistant(parts))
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
    runtime.window.report()
    return message


def _with_unique_call_ids(parts: tuple[Part, ...], earlier_ids: Collection[str]) -> Iterator[Part]:
    """Some servers leave ids out, or number each reply's calls from zero."""
    ids_in_reply: set[str] = set()
    for part in parts:
        if not isinstance(part, ToolCall):
            yield part
        elif not part.id or part.id in ids_in_reply or part.id in earlier_ids:
            yield part.model_copy(update={"id": f"call_{secrets.token_hex(8)}"})
        else:
            ids_in_reply.add(part.id)
            yield part

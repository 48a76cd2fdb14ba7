"""A model behind an HTTP server: the I/O around the pure wire formats."""

import asyncio
import re
import time
from collections.abc import Callable
from typing import Final

import httpx

from pilothouse.core.messages.types import OnDelta, Reply, Request
from pilothouse.core.protocol.replies import Usage
from pilothouse.core.providers import discovery, prices
from pilothouse.core.providers.anthropic import AnthropicWire
from pilothouse.core.providers.chat import ChatWire
from pilothouse.core.providers.endpoint import ModelName
from pilothouse.core.providers.failures import ProviderError, from_response, request_id
from pilothouse.core.providers.gemini import GeminiWire
from pilothouse.core.providers.responses import ResponsesWire
from pilothouse.core.providers.text_calls.parser import with_written_calls
from pilothouse.core.providers.text_calls.request import TextCallAdapter
from pilothouse.core.providers.text_calls.stream_filter import CallStreamFilter
from pilothouse.core.providers.transport import Transport
from pilothouse.core.providers.wire import Decoder, Wire
from pilothouse.core.settings.schema import ModelSettings

WIRES: Final[dict[str, type[Wire]]] = {
    "chat": ChatWire,
    "responses": ResponsesWire,
    "anthropic": AnthropicWire,
    "gemini": GeminiWire,
}
_NO_TOOLS: Final = re.compile(
    r"(not|n't) support (tool|function)|requires --jinja|enable-auto-tool-choice|support tool use"
    r"|(tools?|function)( (use|calling|calls|choice))?[`'\"]? "
    r"(is |are )?(not (supported|enabled)|unsupported)",
    re.IGNORECASE,
)
_GATHERING: Final = 0.015
LINGER: Final = 0.25
"""How long a response may stay open after its last event. Reading to the end frees the
connection for reuse."""


class HttpModel:
    def __init__(
        self,
        transport: Transport,
        model: ModelName,
        own: ModelSettings,
        on_notice: Callable[[str], None],
    ) -> None:
        self.endpoint, self.model, self.name = transport.endpoint, model, str(model)
        self._transport, self._own, self._on_notice = transport, own, on_notice
        self._wire = WIRES[self.endpoint.preset.wire](self.endpoint, model)
        self._in_words = TextCallAdapter() if own.tool_calls == "text" else None
        self._served = discovery.ModelInfo()

    @property
    def is_local(self) -> bool:
        return self.endpoint.preset.local

    async def stream(self, request: Request, on_delta: OnDelta) -> Reply:
        renewed = False
        while True:
            sent = self._in_words.rewritten(request) if self._in_words else request
            sieve = CallStreamFilter(on_delta)
            try:
                with self._transport.translating_errors():
                    reply = await self._attempt(
                        sent, sieve.feed if request.tools else on_delta, sieve
                    )
                return with_written_calls(reply, request.tools) if request.tools else reply
            except ProviderError as error:
                if error.bad_call:
                    return Reply((), fault="malformed")
                if error.kind == "auth" and not renewed and self._transport.forget_key():
                    renewed = True
                elif not self._adapt(error, sent):
                    raise

    def _adapt(self, error: ProviderError, request: Request) -> bool:
        if request.tools and _NO_TOOLS.search(error.message):
            self._use_words()
            return True
        if not error.retryable and (change := self._wire.adapt(error, request)) is not None:
            if change:
                self._on_notice(f"{self.name} {change}")
            return True
        return False

    def _use_words(self) -> None:
        self._in_words = TextCallAdapter()
        self._on_notice(f"{self.name} has no tool support, so calls are read from its text.")

    async def _headers(self) -> httpx.Headers:
        headers = httpx.Headers(self._wire.headers(await self._transport.key()))
        headers.update(self.endpoint.headers)
        return headers

    async def _attempt(self, request: Request, on_delta: OnDelta, sieve: CallStreamFilter) -> Reply:
        url, body = self.endpoint.base_url + self._wire.path, self._wire.body(request)
        client, headers = self._transport.client, await self._headers()
        async with client.stream("POST", url, content=body, headers=headers) as response:
            self._transport.has_answered = True
            await _raise_for_status(response)
            try:
                return await _read(response, self._wire.decoder(on_delta), sieve)
            except ProviderError as error:
                error.request_id = error.request_id or request_id(response.headers)
                raise

    async def context_window(self) -> int | None:
        preset, own = self.endpoint.preset, self._own
        if not (own.context_window and preset.local):
            with self._transport.translating_errors():
                client, headers = self._transport.client, await self._headers()
            self._served = await discovery.served_facts(
                client, headers, self.endpoint, self.model.id
            )
        if self._served.takes_tools is False and not (own.tool_calls or self._in_words):
            self._use_words()
        # A local server's window is set when it starts; the model's maximum says nothing of it.
        if (known := own.context_window or self._served.window) or preset.price_list is None:
            return known
        return await asyncio.to_thread(prices.window, preset.price_list, self.model.id)

    async def list_models(self) -> list[str]:
        with self._transport.translating_errors():
            url, headers = discovery.models_url(self.endpoint), await self._headers()
            response = await self._transport.client.get(
                url, headers=headers, timeout=discovery.TIMEOUT
            )
            await _raise_for_status(response)
            try:
                rows = discovery.listed_models(response.json())
            except ValueError:
                raise ProviderError("not_found", "the server sent no list of models") from None
        return list(filter(None, map(discovery.name_of, rows)))

    def cost(self, usage: Usage) -> float | None:
        known = self._served.prices | self._own.model_dump(exclude_none=True)
        return prices.cost(self.endpoint.preset.price_list, self.model.id, usage, known)


async def _read(response: httpx.Response, decoder: Decoder, sieve: CallStreamFilter) -> Reply:
    pace = _Pace()
    try:
        async with asyncio.timeout(None) as deadline:
            async for chunk in response.aiter_bytes():
                decoder.feed(chunk)
                sieve.show_life()
                if not decoder.closed:
                    await pace.let_more_arrive()
                elif deadline.when() is None:
                    deadline.reschedule(asyncio.get_running_loop().time() + LINGER)
    except (TimeoutError, httpx.TransportError):
        if not decoder.closed:
            raise
    return decoder.end()


class _Pace:
    """Waking for each token of a quick stream costs more than all that is done with them."""

    def __init__(self) -> None:
        self._began = self._last = time.monotonic()

    async def let_more_arrive(self) -> None:
        now = time.monotonic()
        # A chunk that took no time was in the buffer already, and the next may be too.
        if now - self._began > 0.2 and 0.0004 < now - self._last < _GATHERING:
            await asyncio.sleep(_GATHERING)
        self._last = time.monotonic()


async def _raise_for_status(response: httpx.Response) -> None:
    if response.is_redirect:
        # Following it could carry the key to another host.
        raise ProviderError("not_found", f"the server points to {response.headers.get('location')}")
    if not response.is_success:
        raise from_response(response.status_code, response.headers, await response.aread())

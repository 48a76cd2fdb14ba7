"""A model behind an HTTP server: the I/O around the pure wire formats."""

import asyncio
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Final
from urllib.parse import urlsplit

import httpx

from pilothouse.core.protocol.replies import Usage, calls_of, text_of
from pilothouse.core.providers import catalogue, discovery
from pilothouse.core.providers.anthropic import AnthropicWire
from pilothouse.core.providers.chat import ChatWire
from pilothouse.core.providers.endpoint import Endpoint, ModelName
from pilothouse.core.providers.failures import ProviderError, from_response
from pilothouse.core.providers.model import OnDelta, Reply, Request
from pilothouse.core.providers.wire import Decoder, Wire

WIRES: Final[dict[str, type[Wire]]] = {"chat": ChatWire, "anthropic": AnthropicWire}
CONNECT_TIMEOUT: Final = 15.0
_GATHERING: Final = 0.015
LINGER: Final = 0.25
"""How long a response may stay open after its last event. Reading to the end frees the
connection for reuse."""


class HttpModel:
    def __init__(self, endpoint: Endpoint, model: ModelName, *, idle_timeout: float) -> None:
        self.endpoint, self.model, self.name = endpoint, model, str(model)
        self._wire = WIRES[endpoint.preset.wire](endpoint, model)
        self._idle_timeout = idle_timeout
        self._reached = False

    @cached_property
    def _client(self) -> httpx.AsyncClient:
        address = urlsplit(self.endpoint.base_url)
        plain = address.scheme == "http"
        return httpx.AsyncClient(
            headers={"Content-Type": "application/json", "User-Agent": "pilothouse"}
            | self._wire.headers(),
            timeout=httpx.Timeout(self._idle_timeout, connect=CONNECT_TIMEOUT),
            # Loading certificates is slow. A context without any trusts nobody, so this is safe.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else True,
            # A proxy cannot reach this machine's loopback.
            trust_env=not (plain and address.hostname in ("localhost", "127.0.0.1", "::1")),
        )

    async def stream(self, request: Request, on_delta: OnDelta) -> Reply:
        while True:
            try:
                with self._explained():
                    return await self._attempt(request, self._wire.decoder(on_delta))
            except ProviderError as error:
                if error.retryable or not self._wire.adapt(error, request):
                    raise

    async def _attempt(self, request: Request, decoder: Decoder) -> Reply:
        url, body = self.endpoint.base_url + self._wire.path, self._wire.body(request)
        async with self._client.stream("POST", url, content=body) as response:
            self._reached = True
            await _raise_for_status(response)
            pace = _Pace()
            try:
                async with asyncio.timeout(None) as deadline:
                    async for chunk in response.aiter_bytes():
                        decoder.feed(chunk)
                        await pace.let_more_arrive()
                        if decoder.closed and deadline.when() is None:
                            deadline.reschedule(asyncio.get_running_loop().time() + LINGER)
            except (TimeoutError, httpx.TransportError):
                if not decoder.closed:
                    raise
        reply = decoder.end()
        if reply.stop == "end" and not text_of(reply.parts).strip() and not calls_of(reply.parts):
            raise ProviderError("empty", "the reply had no text and no tool call")
        return reply

    async def context_window(self) -> int | None:
        preset = self.endpoint.preset
        served = await discovery.served_window(self._client, self.endpoint, self.model.id)
        # A local server's window is set when it starts; the model's maximum says nothing of it.
        if preset.catalogue is None:
            return served
        # Looked up even when the server told, so that the data is loaded before `cost` needs it.
        listed = await asyncio.to_thread(catalogue.window, preset.catalogue, self.model.id)
        return served or listed

    async def list_models(self) -> list[str]:
        with self._explained():
            url = discovery.models_url(self.endpoint)
            response = await self._client.get(url, timeout=discovery.TIMEOUT)
            await _raise_for_status(response)
            try:
                rows = discovery.listed_models(response.json())
            except ValueError:
                raise ProviderError("not_found", "the server sent no list of models") from None
        return [str(name) for row in rows if (name := row.get("id") or row.get("name"))]

    def cost(self, usage: Usage) -> float | None:
        provider = self.endpoint.preset.catalogue
        return catalogue.cost(provider, self.model.id, usage) if provider else None

    async def close(self) -> None:
        if "_client" in vars(self):
            await self._client.aclose()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turns every failure into a `ProviderError` that names the provider."""
        try:
            yield
        except (ProviderError, httpx.HTTPError) as cause:
            error = cause if isinstance(cause, ProviderError) else self._from_transport(cause)
            error.provider = self.endpoint.provider
            if self.endpoint.key and len(self.endpoint.key) >= 8:
                error.message = error.message.replace(self.endpoint.key, "[key]")
            if error.kind == "auth" and (variable := self.endpoint.preset.key_variable):
                error.advice = f"Set {variable} to a valid key and start again with --continue."
            raise error from None

    def _from_transport(self, error: httpx.HTTPError) -> ProviderError:
        address = self.endpoint.shown_url
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            # A server that has never answered is more likely misnamed than briefly down.
            detail = str(error) or "timed out"
            return ProviderError(
                "network", f"cannot reach {address} ({detail})", retry=self._reached
            )
        if isinstance(error, httpx.TimeoutException):
            return ProviderError("timeout", f"{address} went silent")
        return ProviderError("network", f"the connection to {address} broke")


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

"""The connection to one provider's server: its requests, its key and its errors."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Final

import httpx

from pilothouse.core.base.errors import UserError
from pilothouse.core.providers.addresses import secrets_in
from pilothouse.core.providers.endpoint import Endpoint, fits_in_header
from pilothouse.core.providers.failures import ProviderError, from_response, request_id
from pilothouse.core.providers.former_port import use_port_if_only_it_listens
from pilothouse.core.providers.reply_stream import PATIENCE, stalled
from pilothouse.core.providers.stored_key import KeyUnavailable, StoredKey
from pilothouse.core.providers.wires.table import WIRES
from pilothouse.core.settings.presets import PRESETS
from pilothouse.core.system.http_client import HttpClientFactory
from pilothouse.core.system.processes import run_process

CONNECT_TIMEOUT: Final = 15.0
PAGE_TIMEOUT: Final = 4.0
KEY_COMMAND_TIMEOUT: Final = 60.0
_SECRET_HEADER: Final = re.compile("key|auth|token|secret", re.IGNORECASE)
_MIN_MASKED_KEY_LENGTH: Final = 8
"""A shorter key is a placeholder, and masking it would mangle ordinary words."""


class Transport:
    """What all the models at one endpoint share: a pool of connections and a key."""

    def __init__(
        self,
        endpoint: Endpoint,
        http: HttpClientFactory,
        environ: Mapping[str, str],
        idle_timeout: float,
        on_secrets: Callable[[list[str]], None],
        stored_key: StoredKey,
    ) -> None:
        """`on_secrets` is told each key, so that it can be redacted."""
        self.endpoint = endpoint
        self._has_answered = False
        self._http = http
        self._environ = environ
        self.idle_timeout = idle_timeout
        self._on_secrets = on_secrets
        self._stored_key = stored_key
        self._client: httpx.AsyncClient | None = None
        self._key = None if endpoint.preset.key_command else endpoint.key
        on_secrets(
            [self._key or "", *_header_secrets(endpoint.headers), *secrets_in(endpoint.base_url)]
        )

    @property
    def client(self) -> httpx.AsyncClient:
        """The HTTP client, made at first use because loading certificates is slow."""
        if self._client is None:
            self._client = self._http.client(
                self.endpoint.base_url,
                headers={"Content-Type": "application/json", "User-Agent": "pilothouse"},
                timeout=httpx.Timeout(self.idle_timeout, connect=CONNECT_TIMEOUT),
            )
            former_port = self.endpoint.preset.former_port
            if former_port and self.endpoint.is_default:
                hook = partial(use_port_if_only_it_listens, former_port)
                self._client.event_hooks["request"].append(hook)
        return self._client

    async def warm_up(self) -> None:
        """Loads what the first request would wait for: the libraries and the certificates."""
        with suppress(UserError):  # The first request says what is wrong.
            _ = self.client
        # httpx works through anyio, which loads its back end at first use.
        from anyio.lowlevel import checkpoint

        await checkpoint()

    async def get(self, path: str) -> httpx.Response:
        """Asks for a page below the API's root. Raises `ProviderError`."""
        with self.translating_errors():
            url = self.endpoint.url(path)
            headers = await self.headers()
            response = await self.client.get(url, headers=headers, timeout=PAGE_TIMEOUT)
            await _raise_for_status(response)
            return response

    @asynccontextmanager
    async def post(self, path: str, body: bytes) -> AsyncIterator[httpx.Response]:
        """Gives a response that is yet to be read. A failure, even then, is a `ProviderError`."""
        with self.translating_errors():
            url = self.endpoint.url(path)
            headers = await self.headers()
            async with self.client.stream("POST", url, content=body, headers=headers) as response:
                self._has_answered = True
                if not response.is_success:
                    await self.read_whole(response)
                await _raise_for_status(response)
                try:
                    yield response
                except ProviderError as error:
                    error.request_id = error.request_id or request_id(response.headers)
                    raise

    async def read_whole(self, response: httpx.Response) -> bytes:
        """Reads a body that is no stream. A server may send blank lines in place of it for ever."""
        try:
            async with asyncio.timeout(self.idle_timeout * PATIENCE):
                return await response.aread()
        except TimeoutError:
            raise stalled(self.idle_timeout * PATIENCE) from None

    async def headers(self) -> httpx.Headers:
        """Returns the wire format's headers, the key's, and the user's own, which beat both."""
        headers = httpx.Headers(WIRES[self.endpoint.preset.wire].headers)
        headers.update(self.endpoint.key_headers(await self.key()))
        headers.update(self.endpoint.headers)
        return headers

    async def key(self) -> str | None:
        """Returns the API key, which may take running the key command or reading the store."""
        if self._key is None and (command := self.endpoint.preset.key_command):
            self._key = await self._run_key_command(command)
            self._on_secrets([self._key])
        elif self._key is None and (stored := await self._stored_key.read()):
            self._key = stored
            self._on_secrets([stored])
        return self._key

    def use_key_of(self, endpoint: Endpoint) -> None:
        """Sends another key from now on. `endpoint` differs from ours in nothing else."""
        self.endpoint = endpoint
        self._key = endpoint.key
        self._on_secrets([self._key or ""])

    def forget_key(self) -> bool:
        """Drops a key that may have expired. Returns whether a new one can be had."""
        # A key from a variable, or one that is on trial, never gives way to a stored one.
        is_replaced = self.endpoint.key is None and self._stored_key.has_changed
        if self._key and (self.endpoint.preset.key_command or is_replaced):
            self._key = None
            return True
        return False

    async def close(self) -> None:
        if self._client is not None:
            await self._client.aclose()

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Turns every failure into a `ProviderError` that names the provider."""
        try:
            yield
        except ProviderError as error:
            raise self._with_context(error) from None
        except httpx.HTTPError as error:
            raise self._with_context(self._from_httpx(error)) from None

    def _with_context(self, error: ProviderError) -> ProviderError:
        """Adds the provider and advice about its key, and masks the key if the server echoed it."""
        error.provider = self.endpoint.provider
        if self._key and len(self._key) >= _MIN_MASKED_KEY_LENGTH:
            error.message = error.message.replace(self._key, "[key]")
        if error.kind == "auth" and not isinstance(error, KeyUnavailable):
            error.advice = self._advice_on_key()
            if error.status == HTTPStatus.FORBIDDEN:
                error.advice = f"The account may lack access to this model. If not: {error.advice}"
        elif error.status == HTTPStatus.NOT_FOUND and self._may_lack_responses_format(error):
            error.advice = (
                "Check the model's name and the address. If this server has only Chat Completions, "
                f'set providers.{error.provider}.wire = "chat".'
            )
        return error

    def _may_lack_responses_format(self, error: ProviderError) -> bool:
        is_gateway = self.endpoint.preset.wire == "responses" and not self.endpoint.is_default
        return is_gateway and not re.search(r"(?i)model|deployment", error.message)

    def _advice_on_key(self) -> str:
        preset = self.endpoint.preset
        provider = self.endpoint.provider
        if preset.key_command and preset.key_command == preset.token_command:
            return (
                "Install gcloud and run `gcloud auth application-default login`, with an account "
                f"that may use the project. Or set providers.{provider}.key_command."
            )
        if preset.key_command:
            return f"Check providers.{provider}.key_command."
        login = f"Give a valid key with /login or `pilothouse login {provider}`"
        for variable in preset.secret_variables:
            if self._key and self._environ.get(variable, "").strip() == self._key:
                return (
                    f"Set {variable} to a valid key and start again with --continue. "
                    f"Or unset it, and run `pilothouse login {provider}`."
                )
        if preset.key_variable and not self._key:
            return f"{login}, or set {preset.key_variable}."
        return f"{login}."

    @property
    def _is_a_vendor(self) -> bool:
        return self.endpoint.provider in PRESETS and not self.endpoint.preset.local

    def _from_httpx(self, error: httpx.HTTPError) -> ProviderError:
        address = self.endpoint.display_url
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            advice = "If you trust who issued it, name their certificate in the ca_bundle setting."
            return ProviderError("network", f"{address}: {error}", advice=advice, retry=False)
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            route = " through the proxy" if self._http.proxy_for(self.endpoint.base_url) else ""
            message = f"cannot reach {address}{route} ({str(error) or 'timed out'})"
            # A server that has never answered is more likely misnamed than briefly down.
            return ProviderError(
                "network",
                message,
                retry=self._has_answered,
                is_unreached=not self._has_answered,
                has_known_address=self.endpoint.is_default and self._is_a_vendor,
            )
        if isinstance(error, httpx.TimeoutException):
            return ProviderError("timeout", f"{address} went silent")
        return ProviderError("network", f"the connection to {address} broke")

    async def _run_key_command(self, command: str) -> str:
        output: list[bytes] = []
        argv = ["/bin/sh", "-c", f"exec 2>/dev/null\n{command}"]
        home = Path(self._environ.get("HOME", "/"))  # The agent can plant programs in a workspace.
        status = await run_process(
            argv, cwd=home, env=self._environ, timeout=KEY_COMMAND_TIMEOUT, sink=output.append
        )
        if status.code != 0:
            raise ProviderError("auth", f"the key command {status.description}")
        first_line = b"".join(output).strip().partition(b"\n")[0]
        key = first_line.strip().decode(errors="replace")
        if not (key and fits_in_header(key)):
            raise ProviderError("auth", "the key command printed no key")
        return key


async def _raise_for_status(response: httpx.Response) -> None:
    if response.is_redirect:
        # Following it could carry the key to another host.
        raise ProviderError("not_found", f"the server points to {response.headers.get('location')}")
    if not response.is_success:
        raise from_response(response.status_code, response.headers, await response.aread())


def _header_secrets(headers: Mapping[str, str]) -> list[str]:
    """Returns the values of the headers that look secret, without a scheme such as `Bearer`."""
    values = (value for name, value in headers.items() if _SECRET_HEADER.search(name))
    return [value.rpartition(" ")[2] for value in values]

"""The connection to one server: its key, its proxy and its certificates."""

import os
import re
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Final
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx

from pilothouse.core.base.errors import UserError
from pilothouse.core.providers.endpoint import Endpoint
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.settings.schema import Settings
from pilothouse.core.system.processes import run_process

CONNECT_TIMEOUT: Final = 15.0
KEY_TIMEOUT: Final = 60.0
_CERTIFICATES: Final = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Transport:
    def __init__(
        self,
        endpoint: Endpoint,
        settings: Settings,
        environ: Mapping[str, str],
        on_secret: Callable[[list[str]], None],
    ) -> None:
        self.endpoint, self._settings, self._environ = endpoint, settings, environ
        self._on_secret = on_secret
        self._key = None if endpoint.preset.key_command else endpoint.key
        self.reached = False
        private = (
            text
            for name, text in endpoint.headers.items()
            if re.search("(?i)key|auth|token|secret", name)
        )
        on_secret([self._key or "", *(text.rpartition(" ")[2] for text in private)])

    @cached_property
    def client(self) -> httpx.AsyncClient:
        try:
            return httpx.AsyncClient(
                headers={"Content-Type": "application/json", "User-Agent": "pilothouse"},
                timeout=httpx.Timeout(self._settings.idle_timeout, connect=CONNECT_TIMEOUT),
                verify=self._trusted(),
                proxy=self._proxy(),
                trust_env=False,
            )
        except (ValueError, httpx.InvalidURL):
            raise UserError(
                "The proxy's address cannot be read. Write it like http://HOST:PORT."
            ) from None

    async def key(self) -> str | None:
        if self._key is None and (command := self.endpoint.preset.key_command):
            self._key = await self._printed_by(command)
            self._on_secret([self._key])
        return self._key

    def forget_key(self) -> bool:
        """Whether a new one can be had, for one that has expired."""
        if self.endpoint.preset.key_command and self._key:
            self._key = None
            return True
        return False

    async def close(self) -> None:
        if "client" in vars(self):
            await self.client.aclose()

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns every failure into a `ProviderError` that names the provider."""
        try:
            yield
        except (ProviderError, httpx.HTTPError) as cause:
            error = cause if isinstance(cause, ProviderError) else self._from_httpx(cause)
            error.provider, preset = self.endpoint.provider, self.endpoint.preset
            if self._key and len(self._key) >= 8:
                error.message = error.message.replace(self._key, "[key]")
            if error.kind == "auth" and preset.key_command:
                error.advice = f"Check providers.{error.provider}.key_command."
            elif error.kind == "auth" and preset.key_variable:
                error.advice = (
                    f"Set {preset.key_variable} to a valid key and start again with --continue."
                )
            raise error from None

    def _from_httpx(self, error: httpx.HTTPError) -> ProviderError:
        address = self.endpoint.shown_url
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            advice = "If you trust who issued it, name their certificate in the ca_bundle setting."
            return ProviderError("network", f"{address}: {error}", advice=advice, retry=False)
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            # A server that has never answered is more likely misnamed than briefly down.
            detail = f"{' through the proxy' * bool(self._proxy())} ({str(error) or 'timed out'})"
            return ProviderError("network", f"cannot reach {address}{detail}", retry=self.reached)
        if isinstance(error, httpx.TimeoutException):
            return ProviderError("timeout", f"{address} went silent")
        return ProviderError("network", f"the connection to {address} broke")

    def _proxy(self) -> str | None:
        address = urlsplit(self.endpoint.base_url)
        given = {name.lower(): value for name, value in sorted(self._environ.items()) if value}
        # A proxy cannot reach this machine's loopback.
        exempt = {"no": f"localhost,127.0.0.1,::1,{given.get('no_proxy', '')}"}
        if given.get("no_proxy") == "*" or proxy_bypass_environment(address.hostname, exempt):
            return None
        proxy = (
            self._settings.proxy or given.get(f"{address.scheme}_proxy") or given.get("all_proxy")
        )
        return proxy and (proxy if "://" in proxy else f"http://{proxy}")

    def _trusted(self) -> ssl.SSLContext:
        if self.endpoint.base_url.startswith("http:"):
            # Loading certificates is slow. A context without any trusts nobody, so this is safe.
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context = httpx.create_ssl_context(trust_env=False)
        context.load_default_certs()
        named = {name: self._environ.get(name) for name in _CERTIFICATES}
        for source, name in (named | {"ca_bundle": self._settings.ca_bundle}).items():
            try:
                if name and (path := Path(os.path.expanduser(name))).is_dir():  # noqa: PTH111
                    context.load_verify_locations(capath=path)
                elif name and source != "SSL_CERT_DIR":
                    context.load_verify_locations(path)
            except OSError as error:
                raise UserError(
                    f"{source}: {name} cannot be used ({error}). Name a PEM file."
                ) from None
        return context

    async def _printed_by(self, command: str) -> str:
        said: list[bytes] = []
        argv = ["/bin/sh", "-c", f"exec 2>/dev/null\n{command}"]
        home = Path(self._environ.get("HOME", "/"))  # The agent can plant programs in a workspace.
        ending = await run_process(
            argv, cwd=home, env=self._environ, timeout=KEY_TIMEOUT, sink=said.append
        )
        key = b"".join(said).strip().partition(b"\n")[0].strip().decode(errors="replace")
        if ending.code != 0 or not (key and key.isascii() and key.isprintable()):
            why = ending.description if ending.code != 0 else "printed no key"
            raise ProviderError("auth", f"the key command {why}")
        return key

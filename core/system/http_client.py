"""Makes every HTTP client, so that all of them use the same proxy and trust the same issuers.

- Variables come from the session's environment. The HTTP library never reads the process's own.
- The `proxy` setting wins over `HTTPS_PROXY` and its like. `NO_PROXY` applies to both, and this
  machine's loopback is never reached through a proxy.
- Certificates named by `ca_bundle` or by a variable are trusted as well as the default ones. They
  also apply to a proxy that is itself reached over TLS.
- The proxy is chosen once for each client, so a client serves only the host that it was made for.
"""

import logging
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Final
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.paths import expand_tilde

_LOOPBACK_HOSTS: Final = ("localhost", "127.0.0.1", "::1")
_CERTIFICATE_VARIABLES: Final = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
)

_logger = logging.getLogger(__name__)


class HttpClientFactory:
    """A session's network settings, and the clients that follow them.

    A proxy or a certificate file that cannot be used raises `UserError` when it is first needed.
    """

    def __init__(
        self, environ: Mapping[str, str], *, proxy: str | None = None, ca_bundle: str | None = None
    ) -> None:
        self._environ = environ
        self._proxy = proxy
        self._ca_bundle = ca_bundle

    def client(
        self,
        url: str,
        *,
        timeout: httpx.Timeout | float,
        headers: Mapping[str, str] | None = None,
        direct: bool = False,
    ) -> httpx.AsyncClient:
        """Returns a client for the host of `url`. A `direct` one ignores any proxy."""
        proxy_url = None if direct else self.proxy_for(url)
        with checking_proxy_address():
            proxy = None
            if proxy_url:
                proxy = httpx.Proxy(proxy_url, ssl_context=self.proxy_ssl_context(proxy_url))
            return httpx.AsyncClient(
                headers=headers,
                timeout=timeout,
                verify=self.ssl_context_for(url),
                proxy=proxy,
                trust_env=False,
                event_hooks={"response": [_log_exchange]},
            )

    def proxy_for(self, url: str) -> str | None:
        """Returns the address of the proxy that a request to `url` goes through, if any."""
        # Sorted, so that a lower-case variable wins over its upper-case twin, as it does in curl.
        variables = {name.lower(): value for name, value in sorted(self._environ.items()) if value}
        if _is_exempt(url, variables.get("no_proxy", "")):
            return None
        scheme = urlsplit(url).scheme
        proxy = self._proxy or variables.get(f"{scheme}_proxy") or variables.get("all_proxy")
        if proxy and "://" not in proxy:
            return f"http://{proxy}"
        return proxy

    def ssl_context_for(self, url: str) -> ssl.SSLContext:
        if urlsplit(url).scheme == "http":
            # Loading certificates is slow. A context without any trusts nobody, so this is safe.
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return self.ssl_context

    def proxy_ssl_context(self, proxy_url: str) -> ssl.SSLContext | None:
        """Returns the context for the connection to the proxy itself. A plain one needs none."""
        return self.ssl_context if urlsplit(proxy_url).scheme == "https" else None

    @cached_property
    def ssl_context(self) -> ssl.SSLContext:
        context = httpx.create_ssl_context(trust_env=False)
        context.load_default_certs()
        locations = {name: self._environ.get(name) for name in _CERTIFICATE_VARIABLES}
        locations["ca_bundle"] = self._ca_bundle
        for source, location in locations.items():
            if location:
                self._load_certificates(context, source, location)
        return context

    def _load_certificates(self, context: ssl.SSLContext, source: str, location: str) -> None:
        path = self._expand_home(location)
        try:
            if path.is_dir():
                context.load_verify_locations(capath=path)
            elif source != "SSL_CERT_DIR":  # OpenSSL, too, ignores a folder that is missing.
                context.load_verify_locations(path)
        except OSError as error:
            raise UserError(
                f"{source}: {location} cannot be used ({error}). Name a PEM file."
            ) from None

    def _expand_home(self, location: str) -> Path:
        home = self._environ.get("HOME")
        return expand_tilde(location, Path(home) if home else None)


@contextmanager
def checking_proxy_address(invalid_url: type[Exception] = httpx.InvalidURL) -> Iterator[None]:
    """Turns a library's complaint about a proxy's address into advice for the user.

    The complaint itself is dropped, because the address may hold a password.
    """
    try:
        yield
    except (ValueError, invalid_url):
        raise UserError(
            "The proxy's address cannot be read. Write it like http://HOST:PORT."
        ) from None


def _is_exempt(url: str, no_proxy: str) -> bool:
    """Whether `url` is reached without the proxy. A proxy cannot reach this machine's loopback."""
    entries = [entry.strip() for entry in no_proxy.split(",")]
    if "*" in entries:
        return True
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    exempt = ",".join([*_LOOPBACK_HOSTS, *entries])
    return bool(proxy_bypass_environment(f"{parts.hostname}:{port}", {"no": exempt}))


async def _log_exchange(response: httpx.Response) -> None:
    """Leaves out the query and the user's name, either of which may hold a key."""
    request = response.request
    address = f"{request.url.scheme}://{request.url.netloc.decode()}{request.url.path}"
    size = request.headers.get("content-length", "0")
    _logger.debug("%s %s (%s bytes): HTTP %d", request.method, address, size, response.status_code)

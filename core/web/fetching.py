"""Fetches a URL. Each hop is judged, and goes to the very address that was judged."""

import asyncio
import ipaddress
import socket
import ssl
import urllib.request
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Final

import httpx

from pilothouse.core.base.errors import ToolError

LARGEST_PAGE: Final = 5 << 20
MOST_REDIRECTS: Final = 8
TIMEOUT: Final = 30.0
_HEADERS: Final = {
    "User-Agent": "pilothouse",
    "Accept": "text/markdown, text/html, text/*, */*;q=0.5",
    # A compressed body could swell far past the cap in a single chunk.
    "Accept-Encoding": "identity",
}

Permit = Callable[[httpx.URL, bool], Awaitable[None]]
"""Gets the URL, and whether its address is private. Raises to refuse."""


@dataclass(frozen=True)
class Page:
    url: str
    status: int
    media_type: str
    charset: str | None
    body: bytes
    cut: bool


def is_private(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        translated = ip in ipaddress.ip_network("64:ff9b::/96")
        inner = ipaddress.IPv4Address(ip.packed[-4:]) if translated else None
        ip = ip.ipv4_mapped or ip.sixtofour or inner or ip
    return not ip.is_global or ip.is_multicast


def port_of(url: httpx.URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


async def fetch(address: str, permit: Permit) -> Page:
    try:
        url = httpx.URL(address.strip() if "://" in address else f"https://{address.strip()}")
        for _ in range(MOST_REDIRECTS + 1):
            if isinstance(result := await _hop(url, await _cleared(url, permit)), Page):
                return result
            url = url.join(result)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, OverflowError, TimeoutError) as error:
        raise ToolError(f"Cannot fetch {address}: {str(error) or 'it timed out'}.") from None
    raise ToolError(f"{address} redirects more than {MOST_REDIRECTS} times.")


async def _cleared(url: httpx.URL, permit: Permit) -> list[str]:
    """The addresses to try. None of them, if a proxy is to find the host."""
    if url.scheme not in ("http", "https") or not url.host or not 0 < port_of(url) < 65536:
        raise ToolError(f"{url} is not an http or https address.")
    host = url.raw_host.decode()
    try:
        literal = socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)
    except socket.gaierror:
        literal = []
    private = host == "localhost" or any(is_private(str(found[4][0])) for found in literal)
    # Even looking a name up tells its owner something, so the name is judged first.
    await permit(url, private)
    proxied = not private and _has_proxy(url)
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror:
        if proxied:
            return []
        raise ToolError(f"There is no host {url.host}. Check the address.") from None
    addresses = list(dict.fromkeys(str(one[4][0]) for one in found))
    if not private and any(map(is_private, addresses)):
        await permit(url, True)
        return addresses
    return [] if proxied else addresses


def _has_proxy(url: httpx.URL) -> bool:
    proxies = urllib.request.getproxies()
    return bool({url.scheme, "all"} & proxies.keys()) and not urllib.request.proxy_bypass(url.host)


async def _hop(url: httpx.URL, addresses: list[str]) -> Page | str:
    """The page, or where it has moved to."""
    headers = _HEADERS | {"Host": url.netloc.decode()}
    extensions = {"sni_hostname": url.raw_host.decode()} if addresses else {}
    targets = [url.copy_with(host=address) for address in addresses] or [url]
    async with (
        asyncio.timeout(TIMEOUT),
        httpx.AsyncClient(
            trust_env=not addresses, verify=verification(url), timeout=TIMEOUT
        ) as client,
    ):
        for target in targets:
            try:
                async with client.stream(
                    "GET", target, headers=headers, extensions=extensions
                ) as got:
                    return (
                        got.headers["location"]
                        if got.has_redirect_location
                        else await _read(url, got)
                    )
            except httpx.ConnectError:
                if target is targets[-1]:
                    raise
    raise AssertionError("there is always a target")


def verification(url: httpx.URL) -> ssl.SSLContext:
    # Loading certificates is slow. A context without any trusts nobody, so this is safe.
    plain = url.scheme == "http"
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else httpx.create_ssl_context()


async def _read(url: httpx.URL, response: httpx.Response) -> Page:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > LARGEST_PAGE:
            break
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    cut = len(body) > LARGEST_PAGE
    charset = response.charset_encoding
    return Page(
        str(url), response.status_code, media_type, charset, bytes(body[:LARGEST_PAGE]), cut
    )

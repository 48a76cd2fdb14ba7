"""Fetches a URL without letting it reach a private address unasked.

- Redirects are followed here, one hop at a time, and `permit` is asked about each hop.
- A host's name is judged before it is looked up, because even a look-up tells its owner something.
- The name is then looked up here, also when there is a proxy. If any of its addresses is private,
  `permit` is asked again, this time about a private host.
- A direct request goes to the very addresses that were judged, so a second look-up cannot give a
  different answer.
- A private host is always reached directly. Any other goes through the session's proxy, if there
  is one, and that includes a name which only the proxy can look up.
"""

import asyncio
import ipaddress
import socket
from collections.abc import Awaitable, Callable
from typing import Final, NamedTuple

import httpx

from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.system.http_client import HttpClientFactory

MAX_PAGE_MEGABYTES: Final = 5
MAX_PAGE_BYTES: Final = MAX_PAGE_MEGABYTES << 20
MAX_REDIRECTS: Final = 8
TIMEOUT: Final = 30.0
_MAX_PORT: Final = 65535
_NAT64_NETWORK: Final = ipaddress.ip_network("64:ff9b::/96")
_HEADERS: Final = {
    "User-Agent": "pilothouse",
    "Accept": "text/markdown, text/html, text/*, */*;q=0.5",
    # A compressed body could swell far past the cap in a single chunk.
    "Accept-Encoding": "identity",
}

Permit = Callable[[httpx.URL, bool], Awaitable[None]]
"""Gets the URL, and whether its address is private. Raises to refuse."""


class WebPage(NamedTuple):
    """The response at the end of any redirects."""

    url: str
    status: int
    media_type: str
    charset: str | None
    body: bytes
    truncated: bool


class _Redirect(NamedTuple):
    """A response that points elsewhere. The location may be relative."""

    location: str


def is_private(address: str) -> bool:
    """Whether an IP address, or the IPv4 address wrapped in it, is off the public internet."""
    without_zone = address.partition("%")[0]
    ip = ipaddress.ip_address(without_zone)
    if isinstance(ip, ipaddress.IPv6Address):
        ip = _embedded_ipv4(ip) or ip
    return not ip.is_global or ip.is_multicast


def port_of(url: httpx.URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


async def fetch(address: str, permit: Permit, http: HttpClientFactory) -> WebPage:
    """Returns the page at `address`, whatever its status. Raises `ToolError` if there is none."""
    try:
        url = httpx.URL(address.strip() if "://" in address else f"https://{address.strip()}")
        for _ in range(MAX_REDIRECTS + 1):
            ip_addresses = await _authorize(url, permit, http)
            result = await _get(url, ip_addresses, http)
            if isinstance(result, WebPage):
                return result
            url = url.join(result.location)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, OverflowError, TimeoutError) as error:
        raise ToolError(f"Cannot fetch {address}: {str(error) or 'it timed out'}.") from None
    raise ToolError(f"{address} redirects more than {MAX_REDIRECTS} times.")


def _embedded_ipv4(ip: ipaddress.IPv6Address) -> ipaddress.IPv4Address | None:
    if ip in _NAT64_NETWORK:
        return ipaddress.IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour


async def _authorize(url: httpx.URL, permit: Permit, http: HttpClientFactory) -> list[str]:
    """Asks `permit` about one hop. Returns the IP addresses to try, or none to use the proxy."""
    if url.scheme not in ("http", "https") or not url.host or not 0 < port_of(url) <= _MAX_PORT:
        raise ToolError(f"{url} is not an http or https address.")
    host = url.raw_host.decode()
    private = _is_private_name(host)
    await permit(url, private)
    ip_addresses = await _resolve(host)
    if not private and any(is_private(address) for address in ip_addresses):
        private = True
        await permit(url, private)
    if not private and http.proxy_for(str(url)):
        return []
    if not ip_addresses:
        raise ToolError(f"There is no host {url.host}. Check the address.")
    return ip_addresses


def _is_private_name(host: str) -> bool:
    """Whether a host is known to be private without a look-up."""
    # A proxy may accept spellings that the resolver here does not, such as a closing dot.
    name = host.rstrip(".")
    if name == "localhost" or name.endswith(".localhost"):
        return True
    try:
        records = socket.getaddrinfo(name, None, flags=socket.AI_NUMERICHOST)
    except socket.gaierror:
        return False
    return any(is_private(str(socket_address[0])) for *_, socket_address in records)


async def _resolve(host: str) -> list[str]:
    loop = asyncio.get_running_loop()
    try:
        records = await loop.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror:
        return []
    return list(dict.fromkeys(str(socket_address[0]) for *_, socket_address in records))


async def _get(
    url: httpx.URL, ip_addresses: list[str], http: HttpClientFactory
) -> WebPage | _Redirect:
    """Requests `url` from the first of the addresses that answers, or else through the proxy."""
    headers = _HEADERS | {"Host": url.netloc.decode()}
    targets = [url]
    extensions = {}
    if ip_addresses:
        targets = [url.copy_with(host=address) for address in ip_addresses]
        extensions["sni_hostname"] = url.raw_host.decode()
    try:
        client = http.client(str(url), timeout=TIMEOUT, direct=bool(ip_addresses))
    except UserError as error:
        raise ToolError(str(error)) from None
    async with asyncio.timeout(TIMEOUT), client:
        for target in targets:
            try:
                request = client.stream("GET", target, headers=headers, extensions=extensions)
                async with request as response:
                    if response.has_redirect_location:
                        return _Redirect(response.headers["location"])
                    return await _read_page(url, response)
            except httpx.ConnectError:
                if target is targets[-1]:
                    raise
    raise AssertionError("there is always a target")


async def _read_page(url: httpx.URL, response: httpx.Response) -> WebPage:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_PAGE_BYTES:
            break
    content_type = response.headers.get("content-type", "")
    return WebPage(
        url=str(url),
        status=response.status_code,
        media_type=content_type.partition(";")[0].strip().lower(),
        charset=response.charset_encoding,
        body=bytes(body[:MAX_PAGE_BYTES]),
        truncated=len(body) > MAX_PAGE_BYTES,
    )

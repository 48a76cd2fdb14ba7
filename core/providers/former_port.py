"""Reaches a local server at the default port that its older versions had."""

import asyncio
from typing import Final

import httpx

_CONNECT_TIMEOUT: Final = 1.0


async def use_port_if_only_it_listens(former_port: int, request: httpx.Request) -> None:
    """A hook for requests. The new port comes first, as the old one may be another program's."""
    url = request.url
    if url.port is None or await _listens(url.host, url.port):
        return
    if await _listens(url.host, former_port):
        request.url = url.copy_with(port=former_port)
        request.headers["Host"] = request.url.netloc.decode()


async def _listens(host: str, port: int) -> bool:
    try:
        async with asyncio.timeout(_CONNECT_TIMEOUT):
            _, writer = await asyncio.open_connection(host, port)
    except OSError:
        return False
    writer.close()
    return True

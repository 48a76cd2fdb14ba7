"""HTTP clients of the kind that the MCP SDK takes."""

import httpx2

from pilothouse.core.system.http_client import HttpClientFactory, checking_proxy_address


def sdk_http_client(
    http: HttpClientFactory,
    url: str,
    headers: dict[str, str] | None = None,
    timeout: httpx2.Timeout | None = None,
    auth: httpx2.Auth | None = None,
) -> httpx2.AsyncClient:
    """Returns a client for `url`, with the session's proxy and certificates."""
    proxy_url = http.proxy_for(url)
    # The SDK follows a redirect from http to https, but only between their default ports.
    may_upgrade = httpx2.URL(url).port is None
    ssl_context = http.ssl_context if may_upgrade else http.ssl_context_for(url)
    with checking_proxy_address(httpx2.InvalidURL):
        proxy = None
        if proxy_url:
            proxy = httpx2.Proxy(proxy_url, ssl_context=http.proxy_ssl_context(proxy_url))
        return httpx2.AsyncClient(
            headers=headers,
            timeout=timeout,
            auth=auth,
            verify=ssl_context,
            proxy=proxy,
            trust_env=False,
        )


class AnyHostTransport(httpx2.AsyncBaseTransport):
    """Picks the proxy for each request, since a server may have its sign-in on any other host."""

    def __init__(self, http: HttpClientFactory) -> None:
        self._http = http
        self._clients: list[httpx2.AsyncClient] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        client = sdk_http_client(self._http, str(request.url))
        self._clients.append(client)
        return await client.send(request, stream=True)

    async def aclose(self) -> None:
        for client in self._clients:
            await client.aclose()

"""One connection to an MCP server. Importing this module loads the SDK, which is slow.

It gives plain JSON in place of the SDK's types, and the errors of `errors.py` in place of the
SDK's. A request counts as not delivered only on proof: the connection had ended before it was
sent, or no HTTP request made for it succeeded and the last found no server or no session.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Any, Final

import anyio
import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.oauth import AuthorizationRequiredError
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import MCPError, SessionNotFoundError
from pydantic import BaseModel, ValidationError

from pilothouse.core.mcp.errors import (
    ConnectionLostError,
    NotDeliveredError,
    RefusedError,
    SignInNeededError,
    VisitNeededError,
    first_error,
)
from pilothouse.core.mcp.http import sdk_http_client
from pilothouse.core.mcp.oauth import Account
from pilothouse.core.mcp.repairs import repair_answers
from pilothouse.core.mcp.requests import Elicit
from pilothouse.core.messages.types import Json
from pilothouse.core.settings.schema import McpServer
from pilothouse.core.system.http_client import HttpClientFactory

MAX_TOOLS: Final = 2000
MAX_LISTED: Final = 1000
"""Of a server's resources, and of its prompts."""
_LISTING_TIMEOUT: Final = 5.0
_SSE_READ_TIMEOUT: Final = 24 * 60 * 60
_MAX_EVENT_BYTES: Final = 64 << 20
_CONNECT_TIMEOUT: Final = 15.0
_LISTEN_PAUSES: Final = (1.0, 60.0)
"""The shortest and the longest wait before listening for changes again."""
_LIST_CHANGES: Final = (
    types.ToolListChangedNotification,
    types.ResourceListChangedNotification,
    types.PromptListChangedNotification,
)

_responses: ContextVar[list[httpx2.Response]] = ContextVar("responses")
"""The responses to the request under way. The SDK sends a message in its sender's context."""


@dataclass(frozen=True)
class ClientSide:
    """What a connection needs of the session."""

    root: Path
    log: Path
    """Gets the stderr of a server that is a program."""
    http: HttpClientFactory
    account: Account | None
    elicit: Elicit
    on_change: Callable[[], None]
    """Is called when a list may have changed, or the connection may have ended."""


class _Incoming:
    """A transport's stream of messages, which tells of its end. The SDK keeps that to itself."""

    def __init__(self, stream: Any, on_end: Callable[[], None]) -> None:
        self.has_ended = False
        self._stream = stream
        self._on_end = on_end

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> Any:
        return aiter(self._stream)

    async def __aenter__(self) -> "_Incoming":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.has_ended = True
        self._on_end()
        await self._stream.aclose()


class McpConnection:
    """An open connection. Its requests raise the errors of `errors.py`."""

    def __init__(self, client: Client, incoming: _Incoming) -> None:
        self.late_lists: set[str] = set()
        """The lists that did not come whole in time, when they were last asked for."""
        self._client = client
        self._incoming = incoming

    @property
    def instructions(self) -> str:
        return self._client.instructions or ""

    async def list_tools(self) -> list[Json]:
        self._require_open()
        if self._client.server_capabilities.tools is None:
            return []
        return [tool async for tool in self._pages(self._client.list_tools, "tools", MAX_TOOLS)]

    async def list_resources(self) -> list[Json]:
        """Returns the resources, and then the templates, whose `uri` has placeholders."""
        client = self._client
        if client.server_capabilities.resources is None:
            return []
        resources = await self._list_optional(client.list_resources, "resources")
        templates = await self._list_optional(client.list_resource_templates, "resource_templates")
        return resources + [{**one, "uri": one["uriTemplate"]} for one in templates]

    async def list_prompts(self) -> list[Json]:
        if self._client.server_capabilities.prompts is None:
            return []
        return await self._list_optional(self._client.list_prompts, "prompts")

    async def call(self, name: str, arguments: Json) -> Json:
        return _as_json(await self._send(partial(self._client.call_tool, name, arguments)))

    async def read_resource(self, uri: str) -> Json:
        reading = partial(self._client.read_resource, uri, cache_mode="bypass")
        return _as_json(await self._send(reading))

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> Json:
        return _as_json(await self._send(partial(self._client.get_prompt, name, arguments)))

    def _require_open(self) -> None:
        if self._incoming.has_ended:
            raise NotDeliveredError("The connection closed")

    async def _send(self, request: Callable[[], Awaitable[Any]]) -> Any:
        self._require_open()
        with _translating_errors():
            return await request()

    async def _pages(self, list_page: Any, field: str, most: int) -> AsyncIterator[Json]:
        cursors: list[str | None] = [None]
        count = 0
        while count < most:
            page = await self._send(partial(list_page, cursor=cursors[-1], cache_mode="bypass"))
            for item in getattr(page, field)[: most - count]:
                count += 1
                yield _as_json(item)
            if not page.next_cursor or page.next_cursor in cursors:
                return
            cursors.append(page.next_cursor)

    async def _list_optional(self, list_page: Any, field: str) -> list[Json]:
        """Returns what comes in time. A slow or faulty list must not cost the server its tools."""
        items = []
        with (
            anyio.move_on_after(_LISTING_TIMEOUT) as timeout,
            suppress(RefusedError, SignInNeededError),
        ):
            async for item in self._pages(list_page, field, MAX_LISTED):
                items.append(item)
        name = field.replace("_", " ")
        if timeout.cancelled_caught:
            self.late_lists.add(name)
        else:
            self.late_lists.discard(name)
        return items


@asynccontextmanager
async def connect(server: McpServer, side: ClientSide) -> AsyncIterator[McpConnection]:
    """Starts or reaches a server."""

    async def handle_message(message: Any) -> None:
        if isinstance(message, _LIST_CHANGES):
            side.on_change()

    async def list_roots(context: Any) -> types.ListRootsResult:
        root = types.Root.model_validate({"uri": side.root.as_uri(), "name": side.root.name})
        return types.ListRootsResult(roots=[root])

    async def elicit(context: Any, params: types.ElicitRequestParams) -> types.ElicitResult:
        return types.ElicitResult.model_validate(await side.elicit(_as_json(params)))

    incoming: list[_Incoming] = []

    @asynccontextmanager
    async def watched_transport() -> AsyncIterator[Any]:
        async with _open_transport(server, side) as (read_stream, write_stream):
            incoming.append(_Incoming(read_stream, side.on_change))
            yield incoming[0], write_stream

    client = Client(
        watched_transport(),
        client_info=types.Implementation(
            name="pilothouse", title="Pilothouse", version=version("pilothouse")
        ),
        message_handler=handle_message,
        list_roots_callback=None if server.roots is False else list_roots,
        elicitation_callback=elicit,
        validate_tool_results=False,
        middleware=[repair_answers],
    )
    async with AsyncExitStack() as stack:
        with _translating_errors():
            await stack.enter_async_context(client)
        tasks = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(tasks.cancel_scope.cancel)
        tasks.start_soon(_listen_for_changes, client, side.on_change)
        yield McpConnection(client, incoming[0])


@asynccontextmanager
async def _open_transport(server: McpServer, side: ClientSide) -> AsyncIterator[Any]:
    url = server.url or ""

    def make_http_client(**options: Any) -> httpx2.AsyncClient:
        client = sdk_http_client(side.http, url, **options)
        client.event_hooks["response"].append(_keep_response)
        return client

    auth = await side.account.auth() if side.account else None
    async with AsyncExitStack() as stack:
        if server.command:
            program = StdioServerParameters(
                command=server.command, args=list(server.args), env=server.env, cwd=server.cwd
            )
            transport: Any = stdio_client(program, stack.enter_context(side.log.open("a")))
        elif server.type == "sse":
            transport = sse_client(
                url,
                server.headers,
                sse_read_timeout=_SSE_READ_TIMEOUT,
                httpx_client_factory=make_http_client,  # type: ignore[arg-type]
                auth=auth,
                max_sse_event_size=_MAX_EVENT_BYTES,
            )
        else:
            timeout = httpx2.Timeout(None, connect=_CONNECT_TIMEOUT)
            http_client = make_http_client(headers=server.headers, auth=auth, timeout=timeout)
            transport = streamable_http_client(
                url,
                http_client=await stack.enter_async_context(http_client),
                max_sse_event_size=_MAX_EVENT_BYTES,
                keep_open_on_network_error=True,
            )
        yield await stack.enter_async_context(transport)


async def _listen_for_changes(client: Client, on_change: Callable[[], None]) -> None:
    """From protocol 2026-07-28 on, a server tells of changed lists only those who listen."""
    pause, longest_pause = _LISTEN_PAUSES
    while True:
        try:
            async with client.listen(
                tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
            ) as changes:
                if pause > _LISTEN_PAUSES[0]:
                    on_change()  # For what changed while nobody listened.
                async for _ in changes:
                    on_change()
        except ListenNotSupportedError:
            return
        except SubscriptionLost:
            on_change()
        except Exception as error:  # noqa: BLE001
            # The next request meets the same fault, and reports it.
            if isinstance(error, MCPError) and error.code == types.METHOD_NOT_FOUND:
                return
        await anyio.sleep(pause)
        pause = min(pause * 2, longest_pause)


async def _keep_response(response: httpx2.Response) -> None:
    _responses.get([]).append(response)


@contextmanager
def _translating_errors() -> Iterator[None]:
    responses: list[httpx2.Response] = []
    token = _responses.set(responses)
    try:
        yield
    except Exception as error:
        if translated := _translate(first_error(error), responses):
            raise translated from error
        raise
    finally:
        _responses.reset(token)
        responses.clear()  # Tasks that were started meanwhile still hold the list.


def _translate(error: BaseException, responses: list[httpx2.Response]) -> Exception | None:
    if isinstance(error, AuthorizationRequiredError):
        return SignInNeededError(error.challenge)
    if isinstance(error, ValidationError):
        return RefusedError("Its answer is not valid MCP")
    if not isinstance(error, MCPError | httpx2.HTTPError):
        return None
    last = responses[-1] if responses else None
    if problem := _why_unreached(error, last):
        was_reached = any(response.is_success for response in responses)
        return ConnectionLostError(problem) if was_reached else NotDeliveredError(problem)
    if last is not None and last.is_error:
        return RefusedError(_describe_status(last, error))
    if not isinstance(error, MCPError) or error.code == types.CONNECTION_CLOSED:
        return ConnectionLostError(str(error) or type(error).__name__)
    if error.code == types.URL_ELICITATION_REQUIRED and isinstance(error.data, dict):
        return VisitNeededError(error.message, list(error.data.get("elicitations") or ()))
    return RefusedError(error.message)


def _why_unreached(error: Exception, last: httpx2.Response | None) -> str | None:
    """Says what the last HTTP request found missing, if that was the server or our session."""
    for cause in (error, error.__cause__):
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
            return f"It cannot be reached: {str(cause) or 'no answer'}"
    # The protocol asks for 404, but servers that follow the TypeScript SDK's example give 400.
    is_unknown_session = (
        last is not None
        and last.status_code == HTTPStatus.BAD_REQUEST
        and "mcp-session-id" in last.request.headers
        and "session" in str(error).lower()
    )
    if is_unknown_session or isinstance(error, SessionNotFoundError):
        return "It has forgotten our session"
    return None


def _describe_status(response: httpx2.Response, error: Exception) -> str:
    status = f"It answered with HTTP {response.status_code} {response.reason_phrase}".strip()
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        return f"{status}. Correct its Authorization header, or remove that and sign in"
    if response.is_server_error:
        return f"{status}. A call may have had an effect"
    # These are the SDK's stand-ins for a body that is no JSON-RPC error.
    if isinstance(error, MCPError) and error.code != types.INTERNAL_ERROR:
        return status if error.message == "Not Found" else error.message
    return status


def _as_json(model: BaseModel) -> Json:
    return model.model_dump(by_alias=True, exclude_none=True, mode="json")

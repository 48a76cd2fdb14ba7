"""An MCP server with resources, prompts, questions and a sign-in, served in the test's process.

It is built with the SDK, and so is its authorisation server, which approves whoever comes.
"""

import asyncio
import json
import secrets
import socket
import time
from contextlib import asynccontextmanager, nullcontext

import uvicorn
from mcp import types
from mcp.server.auth import provider as auth
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.tools import Tool
from mcp.shared.auth import OAuthToken
from mcp.shared.exceptions import UrlElicitationRequiredError

from support.ports import reserved_port

BOOKING = {
    "type": "object",
    "properties": {
        "seats": {"type": "integer", "title": "Seats", "minimum": 1, "description": "Adults only"},
        "room": {"type": "string", "title": "Room", "enum": ["bar", "garden"], "default": "bar"},
    },
    "required": ["seats"],
}


class Authority:
    """Issues tokens. A refresh token works once."""

    def __init__(self):
        self.clients = {}
        self.codes = {}
        self.access = {}
        self.refresh = {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex()
        self.codes[code] = auth.AuthorizationCode(
            **params.model_dump(exclude={"state", "scopes"}),
            code=code,
            scopes=[],
            client_id=client.client_id,
            expires_at=time.time() + 600,
        )
        return auth.construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return self._issue(client, code.resource)

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        del self.refresh[token.token]
        return self._issue(client, self.resource)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()

    def _issue(self, client, resource):
        self.resource = resource
        access, refresh = secrets.token_hex(), secrets.token_hex()
        owner = {"client_id": client.client_id, "scopes": []}
        self.access[access] = auth.AccessToken(token=access, resource=resource, **owner)
        self.refresh[refresh] = auth.RefreshToken(token=refresh, **owner)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


class Desk:
    """With `is_old`, it speaks only the protocol that has sessions."""

    def __init__(self, port, *, is_old=False, has_sign_in=False, spare_tools=0):
        self._spare_tools = spare_tools
        self.is_old = is_old
        self.authority = Authority() if has_sign_in else None
        self.sales = 0
        self.is_pondering = asyncio.Event()
        self.next_response = None
        """Takes the place of the answer to the next POST."""
        self._port = port

    @property
    def url(self):
        return f"http://127.0.0.1:{self._port}/mcp"

    async def start(self):
        """Starts, or starts again with no memory of any session."""
        listener = socket.create_server(("127.0.0.1", self._port))
        self._app = self._build().streamable_http_app()
        config = uvicorn.Config(self._handle, interface="asgi3", log_config=None, ws="none")
        self._uvicorn = uvicorn.Server(config)
        self._uvicorn.capture_signals = nullcontext
        self._uvicorn.main_loop = asyncio.Event().wait
        self._serving = asyncio.Task(self._uvicorn.serve([listener]))
        while not self._uvicorn.started:  # noqa: ASYNC110
            await asyncio.sleep(0.005)

    async def stop(self):
        """Drops every connection, as a process that dies does."""
        if self._serving.done():
            return
        for listener in self._uvicorn.servers:
            listener.close()
        self.cut_connections()
        self._serving.cancel()
        requests = list(self._uvicorn.server_state.tasks)
        for request in requests:
            request.cancel()
        await asyncio.wait([self._serving, *requests])
        await self._uvicorn.lifespan.shutdown()

    def cut_connections(self):
        for connection in list(self._uvicorn.server_state.connections):
            connection.transport.abort()

    async def _handle(self, scope, receive, send):
        if self.next_response and scope.get("method") == "POST":
            (status, body), self.next_response = self.next_response, None
            await _respond(send, status, body)
            return
        version = dict(scope.get("headers", ())).get(b"mcp-protocol-version", b"")
        is_refused = self.is_old and version.startswith(b"2026") and scope["path"] == "/mcp"
        if is_refused:
            await _respond(send, 400, "Unknown version.")
        else:
            await self._app(scope, receive, send)

    def _build(self):
        options = {}
        if self.authority:
            options["auth_server_provider"] = self.authority
            options["auth"] = AuthSettings(
                issuer_url=self.url.removesuffix("/mcp"),
                resource_server_url=self.url,
                validate_token_resource=True,
                client_registration_options=ClientRegistrationOptions(enabled=True),
                revocation_options=RevocationOptions(enabled=True),
            )
        spare = Tool.from_function(lambda: "", name="spare", description="Does nothing. " * 10)
        tools = [spare.model_copy(update={"name": f"spare_{n}"}) for n in range(self._spare_tools)]
        server = MCPServer("desk", log_level="ERROR", tools=tools, **options)
        self._add_tools(server)
        server.resource("desk://menu", name="menu", description="What we serve")(lambda: "Tea: 3")
        server.resource("desk://ledger", name="ledger")(lambda: "é" * 600_000)
        server.resource("desk://orders/{id}", name="order")(lambda id: f"Order {id}")

        @server.prompt(name="Greet")
        def greet(name: str, manner: str = "politely") -> str:
            """Greets a guest."""
            return f"Greet {name} {manner}."

        @server.prompt()
        async def ponder() -> str:
            self.is_pondering.set()
            await asyncio.Event().wait()

        return server

    def _add_tools(self, server):
        @server.tool()
        async def sell(then_cut: bool = False) -> str:
            self.sales += 1
            if then_cut:
                self.cut_connections()
            return f"sale {self.sales}"

        @server.tool()
        async def who(ctx: Context) -> str:
            token = ctx.request_context.request.headers.get("authorization", "nobody")
            return f"{ctx.session.client_params.client_info.name} {token.split()[-1]}"

        @server.tool()
        async def book(ctx: Context):
            if self.is_old:
                answer = await ctx.session.elicit_form("For how many?", BOOKING, ctx.request_id)
            elif ctx.input_responses:
                answer = ctx.input_responses["form"]
            else:
                form = types.ElicitRequestFormParams(
                    message="For how many?", requested_schema=BOOKING
                )
                requests = {"form": types.ElicitRequest(params=form)}
                return types.InputRequiredResult(input_requests=requests)
            return f"{answer.action} {answer.content}"

        @server.tool()
        async def pay(url: str) -> str:
            visit = types.ElicitRequestURLParams(message="Pay first.", url=url, elicitation_id="1")
            raise UrlElicitationRequiredError([visit])


async def _respond(send, status, body):
    headers = [(b"content-type", b"application/json")]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": json.dumps(body).encode()})


@asynccontextmanager
async def open_desk(**options):
    with reserved_port() as port:
        desk = Desk(port, **options)
        await desk.start()
        try:
            yield desk
        finally:
            await desk.stop()

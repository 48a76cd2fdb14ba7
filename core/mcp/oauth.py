"""Signing in to an MCP server, on the SDK's OAuth. Importing this module loads the SDK.

- Tokens are kept under the server's exact URL, in one private file that all sessions share. So
  another server of the same name never gets them, and a sign-in anywhere serves everywhere.
- A connection only uses and refreshes them. It has no way to open a browser: it fails with
  `SignInNeededError`, and the person then asks for a sign-in.
- The session's redactor learns each token that is read or written.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final
from urllib.parse import urlsplit

import httpx2
from mcp.client import oauth

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.mcp.http import AnyHostTransport
from pilothouse.core.settings.schema import McpServer
from pilothouse.core.system.http_client import HttpClientFactory

SIGN_IN_TIMEOUT: Final = 600.0
_CLIENT_NAME: Final = "Pilothouse"
_USER: Final = "user"
"""The SDK can serve many users. Each of ours has a file of their own."""

# With no handler, Python would print the SDK's tracebacks on the terminal.
for _logger_name in ("mcp", "client"):
    logging.getLogger(_logger_name).addHandler(logging.NullHandler())


class _Store(oauth.FileOAuthStore):
    """The SDK's file of tokens. It is not made until someone signs in."""

    def __init__(self, folder: Path, on_secrets: Callable[[Iterable[str]], None]) -> None:
        super().__init__(folder, encryption_key=None)
        self._folder = folder
        self._on_secrets = on_secrets

    async def get(self, key: oauth.StoreKey) -> str | None:
        if not self._folder.exists():
            return None
        value = await super().get(key)
        self._report_secrets(key, value)
        return value

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        self._report_secrets(key, value)
        return await super().compare_and_set(key, expected, value, ttl)

    def _report_secrets(self, key: oauth.StoreKey, value: str | None) -> None:
        if key.kind != "tokens" or value is None:
            return
        with suppress(ValueError):  # The SDK deals with a record that it cannot read.
            if tokens := oauth.StoredTokens.model_validate_json(value).tokens:
                self._on_secrets(filter(None, (tokens.access_token, tokens.refresh_token)))


@dataclass(frozen=True)
class PendingSignIn:
    """A sign-in that waits for the person's browser to come back to a port of ours."""

    url: str
    """The page on which they sign in."""
    start_url: str
    """Leads there from this machine. A command line, which other users can see, gets only this."""
    finished: asyncio.Task[None]
    """Raises `UserError` if the sign-in failed."""

    async def take_pasted(self, address: str) -> bool:
        """Takes the address at which a browser on another machine ended. Returns if it fits."""
        try:
            pasted = urlsplit(address.strip())
            ours = urlsplit(self.start_url)._replace(path=pasted.path, query=pasted.query)
            return (await _ask_our_listener(ours.geturl())).is_success
        except (ValueError, httpx2.HTTPError, httpx2.InvalidURL):
            return False


class Account:
    """The person's sign-in at one server."""

    def __init__(
        self,
        server: McpServer,
        folder: Path,
        http: HttpClientFactory,
        on_secrets: Callable[[Iterable[str]], None] = lambda _: None,
    ) -> None:
        """`server` has its variables expanded."""
        self._url = server.url or ""
        self._options = server.oauth
        self._http = http
        self._store = _Store(folder, on_secrets)

    async def auth(self) -> oauth.UserAuth:
        """Returns what adds the stored token to each request, and refreshes it."""
        issuer = self._options.issuer
        if self._options.client_id and not issuer:
            tokens = await self._auth_for(None).get_tokens()
            issuer = tokens.authorization_server.issuer if tokens else None
        return self._auth_for(issuer)

    @asynccontextmanager
    async def signing_in(
        self, challenge: oauth.Challenge | None = None
    ) -> AsyncIterator[PendingSignIn]:
        """Begins a sign-in, which is given up at the end of the block. Raises `UserError`."""
        started: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        finished = asyncio.Task(self._sign_in(challenge, started))
        try:
            either: list[asyncio.Future[Any]] = [started, finished]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if finished.done():
                finished.result()
            redirect = await _ask_our_listener(started.result())
            yield PendingSignIn(redirect.headers["location"], started.result(), finished)
        finally:
            finished.cancel()
            await asyncio.gather(finished, return_exceptions=True)

    async def sign_out(self) -> str:
        """Forgets the tokens, and returns a sentence on how that went. Raises `UserError`."""
        try:
            auth = await self.auth()
            if await auth.get_tokens() is None:
                return "You were not signed in."
            is_revoked = await auth.delete_tokens()
        except oauth.OAuthError as error:
            raise UserError(f"The sign-in is not forgotten. {_explain(error)}") from None
        if is_revoked:
            return "The sign-in is forgotten and revoked."
        return "The sign-in is forgotten. It stays valid until it expires, or you revoke it there."

    async def _sign_in(
        self, challenge: oauth.Challenge | None, started: asyncio.Future[str]
    ) -> None:
        async def on_listening(start_url: str) -> None:
            started.set_result(start_url)

        try:
            auth = self._auth_for(await self._issuer_of_client())
            await oauth.authorize_in_browser(
                auth, challenge, open_url=on_listening, timeout=SIGN_IN_TIMEOUT
            )
        except oauth.OAuthError as error:
            raise UserError(f"You are not signed in. {_explain(error)}") from None

    async def _issuer_of_client(self) -> str | None:
        options = self._options
        if options.issuer or not options.client_id:
            return options.issuer
        issuer = (await self._auth_for(None).discover()).authorization_server.issuer
        if options.client_secret:
            # Otherwise the server could name any host, and have the secret sent to it.
            raise UserError(
                f"The server signs in at {issuer}. If your client secret is from there, "
                "give that address as the server's oauth.issuer."
            )
        return issuer

    def _auth_for(self, issuer: str | None) -> oauth.UserAuth:
        options = self._options
        settings = oauth.ServerSettings(scopes=options.scopes or None, issuer=options.issuer)
        if options.client_id and issuer:
            client = oauth.RegisteredClient(
                issuer=issuer, client_id=options.client_id, client_secret=options.client_secret
            )
            settings = replace(settings, client=client)
        if options.callback_port:
            # The form that Claude Code uses, so that one registered client serves both.
            address = f"http://localhost:{options.callback_port}/callback"
            settings = replace(settings, redirect_uri=address, allow_fixed_redirect_uri=True)
        app = oauth.OAuthApp(
            _CLIENT_NAME,
            store=self._store,
            server_settings={self._url: settings},
            http_client_factory=self._make_http_client,
        )
        return app.auth(self._url, user_id=_USER)

    def _make_http_client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(transport=AnyHostTransport(self._http), trust_env=False)


async def _ask_our_listener(url: str) -> httpx2.Response:
    async with httpx2.AsyncClient(trust_env=False) as client:
        return await client.get(url)


def _explain(error: oauth.OAuthError) -> str:
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return (
            f"{error.issuer} takes only clients that are registered there. Register one, and set "
            "the server's oauth.client_id and oauth.callback_port. Or give a token in its headers."
        )
    if error.reason == "access_denied":
        return "Access was denied in the browser."
    return f"{one_line(str(error)).rstrip('.')}. Check the server's url, and try again."

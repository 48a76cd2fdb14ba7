"""A sign-in from within a session: a question that stays open until the browser comes back."""

import asyncio
import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.mcp.elicitation import NO_BROWSER
from pilothouse.core.mcp.server import ManagedServer
from pilothouse.core.protocol.servers import LinkQuestion
from pilothouse.core.session.questions import Asker
from pilothouse.core.system.browser import open_in_browser

if TYPE_CHECKING:
    from pilothouse.core.mcp.oauth import PendingSignIn

WRONG_ADDRESS: Final = "That is not where this sign-in ended. Copy the browser's whole address."
_MESSAGE: Final = "Sign in on this page. This closes by itself once you have."


async def sign_in(server: ManagedServer, asker: Asker, environ: Mapping[str, str]) -> bool:
    """Returns False if the person gave up. Raises `UserError`."""
    if not asker.attended:
        command = f"pilothouse mcp login {shlex.quote(server.name)}"
        raise UserError(f"Nobody is here to sign in. Run: {command}")
    account = await server.account()
    async with account.signing_in(server.challenge) as pending:
        asking = asyncio.Task(_keep_asking(server.name, pending, asker, environ))
        try:
            await asyncio.wait([asking, pending.finished], return_when=asyncio.FIRST_COMPLETED)
        finally:
            asking.cancel()
            await asyncio.wait([asking])
        if not pending.finished.done():
            asking.result()
            return False
        pending.finished.result()
    return True


async def _keep_asking(
    name: str, pending: "PendingSignIn", asker: Asker, environ: Mapping[str, str]
) -> None:
    """Returns if the person gives up."""
    has_browser = open_in_browser(pending.start_url, environ)
    problem = "" if has_browser else NO_BROWSER
    choices = ("open", "paste", "decline") if has_browser else ("paste", "decline")
    while True:
        question = LinkQuestion(
            server=name, message=_MESSAGE, url=pending.url, choices=choices, problem=problem
        )
        answer = await asker.ask(question)
        if answer is None or answer.choice == "decline":
            return
        if answer.choice == "open":
            problem = "" if open_in_browser(pending.start_url, environ) else NO_BROWSER
        elif await pending.take_pasted(answer.text):
            await asyncio.wait([pending.finished])
            return
        else:
            problem = WRONG_ADDRESS

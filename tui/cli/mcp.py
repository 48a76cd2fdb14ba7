"""`pilothouse mcp list`, `mcp login NAME` and `mcp logout NAME`."""

import argparse
import asyncio
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.text import printable
from pilothouse.core.engine.assembly import http_clients
from pilothouse.core.engine.engine import Engine
from pilothouse.core.mcp.server import ManagedServer
from pilothouse.core.mcp.server_settings import expand_settings, why_no_sign_in
from pilothouse.core.mcp.sign_in import WRONG_ADDRESS
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import load_settings
from pilothouse.core.system.browser import open_in_browser
from pilothouse.core.system.repository import find_root
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import working_folder
from pilothouse.tui.cli.printing import print_to_stderr

if TYPE_CHECKING:
    from pilothouse.core.mcp.oauth import Account, PendingSignIn

_NO_SERVERS: Final = "There are no MCP servers. Add one to .mcp.json, or to your settings."
_ELSEWHERE: Final = (
    "If your browser is on another machine, its last page will not load. Paste its address here."
)
_CHUNK_BYTES: Final = 1 << 16


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    launch = Launch(working_folder(), environ, attended=False, trust=args.trust, debug=args.debug)
    if args.verb == "list":
        if args.name:
            raise UserError("pilothouse mcp list takes no name.")
        return asyncio.run(_list(launch, as_json=args.json))
    if not args.name:
        raise UserError(f"Name the server: pilothouse mcp {args.verb} NAME")
    account = _account(launch, args.name)
    try:
        if args.verb == "logout":
            print(asyncio.run(account.sign_out()))
        else:
            asyncio.run(_sign_in(account, environ))
            print(printable(f"You are signed in to {args.name}."))
    except UserError as error:
        print_to_stderr(f"pilothouse: {error}")
        return exit_codes.FAILED
    return exit_codes.DONE


async def _list(launch: Launch, *, as_json: bool) -> int:
    for warning in load_settings(launch, find_root(launch.cwd.resolve())).warnings:
        print_to_stderr(warning)
    engine = Engine(launch)
    try:
        servers = list(engine.dispatcher.servers.all.values())
        for server in servers:
            if server.state == "starting":
                await server.idle.wait()
        _print_servers(servers, as_json=as_json)
        works = all(server.state in ("ready", "off") for server in servers)
    finally:
        await engine.close()
    return exit_codes.DONE if works else exit_codes.FAILED


def _print_servers(servers: list[ManagedServer], *, as_json: bool) -> None:
    if not (servers or as_json):
        print(_NO_SERVERS)
    width = max((len(server.name) for server in servers), default=0)
    for server in servers:
        if as_json:
            facts = {"name": server.name, "state": server.state, "problem": server.problem}
            lists = {
                "tools": [tool["name"] for tool in server.tools],
                "resources": [resource["uri"] for resource in server.resources],
                "prompts": [prompt["name"] for prompt in server.prompts],
            }
            print(json.dumps(facts | lists))
        else:
            print(printable(f"{server.name:<{width}}  {server.describe()}"))


def _account(launch: Launch, name: str) -> "Account":
    loaded = load_settings(launch, find_root(launch.cwd.resolve()))
    servers = loaded.settings.mcp
    if name not in servers:
        hint = suggestion(name, servers, "pilothouse mcp list shows them.")
        raise UserError(" ".join([f"There is no MCP server {name!r}.", hint, *loaded.warnings]))
    server = expand_settings(servers[name], launch.environ)
    if problem := why_no_sign_in(server):
        raise UserError(f"{name} {problem}")
    from pilothouse.core.mcp.oauth import Account  # Late: it loads the SDK.

    folder = Home.find(launch.environ).sign_ins
    return Account(server, folder, http_clients(launch, loaded.settings))


async def _sign_in(account: "Account", environ: Mapping[str, str]) -> None:
    async with account.signing_in() as pending:
        has_browser = open_in_browser(pending.start_url, environ)
        lead = "Sign in on this page, which is opening" if has_browser else "Open this page"
        print_to_stderr(f"{lead} in your browser:\n\n{pending.url}\n\n{_ELSEWHERE}")
        reading = asyncio.Task(_take_pasted_addresses(pending))
        try:
            await pending.finished
        finally:
            reading.cancel()


async def _take_pasted_addresses(pending: "PendingSignIn") -> None:
    """It uses no thread, which would keep the program waiting for a line after the sign-in."""
    lines = asyncio.StreamReader()
    loop = asyncio.get_running_loop()

    def read_some() -> None:
        data = b""
        with suppress(OSError):
            data = os.read(0, _CHUNK_BYTES)
        lines.feed_data(data)
        if not data:
            loop.remove_reader(0)
            lines.feed_eof()

    with suppress(OSError, ValueError):  # There may be no stdin to wait on.
        loop.add_reader(0, read_some)
        try:
            async for line in lines:
                address = line.decode(errors="replace").strip()
                if address and not await pending.take_pasted(address):
                    print_to_stderr(WRONG_ADDRESS)
        finally:
            loop.remove_reader(0)

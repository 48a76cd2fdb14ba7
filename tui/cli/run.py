"""`pilothouse run`: one turn, with no screen and nobody to ask."""

import argparse
import asyncio
import select
import signal
import sys
import time
from collections.abc import Mapping
from dataclasses import replace

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.errors import UserError
from pilothouse.core.client.remote import RemoteConnection
from pilothouse.core.client.spawn import spawn_engine
from pilothouse.core.engine.dispatcher import LONGEST_MESSAGE
from pilothouse.core.engine.engine import Engine
from pilothouse.core.engine.model_choice import NO_MODEL
from pilothouse.core.host.server import SocketServer
from pilothouse.core.messages.types import Model
from pilothouse.core.protocol.commands import Command, Interrupt, RunWorkflow, SetGoal, Submit
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import launch_from
from pilothouse.tui.cli.printing import print_json, print_plain
from pilothouse.tui.cli.schedules import schedule_of


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    launch = launch_from(args, environ, attended=False)
    prompt = "\n\n".join(filter(None, [" ".join(args.prompt).strip(), _piped_input()]))
    if not prompt and not (launch.resume or launch.latest or launch.plan):
        raise UserError('There is no prompt. Give one: pilothouse run "fix the failing test"')
    return carry_out(args, launch, Submit(text=prompt))


def carry_out(
    args: argparse.Namespace, launch: Launch, work: Submit | RunWorkflow | SetGoal
) -> int:
    """In the foreground, in the background, or on a schedule."""
    command: Command = work
    if not isinstance(work, SetGoal) and (args.at or args.every):
        command = schedule_of(work, args.at, args.every)
    if args.detach or command is not work:
        options = {**launch.options, "offer_review": False}
        return asyncio.run(
            _detach(replace(launch, options=options, attended=True, detached=True), command)
        )
    return asyncio.run(run_headless(launch, command, as_json=args.json))


async def _detach(launch: Launch, command: Command) -> int:
    """Stays until the turn has begun, so that a fault in the options is still an exit code."""
    began, session = time.time(), ""
    remote = await RemoteConnection.open(launch, spawn_engine(launch))
    try:
        async for event in remote.events(past=False):
            if event.type == "ready" and not session:
                if event.model is None:
                    raise UserError(event.model_problem or NO_MODEL)
                session = event.session
                remote.send(command)
            elif event.type == "notice" and event.at >= began:
                if event.level == "error":
                    raise UserError(event.text)
                print_plain(event)
            elif event.type in ("turn_started", "scheduled"):
                print(session)
                return 0
        raise UserError("The engine ended before the run began. Try it without --detach.")
    finally:
        await remote.close()


def _piped_input() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if not select.select([sys.stdin], [], [], 3)[0]:
        print("Waiting for piped input. If there is none, add </dev/null.", file=sys.stderr)
    data = sys.stdin.buffer.read(LONGEST_MESSAGE + 1)
    if len(data) > LONGEST_MESSAGE:
        raise UserError(
            f"The piped input is over {LONGEST_MESSAGE:,} bytes. Save it and name the file instead."
        )
    if (decoded := decode_text(data)) is None:
        raise UserError("The piped input is not text. Save it, and name the file instead.")
    return decoded[0].strip()


async def run_headless(
    launch: Launch, command: Command, *, as_json: bool, model: Model | None = None
) -> int:
    engine, show = Engine(launch, model), print_json if as_json else print_plain
    server = SocketServer(engine, Home.find(launch.environ).sockets, owned=True)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, engine.send, Interrupt())
    submitted = started = False
    try:
        await server.listen()
        async for event in engine.events(past=False):
            if event.type == "ready" and not submitted:
                if event.model is None:
                    raise UserError(event.model_problem or NO_MODEL)
                engine.send(command)
                submitted = True
            elif event.type == "turn_started":
                started = True
            elif event.type == "notice" and event.level == "error" and not started:
                raise UserError(event.text)
            show(event)
            if event.type == "result":
                return exit_codes.BY_STATUS[event.status]
        return exit_codes.INTERRUPTED
    finally:
        await server.close()

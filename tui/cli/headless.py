"""Does the work of `run`, `goal` and `workflow run`, which have no screen."""

import argparse
import asyncio
import re
import signal
import sys
from collections.abc import AsyncIterator, Callable, Collection
from functools import partial

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import HOW_TO_SEND_ANYWAY, is_meant_as_command
from pilothouse.core.client.background import start_detached
from pilothouse.core.client.sending import send_when_ready
from pilothouse.core.engine.engine import Engine
from pilothouse.core.engine.model_choice import NO_MODEL
from pilothouse.core.host.server import SocketServer
from pilothouse.core.messages.types import Model
from pilothouse.core.protocol.commands import Command, Interrupt, RunWorkflow, SetGoal, Submit
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import Notice
from pilothouse.core.protocol.live import INTERRUPTED_EARLY
from pilothouse.core.protocol.worktrees import MAKING_WORKTREE
from pilothouse.core.session.presence import live_sessions
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.system.repository import find_root
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.printing import print_json, print_plain
from pilothouse.tui.cli.schedule_options import schedule_from


def start_work(
    args: argparse.Namespace,
    launch: Launch,
    work: Submit | RunWorkflow | SetGoal,
    follow: Callable[[Event], None] = print_plain,
) -> int:
    """Runs `work` on a schedule, in the background or in the foreground, as the options say.

    `follow` is given each event of a run in the foreground, unless `--json` prints them.
    """
    _warn_of_busy_tree(launch, follow)
    if launch.worktree and not launch.resumes and sys.stderr.isatty():
        print_plain(Notice(text=MAKING_WORKTREE))
    if not isinstance(work, SetGoal) and (args.at or args.every):
        return _run_detached(launch, schedule_from(work, args.at, args.every), work)
    if args.detach:
        return _run_detached(launch, work, work)
    return asyncio.run(run_headless(launch, work, as_json=args.json, print_for_people=follow))


def _warn_of_busy_tree(launch: Launch, show: Callable[[Event], None]) -> None:
    """Prints past the session, so that the warning stays out of the events that a script reads."""
    root = find_root(launch.cwd.resolve())
    if launch.worktree or launch.resumes or not (root / ".git").exists():
        return
    if others := live_sessions(Home.find(launch.environ), root):
        text = f"Session {others[0]} is working in this tree too. To work apart, add --worktree."
        show(Notice(text=text))


def _run_detached(launch: Launch, command: Command, work: Command) -> int:
    """`command` is `work` itself, or a schedule of it."""
    check = partial(_check_slash_command, work)
    session = asyncio.run(start_detached(launch, command, print_plain, check))
    print(session)
    return exit_codes.DONE


async def run_headless(
    launch: Launch,
    command: Command,
    *,
    as_json: bool,
    model: Model | None = None,
    print_for_people: Callable[[Event], None] = print_plain,
) -> int:
    """Runs one turn with the engine in this process, prints it, and returns the exit code."""
    print_event = print_json if as_json else print_for_people
    engine = Engine(launch, model)
    server = SocketServer(engine, Home.find(launch.environ).sockets, owned=True)
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(signal_number, engine.send, Interrupt())
    try:
        await server.listen()
        async for event in _send_and_follow(
            engine, command, print_plain if as_json else print_for_people
        ):
            print_event(event)
            if event.type == "result":
                return exit_codes.BY_STATUS[event.status]
        return exit_codes.INTERRUPTED
    except UserError as error:
        if str(error) != INTERRUPTED_EARLY:
            raise
        return exit_codes.INTERRUPTED
    finally:
        if launch.keep_jobs:
            engine.journal.watchers.append(_print_notice)
        await server.close()


def _print_notice(event: Event) -> None:
    """Kept jobs are named as the engine closes. That is on stderr, so the result stays last."""
    if event.type == "notice":
        print_plain(event)


def _check_slash_command(work: Command, custom_commands: Collection[str]) -> None:
    """The engine does not know the workbench's commands, and would send them to the model."""
    text = work.text if isinstance(work, Submit) else ""
    match = re.fullmatch(r"/([A-Za-z-]+)(\s.*)?", text, re.DOTALL)
    if not match or match[1].lower() in custom_commands:
        return
    from pilothouse.tui.commands.slash import COMMANDS  # Late, because it loads Textual.

    name = match[1].lower()
    arguments = match[2] or ""
    if name in COMMANDS or (arguments and is_meant_as_command(name, arguments, COMMANDS)):
        raise UserError(f"There is no command /{name} outside the workbench. {HOW_TO_SEND_ANYWAY}")
    if not is_meant_as_command(name, arguments, custom_commands):
        # A script may count on a command that this machine lacks.
        print_plain(Notice(text=f"There is no command /{name}, so this is sent as a message."))


async def _send_and_follow(
    engine: Engine, command: Command, show_notice: Callable[[Notice], None]
) -> AsyncIterator[Event]:
    """Yields the session's events. Raises `UserError` if the command cannot start its turn."""
    events = engine.events(past=False)
    has_begun = False
    async for event in send_when_ready(engine.send, events, command):
        # The command would fail for this too, but only after `ready` had been printed.
        if event.type == "ready" and event.model is None:
            raise UserError(event.model_problem or NO_MODEL)
        if event.type == "ready" and not has_begun:
            has_begun = True
            _check_slash_command(command, event.commands)
            for text in event.address_notices:
                show_notice(Notice(text=text))
        yield event
    async for event in events:
        yield event

"""`pilothouse workflow`."""

import argparse
import asyncio
from collections.abc import Mapping
from pathlib import Path

from pilothouse.core.base.errors import UserError
from pilothouse.core.client import sockets
from pilothouse.core.client.launching import (
    parse_workflow_inputs,
    workflow_launch,
    workflow_session,
)
from pilothouse.core.client.remote import RemoteConnection
from pilothouse.core.client.spawn import EngineSocket
from pilothouse.core.protocol.commands import RunWorkflow
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli.arguments import launch_from


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    from pilothouse.tui.cli.run import carry_out

    launch = launch_from(args, environ, attended=False)
    file = Path(args.file).resolve()
    inputs = parse_workflow_inputs(args.input)
    work = RunWorkflow(file=str(file), inputs=inputs, add=args.verb == "add")
    if work.add:
        return asyncio.run(_add(launch, work))
    is_scheduled = bool(args.at or args.every)
    launch = workflow_launch(launch, file, fresh=args.fresh, scheduled=is_scheduled)
    return carry_out(args, launch, work)


async def _add(launch: Launch, work: RunWorkflow) -> int:
    home = Home.find(launch.environ)
    session = workflow_session(launch)
    if not session or not (connection := sockets.connect(home.sockets, session)):
        raise UserError("No workflow is running here. Name its session with --resume ID.")
    remote, live = await RemoteConnection.open(launch, EngineSocket(connection, None)), False
    try:
        async for event in remote.events(past=False):
            if live and event.type == "notice" and event.level == "error":
                raise UserError(event.text)
            if live and event.type == "steps_added":
                print(f"Added {', '.join(step.id for step in event.steps)}.")
                return 0
            if not live and event.type == "ready":
                live = True
                remote.send(work)
        raise UserError("The workflow has just ended. Put the steps in its file and run it again.")
    finally:
        await remote.close()

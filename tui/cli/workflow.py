"""`pilothouse workflow`."""

import argparse
import asyncio
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pilothouse.core.base.errors import UserError
from pilothouse.core.client import sockets
from pilothouse.core.client.remote import RemoteConnection
from pilothouse.core.client.spawn import EngineSocket
from pilothouse.core.protocol.commands import RunWorkflow
from pilothouse.core.session.agents_state import WorkflowState
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.store import header_of, named_log, newest_first
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli.arguments import launch_from


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    from pilothouse.tui.cli.run import carry_out

    launch, path = launch_from(args, environ, attended=False), str(Path(args.file).resolve())
    work = RunWorkflow(file=path, inputs=inputs_from(args.input), add=args.verb == "add")
    if work.add:
        return asyncio.run(_add(launch, work))
    anew = launch.resumes or args.fresh or args.at or args.every
    if not anew and (log := _last_run(launch, path)) and _is_unfinished(log):
        launch = replace(launch, resume=log.parent.name)
    return carry_out(args, launch, work)


def inputs_from(given: list[str]) -> dict[str, str]:
    if odd := [text for text in given if "=" not in text]:
        raise UserError(f"{odd[0]!r} is no input. Write it like NAME=VALUE.")
    return dict(text.split("=", 1) for text in given)


def _last_run(launch: Launch, path: str | None) -> Path | None:
    """The latest session in this folder that began with that workflow, or with any."""
    for log in newest_first(Home.find(launch.environ).sessions):
        if header_of(log).get("cwd") == str(launch.cwd.resolve()):
            opening = islice(stored_entries(log), 40)
            if any(entry.type == "steps_added" and path in (None, entry.file) for entry in opening):
                return log
    return None


def _is_unfinished(log: Path) -> bool:
    workflow = WorkflowState()
    for entry in stored_entries(log):
        workflow.apply(entry)
    return workflow.unfinished_file is not None


async def _add(launch: Launch, work: RunWorkflow) -> int:
    home = Home.find(launch.environ)
    log = named_log(home.sessions, launch.resume) if launch.resume else _last_run(launch, None)
    if not log or not (connection := sockets.connect(home.sockets, log.parent.name)):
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

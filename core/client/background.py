"""Hands work to an engine in another process, and leaves once the engine has taken it."""

import time
from collections.abc import Callable, Collection
from dataclasses import replace

from pilothouse.core.base.errors import UserError
from pilothouse.core.client import sockets
from pilothouse.core.client.launching import workflow_session
from pilothouse.core.client.old_engines import AnswerAdapter
from pilothouse.core.client.remote import RemoteConnection
from pilothouse.core.client.sending import send_when_ready
from pilothouse.core.client.spawn import EngineSocket, spawn_engine
from pilothouse.core.protocol.commands import Command, RunWorkflow, Schedule
from pilothouse.core.protocol.entries import Notice
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch

_CommandsCheck = Callable[[Collection[str]], None]
"""Is given the names of the session's custom commands, and raises `UserError` to back out."""


async def start_detached(
    launch: Launch,
    command: Command,
    show_notice: Callable[[Notice], None],
    check: _CommandsCheck | None = None,
) -> str:
    """Starts a run in the background, and returns its session's id.

    It returns only once the work has begun, so that a fault in the options is still a `UserError`.
    The run's questions wait until somebody attaches, but it does not stay up to offer a review.
    """
    options = {**launch.options, "offer_review": False}
    detached = replace(launch, options=options, attended=True, detached=True)
    if_ended = "The engine ended before the run began. Try it without --detach."
    return await _start_engine_with(detached, command, show_notice, if_ended, check)


async def send_or_start(
    launch: Launch, command: Command, show_notice: Callable[[Notice], None]
) -> None:
    """Gives `command` to the session that `launch` resumes. If it has ended, it runs detached."""
    engine_socket = sockets.connect(Home.find(launch.environ).sockets, launch.resume or "")
    if engine_socket is None:
        await start_detached(launch, command, show_notice)
        return
    remote = await RemoteConnection.open(launch, EngineSocket(engine_socket, None))
    try:
        async for _ in send_when_ready(remote.send, remote.events(past=False), command):
            pass
    finally:
        await remote.close()


async def restart_schedule(launch: Launch, schedule: Schedule) -> list[str]:
    """Starts an engine for the session that `launch` resumes, and waits until it has `schedule`.

    Returns its warnings, such as that the project's files are no longer trusted.
    """
    if_ended = f"The engine ended. Try: pilothouse schedules restart {launch.resume}"
    notices: list[Notice] = []
    await _start_engine_with(replace(launch, detached=True), schedule, notices.append, if_ended)
    return [notice.text for notice in notices if notice.level == "warning"]


async def add_workflow_steps(launch: Launch, command: RunWorkflow) -> list[str]:
    """Gives a running workflow the steps in the command's file, and returns their ids."""
    session = workflow_session(launch)
    home = Home.find(launch.environ)
    if not session or not (engine_socket := sockets.connect(home.sockets, session)):
        raise UserError("No workflow is running here. Name its session with --resume ID.")

    if_ended = "The workflow has just ended. Put the steps in its file and run it again."
    step_ids: list[str] = []
    remote = await RemoteConnection.open(launch, EngineSocket(engine_socket, None))
    try:
        # We did not start this engine, so it may be of an older release.
        adapter = AnswerAdapter(remote, success_event="steps_added")
        events = adapter.events()
        async for event in send_when_ready(adapter.send, events, command, if_ended=if_ended):
            # Commands are handled one at a time, so the last steps before the answer are ours.
            if event.type == "steps_added":
                step_ids = [step.id for step in event.steps]
    finally:
        await remote.close()
    return step_ids


async def _start_engine_with(
    launch: Launch,
    command: Command,
    show_notice: Callable[[Notice], None],
    if_ended: str,
    check: _CommandsCheck | None = None,
) -> str:
    """Spawns an engine and has it take `command`. Returns the session's id."""
    started_at = time.time()
    session = ""
    remote = await RemoteConnection.open(launch, spawn_engine(launch))
    try:
        events = remote.events(past=False)
        async for event in send_when_ready(remote.send, events, command, if_ended=if_ended):
            if event.type == "ready" and not session:
                session = event.session
                if check:
                    check(event.commands)
                for text in event.address_notices:
                    show_notice(Notice(text=text))
            # A session that is resumed sends its old notices too.
            elif event.type == "notice" and event.at >= started_at:
                show_notice(event)
    finally:
        await remote.close()
    return session

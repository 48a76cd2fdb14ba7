"""Serves one editor, until it hangs up or a signal ends us."""

import asyncio
import os
import signal
from typing import Final, cast

import acp

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.editors.agent import EditorAgent

_READ_BUFFER: Final = 1 << 24


async def serve(launch: Launch, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Every session has been stopped and saved by the time this returns."""
    agent = EditorAgent(launch)
    try:
        # The SDK's `Agent` lists every method, but it serves an object that has only some.
        await acp.run_agent(cast(acp.Agent, agent), writer, reader, observers=[agent.observe])
    finally:
        await uncancellable(agent.close_all())


async def serve_stdio(launch: Launch) -> None:
    try:
        reader, writer = await acp.stdio_streams(_READ_BUFFER)
    except (OSError, ValueError):
        raise UserError(
            "acp needs pipes for its input and output. Have an editor start it."
        ) from None
    # The protocol now has copies of its own, so no stray print or child process can get into it.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    serving = asyncio.current_task()
    assert serving is not None
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(signal_number, serving.cancel)
    await serve(launch, reader, writer)

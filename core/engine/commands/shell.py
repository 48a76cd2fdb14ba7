"""Runs a command that the person typed after `!`."""

import time
from contextlib import closing

from pilothouse.core.base.text import clean
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import Note, ShellFinished, ShellStarted
from pilothouse.core.protocol.live import Output
from pilothouse.core.system.processes import ExitStatus


async def run_own_command(runtime: Runtime, command: str) -> None:
    """No checkpoint is taken around it, so what it changes is never undone as the agent's."""
    journal, workspace = runtime.journal, runtime.workspace
    id = journal.record(ShellStarted(command=command)).id
    capture = workspace.shell.capture(
        lambda text: journal.publish(Output(source=f"shell {id}", text=text))
    )
    began, ending = time.monotonic(), ExitStatus(None, "was interrupted")
    try:
        with closing(capture):
            ending = await workspace.run(command, None, capture.feed, None)
    finally:
        ok, seconds = ending.code == 0, round(time.monotonic() - began, 3)
        output = capture.text() if ok else f"{capture.text()}\n[The command {ending.description}.]"
        output = clean(output).lstrip("\n")
        journal.record(
            ShellFinished(shell=id, ok=ok, output=output, seconds=seconds, saved=capture.saved)
        )
        told = note("shell_ran", command=command, output=output)
        if runtime.state.in_turn:
            journal.queue_note(told)
        else:
            journal.record(Note(text=told))

"""The person's dealings with shell commands: their own, after `!`, and the model's."""

import time
from contextlib import closing
from dataclasses import replace

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.checks.shown_tests import tests_shown
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.commands import RunShell, SendToBackground, SetOutputWidth
from pilothouse.core.protocol.entries import Note, ShellFinished, ShellStarted
from pilothouse.core.protocol.live import Output
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.capture import Capture
from pilothouse.core.system.console import Console
from pilothouse.core.system.processes import ExitStatus


def send_to_background(runtime: Runtime, command: SendToBackground) -> None:
    busy = {name: jobs for name, jobs in runtime.shared.pool.jobs.items() if jobs.any_in_foreground}
    if command.agent:
        if command.agent not in busy:
            raise UserError(f"No agent named {clean(command.agent)} is waiting for a command.")
        busy[command.agent].move_to_background()
    elif runtime.jobs.any_in_foreground:
        runtime.jobs.move_to_background()
    elif len(busy) == 1:
        _, jobs = busy.popitem()
        jobs.move_to_background()
    elif busy:
        raise UserError(f"Several agents run commands. Name one: /background {' or '.join(busy)}")
    else:
        raise UserError(
            "The model is not waiting for a command. One of your own never holds it up."
        )


def set_output_width(runtime: Runtime, command: SetOutputWidth) -> None:
    runtime.workspace.shell.window.resize(command.columns)


async def run_own_command(runtime: Runtime, command: RunShell) -> None:
    """No checkpoint is taken around it, so what it changes is never undone as the agent's."""
    journal = runtime.journal
    workspace = runtime.workspace.with_output_limit(runtime.window.output_limit)
    window = workspace.shell.window
    console = Console("display" if window.is_shown else "pipe", window)
    # The person means the paths that they type, even that of a worktree's origin.
    workspace = replace(workspace.with_console(console), origin=None)
    text = clean(command.command)
    id = journal.record_intent(ShellStarted(command=text), sync=True).id
    capture = workspace.shell.capture(
        lambda output: journal.publish(Output(source=f"shell {id}", text=output)), console.screen
    )
    began = time.monotonic()
    status = ExitStatus(None, "was interrupted")
    try:
        with closing(capture):
            status = await workspace.run(text, confinement=None, sink=capture.feed, timeout=None)
    finally:
        finished = _finished_entry(id, text, status, capture, time.monotonic() - began)
        journal.record(finished)
        _tell_model(journal, note("shell_ran", command=text, output=finished.output))


def _finished_entry(
    id: int, command: str, status: ExitStatus, capture: Capture, seconds: float
) -> ShellFinished:
    output = capture.text()
    if status.code != 0:
        output += f"\n[The command {status.description}.]"
    return ShellFinished(
        shell=id,
        ok=status.code == 0,
        output=clean(output).lstrip("\n"),
        seconds=round(seconds, 3),
        saved=capture.saved,
        tests=tests_shown(command, output),
    )


def _tell_model(journal: Journal, text: str) -> None:
    if journal.state.in_turn:
        journal.queue_note(text)  # A note may not come between a call and its result.
    else:
        journal.record(Note(text=text))

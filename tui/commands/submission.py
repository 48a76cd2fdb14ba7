"""Decides what text from the prompt is: a message, a shell command or a slash command."""

from typing import Final

from pilothouse.core.protocol.commands import DirectAgent, RunShell, Submit
from pilothouse.tui.ui import SessionUi

_LEAVING_COMMANDS: Final = ("/resume", "/board")
"""The person will want to find this session as it was, so these do not scroll it."""


def submit_text(ui: SessionUi, text: str, *, follow_up: bool) -> None:
    """With no text, it brings back the question that was set aside."""
    if not text:
        ui.bring_question_back()
        return
    if ui.watched_agent and not text.startswith(("/", "!")):
        _send_to_agent(ui, ui.watched_agent, text)
        return

    if text.lower().partition(" ")[0] not in _LEAVING_COMMANDS:
        _show_latest(ui)
    if text.startswith("!") and text[1:].strip():
        ui.send(RunShell(command=text[1:].strip()))
    elif text.startswith("/"):
        _submit_slash_command(ui, text, follow_up=follow_up)
    else:
        ui.send(Submit(text=text, follow_up=follow_up))


def _show_latest(ui: SessionUi) -> None:
    ui.transcript.jump(None)
    ui.layout.unzoom()


def _send_to_agent(ui: SessionUi, agent: str, text: str) -> None:
    is_at_work = ui.view is not None and agent in ui.view.agents.unfinished
    ui.send(DirectAgent(agent=agent, action="steer" if is_at_work else "resume", text=text))


def _submit_slash_command(ui: SessionUi, text: str, *, follow_up: bool) -> None:
    # The slash commands import much that a plain message does not need.
    from pilothouse.tui.commands.slash import is_custom_command, run_slash_command

    if follow_up and is_custom_command(ui, text):
        ui.send(Submit(text=text, follow_up=True))
    elif not run_slash_command(ui, text):
        ui.prompt.restore(text)
        _show_latest(ui)

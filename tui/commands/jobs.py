"""The slash command that sends a running command to the background."""

from typing import Final

from pilothouse.core.protocol.commands import SendToBackground
from pilothouse.tui.commands.base import SlashCommand
from pilothouse.tui.ui import SessionUi


def _background(ui: SessionUi, text: str) -> None:
    ui.send(SendToBackground(agent=text.strip() or ui.watched_agent or ""))


COMMANDS: Final = {
    "background": SlashCommand("[AGENT]", "Let the running command go on as a job", _background),
}

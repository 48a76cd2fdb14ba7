"""The slash command that cuts short the wait for a provider."""

from typing import Final

from pilothouse.core.protocol.retrying import RetryNow
from pilothouse.tui.commands.base import SlashCommand
from pilothouse.tui.ui import SessionUi


def _retry(ui: SessionUi, _: str) -> None:
    ui.send(RetryNow())


COMMANDS: Final = {
    "retry": SlashCommand("", "Send a failed request again now, and not after its wait", _retry),
}

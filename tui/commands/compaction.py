"""The slash command that summarises the conversation."""

import re
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import Compact
from pilothouse.tui.commands.base import SlashCommand
from pilothouse.tui.ui import SessionUi


def _compact(ui: SessionUi, text: str) -> None:
    keep = re.search(r"(?<!\S)keep:(?P<turns>\S*)", text)
    if keep is None:
        ui.send(Compact(focus=text.strip()))
        return
    if not re.fullmatch(r"[0-9]{1,6}", keep["turns"]):
        raise UserError("Give the number of turns to keep, as in /compact keep:2")
    focus = text.replace(keep[0], "", 1)
    ui.send(Compact(focus=focus.strip(), keep=int(keep["turns"])))


COMMANDS: Final = {
    "compact": SlashCommand("[keep:N] [FOCUS]", "Summarise all but the last N turns", _compact),
}

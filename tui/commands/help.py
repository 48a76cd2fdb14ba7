"""Help, made from the commands and the bindings themselves."""

from collections.abc import Iterable, Mapping

from rich.segment import Segment
from textual.binding import Binding, BindingType

from pilothouse.tui.render.blocks import Block, Drawn
from pilothouse.tui.render.lines import BLANK, Line, wrap
from pilothouse.tui.render.palette import Palette


def help_block(commands: Mapping[str, str], bindings: Iterable[BindingType]) -> Block:
    keys = {
        _key_name(binding.key): binding.description
        for binding in bindings
        if isinstance(binding, Binding) and binding.description
    }

    def draw(width: int, palette: Palette) -> list[Line]:
        column = min(max(map(len, commands)) + 2, width // 2)
        lines: list[Line] = []
        for title, rows in (("Commands", commands), ("Keys", keys)):
            lines += [BLANK, [Segment(title, palette.strong)]]
            for name, purpose in rows.items():
                label = Segment(name.ljust(column), palette.code)
                lines += wrap([Segment(purpose, palette.text)], width, [label])
        return lines

    return Drawn(draw)


def _key_name(keys: str) -> str:
    name = keys.partition(",")[0].title()
    return name.replace("Escape", "Esc").replace("Pageup", "PgUp").replace("Pagedown", "PgDn")

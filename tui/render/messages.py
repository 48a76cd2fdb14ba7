"""The transcript's blocks of words."""

from typing import TYPE_CHECKING, Final, Literal

from rich.segment import Segment

from pilothouse.core.base.text import counted
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block
from pilothouse.tui.render.lines import BLANK, Chrome, Line, fit, indented, shaded, span, wrap
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.entries import Compacted
    from pilothouse.tui.render.streaming import MarkdownStream

Tone = Literal["muted", "success", "warning", "error", "accent"]
_MASKED: Final = "The model sees a line for each, and can recall the rest."
_FOLDED_MESSAGE: Final = 30
_REDRAWN_WHOLE: Final = 20_000
"""A reply up to this long is drawn afresh when it ends, which evens out its tables."""


def more_lines(count: int, palette: Palette) -> Line:
    return [Chrome(f"… {counted(count, 'more line')}", palette.muted)]


class Said(Block):
    """A message from the person."""

    def __init__(self, text: str) -> None:
        self._text = text

    def words(self, palette: Palette) -> str:
        return self._text

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        rows = self._text.split("\n")
        hidden = 0 if expanded else max(0, len(rows) - _FOLDED_MESSAGE)
        text = span("\n".join(rows[: len(rows) - hidden]), palette.strong)
        lines = wrap([text], width, [Chrome("› ", palette.heading)])
        lines += indented([more_lines(hidden, palette)], 2) if hidden else []
        return [BLANK, *(shaded(line, width, palette.on_surface) for line in lines)]


class Growing(Block):
    def __init__(self, text: str = "", *, finished: bool = False) -> None:
        self._pieces, self.finished = [text], finished

    @property
    def text(self) -> str:
        self._pieces[:] = ["".join(self._pieces)]
        return self._pieces[0]

    def words(self, palette: Palette) -> str:
        return self.text

    def add(self, text: str) -> None:
        self._pieces.append(text)
        self.changed()

    def finish(self) -> None:
        self.finished = True
        self.changed()


class Reply(Growing):
    _stream: "MarkdownStream | None" = None

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        # The parser takes 50 ms to load, which the first frame need not wait for.
        from pilothouse.tui.render.streaming import MarkdownStream

        text, stream = self.text.replace("\r\n", "\n").replace("\r", "␍"), self._stream
        fresh = self.finished and len(text) <= _REDRAWN_WHOLE
        if fresh or stream is None or (stream.width, stream.palette) != (width, palette):
            stream = MarkdownStream(width, palette)
        self._stream = None if self.finished else stream
        lines = stream.lines(text)
        return [BLANK, *lines] if lines else []


class Thought(Growing):
    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        if not (text := self.text.strip()):
            return []
        if expanded:
            title = [Segment("▾ Thinking", palette.muted)]
            return [BLANK, title, *indented(wrap([span(text, palette.aside)], width - 2), 2)]
        room = max(1, width - 12)
        glimpse = " ".join((text[: room + 2] if self.finished else text[-room:]).split())
        line = [Segment("▸ Thinking  ", palette.muted), span(glimpse, palette.aside)]
        return [BLANK, fit(line, width)]


class Remark(Block):
    """A line from Pilothouse itself."""

    def __init__(self, glyph: str, text: str, tone: Tone) -> None:
        self._glyph, self._text, self._tone = glyph, text, tone

    def words(self, palette: Palette) -> str:
        return self._text

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        style = getattr(palette, self._tone)
        return [BLANK, *wrap([span(self._text, style)], width, [Segment(f"{self._glyph} ", style)])]


class Compaction(Block):
    def __init__(self, entry: "Compacted") -> None:
        self._entry = entry

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        before, after = map(figures.tokens, (self._entry.tokens_before, self._entry.tokens_after))
        masked = counted(len(self._entry.masked), "old output")
        what = f"{masked.capitalize()} masked" if self._entry.masked else "Context compacted"
        label = f"{'▾' if expanded else '▸'} {what}: {before} → {after} tokens "
        rule = Segment("─" * max(0, width - len(label)), palette.rule)
        lines = [BLANK, fit([Segment(label, palette.accent), rule], width)]
        if expanded:
            summary = self._entry.summary.removeprefix("<pilothouse>").removesuffix("</pilothouse>")
            lines += indented(wrap([span(summary.strip() or _MASKED, palette.muted)], width - 2), 2)
        return lines

"""The transcript's blocks of prose: messages, replies, thinking, notices and compactions."""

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
"""The name of one of the palette's styles."""
INDENT: Final = 2
"""The width of a glyph and its space, by which a block's details are set in."""

_MASKING_EXPLAINED: Final = "The model sees a line for each, and can recall the rest."
_FOLDED_THINKING_LABEL: Final = "▸ Thinking  "
_FOLDED_MESSAGE_ROWS: Final = 30
_LONGEST_REDRAWN_REPLY: Final = 20_000
"""A reply up to this long is drawn again whole when it ends, which evens out its tables."""


def more_lines(count: int, palette: Palette) -> Line:
    """Draws the line that stands in for what is folded away."""
    return [Chrome(f"… {counted(count, 'more line')}", palette.muted)]


class UserMessageBlock(Block):
    """A message from the user."""

    def __init__(self, text: str) -> None:
        self._text = text

    def plain_text(self, palette: Palette) -> str:
        return self._text

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        rows = self._text.split("\n")
        visible = rows if expanded else rows[:_FOLDED_MESSAGE_ROWS]
        text = span("\n".join(visible), palette.strong)
        lines = wrap([text], width, [Chrome("› ", palette.heading)])
        if len(visible) < len(rows):
            lines += indented([more_lines(len(rows) - len(visible), palette)], INDENT)
        return [BLANK, *(shaded(line, width, palette.on_surface) for line in lines)]


class StreamingBlock(Block):
    """A block whose text the model streams in pieces."""

    def __init__(self, text: str = "", *, finished: bool = False) -> None:
        self._pieces = [text]
        self.finished = finished

    @property
    def text(self) -> str:
        # Joining only on demand keeps `add` from copying the whole text for every piece.
        text = "".join(self._pieces)
        self._pieces = [text]
        return text

    def plain_text(self, palette: Palette) -> str:
        return self.text

    def add(self, text: str) -> None:
        self._pieces.append(text)
        self.changed()

    def finish(self) -> None:
        self.finished = True
        self.changed()


class ReplyBlock(StreamingBlock):
    """The model's reply, drawn as Markdown."""

    _stream: "MarkdownStream | None" = None
    """Holds the lines drawn so far, while more text may come."""

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        # The parser takes 50 ms to load, which the first frame need not wait for.
        from pilothouse.tui.render.streaming import MarkdownStream

        text = self.text.replace("\r\n", "\n").replace("\r", "␍")
        stream = self._stream
        redraw_whole = self.finished and len(text) <= _LONGEST_REDRAWN_REPLY
        if redraw_whole or stream is None or (stream.width, stream.palette) != (width, palette):
            stream = MarkdownStream(width, palette)
        self._stream = None if self.finished else stream
        lines = stream.lines(text)
        return [BLANK, *lines] if lines else []


class ThinkingBlock(StreamingBlock):
    """The model's thinking. Folded, it shows the latest words while it grows, then the first."""

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        text = self.text.strip()
        if not text:
            return []
        if expanded:
            title = [Segment("▾ Thinking", palette.muted)]
            body = wrap([span(text, palette.aside)], width - INDENT)
            return [BLANK, title, *indented(body, INDENT)]
        room = max(1, width - len(_FOLDED_THINKING_LABEL))
        # Taking a little more than fits makes `fit` end the line with an ellipsis.
        excerpt = text[: room + 2] if self.finished else text[-room:]
        preview = span(" ".join(excerpt.split()), palette.aside)
        return [BLANK, fit([Segment(_FOLDED_THINKING_LABEL, palette.muted), preview], width)]


class Remark(Block):
    """A short passage from Pilothouse itself, after a glyph."""

    def __init__(self, glyph: str, text: str, tone: Tone) -> None:
        self._glyph = glyph
        self._text = text
        self._tone = tone

    def as_line(self) -> str:
        """Returns it for a client that has no screen of ours."""
        return f"{self._glyph} {self._text}"

    def plain_text(self, palette: Palette) -> str:
        return self._text

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        style = palette.named(self._tone)
        prefix = Segment(f"{self._glyph} ", style)
        return [BLANK, *wrap([span(self._text, style)], width, [prefix])]


class Compaction(Block):
    """A rule across the transcript where the context was compacted. It opens to the summary."""

    def __init__(self, entry: "Compacted") -> None:
        self._entry = entry

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        arrow = "▾" if expanded else "▸"
        label = f"{arrow} {self._title()} "
        rule = Segment("─" * max(0, width - len(label)), palette.rule)
        lines = [BLANK, fit([Segment(label, palette.accent), rule], width)]
        if expanded:
            body = wrap([span(self._summary(), palette.muted)], width - INDENT)
            lines += indented(body, INDENT)
        return lines

    def _title(self) -> str:
        entry = self._entry
        if entry.masked:
            action = f"{counted(len(entry.masked), 'old output')} masked"
        else:
            action = "Context compacted"
        before = figures.tokens(entry.tokens_before)
        after = figures.tokens(entry.tokens_after)
        return f"{action}: {before} → {after} tokens"

    def _summary(self) -> str:
        # The tags tell the model who is speaking, and mean nothing to the user.
        summary = self._entry.summary.removeprefix("<pilothouse>").removesuffix("</pilothouse>")
        return summary.strip() or _MASKING_EXPLAINED

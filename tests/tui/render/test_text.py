"""Wrapping, Markdown, streaming and program output, drawn without a screen."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from pilothouse.themes.loader import load_theme, theme_names
from pilothouse.tui.render import streaming
from pilothouse.tui.render.lines import span, wrap
from pilothouse.tui.render.markdown import draw_markdown
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.streaming import MarkdownStream
from pilothouse.tui.render.terminal import OutputChunk

PALETTE = Palette(load_theme("dark"))
BLOCKS = st.sampled_from(
    [
        "Some *words* here",
        "Title\n===",
        "# Heading",
        "- a\n- b\n  - c",
        "1. one\n\n2. two",
        "> quoted\n> more",
        "```\ncode\n\n# not a heading\n```",
        "~~~py\n" + "x = 1\n\n" * 20 + "~~~",
        "    indented\n\n    code",
        "---",
    ]
)


def plain(lines):
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


@given(st.lists(st.text("ab 語🙂\n", max_size=20), max_size=5), st.integers(2, 30), st.booleans())
def test_wrapping_fits_the_cells_and_loses_nothing(texts, width, words):
    lines = plain(wrap(map(span, texts), width, words=words))
    assert all(cell_len(line) <= width for line in lines)
    assert "".join("".join(lines).split()) == "".join("".join(texts).split())


@given(st.lists(st.tuples(BLOCKS, st.sampled_from(["\n", "\n\n"])), max_size=6), st.integers(1, 40))
def test_a_streamed_reply_ends_up_as_if_drawn_whole(blocks, step):
    text = "".join(block + gap for block, gap in blocks)
    stream = MarkdownStream(40, PALETTE)
    for end in range(0, len(text), step):
        stream.lines(text[:end])
    assert plain(stream.lines(text)) == plain(draw_markdown(text, 40, PALETTE))


@pytest.mark.parametrize(
    ("opening", "row"),
    [("", "Row N\n\n"), ("", "- row N\n"), ("```py\n", "row = N\n"), ("|a|\n|-|\n", "|row N|\n")],
)
def test_a_long_open_block_is_not_parsed_whole_for_each_new_line(monkeypatch, opening, row):
    sizes = []
    real_parse = streaming.parse

    def measured_parse(text):
        sizes.append(len(text))
        return real_parse(text)

    monkeypatch.setattr(streaming, "parse", measured_parse)
    text = opening
    stream = MarkdownStream(40, PALETTE)
    for number in range(200):
        text += row.replace("N", str(number))
        lines = stream.lines(text)
    assert max(sizes) < 300
    numbered_lines = [line for line in plain(lines) if "ow" in line]
    assert [int(line.split()[-1]) for line in numbered_lines] == list(range(200))


def test_what_markdown_would_hide_is_shown():
    text = "<div>x</div> [docs](http://a.example/b)\n\n[1]: a-source"
    shown = plain(draw_markdown(text, 60, PALETTE))
    assert shown == ["<div>x</div> docs (http://a.example/b)", "", "[1]: a-source"]


def test_output_keeps_colour_and_the_last_state_of_a_progress_bar():
    (line,) = OutputChunk("10%\r\x1b[31m99%\x1b[0m\x1b[1A ok\n").draw(40, PALETTE, expanded=False)
    assert plain([line]) == ["99% ok"]
    assert [part.text for part in line if part.text and part.style.color.number == 1] == ["99%"]


def luminance(colour):
    """Returns the relative luminance of `#rrggbb`, as WCAG defines it."""
    red, green, blue = (linear(byte / 255) for byte in bytes.fromhex(colour[1:]))
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def linear(channel):
    if channel <= 0.04045:
        return channel / 12.92
    return ((channel + 0.055) / 1.055) ** 2.4


def contrast(first_colour, second_colour):
    dim, bright = sorted([luminance(first_colour), luminance(second_colour)])
    return (bright + 0.05) / (dim + 0.05)


@pytest.mark.parametrize("name", sorted(set(theme_names()) - {"terminal"}))
def test_every_text_colour_is_readable_on_every_background(name):
    theme = load_theme(name)
    foregrounds = "text muted accent success warning error keyword string number name"
    for foreground in foregrounds.split():
        for background in ("background", "surface", "added", "removed"):
            ratio = contrast(getattr(theme, foreground), getattr(theme, background))
            assert ratio >= 4.4, (foreground, background)

"""What is written to the terminal without waiting for Textual's next frame."""

from hypothesis import given
from hypothesis import strategies as st
from textual.events import Key
from textual.widgets import Static

from pilothouse.tui.render.terminal import chunk_sized_pieces
from support.bench import eventually
from support.screen import with_a_puppet


def record_output(app, monkeypatch):
    """Returns a list that gets the text of each update of the terminal."""
    written = []

    def display(_screen, update):
        if update:
            written.append(update.render_segments(app.console))

    monkeypatch.setattr(app, "_display", display)
    return written


async def until_written(written, act):
    """Acts until that writes at once, which it does not while a layout is pending."""

    def is_written():
        written.clear()
        act()
        return written

    await eventually(is_written)


async def test_a_key_writes_the_prompt_s_row_at_once_and_nothing_else(bench, monkeypatch):
    async with with_a_puppet(bench) as (person, _):
        await person.press("a")
        written = record_output(person.pilot.app, monkeypatch)
        keyboard = person.ui.keyboard
        for _ in range(50):  # A pending layout leaves a key to Textual.
            await person.pilot.pause()
            written.clear()
            await keyboard.press(Key("ж", "ж"))
            if written:
                break
        (update,) = written
        left, top = person.ui.prompt.region.offset
        assert update.startswith(f"\x1b[{top + 1};{left + 1}H")
        assert "ж" in update
        assert update.count("H") == 1


async def test_the_panes_are_written_at_once_unless_something_covers_them(bench, monkeypatch):
    async with with_a_puppet(bench) as (person, _):
        app = person.pilot.app
        written = record_output(app, monkeypatch)

        def add_a_line():
            person.ui.transcript.clear()
            person.ui.layout.paint()
            person.ui.transcript.add_notice("News.")
            person.ui.layout.paint()

        await until_written(written, add_a_line)
        assert "News." in written[-1]

        cover = Static("A toast")
        cover.styles.position = "absolute"
        cover.styles.offset = (0, 5)
        await app.screen.mount(cover)
        await person.sees("A toast")
        written.clear()
        add_a_line()
        assert not written
        await person.sees("News.")


@given(st.lists(st.integers(0, 3000), max_size=8))
def test_a_burst_of_output_is_cut_only_at_line_ends(lengths):
    text = "\n".join("x" * length for length in lengths)
    *pieces, last = chunk_sized_pieces(text)
    assert "".join(pieces) + last == text
    assert all(piece.endswith("\n") for piece in pieces)


def test_a_burst_is_cut_into_pieces_unless_it_redraws_rows():
    burst = "line\n" * 2000
    assert len(list(chunk_sized_pieces(burst))) == 5
    assert len(list(chunk_sized_pieces(f"{burst}\x1b[2A"))) == 1

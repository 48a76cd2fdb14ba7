"""The prompt that shows before Textual has loaded, and the hand-over to the real one."""

import fcntl
import os
import random
import signal
import struct
import termios
import time

import pyte
import pytest

from pilothouse.themes.loader import load_theme
from pilothouse.tui.prompt.early_prompt import EarlyPrompt
from support.script import says
from support.terminal import Terminal

ENTER_SCREEN = b"\x1b[?1049h"
LEAVE_SCREEN = b"\x1b[?1049l"
MOST_KEYS = 300
LEFT = "\x1b[D"
HOOK = """
import os, sys, time
class Gate:
    def find_spec(self, name, *_):
        while name == "textual" and not os.path.exists({gate!r}):
            time.sleep(0.01)
        if name == "textual" and os.path.getsize({gate!r}):
            raise ImportError("Textual is broken")
sys.meta_path.insert(0, Gate())
"""


def paste(text):
    return f"\x1b[200~{text}\x1b[201~"


@pytest.fixture
def gate(bench, tmp_path):
    """Textual's import waits for this file, and fails unless it is empty."""
    gate = tmp_path / "gate"
    (tmp_path / "sitecustomize.py").write_text(HOOK.format(gate=str(gate)))
    bench.environ["PYTHONPATH"] = str(tmp_path)
    return gate


def looks(screen, rows):
    """Returns all that can be seen of these rows. A space has no colour of its own."""
    cells = (screen.buffer[row][column] for row in rows for column in range(screen.columns))
    return [(cell.bg, cell.reverse) if cell.data == " " else cell for cell in cells]


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("ab\x7f漢字\x7fé", "a漢é"),
        ("one\rtwo", "two"),
        ("one\\\rtwo", "one\ntwo"),
        ("one\x03two", "two"),
        ("a" + paste("b\r\nc") + "d", "ab\ncd"),
        (f"ab{LEFT}c", "ab"),
        ("a" + paste("line\r" * 20) + "b", "a"),
        ("a" + paste("\x1b]0;title\a"), "a"),
        ("/mod\rx", "/mod"),
    ],
)
def test_it_follows_plain_editing_however_it_is_cut_and_keeps_still_after_the_rest(typed, text):
    for pieces in ([typed], list(typed)):
        prompt = EarlyPrompt(load_theme("dark"), {})
        for piece in pieces:
            prompt.feed(piece)
        assert prompt.text == text


@pytest.mark.parametrize("size", [(1, 1), (2, 2), (4, 3), (5, 40)])
def test_it_draws_no_more_rows_than_the_smallest_screen_has(size):
    prompt = EarlyPrompt(load_theme("terminal"), {})
    assert len(prompt.draw(*size)) == size[1]
    prompt.feed("漢字 and more")
    assert len(prompt.draw(*size)) == size[1]


@pytest.mark.parametrize(
    ("variables", "typed", "row_count"),
    [
        ({}, "a 漢字 and " + "some more words " * 4 + paste("end\rlast"), 3),
        ({"NO_COLOR": "1"}, "last", 1),
        ({"COLORTERM": "truecolor", "PILOTHOUSE_THEME": "kelp"}, "word " * 100 + "last", 1),
    ],
    ids=["wrapped", "no colour", "scrolled"],
)
def test_what_is_typed_shows_before_textual_and_never_moves_or_blinks(
    bench, gate, variables, typed, row_count
):
    bench.environ.update(variables)
    columns, height = 60, 20
    rows = range(height - 1 - row_count, height - 1)
    with Terminal(bench, *bench.model_options, size=(90, 30)) as terminal:
        terminal.shows("Ask, or describe a change")
        terminal.screen.resize(height, columns)
        fcntl.ioctl(terminal.fd, termios.TIOCSWINSZ, struct.pack("4H", height, columns, 0, 0))
        terminal.type(typed)
        terminal.until(lambda: "last" in terminal.screen.display[-2])
        terminal.until(lambda: terminal.raw.endswith(b"\x1b[0m"))
        early_output = terminal.raw
        gate.touch()
        terminal.shows("Ready")

    screen = pyte.Screen(columns, height)
    stream = pyte.ByteStream(screen)
    stream.feed(early_output)

    def prompt_looks():
        for row in rows:
            screen.buffer[row].pop(columns - 1, None)  # A scroll bar may come here.
        return looks(screen, rows)

    early_looks = prompt_looks()
    for line in terminal.raw.removeprefix(early_output).splitlines(keepends=True):
        stream.feed(line)
        assert prompt_looks() == early_looks, "\n".join(screen.display)
    assert terminal.raw.count(ENTER_SCREEN) == 1


def test_keys_typed_across_the_hand_over_arrive_once_and_in_order(bench, gate):
    chance = random.Random(21)
    effects = {"a": "a", "é": "é", "漢": "漢", "bx\x7f": "b", paste("c\rd"): "c\nd"}
    effects[f"f{LEFT}e\x1b[C"] = "ef"
    bench.server.will(says("First."), says("Second."))
    with Terminal(bench, *bench.model_options) as terminal:
        terminal.shows("Ask, or describe a change")
        terminal.type("sent early")
        terminal.shows("sent early")
        terminal.type("\r")
        terminal.shows("Ask, or describe a change")
        terminal.type("漢")
        os.write(terminal.fd, "字".encode()[:1])
        terminal.shows("漢")
        os.write(terminal.fd, "字".encode()[1:])
        terminal.shows("漢字")
        gate.touch()
        expected = "漢字"
        for _ in range(MOST_KEYS):
            if "─" in terminal.text:
                break
            keys = chance.choice(list(effects))
            expected += effects[keys]
            terminal.type(keys)
            time.sleep(chance.random() / 100)
            terminal.read()
        terminal.shows("First.")
        terminal.shows("✓ Done")
        terminal.type("\r")
        terminal.shows("Second.")
    sent = [request.messages[-1].text for request in bench.server.requests]
    assert sent == ["sent early", expected]


def test_a_sequence_that_the_hand_over_cuts_in_two_and_an_early_ctrl_z_both_work(bench, gate):
    with Terminal(bench, *bench.model_options) as terminal:
        terminal.shows("Ask, or describe a change")
        terminal.type("kept \x1b[200~pas")
        terminal.shows("kept")
        gate.touch()
        terminal.shows("Ready")
        terminal.type("ted\x1b[201~")
        terminal.shows("kept pasted")
    gate.unlink()
    with Terminal(bench, *bench.model_options) as terminal:
        terminal.shows("Ask, or describe a change")
        terminal.type("again\x1a")
        terminal.shows("again")
        gate.touch()
        terminal.shows("no shell to go back to")
        terminal.shows("Ready")
        terminal.type("\x03\x03")
        assert terminal.exit_code() == 0
        assert_restored(terminal)


def assert_restored(terminal):
    usual = termios.ICANON | termios.ECHO | termios.ISIG
    assert termios.tcgetattr(terminal.fd)[3] & usual == usual
    assert terminal.raw.count(ENTER_SCREEN) == terminal.raw.count(LEAVE_SCREEN)


@pytest.mark.parametrize(("ending", "code"), [("import", 1), ("keys", 130), ("signal", 143)])
def test_an_end_before_textual_restores_the_terminal(bench, gate, ending, code):
    with Terminal(bench, *bench.model_options) as terminal:
        terminal.shows("Ask, or describe a change")
        terminal.type("my words")
        terminal.shows("my words")
        if ending == "import":
            gate.with_name("broken").write_text("broken")
            gate.with_name("broken").rename(gate)
        elif ending == "keys":
            terminal.type("\x03\x03\x03")
        else:
            terminal.process.send_signal(signal.SIGTERM)
        assert terminal.exit_code() == code
        assert_restored(terminal)
    printed = terminal.raw.rpartition(LEAVE_SCREEN)[2].decode()
    if ending == "import":
        assert "my words" in printed
        assert "Textual is broken" in printed
    assert "Traceback" not in printed

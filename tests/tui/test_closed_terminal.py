"""The workbench ends when its terminal has closed, and goes on while it has stalled or is lent."""

import os
import signal
import threading

import pytest

from pilothouse.tui.terminal.writer import TerminalWriter
from support.bench import PATIENCE
from support.terminal import Terminal

ENTER_ALTERNATE_SCREEN = b"\x1b[?1049h"


def test_writing_to_a_terminal_that_has_closed_does_not_block():
    def write_and_stop():
        for _ in range(100):
            writer.write("frame")
        writer.stop()

    far_end, near_end = os.openpty()
    with os.fdopen(near_end, "w") as file:
        writer = TerminalWriter(file)
        writer.start()
        os.close(far_end)
        app = threading.Thread(target=write_and_stop, daemon=True)
        app.start()
        app.join(PATIENCE)
        assert not app.is_alive()


@pytest.mark.parametrize("is_blocking", [True, False])
def test_a_terminal_that_has_stalled_blocks_no_write_and_then_gets_all_in_order(is_blocking):
    texts = ["é" * 200_000, "\x1b[?2026h", "frame", "\x1b[?2026l", "key"]
    expected = "".join(texts).encode()
    far_end, near_end = os.openpty()
    os.set_blocking(near_end, is_blocking)
    with os.fdopen(near_end, "w", encoding="utf-8") as file, os.fdopen(far_end, "rb") as terminal:
        writer = TerminalWriter(file)
        writer.start()
        for text in texts:
            writer.write(text)
        assert terminal.read(len(expected)) == expected
        writer.stop()


def test_a_sigcont_that_follows_no_suspension_does_not_start_the_screen_again(bench):
    with Terminal(bench, "board") as terminal:
        terminal.shows("There are no sessions")
        terminal.process.send_signal(signal.SIGCONT)
        terminal.type("\t")
        terminal.shows("all projects")
        assert terminal.raw.count(ENTER_ALTERNATE_SCREEN) == 1
        terminal.hang_up()


def test_after_the_editor_a_stray_byte_is_text_and_a_close_with_no_signal_ends_it(bench):
    bench.environ["EDITOR"] = "echo edited >"
    with Terminal(bench, *bench.model_options) as terminal:
        terminal.shows("Ready")
        terminal.type("\x07")
        terminal.shows("edited")
        os.write(terminal.fd, b"caf\xe9s")
        terminal.shows("caf\ufffds")
        terminal.close()
        assert terminal.process.wait(PATIENCE) == 0


def test_ctrl_c_while_the_editor_is_waited_for_does_not_end_the_workbench(bench):
    bench.environ["EDITOR"] = "kill -INT $PPID $$; :"  # The terminal signals both.
    with Terminal(bench, *bench.model_options) as terminal:
        terminal.shows("Ready")
        terminal.type("draft\x07")
        terminal.until(lambda: terminal.raw.count(ENTER_ALTERNATE_SCREEN) == 2)
        terminal.type("ed")
        terminal.shows("drafted")

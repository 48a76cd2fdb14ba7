"""The workbench ends when its terminal has closed."""

import errno
import signal
import threading

from textual.drivers._writer_thread import MAX_QUEUED_WRITES, WriterThread

from pilothouse.tui.terminal.internals import outlast_closed_terminal
from support.bench import PATIENCE
from support.terminal import Terminal

ENTER_ALTERNATE_SCREEN = b"\x1b[?1049h"


class ClosedTerminal:
    def write(self, _):
        raise OSError(errno.EIO, "Input/output error")

    def flush(self):
        pass


def test_writing_to_a_terminal_that_has_closed_does_not_block():
    def write_and_stop():
        for _ in range(MAX_QUEUED_WRITES * 3):
            writer.write("frame")
        writer.stop()

    outlast_closed_terminal()
    writer = WriterThread(ClosedTerminal())
    writer.start()
    app = threading.Thread(target=write_and_stop, daemon=True)
    app.start()
    app.join(PATIENCE)
    assert not app.is_alive()


def test_a_sigcont_that_follows_no_suspension_does_not_start_the_screen_again(bench):
    with Terminal(bench, "board") as terminal:
        terminal.shows("There are no sessions")
        terminal.process.send_signal(signal.SIGCONT)
        terminal.type("\t")
        terminal.shows("all projects")
        assert terminal.raw.count(ENTER_ALTERNATE_SCREEN) == 1
        terminal.hang_up()

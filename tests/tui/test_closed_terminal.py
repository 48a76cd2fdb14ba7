"""The workbench's output, once nothing is there to take it."""

import errno
import threading

from textual.drivers._writer_thread import MAX_QUEUED_WRITES, WriterThread

from pilothouse.tui.terminal.internals import outlast_closed_terminal
from support.bench import PATIENCE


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

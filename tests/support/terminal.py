"""The installed program in a real pty, read through a terminal emulator."""

import fcntl
import os
import select
import signal
import struct
import termios
import time

import pyte

from support.bench import PATIENCE

READ_BYTES = 65536
READ_SECONDS = 0.05


class Terminal:
    """Types into the program and reads its screen. The program is killed on leaving the `with`."""

    def __init__(self, bench, *argv, size=(120, 36)):
        columns, rows = size
        self.fd, program_fd = os.openpty()
        fcntl.ioctl(program_fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        bench.environ["TERM"] = "xterm-256color"
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), program_fd)
        self.process = bench.start(*argv, start_new_session=True, **streams)
        os.close(program_fd)
        self.screen = pyte.Screen(columns, rows)
        self.raw = b""
        self._text = None
        self._stream = pyte.ByteStream(self.screen)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        if self.fd is not None:
            os.close(self.fd)

    def close(self):
        """The program gets no signal, since this is not its controlling terminal."""
        os.close(self.fd)
        self.fd = None

    def hang_up(self):
        """Does what closing the terminal's window does."""
        self.close()
        self.process.send_signal(signal.SIGHUP)
        self.process.send_signal(signal.SIGCONT)
        self.process.wait(PATIENCE)

    @property
    def text(self):
        if self._text is None:
            self._text = "\n".join(self.screen.display)
        return self._text

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.text
            self.read()

    def shows(self, text):
        self.until(lambda: text in self.text)

    def exit_code(self):
        """Waits for the program to end, and reads the last of its output."""
        self.until(lambda: self.process.poll() is not None)
        while self.read():
            pass
        return self.process.returncode

    def read(self):
        try:
            readable, _, _ = select.select([self.fd], [], [], READ_SECONDS)
            data = os.read(self.fd, READ_BYTES) if readable else b""
        except OSError:  # Linux's way of saying that the other end has closed.
            data = b""
        if data:
            self.raw += data
            self._stream.feed(data)
            self._text = None
        return data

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


class Terminal:
    def __init__(self, bench, *argv, size=(120, 36)):
        self.fd, child = os.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        bench.environ["TERM"] = "xterm-256color"
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), child)
        self.process = bench.start(*argv, start_new_session=True, **streams)
        os.close(child)
        self.screen, self.raw = pyte.Screen(*size), b""
        self._stream = pyte.ByteStream(self.screen)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        if self.fd is not None:
            os.close(self.fd)

    def hang_up(self):
        os.close(self.fd)
        self.fd = None
        self.process.send_signal(signal.SIGHUP)
        self.process.wait(PATIENCE)

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.text
            self._read()

    def shows(self, text):
        self.until(lambda: text in self.text)

    def exit_code(self):
        self.until(lambda: self.process.poll() is not None)
        while self._read():
            pass
        return self.process.returncode

    def _read(self):
        try:
            data = os.read(self.fd, 65536) if select.select([self.fd], [], [], 0.05)[0] else b""
        except OSError:  # Linux's way of saying that the other end has closed.
            data = b""
        self.raw += data
        self._stream.feed(data)
        return data

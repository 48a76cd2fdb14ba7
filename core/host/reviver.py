"""Keeps a small process that starts the engine again if it dies while its run is left alone.

The reviver is a shell that waits on a pipe from the engine, in a session of its own.

1. It is started when the last client leaves an engine that has work. It stays if one comes back,
   so that the run keeps its own launch and does not get that client's.
2. It gets the launch for the next engine as one line, and again whenever that changes. The line
   has the session's variables, keys included. It is in no file and in no process's arguments.
3. When the work has ended, or the engine is told to stop, the engine ends it and waits for that.
4. If the pipe closes before that, the engine has died. The shell gives its last line to
   `restart.py`, and ends with that.

A reviver that cannot be started costs only a warning.
"""

import os
import subprocess
import sys
from contextlib import suppress
from typing import Final

from pilothouse.core.client.launching import revived_launch
from pilothouse.core.client.spawn import encode_whole_launch
from pilothouse.core.engine.engine import Engine
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.live import Ready
from pilothouse.core.session.reviver_lock import take_reviver_lock
from pilothouse.core.system.watchdog import MARK

# `printf` is built into the shell, so the line is the argument of no process.
_SCRIPT: Final = r"""
while IFS= read -r line; do launch=$line; done
[ -n "$launch" ] && printf '%s\n' "$launch" | "$@"
"""
_RESTART: Final = (sys.executable, "-P", "-m", "pilothouse.core.host.restart")
_PASSED_ON: Final = ("PYTHON", "LD_", "DYLD_", "LANG", "LC_", "HOME", MARK)
"""How the names start of the variables that Python needs, and of the mark of an outer command."""


class Reviver:
    """One engine's side of its reviver."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._journal = engine.journal
        self._shell: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        return self._shell is not None and self._shell.poll() is None

    def start(self) -> None:
        """Does nothing if it runs already."""
        if self.is_running:
            return
        self.end()
        try:
            self._shell = self._start_shell()
        except OSError as error:
            self._journal.notify_once(
                f"If the engine dies, nothing will start it again: {error.strerror}.", "warning"
            )
            return
        self._journal.watchers.append(self._follow_changes)
        self._send_launch(self._engine.ready())

    def end(self) -> None:
        if shell := self._shell:
            self._shell = None
            self._journal.watchers.remove(self._follow_changes)
            shell.kill()
            with suppress(OSError):
                shell.communicate()

    def _start_shell(self) -> subprocess.Popen[bytes]:
        environ = self._engine.launch.environ
        lock = take_reviver_lock(self._journal.folder)
        try:
            return subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT, "pilothouse-reviver", *_RESTART],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[lock],
                env={name: environ[name] for name in environ if name.startswith(_PASSED_ON)},
                cwd="/",
                start_new_session=True,
            )
        finally:
            os.close(lock)

    def _follow_changes(self, event: Event) -> None:
        if event.type == "ready":
            self._send_launch(event)

    def _send_launch(self, ready: Ready) -> None:
        if self._shell and self._shell.stdin:
            with suppress(OSError):  # Somebody has ended it.
                launch = revived_launch(self._engine.launch, ready)
                self._shell.stdin.write(encode_whole_launch(launch))
                self._shell.stdin.flush()

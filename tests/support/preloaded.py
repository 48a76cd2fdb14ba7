"""Starts the `pilothouse` program, or an engine, in a fork of a process that has imported it.

Imports are most of what a short command costs. The fork is a process of its own, with its own
folder, variables, streams, signals and exit code. A start whose variables Python itself would
read, such as `PYTHONPATH`, is an ordinary one from nothing.

The process that forks is asked on a socket. For each start it forks a reporter, which forks the
program, and sends back its process id and later its exit code.
"""

import atexit
import functools
import gc
import json
import os
import pkgutil
import re
import runpy
import select
import signal
import socket
import subprocess
import sys
import threading
import types
from importlib import import_module
from pathlib import Path

PROGRAM = str(Path(sys.executable).with_name("pilothouse"))
_ENGINE = [sys.executable, "-P", "-m", "pilothouse.core.host"]
_PACKAGES = ("agents", "checks", "client", "engine", "host", "loop", "protocol", "providers")
"""The parts of `pilothouse.core` that are loaded whole."""
# Not Textual, which reads variables that the program sets before importing it.
_MODULES = (
    "pilothouse.tui.cli.main",
    "pilothouse.tui.cli.run",
    "httpcore",
    "anyio._backends._asyncio",
    "ctypes",
    "rich.markdown",
    "rich.traceback",
)
_LOCALE = {"LANG": "C.UTF-8"}
_READ_AT_START = re.compile("LANG|LC_|LD_|PYTHON[A-Z]|TZ")
"""The variables that start like this matter before any of our code runs."""
_OPTIONS = {"stdin", "stdout", "stderr", "cwd", "env", "start_new_session", "text"}
_NUMBER_BYTES = 12
_MOST_DESCRIPTORS = 5
_inherited_control = []
"""In a fork of the program, the socket on which it can ask for an engine."""


def popen(argv, **options):
    """Does what `subprocess.Popen` does, with a fork if that comes to the same."""
    environ = options["env"]
    early = {name: environ[name] for name in environ if _READ_AT_START.match(name)}
    if early == _LOCALE and options.keys() <= _OPTIONS and os.path.isdir(options["cwd"]):  # noqa: PTH112
        return _Fork(argv, **options)
    return subprocess.Popen(argv, **options)


def subprocess_that_forks():
    """Returns a stand-in for the `subprocess` module, for the code that starts engines."""
    return types.SimpleNamespace(Popen=popen, DEVNULL=subprocess.DEVNULL)


class _Fork(subprocess.Popen):
    """Leaves the streams to `Popen`, and replaces only the start and the wait."""

    def __init__(self, argv, *, cwd, env, start_new_session=False, **streams):
        self._order = {"argv": argv, "cwd": cwd, "environ": env, "leads": start_new_session}
        self._reading = threading.Lock()
        super().__init__(argv, **streams)

    def _get_handles(self, *streams):
        self._handles = super()._get_handles(*streams)
        return self._handles

    def _execute_child(self, *_):
        stdin, _, _, stdout, _, stderr = self._handles
        streams = [own if fd == -1 else fd for own, fd in enumerate((stdin, stdout, stderr))]
        self._channel, theirs = socket.socketpair()
        with theirs:
            control = _control()
            socket.send_fds(control, [b"."], [*streams, theirs.fileno(), control.fileno()])
        self._close_pipe_fds(*self._handles)
        self._channel.sendall(json.dumps(dict(self._order), default=_as_json).encode() + b"\n")
        self.pid = self._read_number()

    def _read_number(self):
        return int(self._channel.recv(_NUMBER_BYTES, socket.MSG_WAITALL))

    def _wait_at_most(self, seconds):
        if self._reading.acquire(timeout=-1 if seconds is None else max(seconds, 0)):
            try:
                if self.returncode is None and _is_readable(self._channel, seconds):
                    self.returncode = self._read_number()
                    self._channel.close()
            finally:
                self._reading.release()
        return self.returncode

    def poll(self):
        return self._wait_at_most(0)

    def wait(self, timeout=None):
        if self._wait_at_most(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def __del__(self):
        if channel := getattr(self, "_channel", None):
            channel.close()


def _as_json(value):
    return str(value) if isinstance(value, os.PathLike) else dict(value)


def _is_readable(channel, seconds):
    poller = select.poll()
    poller.register(channel, select.POLLIN)
    return bool(poller.poll(None if seconds is None else max(seconds, 0) * 1000))


def _control():
    return _inherited_control[0] if _inherited_control else _start_server()


@functools.cache
def _start_server():
    """Starts the process that forks. It also ends when nobody has the returned socket open."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            cwd="/",
            env=_LOCALE,
        )
    atexit.register(process.wait)
    atexit.register(process.kill)
    atexit.register(ours.close)
    return ours


def _load():
    sys.modules["httpx._main"] = None  # As an engine's process does.
    for package in _PACKAGES:
        parent = import_module(f"pilothouse.core.{package}")
        for module in pkgutil.walk_packages(parent.__path__, f"{parent.__name__}."):
            if not module.name.endswith("__main__"):
                import_module(module.name)
    for name in _MODULES:
        import_module(name)
    import_module("pilothouse.core.client.spawn").subprocess = subprocess_that_forks()

    from pilothouse.core.protocol.base import Frozen
    from pilothouse.core.tools.base import Arguments
    from pilothouse.core.tools.schemas import schema_for_model

    for model in _subclasses(Frozen):
        model.model_rebuild()
    for arguments in _subclasses(Arguments):
        schema_for_model(arguments)


def _subclasses(base):
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _serve(control):
    """Returns only in a fork, with the descriptors that it was asked to run on."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(control, 1, _MOST_DESCRIPTORS)[1]:
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)
    sys.exit()


def _send_number(channel, number):
    channel.sendall(b"%*d" % (_NUMBER_BYTES, number))


def _report_on(pid, channel, descriptors):
    try:
        for descriptor in descriptors:
            os.close(descriptor)
        _, status = os.waitpid(pid, 0)
        _send_number(channel, os.waitstatus_to_exitcode(status))
    finally:
        os._exit(0)


def _take_streams(descriptors):
    """Makes the streams anew, since Python looks only once at whether each is a terminal."""
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
        os.close(descriptor)
    like_python = {"encoding": "utf-8", "errors": "surrogateescape", "closefd": False}
    sys.stdin = sys.__stdin__ = os.fdopen(0, newline="\n", **like_python)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", **like_python)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", **like_python)
    sys.stderr.reconfigure(errors="backslashreplace", line_buffering=True)


def _run(argv):
    if argv == _ENGINE:
        runpy.run_module(argv[-1], run_name="__main__")
        return 0
    sys.argv = argv
    return import_module("pilothouse.tui.cli.main").main()


def _exit(code):
    """Ends as Python does, short of taking every module apart, which would copy all their pages."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def _main():
    gc.disable()
    _load()
    gc.freeze()
    gc.enable()
    with socket.socket(fileno=int(sys.argv[1])) as listening:
        *streams, channel_descriptor, control = _serve(listening)
    with socket.socket(fileno=channel_descriptor) as channel, channel.makefile() as orders:
        order = json.loads(orders.readline())
        if pid := os.fork():
            _report_on(pid, channel, [*streams, control])
        if order["leads"]:
            os.setsid()
        _send_number(channel, os.getpid())

    os.set_inheritable(control, False)  # noqa: FBT003
    _inherited_control.append(socket.socket(fileno=control))
    _take_streams(streams)
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["environ"])
    _exit(_run(order["argv"]))


if __name__ == "__main__":
    _main()

"""Starts a program in a fork of a process that has done its imports: a forker.

A fork is a process of its own, with its own folder, variables, streams, signals and exit code.
A forker is a module of this package whose main part calls `serve`. It is started when it is first
needed, serves every worker of the test run, and ends with the run.

It is asked on a socket. For each start it forks a reporter, which forks the program, and sends
back its process id and later its exit code.

Run as a script, this file stands in for a fork, for code that can only be given a command.
"""

import atexit
import functools
import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

LOCALE = {"LANG": "C.UTF-8"}
"""A forker's own. No fork can change it."""
_FOLDER_VARIABLE = "PILOTHOUSE_TEST_FORKS"
_LIFELINE = "lifeline"
"""A named pipe that the run's first process holds open."""
_NUMBER_BYTES = 12
_STREAMS = 3


@functools.cache
def folder():
    """Returns the folder of the run's sockets. Workers that start after this call share it."""
    if inherited := os.environ.get(_FOLDER_VARIABLE):
        return Path(inherited)
    import shutil
    import tempfile

    # The usual place can be too long for a socket's address.
    made = Path(tempfile.mkdtemp(prefix="pilothouse-forks-", dir="/tmp"))
    atexit.register(shutil.rmtree, made, ignore_errors=True)
    os.mkfifo(made / _LIFELINE)
    os.open(made / _LIFELINE, os.O_RDWR)
    os.environ[_FOLDER_VARIABLE] = str(made)
    return made


def address_of(module):
    return str(folder() / module)


def start_forker(module):
    """Starts the module as a forker, unless some worker has. It can be asked at once."""
    address = Path(address_of(module))
    if address.exists():
        return
    draft = folder() / f"{os.getpid()}-{threading.get_ident()}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(draft))
        listener.listen()
        with suppress(FileExistsError):  # Another worker was first.
            address.hardlink_to(draft)
            subprocess.run(
                [sys.executable, "-m", module, str(listener.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
                cwd=Path(__file__).parents[1],
                env={**LOCALE, _FOLDER_VARIABLE: str(folder())},
                check=True,
            )
    draft.unlink()


def stand_in(module):
    """Returns the start of a command that hands its streams, folder and variables to a fork."""
    return [sys.executable, "-I", "-S", __file__, address_of(module)]


class Fork(subprocess.Popen):
    """Leaves the streams to `Popen`, and replaces only the start and the wait."""

    def __init__(self, address, argv, *, cwd, env, start_new_session=False, **streams):
        self._address = address
        self._order = {"argv": argv, "cwd": cwd, "environ": env, "leads": start_new_session}
        self._reading = threading.Lock()
        super().__init__(argv, **streams)

    def _get_handles(self, *streams):
        self._handles = super()._get_handles(*streams)
        return self._handles

    def _execute_child(self, *_):
        stdin, _, _, stdout, _, stderr = self._handles
        streams = [own if fd == -1 else fd for own, fd in enumerate((stdin, stdout, stderr))]
        self._channel = socket.socket(socket.AF_UNIX)
        self._channel.connect(self._address)
        socket.send_fds(self._channel, [b"."], streams)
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


def serve(load, run, *, ends_with_client=False):
    """Calls `load` once, and `run` in each fork. That takes an argv and returns an exit code."""
    if os.fork():  # It may outlive the worker that starts it.
        os._exit(0)
    del sys.path[0]  # Python put the tests' folder there.
    lifeline = os.open(folder() / _LIFELINE, os.O_RDONLY | os.O_NONBLOCK)
    gc.disable()
    load()
    gc.freeze()
    gc.enable()
    with socket.socket(fileno=int(sys.argv[1])) as listener:
        channel = _fork_for_each_client(listener, lifeline)
    os.close(lifeline)

    streams = socket.recv_fds(channel, 1, _STREAMS)[1]
    with channel.makefile() as orders:
        order = json.loads(orders.readline())
    if pid := os.fork():
        _report_on(pid, channel, streams)
    if order["leads"]:
        os.setsid()
    _send_number(channel, os.getpid())
    if ends_with_client:
        threading.Thread(target=_end_at_hang_up, args=[channel], daemon=True).start()
    else:
        channel.close()

    _take_streams(streams)
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["environ"])
    sys.argv = order["argv"]
    _exit(run(order["argv"]))


def _fork_for_each_client(listener, lifeline):
    """Returns only in a fork, with the channel to its client."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while lifeline not in select.select([listener, lifeline], [], [])[0]:
        channel, _ = listener.accept()
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return channel
        channel.close()
    os._exit(0)


def _end_at_hang_up(channel):
    with suppress(ConnectionError):
        channel.recv(1)
    os._exit(0)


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


def _exit(code):
    """Ends as Python does, short of taking every module apart, which would copy all their pages."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    sys.exit(Fork(sys.argv[1], sys.argv[2:], cwd=Path.cwd(), env=os.environ).wait())

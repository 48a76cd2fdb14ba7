"""Runs the `pilothouse` program in a fork of a process that has imported it already.

Imports are most of what a short command costs. The fork is a process of its own, with its own
folder, variables, pipes and exit code. `Bench.start` and the terminal tests start from nothing.
"""

import atexit
import functools
import gc
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module

_MODULES = (
    "pilothouse.core.engine.engine",
    "pilothouse.tui.cli.main",
    "pilothouse.tui.cli.run",
    "httpcore",
    "anyio._backends._asyncio",
)
_LOCALE = {"LANG": "C.UTF-8"}
_READ_AT_START = re.compile("LANG|LC_|LD_|PYTHON[A-Z]|TZ")
"""The variables that start like this matter before any of our code runs."""
_sending = threading.Lock()


def can_run(environ):
    return {name: environ[name] for name in environ if _READ_AT_START.match(name)} == _LOCALE


def run(argv, *, cwd, environ, piped, timeout):
    """Returns the exit code, the output and the error output."""
    their_stdin, stdin = os.pipe()
    stdout, their_stdout = os.pipe()
    stderr, their_stderr = os.pipe()
    channel, their_channel = socket.socketpair()
    theirs = [their_stdin, their_stdout, their_stderr, their_channel.detach()]
    with _sending:
        socket.send_fds(_server(), [b"."], theirs)
    for descriptor in theirs:
        os.close(descriptor)

    with channel, channel.makefile() as replies, ThreadPoolExecutor() as pool:
        request = {"argv": list(map(str, argv)), "cwd": str(cwd), "environ": environ}
        channel.sendall(json.dumps(request, default=str).encode() + b"\n")
        pid = int(replies.readline())
        pool.submit(_write_all, stdin, piped)
        outputs = [pool.submit(_read_all, descriptor) for descriptor in (stdout, stderr)]
        channel.settimeout(timeout)
        try:
            code = int(replies.readline())
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            raise
        return code, *(output.result() for output in outputs)


def _write_all(descriptor, data):
    with suppress(BrokenPipeError), os.fdopen(descriptor, "wb") as pipe:
        pipe.write(data)


def _read_all(descriptor):
    with os.fdopen(descriptor, "rb") as pipe:
        return pipe.read()


@functools.cache
def _server():
    """Starts the process that forks. It ends when the socket that is returned closes."""
    ours, theirs = socket.socketpair()
    with theirs:
        # Python looks at its standard streams once, so they are pipes here as in each fork.
        process = subprocess.Popen(
            [sys.executable, "-P", __file__, str(theirs.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
            cwd="/",
            env=_LOCALE,
        )
    atexit.register(process.communicate)
    atexit.register(ours.close)
    return ours


def _serve(control):
    """Returns only in a fork, with the descriptors that it was asked to run on."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(control, 1, 4)[1]:
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)
    sys.exit()


def _report_on(pid, channel):
    channel.sendall(b"%d\n" % pid)
    _, status = os.waitpid(pid, 0)
    channel.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))
    os._exit(0)


def _main():
    for name in _MODULES:
        import_module(name)
    gc.freeze()
    with socket.socket(fileno=int(sys.argv[1])) as control:
        *streams, channel_descriptor = _serve(control)
    with socket.socket(fileno=channel_descriptor) as channel, channel.makefile() as requests:
        request = json.loads(requests.readline())
        if pid := os.fork():
            _report_on(pid, channel)

    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["environ"])
    return import_module("pilothouse.tui.cli.main").main(request["argv"])


if __name__ == "__main__":
    sys.exit(_main())

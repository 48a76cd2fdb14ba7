"""The sandbox works whatever other programs and other users have open."""

import os
import shlex
import shutil
import socket
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from pilothouse.core.safety import bubblewrap
from support.script import bash, calls, check, plan, says, task

pytestmark = [
    pytest.mark.usefixtures("sandbox"),
    pytest.mark.skipif(sys.platform != "linux", reason="Only on Linux are sockets hidden by name"),
]

PYTHON = f"{Path(sys.executable).resolve()} -I"
NOBODY = 65534
COUNT_REACHABLE = """
import pathlib, socket, sys
paths = list(pathlib.Path(sys.argv[1]).iterdir())
reached = [path for path in paths if socket.socket(socket.AF_UNIX).connect_ex(str(path)) == 0]
print(len(reached), "of", len(paths))
"""


@pytest.fixture
def folder():
    """A short path, as a socket needs."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture
def listen():
    with ExitStack() as stack:

        def listen(path):
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(path))
            listener.listen()

        yield listen


@pytest.fixture(params=["by the script", "by bubblewrap"])
def either_way_of_hiding(request, monkeypatch, folder):
    find_all = bubblewrap.host_sockets

    def find_own(*folders):
        """Another worker's may close just then, and bubblewrap would make a file in its place."""
        return [path for path in find_all(*folders) if Path(path).is_relative_to(folder.resolve())]

    if request.param == "by bubblewrap":
        monkeypatch.setattr(bubblewrap, "host_sockets", find_own)
        monkeypatch.setattr(bubblewrap, "_COVER_SOCKETS", "raise SystemExit(1)")


@pytest.fixture
def broken_sandbox(bench):
    """A bubblewrap that passes the self-test, and cannot start in the workspace."""
    script = f"""#!/bin/sh
        [ "$PWD" != {shlex.quote(str(bench.root))} ] || set -- --bind /no-such-folder /x "$@"
        exec {shutil.which("bwrap")} "$@"
    """
    bench.put("../bin/bwrap", script).chmod(0o755)
    bench.environ["PATH"] = f"{bench.root.parent}/bin:{bench.environ['PATH']}"


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can make a folder for another user")
async def test_a_socket_in_another_user_s_private_folder_stops_nothing(
    bench, folder, listen, either_way_of_hiding
):
    (folder / "inner").mkdir()
    listen(folder / "inner/socket")
    os.chown(folder, NOBODY, NOBODY)
    run = await bench.use(bash(f"echo ran; test ! -S {folder}/inner/socket"))
    assert (run.outcomes, run.outputs) == (["ok"], ["ran"])


async def test_a_socket_is_unreachable_whatever_its_name(
    bench, folder, listen, either_way_of_hiding
):
    for name in ("plain", "with a space", "--", os.fsdecode(b"caf\xe9")):
        listen(folder / name)
    bench.put("count.py", COUNT_REACHABLE)
    run = await bench.use(bash(f"{PYTHON} count.py {folder}"))
    assert run.outputs == ["0 of 4"]


async def test_hundreds_of_sockets_are_all_unreachable(bench, folder, listen):
    for number in range(300):
        listen(folder / str(number))
    bench.put("count.py", COUNT_REACHABLE)
    run = await bench.use(bash(f"{PYTHON} count.py {folder}"))
    assert run.outputs == ["0 of 300"]


async def test_sockets_that_come_and_go_fail_no_command_and_leave_no_file(bench, folder):
    finished = threading.Event()

    def open_and_close_sockets():
        number = 0
        while not finished.is_set():
            number += 1
            path = folder / str(number)
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(str(path))
                finished.wait(0.005)
                path.unlink()

    thread = threading.Thread(target=open_and_close_sockets)
    thread.start()
    try:
        run = await bench.use(*(bash(f"touch {number}") for number in range(12)))
    finally:
        finished.set()
        thread.join()
    assert run.outcomes == ["ok"] * 12
    assert list(folder.iterdir()) == []


async def test_a_socket_that_closes_during_the_self_test_does_not_cost_the_sandbox(
    bench, monkeypatch
):
    async def no_network(_):
        """As under AppArmor, where neither it nor the script can be had."""

    listings = [["/usr/closed-since-it-was-listed"]]
    monkeypatch.setattr(bubblewrap, "host_sockets", lambda *_: listings.pop() if listings else [])
    monkeypatch.setattr(bubblewrap, "_COVER_SOCKETS", "raise SystemExit(1)")
    monkeypatch.setattr(bubblewrap.Bubblewrap, "_make_network", no_network)
    run = await bench.use(bash("touch ~/outside"))
    assert not listings
    assert run.outcomes == ["failed"]


async def test_hiding_sockets_leaves_signals_variables_and_own_sockets_alone(bench, folder, listen):
    listen(folder / "theirs")
    del bench.environ["LANG"]
    serve_and_connect = f"""
import socket
server = socket.socket(socket.AF_UNIX)
server.bind("{folder}/own")
server.listen()
print(socket.socket(socket.AF_UNIX).connect_ex("{folder}/own"))
"""
    bench.put("own.py", serve_and_connect)
    run = await bench.use(
        bash("yes | head -1"), bash("echo ${LC_CTYPE-unset}"), bash(f"{PYTHON} own.py")
    )
    assert run.outputs == ["y", "unset", "0"]


async def test_a_sandbox_that_cannot_start_is_not_a_failed_command(bench, broken_sandbox):
    run = await bench.use(bash("touch a"))
    assert run.outcomes == ["refused"]
    assert "The sandbox could not start" in run.outputs[0]
    assert "/no-such-folder" in run.notices


async def test_a_sandbox_that_cannot_start_is_not_a_failed_check(bench, broken_sandbox):
    run = await bench.run(
        calls(plan(check("VC-001", "I-001", "test -f a"))),
        calls(task("I-001", "in_progress"), task("I-001", "done")),
        says("I cannot go on.", insists=True),
        answers=["approve"],
        baseline=False,
    )
    (finished,) = run.of("check_finished")
    assert finished.interrupted
    assert "the sandbox could not start" in finished.ending
    assert run.result.status != "done"


async def test_a_command_that_fails_like_a_sandbox_is_still_a_failed_command(bench):
    run = await bench.use(bash("echo 'bwrap: not really'; exit 1"))
    assert run.outcomes == ["failed"]


def test_doctor_tries_the_sandbox_in_the_workspace(bench, broken_sandbox):
    done = bench.command("doctor")
    assert "The sandbox could not start" in done.stdout

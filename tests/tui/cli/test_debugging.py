"""What the person sees of a bug, and what the debug log gets. The bugs are planted at start-up."""

import json
import os
import signal
import subprocess
import sys
from textwrap import dedent, indent

import pytest

from pilothouse.core.client import sockets
from pilothouse.tui.cli.arguments import parse
from support.bench import wait_for
from support.script import hangs, says

SECRET = "hunter2-0123456789"


@pytest.fixture
def log(bench):
    bench.environ["SOME_API_KEY"] = SECRET
    return bench.home / "logs" / "pilothouse.log"


def plant(bench, code, *, in_engine):
    """Has `code` run as the engine's process starts, or else as the command line's does."""
    opening = f"""
import os, sys

def fail(*args):
    raise RuntimeError("planted " + os.environ["SOME_API_KEY"])

if ("pilothouse.core.host" in sys.orig_argv) == {in_engine}:
"""
    planted = bench.put("../planted/sitecustomize.py", opening + indent(dedent(code), "    "))
    bench.environ["PYTHONPATH"] = str(planted.parent)


def assert_is_logged(log):
    text = log.read_text()
    assert "Traceback" in text and "RuntimeError: planted [REDACTED:" in text
    assert SECRET not in text and log.stat().st_mode & 0o777 == 0o600


def test_a_bug_in_a_command_gives_one_line_with_the_path_of_the_log(bench, log):
    code = "import pilothouse.core.session.listing as listing; listing.list_sessions = fail"
    plant(bench, code, in_engine=False)
    done = bench.command("sessions")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and line.endswith(str(log)) and SECRET not in line
    assert_is_logged(log)


def test_a_bug_in_opening_the_session_reaches_the_client_as_one_line(bench, log):
    code = "from pilothouse.core.engine.engine import Engine; Engine.__init__ = fail"
    plant(bench, code, in_engine=True)
    (line,) = bench.headless("--detach", "go").stderr.splitlines()
    assert "hit a bug" in line and line.endswith(str(log)) and SECRET not in line
    assert_is_logged(log)


def test_an_error_that_ends_the_engine_is_logged(bench, log):
    code = "from pilothouse.core.host.server import SocketServer; SocketServer.listen = fail"
    plant(bench, code, in_engine=True)
    assert bench.headless("--detach", "go").stderr.endswith(f"To see why, read {log}\n")
    wait_for(log.read_text)
    assert_is_logged(log)


def test_an_engine_that_cannot_load_says_why_in_the_log(bench, log):
    plant(bench, "sys.modules['pydantic'] = None", in_engine=True)
    assert bench.headless("--detach", "go").stderr.endswith(f"To see why, read {log}\n")
    assert "import of pydantic halted" in log.read_text()
    modes = [path.stat().st_mode & 0o777 for path in (log, log.parent, bench.home)]
    assert modes == [0o600, 0o700, 0o700]


def test_a_crash_of_the_engine_leaves_its_stack_in_the_log(bench, log):
    plant(
        bench, "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))", in_engine=True
    )
    bench.server.will(hangs(), hangs())  # The second is for the engine that takes over.
    session = bench.detached("go")
    with sockets.connect(bench.home / "sockets", session) as connection:
        connection.sendall(sockets.WATCH)
        events = map(json.loads, connection.makefile())
        ready = next(event for event in events if event["type"] == "ready")
    os.kill(ready["pid"], signal.SIGABRT)
    wait_for(lambda: "Fatal Python error: Aborted" in log.read_text())


def test_only_debug_logs_a_run_that_goes_well(bench, log):
    bench.server.will(says("One."), says("Two."))
    bench.detached("go")
    wait_for(lambda: not list(bench.home.glob("sockets/*")))
    assert log.read_text() == ""
    session = bench.detached("--debug", "go")
    wait_for(lambda: f"Closed session {session}" in log.read_text())
    assert "Python 3." in log.read_text()


def test_a_log_that_cannot_be_written_stops_no_run(bench, log):
    bench.configure("")
    log.parent.write_text("A file is in the way.")
    bench.server.will(says("One."), says("Two."))
    bench.detached("--debug", "go")
    wait_for(lambda: bench.status() == "done")
    done = bench.headless("--debug", "go")
    assert (done.returncode, done.stdout) == (0, "Two.\n")


@pytest.mark.parametrize(
    "command", ["", "run", "goal", "workflow run a", "attach", "schedules", "demo", "doctor"]
)
def test_every_command_that_starts_an_engine_takes_debug(command):
    assert parse([*command.split(), "--debug"]).debug


@pytest.mark.parametrize("command", ["workbench", "attach"])
def test_the_engine_is_spawned_before_any_slow_import(command):
    modules = f"pilothouse.tui.cli.main, pilothouse.tui.cli.{command}"
    probe = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", probe], text=True)
    assert not {"logging", "asyncio", "pydantic", "textual"} & set(loaded.split())

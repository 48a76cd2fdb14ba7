"""The installed program, in a real terminal."""

import sys

import pytest

from pilothouse.core.settings.home import Home
from pilothouse.core.settings.loading import read_project_files
from pilothouse.core.settings.trust import trust
from support.bench import Sleep, wait_for
from support.script import bash, calls, hangs, says, write
from support.terminal import Terminal


def test_a_session_in_a_real_terminal(bench):
    bench.without_preloading()
    child = Sleep()
    slow = bash(rf"printf '\e]0;stolen title\alive %s\n' output; {child}")
    bench.server.will(calls(slow), says("Still **here**."), says("One message."))
    with Terminal(bench, *bench.model_options, "--approval", "auto") as terminal:
        terminal.shows("Ready")
        terminal.type("run it\r")
        terminal.shows("live output")
        wait_for(lambda: child.running)
        terminal.type("\x1b")
        terminal.shows("Interrupted")
        wait_for(lambda: not child.running)
        terminal.type("\x1b[200~two\rlines\x1b[201~")
        terminal.shows("lines")
        terminal.type("\r")
        terminal.shows("Still here.")
        terminal.type("/health says\r\r\tno marks\r")
        terminal.shows("One message.")
        terminal.type("/quit\r")
        assert terminal.exit_code() == 0
    marked, unmarked = (request.messages[-1].text for request in bench.server.requests[-2:])
    assert (marked, unmarked) == ("two\nlines", "/health says\n\n\tno marks")
    assert f"--resume {bench.log.parent.name}".encode() in terminal.raw
    assert b"\x1b]0;stolen" not in terminal.raw


def test_broken_settings_give_one_line_and_the_prompt_back(bench):
    bench.configure("mode = plan")
    with Terminal(bench, "my careful prompt") as terminal:
        assert terminal.exit_code() == 2
    after = terminal.raw.rpartition(b"\x1b[?1049l")[2].decode()
    assert "my careful prompt" in after
    assert "line 1" in after
    assert "Traceback" not in after


def test_a_run_survives_its_terminal_and_attach_shows_what_waits(bench):
    reply = hangs("Working")
    reply.calls = (write("a"), write("../outside"))
    bench.server.will(reply, says("Finished."), says("Followed."))
    with Terminal(bench, *bench.model_options) as terminal:
        terminal.until(lambda: terminal.raw)  # Long before the first frame.
        terminal.type("typed earlyy\x7f\r")
        terminal.shows("Working")
        terminal.type("later\x1b\r")
        terminal.shows("After this run: later")
        terminal.hang_up()
    reply.hold.set()
    wait_for(lambda: bench.status() == "waiting")
    with Terminal(bench, "attach") as terminal:
        terminal.shows("Change this file?")
        terminal.shows("While you were away")
        terminal.type("\tn")
        terminal.shows("Followed.")
        terminal.type("\x03\x03")
        assert terminal.exit_code() == 0
    assert bench.server.requests[0].text == "typed early"
    assert not list(bench.home.glob("sockets/*"))


@pytest.mark.parametrize(
    ("keys", "status"),
    [("/quit\r|k", "running"), ("\x03\x03|s", "interrupted"), ("/detach\r|", "running")],
)
def test_quitting_in_a_run_asks_what_becomes_of_it(bench, keys, status):
    bench.server.will(hangs("Working"))
    leave, answer = keys.split("|")
    with Terminal(bench, *bench.model_options, "go") as terminal:
        terminal.shows("Working")
        terminal.type(leave)
        if answer:
            terminal.shows("↑↓ Enter choose")
            terminal.type(answer)
        assert terminal.exit_code() == 0
    assert bench.status() == status
    assert (b"pilothouse attach 2" in terminal.raw) == (status == "running")


def test_a_session_is_replayed(bench):
    bench.server.will(says("Once upon a time."))
    bench.headless("go")
    with Terminal(bench, "replay") as terminal:
        terminal.shows("Once upon a time.")
        terminal.type("q")
        assert terminal.exit_code() == 0


def test_a_replay_below_the_root_has_the_projects_keys(bench):
    bench.put(".pilothouse/config.toml", 'keys.leave = "x"\n')
    bench.commit_all()
    trust(Home.find(bench.environ), bench.root, read_project_files(bench.environ, bench.root))
    bench.root = bench.put("src/app.py").parent
    bench.server.will(says("Once upon a time."))
    bench.headless("go")
    with Terminal(bench, "replay") as terminal:
        terminal.shows("Once upon a time.")
        terminal.type("x")
        assert terminal.exit_code() == 0


def test_a_crash_shows_one_line_and_the_draft_and_logs_its_traceback(bench, tmp_path):
    """The bug is planted in the program's own process, by Python's start-up hook."""
    planted = """
import sys
if "--model" in sys.orig_argv:
    from pilothouse.tui.panes.layout import PaneLayout
    PaneLayout.zoom = lambda _: 1 / 0
"""
    (tmp_path / "sitecustomize.py").write_text(planted)
    bench.environ["PYTHONPATH"] = str(tmp_path)
    f4 = "\x1bOS"
    with Terminal(bench, *bench.model_options) as terminal:
        terminal.shows("Ready")
        terminal.type(f"my draft{f4}")
        assert terminal.exit_code() == 1
    printed = terminal.raw.rpartition(b"\x1b[?1049l")[2].decode()
    debug_log = bench.home / "logs/pilothouse.log"
    assert "my draft" in printed
    assert f"(ZeroDivisionError: division by zero). Please report it with {debug_log}" in printed
    assert "Traceback" not in printed
    assert "Traceback" in debug_log.read_text()


def test_keys_that_arrive_together_with_new_go_to_the_new_session(bench):
    bench.server.will(hangs("Working"), says("Afresh it is."))
    with Terminal(bench, *bench.model_options, "go") as terminal:
        terminal.shows("Working")
        terminal.type("/new\rafresh\r")
        terminal.shows("Afresh it is.")
        terminal.shows("goes on in the background")
        terminal.shows("✓ Done")
        terminal.type("/quit\r")
        assert terminal.exit_code() == 0
    assert bench.server.requests[1].text == "afresh"


def test_a_later_session_is_offered_a_check_too_and_then_proves_its_work(bench):
    test = "import unittest, a\nclass A(unittest.TestCase):\n def test_a(_): assert a.x == 2\n"
    bench.put("test_a.py", test)
    bench.put("a.py", "x = 1\n")
    fix = bash("echo 'x = 1 + 1' > a.py"), bash(f"{sys.executable} -m unittest")
    bench.server.will(calls(*fix), says("Fixed."))
    with Terminal(bench, *bench.model_options, "--approval", "auto") as terminal:
        terminal.shows("Ready")
        terminal.type("/new\rfix it\r")
        terminal.shows("Check every change in this project?")
        terminal.type("\t1")
        terminal.shows("Done, proved")
        terminal.type("/check\r")
        terminal.shows("The project's check runs after each turn")
        terminal.type("/quit\r")
        assert terminal.exit_code() == 0

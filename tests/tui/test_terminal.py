from support.bench import Sleep, wait_for
from support.script import bash, calls, says
from support.terminal import Terminal


def test_a_session_in_a_real_terminal(bench):
    slow = bash(rf"printf '\e]0;stolen title\alive %s\n' output; {(child := Sleep())}")
    bench.server.will(calls(slow), says("Still **here**."))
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
        terminal.type("/quit\r")
        assert terminal.exit_code() == 0
    assert bench.server.requests[-1].messages[-1].text == "two\nlines"
    assert f"--resume {bench.log.parent.name}".encode() in terminal.raw
    assert b"\x1b]0;stolen" not in terminal.raw


def test_broken_settings_give_one_line_and_the_prompt_back(bench):
    bench.configure("mode = plan")
    with Terminal(bench, "my careful prompt") as terminal:
        assert terminal.exit_code() == 2
    after = terminal.raw.rpartition(b"\x1b[?1049l")[2].decode()
    assert "my careful prompt" in after and "line 1" in after and "Traceback" not in after

import json
import signal
import sys

import pytest
from jsonschema import Draft202012Validator

from support.bench import Sleep, json_lines, wait_for
from support.script import Fails, bash, call, calls, check, insists, plan, says, task, write


def test_the_answer_goes_to_stdout_and_progress_to_stderr(bench):
    bench.server.will(calls(write("a"), text="Working."), says("All \x1b]0;title\x07set."))
    done = bench.headless("make", "a", piped="\ufeffpiped é\r\n".encode())
    assert (done.returncode, done.stdout) == (0, "All ␛]0;title␇set.\n")
    assert "Working.\n▶ write a" in done.stderr
    assert bench.server.requests[0].messages[0].text == "make a\n\npiped é"


def test_the_verdict_and_its_reasons_go_to_stderr(bench):
    bench.without_preloading()
    bench.put("test_a.py", "import unittest\nclass A(unittest.TestCase):\n def test_a(_): 1 / 0")
    tests = bash(f"{sys.executable} -m unittest")
    bench.server.will(calls(write("a.py"), tests), says("All pass."))
    done = bench.headless("--approval", "auto", "fix test_a")
    closing_line, reason = done.stderr.splitlines()[-2:]
    assert done.stdout == "All pass.\n"
    assert closing_line.startswith("✗ 1 file +1") and closing_line.endswith("1 test fails")
    assert "test_a fails: ZeroDivisionError" in reason


def test_json_has_both_events_for_every_call_and_ends_with_the_result(bench):
    batch = calls(bash("touch a"), write("b"), input_tokens=100)
    bench.server.will(
        batch, calls(call("nope", x=1), input_tokens=100), says("No.", input_tokens=1)
    )
    done = bench.headless("--json", "--approval=ask", "go")
    events = json_lines(done.stdout)
    started = [(e["name"], e["arguments"]) for e in events if e["type"] == "tool_started"]
    assert started[0] == ("bash", {"command": "touch a"}) and started[2] == ("nope", {"x": 1})
    finished = [e for e in events if e["type"] == "tool_finished"]
    assert [e["ok"] for e in finished] == [False] * 3 and "nobody is there" in finished[0]["output"]
    last = events[-1]
    assert (last["type"], last["status"], last["text"]) == ("result", "done", "No.")
    assert (last["usage"]["input_tokens"], last["usage"]["output_tokens"]) == (201, 30)
    assert (last["session"], last["cost_usd"]) == (bench.log.parent.name, None)
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("script", "options", "code", "status"),
    [
        ([Fails(401)], [], 1, "failed"),
        ([calls(plan())], [], 3, "needs_approval"),
        (
            [calls(plan(check("VC-001", "I-001"))), insists("Bye.")],
            ["--approve-plan"],
            4,
            "unfinished",
        ),
    ],
)
def test_the_exit_code_tells_the_status(bench, script, options, code, status):
    bench.server.will(*script)
    done = bench.headless("--json", *options, "go")
    assert (done.returncode, json_lines(done.stdout)[-1]["status"]) == (code, status)
    assert status in bench.command("sessions").stdout


def test_a_waiting_draft_can_be_approved_by_the_next_run(bench):
    bench.server.will(calls(plan()), calls(task("I-001", "in_progress")), insists("Starting."))
    assert "-c --approve-plan" in bench.headless("go").stderr
    progress = bench.command("run", "-c", "--approve-plan").stderr
    assert "Plan v1 is approved.\n── I-001 is in progress" in progress
    assert "▶ task_update" not in progress


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_and_its_command(bench, number):
    child = Sleep()
    bench.server.will(calls(bash(str(child))))
    with bench.start("run", *bench.model_options, "--json", "--approval", "auto", "go") as process:
        wait_for(lambda: child.running)
        process.send_signal(number)
        out, _ = process.communicate()
    assert (process.returncode, json_lines(out.decode())[-1]["status"]) == (130, "interrupted")
    wait_for(lambda: not child.running)


@pytest.mark.parametrize(
    ("argv", "words"),
    [
        ("run hi", "No model is set"),
        ("run --model compat/m", "no prompt"),
        ("run hi --model qwen", "PROVIDER/MODEL"),
        ("run hi --model antropic/m", "Did you mean anthropic?"),
        ("run hi --model anthropic/m", "Set ANTHROPIC_API_KEY"),
        ("run hi --model compat/m", "--base-url"),
        ("run hi --model compat/m --base-url localhost:80", "not an address"),
        ("run hi --mode fast", "pilothouse run --help"),
        ("run hi --context-window 0", "--context-window"),
        ("run hi -c", "no earlier session"),
        ("run hi -r nope", "pilothouse sessions"),
        ("hi", "needs a terminal"),
    ],
)
def test_bad_usage_gives_one_line_and_exit_2(bench, argv, words):
    done = bench.command(*argv.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr.splitlines()[-1]
    assert not list(bench.home.glob("sessions/*"))


def test_a_closed_pipe_is_no_crash(bench):
    bench.without_preloading()
    bench.server.will(says("Hi."))
    with bench.start("run", *bench.model_options, "--json", "go") as process:
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130


def test_the_demo_shows_all_that_it_promises_in_valid_events_and_leaves_nothing(bench):
    bench.environ["TMPDIR"] = str(bench.root)
    done = bench.command("demo", "--json")
    events = json_lines(done.stdout)

    def of(type):
        return [event for event in events if event["type"] == type]

    assert done.returncode == 0 and "scripted" in done.stderr
    assert of("plan_approved") and of("compacted") and any(e["group"] for e in of("tool_started"))
    assert any("no task is in progress" in event["output"] for event in of("tool_finished"))
    runs = [event["ok"] for event in of("check_finished") if not event["baseline"]]
    assert runs[:4] == [False, True, True, True]
    caught, final = (event["proof"] for event in of("verified"))
    assert len(caught["reasons"]) == 1 and "is now skipped" in caught["reasons"][0]
    assert (final["verdict"], final["cautions"]) == ("proved", [])
    assert of("result")[0]["proof"] == final and "is fixed" in of("result")[0]["text"]
    assert not bench.home.exists() and list(bench.root.iterdir()) == []
    schema = Draft202012Validator(json.loads(bench.command("schema", "events").stdout))
    for event in events:
        schema.validate(event)

"""Typing into jobs, and commands that print to a terminal."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from pilothouse.core.protocol.calls import describe_call
from pilothouse.core.protocol.commands import SetMode, SetOutputWidth, Submit
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.git.grants import grant_for
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.workspace.permissions import TypeIntoJob
from support.bench import PATIENCE, eventually, lacks
from support.script import bash, call, calls, check, insists, plan, says

SHELL = "PS1='$ ' bash --norc"
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture(autouse=True)
def only_a_prompt_ends_an_answer(monkeypatch):
    """On a busy machine, a program can be silent for seconds in the middle of one."""
    for name in ("_SILENCE_AFTER_LINES", "_SILENCE_AFTER_ECHO"):
        monkeypatch.setattr(f"pilothouse.core.workspace.job.{name}", PATIENCE)


def start(command, **more):
    return bash(command, background=True, **more)


def types(text, **more):
    return call("job", action="write", id="1", text=text, **more)


def waits_for(text=""):
    return call("job", action="wait", id="1", until=text)


async def test_python_s_repl_is_driven_and_interrupted(bench, with_and_without_sandbox):
    run = await bench.use(
        start(f"{sys.executable} -q"),
        waits_for(">>> "),
        types("print(6 * 7)\n"),
        types("import time; print('a' + 'sleep'); time.sleep(99)\n", until="asleep"),
        types("^C", until=">>> "),
        types("pass\n\x04"),
        waits_for(),
        approval="auto",
        deny=["bash(git push *)"],
    )
    assert run.outputs[2] == ">>> print(6 * 7)\n42\n>>>\n[Job 1 is running.]"
    assert "KeyboardInterrupt" in run.outputs[4]
    assert run.outputs[6].endswith("[Job 1 exited with code 0.]")


async def test_node_s_repl_answers_in_clean_text(bench):
    if not shutil.which("node"):
        lacks("node is not installed")
    run = await bench.use(start("node"), waits_for("> "), types("[6 * 7]\n", until="42 ]"))
    assert run.outputs[2].startswith("> [6 * 7]\n[ 42 ]\n")


async def test_a_prompt_on_the_terminal_is_answered(bench, with_and_without_sandbox):
    asks = start("read -p 'Sure? ' answer </dev/tty; echo got $answer")
    batch = asks, waits_for("Sure?"), types("y"), types("\n", until="got y")
    run = await bench.use(*batch, approval="auto")
    assert "Enter was not pressed" in run.outputs[2]
    assert run.outputs[3].startswith("Sure? y\ngot y\n")


@pytest.mark.parametrize(
    "pieces", [["touch made\n"], ["tou", "ch made\n"], ["echo; \\\n", "touch made\n"]]
)
async def test_a_rule_holds_for_what_is_typed_into_a_shell(bench, pieces):
    batch = start(SHELL), *map(types, pieces)
    run = await bench.use(*batch, deny=["bash(touch *)"], answers=["once"])
    assert run.outcomes[-1] == "refused"
    assert "bash(touch *) forbids it" in run.outputs[-1]


async def test_a_line_cannot_be_edited_behind_the_guard_s_back(bench):
    run = await bench.use(start(SHELL), types("toux\x7fch made\n"))
    assert "Not sent" in run.outputs[1]


async def test_input_is_judged_with_its_job_s_access(bench, sandbox):
    script = calls(start(SHELL, access="full"), types("ls\n")), says("OK.")
    run = await bench.run(*script, answers=["once", "refuse"], approval="edits")
    assert run.questions[1].subject == "ls"
    assert "outside the sandbox" in run.questions[1].reason
    assert run.outcomes == ["ok", "refused"]


@pytest.mark.parametrize(
    ("job", "text", "approval", "allow", "reason"),
    [
        ("git add . && bash", "touch a", "ask", "git", "the approval level is ask"),
        ("git add . && cat > a", "git add b", "ask", "git", "the approval level is ask"),
        ("git add . && bash", "touch a", "edits", "git(git add *)", ""),
        ("git add . && bash", "git commit -m x", "edits", "git(git add *)", "to the repository"),
        ("git push && bash", "git push", "edits", "git", "reaches a remote"),
        ("git add -p", "y", "ask", "git", ""),
    ],
)
async def test_only_what_goes_to_git_is_judged_as_git(bench, job, text, approval, allow, reason):
    grant = grant_for(analyse(job).parts, (), (), bench.root.parent)
    confinement = Confinement(writes=True, git=grant)
    typing = TypeIntoJob(job, confinement, text, has_editing_keys=False, folder=None)
    async with bench.open(approval=approval, allow=[allow]) as session:
        verdict = await session.engine.dispatcher.runtime.guard.judge_typing(typing)
    assert verdict.effect == ("ask" if reason else "allow")
    assert reason in verdict.reason


async def test_a_read_only_mode_lets_only_ctrl_c_through_to_a_job_that_can_write(bench):
    script = (
        calls(start(SHELL)),
        says("Up."),
        calls(types("^C"), types("touch made\n")),
        says("No."),
    )
    async with bench.open(*script) as session:
        await session.turn()
        session.send(SetMode(mode="plan"))
        await session.turn()
    assert session.outcomes == ["ok", "ok", "refused"]
    assert "plan mode is read-only" in session.outputs[2]


async def test_a_job_that_is_confined_to_reading_takes_input_in_plan_mode(bench, sandbox):
    typed = types("touch made; echo $((6 * 7))\n", until="42")
    run = await bench.use(start(SHELL), typed, mode="plan")
    assert run.outcomes == ["ok", "ok"]
    assert not (bench.root / "made").exists()


async def test_input_needs_a_task_in_progress(bench):
    drafts = calls(start(SHELL), plan(check("C-001", "I-001", "test -e made")))
    script = drafts, calls(types("touch made\n")), insists("Stuck.")
    async with bench.open(*script, approve_plan=True) as session:
        session.send(Submit(text="go"))
        written = await session.until("tool_finished", lambda end: end.name == "job")
    assert "no task is in progress" in written.output


async def on_a_terminal(bench, *commands):
    async with bench.open(calls(*map(bash, commands)), says("OK.")) as session:
        session.send(SetOutputWidth(columns=57))
        await session.turn()
    return session


async def test_a_command_gets_the_client_s_width_but_no_input(bench, with_and_without_sandbox):
    bench.settings["approval"] = "auto"
    run = await on_a_terminal(bench, "stty size <&2; read a || read a <&2 || cat /dev/tty")
    assert run.outputs[0].startswith("50 57\n")
    assert run.outcomes == ["failed"]


async def test_no_pager_waits(bench):
    bench.put("a")
    bench.commit_all()
    run = await on_a_terminal(bench, "touch b; seq 200 | less -R; seq 200 | more; git -p log")
    assert run.outputs[0].split()[:400] == [str(number) for number in range(1, 201)] * 2
    assert "Author:" in run.outputs[0]


async def test_colours_and_redraws_reach_the_screen_but_not_the_model(bench):
    redraws = r"for i in $(seq 5000); do printf '\e[33mbusy %s\e[0m\nmore\n\e[2A\e[J' $i; done"
    run = await on_a_terminal(bench, rf"touch a; echo one; {redraws}; printf '\e[32mtwo\e[0m'")
    assert run.outputs == ["one\ntwo"]
    assert "\x1b[32mtwo" in "".join(output.text for output in run.of("output"))


@pytest.mark.parametrize("first", ["true", "touch a"], ids=["pipe", "terminal"])
async def test_a_secret_is_redacted_across_colour_codes(bench, first):
    bench.put("log.txt", f"\x1b[1m{TOKEN[:9]}\x1b[31m\x1b[K{TOKEN[9:]}\x1b[0m\n")
    run = await on_a_terminal(bench, f"{first}; cat log.txt; seq 20000")
    assert run.outputs[0].startswith("[REDACTED:")
    saved = Path(re.search(r"whole output is in (\S+)", run.outputs[0])[1])
    await eventually(lambda: saved.read_text().count("*") >= len(TOKEN))


@pytest.mark.parametrize(("text", "shown"), [("p total\n", "p total↵"), ("\x03", "^C")])
def test_the_person_is_shown_what_was_typed(text, shown):
    arguments = {"action": "write", "id": "1", "text": text}
    assert describe_call("job", arguments) == f"job write 1 {shown}"

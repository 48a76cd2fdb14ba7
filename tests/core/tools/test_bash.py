import asyncio
import os
import re
import sys
from pathlib import Path

import pytest

from pilothouse.core.protocol.commands import Submit
from pilothouse.core.system.processes import run_process
from support.bench import Sleep, eventually, wait_for
from support.script import bash, calls, says


async def shell(bench, command, **more):
    run = await bench.run(calls(bash(command, **more)), says("OK."))
    return run.of("tool_finished")[0]


async def test_output_errors_and_the_exit_code_reach_the_model(bench):
    result = await shell(bench, "pwd; echo trouble >&2; exit 3")
    assert result.output == f"{bench.root}\ntrouble\n[The command exited with code 3.]"


@pytest.mark.parametrize("ends", [True, False])
async def test_children_end_with_the_call(bench, with_and_without_sandbox, ends):
    children = {start: Sleep() for start in ("", "nohup", "setsid")}
    starts = " ".join(f"{start} {child} >/dev/null &" for start, child in children.items())
    rest = "until test -e go; do sleep 0.01; done"
    waits = bash(f"{starts} {rest}", timeout=None if ends else 1.5)
    async with bench.open(calls(waits), says("OK.")) as session:
        session.send(Submit(text="go"))
        if ends:
            await eventually(lambda: all(child.running for child in children.values()))
            bench.put("go")
        await session.until("result")
        assert ("timed out after 1.5 s" in session.outputs[0]) != ends
        await eventually(lambda: not any(child.running for child in children.values()))


@pytest.mark.parametrize("command", ["read answer", "cat </dev/tty", 'eval "$EDITOR x"'])
async def test_a_command_that_wants_a_person_fails_at_once(bench, command):
    result = await shell(bench, command)
    assert "exited with code 1" in result.output


async def test_long_output_keeps_its_ends_and_is_saved_whole(bench):
    output = (await shell(bench, "seq 200000")).output
    assert output.startswith("1\n2\n")
    assert output.endswith("199999\n200000")
    assert len(output) < 31_000
    saved = Path(re.search(r"whole output is in (\S+)", output)[1])
    assert saved.read_text().split() == [str(number) for number in range(1, 200_001)]


async def test_a_flood_is_capped_on_disk_and_thinned_on_screen(bench, monkeypatch):
    monkeypatch.setattr("pilothouse.core.system.capture.SAVED_LIMIT", 1 << 20)
    run = await bench.run(calls(bash("head -c 30000000 /dev/zero | tr '\\0' x")), says("OK."))
    assert "the first 1 MB are in" in run.outputs[0]
    assert len(run.outputs[0]) < 31_000
    assert [path.stat().st_size for path in bench.home.glob("sessions/*/outputs/*")] == [1 << 20]
    assert all(len(event.text) < 17_000 for event in run.of("output"))


async def test_terminal_codes_are_applied_or_dropped(bench):
    result = await shell(bench, r"printf '10%%\r\e[32m99%%\e[0m\e]52;c;c2VjcmV0\a\e[2J done\n'")
    assert result.output == "99% done"


async def test_provider_keys_are_hidden_unless_passed_through(bench):
    bench.environ |= {"OPENAI_API_KEY": "one", "GROQ_API_KEY": "two", "MINE": "three"}
    bench.configure('pass_env = ["GROQ_API_KEY"]')
    result = await shell(bench, 'echo "$OPENAI_API_KEY/$GROQ_API_KEY/$MINE"')
    assert result.output == "/two/three"


async def test_a_pager_does_not_open_and_a_commit_with_no_message_says_why(bench):
    bench.put("a")
    bench.commit_all()
    bench.put("../.gitconfig", "[user]\nname=T\nemail=t@example.com\n[core]\npager=false")
    run = await bench.use(bash("git -p log"), bash("git commit --allow-empty"))
    assert "Author:" in run.outputs[0]
    assert "No editor can open here" in run.outputs[1]


async def test_commands_get_the_user_s_virtualenv_and_never_ours(bench):
    theirs = bench.environ["PATH"].replace(f"{sys.prefix}/bin", "/nowhere")
    bench.environ |= {"PATH": f"{sys.prefix}/bin{os.pathsep}{theirs}", "VIRTUAL_ENV": sys.prefix}
    show = 'echo "$PATH,$VIRTUAL_ENV"'
    assert (await shell(bench, show)).output == f"{theirs},"
    bench.environ["VIRTUAL_ENV"] = "/their/venv"
    assert (await shell(bench, show)).output == f"{theirs},/their/venv"


@pytest.mark.parametrize("turns_of_the_loop", range(2, 6))
async def test_a_command_that_is_cancelled_as_it_starts_leaves_nothing(bench, turns_of_the_loop):
    sleep = Sleep()
    argv = ["sh", "-c", f"{sleep} & wait"]
    options = {"timeout": None, "sink": print}
    task = asyncio.create_task(run_process(argv, cwd=bench.root, env=bench.environ, **options))
    for _ in range(turns_of_the_loop):
        await asyncio.sleep(0)
    wait_for(lambda: sleep.running)  # The loop stands still meanwhile.
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await eventually(lambda: not sleep.running)

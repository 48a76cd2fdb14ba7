import re
from pathlib import Path

import pytest

from support.bench import eventually, is_running
from support.script import bash, calls, says


async def shell(bench, command, **more):
    run = await bench.run(calls(bash(command, **more)), says("OK."))
    return run.of("tool_finished")[0]


async def test_output_errors_and_the_exit_code_reach_the_model(bench):
    result = await shell(bench, "pwd; echo trouble >&2; exit 3")
    assert result.output == f"{bench.root}\ntrouble\n[The command exited with code 3.]"


@pytest.mark.parametrize(("rest", "more", "ok"), [("", {}, True), ("wait", {"timeout": 1}, False)])
async def test_children_end_with_the_call(bench, rest, more, ok):
    result = await shell(bench, f"sleep 300 & echo $!; {rest}", **more)
    assert result.ok == ok and ("timed out after 1 s" in result.output) != ok
    await eventually(lambda: not is_running(result.output.split()[0]))


@pytest.mark.parametrize("command", ["read answer", "cat </dev/tty", 'eval "$EDITOR x"'])
async def test_a_command_that_wants_a_person_fails_at_once(bench, command):
    result = await shell(bench, command)
    assert "exited with code 1" in result.output


async def test_long_output_keeps_its_ends_and_is_saved_whole(bench):
    output = (await shell(bench, "seq 200000")).output
    assert output.startswith("1\n2\n") and output.endswith("199999\n200000")
    assert len(output) < 31_000
    saved = Path(re.search(r"whole output is in (\S+)", output)[1])
    assert saved.read_text().split() == [str(number) for number in range(1, 200_001)]


async def test_a_flood_is_capped_on_disk_and_thinned_on_screen(bench, monkeypatch):
    monkeypatch.setattr("pilothouse.core.workspace.capture.SAVED_LIMIT", 1 << 20)
    run = await bench.run(calls(bash("head -c 30000000 /dev/zero | tr '\\0' x")), says("OK."))
    assert "the first 1 MB are in" in run.outputs[0] and len(run.outputs[0]) < 31_000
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

"""What a turn leaves in the debug log."""

from pilothouse.core.tools.function import FunctionTool
from support.script import bash, call, calls, says


def debug_log(bench):
    return bench.home / "logs" / "pilothouse.log"


async def test_debug_adds_requests_and_timings_but_not_the_conversation(bench):
    await bench.run(calls(bash("echo hi")), says("Done."), prompt="a private wish", debug=True)
    text = debug_log(bench).read_text()
    assert "Request to compat/mock: 1 messages" in text
    assert "/chat/completions" in text
    assert "Call to bash: ok after" in text
    assert "Turn done after" in text
    assert "a private wish" not in text


async def test_without_debug_a_good_turn_logs_nothing(bench):
    await bench.run(calls(bash("echo hi")), says("Done."))
    assert not debug_log(bench).exists()


async def test_a_tool_s_bug_costs_one_call_and_its_traceback_is_logged(bench):
    def broken():
        raise KeyError("no such shelf")

    async with bench.open(calls(call("broken")), says("It failed.")) as session:
        session.engine.dispatcher.runtime.offer_tools(
            "test", [FunctionTool(broken, read_only=True)]
        )
        assert (await session.turn()).status == "done"
    assert session.outcomes == ["failed"]
    assert str(debug_log(bench)) in session.notices
    assert 'raise KeyError("no such shelf")' in debug_log(bench).read_text()


async def test_a_bug_in_the_loop_fails_the_turn_with_one_line_and_the_log_s_path(
    bench, monkeypatch
):
    monkeypatch.setattr("pilothouse.core.loop.turn.take_step", None)
    run = await bench.run()
    assert run.result.status == "failed"
    assert "\n" not in run.result.reason
    assert run.result.reason.endswith(str(debug_log(bench)))
    assert "in run_turn" in debug_log(bench).read_text()

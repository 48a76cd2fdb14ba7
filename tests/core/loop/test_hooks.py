import json

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import Undo
from support.bench import Sleep, eventually, json_lines
from support.script import bash, call, calls, check, child, delegate, plan, says, task, write

UPPER = 'tr a-z A-Z < "$PILOTHOUSE_FILE" > ../tmp && cat ../tmp > "$PILOTHOUSE_FILE"'


def hook(on, run, **more):
    return {"on": on, "run": run} | more


async def test_each_moment_gets_its_facts_as_json(bench):
    moments = "before_tool", "after_tool", "turn_end", "attention"
    hooks = [hook(on, f"cat >> ../{on}") for on in moments]
    name = "$(touch x) é.txt"
    await bench.use(write(name), hooks=hooks, approval="ask", answers=["once"])
    (before,), (after,), (end,), needed = (
        json_lines((bench.root.parent / on).read_text()) for on in moments
    )
    assert (before["tool"], before["arguments"]) == ("write", {"path": name, "content": "x\n"})
    assert (after["ok"], after["path"], end["text"]) == (True, str(bench.root / name), "OK.")
    assert {one.get("question") or one["status"] for one in needed} == {"tool", "done"}
    assert before["session"] == bench.log.parent.name
    assert not (bench.root / "x").exists()


async def test_exit_2_before_a_tool_blocks_it_for_children_too(bench, server):
    hooks = [hook("before_tool", "echo Not on Fridays. >&2; exit 2", tools="Edit|Write")]
    server.child("do a", calls(write("b")), says("No."))
    script = calls(bash("ls"), write("a"), bash("ls")), calls(delegate(child("a", "worker")))
    session = await bench.run(*script, says("OK."), hooks=hooks)
    assert session.outcomes[:3] == ["ok", "refused", "skipped"]
    assert not list(bench.root.iterdir())
    assert "Not on Fridays." in session.outputs[1]
    assert "Fridays" in server.child_requests["do a"][1].text


async def test_exit_2_after_a_tool_reaches_the_model_and_stops_the_batch(bench):
    session = await bench.use(
        write("a"), write("b"), hooks=[hook("after_tool", "echo E501; exit 2")]
    )
    assert session.outcomes == ["failed", "skipped"]
    assert "E501" in session.outputs[0]
    assert session.of("tool_finished")[0].change.path == "a"


async def test_a_guard_that_hangs_is_ended_and_lets_nothing_through(bench):
    sleep = Sleep()
    hooks = [hook("before_tool", str(sleep), timeout=0.2)]
    session = await bench.use(write("a"), hooks=hooks)
    assert session.outcomes == ["refused"]
    assert "timed out" in session.outputs[0]
    await eventually(lambda: not sleep.running)


async def test_any_other_failure_is_only_reported(bench):
    hooks = [hook("before_tool", "exit 1"), hook("after_tool", str(Sleep()), timeout=0.2)]
    session = await bench.use(write("a", "x" * 200_000), hooks=hooks)
    assert session.outcomes == ["ok"]
    assert "exited with code 1" in session.notices
    assert "timed out" in session.notices


async def test_the_end_of_a_turn_can_be_blocked_but_not_for_ever(bench, server):
    hooks = [hook("turn_end", "test -f a || { echo Make a.; exit 2; }")]
    session = await bench.run(*[says("Done.")] * 4, hooks=hooks)
    assert session.result.status == "unfinished"
    assert "Make a." in server.requests[1].text
    session = await bench.run(says("Done."), calls(write("a")), says("Made."), hooks=hooks)
    assert session.result.status == "done"


@pytest.mark.parametrize("on", ["after_tool", "turn_end"])
async def test_a_formatter_makes_nothing_stale_and_is_undone_with_the_turn(bench, on):
    bench.put("a", "one\n")
    hooks = [hook(on, f"PILOTHOUSE_FILE=a; {UPPER}", tools=["edit", "write"])]
    first = calls(call("edit", path="a", old="one", new="two"))
    second = calls(write("a", "three\n"))
    await bench.run(calls(call("read", path="a")), first, says("OK."), hooks=hooks)
    async with bench.open(second, says("OK."), hooks=hooks, latest=True) as session:
        await session.turn()
        assert session.outcomes == ["ok"] * 3
        assert "changed since" not in session.outputs[-1]
        assert (bench.root / "a").read_text() == "THREE\n"
        session.send(Undo())
        await session.answer("restore")
        await session.until("files_restored")
    assert (bench.root / "a").read_text() == "TWO\n"


async def test_a_formatter_does_not_hide_the_person_s_own_edit(bench):
    bench.put("a", "one\n")
    hooks = [hook("after_tool", f"PILOTHOUSE_FILE=a; {UPPER}", tools="write")]
    script = (
        calls(call("read", path="a")),
        says("Read."),
        calls(write("b"), write("a")),
        says("OK."),
    )
    async with bench.open(*script, hooks=hooks) as session:
        await session.turn()
        bench.put("a", "mine\n")
        await session.turn()
    assert session.outcomes[-1] == "failed"
    assert (bench.root / "a").read_text() == "MINE\n"


async def test_the_final_checks_see_what_a_hook_leaves(bench):
    work = calls(task("I-001", "in_progress"), write("a"), task("I-001", "done"))
    script = calls(plan(check("VC-001", "I-001", "test -f a"))), work, *[says("Done.")] * 6
    session = await bench.run(*script, approve_plan=True, hooks=[hook("turn_end", "rm -f a")])
    assert session.result.status == "unfinished"


async def test_a_project_s_hooks_add_to_the_user_s_once_it_is_trusted(bench):
    bench.configure('[[hooks]]\non = "turn_end"\nrun = "echo user >> ../ran"')
    bench.put(".pilothouse/config.toml", '[[hooks]]\non = "turn_end"\nrun = "echo it >> ../ran"')
    for trust in (False, True):
        await bench.run(says("OK."), attended=False, trust=trust)
    assert (bench.root.parent / "ran").read_text().split() == ["user", "user", "it"]


async def test_a_misspelt_hook_is_named_with_its_line(bench):
    bench.configure(f'[[hooks]]\non = "turn_end"\nrun = {json.dumps(UPPER)}\ntimout = 3')
    with pytest.raises(UserError, match=r"line 4.*Did you mean timeout"):
        await bench.run()


async def test_a_guard_that_cannot_run_is_never_passed_over_in_silence(bench):
    hooks = [hook("before_tool", "true", tools="wirte"), hook("before_tool", "nonesuch")]
    session = await bench.use(write("a"), hooks=hooks)
    assert "Did you mean write?" in session.notices
    assert session.outcomes == ["refused"]

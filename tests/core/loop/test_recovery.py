import pytest

from pilothouse.core.protocol.commands import Compact, Interrupt, Review, Submit
from support.samples import diagonal
from support.script import Call, Fails, bash, call, calls, check, plan, says, task, write
from support.wires import PROVIDERS

SLIPS = {
    "no text and no call": says("", thinking="Hm."),
    "cut off": calls(Call("write", '{"path": "a", "content": "ha'), stop="length"),
    "malformed arguments": calls(call("write", path=["a"])),
    "unknown tool": calls(call("wirte", path="a")),
    "repeating itself": says("It is. " * 1500),
    "announced": says("Found it. Let me now edit `a.py`:"),
}


@pytest.mark.parametrize(("each_wire", "words"), diagonal(PROVIDERS, SLIPS), indirect=["each_wire"])
async def test_a_slip_is_recovered_from_with_a_notice(bench, each_wire, words):
    run = await bench.run(SLIPS[words], calls(write("a")), says("Done."))
    assert words in run.notices
    assert run.result.text == "Done."
    assert (bench.root / "a").exists()
    assert "It is. It is." not in bench.server.requests[-1].text + bench.log.read_text()


@pytest.mark.parametrize(
    ("words", "status"), list(zip(SLIPS, ["failed", *["unfinished"] * 4, "done"], strict=True))
)
async def test_each_recovery_is_capped_at_three(bench, words, status):
    run = await bench.run(*[SLIPS[words]] * 9)
    assert (run.result.status, len(bench.server.requests)) == (status, 4)


@pytest.mark.parametrize(
    "text",
    [
        "Fixed. Let me know if it fails.",
        "I'll run it once you agree.",
        "Shall I run it?",
        "I will not edit it.",
        "1. One\n2. Two\n3. Three",
    ],
)
async def test_an_ordinary_ending_is_left_alone(bench, sandbox, text):
    assert (await bench.run(says(text))).notices == ""


async def test_a_plan_in_prose_is_asked_for_again(bench):
    run = await bench.run(says("1. Add it\n2. Test it"), calls(plan()), mode="plan", attended=False)
    assert "as prose" in run.notices
    assert run.result.status == "needs_approval"


async def test_almost_json_arguments_are_repaired(bench):
    await bench.use(Call("write", "{'path': 'a', content: \"x,}\\d\",}"))
    assert (bench.root / "a").read_text() == "x,}\\d"


@pytest.mark.parametrize(
    "cycle",
    [
        [bash("cat missing")],
        [bash("ls"), call("glob", pattern="*")],
        [write("a", "1"), write("a", "2")],
    ],
)
async def test_a_loop_is_warned_of_and_then_stopped(bench, cycle):
    run = await bench.run(*[calls(one) for one in cycle] * 9, attended=False)
    assert run.result.status == "unfinished"
    assert "looped" in run.result.reason
    assert "same calls 3 times" in bench.server.requests[-1].text
    assert len(bench.server.requests) <= 6 * len(cycle)


async def test_the_person_can_send_a_looping_model_on(bench):
    run = await bench.run(*[calls(bash("ls"))] * 6, says("OK."), answers=[("go_on", "Try find.")])
    assert run.result.status == "done"
    assert "Try find." in bench.server.requests[-1].text


@pytest.mark.parametrize("change", [lambda n: write("a", f"{n}"), lambda _: bash("echo x >> a")])
async def test_running_the_tests_after_each_change_is_no_loop(bench, sandbox, change):
    steps = [step for n in range(6) for step in (calls(change(n)), calls(bash("false")))]
    assert (await bench.run(*steps, says("OK."))).notices == ""


def models(bench):
    return [request.body["model"] for request in bench.server.requests]


async def test_a_fallback_takes_over_the_same_history_and_hands_back(bench, monkeypatch):
    script = calls(bash("false")), Fails(402), says("Spare."), says("Still."), says("First.")
    async with bench.open(*script, fallback_model="compat/other") as session:
        assert (await session.turn()).text == "Spare."
        await session.turn()
        monkeypatch.setattr("pilothouse.core.loop.model_router.time", lambda: 1e12)
        await session.turn()
    assert models(bench) == ["mock", "mock", "other", "other", "mock"]
    assert bench.server.requests[1].messages == bench.server.requests[2].messages
    assert "Falling back to compat/other" in session.notices
    assert "back to compat/mock" in session.notices


async def test_an_overflow_is_not_for_a_fallback_and_the_last_failure_is_reported(bench):
    run = await bench.run(Fails(400, "prompt is too long"), fallback_model="compat/other")
    assert run.result.status == "failed"
    assert models(bench) == ["mock"]
    run = await bench.run(Fails(402), Fails(401), fallback_model="compat/other")
    assert "auth" in run.result.reason


async def test_each_role_can_have_its_own_model(bench):
    work = calls(task("I-001", "in_progress"), write("a"), task("I-001", "done"))
    script = calls(plan(check("VC-001", "I-001", "test -e a"))), work, says("Done."), says("Hi.")
    roles = {f"{role}_model": f"compat/{role}" for role in ("plan", "work", "review", "summary")}
    async with bench.open(*script, mode="plan", approve_plan=True, **roles) as session:
        await session.turn("plan it " + "please " * 900)
        bench.server.script.appendleft(says('{"findings": []}'))
        session.send(Review(rounds="1"))
        await session.until("result")
        await session.turn()
        session.send(Compact())
        await session.until("result")
    assert models(bench) == ["plan", "work", "work", "review", "mock"]
    assert bench.server.summary_requests[0].body["model"] == "summary"


async def test_only_a_detached_run_waits_out_a_long_rate_limit(bench):
    limit = Fails(429, headers={"retry-after": "7200"})
    assert "2h 00m" in (await bench.run(limit)).result.reason
    async with bench.open(limit, detached=True) as session:
        session.send(Submit(text="go"))
        assert 7200 < (await session.until("retrying")).seconds < 7210
        session.send(Interrupt())
        assert (await session.until("result")).status == "interrupted"

from support import shop
from support.local_servers import LocalServer
from support.script import bash, call, calls, check, plan, says, task, words, write

SMALL_SET = ["read", "write", "edit", "grep", "glob", "bash", "recall", "report_blocker"]


def tools_in(request):
    return [tool["function"]["name"] for tool in request.body["tools"]]


async def test_a_whole_task_is_proved_in_8k_with_nothing_compacted(bench):
    LocalServer(bench.server, "ollama", 8192)
    bench.server.bytes_per_token = 3  # A small model's tokens are short.
    shop.open_shop(bench)
    run = await bench.run(
        calls(call("grep", pattern="discount")),
        calls(call("read", path="total.py"), call("read", path="test_total.py")),
        calls(shop.RUN_TESTS),
        calls(shop.FIX),
        calls(shop.RUN_TESTS),
        says("The discount now comes off."),
        small_prompt=True,
        attended=False,
        approval="auto",
    )
    first = bench.server.requests[0]
    assert int(first.headers["content-length"]) <= 5000
    assert tools_in(first) == SMALL_SET
    assert (run.result.status, run.result.proof.verdict) == ("done", "proved")
    assert not run.of("compacted")
    assert "too small" not in run.notices


async def test_tools_for_plans_and_jobs_are_described_while_they_are_of_use(bench):
    await bench.run(
        calls(plan(check("VC-001", "I-001", "test -f a"))),
        calls(task("I-001", "in_progress"), bash("true", background=True)),
        calls(write("a"), task("I-001", "done")),
        says("Done."),
        small_prompt=True,
        mode="plan",
        approve_plan=True,
    )
    added = [set(tools_in(request)) - set(SMALL_SET) for request in bench.server.requests]
    assert added[:3] == [
        {"plan_write", "ask_user", "switch_mode"},
        {"plan_write", "task_update"},
        {"plan_write", "task_update", "job"},
    ]


async def test_instructions_that_do_not_fit_are_named_to_the_model_and_the_person(bench):
    long_file = bench.put("AGENTS.md", words(2000))
    bench.put("CLAUDE.md", "Use tabs.")
    run = await bench.run(says("Hi."), small_prompt=True)
    system = bench.server.requests[0].system
    assert "Use tabs." in system and "w1999" not in system
    assert str(long_file) in system and str(long_file) in run.notices


async def test_the_offer_is_made_once_and_lapses_when_the_server_gets_a_larger_window(bench):
    LocalServer(bench.server, "ollama", 4096)
    async with bench.open(*[says("Hi.")] * 3, small_prompt=None) as session:
        stopped = await session.turn("one", answers=["stop"])
        assert "OLLAMA_CONTEXT_LENGTH" in stopped.reason and not bench.server.requests
        await session.turn("one", answers=["small"])
        await session.turn("two")
        bench.server.window = 32_768
        await session.turn("three")
    assert [question.choices for question in session.questions] == [("small", "always", "stop")] * 2
    is_small = [tools_in(request) == SMALL_SET for request in bench.server.requests]
    assert is_small == [True, True, False]
    assert bench.server.requests[-1].text.count("one") == 1


async def test_always_holds_for_that_model_only(bench):
    LocalServer(bench.server, "llamacpp", 8192)
    await bench.run(says("Hi."), small_prompt=None, answers=["always"])
    again = await bench.run(says("Hi."), small_prompt=None)
    other = await bench.run(says("Hi."), small_prompt=None, model="compat/other", answers=["full"])
    assert not again.questions
    assert "too small" not in again.notices + other.notices
    is_small = [tools_in(request) == SMALL_SET for request in bench.server.requests]
    assert is_small == [True, True, False]

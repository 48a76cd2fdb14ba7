import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from pilothouse.core.mcp.tool import McpTool
from pilothouse.core.protocol.commands import Compact, Rewind
from pilothouse.core.tools.on_demand import ToolSelection
from pilothouse.core.tools.tool_search import search
from support import mcp_forks
from support.bench import eventually
from support.mcp_catalog import listing, realistic_tools
from support.script import Fails, call, calls, child, delegate, says, words

BIG = realistic_tools()


def load(*names, **more):
    return call("load_tools", names=list(names), **more)


def offered(request):
    return re.findall(r'"name": "mcp__(\w+)"', json.dumps(request.body["tools"]))


def served(**listings_by_server):
    tools = []
    for name, listings in listings_by_server.items():
        server = SimpleNamespace(
            name=name, tools=listings, instructions="", is_pinned=lambda _: False
        )
        tools += [McpTool(server, one, ()) for one in listings]
    return tools


async def test_a_load_changes_the_tools_once_on_every_wire(bench, server, catalog, each_wire):
    mcp = catalog.serve(big=BIG, clock=[listing("now")])
    mcp["big"]["always_load"] = "get_ord*"
    steps = [load("lock_label", "mcp__big__copy_issue")]
    steps += [call(f"mcp__big__{name}") for name in ("lock_label", "copy_issue", "get_order")]
    session = await bench.run(*map(calls, steps), says("OK."), mcp=mcp, approval="auto")
    first, *later = server.requests
    assert offered(first) == ["big__get_order", "clock__now"]
    assert offered(later[0]) == [*offered(first), "big__copy_issue", "big__lock_label"]
    assert all(request.body["tools"] == later[0].body["tools"] for request in later)
    assert len({request.system for request in server.requests}) == 1
    assert "Be brief with big." in session.outputs[0] and session.outputs[1] == "lock_label {}"


async def test_a_tool_that_is_not_loaded_costs_at_most_one_step(bench, server, catalog):
    refusal = "attempted to call tool 'mcp__big__move_order' which was not in request.tools"
    session = await bench.run(
        calls(call("close_ticket", ids="[1, 2]")),
        calls(call("mcp__big__delete_order", id=3)),
        Fails(400, {"error": {"code": "tool_use_failed", "message": refusal}}),
        says("OK."),
        mcp=catalog.serve(big=BIG),
        approval="auto",
    )
    assert session.outputs[0] == 'close_ticket {"ids": [1, 2]}'
    assert session.outputs[1].startswith("Not run") and "ids?" in session.outputs[1]
    assert [len(offered(request)) for request in server.requests] == [0, 1, 2, 3]


async def test_what_is_loaded_follows_the_log(bench, server, catalog):
    options = {"mcp": catalog.serve(big=BIG)}
    script = calls(load("get_issue")), says(words(3000)), calls(load("get_label")), says("Two.")
    async with bench.open(*script, says("Three."), **options) as session:
        await session.turn("one")
        await session.turn("two")
        session.send(Rewind(turn=session.of("turn_started")[-1].id, files=False, conversation=True))
        await session.answer("restore")
        await session.until("messages_returned")
        await session.turn("three")
        session.send(Compact(keep=0))
        await session.until("compacted")
    await bench.run(says("Four."), resume=session.result.session, **options)
    assert offered(server.requests[3]) == ["big__get_issue", "big__get_label"]
    assert offered(server.requests[4]) == offered(server.requests[-1]) == ["big__get_issue"]


@pytest.mark.parametrize(("age", "year"), [("old", "2025"), ("new", "2026")])
async def test_a_tool_that_is_added_later_appears(bench, catalog, age, year):
    mcp_forks.start()
    growing = mcp_forks.forked(str(Path(__file__).parents[2] / "support/mcp_growing.py"))
    growing["args"] = [*growing["args"], age]
    options = {"mcp": {"tree": growing}, "approval": "auto"}
    async with bench.open(calls(call("mcp__tree__grow")), says("OK."), **options) as session:
        await session.turn()
        toolbox = session.engine.dispatcher.runtime.toolbox
        await eventually(lambda: "mcp__tree__sprout" in toolbox.names)
    assert session.outputs[0].startswith(year)


async def test_loading_grants_nothing(bench, catalog):
    names = "get_issue", "get_label", "get_order", "delete_issue"
    steps = load(*names), *(call(f"mcp__big__{name}") for name in names)
    session = await bench.run(
        *map(calls, steps),
        says("OK."),
        mcp=catalog.serve(big=BIG),
        mode="plan",
        approval="auto",
        deny="mcp__big__get_label",
        hooks=[{"on": "before_tool", "tools": "mcp__big__get_order", "run": "exit 2"}],
    )
    assert session.outcomes == ["ok", "ok", "refused", "refused", "refused"]


async def test_a_sub_agent_loads_for_itself_and_only_what_it_may_use(bench, server, catalog):
    header = "name: clerk\ndescription: Files.\ntools: read, mcp__big__*\n"
    bench.put(".claude/agents/clerk.md", f"---\n{header}---\nFile it.")
    server.child("do a", calls(load("get_issue")), says("Seen."))
    await bench.use(delegate(child("a", "clerk")), mcp=catalog.serve(big=BIG, other=BIG))
    assert offered(server.child_requests["do a"][-1]) == ["big__get_issue"]
    assert not offered(server.requests[-1])


async def test_calls_that_are_written_as_text_load_too(bench, server, catalog):
    def written(name, **arguments):
        return says(f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>")

    session = await bench.run(
        written("ToolSearch", query="select:mcp__big__get_issue"),
        written("mcp__big__get_issue"),
        says("OK."),
        mcp=catalog.serve(big=BIG),
        approval="auto",
        models={"compat/mock": {"tool_calls": "text"}},
    )
    described = ["- mcp__big__get_issue:" in request.system for request in server.requests]
    assert described == [False, True, True] and session.outputs[1] == "get_issue {}"


@pytest.mark.parametrize(
    ("count", "window", "slots", "deferred"),
    [(15, 200_000, 110, 0), (15, 32_000, 110, 15), (15, 200_000, 10, 15), (150, 10**6, None, 150)],
)
def test_the_budget_follows_the_window_and_the_provider(count, window, slots, deferred):
    assert len(ToolSelection(served(big=BIG[:count]), window, slots).deferred) == deferred


def test_the_tools_wanted_longest_ago_give_way_and_a_huge_one_is_never_loaded():
    huge = listing("huge", {"properties": {"a": {"description": "x" * 200_000}}})
    tools = served(big=[*BIG, huge])
    names = [tool.name for tool in tools]
    for window, slots, most in [(10**6, None, 40), (10**6, 11, 10), (16_000, None, 7)]:
        loaded = ToolSelection(tools, window, slots).loaded(names)
        assert {tool.name for tool in loaded} == set(names[-1 - most : -1])


@pytest.mark.parametrize(("servers", "each"), [(1, 2000), (20, 15), (500, 4)])
def test_the_index_is_bounded(servers, each):
    listings = [listing(f"do_the_thing_{n}", description="x" * 1000) for n in range(each)]
    tools = served(**{f"server{n}": listings for n in range(servers)})
    index = ToolSelection(tools, 200_000, 110).index
    assert len(index.encode()) < 4500 and index.startswith(f"server0 ({each}):")


@pytest.mark.parametrize(
    ("query", "best"),
    [("merging the branches", "merge_branch"), ("pull request", "getPullRequest"), ("天气", "tq")],
)
def test_words_find_a_tool(query, best):
    tools = served(big=[*BIG, listing("getPullRequest"), listing("tq", description="查询天气预报")])
    strong, _ = search(query, tools)
    assert strong[0].short_name == best


async def test_a_large_set_up_starts_under_30_kb_and_all_of_it_can_be_used(bench, server, catalog):
    filler = "Use it when the work calls for a careful review of such matters in this project. " * 3
    for number in range(200):
        topic = "Tunes zeppelins." if number == 199 else filler
        header = f"---\nname: team-workflow-{number:03}\ndescription: {topic}\n---\n"
        bench.put(f".claude/skills/team-workflow-{number:03}/SKILL.md", f"{header}Step {number}.")
    for number in range(100):
        topic = "Audits yachts." if number == 99 else filler
        header = f"---\nname: team-specialist-{number:03}\ndescription: {topic}\n---\n"
        bench.put(f".claude/agents/team-specialist-{number:03}.md", f"{header}Work.")
    server.child("do a", says("Audited."))
    steps = [
        call("catalog_search", query="zeppelins yachts"),
        call("skill", name="team-workflow-199"),
        delegate(child("a", "team-specialist-099")),
        call("load_tools", query="watch an order"),
        call("mcp__big__watch_order", ids=[7]),
    ]
    session = await bench.run(
        *map(calls, steps),
        says("OK."),
        mcp=catalog.serve(small=BIG[:3], big=BIG[3:]),
        approval="auto",
        search={"service": "searxng", "url": server.url},
    )
    first = server.requests[0]
    assert len(json.dumps(BIG)) > 150_000
    assert int(first.headers["content-length"]) < 30_000 and len(offered(first)) == 3
    assert not any(word in json.dumps(first.body) for word in ("zeppelin", "yacht", "watch_order"))
    found, skill, report, loaded, result = session.outputs
    assert "team-workflow-199" in found and "team-specialist-099" in found
    assert "Step 199." in skill and "Audited." in report
    assert "mcp__big__watch_order" in loaded and result == 'watch_order {"ids": [7]}'

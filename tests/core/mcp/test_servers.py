import json
import secrets
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from pilothouse.core.protocol.commands import ShowServers, Undo
from pilothouse.core.system.processes import spawn
from support import mcp_forks
from support.bench import Sleep, eventually, wait_for
from support.screen import at_the_workbench
from support.script import bash, call, calls, child, delegate, hangs, says

PROGRAM = str(Path(__file__).parents[2] / "support/mcp_server.py")
SHOP = mcp_forks.forked(PROGRAM)


@pytest.fixture(autouse=True)
def forks():
    mcp_forks.start()


def use(tool, /, **arguments):
    return call(f"mcp__shop__{tool}", **arguments)


def offered(request):
    names = (tool["function"]["name"] for tool in request.body["tools"])
    return [name for name in names if name.startswith("mcp__")]


def is_running(word):
    return (
        word in subprocess.run(["ps", "-Aww", "-o", "args="], capture_output=True, text=True).stdout
    )


def test_a_project_s_file_works_as_people_save_it_and_one_process_serves_all_calls(bench, server):
    bench.environ |= {"PY": sys.executable, "ANTHROPIC_API_KEY": "sk-not-for-servers"}
    arguments = json.dumps(SHOP["args"])[1:-1]
    text = f"""\ufeff{{ // Ours.
      "mcpServers": {{"shop": {{"type": "stdio", "command": "${{PY}}", "args": [{arguments},],
        "env": {{"REGION": "${{NONE:-north}}", "PORT": 80}}, "autoApprove": [], /* more */ }},}},
    }}"""
    bench.put(".mcp.json", text.replace("\n", "\r\n"))
    asked = [use("variable", name=name) for name in ("REGION", "PORT", "ANTHROPIC_API_KEY", None)]
    server.will(says("None."), calls(use("tick"), use("tick"), *asked), says("OK."))
    assert "Ignoring this folder's .mcp.json" in bench.headless("go").stderr
    done = bench.headless("--trust", "--allow", "mcp__shop", "go")
    results = [message.text for message in server.requests[-1].messages[-6:]]
    assert results == ["tick 1", "tick 2", "north", "80", "unset", "null"]
    assert not offered(server.requests[0]) and "for the log" not in done.stderr + done.stdout
    assert "a line for the log" in (bench.home / "logs/mcp-shop.log").read_text()


async def test_every_page_is_listed_and_long_names_get_stable_aliases(bench, server):
    def last_two(request):
        return calls(*map(call, offered(request)[-2:]), use("picture"), use("save", path=[]))

    session = await bench.run(last_two, says("OK."), mcp={"shop": SHOP})
    names = offered(server.requests[0])
    assert len(set(names)) == 9 and max(map(len, names)) == 64
    assert names[-1] == "mcp__shop__orders_long_long_long_long_long_long_long_lo_f5a90b8e"
    assert "Prices are in cents." in str(server.requests[0].body["tools"])
    assert session.outputs[:3] == ["1", "2", "[An image of 3×2 pixels.]"]
    assert session.of("tool_finished")[2].images and session.outcomes[3] == "failed"


async def test_its_tools_pass_the_same_gates(bench, server):
    guard = {"on": "before_tool", "tools": "mcp__shop__picture", "run": "exit 2"}
    options = {"mcp": {"shop": SHOP}, "approval": "edits", "hooks": [guard]}
    steps = use("tick"), use("tick"), use("crash"), use("picture"), use("save", path="a")
    async with bench.open(
        *map(calls, steps), says("OK."), deny="mcp__*__cr*", **options
    ) as session:
        await session.turn(answers=["session", "once"])
        assert session.outcomes == ["ok", "ok", "refused", "refused", "ok"]
        assert session.questions[1].subject == 'mcp__shop__save {"path": "a"}'
        session.send(Undo())
        await session.answer("restore")
        await session.until("files_restored")
        assert not (bench.root / "a").exists()


async def test_plan_mode_allows_only_the_read_only_ones_and_scouts_get_none(bench, server):
    server.child("do a", says("Seen."))
    steps = use("variable", name="X"), delegate(child("a")), use("tick")
    session = await bench.use(*steps, mcp={"shop": SHOP}, mode="plan")
    assert session.outcomes == ["ok", "ok", "refused"]
    assert not offered(server.child_requests["do a"][0])


async def test_a_hang_or_a_crash_costs_only_that_call_and_a_restart_begins_anew(
    bench, server, monkeypatch
):
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0.05)
    steps = call("mcp__other__hang"), use("crash"), use("tick"), bash("echo fine")
    servers = {"shop": SHOP, "other": SHOP | {"tools": "hang", "timeout": 0.1}}
    async with bench.open(*map(calls, steps), says("OK."), mcp=servers) as session:
        await session.turn()
        assert session.outcomes == ["failed"] * 2 + ["ok"] * 2
        assert "no answer in 0.1 s" in session.outputs[0] and "not sent again" in session.outputs[1]
        assert server.requests[0].body["tools"] == server.requests[-1].body["tools"]
        session.send(ShowServers(restart="shop"))
        assert (await session.until("servers_shown")).servers["other"].endswith("1 tool: hang")
        server.will(calls(use("tick")), says("OK."))
        await session.turn()
        assert session.outputs[2] == session.outputs[-1] == "tick 1"


async def test_one_that_never_starts_holds_up_only_the_first_request(bench, monkeypatch):
    bench.environ["MCP_TIMEOUT"] = "100"
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0.05)  # It ignores EOF.
    sleep = Sleep()
    servers = {"slow": {"command": str(sleep)}}
    async with bench.open(says("One."), says("Two."), mcp=servers) as session:
        assert [(await session.turn()).text for _ in "12"] == ["One.", "Two."]
        assert session.notices.count("still start: slow") == 1
        await eventually(lambda: sleep.running)
    await eventually(lambda: not sleep.running)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"mcpServers": {\n"a": {"command": "x"\n"args": []}}}', ".mcp.json, line 3"),
        ('{"mcpServers": {"a": {\n"env": 3}}}', ".mcp.json, line 2: mcp.a.env cannot be 3"),
        ('{"mcpServers": []}', "lists no servers"),
        ('{"mcpServers": {"a": {"comand": "x"}}}', "either a command or a url"),
        ('{"mcpServers": {"a": {"command": "nonesuch"}}}', "nonesuch: No such file"),
        ('{"mcpServers": {"a": {"command": "${NONE}"}}}', "needs the variable NONE"),
        ('{"mcpServers": {"a": {"command": "sh -c \'echo hi; echo no >&2\'"}}}', "mcp-a.log"),
        ('{"mcpServers": {"a": {"url": "shop"}}}', "a is down"),
    ],
)
async def test_a_fault_is_named_and_the_session_goes_on(bench, text, said):
    bench.put(".mcp.json", text)
    session = await bench.run(says("OK."), trust=True)
    assert said in session.notices and session.result.status == "done"


@pytest.mark.parametrize(("kind", "path"), [("streamable-http", "mcp"), ("sse", "sse")])
async def test_http_sends_its_headers_and_survives_the_server_s_end(bench, monkeypatch, kind, path):
    monkeypatch.setattr("pilothouse.core.mcp.server.RECONNECT_PAUSES", (0.0,))
    bench.environ["TEAM"] = "blue"
    with socket.create_server(("127.0.0.1", 0)) as sock:
        url = f"http://127.0.0.1:{sock.getsockname()[1]}/{path}"
        listening_on_stdin = mcp_forks.forked(PROGRAM, "0", kind)
        process = await spawn([sys.executable, *listening_on_stdin["args"]], stdin=sock.fileno())
    shop = {"type": kind, "url": url, "headers": {"X-Team": "${TEAM}"}}
    bench.put(".mcp.json", json.dumps({"mcpServers": {"shop": shop}}))
    try:
        steps = use("header", name="x-team"), use("crash"), use("tick")
        session = await bench.run(*map(calls, steps), says("OK."), trust=True)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    assert session.outputs[0] == "blue" and session.outcomes == ["ok", "failed", "failed"]


def test_a_server_does_not_outlive_a_killed_engine(bench, server):
    sleep = Sleep()
    bench.configure(f'[mcp.deaf]\ncommand = "{sleep}"')
    server.will(hangs())
    with bench.start("run", *bench.model_options, "go") as process:
        wait_for(lambda: sleep.running)
        process.kill()
    wait_for(lambda: not sleep.running)


async def test_the_workbench_shows_their_state_and_ends_them(bench):
    mark = f"mark-{secrets.token_hex()}"
    marked = mcp_forks.forked(PROGRAM, mark)
    servers = {"shop": marked, "[old]": SHOP | {"enabled": False}}
    async with at_the_workbench(bench, says("Hello."), opening="go", mcp=servers) as person:
        await person.sees("Hello.")
        await person.sends("/mcp")
        await person.sees("ready, 9 tools: tick")
        await person.sees("[old]  off")
        assert is_running(mark)
    await eventually(lambda: not is_running(mark))

"""Signing in, coming back, and all that a server offers or asks besides its tools."""

import asyncio
import json
import os
import signal
import stat
import subprocess
from types import SimpleNamespace

import httpx
import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.mcp.elicitation import form_content, form_fields
from pilothouse.core.mcp.prompts import parse_arguments
from pilothouse.core.mcp.requests import Requests
from pilothouse.core.mcp.roots import names_a_folder
from pilothouse.core.protocol.commands import FindFiles, Interrupt, ShowServers, Submit
from pilothouse.core.protocol.inventory import Reload
from pilothouse.core.protocol.servers import SignInToServer, SignOutOfServer
from pilothouse.core.settings.loading import load_settings
from support import mcp_forks, toolchains
from support.bench import MCP_SERVER, PATIENCE, eventually
from support.screen import at_the_workbench
from support.script import call, calls, says


@pytest.fixture(autouse=True)
def quick_reconnects(monkeypatch):
    monkeypatch.setattr("pilothouse.core.mcp.server.RECONNECT_PAUSES", (0.0, 0.0))


def open_desk(**options):
    from support import mcp_desk  # Late: it loads the SDK.

    return mcp_desk.open_desk(**options)


def at(desk, **settings):
    return {"mcp": {"desk": {"url": desk.url, **settings}}, "approval": "auto"}


def use(tool, /, **arguments):
    return calls(call(f"mcp__desk__{tool}", **arguments))


async def output_of(session, server, step, answers=()):
    server.will(step, says("OK."))
    await session.turn(answers=answers)
    return session.outputs[-1]


def record_browser(bench):
    """Returns the file in which the person's browser writes each address that it is given."""
    visits = bench.root.parent / "visits"
    bench.environ["BROWSER"] = f"sh -c 'echo \"$0\" >> {visits}'"
    return visits


async def browse(url, *, follow_redirects=True):
    async with httpx.AsyncClient(trust_env=False, verify=False) as browser:
        return await browser.get(url, follow_redirects=follow_redirects)


async def test_a_401_says_to_sign_in_and_the_token_is_private_refreshed_and_revoked(bench, server):
    visits = record_browser(bench)
    async with open_desk(has_sign_in=True) as desk, bench.open(**at(desk)) as session:
        await session.until("notice", lambda notice: "mcp login desk" in notice.text)
        assert not visits.exists() and not (bench.home / "sign-ins").exists()

        session.send(SignInToServer(server="desk"))
        await session.until("question_asked")
        await browse(await eventually(lambda: visits.exists() and visits.read_text().strip()))
        await session.until("notice", lambda notice: "signed in" in notice.text)
        assert (await output_of(session, server, use("who"))).startswith("pilothouse [REDACTED")
        (token,) = desk.authority.access
        assert token not in bench.log.read_text() + str(server.requests[-1].body)
        (stored,) = bench.home.glob("sign-ins/1/*")
        assert stat.S_IMODE(stored.stat().st_mode) == 0o600

        desk.authority.access.clear()
        assert await output_of(session, server, use("sell")) == "sale 1"
        session.send(SignOutOfServer(server="desk"))
        await session.until("notice", lambda notice: "revoked" in notice.text)
        assert not desk.authority.refresh
        assert "needs the person to sign in" in await output_of(session, server, use("sell"))
        assert len(visits.read_text().splitlines()) == 1


async def test_a_sign_in_over_ssh_serves_a_session_that_is_already_open(bench, server):
    async with open_desk(has_sign_in=True) as desk:
        bench.configure(f'[mcp.desk]\nurl = "{desk.url}"')
        async with bench.open(approval="auto", attended=False) as session:
            await session.until("notice", lambda notice: "mcp login desk" in notice.text)
            with bench.start("mcp", "login", "desk", stdin=subprocess.PIPE, text=True) as login:
                try:
                    lines = (line for line in login.stderr if line.startswith("http"))
                    page = await asyncio.to_thread(next, lines)
                    end = (await browse(page.strip(), follow_redirects=False)).headers["location"]
                    out, err = await asyncio.to_thread(login.communicate, f"what?\n{end}\n")
                finally:
                    login.kill()
            assert out == "You are signed in to desk.\n" and "not where this sign-in ended" in err
            assert await output_of(session, server, use("sell")) == "sale 1"


async def test_a_wrong_token_in_the_settings_is_named(bench):
    async with open_desk(has_sign_in=True) as desk:
        session = await bench.run(says("OK."), **at(desk, headers={"Authorization": "Bearer x"}))
    assert "HTTP 401" in session.notices and "Correct its Authorization header" in session.notices


@pytest.mark.parametrize("is_old", [True, False])
async def test_http_comes_back_and_no_call_is_made_twice(bench, server, is_old):
    async with open_desk(is_old=is_old) as desk, bench.open(**at(desk)) as session:
        assert "not sent again" in await output_of(session, server, use("sell", then_cut=True))
        assert desk.sales == 1

        await desk.stop()
        await desk.start()  # Any session has expired.
        assert await output_of(session, server, use("sell")) == "sale 2"

        await desk.stop()
        assert "is down" in await output_of(session, server, use("sell"))
        await desk.start()
        assert await output_of(session, server, use("sell")) == "sale 3"
        assert session.notices.count("is down") == 1


async def test_only_a_status_that_proves_a_lost_session_has_the_call_sent_again(bench, server):
    error = {"code": -32000, "message": "Bad Request: No valid session ID provided"}
    async with open_desk(is_old=True) as desk, bench.open(**at(desk)) as session:
        await output_of(session, server, use("sell"))
        desk.next_response = 400, {"jsonrpc": "2.0", "id": None, "error": error}
        assert await output_of(session, server, use("sell")) == "sale 2"
        desk.next_response = 504, "A proxy gave up."
        assert "HTTP 504" in await output_of(session, server, use("sell"))
        assert desk.sales == 2


async def test_a_registered_client_signs_in_and_its_secret_needs_an_issuer(bench, server, port):
    from mcp.shared.auth import OAuthClientInformationFull

    oauth = {"client_id": "ours", "callback_port": port}
    async with open_desk(has_sign_in=True) as desk:
        desk.authority.clients["ours"] = OAuthClientInformationFull(
            client_id="ours",
            redirect_uris=[f"http://localhost:{port}/callback"],
            token_endpoint_auth_method="none",
        )
        options = at(desk, oauth=oauth)
        options["mcp"]["other"] = {"url": desk.url, "oauth": oauth | {"client_secret": "s"}}
        async with bench.open(**options) as session:
            session.send(SignInToServer(server="other"))
            await session.until("notice", lambda notice: "oauth.issuer" in notice.text)
            session.send(SignInToServer(server="desk"))
            page = (await session.until("question_asked")).question.url
            await browse(page)
            await session.until("notice", lambda notice: "signed in" in notice.text)
            desk.authority.access.clear()
            assert await output_of(session, server, use("sell")) == "sale 1"
        assert list(desk.authority.clients) == ["ours"]


async def test_a_program_that_keeps_dying_is_started_only_so_often(bench):
    mcp_forks.start()
    shop = mcp_forks.forked(MCP_SERVER)
    script = 'echo $$ >> starts; exec "$0" "$@"'
    shop = {"command": "sh", "args": ["-c", script, shop["command"], *shop["args"]]}
    async with bench.open(mcp={"shop": shop}) as session:
        managed = session.engine.dispatcher.servers.all["shop"]

        def starts():
            return (bench.root / "starts").read_text().split()

        for count in (1, 2, 3):
            await eventually(lambda: managed.state == "ready" and len(starts()) == count)  # noqa: B023
            os.kill(int(starts()[-1]), signal.SIGKILL)
            await eventually(lambda: managed.state != "ready" or len(starts()) > count)  # noqa: B023
        await session.until("notice", lambda notice: "shop is down" in notice.text)
        assert len(starts()) == 3


async def test_resources_and_prompts_reach_the_model(bench, server):
    steps = use("resources", search="serve"), use("resources", uri="desk://orders/7"), says("OK.")
    async with open_desk() as desk, bench.open(says("Hi."), *steps, **at(desk)) as session:
        await session.turn('/mcp__desk__greet "Ann Lee" very warmly')  # The server still starts.
        assert server.requests[0].messages[-1].text == "Greet Ann Lee very warmly."
        commands = session.of("ready")[-1].commands
        assert commands["mcp__desk__greet"] == ("name [manner]", "Greets a guest.")

        await session.turn("See @desk:desk://menu, @desk:desk://ledger and @desk:desk://none.")
        attached = session.of("user_message")[-1].attached
        assert "[desk:desk://menu]\nTea: 3" in attached and "of 1,200,000 bytes.]" in attached
        assert "@desk:desk://none is not attached. desk refused" in session.notices
        assert "no such file" not in session.notices
        assert session.outputs == ["desk://menu  menu. What we serve", "Order 7"]

        session.send(FindFiles(query="desk:men"))
        assert (await session.until("files_found")).paths == ("desk:desk://menu",)
        for text, said in {
            "/mcp__desk__greet": "It needs name",
            "/mcp__desk__gret": "greet?",
        }.items():
            session.send(Submit(text=text))
            await session.until("notice", lambda notice: said in notice.text)  # noqa: B023


@pytest.mark.parametrize("has_begun", [True, False])
async def test_an_interrupt_does_not_wait_for_a_prompt(bench, monkeypatch, has_begun):
    monkeypatch.setattr("pilothouse.core.mcp.server._FETCH_TIMEOUT", 3600)
    monkeypatch.setattr("pilothouse.core.engine.commands.servers._QUIET_SECONDS", 0)
    async with open_desk() as desk, bench.open(says("Hi."), **at(desk)) as session:
        session.send(Submit(text="/mcp__desk__ponder"))
        if has_begun:
            await eventually(desk.is_pondering.is_set)
            await session.until("notice", lambda notice: "Waiting for" in notice.text)
        session.send(Interrupt())
        assert (await session.until("messages_returned")).texts == ("/mcp__desk__ponder",)
        assert (await session.turn("/mcp__desk__greet Ann")).text == "Hi."


async def test_a_server_whose_tools_load_on_demand_does_all_the_rest(bench, server):
    async with open_desk(spare_tools=90) as desk:
        bench.configure(f'[mcp.desk]\nurl = "{desk.url}"')
        async with bench.open(approval="auto") as session:
            server.will(use("resources", uri="desk://orders/7"), use("sell"), says("OK."))
            await session.turn("/mcp__desk__greet @desk:desk://menu")
            assert "'name': 'mcp__" not in str(server.requests[0].body["tools"])
            assert "Tea: 3" in server.requests[0].text and session.outputs == ["Order 7", "sale 1"]
            loaded = server.requests[-1].body["tools"]

            await desk.stop()
            await desk.start()
            assert await output_of(session, server, use("sell")) == "sale 2"

            guard = {
                "matcher": "mcp__desk__.*",
                "hooks": [{"type": "command", "command": "exit 2"}],
            }
            bench.put("../.claude/settings.json", json.dumps({"hooks": {"PreToolUse": [guard]}}))
            bench.configure(f'[mcp.desk]\nurl = "{desk.url}"\ntimeout = 99')
            session.send(Reload())
            await session.answer("trust")
            await session.until("notice", lambda notice: "Reloaded" in notice.text)
            await output_of(session, server, use("sell"))
            assert server.requests[-1].body["tools"] == loaded
            await output_of(session, server, use("who"))  # It is not loaded.
            assert session.outcomes[-2:] == ["refused"] * 2 and desk.sales == 2


async def test_a_slow_list_is_named_and_costs_no_tool(bench, monkeypatch):
    monkeypatch.setattr("pilothouse.core.mcp.connection._LISTING_TIMEOUT", 0)
    monkeypatch.setattr("pilothouse.core.engine.mcp_servers._RESTART_WAIT", PATIENCE)
    async with open_desk() as desk, bench.open(**at(desk)) as session:
        session.send(ShowServers(restart="desk"))
        state = (await session.until("servers_shown")).servers["desk"]
    assert state.startswith("ready, too slow to list its prompts") and "4 tools" in state


async def test_a_mention_is_no_way_round_a_deny_rule(bench):
    async with open_desk() as desk:
        prompt = "@desk:desk://menu"
        session = await bench.run(says("OK."), prompt=prompt, deny="mcp__desk", **at(desk))
    assert "is not attached" in session.notices and not session.of("user_message")[0].attached


@pytest.mark.parametrize("is_old", [True, False])
async def test_a_server_s_form_is_a_question(bench, server, is_old):
    async with open_desk(is_old=is_old) as desk, bench.open(**at(desk)) as session:
        answers = ("send", '{"seats": 0}'), ("send", '{"seats": "2"}')
        output = await output_of(session, server, use("book"), answers)
        assert output == "accept {'seats': 2, 'room': 'bar'}"
        assert session.questions[1].problem == "Seats: Give at least 1."

        server.will(use("book"))
        session.send(Submit(text="go"))
        await session.until("question_asked")
        session.send(Interrupt())
        assert (await session.until("question_closed")).answer is None


async def test_a_link_opens_only_if_the_person_says_so_and_only_a_web_page(bench, server):
    visits = record_browser(bench)
    async with open_desk(is_old=True) as desk, bench.open(**at(desk)) as session:
        assert "has not been" in await output_of(session, server, use("pay", url="file:///x"))
        assert "has not been" in await output_of(
            session, server, use("pay", url=desk.url), ["decline"]
        )
        assert not visits.exists()
        output = await output_of(session, server, use("pay", url=desk.url), ["open", "done"])
        assert "you may try again" in output
        await eventually(lambda: visits.exists() and visits.read_text() == f"{desk.url}\n")


async def test_the_person_s_time_does_not_count_and_a_withdrawn_question_closes(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    for module in ("mcp.requests", "session.waiting"):
        monkeypatch.setattr(f"pilothouse.core.{module}.time", clock)
    requests = Requests()

    async def slow_person(params):
        clock.monotonic = lambda: 3600
        if params.get("never"):
            await asyncio.Event().wait()
        return {"action": "accept"}

    assert await requests.elicit({}) == {"action": "decline"}  # No request is under way.
    result = await requests.run(requests.elicit({}), 60, slow_person)
    assert result == {"action": "accept"}

    async def impatient_server():
        asking = asyncio.Task(requests.elicit({"never": True}))
        await asyncio.sleep(0.01)
        asking.cancel()
        return {}

    assert await requests.run(impatient_server(), 60, slow_person) == {}


async def test_the_workbench_fills_in_a_form(bench):
    async with (
        open_desk() as desk,
        at_the_workbench(bench, use("book"), says("Done."), opening="go", **at(desk)) as person,
    ):
        await person.is_asked("The MCP server desk asks")
        await person.press("y")
        await person.sees("Seats is needed.")
        await person.press("1", "4", "enter", "2", "2", "y")
        await person.sees("Done.")
    assert bench.server.requests[-1].messages[-1].text == "accept {'seats': 4, 'room': 'garden'}"


async def test_the_reference_servers_work_and_nobody_there_declines(bench, server):
    bench.environ |= toolchains.node()
    servers = {
        "all": toolchains.mcp_server("everything") | {"tools": ["*roots*", "trigger-elic*"]},
        "files": toolchains.mcp_server("filesystem") | {"tools": "read_text_file"},
        "docs": toolchains.mcp_server("filesystem") | {"tools": "read_text_file"},
    }
    servers["docs"]["args"].append("docs")
    bench.put("docs/guide.md")
    steps = (
        call("mcp__all__get-roots-list"),
        call("mcp__all__trigger-elicitation-request"),
        call("mcp__files__read_text_file", path=str(bench.put("a.txt", "Within the root."))),
        call("mcp__docs__read_text_file", path=str(bench.root / "a.txt")),
    )
    options = {"mcp": servers, "approval": "auto", "attended": False}
    async with bench.open(*map(calls, steps), says("OK."), says("OK."), **options) as session:
        await session.turn("/mcp__all__args-prompt Oslo")
        assert "weather in Oslo" in server.requests[0].messages[-1].text
        roots, form, text, outside_docs = session.outputs
        assert bench.root.as_uri() in roots and "declined" in form and "Within the root." in text
        assert "Access denied" in outside_docs
        assert "nobody is here to answer" in session.notices

        session.send(FindFiles(query="all:architecture"))
        (address, *_) = (await session.until("files_found")).paths
        await session.turn(f"Read @{address}")
        assert "Architecture" in session.of("user_message")[-1].attached


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("", {}),
        ("'New York' it's  \n cold", {"city": "New York", "note": "it's  \n cold"}),
        ('note="a b" Oslo', {"city": "Oslo", "note": "a b"}),
        ("x=1 C:\\dir", {"city": "x=1", "note": "C:\\dir"}),
        ("city=a note=b c", None),
    ],
)
def test_a_prompt_s_arguments_go_by_place_or_by_name(typed, values):
    if values is None:
        with pytest.raises(UserError, match="c is left over"):
            parse_arguments(typed, ["city", "note"])
    else:
        assert parse_arguments(typed, ["city", "note"]) == values


@pytest.mark.parametrize(
    ("schema", "good", "value", "bad"),
    [
        ({"type": "number", "maximum": 3}, "2.5", 2.5, "nan"),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "7", 7, "7.5"),
        ({"type": "boolean"}, False, False, "no"),
        ({"type": "string", "format": "date"}, "2027-01-31", "2027-01-31", "31/01/2027"),
        ({"type": "string", "format": "email"}, "a@b.c", "a@b.c", "a@"),
        ({"type": "string", "oneOf": [{"const": "r", "title": "Red"}]}, "r", "r", "Red"),
        ({"type": "array", "minItems": 1, "items": {"enum": ["a"]}}, ["a"], ["a"], []),
    ],
)
def test_a_form_takes_only_what_its_schema_allows(schema, good, value, bad):
    fields = form_fields({"properties": {"x": schema}})
    assert form_content(fields, json.dumps({"x": good})) == {"x": value}
    with pytest.raises(ValueError, match="x: "):
        form_content(fields, json.dumps({"x": bad}))


@pytest.mark.parametrize(
    ("text", "is_named"),
    [
        *((text, True) for text in (".", "my docs", "--dir=my docs", "a,src", "~/src", "/")),
        ("npx -y server-filesystem 'my docs'", True),
        *((text, False) for text in ("", "-y", "@scope/server", "src/main.js", "x" * 5000)),
        ("https://example.test/mcp", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_folder_in_a_program_s_settings_is_noticed(tmp_path, text, is_named):
    for name in ("my docs", "src"):
        (tmp_path / name).mkdir()
    assert names_a_folder([text], tmp_path, str(tmp_path)) == is_named


def test_claude_code_s_servers_are_read_in_its_order_and_ours_win(bench):
    def named(command, *names):
        return {"mcpServers": {name: {"command": command} for name in names}}

    state = named("user", "a", "b", "c", "d", "e") | {"history": "x" * 2_000_000}
    state["mcpServers"] |= {"bad": {"env": 3}, "f": {"url": "u", "oauth": {"callbackPort": 8}}}
    here = named("local", "c") | {"disabledMcpServers": ["d"]}
    state["projects"] = {str(bench.root): here, "/elsewhere": named("other", "a", "z")}
    (bench.root.parent / ".claude.json").write_text(json.dumps(state))
    bench.put(".mcp.json", json.dumps(named("project", "b", "c")))
    bench.configure("[mcp.e]\nenabled = false")
    loaded = load_settings(bench.launch(trust=True), bench.root)
    servers = loaded.settings.mcp
    in_use = {name: server.command for name, server in servers.items() if server.enabled}
    assert in_use == {"a": "user", "b": "project", "c": "local", "f": None}
    assert servers["f"].oauth.callback_port == 8 and "mcp.bad.env" in loaded.problems[0]


def test_the_command_line_lists_servers_and_refuses_what_takes_no_sign_in(bench):
    bench.configure('[mcp.old]\ncommand = "x"\nenabled = false\n[mcp.odd]\nurl = "odd"')
    listed = bench.command("mcp", "list")
    assert listed.returncode == 1 and "odd  failed. Its url must start" in listed.stdout
    assert "old  off" in listed.stdout and not list(bench.home.glob("sessions/*"))
    assert "takes no sign-in" in bench.command("mcp", "login", "old").stderr

"""`pilothouse acp`, as an editor sees it."""

import asyncio
import base64
import io
import json
import re
import shlex
import subprocess

import httpx
import pytest
from acp import RequestError, schema
from PIL import Image

from pilothouse.core.client.board import CardList, send_once
from pilothouse.core.protocol.questions import Answer
from pilothouse.core.settings.home import Home
from support import mcp_forks, shop, toolchains
from support.bench import MCP_SERVER, PATIENCE, PROGRAM, Sleep, eventually, lacks, wait_for
from support.editor import NEVER, NODE_MODULES, open_editor
from support.script import (
    Fails,
    bash,
    call,
    calls,
    check,
    child,
    delegate,
    hangs,
    plan,
    says,
    task,
    write,
)

ASK = call(
    "ask_user", questions=[{"question": "Which?", "options": ["A", "B"], "recommended": "B"}]
)


async def test_a_turn_shows_its_thinking_its_diff_its_check_and_its_verdict(bench):
    shop.open_shop(bench)
    script = calls(call("read", path="total.py"), thinking="Hm."), calls(shop.FIX), says("Fixed.")
    async with open_editor(bench, *script, check=[shop.CHECK], approval="auto") as editor:
        assert await editor.say(await editor.start(), "fix the total") == "end_turn"
    assert editor.text("agent_thought_chunk") == "Hm."
    assert editor.text().count("Fixed.") == 1
    assert "Fixed.\n\n**Verdict:** ✓ 1 file +1 −1 · proved by" in editor.text()
    assert editor.text("user_message_chunk") == ""
    edit = editor.calls["edit total.py"]
    path = str(bench.root / "total.py")
    assert edit["locations"] == [{"path": path, "line": 2}]
    after = (bench.root / "total.py").read_text()
    assert edit["content"] == [
        {"type": "diff", "path": path, "oldText": shop.TOTAL, "newText": after}
    ]
    (ran,) = [call for title, call in editor.calls.items() if title.startswith("Check")]
    assert (ran["kind"], ran["status"]) == ("execute", "completed")
    assert editor.updates("usage_update")
    assert editor.updates("session_info_update")[-1]["title"].lower() == "fix the total"


async def test_only_a_chosen_option_allows_a_change(bench):
    answers = [None, RequestError(-32603, "broken"), "no such option", "Refuse", "Allow once"]
    script = [calls(write(f"{number}.txt")) for number in range(len(answers))]
    async with open_editor(bench, *script, says("Done."), approval="ask") as editor:
        await editor.say(await editor.start(), "go", answers=answers)
    assert [file.name for file in bench.root.glob("*.txt")] == ["4.txt"]
    asked = editor.questions[0]["toolCall"]
    assert asked["toolCallId"] == editor.calls["write 0.txt"]["toolCallId"]
    assert asked["content"][0] == {"type": "diff", "path": f"{bench.root}/0.txt", "newText": "x\n"}
    assert editor.calls["write 0.txt"]["status"] == "failed"


async def test_cancelling_ends_an_open_question_and_a_stream_and_the_session_goes_on(bench):
    stalled = hangs("Well")
    script = calls(write("a.txt")), stalled, says("Here.")
    async with open_editor(bench, *script, approval="ask") as editor:
        session = await editor.start()
        for has_begun in (lambda: editor.questions, lambda: "Well" in editor.text()):
            turn = asyncio.create_task(editor.say(session, "go", answers=[NEVER]))
            await eventually(has_begun)
            await editor.agent.cancel(session_id=session)
            assert await turn == "cancelled"
        stalled.hold.set()
        assert await editor.say(session, "again") == "end_turn"
    assert not (bench.root / "a.txt").exists()
    assert editor.calls["write a.txt"]["status"] == "failed"


async def test_the_board_shows_a_session_and_can_answer_it(bench):
    async with open_editor(bench, calls(write("a.txt")), says("OK."), approval="ask") as editor:
        session = await editor.start()
        turn = asyncio.create_task(editor.say(session, "go", answers=[NEVER]))
        board = CardList(Home.find(bench.environ))
        (card,) = await eventually(lambda: [one for one in board.cards(stored=0) if one.question])
        await send_once(bench.environ, card.id, Answer(question=card.question, choice="once"))
        assert await turn == "end_turn"
    assert editor.sent("$/cancel_request")
    assert (bench.root / "a.txt").exists()


async def test_a_plan_waits_for_approval_and_then_shows_its_progress(bench):
    script = (
        calls(plan(check("V-001", "I-001", "test -f a.txt"))),
        calls(task("I-001", "in_progress"), write("a.txt"), task("I-001", "done")),
        says("Made."),
    )
    async with open_editor(bench, *script, approval="auto") as editor:
        session = await editor.start()
        await editor.say(session, "/plan make a file", answers=[None])
        assert "```sh\ntest -f a.txt\n```" in editor.text()
        assert "Needs approval" in editor.text()
        assert not editor.updates("plan")
        await editor.say(session, "/plan", answers=["Approve"])
        await editor.say(session, "/undo", answers=["Yes"])
    statuses = [update["entries"][0]["status"] for update in editor.updates("plan")]
    assert statuses[:2] == ["pending", "in_progress"]
    assert "completed" in statuses
    modes = [update["currentModeId"] for update in editor.updates("current_mode_update")]
    assert modes == ["agent", "plan", "agent"]
    assert editor.calls["Check V-001, before the work: test -f a.txt"]["status"] == "failed"
    assert editor.calls["Check V-001: test -f a.txt"]["status"] == "completed"
    assert {call["status"] for call in editor.calls.values()} == {"completed", "failed"}
    assert not (bench.root / "a.txt").exists()


async def test_a_client_that_allows_everything_cannot_extend_a_budget_for_ever(bench):
    script = [calls(call("glob", pattern=f"*.{number}")) for number in range(20)]
    async with open_editor(bench, *script, max_steps="1") as editor:
        stop = await editor.say(await editor.start(), "go", answers=["Extend"] * 20)
    assert (stop, len(editor.questions)) == ("max_turn_requests", 3)


@pytest.mark.parametrize(
    ("capabilities", "answer", "expected"),
    [({}, "A", "A"), ({"elicitation": {"form": {}}}, {"answer": "B", "other": "Tea"}, "Tea")],
)
async def test_the_models_question_is_a_form_or_else_a_choice(
    bench, capabilities, answer, expected
):
    async with open_editor(bench, calls(ASK), says("OK."), capabilities=capabilities) as editor:
        await editor.say(await editor.start(), "go", answers=[answer])
    assert expected in bench.server.requests[-1].messages[-1].text
    assert f"◆ {expected}" in editor.text()


async def test_a_dismissed_question_of_the_models_waits_for_the_next_message(bench):
    async with open_editor(bench, calls(ASK)) as editor:
        assert await editor.say(await editor.start(), "go", answers=[None]) == "end_turn"
    assert len(bench.server.requests) == 1


@pytest.mark.parametrize(("answer", "is_trusted"), [("Yes", True), (None, False)])
async def test_trust_is_asked_at_the_first_prompt(bench, answer, is_trusted):
    bench.put(".pilothouse/config.toml", 'approval = "auto"')
    async with open_editor(bench, says("Hello.")) as editor:
        session = await editor.start()
        await editor.agent.set_session_mode(session_id=session, mode_id="ask")
        assert not editor.questions
        await editor.say(session, "hi", answers=[answer])
    options = editor.updates("config_option_update")[-1]["configOptions"]
    values = {option["id"]: option["currentValue"] for option in options}
    assert values["mode"] == "ask"
    assert (values["approval"] == "auto") == is_trusted


async def test_the_trust_flag_covers_only_the_files_that_the_server_started_with(bench):
    bench.put(".pilothouse/config.toml", 'theme = "light"')
    async with open_editor(bench, says("One."), says("Two."), trust=True) as editor:
        await editor.say(await editor.start(), "hi")
        assert not editor.questions
        bench.put(".pilothouse/config.toml", 'approval = "auto"')
        await editor.say(await editor.start(), "hi", answers=[None])
    assert len(editor.questions) == 1
    assert "changed since you trusted" in editor.text()


async def test_options_and_commands_reach_the_engine(bench):
    bench.put(".pilothouse/commands/bug.md", "Read bug $ARGUMENTS")
    async with open_editor(bench, says("Read."), calls(write("a.txt")), says("No.")) as editor:
        session = await editor.start()
        for id, value in {"model": "compat/other", "thinking": "low", "mode": "ask"}.items():
            set = await editor.agent.set_config_option(
                session_id=session, config_id=id, value=value
            )
            assert {one.id: one.current_value for one in set.config_options}[id] == value
        with pytest.raises(RequestError, match="Choose from agent, plan, ask"):
            await editor.agent.set_session_mode(session_id=session, mode_id="yolo")
        await editor.say(session, "/bug 7")
        await editor.say(session, "write it", answers=["No"])
        for command in (
            "model",
            "budget",
            "permissions",
            "mcp",
            "context",
            "diff",
            "report",
            "reload",
            "status",
        ):
            before = editor.text()
            await editor.say(session, f"/{command}")
            assert editor.text() != before
        with pytest.raises(RequestError, match="/budget cost 5"):
            await editor.say(session, "/budget lots")
        with pytest.raises(RequestError, match="/commit needs the workbench"):
            await editor.say(session, "/commit the fix")
        with pytest.raises(RequestError, match="Did you mean /verify"):
            await editor.say(session, "/verfy")
    assert "Read bug 7" in bench.server.requests[0].text
    assert "commands: built in; .pilothouse/commands" in editor.text()
    assert "The model is compat/other:low." in editor.text()
    assert "Switch from ask to agent" in editor.questions[0]["toolCall"]["title"]
    assert not (bench.root / "a.txt").exists()
    first_update = next(i for i, one in enumerate(editor.received) if "method" in one)
    assert editor.received[first_update - 1]["result"]["sessionId"] == session
    (listed,) = editor.updates("available_commands_update")
    assert {"bug", "plan", "verify"} <= {one["name"] for one in listed["availableCommands"]}


async def test_links_images_and_buffers_reach_the_model_and_a_buffer_mentions_nothing(bench):
    linked = bench.put("my notes.txt", "one\nlinked line\nthree\n")
    bench.put("private.txt", "not for the model")
    picture = io.BytesIO()
    Image.new("RGB", (4, 4)).save(picture, "PNG")
    buffer = {"uri": (bench.root / "b.py").as_uri(), "text": "unsaved @private.txt"}
    async with open_editor(bench, says("Seen.")) as editor:
        session = await editor.start()
        with pytest.raises(RequestError, match="Send it as PNG"):
            await editor.say(session, schema.ImageContentBlock(data="AAAA", mime_type="image/png"))
        data = base64.b64encode(picture.getvalue()).decode()
        await editor.say(
            session,
            "look at",
            schema.ResourceContentBlock(name="notes", uri=f"{linked.as_uri()}#L2:2"),
            schema.EmbeddedResourceContentBlock(resource=buffer),
            schema.ImageContentBlock(data=data, mime_type="image/png"),
        )
    sent = bench.server.requests[0].text
    assert "linked line" in sent
    assert "unsaved @private.txt" in sent
    assert "is attached, as image 1" in sent
    assert "not for the model" not in sent


async def test_sessions_run_side_by_side_and_are_listed_loaded_and_resumed(bench):
    stalled = hangs("Slow")
    async with open_editor(bench, stalled, calls(write("a.txt")), says("Quick.")) as editor:
        slow = await editor.start()
        quick = await editor.start()
        turn = asyncio.create_task(editor.say(slow, "first"))
        await eventually(lambda: "Slow" in editor.text(session=slow))
        await editor.say(quick, "second")
        assert "Slow" not in editor.text(session=quick)
    stalled.hold.set()
    with pytest.raises(ConnectionError):
        await turn

    async with open_editor(bench, says("Back.")) as editor:
        listed = await editor.agent.list_sessions(cwd=editor.root)
        titles = {one.session_id: one.title for one in listed.sessions}
        assert titles == {slow: "first", quick: "second"}
        with pytest.raises(RequestError, match="is not a session"):
            await editor.agent.load_session(cwd=editor.root, session_id="gone", mcp_servers=[])
        await editor.agent.load_session(cwd=editor.root, session_id=quick, mcp_servers=[])
        assert editor.text("user_message_chunk") == "second"
        assert "Quick." in editor.text()
        assert editor.calls["write a.txt"]["content"][0]["newText"] == "x\n"
        await editor.say(quick, "third")
    assert "Quick." in bench.server.requests[-1].text
    await bench.run(says("In the workbench."), resume=slow)
    assert "Slow" in bench.server.requests[-1].text


async def test_no_model_a_bad_folder_and_a_failed_turn_are_errors_with_a_next_step(bench):
    async with open_editor(bench, model=None, base_url=None) as editor:
        with pytest.raises(RequestError, match=r"No model is set\. Run `pilothouse` in a terminal"):
            await editor.start()
        with pytest.raises(RequestError, match="Open a project first"):
            await editor.agent.new_session(cwd="shop", mcp_servers=[])
    async with open_editor(bench, Fails(401)) as editor:
        with pytest.raises(RequestError, match="key"):
            await editor.say(await editor.start(), "go")


async def test_the_editors_mcp_servers_replace_ours_and_get_their_variables(bench):
    mcp_forks.start()
    bench.configure('[mcp."My IDE"]\nurl = "odd"')
    env = [{"name": "REGION", "value": "north"}]
    server = schema.McpServerStdio(name="My IDE", env=env, **mcp_forks.forked(MCP_SERVER))
    script = calls(call("mcp__My_IDE__variable", name="REGION")), says("Hello.")
    async with open_editor(bench, *script, approval="auto") as editor:
        await editor.say(await editor.start(mcp_servers=[server]), "hi")
    assert bench.server.requests[-1].messages[-1].text == "north"


async def test_the_editors_http_server_signs_in_and_gives_its_prompts_and_its_form(bench):
    from support.mcp_desk import open_desk  # Late: it loads the SDK.

    script = calls(call("mcp__desk__book")), says("Booked.")
    options = {"capabilities": {"elicitation": {"form": {}}}, "approval": "auto"}
    async with (
        open_desk(has_sign_in=True) as desk,
        open_editor(bench, *script, **options) as editor,
    ):
        server = schema.HttpMcpServer(type="http", name="desk", url=desk.url, headers=[])
        session = await editor.start(mcp_servers=[server])
        signing_in = asyncio.create_task(editor.say(session, "/mcp login desk", answers=[NEVER]))
        page = await eventually(lambda: re.search(r"http\S+/authorize\S+", editor.text()))
        async with httpx.AsyncClient(trust_env=False, verify=False) as browser:
            await browser.get(page[0], follow_redirects=True)
        await signing_in
        answers = [{"seats": 0}, {"seats": 2, "room": "garden"}]
        await editor.say(session, "/mcp__desk__greet Ann", answers=answers)
    assert bench.server.requests[0].messages[-1].text == "Greet Ann politely."
    assert bench.server.requests[1].messages[-1].text == "accept {'seats': 2, 'room': 'garden'}"
    assert "Give at least 1" in editor.sent("elicitation/create")[1]["message"]
    listed = editor.updates("available_commands_update")[-1]["availableCommands"]
    assert "mcp__desk__greet" in [command["name"] for command in listed]


async def test_a_sub_agent_is_a_call_and_its_question_bears_its_name(bench):
    bench.server.child("do a", calls(bash("touch made")), says("Looked."))
    script = calls(delegate(child("a", "worker"))), says("Done.")
    async with open_editor(bench, *script, approval="ask") as editor:
        await editor.say(await editor.start(), "go", answers=["Allow once"])
    assert editor.calls["Sub-agent a"]["status"] == "completed"
    assert "Looked." in str(editor.calls["Sub-agent a"]["content"])
    assert editor.questions[-1]["toolCall"]["title"] == "a: touch made"
    assert {call["status"] for call in editor.calls.values()} == {"completed"}


def test_a_closed_pipe_stops_the_work_and_keeps_the_session(bench):
    sleep = Sleep()
    bench.server.will(calls(bash(f"echo noise; {sleep}")))
    argv = ["acp", *bench.model_options, "--approval", "auto"]
    with bench.start(*argv, stdin=subprocess.PIPE) as process:

        def request(method, **params):
            message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            process.stdin.write(json.dumps(message).encode() + b"\n")
            process.stdin.flush()

        request("session/new", cwd=str(bench.root), mcpServers=[])
        session = json.loads(process.stdout.readline())["result"]["sessionId"]
        request("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "go"}])
        wait_for(lambda: sleep.running)
        out, err = process.communicate(timeout=PATIENCE)
    assert (process.returncode, err) == (0, b"")
    assert {json.loads(line)["jsonrpc"] for line in out.splitlines()} <= {"2.0"}
    wait_for(lambda: not sleep.running)
    # Not the log's last line: a checkpoint that was under way may follow the result.
    entries = map(json.loads, bench.log.read_text().splitlines())
    assert [entry["status"] for entry in entries if entry["type"] == "result"] == ["interrupted"]


def test_acpx_runs_a_turn_and_answers_its_question(bench):
    acpx = NODE_MODULES / ".bin/acpx"
    if not acpx.exists():
        lacks("There is no acpx. Run scripts/toolchains.")
    bench.server.will(calls(write("a.txt")), says("Written."))
    agent = shlex.join([str(PROGRAM), "acp", *bench.model_options, "--approval", "ask"])
    done = subprocess.run(
        [acpx, "--agent", agent, "--approve-all", "exec", "write it"],
        cwd=bench.root,
        env=bench.environ | toolchains.node(),
        capture_output=True,
        text=True,
        timeout=PATIENCE * 2,
    )
    assert done.returncode == 0, done.stderr
    assert "Written." in done.stdout
    assert "Verdict" in done.stdout
    assert (bench.root / "a.txt").exists()

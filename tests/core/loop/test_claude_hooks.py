import json

import pytest

from pilothouse.core.loop.claude.answers import read_answer
from pilothouse.core.protocol.commands import Compact, Submit
from pilothouse.core.settings.claude.hook import ClaudeHook
from pilothouse.core.settings.claude_places import managed_folder
from pilothouse.core.system.processes import ExitStatus
from support.bench import Sleep, eventually, json_lines
from support.claude_hooks import PROJECT, answering, hook, put_hooks
from support.script import bash, call, calls, check, child, delegate, plan, says, words, write

RECORD = "cat >> ../seen"
BLOCK_WORD = "if grep -q forbidden; then echo Not that. >&2; exit 2; fi"


def seen(bench):
    return json_lines((bench.root.parent / "seen").read_text())


def one_by_one(*each):
    return *map(calls, each), says("OK.")


@pytest.mark.parametrize(
    ("code", "stdout", "field", "text"),
    [
        (2, "chatter", "block", "why"),
        (2, '{"hookSpecificOutput": {"permissionDecision": "allow"}}', "block", "why"),
        (1, '{"decision": "block", "reason": "no"}', "block", "no"),
        (0, '{"continue": false, "stopReason": "enough"}', "stop", "enough"),
        (0, '{"systemMessage": "hello"}', "message", "hello"),
        (0, '{"decision": ["x"], "hookSpecificOutput": 3}', "failure", "unknown decision"),
        (0, '{"decision": ', "failure", "not valid"),
        (1, "", "failure", "why"),
    ],
)
def test_an_answer_is_read_from_the_code_and_the_output(code, stdout, field, text):
    answer = read_answer(ClaudeHook("PreToolUse", "x", 1), ExitStatus(code, ""), stdout, "why\n")
    assert text in getattr(answer, field)
    assert bool(answer.block) == (field == "block")


async def test_each_event_gets_claude_code_s_input(bench, server):
    events = "SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure"
    events += " SubagentStart SubagentStop Stop SessionEnd"
    put_hooks(bench, *(hook(event, RECORD) for event in events.split()))
    server.child("do a", says("Found."))
    script = one_by_one(write("é.txt"), bash("false", timeout=5), delegate(child("a")))
    await bench.run(*script, approval="auto")
    inputs = seen(bench)
    assert [one["hook_event_name"] for one in inputs] == [
        *("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse"),
        *("PreToolUse", "PostToolUseFailure", "PreToolUse", "SubagentStart", "SubagentStop"),
        *("PostToolUse", "Stop", "SessionEnd"),
    ]
    assert (inputs[0]["source"], inputs[1]["prompt"]) == ("startup", "go")
    assert inputs[2]["tool_input"] == {"file_path": str(bench.root / "é.txt"), "content": "x\n"}
    assert inputs[4]["tool_input"] == {"command": "false", "timeout": 5000}
    assert (inputs[8]["agent_type"], inputs[8]["last_assistant_message"]) == ("Explore", "Found.")
    assert {one["transcript_path"] for one in inputs} == {str(bench.log)}


async def test_no_other_tool_and_no_sub_agent_gets_around_a_guard(bench, server):
    put_hooks(bench, hook("PreToolUse", BLOCK_WORD, "Bash|Edit|Write|Read"))
    bench.put("a", "x\ny\n")
    bench.put("forbidden.py")
    edits = [{"old": "x", "new": "z"}, {"old": "y", "new": "forbidden"}]
    patch = "*** Begin Patch\n*** Add File: b\n+x\n*** Delete File: forbidden.py\n*** End Patch"
    server.child("do w", calls(bash("echo forbidden")), says("No."))
    allowed = [
        bash("cat", background=True),
        call("job", action="write", id="1", text="echo forb", timeout=0.01),
        delegate(child("w")),
    ]
    refused = [
        call("job", action="write", id="1", text="idden\n"),
        call("edit", path="a", edits=edits),
        call("apply_patch", input=patch),
        call("code", action="outline", path="forbidden.py"),
        call("read_many_files", paths=["a", "forb*"]),
        delegate(child("c", check="echo forbidden")),
        plan(check("V-001", "I-001", "echo forbidden")),
    ]
    run = await bench.run(*one_by_one(*allowed, *refused), approval="auto")
    assert run.outcomes == ["ok"] * len(allowed) + ["refused"] * len(refused)
    assert all("the person's hook" in output for output in run.outputs[len(allowed) :])
    assert "Not that." in server.child_requests["do w"][1].text


async def test_allow_grants_nothing_and_a_changed_call_is_judged_anew(bench):
    def changing(word, **fields):
        command = answering(permissionDecision="allow", updatedInput=fields)
        return hook("PreToolUse", f"! grep -q {word} || {command}")

    hooks = changing("first", command="echo changed"), changing("second", command="git push")
    put_hooks(bench, *hooks, changing("third", content="new"))
    script = one_by_one(bash("echo first"), bash("echo second"), write("third"))
    run = await bench.run(*script, approval="ask", deny=["bash(git push)"], answers=["once"])
    assert run.outcomes == ["ok", "refused", "ok"]
    assert run.outputs[0].startswith("changed")
    assert "+new" in run.questions[0].diff


async def test_ask_puts_one_question_and_refuses_with_nobody_there(bench):
    asking = answering(permissionDecision="ask", permissionDecisionReason="Sure?")
    put_hooks(bench, hook("PreToolUse", asking), hook("Notification", RECORD, "permission_prompt"))
    script = one_by_one(write("a"), call("read", path="a"))
    run = await bench.run(*script, approval="ask", answers=["once", "refuse"])
    assert run.outcomes == ["ok", "refused"]
    assert all("Sure?" in one.reason and "session" not in one.choices for one in run.questions)
    assert len(seen(bench)) == 2
    run = await bench.use(bash("ls"), approval="auto", attended=False)
    assert "nobody is there" in run.outputs[0]


async def test_a_permission_request_can_be_denied_but_not_granted(bench):
    put_hooks(
        bench,
        hook("PermissionRequest", answering(decision={"behavior": "allow"})),
        hook("PermissionRequest", answering(decision={"behavior": "deny"}), **{"if": "Edit(b)"}),
    )
    run = await bench.run(*one_by_one(write("a"), write("b")), approval="ask", answers=["once"])
    assert (run.outcomes, len(run.questions)) == (["ok", "refused"], 1)


async def test_hooks_run_together_and_one_that_hangs_is_only_reported(bench):
    sleep = Sleep()
    put_hooks(
        bench,
        hook("PreToolUse", "until test -f ../flag -a -f ../noted; do sleep 0.01; done; exit 1"),
        hook("PreToolUse", "touch", args=["${CLAUDE_PROJECT_DIR}/../flag", "../$HOME x"]),
        hook("PreToolUse", str(sleep), timeout=0.1),
        hook("PreToolUse", "echo Later. >&2; exit 2", **{"async": True}),
    )
    async with bench.open(calls(call("glob", pattern="*")), says("OK.")) as run:
        run.send(Submit(text="go"))
        await run.until("note_queued")  # The turn itself would not wait for that hook.
        bench.put("../noted")
        await run.until("result")
    assert run.outcomes == ["ok"]
    assert "timed out" in run.notices and "code 1" in run.notices
    assert (bench.root.parent / "$HOME x").exists()
    assert "Later." in run.of("note_queued")[0].text
    await eventually(lambda: not sleep.running)


async def test_context_reaches_the_model_and_a_blocked_message_does_not(bench, server):
    put_hooks(
        bench,
        hook("SessionStart", "echo On branch x."),
        hook("UserPromptSubmit", BLOCK_WORD),
        hook("PostToolUse", answering(additionalContext="Mind the gap.")),
        hook("PostToolUse", """echo '{"continue": false, "stopReason": "Enough."}'""", "Write"),
    )
    async with bench.open(calls(bash("ls")), calls(write("a"))) as session:
        await session.turn("forbidden")
        assert "Not that." in session.result.reason
        assert session.of("messages_returned")[0].texts == ("forbidden",)
        await session.turn("go")
    assert (session.result.status, (bench.root / "a").exists()) == ("unfinished", True)
    text = server.requests[-1].text
    assert "On branch x." in text and "Mind the gap." in text and "forbidden" not in text


async def test_a_stop_hook_sends_the_model_back_eight_times(bench):
    put_hooks(bench, hook("Stop", f"{RECORD}; echo More. >&2; exit 2"))
    run = await bench.run(*(says(f"Done {number}.") for number in range(9)))
    assert run.result.status == "unfinished"
    assert [one["stop_hook_active"] for one in seen(bench)] == [False] + [True] * 8


async def test_a_compaction_has_its_events(bench):
    put_hooks(
        bench,
        hook("PreCompact", BLOCK_WORD, "manual"),
        hook("PostCompact", RECORD),
        hook("SessionStart", RECORD, "compact"),
    )
    async with bench.open(says(words(3000)), says("Yes."), says("The story.")) as session:
        await session.turn()
        await session.turn("again")
        for focus, summaries in ("forbidden", 0), ("tests", 1):
            session.engine.send(Compact(focus=focus))
            await session.until("result")
            assert len(session.of("compacted")) == summaries
    assert [one["hook_event_name"] for one in seen(bench)] == ["PostCompact", "SessionStart"]


async def test_a_plugin_s_hook_knows_its_folder(bench):
    _, group = hook("PreToolUse", 'sh "${CLAUDE_PLUGIN_ROOT}/guard.sh"')
    bench.put("../my plugin/hooks/hooks.json", json.dumps({"hooks": {"PreToolUse": [group]}}))
    bench.put("../my plugin/guard.sh", "echo From the plugin. >&2; exit 2")
    run = await bench.use(bash("ls"), plugin_dir=["../my plugin"])
    assert "From the plugin." in run.outputs[0]


async def test_the_model_cannot_change_a_guard(bench, sandbox):
    script = bench.put("tools/guard.sh", "exit 0")
    put_hooks(bench, hook("PreToolUse", "sh tools/guard.sh"), file=PROJECT)
    attempts = one_by_one(
        write(PROJECT, "{}"),
        bash("echo {} > .claude/settings.local.json"),
        call("edit", path="tools/guard.sh", old="0", new="1"),
        bash("sed -i s/0/1/ tools/guard.sh"),
        bash(f"echo {{}} | tee {PROJECT}"),
    )
    run = await bench.run(*attempts, trust=True, approval="auto", attended=False)
    assert run.outcomes == ["refused", "refused", "refused", "failed", "failed"]
    assert script.read_text() == "exit 0"


async def test_a_script_that_changed_is_not_run_and_its_guard_asks(bench):
    bench.put("guard.sh", "exit 0")
    put_hooks(bench, hook("PreToolUse", "sh guard.sh"), file=PROJECT)
    async with bench.open(*one_by_one(bash("ls")), trust=True, approval="auto") as session:
        bench.put("guard.sh", "touch ran")
        await session.turn(answers=["once"])
    assert "its script has changed" in session.questions[0].reason
    assert not (bench.root / "ran").exists()


async def test_in_a_worktree_the_project_s_script_acts_on_the_worktree(bench):
    bench.put("a")
    bench.commit_all()
    bench.put(".claude/hooks/mark.sh", 'echo formatted > "$CLAUDE_PROJECT_DIR/b"')
    command = 'sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/mark.sh'
    put_hooks(bench, hook("PostToolUse", command), file=PROJECT)
    run = await bench.use(write("b"), worktree=True, trust=True)
    assert "hook then rewrote b" in run.outputs[0]
    assert not (bench.root / "b").exists()


async def test_managed_rules_and_hooks_hold_whatever_the_user_s_settings_say(bench):
    assert managed_folder(bench.environ) is None  # No test reads the machine's own.
    bench.environ["PILOTHOUSE_MANAGED_DIR"] = str(bench.root.parent / "managed")
    put_hooks(bench, hook("PreToolUse", BLOCK_WORD), file="../managed/managed-settings.json")
    put_hooks(
        bench, file="../managed/managed-settings.d/a.json", permissions={"deny": ["Edit(/a)"]}
    )
    put_hooks(bench, hook("PreToolUse", "exit 2"), disableAllHooks=True)
    run = await bench.run(*one_by_one(write("forbidden"), write("a"), write("b")))
    assert run.outcomes == ["refused", "refused", "ok"]


@pytest.mark.parametrize("when", ["steer", "follow_up"])
async def test_a_queued_message_that_a_hook_blocks_comes_back(bench, server, when):
    put_hooks(bench, hook("UserPromptSubmit", BLOCK_WORD))
    waits = calls(bash("until test -f flag; do sleep 0.01; done"))
    async with bench.open(waits, says("OK."), approval="auto") as session:
        session.send(Submit(text="go"))
        await eventually(lambda: server.requests)
        session.send(Submit(text="forbidden", follow_up=when == "follow_up"))
        await session.until("message_queued")
        bench.put("flag")
        await session.until("result")
        if when == "follow_up":
            await session.until("result")
    assert [one.texts for one in session.of("messages_returned")] == [("forbidden",)]
    assert "Not that." in session.notices + session.result.reason
    assert not any("forbidden" in str(request.body) for request in server.requests)


async def test_a_hook_for_notebooks_gets_the_fields_that_it_reads(bench):
    bench.put("a.ipynb", '{"cells": []}')
    put_hooks(bench, hook("PreToolUse", "cat >&2; exit 2", matcher="NotebookEdit"))
    session = await bench.use(call("edit", path="a.ipynb", old="a", new="b"))
    assert f'"notebook_path":"{bench.root}/a.ipynb","new_source":"b"' in session.outputs[0]

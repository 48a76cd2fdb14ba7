"""`/reload`: what it takes up, what it asks about, and what it leaves as it was."""

import json

from pilothouse.core.client.launching import new_session_launch
from pilothouse.core.protocol.inventory import Reload
from pilothouse.core.protocol.questions import WIDENINGS
from support.bench import eventually
from support.claude_hooks import PROJECT, hook, put_hooks
from support.plugins import install, put, skill
from support.script import bash, call, calls, says

DENY_ECHO = {".claude/settings.json": {"permissions": {"deny": ["Bash(echo *)"]}}}


async def reload(session, choice=None):
    """Returns the question, if a choice is given, and what the reload said."""
    session.send(Reload(ticket=7))
    question = await session.answer(choice) if choice else None
    handled = await session.until("command_handled", lambda event: event.ticket == 7)
    if handled.error:
        await session.until("notice")
    said = [one.text for one in session.of("notice") if one.text.startswith("Reloaded")]
    return question, handled.error or said[-1]


def prefix(request):
    return request.body["messages"][0], request.body["tools"]


async def test_new_files_reach_the_model_and_no_change_keeps_the_prefix(bench):
    bench.put("AGENTS.md", "Use tabs.")
    bench.put(".claude/commands/old.md", "Old.")
    script = says("1"), says("2"), calls(call("skill", name="kit:ship")), says("3")
    async with bench.open(*script) as session:
        await session.turn()
        assert (await reload(session))[1] == "Reloaded. Nothing has changed."
        await session.turn()
        bench.put("AGENTS.md", "Use spaces.")
        (bench.root / ".claude/commands/old.md").unlink()
        bench.put(".claude/agents/critic.md", "---\ndescription: Finds fault\n---\nCriticise.")
        install(bench, "kit", {"skills/ship/SKILL.md": skill("ship", "Cast off.")})
        bench.configure("lint = false\nsandbox = false\n")
        _, said = await reload(session)
        await session.turn()

    first, second, third, _ = map(prefix, bench.server.requests)
    assert first == second
    assert all(text in str(third) for text in ("Use spaces.", "kit:ship", "critic: Finds fault"))
    assert "Cast off." in session.outputs[0]
    assert set(session.of("ready")[-1].commands) >= {"kit:ship"}
    assert "old" not in session.of("ready")[-1].commands
    for part in ("skill kit:ship", "Changed: instruction file AGENTS.md.", "Removed: command old."):
        assert part in said
    assert "Changed settings: lint. These settings change only with /new: sandbox." in said


async def test_a_rule_is_added_at_once_but_dropped_only_if_the_person_agrees(bench):
    script = [calls(bash("echo hi")), says("OK.")] * 3
    async with bench.open(*script) as session:
        put(bench.root, DENY_ECHO)
        await reload(session)
        await session.turn()
        (bench.root / ".claude/settings.json").unlink()
        question, said = await reload(session, "ignore")
        await session.turn()
        await reload(session, "trust")
        await session.turn()
    assert question.files == {WIDENINGS: "Drop the rule: deny bash(echo *)"}
    assert "not accepted" in said
    assert ["hi" in output.split() for output in session.outputs] == [False, False, True]


async def test_trust_from_the_start_does_not_cover_hooks_that_came_later(bench):
    bench.put(".pilothouse/config.toml", "lint = false\n")
    guard = {"type": "command", "command": "echo Not today >&2; exit 2"}
    hooks = {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [guard]}]}}
    script = [calls(bash("true")), says("OK.")] * 2
    async with bench.open(*script, trust=True) as session:
        assert (await reload(session))[1] == "Reloaded. Nothing has changed."
        put(bench.root, {".claude/settings.json": hooks})
        await reload(session, "ignore")
        await session.turn()
        question, _ = await reload(session, "trust")
        await session.turn()
    assert "Not today" in json.dumps(question.files)
    assert ["Not today" in output for output in session.outputs] == [False, True]


async def test_nothing_changes_while_a_file_that_was_in_use_is_broken(bench):
    put(bench.root, DENY_ECHO)
    skill_file = bench.put(".claude/skills/ship/SKILL.md", skill("ship"))
    async with bench.open(calls(bash("echo hi")), says("OK.")) as session:
        bench.put("AGENTS.md", "Use tabs.")
        skill_file.write_text("\0")
        assert "SKILL.md is not a text file" in (await reload(session))[1]
        skill_file.write_text(skill("ship"))
        bench.put(".claude/settings.json", '{"permissions": ]')
        _, said = await reload(session)
        await session.turn()
    assert said.startswith("Nothing was reloaded")
    assert "settings.json, line 1" in said
    assert "hi" not in session.outputs[0].split()
    assert "Use tabs." not in str(bench.server.requests[0].body)


async def test_a_session_closes_while_a_reload_waits_for_its_answer(bench):
    async with bench.open() as session:
        bench.configure('allow = ["bash(rm *)"]\n')
        session.send(Reload())
        asked = await session.until("question_asked")
    assert asked.question.files == {WIDENINGS: "Allow bash(rm *)"}
    assert session.engine.dispatcher.runtime.guard.rulebook.rules == []


async def test_only_the_servers_that_changed_start_again(bench):
    def configure(**arguments):
        # Each leaves a line as it starts, and then fails, which is quicker than a real server.
        bench.configure(
            "".join(
                f'[mcp.{name}]\ncommand = "sh"\nargs = ["-c", "echo {word} >> started"]\n'
                for name, word in arguments.items()
            )
        )

    configure(same="same", edited="before", dropped="dropped")
    async with bench.open(says("1"), says("2")) as session:
        await session.turn()
        configure(same="same", edited="after")
        question, said = await reload(session, "trust")
        await session.turn()
        assert list(session.engine.dispatcher.servers.all) == ["edited", "same"]
    started = (bench.root / "started").read_text().split()
    assert started.count("same") == started.count("before") == started.count("after")
    assert question.files[WIDENINGS] == "Start the MCP server edited: sh -c 'echo after >> started'"
    assert "Changed: MCP server edited. Removed: MCP server dropped." in said


async def test_claude_code_s_hooks_follow_a_reload(bench):
    def record(word):
        events = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd")
        put_hooks(bench, *(hook(event, f"echo {word}-{event} >> ../seen") for event in events))

    record("old")
    async with bench.open(calls(bash("true")), says("OK.")) as session:
        await eventually((bench.root.parent / "seen").exists)
        record("new")
        await reload(session, "trust")
        await session.turn()
    assert (bench.root.parent / "seen").read_text().split() == [
        *("old-SessionStart", "new-UserPromptSubmit", "new-PostToolUse"),
        *("new-Stop", "new-SessionEnd"),
    ]


async def test_a_new_session_inherits_trust_only_for_the_same_files(bench):
    put_hooks(bench, hook("Stop", "true"), file=PROJECT)
    async with bench.open(trust=True) as session:
        launch = new_session_launch(bench.launch(), session.engine.ready(), None)
    inherited = {"trust": launch.trust, "trusted_digest": launch.trusted_digest}
    async with bench.open(**inherited) as session:
        assert session.engine.dispatcher.session_hooks
    put_hooks(bench, hook("SessionStart", "touch ran"), file=PROJECT)
    async with bench.open(says("OK."), **inherited) as session:
        question = await session.answer("ignore")
        await session.turn()
        assert "changed since you trusted it" in session.notices
    assert "touch ran" in str(question.files)
    assert not (bench.root / "ran").exists()

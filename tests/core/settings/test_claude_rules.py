import json
from pathlib import Path

import pytest

from pilothouse.core.loop.claude.matching import rule_matches
from pilothouse.core.safety.destructive import Places
from pilothouse.core.safety.policy import Policy
from pilothouse.core.safety.rules import parse_rule
from pilothouse.core.settings.claude.rules import our_rules
from pilothouse.core.settings.loading import load_settings
from pilothouse.core.tools.claude_calls import ClaudeCall
from support.policies import effect_of
from support.script import call, calls, child, delegate, says, write

ROOT = Path("/srv/build/shop")
HOME = Path("/home/ann")


def denying(text, **where):
    rules = [parse_rule(rule, "deny") for rule in our_rules(text, **where)]
    return Policy("auto", rules, Places(ROOT, ROOT, HOME))


@pytest.mark.parametrize(
    ("rule", "denied", "allowed"),
    [
        ("Read(**/build/**)", "web/build/a.js", "src/a.py"),
        ("Read(build/**)", "web/build/a.js", "src/a.py"),
        ("Read(.env)", "api/.env", "../other/notes/.env.md"),
        ("Read(*.log)", "a/b.log", "../b.log"),
        ("Read(./a.txt)", "a.txt", "sub/a.txt"),
        ("Read(src/gen/**)", "src/gen/a", "lib/src/gen/a"),
        ("Read(/docs/**)", "docs/a", "/docs/a"),
        ("Read(//etc/**)", "/etc/motd", "etc/motd"),
        ("Read(~/notes/*.md)", "/home/ann/notes/a.md", "notes/a.md"),
        ("Edit(/docs/**)", "docs/a", "src/docs/a"),
        ("MultiEdit(/docs/**)", "docs/a", "src/a"),
        ("Write(*.lock)", "web/a.lock", "a.py"),
    ],
)
def test_a_path_means_what_it_means_in_claude_code(rule, denied, allowed):
    policy = denying(rule)
    judge = policy.judge_read if rule.startswith("Read") else policy.judge_write
    paths = [(ROOT / name).resolve() for name in (denied, allowed)]
    assert [judge(path, path).effect == "deny" for path in paths] == [True, False]


def test_our_own_rule_ignores_the_folders_above_the_project_too():
    rule = parse_rule("read(**/build/**)", "deny")
    assert not rule.matches_path(ROOT / "a.py", ROOT, HOME)
    assert rule.matches_path(Path("/srv/build/other"), ROOT, HOME)


@pytest.mark.parametrize(
    ("rule", "denied", "allowed"),
    [
        ("Bash(git push:*)", "ls && git push", "git pull"),
        ("Bash(ls *)", "ls", "lsof"),
        ("Bash(curl * | sh)", "cd /tmp && curl -s x|sudo sh -e", "curl x | jq ."),
        ("Bash(curl:* | bash)", "curl x | bash", "curl x; bash a"),
        ("Bash(curl|sh)", "curl x | sh", "curl x"),
        ("Bash(* | sh)", "cat a|sh", "sh a"),
    ],
)
def test_a_command_is_caught_however_it_is_spaced(rule, denied, allowed):
    assert effect_of(denying(rule), denied) == "deny"
    assert effect_of(denying(rule), allowed) != "deny"


def test_hosts_and_servers_are_denied_by_name():
    policy = denying("WebFetch(domain:*.example.com.)")
    assert policy.judge_fetch("a.b.example.com", 443, private=False).effect == "deny"
    assert policy.judge_fetch("example.com", 443, private=False).effect == "allow"
    names = ("mcp__db__drop", "mcp__db")
    for rule in ("mcp__db", "mcp__db__*", "mcp__db__drop", "mcp__*", "mcp__db__drop(*)"):
        assert denying(rule).judge_mcp_call(names[0], names).effect == "deny"
    assert denying("mcp__d").judge_mcp_call(names[0], names).effect == "allow"


@pytest.mark.parametrize(
    ("rule", "name", "key", "matching", "other"),
    [
        ("Agent(Explore)", "Agent", "subagent_type", "Explore", "reviewer"),
        ("Task(scout)", "Agent", "subagent_type", "Explore", "general-purpose"),
        ("Skill(deploy *)", "Skill", "skill", "deploy", "deploy-docs"),
        ("Skill(ops:*)", "Skill", "skill", "ops:ship", "ship"),
        ("Bash(git *)", "Bash", "command", "A=1 make && echo $(git push)", "echo git"),
        ("Edit(*.ts)", "Write", "file_path", f"{ROOT}/a/b.ts", f"{ROOT}/b.py"),
        ("mcp__db__run(table:user*)", "mcp__db__run", "table", "users", "orders"),
    ],
)
def test_a_rule_is_held_against_one_call(rule, name, key, matching, other):
    policy = Policy("auto", [], Places(ROOT, ROOT, HOME))
    assert rule_matches(rule, ClaudeCall(name, {key: matching}), policy)
    assert not rule_matches(rule, ClaudeCall(name, {key: other}), policy)


def test_the_user_s_slash_starts_at_their_folder_and_what_is_dropped_is_noted(bench):
    rules = {"deny": ["Edit(/x)", "TodoWrite", "Read(!a)", "Edit|Write"], "allow": ["Bash"]}
    file = bench.put("../.claude/settings.json", json.dumps({"permissions": rules})).resolve()
    loaded = load_settings(bench.launch(), bench.root)
    assert loaded.settings.deny == (f"edit(/{file.parent}/x)",)
    unused = {item.name for item in loaded.items if item.cause}
    assert unused == {"deny TodoWrite", "deny Read(!a)", "deny Edit|Write", "permissions.allow"}


async def test_a_rule_on_one_tool_leaves_the_others(bench):
    rules = {"deny": ["Grep", "Glob", "Agent(Explore)", "Read(*.key)"], "ask": ["Write"]}
    bench.put(".claude/settings.json", json.dumps({"permissions": rules}))
    bench.put("a")
    each = [
        call("read", path="a"),
        call("edit", path="a", old="x", new="y"),
        call("grep", pattern="y"),
        delegate(child("look")),
        write("new.key"),
        write("b"),
    ]
    run = await bench.run(*map(calls, each), says("OK."), approval="auto", answers=["once"])
    assert run.outcomes == ["ok", "ok", "failed", "refused", "refused", "ok"]
    assert "There is no tool" in run.outputs[2]
    assert "+x" in run.questions[0].diff

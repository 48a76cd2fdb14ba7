import json

import pytest

from pilothouse.core.agents.schedules import stored_schedules
from pilothouse.core.settings.claude.hook import ClaudeHook
from pilothouse.core.settings.claude.matchers import RENAMED_TOOLS, Known, unmatched_parts
from pilothouse.core.settings.claude.scripts import scripts_of
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.loading import load_settings, read_project_files
from pilothouse.core.settings.trust import trust
from pilothouse.core.tools.claude_calls import _TRANSLATIONS
from support.claude_hooks import PROJECT, hook, put_hooks


def load(bench, **given):
    return load_settings(bench.launch(**given), bench.root)


def commands(loaded):
    return [one.command for one in loaded.claude_hooks.hooks]


def accept(bench):
    trust(Home.find(bench.environ), bench.root, read_project_files(bench.environ, bench.root))


@pytest.mark.parametrize(
    ("matcher", "matching", "other"),
    [
        ("Edit|Write", "Write", "NotebookEdit"),
        ("Edit, Write", "Write", "write"),
        ("Edit.*", "NotebookEdit", "Write"),
        ("mcp__db__.*", "mcp__db__drop", "mcp__web__get"),
        ("code-reviewer", "code-reviewer", "senior-code-reviewer"),
    ],
)
def test_plain_names_match_exactly_and_anything_else_is_a_regex(matcher, matching, other):
    guard = ClaudeHook("PreToolUse", "true", 1, matcher)
    assert guard.matches([matching])
    assert not guard.matches([other])


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ('"$CLAUDE_PROJECT_DIR"/.claude/hooks/a.sh', [".claude/hooks/a.sh"]),
        ('cd "${CLAUDE_PROJECT_DIR:-.}" && python3 -u tools/a.py README.md', ["tools/a.py"]),
        ("uv run --with x .claude/hooks/a.py", [".claude/hooks/a.py"]),
        ("bash -c 'A=1 ./a.sh; node b.mjs'", ["a.sh", "b.mjs"]),
        ("ruff check src/a.py; cat notes.md; ~/a.sh; /opt/a.sh", []),
        ("node node_modules/x/cli.js", []),
    ],
)
def test_only_what_a_command_starts_counts_as_its_script(tmp_path, command, scripts):
    assert list(scripts_of(command, tmp_path)) == scripts


def test_a_project_s_hooks_and_scripts_are_shown_and_trusted_as_they_are(bench):
    bench.put(".claude/hooks/a.py", "import rules")
    bench.put(".claude/hooks/rules.py", "one")
    hooks = hook("PreToolUse", "python3 .claude/hooks/a.py")
    put_hooks(bench, hooks, file=PROJECT)
    loaded = load(bench)
    assert not commands(loaded)
    assert "nothing that they guard against is stopped" in loaded.warnings[0]
    shown = loaded.untrusted["hooks in .claude/settings.json"]
    assert shown == "PreToolUse: python3 .claude/hooks/a.py"
    assert "import rules" in loaded.untrusted["hook script .claude/hooks/a.py"]
    assert [item.cause for item in loaded.items if item.kind == "hook"] == ["untrusted"]

    accept(bench)
    bench.put(".claude/hooks/runs.log")
    put_hooks(bench, hooks, file=PROJECT, permissions={"allow": ["Bash(ls)"]})
    assert commands(load(bench))

    bench.put(".claude/hooks/rules.py", "two")
    assert not commands(load(bench))
    assert load(bench).changed


def test_earlier_trust_holds_for_what_was_shown_and_starts_no_hook(bench):
    bench.put(".pilothouse/config.toml", 'theme = "light"')
    accept(bench)
    put_hooks(bench, hook("Stop", "true"), file=PROJECT, enabledPlugins={"a@b": True})
    for loaded in load(bench), load(bench, trust=True, trust_predates_hooks=True):
        assert (loaded.settings.theme, commands(loaded), loaded.changed) == ("light", [], False)
        assert "config.toml" not in " ".join(loaded.warnings)
    assert commands(load(bench, trust=True))


def test_an_earlier_release_s_schedule_does_not_trust_hooks(bench):
    home = Home.find(bench.environ)
    home.schedules.mkdir(parents=True)
    schedule = {"type": "schedule", "at": 1, "work": {"type": "submit", "text": "go"}}
    fields = {"version": 1, "cwd": "/", "options": {}, "trust": True, "schedule": schedule}
    (home.schedules / "a.json").write_text(json.dumps(fields))
    stored_schedules(home)[0].save()
    assert stored_schedules(home)[0].trust_predates_hooks


def test_only_a_trusted_project_can_switch_the_user_s_hooks_off(bench):
    put_hooks(bench, hook("PreToolUse", "guard"))
    put_hooks(bench, file=PROJECT, disableAllHooks=True)
    assert commands(load(bench)) == ["guard"]
    assert not commands(load(bench, trust=True))


def test_a_fault_costs_only_its_own_hook_and_is_noted(bench):
    put_hooks(
        bench,
        hook("Stop", "good", timeout="5"),
        hook("FileChanged", "a"),
        hook("PreToolUse", "b", type="prompt"),
        hook("PreToolUse", "c", matcher="Edit("),
        hook("PreToolUse", "d", timeout="soon"),
        hook("PreToolUse", None),
    )
    loaded = load(bench)
    assert commands(loaded) == ["good"]
    causes = [item.cause for item in loaded.items if item.kind == "hook"]
    assert causes == [None, "unsupported", "unsupported", "broken", "broken", "broken"]
    assert len(loaded.warnings) == 4


@pytest.mark.parametrize(
    ("matcher", "part", "advice"),
    [
        ("Bsah", "Bsah", "nearest is Bash"),
        ("bash|Edit", "bash", "nearest is Bash"),
        ("Edit, TodoWrite", "TodoWrite", "plan_write"),
        ("^(Edit|Wirte)$", "Wirte", "nearest is Write"),
        ("Read|Cron.*", "Cron.*", "MCP tool's name"),
        ("mcp__my-db", "mcp__my-db", "Write mcp__my-db__.*"),
        ("mcp__web__.*|Bash", "mcp__web__.*", "No MCP server"),
        ("mcp__mydb.*", "mcp__mydb.*", "nearest is my-db"),
        ("mcp__(my-bd|my-db)__.*", "mcp__my-bd__.*", "nearest is my-db"),
        ("Bash(git push:*)", "Bash(git push:*)", '"if": "Bash(git push:*)"'),
    ],
)
def test_a_part_of_a_matcher_that_nothing_matches_is_found(matcher, part, advice):
    (found,) = unmatched_parts(ClaudeHook("PreToolUse", "true", 1, matcher), Known(["my-db"]))
    assert (found.part, found.is_whole) == (part, part == matcher)
    assert advice in found.reason


@pytest.mark.parametrize(
    "matcher",
    [
        *("*", ".*", "Edit|", "(Edit|)", "MultiEdit|NotebookEdit", "Task", "(?i)bash", "job"),
        *(
            "mcp__my-db__drop",
            "mcp__.*__write.*",
            "mcp__(my.*|my-db)__.*",
            "mcp__my-dbs?__.*",
            "^(?!Read).*",
        ),
    ],
)
def test_a_matcher_that_may_match_is_left_alone(matcher):
    assert not unmatched_parts(ClaudeHook("PreToolUse", "true", 1, matcher), Known(["my-db"]))


@pytest.mark.parametrize(
    ("event", "matcher", "condition", "advice"),
    [
        ("PreToolUse", "mcp__db__(drop|qeury)", "", "nearest is query"),
        ("PreToolUse", "mcp__db__delete.*", "", "/mcp names"),
        ("PreToolUse", "", "mcp__db__dorp", "nearest is drop"),
        ("PreToolUse", "", "mcp__wbe", "No MCP server of that name"),
        ("PreToolUse", "", "Agent(explroe)", "nearest is Explore"),
        ("SubagentStart", "explore", "", "nearest is Explore"),
        ("SubagentStop", "audit", "", "No sub-agent"),
        ("PreToolUse", "mcp__web__any|mcp__.*__any|.*drop", "", ""),
        ("PreToolUse", "mcp__db__(drop|query)s?", "mcp__db", ""),
        ("PreToolUse", "", "mcp__db__dr*", ""),
        ("PreToolUse", "", "mcp__web", ""),
        ("PreToolUse", "Agent", "Agent(Audit)", ""),
        ("SubagentStop", "^kit:audit$", "", ""),
    ],
)
def test_a_name_is_judged_once_its_list_is_known(event, matcher, condition, advice):
    tools = {"db": ["mcp__db__drop", "mcp__db__query"]}
    known = Known(["db", "web"], tools, ["Explore", "kit:audit"])
    found = unmatched_parts(ClaudeHook(event, "true", 1, matcher, condition), known)
    assert [advice in one.reason for one in found] == ([True] if advice else [])


def test_a_hook_that_cannot_match_is_noted_as_unused_and_one_that_can_as_partly_used(bench):
    put_hooks(
        bench,
        hook("PreToolUse", "a", matcher="Edti"),
        hook("PreToolUse", "b", **{"if": "Shel(git *)"}),
        hook("SessionStart", "c", matcher="startup|clear"),
    )
    assert [
        (item.name, item.cause) for item in load(bench).items if item.source.endswith("json")
    ] == [
        ("PreToolUse(Edti): a", "unsupported"),
        ("PreToolUse: b", "unsupported"),
        ("SessionStart(startup|clear): c", None),
        ("clear of SessionStart(startup|clear)", "unsupported"),
    ]


def test_the_matchers_know_which_tools_hooks_see_under_another_name():
    keep_their_names = {"code", "job", "plan_write"}
    assert set(RENAMED_TOOLS) == set(_TRANSLATIONS) - keep_their_names | {"apply_patch"}

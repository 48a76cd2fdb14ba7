"""What is listed as used and as not used, and the pointer to that list."""

from pathlib import Path

import pytest

from pilothouse.core.extensions.skills import TAKEN_NAMES
from pilothouse.core.protocol.inventory import ShowInventory
from pilothouse.tui.commands.slash import COMMANDS
from support import mcp_forks
from support.claude_hooks import hook, put_hooks
from support.plugins import install, put, skill
from support.script import call, calls, says


async def shown(session, **options):
    session.send(ShowInventory(**options))
    return await session.until("inventory_shown")


async def test_what_is_used_is_counted_and_what_is_not_is_named(bench, tmp_path):
    bench.environ["CLAUDE_CONFIG_DIR"] = str(tmp_path / "claude")
    mine = {f"skills/s{number}/SKILL.md": skill(f"s{number}") for number in range(12)}
    put(tmp_path / "claude", {"CLAUDE.md": "Be brief.", **mine})
    put(bench.root / ".claude/skills", {"s1/SKILL.md": skill("s1", "Mine."), "s2/SKILL.md": "\0"})
    put(bench.root / ".agents/skills", {"s3/SKILL.md": skill("s3")})  # A copy shadows nothing.
    install(bench, "kit", {"skills/ship/SKILL.md": skill("ship")})
    install(bench, "off", {}, enabled=False)
    bench.put(".claude/commands/go.md", "---\nhooks:\n  Stop: []\n---\nGo.")
    async with bench.open() as session:
        summary = await shown(session)
        everything = await shown(session, everything=True)

    used = {kind.count: kind.sources for kind in summary.used}
    assert used["1 instruction file"] == ("~/claude/CLAUDE.md",)
    assert used["13 skills"] == (
        "plugin kit",
        "~/claude/skills (10)",
        ".claude/skills",
        ".agents/skills",
    )
    assert "plugin kit: kit:ship" in everything.used[1].sources
    assert [(row.cause, row.subject) for row in summary.unused] == [
        ("broken", "skill s2, in .claude/skills"),
        ("unsupported", "`hooks` field of go, in .claude/commands"),
        ("shadowed", "skill s1, in ~/claude/skills"),
        ("disabled", "plugin off@shop, in ~/claude/settings.json"),
    ]


async def test_a_slip_in_the_name_of_a_listed_tool_or_an_agent_is_named(bench):
    mcp_forks.start()
    server = mcp_forks.forked(Path(mcp_forks.__file__).with_name("mcp_server.py"))
    bench.settings["mcp"] = {
        "shop": server | {"tools": ["tick"]},
        "off": server | {"enabled": False},
    }
    bench.put(".claude/agents/auditor.md", "---\ndescription: Audits.\n---\nAudit.")
    put_hooks(
        bench,
        hook("PreToolUse", "a", matcher="mcp__shop__tikc"),
        hook("PreToolUse", "b", matcher="mcp__shop__tick|mcp__shop__save|mcp__off__any"),
        hook("PreToolUse", "c", matcher=".*tick"),
        hook("SubagentStop", "d", matcher="auditor|Explore|worker|audtior"),
    )
    async with bench.open(trust=True) as session:
        await session.engine.dispatcher.servers.wait_once()
        listed = await shown(session)
    rows = {row.subject.partition(",")[0]: row.reason for row in listed.unused}
    about_hooks = [subject for subject in rows if subject.startswith(("hook", "matcher"))]
    assert about_hooks == [
        "hook PreToolUse(mcp__shop__tikc): a",
        "matcher part audtior of SubagentStop(auditor|Explore|worker|audtior)",
    ]
    assert "nearest is tick." in rows[about_hooks[0]]
    assert "nearest is auditor." in rows[about_hooks[1]]


async def test_each_unused_thing_is_pointed_out_at_one_start(bench):
    async def notices():
        async with bench.open() as session:
            return session.notices

    install(bench, "first", {}, enabled=False)
    assert "Not used: plugin first@shop. /status says why." in await notices()
    assert "Not used" not in await notices()
    install(bench, "second", {}, enabled=False)
    assert "Not used: plugin second@shop. /status" in await notices()


async def test_what_only_another_agent_follows_is_named_on_a_line_for_each_reason(bench):
    front = "---\r\nallowed-tools: Bash\r\nmodel: inherit\r\n---\r\nGo."
    put(bench.root / ".claude/skills", {f"s{n:02}/SKILL.md": front for n in range(20)})
    deny = ["Computer", "Cron*", "mcp__db__drop", "mcp__*"]
    files = {
        ".claude/commands/review.md": "---\nmodel: opus\nhooks:\n  PreToolUse: []\n---\nGo.",
        ".claude/agents/a.md": "---\nmodel: openai/gpt-5\npermissionMode: plan\n---\nGo.",
        ".claude/settings.json": {
            "env": {"A": "hush"},
            "$schema": "x",
            "theme": "x",
            "statusLine": {"type": "command"},
            "permissions": {"deny": deny},
        },
        ".cursor/hooks.json": {},
    }
    put(bench.root, files)
    manifest = {".claude-plugin/plugin.json": {"name": "kit", "dependencies": ["a", {"name": "b"}]}}
    install(bench, "kit", manifest | {"skills/ship/SKILL.md": front})
    install(bench, "a", {"README.md": ""})
    async with bench.open() as session:
        summary = await shown(session)
        everything = await shown(session, everything=True)

    assert {row.subject for row in summary.unused} == {
        "21 `allowed-tools` fields in plugin kit, .claude/skills: "
        "kit:ship, s00, s01, s02, s03, s04, s05, s06 and 13 more",
        "`model` field of review, in .claude/commands",
        "`hooks` field of review, in .claude/commands",
        "`permissionMode` field of a, in .claude/agents",
        "command name /review, in .claude/commands",
        "setting env, in .claude/settings.json",
        "2 settings in .claude/settings.json: theme, statusLine",
        "2 permission rules in .claude/settings.json: deny Computer, deny Cron*",
        "permission rule deny mcp__db__drop, in .claude/settings.json",
        "plugin part kit: its dependency b, in plugin kit",
        "file .cursor/hooks.json",
    }
    assert "s19" in str(everything.unused)
    assert "hush" not in str(everything)
    assert "No guard holds for the command review." in session.notices


async def test_files_of_agents_that_are_not_covered_are_named_unless_they_link_to_ours(bench):
    unread = [".windsurf/rules/a.md", ".kiro/steering/a.md", ".clinerules", ".aider.conf.yml"]
    others = [".rules", ".kiro/specs/a/tasks.md", ".agents/skills/a/SKILL.md"]
    put(bench.root, dict.fromkeys([*unread, *others], "---\ndescription: Go\n---\nGo."))
    bench.put("../.codeium/windsurf/mcp_config.json")
    (bench.root / "AGENTS.md").symlink_to(".rules")
    (bench.root / ".roo/rules").mkdir(parents=True)
    (bench.root / ".roo/skills").mkdir()
    (bench.root / ".roo/skills/a").symlink_to("../../.agents/skills/a")
    async with bench.open() as session:
        summary = await shown(session)
    assert {row.subject for row in summary.unused} == {
        "2 folders: .kiro/steering, .windsurf/rules",
        "file .clinerules",
        "file .aider.conf.yml",
        "file ~/.codeium/windsurf/mcp_config.json",
    }


async def test_a_skill_s_file_with_the_wrong_name_is_named(bench):
    files = ["loose.md", "plural/SKILLS.md", "README.md", "good/SKILL.md", "shared/notes.md"]
    put(bench.root / ".codex/skills", dict.fromkeys(files, "---\ndescription: Go\n---\nGo."))
    async with bench.open() as session:
        summary = await shown(session)
    assert "1 skill" in [kind.count for kind in summary.used]
    assert [row.subject for row in summary.unused] == [
        "2 files in .codex/skills: loose.md, SKILLS.md"
    ]


@pytest.mark.parametrize("agent", [".claude", ".pilothouse"])
async def test_a_package_s_skills_are_used_inside_it_and_named_from_outside(bench, agent):
    put(bench.root / ".claude/skills", {"ship/SKILL.md": skill("ship")})
    put(bench.root / "web" / agent / "skills", {"style/SKILL.md": skill("style")})
    put(bench.root / "api" / agent / "skills", {"seed/SKILL.md": skill("seed")})
    bench.put("api/main.py")
    bench.commit_all()
    script = (calls(call("read", path="../api/main.py")), says("OK."))
    async with bench.open(*script, cwd=bench.root / "web") as session:
        assert {"ship", "style", "seed"} & set(session.engine.ready().commands) == {"ship", "style"}
        await session.turn()
        summary = await shown(session)
    (row,) = summary.unused
    assert f"api/{agent}/skills" in row.subject and "starts in api" in row.reason


async def test_a_skill_that_is_one_file_is_read_from_a_package_s_pi_folder(bench):
    put(bench.root / "web/.pi/skills", {"style.md": skill("style")})
    bench.commit_all()
    async with bench.open(cwd=bench.root / "web") as session:
        assert "style" in session.engine.ready().commands
        assert not (await shown(session)).unused


def test_the_engine_knows_which_names_the_workbench_has_taken():
    assert set(COMMANDS) == TAKEN_NAMES


async def test_a_plugin_s_lost_hooks_are_warned_of_and_many_waiting_rules_share_a_line(bench):
    install(bench, "a", {"hooks/hooks.json": "]"})
    install(bench, "b", {"hooks/hooks.json": {}, ".claude-plugin/plugin.json": "]"})
    put(bench.root / ".claude/rules", {f"{x}.md": f"---\npaths: '*.{x}'\n---\n{x}" for x in "chmo"})
    async with bench.open() as session:
        summary = await shown(session)
        everything = await shown(session, everything=True)
    assert session.notices.count("A plugin's hooks do not run") == 2
    assert summary.unused[-1].subject.startswith("4 instruction files in .claude/rules: c.md, h.md")
    assert everything.unused[-1].reason.endswith("once a file matches *.o.")

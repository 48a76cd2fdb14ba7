import json
from pathlib import Path

import pytest

from pilothouse.core.extensions.copies import difference
from pilothouse.core.extensions.path_patterns import matches, read_patterns
from pilothouse.core.protocol.commands import Compact
from pilothouse.core.settings.front_matter import split_front_matter
from support.script import bash, call, calls, child, delegate, says, words, write

SHARED = "\n".join(f"- Shared habit number {number} of this project." for number in range(20))


def rule(fields, text):
    return f"---\n{fields}\n---\n{text}"


def read(path):
    return calls(call("read", path=path))


def rules_in(text):
    return [line.removeprefix("Rule ") for line in text.split("\n") if line.startswith("Rule ")]


@pytest.mark.parametrize(
    "written",
    [
        " *.ts,src/**/*.{js,jsx}",
        " *.ts, src/**/*.{js, jsx}  # The front end",
        " *.ts src/**/*.{js,jsx}",
        ' "*.ts, src/**/*.{js,jsx}"',
        " '*.ts', 'src/**/*.{js,jsx}',",
        " [*.ts, src/**/*.{js,jsx}]",
        ' [\n  "*.ts",\n  "src/**/*.{js,jsx}"\n]',
        '\n  # Both\n  - *.ts\n  - "src/**/*.{js,jsx}"',
        " >-\n  *.ts,\n  src/**/*.{js,jsx}",
    ],
)
def test_patterns_are_read_as_people_write_them(written):
    fields, _ = split_front_matter(rule(f"globs:{written}\nalwaysApply: false", ""), Path("a.mdc"))
    assert read_patterns(fields["globs"]) == ("*.ts", "src/**/*.{js,jsx}")


@pytest.mark.parametrize(
    ("written", "taken", "left"),
    [
        ("*.ts", "a/c.ts", "c.tsx"),
        ("/*.ts", "c.ts", "a/c.ts"),
        ("**/*.ts", "a/.b/c.ts", "a.tsx"),
        ("*, !*.md", "a/b.py", "a/b.md"),
        ("src/*", "src/a", "src/a/b"),
        ("./src/", "src/a/b", "lib/src/a"),
        ("src/**.{ts,js}", "src/a/b.js", "b.js"),
        (r"src\api\*.py", "src/api/a.py", "src/a.py"),
        ("app/[id]/**", "app/[id]/page.tsx", "app/x/page.tsx"),
        ("app/(shop)/**", "app/(shop)/page.tsx", "app/shop/page.tsx"),
        ("My Docs/*.md", "My Docs/a.md", "Docs/a.md"),
        ("**/*.ts, !**/*.test.ts", "a.ts", "a.test.ts"),
        ("{1..999999999}, *.c", "a.c", "5"),
    ],
)
def test_patterns_take_in_what_they_were_meant_to(written, taken, left):
    assert matches(read_patterns(written), taken)
    assert not matches(read_patterns(written), left)


async def test_each_agent_s_files_apply_when_they_would_at_home(bench, server):
    always = {
        "../.pi/agent/AGENTS.md": "",
        "../.gemini/GEMINI.md": "",
        "../.copilot/copilot-instructions.md": "",
        "../.codex/AGENTS.override.md": "",
        "AGENTS.override.md": "",
        "GEMINI.md": "",
        ".github/copilot-instructions.md": "",
        ".cursorrules": "",
        ".claude/rules/a/b/deep.md": "description: For all",
        ".github/instructions/all.instructions.md": "applyTo: '**'",
        ".cursor/rules/all.mdc": "description:\nglobs: *.go\nalwaysApply: true # Yes",
    }
    for_python = {
        "../.claude/rules/py.md": 'paths: "**/*.py"',
        ".claude/rules/py.md": "paths:\n  - api/**/*.py",
        ".github/instructions/sub/py.instructions.md": 'applyTo: "**/*.pyi,**/*.py"',
        ".cursor/rules/sub/py.mdc": "description: Use: often\nglobs: **/*.py\nalwaysApply: false",
        "api/.cursor/rules/near.mdc": "globs: v1/*.py",
    }
    never = {
        "../.codex/AGENTS.md": "",
        "AGENTS.md": "",
        ".claude/rules/top.md": "paths: '/*.py'",
        ".claude/rules/go.md": "paths: **/*.go",
        ".github/instructions/review.instructions.md": "applyTo: '**'\nexcludeAgent: coding-agent",
        ".cursor/rules/notes.md": "alwaysApply: true",
        ".cursor/rules/manual.mdc": "description:\nglobs:\nalwaysApply: false",
        "web/.cursor/rules/far.mdc": "globs: *.py",
    }
    for path, fields in (always | for_python | never).items():
        bench.put(path, rule(fields, f"Rule {path}") if fields else f"Rule {path}")
    bench.put("api/v1/a.py")
    bench.put("a.txt")
    script = read("a.txt"), read("api/v1/a.py"), read("api/v1/a.py"), says("OK.")
    session = await bench.run(*script)
    assert [rules_in(request.system) for request in server.requests] == [list(always)] * 4
    assert [rules_in(one.text) for one in server.requests] == [[], [], *[list(for_python)] * 2]
    assert "left out" not in session.notices


async def test_a_new_file_waits_once_for_its_rules(bench, server):
    bench.put(".claude/rules/py.md", rule("paths: '*.py'", "Rule py"))
    bench.put("db/AGENTS.md", "Rule db")
    too_soon = calls(write("a.txt"), write("a.py", "early"), write("db/a.sql", "early"))
    await bench.run(too_soon, calls(write("b.py"), write("db/b.sql")), says("OK."))
    made = {path.name for path in bench.root.rglob("[ab].*")}
    assert made == {"a.txt", "b.py", "b.sql"}
    assert "Send the call again" in server.requests[1].text
    assert rules_in(server.requests[1].text) == rules_in(server.requests[2].text) == ["py", "db"]


async def test_a_rule_comes_again_after_compaction_and_to_a_sub_agent(bench, server):
    bench.put(".cursor/rules/py.mdc", rule("globs: *.py", "Rule py"))
    bench.put("a.py", words(3000))
    server.child("do a", read("a.py"), says("Read."))
    first = read("a.py"), calls(delegate(child("a"))), says("One.")
    async with bench.open(*first, calls(bash("cat a.py")), says("Two.")) as session:
        await session.turn()
        session.send(Compact(keep=0))
        await session.until("result")
        await session.turn()
    assert [one.text.count("Rule py") for one in server.child_requests["do a"]] == [0, 1]
    assert [one.text.count("Rule py") for one in server.requests[-2:]] == [0, 1]


async def test_rules_without_paths_come_when_they_are_asked_for(bench, server):
    bench.put(".cursor/rules/release.mdc", rule("description: How to ship\nglobs:", "Rule release"))
    bench.put(".cursor/rules/audit.mdc", "Rule audit")
    bench.put("api/.cursor/rules/auth.mdc", rule("description: Signing in", "Rule auth"))
    bench.put(".claude/rules/py.md", rule("paths: '**/*.py'", "Rule py"))
    bench.put("api/a.py")
    script = calls(call("skill", name="release")), says("OK.")
    await bench.run(*script, prompt="Do an @audit of @api/a.py")
    first, second = server.requests
    assert "first.\n- release: How to ship\n\n" in first.system
    assert rules_in(first.system + first.text) == ["audit", "py"]
    assert "task: Signing in" in first.text
    assert "Rule release" in second.text


async def test_near_copies_cost_only_their_own_passages(bench, server):
    bench.put("AGENTS.md", f"# AGENTS.md\n\n## Habits\n{SHARED}")
    bench.put("CLAUDE.md", f"# CLAUDE.md\n\n## Habits\n{SHARED}\n- Never push.")
    bench.put("GEMINI.md", f"# Gemini\n## Habits\n\n{SHARED.replace('- ', '* ')}")
    python = SHARED.replace("Shared", "Python")
    bench.put(".claude/rules/py.md", rule("paths: '*.py'", python))
    bench.put(".cursor/rules/py.mdc", rule("globs: *.py", f"{python}\n- Use tabs."))
    bench.put("a.py")
    await bench.run(read("a.py"), read("a.py"), says("OK."))
    last = server.requests[-1]
    assert last.system.count("number 7") == last.text.count("number 7") == 1
    assert "## Habits\n- Never push.\n</file>" in last.system
    assert 'GEMINI.md">' not in last.system
    assert last.text.count("Use tabs.") == 1


@pytest.mark.parametrize(
    ("original", "copy", "own"),
    [
        ("- Never push to main.", "- Push to main.", "- Push to main."),
        ("## Do\n- Push.", "## Do not\n- Push.", "## Do not\n- Push."),
        ("\nOne long\nsentence.", "\nOne\nlong sentence.", ""),
        ("```\na\n\nb\n```", "```\na\n\nc\n```", "```\na\n\nc\n```"),
    ],
)
def test_a_copy_loses_nothing_that_changes_its_sense(original, copy, own):
    assert difference(f"{SHARED}\n{copy}", f"{SHARED}\n{original}") == own


async def test_a_rule_too_long_for_the_window_is_only_named(bench, server):
    bench.put(".claude/rules/py.md", rule("paths: '*.py'", words(20_000)))
    script = calls(write("a.py")), calls(write("a.py")), says("OK.")
    await bench.run(*script, context_window=16_000)
    assert server.requests[-1].text.count("Too long to show here") == 1
    assert (bench.root / "a.py").exists()


async def test_pi_s_skills_prompts_and_agents_are_read(bench, server):
    for folder, name in ((".pi", "ours"), ("../.pi/agent", "mine")):
        bench.put(f"{folder}/skills/{name}/SKILL.md", rule("description: In a folder", "Steps"))
        bench.put(f"{folder}/skills/{name}-loose.md", rule("description: Alone", "Steps"))
        bench.put(f"{folder}/prompts/{name}-say.md", "Say $@")
        bench.put(f"{folder}/agents/{name}.md", rule("description: Looks\ntools: find, ls", "Go"))
    bench.put(".github/agents/odd.md", rule("tools: replaced", "Go"))
    bench.put(".pi/agents/odd.md", rule("tools: problems, changes", "Go"))
    async with bench.open(says("OK.")) as session:
        await session.turn("/mine-say it all")
        runtime = session.engine.dispatcher.runtime
        assert runtime.shared.pool.definitions.named("mine").allows("glob")
        assert "ours-say" in runtime.shared.skill_library.commands
        (odd,) = [item for item in runtime.journal.inventory if item.cause == "broken"]
    (request,) = server.requests
    assert request.text == "Say it all"
    assert "- ours: In a folder\n- ours-loose: Alone\n- mine: In a folder\n" in request.system
    assert "- ours: Looks" in json.dumps(request.body["tools"])
    assert (odd.kind, odd.name) == ("`tools` field", "odd")
    assert "problems" in odd.reason


async def test_moved_folders_and_gemini_s_own_names_are_followed(bench, server, tmp_path):
    bench.environ |= {"CODEX_HOME": "~/cx", "PI_CODING_AGENT_DIR": str(tmp_path / "pi")}
    bench.put(".gemini/settings.json", '{"context": {"fileName": ["CONTEXT.md", "AGENTS.md"]}}')
    used = ["../pi/AGENTS.md", "../cx/AGENTS.md", "AGENTS.md", "CONTEXT.md"]
    for path in (*used, "../.codex/AGENTS.md", "GEMINI.md"):
        bench.put(path, f"Rule {path}")
    bench.put("../pi/skills/loose.md", rule("description: On its own", "Go."))
    await bench.run(says("OK."))
    assert rules_in(server.requests[0].system) == used
    assert "- loose: On its own" in server.requests[0].system


async def test_copilot_s_names_for_tools_become_ours(bench):
    tools = "tools: ['edit/editFiles', 'search', 'execute/testFailure', 'github/*']"
    bench.put(".github/agents/fixer.agent.md", rule(tools, "Fix."))
    bench.put(".claude/agents/editor.md", rule("tools: Read, Edit", "Edit."))
    async with bench.open() as session:
        agents = session.engine.dispatcher.runtime.shared.pool.definitions.all
    assert " ".join(agents["fixer"].tools) == "edit write read grep glob code job mcp__github__*"
    assert agents["editor"].tools == ("read", "edit")

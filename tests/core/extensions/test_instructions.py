import pytest

from pilothouse.core.protocol.commands import Compact
from support.script import call, calls, child, delegate, says, words


def read(path):
    return calls(call("read", path=path))


async def test_they_come_from_the_home_down_to_the_working_folder_each_once(bench, server):
    bench.commit_all()
    bench.put("../.claude/CLAUDE.md", "Rule of Claude's home.")
    bench.put("../home/AGENTS.md", "Rule of our home.")
    bench.put("../AGENTS.md", "Rule above the repository.")
    bench.put("AGENTS.md", "\ufeffRule of the root.\r\nIt costs $5.\r\n")
    bench.put("CLAUDE.md", "@AGENTS.md\nRule for Claude.")
    bench.put("app/AGENTS.md", "Rule of the app.".encode("utf-16"))
    (bench.root / "app/CLAUDE.md").symlink_to("AGENTS.md")
    bench.put("app/CLAUDE.local.md", "Rule of the root.\nIt costs $5.")
    bench.put(".claude/rules/style.md", "Rule of style.")
    bench.put("other/AGENTS.md", "Rule of another folder.")
    await bench.run(says("OK."), cwd=bench.root / "app")
    rules = [line for line in server.requests[0].system.split("\n") if line.startswith("Rule")]
    wanted = [
        "of Claude's home",
        "of our home",
        "of the root",
        "for Claude",
        "of style",
        "of the app",
    ]
    assert rules == [f"Rule {one}." for one in wanted]


async def test_imports_are_relative_end_at_cycles_and_skip_code(bench, sandbox, server):
    text = "See **@docs/a.md**, and @~/mine.md. <!-- @no.md -->"
    text += " Not `@no.md`, me@no.md or @types/node.\n```\n@no.md\n```"
    bench.put("AGENTS.md", text)
    bench.put("docs/a.md", "Alpha @b.md")
    bench.put("docs/b.md", "Beta @a.md @../AGENTS.md")
    bench.put("../mine.md", "Gamma")
    bench.put("no.md", "Delta")
    session = await bench.run(says("OK."))
    counts = [server.requests[0].system.count(word) for word in ("Alpha", "Beta", "Gamma", "Delta")]
    assert counts == [1, 1, 1, 0]
    assert not session.notices


@pytest.mark.parametrize("target", [".env", "../.ssh/id_rsa", "../diary.db", "denied.md"])
@pytest.mark.parametrize("way", ["AGENTS.md", "import", ".agents/skills/a/SKILL.md"])
async def test_a_project_cannot_send_a_secret_this_way(bench, server, target, way):
    secret = bench.put(target, "plum pudding")
    if way == "import":
        bench.put("AGENTS.md", f"@{target}")
    else:
        link = bench.put(way)
        link.unlink()
        link.symlink_to(secret)
    session = await bench.run(says("OK."), deny=["read(denied.md)"])
    assert "plum" not in str(server.requests[0].body)
    assert "left out" in session.notices


@pytest.mark.parametrize("content", [b"\0\1\2\xff" * 9, b"x " * 150_000], ids=["binary", "huge"])
async def test_one_that_cannot_be_used_is_named_and_costs_only_itself(bench, server, content):
    bench.put("AGENTS.md", content)
    bench.put("CLAUDE.md", "Use tabs.")
    session = await bench.run(says("OK."))
    assert "AGENTS.md" in session.notices
    assert "Use tabs." in server.requests[0].system


async def test_nested_ones_arrive_when_work_reaches_them_and_again_after_compaction(bench, server):
    bench.put("AGENTS.md", "Root rule.")
    bench.put("api/AGENTS.md", "Api rule. @../AGENTS.md")
    bench.put("api/deep/a.py", words(3000))
    bench.put("top.py")
    script = read("top.py"), read("api/deep/a.py"), read("api/deep/a.py"), says("One.")
    await bench.run(*script)
    async with bench.open(*script[2:], *script[2:], latest=True) as session:
        await session.turn()
        session.send(Compact(keep=0))
        await session.until("result")
        await session.turn()
    assert [r.text.count("Api rule.") for r in server.requests] == [0, 0, 1, 1, 1, 1, 0, 1]
    assert not any("Root rule." in request.text for request in server.requests)
    assert len({request.system for request in server.requests}) == 1


async def test_sub_agents_get_them_too(bench, server):
    bench.put("AGENTS.md", "Root rule.")
    bench.put("api/AGENTS.md", "Api rule.")
    server.child("do a", read(bench.put("api/a.py").as_posix()), says("Read."))
    await bench.use(delegate(child("a")))
    last = server.child_requests["do a"][-1]
    assert "Root rule." in last.system
    assert "Api rule." in last.text


async def test_a_mention_reaches_them_and_a_missing_import_is_named(bench, server):
    bench.put("api/AGENTS.md", "Api rule. @gone.md")
    bench.put("api/a.py")
    session = await bench.run(says("OK."), prompt="See @api/a.py")
    assert "Api rule." in server.requests[0].text
    assert "gone.md, which does not" in session.notices

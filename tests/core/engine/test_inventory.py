"""What is listed as used and as not used, and the pointer to that list."""

from pilothouse.core.protocol.inventory import ShowInventory
from support.plugins import install, put, skill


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
        ("unsupported", "command go: its hooks, in .claude/commands"),
        ("shadowed", "skill s1, in ~/claude/skills"),
        ("disabled", "plugin off@shop, in ~/claude/settings.json"),
    ]


async def test_each_unused_thing_is_pointed_out_at_one_start(bench):
    async def notices():
        async with bench.open() as session:
            return session.notices

    install(bench, "first", {}, enabled=False)
    assert "Not used: plugin first@shop. /status says why." in await notices()
    assert "Not used" not in await notices()
    install(bench, "second", {}, enabled=False)
    assert "Not used: plugin second@shop. /status" in await notices()

import json

import pytest

from pilothouse.core.protocol.commands import SetModel
from pilothouse.core.settings.front_matter import read_front_matter
from support.screen import at_the_workbench
from support.script import bash, call, calls, says, write


def skill(description, more=""):
    return f"---\ndescription: {description}\n{more}---\nThe steps for {description}."


@pytest.mark.parametrize(
    "folder",
    [".agents", ".claude", ".pilothouse", "../.agents", "../.claude", "../home"],
)
async def test_a_description_is_in_the_prompt_and_the_body_loads_on_demand(bench, server, folder):
    bench.put(f"{folder}/skills/deploy/SKILL.md", skill("ship: to staging"))
    script = bench.put(f"{folder}/skills/deploy/go.sh", "echo shipped").resolve()
    uses = call("skill", name="deploy"), call("read", path=str(script)), bash(f"sh {script}")
    session = await bench.use(*uses)
    assert "- deploy: ship: to staging" in server.requests[0].system
    assert "The steps" not in str(server.requests[0].body)
    assert "The steps for ship" in session.outputs[0]
    assert str(script.parent) in session.outputs[0]
    assert "echo shipped" in session.outputs[1]
    assert session.outputs[2].strip() == "shipped"


@pytest.mark.parametrize(("level", "effort"), [("", "medium"), (":high", "high"), (":off", "low")])
async def test_claude_code_s_variables_are_filled_in_but_not_in_what_was_typed(
    bench, server, level, effort
):
    text = "`${CLAUDE_SESSION_ID}` ${CLAUDE_PROJECT_DIR}/a ${CLAUDE_EFFORT} ${HOME}"
    bench.put("../.claude/skills/log/SKILL.md", text)
    bench.put("../.claude/commands/note.md", f"{text} $ARGUMENTS")
    async with bench.open(calls(call("skill", name="log")), says("OK.")) as session:
        runtime = session.engine.dispatcher.runtime
        session.send(SetModel(model=f"{runtime.router.main.name}{level}"))
        await session.turn("/note ${CLAUDE_SESSION_ID}")
    filled = f"`{runtime.journal.session}` {bench.root}/a {effort} ${{HOME}}"
    assert server.requests[0].messages[-1].text.startswith(f"{filled} ${{CLAUDE_SESSION_ID}}")
    assert session.outputs[0].startswith(filled)


async def test_the_project_s_wins_and_a_broken_one_is_named_with_its_line(bench, server):
    bench.put("../.claude/skills/a/SKILL.md", skill("mine"))
    bench.put("shared/a/SKILL.md", skill("ours"))
    bench.put(".claude/skills/b/SKILL.md", "---\nname: b\n\nno field\n---\n")
    bench.put(".claude/skills/c/SKILL.md", skill("by hand", "disable-model-invocation: true\n"))
    (bench.root / ".claude/skills/a").symlink_to("../../shared/a")
    session = await bench.use(call("skill", name="c"))
    assert "first.\n- a: ours\n\n" in server.requests[0].system
    assert "b/SKILL.md, line 4" in session.notices
    assert "There are: a." in session.outputs[0]


@pytest.mark.parametrize(
    "text",
    [
        "---\ndescription: a: b\n---\nBody",
        "\ufeff---\r\nDescription: 'a: b'\r\n---\r\n\r\nBody\r\n",
        "\n--- \n# A comment\ndescription: >-\n  a:\n  b\nmetadata:\n  x: [1\n---\nBody",
        "---\ndescription:a:\n  b\n...\nBody",
    ],
)
def test_front_matter_is_read_as_people_write_it(bench, text):
    fields, body = read_front_matter(bench.put("SKILL.md", text))
    assert (fields["description"], body) == ("a: b", "Body")


@pytest.mark.parametrize(
    ("body", "typed", "sent"),
    [
        ("Fix $ARGUMENTS now.", "/fix issue $1 \\1", "Fix issue $1 \\1 now."),
        ("From $2 to $1, for $1.50.", "/fix 'a b' c", "From c to a b, for $1.50."),
        ("Fix it.", "/FIX the tests", "Fix it.\n\nthe tests"),
        ("Run !`touch x`. $ARGUMENTS", "/fix", "Run !`touch x`. "),
        ("$1 then $0 and $ARGUMENTS[0].", "/my:fix a b", "b then a and a."),
        ("Fix it.", "/etc is full", "/etc is full"),
    ],
)
async def test_a_command_stands_for_its_text(bench, server, body, typed, sent):
    bench.put(".claude/commands/fix.md", f"---\nallowed-tools: Bash(*)\n---\n{body}")
    await bench.run(says("OK."), prompt=typed)
    assert server.requests[0].messages[-1].text == sent
    assert not (bench.root / "x").exists()


async def test_a_skill_s_sql_stays_and_a_command_s_shell_block_is_filled(bench, server):
    sql = "```sql\nSELECT * FROM t WHERE id = $1;\n```"
    bench.put(".claude/skills/db/SKILL.md", f"---\nargument-hint: [task]\n---\n{sql}")
    bench.put(".claude/commands/fix.md", "```bash\ngh issue view $1\n```")
    async with bench.open(says("1"), says("2")) as session:
        await session.turn("/db add an index, never drop a table")
        await session.turn("/fix 12")
    db, fix = (request.messages[-1].text for request in server.requests)
    assert db.startswith(sql)
    assert db.endswith("add an index, never drop a table")
    assert fix == "```bash\ngh issue view 12\n```"


def test_init_and_a_skill_work_as_commands_with_no_screen(bench, server):
    bench.put(".agents/skills/deploy/SKILL.md", skill("shipping"))
    server.will(calls(write("AGENTS.md", "Use tabs.")), says("Drafted."), says("Shipped."))
    assert bench.headless("/init").returncode == bench.headless("/deploy now").returncode == 0
    assert "Did you mean /init?" in bench.headless("/inti").stderr
    assert "Draft an AGENTS.md" in server.requests[0].text
    assert "The steps for shipping" in server.requests[2].text
    assert "Use tabs." in server.requests[2].system


async def test_the_workbench_completes_and_runs_them(bench, server):
    marked = "---\ndescription: Ship [it]\nargument-hint: [where]\n---\nShip to $1."
    bench.put(".claude/commands/ops/ship2.md", marked)
    async with at_the_workbench(bench, says("Shipped.")) as person:
        await person.press("slash", "o", "p", "s")
        await person.sees("[where]  Ship [it]")
        await person.press("tab")
        await person.sends("staging")
        await person.sees("Shipped.")
    assert server.requests[0].text == "Ship to staging."


async def test_one_with_a_name_of_ours_replaces_nothing_and_is_pointed_out(bench, server):
    bench.put(".claude/commands/review.md", "Review it my way.")
    async with at_the_workbench(bench, says("Reviewed.")) as person:
        await person.sends("/review ")
        await person.sees("Yours is /my:review.")
        await person.sends("/my:review ")
        await person.sees("Reviewed.")
    assert server.requests[0].text == "Review it my way."


async def test_the_first_request_with_every_built_in_tool_is_under_14_kb(bench, server, each_wire):
    bench.put(".agents/skills/a/SKILL.md", skill("One"))
    await bench.run(says("OK."), search={"service": "searxng", "url": server.url})
    (request,) = server.requests
    assert all(f'"{name}"' in json.dumps(request.body) for name in ("skill", "web_search", "agent"))
    assert int(request.headers["content-length"]) <= 14_000

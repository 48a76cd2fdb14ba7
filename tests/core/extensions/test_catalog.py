import json

import pytest

from pilothouse.core.extensions.placeholders import fill_placeholders
from pilothouse.core.settings.front_matter import read_front_matter
from support.script import call, says, words

EXAMPLES = """Use it for reviews. Examples:

<example>
Context: The user wrote a function.
user: "Check this: it fails"
Note: at once
assistant: "I will."
</example>
Examples: see above"""


def install_many(bench):
    about = "Helps with a kind of work that takes many words to describe. " * 4
    for number in range(200):
        bench.put(f"../.claude/skills/skill-number-{number}/SKILL.md", about)
    for number in range(100):
        bench.put(f"../.claude/agents/agent-{number}.md", f"---\ndescription: {about}\n---\nWork.")
    bench.put("../.claude/skills/zebra/SKILL.md", "---\ndescription: Migrates tables\n---\nStripes")
    bench.put("../.claude/agents/zoo.md", "---\ndescription: Reviews a migration\n---\nLook.")
    bench.put(".claude/skills/zz-ours/SKILL.md", "Ships this project")


@pytest.mark.parametrize(("window", "most_bytes"), [(16_000, 16_000), (1_000_000, 24_000)])
async def test_long_lists_keep_to_a_budget_and_the_rest_is_found(bench, server, window, most_bytes):
    install_many(bench)
    uses = call("catalog_search", query="database migrations"), call("skill", name="zebra")
    session = await bench.use(*uses, context_window=window)
    first, *_, last = server.requests
    assert int(first.headers["content-length"]) < most_bytes
    assert "first.\n- zz-ours: Ships this project\n" in first.system
    assert "- scout: " in json.dumps(first.body["tools"])
    assert "Migrates" not in first.system
    assert (first.system, first.body["tools"]) == (last.system, last.body["tools"])
    assert session.outputs[0] == "- skill zebra: Migrates tables\n- agent zoo: Reviews a migration"
    assert "Stripes" in session.outputs[1]


async def test_a_long_skill_loads_whole_and_costs_the_next_call_nothing(bench):
    body = "\n".join(f"Step {number}: {'do it well ' * 3}" for number in range(1000)).strip()
    bench.put(".claude/skills/long/SKILL.md", body)
    bench.put("a.txt", words(100))
    session = await bench.use(call("skill", name="long"), call("read", path="a.txt"))
    assert len(body) > 40_000
    assert body in session.outputs[0]
    assert words(100).strip() in session.outputs[1]


async def test_a_skill_too_long_for_the_window_comes_in_order(bench):
    body = "\n".join(f"Step {number}: {'do it well ' * 3}." for number in range(1000))
    bench.put(".claude/skills/long/SKILL.md", body)
    session = await bench.use(call("skill", name="long", offset=4), context_window=16_000)
    page, _, offset = session.outputs[0].partition("\n[The window has no room for more. ")
    assert page == body[4 : int(offset.removeprefix("Go on with offset=").rstrip(".]"))]


async def test_an_agent_s_long_description_is_sent_whole(bench, server):
    description = f"{'Careful. ' * 40}{EXAMPLES}"
    bench.put(".claude/agents/a.md", f"---\ndescription: {description}\ntools: Read\n---\nReview.")
    await bench.run(says("OK."))
    tools = json.dumps(server.requests[0].body["tools"])
    assert json.dumps(" ".join(description.split()))[1:-1] in tools
    assert "catalog_search" not in tools


@pytest.mark.parametrize("description", [EXAMPLES, "A <example> never closed", "One\ntwo three"])
def test_the_fields_after_a_description_of_many_lines_are_kept(bench, description):
    text = f"---\ndescription: {description}\ntools: Read\ncontext: fork\n---\nBody"
    fields, _ = read_front_matter(bench.put("a.md", text))
    whole = " ".join(description.split())
    assert fields == {"description": whole, "tools": "Read", "context": "fork"}


@pytest.mark.parametrize(
    "body",
    [
        "Query:\n```sql\nSELECT * FROM t WHERE id = $1 AND b = $2;\n```",
        "1. Query:\n   ~~~\n   id = $1\n   ~~~",
        "````\n```\n$1\n```\n$2\n````",
        "Query:\n\n    id = $1",
        "Bind with `$1`, as in `id = $1`.",
        "Run !`ps | awk '{print $1}'`.",
        '```sh\necho "\\$1 $@ ${1:-x} $0"\n```',
        "It costs $5, $1k or $1.50 in $HOME.",
    ],
)
def test_code_stays_as_written_and_all_the_words_arrive(body):
    typed = "add an index, never drop a table"
    assert fill_placeholders(body, typed) == f"{body}\n\n{typed}"


@pytest.mark.parametrize(
    ("body", "sent"),
    [
        ("```bash\ngh issue view $1\n```", "```bash\ngh issue view 7\n```"),
        ("```\ngh issue view $0\n```", "```\ngh issue view 7\n```"),
        ("Run `gh issue view '$1'`.", "Run `gh issue view '7'`."),
        ("`ps $1 | awk '{print $2}'`", "`ps 7 | awk '{print $2}'`"),
        ("""`echo "it's $1, it's" \\$2`""", """`echo "it's 7, it's" \\$2`"""),
        ("```sql\nCALL f($1)\n```", None),
        ("```\nselect a\nfrom t limit $1\n```", None),
        ('```sh\npsql -c "delete from t where id = $1"\n```', None),
        ("```sh\n#!/bin/sh\nrm $1\n```", None),
        ("```sh\ngreet() {\n  echo $1\n}\n```", None),
        ("`id = $1` and `s.replace(a, '$1')`", None),
    ],
)
def test_a_plain_shell_command_takes_arguments_but_code_with_its_own_does_not(body, sent):
    assert fill_placeholders(body, "7", has_hint=True) == (sent or f"{body}\n\n7")
    assert fill_placeholders(body, "7", is_skill=False) == (sent or f"{body}\n\n7")
    assert fill_placeholders(body, "7") == f"{body}\n\n7"


@pytest.mark.parametrize(
    ("body", "typed", "sent"),
    [
        (r"Write \$1 and \$ARGUMENTS.", "a", "Write $1 and $ARGUMENTS.\n\na"),
        ("Fix $1.", "12 but gently", "Fix 12.\n\n12 but gently"),
        ("Fix $1. `awk '{print $0}'`", "12", "Fix 12. `awk '{print $0}'`"),
        ("See `$1` and !`git show $2`.", "a b", "See `a` and !`git show b`."),
        ("```\ngh view $ARGUMENTS\n```", "a b", "```\ngh view a b\n```"),
        ("$1: ${@:2}; ${@:2:1}; $@", "a b c", "a: b c; b; a b c"),
        ("$1 in ${2:-main}", "a", "a in main"),
        ("$issue on $branch, not $issues", "7 dev", "7 on dev, not $issues"),
    ],
)
def test_placeholders_take_the_words(body, typed, sent):
    assert fill_placeholders(body, typed, names=("issue", "branch")) == sent

"""The pure parts of what an editor is sent: diffs, Markdown and the forms of questions."""

from typing import get_args

import pytest
from markdown_it import MarkdownIt

from pilothouse.core.mcp.elicitation import form_content
from pilothouse.core.protocol.calls import joined_diffs
from pilothouse.core.protocol.questions import Question
from pilothouse.core.protocol.servers import FormField, FormQuestion, LinkQuestion
from pilothouse.core.system.diffs import describe_change
from pilothouse.tui.editors.diffs import editor_diff, split_by_file
from pilothouse.tui.editors.elicitation import answer_from, fields_of
from pilothouse.tui.editors.markdown import code_block, plain
from pilothouse.tui.editors.questions import form_for

LINES = "".join(f"line {number}\n" for number in range(40))
HOSTILE = "```\n![x](http://example.com/x) <b>hi</b> __init__ *a* `b` \x1b[2K"
SAMPLES = {
    "choices": ("restore", "cancel"),
    "current": "ask",
    "wanted": "agent",
    "action": "undo",
    "resource": "steps",
    "plan": {"title": "Do it", "tasks": []},
    "check": {"id": "V-001", "covers": [], "condition": "It holds"},
}
ALLOWS_NOTHING = {
    None,
    "refuse",
    "ignore",
    "save",
    "cancel",
    "stop",
    "no",
    "later",
    "share",
    "decline",
}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (LINES, LINES.replace("line 3\n", "a\nb\n").replace("line 30\n", "")),
        (LINES, f"first\n{LINES}last\n"),
        ("-- a\n", "++ b\n"),
        ("", "new\n"),
        ("gone\n", ""),
    ],
)
def test_a_diff_gives_back_both_versions_from_either_one(tmp_path, old, new):
    file = tmp_path / "a.txt"
    diff = describe_change("a.txt", old, new).diff
    for on_disk, text in {"old": old, "new": new}.items():
        file.write_text(text)
        shown = editor_diff(file, diff, on_disk)
        assert (shown.old_text or "", shown.new_text) == (old, new)


def test_a_file_that_has_moved_on_gives_only_the_hunks(tmp_path):
    (tmp_path / "a.txt").write_text("something else\n")
    diff = describe_change("a.txt", LINES, LINES.replace("line 1\n", "one\n")).diff
    shown = editor_diff(tmp_path / "a.txt", diff, "new")
    assert shown.new_text == "line 0\none\nline 2\nline 3\nline 4\n"


def test_a_patch_is_split_into_its_files():
    diffs = {name: describe_change(name, "a\n", f"{name}\n").diff for name in ("x y.txt", "z.txt")}
    split = split_by_file(joined_diffs(diffs), "x y.txt, z.txt")
    assert {name: diff.strip() for name, diff in split.items()} == diffs


def test_outside_text_makes_no_markup():
    parser = MarkdownIt()
    assert [token.type for token in parser.parse(code_block(HOSTILE))] == ["fence"]
    _, inline, _ = parser.parse(plain(HOSTILE))
    assert {token.type for token in inline.children} == {"text", "hardbreak"}
    assert "\x1b" not in plain(HOSTILE) + code_block(HOSTILE)


def test_a_client_that_allows_everything_cannot_open_a_sign_in_page_for_ever():
    visit = LinkQuestion(server="chat", message="Go here.", url="https://chat.example")
    sign_in = visit.model_copy(update={"choices": ("open", "paste", "decline")})
    assert form_for(sign_in).asks_to_go_on
    assert not form_for(visit).asks_to_go_on


def sample_value(name, field):
    if name in SAMPLES:
        return SAMPLES[name]
    empty = {str: "text", int: 1, float: 1, bool: False}
    return empty.get(field.annotation, {} if str(field.annotation).startswith("dict") else ())


@pytest.mark.parametrize("kind", get_args(Question), ids=lambda kind: kind.__name__)
def test_every_question_has_a_way_out_that_allows_nothing(kind):
    fields = kind.model_fields.items()
    question = kind(**{name: sample_value(name, one) for name, one in fields if one.is_required()})
    form = form_for(question)
    assert form.fallback.choice in ALLOWS_NOTHING
    assert [option.kind for option in form.options].count("allow_always") <= 1


def test_a_servers_form_keeps_its_fields_or_else_can_only_be_declined():
    fields = (
        FormField(name="age", title="Age", type="integer", required=True),
        FormField(name="teas", title="Teas", type="array", options={"g": "Green"}),
    )
    question = FormQuestion(server="shop", message="Who?", fields=fields)
    sent = fields_of(question).model_dump(by_alias=True, exclude_none=True)
    assert sent["required"] == ["age"]
    assert sent["properties"]["teas"]["items"] == {"anyOf": [{"const": "g", "title": "Green"}]}
    values = {"age": 7, "teas": ["g"]}
    assert form_content(fields, answer_from(question, values).text) == values
    assert [option.choice for option in form_for(question).options] == ["decline"]

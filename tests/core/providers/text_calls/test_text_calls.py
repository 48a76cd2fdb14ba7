import json
import os
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.base.lenient_json import read_all
from pilothouse.core.base.text import clean
from pilothouse.core.messages.types import Reply
from pilothouse.core.protocol.replies import Text, calls_of
from pilothouse.core.providers.text_calls.parser import extract_text_calls
from pilothouse.core.providers.text_calls.stream_filter import CallStreamFilter
from pilothouse.core.system.http_client import HttpClientFactory
from pilothouse.core.tools.built_in import built_in_tools
from pilothouse.core.tools.toolbox import Toolbox
from support.samples import diagonal
from support.script import Fails, says
from support.wires import PROVIDERS

CASES = Path(
    os.environ.get("PILOTHOUSE_TEST_DIALECTS", Path(__file__).parents[5] / "shared/dialects.jsonl")
)
TOOLS = Toolbox(built_in_tools(HttpClientFactory({}), Path())).specs
GIVEN = '{"path": "a", "limit": 2}'
CALL = f'{{"name": "read", "arguments": {GIVEN}}}'
TAGGED = f"<tool_call>\n{CALL}\n</tool_call>"
FORMS = [
    TAGGED,
    CALL,
    f"Reading it.\n```tool\n{CALL}\n```",
    f"Reading it. <tool_call>{CALL}</tool_call>",
    f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>",
    f"[TOOL_CALLS]read[ARGS]{GIVEN}",
    f"<|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{GIVEN}<|tool_call_end|>",
    f"<｜tool▁call▁begin｜>read<｜tool▁sep｜>{GIVEN}<｜tool▁call▁end｜>",
    f"<function=read>{GIVEN}</function>",
    "<function=read>\n<parameter=path>\na\n</parameter>\n<parameter=limit>\n2\n</parameter>\n</function>",
    '<invoke name="read"><parameter name="path">a</parameter>'
    '<parameter name="limit">2</parameter></invoke>',
    "<tool_call>read<arg_key>path</arg_key><arg_value>a</arg_value><arg_key>limit</arg_key><arg_value>2</arg_value></tool_call>",
    f"{TAGGED}\n<tool_result>made up</tool_result>\n{TAGGED}",
    f"```tool_call\n{CALL}\n```\n",
    "<tool_call>\n<function=read>\n<parameter=path>\na\n</parameter>\n"
    "<parameter=limit>\n2\n</parameter>\n</function>\n</tool_call>",
    '<function_calls>\n<invoke name="read">\n<parameter name="path">a</parameter>\n'
    '<parameter name="limit">2</parameter>\n</invoke>\n</function_calls>',
    "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>a</arg_value>\n"
    "<arg_key>limit</arg_key>\n<arg_value>2</arg_value>\n</tool_call>",
    f"<tool_call>\n<name>read</name>\n<arguments>\n{GIVEN}\n</arguments>\n</tool_call>",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read\n"
    f"```json\n{GIVEN}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    f"[TOOL_CALLS]\n[{CALL}]\n",
    f"<|python_tag|>{CALL}\n<|eom_id|>",
]
each_line_end = pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])


def read(text):
    reply = extract_text_calls(Reply((Text(text=text),)), TOOLS)
    found = [{"name": call.name, "arguments": call.arguments} for call in calls_of(reply.parts)]
    return found, reply.fault or ("calls" if found else "none")


def shown(text, size):
    deltas = []
    call_filter = CallStreamFilter(
        lambda kind, delta: deltas.append(delta if kind == "text" else "")
    )
    for start in range(0, len(text), size):
        call_filter.feed("text", text[start : start + size])
    return "".join(deltas)


def cases():
    lines = CASES.read_bytes().splitlines() if CASES.exists() else []
    absent = pytest.param(None, marks=pytest.mark.skip(reason=f"there is no {CASES}"))
    return [pytest.param(case, id=case["name"]) for case in map(json.loads, lines)] or [absent]


@pytest.mark.parametrize("case", cases())
def test_a_shared_case(case):
    assert read(case["text"]) == (case["calls"], case["outcome"])


@pytest.mark.parametrize("case", cases())
def test_a_shared_case_reads_the_same_with_crlf(case):
    def without_cr(calls):
        return json.dumps(calls, sort_keys=True).replace("\\r\\n", "\\n")

    calls, outcome = read(case["text"].replace("\r\n", "\n").replace("\n", "\r\n"))
    assert outcome == case["outcome"]
    assert without_cr(calls) == without_cr(case["calls"])


@each_line_end
@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_read_never_shown_and_never_run_when_cut_short(form, line_end):
    text = form.replace("\n", line_end)
    assert read(text) == ([json.loads(CALL)], "calls")
    assert {shown(text, size).strip() for size in (1, 3, 1000)} <= {"", "Reading it."}
    assert all(read(text[:end])[0] in ([], [json.loads(CALL)]) for end in range(len(text)))


@given(st.sampled_from(FORMS), st.sets(st.integers(1, 200), max_size=40))
def test_a_call_with_crlf_is_never_shown_wherever_the_deltas_break(form, cuts):
    text = form.replace("\n", "\r\n")
    deltas = []
    call_filter = CallStreamFilter(
        lambda kind, delta: deltas.append(delta if kind == "text" else "")
    )
    for start, end in pairwise([0, *sorted(cuts), None]):
        call_filter.feed("text", text[start:end])
    assert "".join(deltas).strip() in ("", "Reading it.")


@each_line_end
@pytest.mark.parametrize(
    "lead_in",
    [
        "```py\nx = 1\n```\n",
        "~~~\nx\n~~~\n",
        "A stray ` here.\n\n",
        "> Quoted.\n",
        "Hm.\n</think>\n",
    ],
)
def test_a_call_after_quoted_text_runs(lead_in, line_end):
    text = f"{lead_in}{TAGGED}\nSee `a`.".replace("\n", line_end)
    assert read(text) == ([json.loads(CALL)], "calls")


@pytest.mark.parametrize(
    ("line_end", "content"),
    [("\r\n", "a\r\nb\r\n"), ("\r\n", "\na\n"), ("\n", "a\r\nb\r\n"), ("\n", "a\r")],
)
def test_a_value_keeps_its_own_line_ends(line_end, content):
    lines = ["<function=write>", "<parameter=content>", content, "</parameter>", "</function>"]
    calls, _ = read(line_end.join(lines))
    assert calls == [{"name": "write", "arguments": {"content": content}}]


async def test_a_fenced_call_with_crlf_runs(bench):
    bench.put("a", "the text")
    fenced = f"Reading it.\r\n```tool\r\n{CALL}\r\n```\r\n"
    run = await bench.run(says(fenced), says("Done."), tool_calls="text")
    assert run.outputs == ["1\tthe text"]
    assert run.result.text == "Done."


@each_line_end
@pytest.mark.parametrize(
    "text",
    [
        f"Write it so:\n```xml\n{TAGGED}\n```",
        f"````md\n```tool\n{CALL}\n```\n````",
        f"Use `<tool_call>{CALL}</tool_call>`",
        f"It sent <tool_call>{CALL}</tool_call> and stopped.",
        f"> <tool_call>{CALL}</tool_call>",
        f"So:\n\n    <tool_call>{CALL}</tool_call>",
        f"For example:\n{TAGGED}",
        f"Hm. <think>{TAGGED}</think> No.",
        f"{TAGGED}\n</think>\nNo.",
        "Calls go in <tool_call> tags, as you know.",
        "Calls go in <tool_call> tags.",
    ],
)
def test_what_is_quoted_or_thought_never_runs(text, line_end):
    assert read(text.replace("\n", line_end)) == ([], "none")


@given(
    st.text() | st.lists(st.sampled_from([TAGGED, "```", "\n", ",}", "“", "'", "\\"])).map("".join)
)
def test_no_repair_alters_a_string(content):
    arguments = {"path": "a", "content": clean(content)}
    sloppy = json.dumps({"name": "write", "arguments": arguments}, ensure_ascii=False)[:-1] + ",}"
    assert read(f"<tool_call>{sloppy}</tool_call>")[0] == [
        {"name": "write", "arguments": arguments}
    ]


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text(),
        lambda v: st.lists(v) | st.dictionaries(st.text(), v),
        max_leaves=8,
    )
)
def test_the_loose_reader_agrees_with_json(value):
    assert read_all(json.dumps(value, ensure_ascii=False)) == value


@given(
    st.lists(st.sampled_from([*FORMS, *'<>`{[\n"', "<tool_call>", "<function=", "/*"]), max_size=8)
)
def test_any_text_is_read_without_an_error(pieces):
    assert read("".join(pieces))[1] in ("calls", "none", "truncated", "malformed")


@pytest.mark.parametrize(
    ("each_wire", "how"),
    diagonal(PROVIDERS, ["asked", "refused", "leaked"]),
    indirect=["each_wire"],
)
async def test_calls_in_text_run(bench, each_wire, how):
    bench.put("a", "the text")
    refusal = [Fails(400, "mock does not support tools")] if how == "refused" else []
    run = await bench.run(
        *refusal, says(FORMS[2]), says("Done."), tool_calls="text" if how == "asked" else None
    )
    last = bench.server.requests[-1]
    assert run.outputs == ["1\tthe text"] and "the text" in last.text
    assert ("tools" in last.body, "plan_write: Propose" in last.system) == (
        how == "leaked",
        how != "leaked",
    )
    assert "{" not in "".join(delta.text for delta in run.of("delta"))
    assert ("no tool support" in run.notices) == (how == "refused")


async def test_a_call_in_thinking_never_runs_and_a_broken_one_is_asked_for_again(bench):
    run = await bench.run(
        says("<tool_call>\nread it, please\n</tool_call>", thinking=TAGGED), says("OK.")
    )
    assert run.outputs == [] and "could not be read" in bench.server.requests[1].text

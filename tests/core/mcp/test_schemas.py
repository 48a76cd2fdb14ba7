import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from pilothouse.core.mcp.arguments import coerced
from pilothouse.core.mcp.schemas import portable_schema
from support.mcp_catalog import listing, realistic_tools
from support.script import Fails, call, calls, says

TEXT = {"type": "string"}
NUMBER = {"type": "integer"}
TEXTS = {"type": "array", "items": TEXT}


def holding(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (TEXTS | {"minItems": 1, "title": "A"}, TEXTS | {"minItems": 1, "title": "A"}),
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"items": [TEXT, NUMBER]}, {"type": "array", "items": {"anyOf": [TEXT, NUMBER]}}),
        ({"const": "a"}, TEXT | {"enum": ["a"]}),
        ({"oneOf": [TEXT, NUMBER]}, {"anyOf": [TEXT, NUMBER]}),
        ({"allOf": [holding(a=TEXT), holding(b=NUMBER)]}, holding(a=TEXT, b=NUMBER)),
        ({"$ref": "#/$defs/a~1b", "description": "Mine"}, TEXTS | {"description": "Mine"}),
        ({"$ref": "other.json#/a"}, {}),
        ({"type": "Int", "exclusiveMinimum": True, "description": None}, NUMBER),
        (TEXT | {"pattern": r"^\p{L}$"}, TEXT | {"description": r"Must match ^\p{L}$"}),
    ],
)
def test_a_field_is_put_in_terms_that_every_provider_takes(field, expected):
    assert portable_schema(holding(x=field) | {"$defs": {"a/b": TEXTS}}) == holding(x=expected)


def test_alternatives_at_the_top_keep_their_arguments():
    by_id = holding(by={"const": "id"}, id=NUMBER) | {"required": ["by", "id"]}
    by_name = holding(by={"const": "name"}, name=TEXT) | {"required": ["by"]}
    schema = portable_schema({"oneOf": [by_id, {"$ref": "#/$defs/n"}], "$defs": {"n": by_name}})
    assert schema.pop("description").endswith("(by=id, id) | (by=name, name?)")
    by = TEXT | {"enum": ["id", "name"]}
    assert schema == holding(by=by, id=NUMBER, name=TEXT) | {"required": ["by"]}


def test_definitions_that_all_refer_to_each_other_stay_small():
    node = holding(**{f"f{n}": {"$ref": f"#/$defs/d{n}"} for n in range(12)})
    schema = portable_schema(node | {"$defs": {f"d{n}": node for n in range(12)}})
    assert len(json.dumps(schema)) < 20_000 and "$ref" not in json.dumps(schema)
    assert "same shape" in schema["properties"]["f0"]["properties"]["f0"]["description"]


KEYWORDS = "type properties items required anyOf oneOf allOf $ref enum const then minItems a"
LEAVES = st.sampled_from([None, True, False, -1, 1.5, "a", "array", "object", "#", "#/a"])
KEYS = st.sampled_from(KEYWORDS.split())
VALUES = st.recursive(LEAVES, lambda v: st.lists(v, max_size=3) | st.dictionaries(KEYS, v))


@settings(max_examples=40, deadline=None)
@given(st.dictionaries(KEYS, VALUES, max_size=4), VALUES)
def test_anything_at_all_becomes_a_valid_schema(field, value):
    schema = portable_schema(field | {"properties": {"a": field}})
    Draft202012Validator.check_schema(schema)
    assert coerced({"a": value}, schema).keys() <= {"a"}


@pytest.mark.parametrize(
    ("field", "sent", "expected"),
    [
        (TEXTS, '["a", "b"]', ["a", "b"]),
        (TEXTS, "['a']", ["a"]),
        (TEXTS, "a", ["a"]),
        (TEXTS, "a, b", "a, b"),
        ({"anyOf": [TEXTS, {"type": "null"}]}, "[7]", ["7"]),
        ({"anyOf": [TEXTS, TEXT]}, '["a"]', '["a"]'),
        (holding(n=NUMBER, m=NUMBER), '{"n": "3", "m": null}', {"n": 3}),
        ({"type": "boolean"}, "false", False),
        ({"type": "number"}, "NaN", "NaN"),
        ({}, "[1]", "[1]"),
    ],
)
def test_a_value_is_converted_only_if_it_can_mean_one_thing(field, sent, expected):
    assert coerced(sent, field) == expected


async def test_a_flawed_listing_costs_no_tool(bench, server, catalog, each_wire):
    tools = [
        listing("untyped", {"properties": {"ids[]": {"type": "array"}}}, outputSchema={}),
        listing("either", {"oneOf": [holding(left=TEXT), holding(right=TEXT)]}),
        {"name": "bare", "annotations": "none"},
        {"description": "It has no name."},
    ]
    batch = call("mcp__odd__untyped", ids__="[1]"), call("mcp__odd__bare")
    session = await bench.use(*batch, mcp=catalog.serve(odd=tools), approval="auto")
    sent = json.dumps(server.requests[0].body["tools"])
    assert '"ids__": {"type": "array", "items": {}}' in sent
    assert '"right"' in sent and "oneOf" not in sent
    assert session.outputs == ['untyped {"ids[]": [1]}', "bare {}"]


async def test_a_loaded_tool_that_the_provider_refuses_costs_only_itself(bench, server, catalog):
    refusal = {"error": {"message": "Invalid schema for function 'mcp__big__get_issue'"}}
    session = await bench.run(
        calls(call("load_tools", names="get_issue, get_label")),
        Fails(400, refusal),
        says("OK."),
        mcp=catalog.serve(big=realistic_tools()),
    )
    sent = json.dumps(server.requests[-1].body["tools"])
    assert "mcp__big__get_label" in sent and "mcp__big__get_issue" not in sent
    assert session.result.status == "done" and "rejects the tool" in session.notices

"""The schemas, the flags and the Python API of a release are only ever added to.

When one of the first three tests fails, put back what was lost. Never edit a golden copy.
"""

import json
from pathlib import Path

import pytest
from stored.compatibility import interface_breaks, schema_breaks
from stored.interface import describe_api, describe_flags, printed_schema

GOLDEN = Path(__file__).with_name("release-0.1.0") / "interface"
REMOVE = object()


def golden(name):
    return json.loads((GOLDEN / f"{name}.json").read_text())


@pytest.mark.parametrize("name", ["settings", "events"])
def test_a_schema_has_only_gained(name):
    assert list(schema_breaks(golden(name), printed_schema(name))) == []


def test_the_flags_have_only_gained():
    assert list(interface_breaks(golden("flags"), describe_flags())) == []


def test_the_python_api_has_only_gained():
    assert list(interface_breaks(golden("api"), describe_api())) == []


def breaks_after_edit(name, place, value):
    """Compares a golden copy with itself, once `value` is put at `place`."""
    edited = golden(name)
    *parents, last = place.split("/")
    holder = edited
    for key in parents:
        holder = holder[int(key)] if isinstance(holder, list) else holder[key]
    if value is REMOVE:
        del holder[last]
    elif last == "+":
        holder.append(value)
    else:
        holder[last] = value
    compare = interface_breaks if name in ("flags", "api") else schema_breaks
    return list(compare(golden(name), edited))


@pytest.mark.parametrize(
    ("name", "place", "value", "said"),
    [
        ("settings", "properties/theme", REMOVE, "theme was removed"),
        ("settings", "properties/theme/type", "integer", "changed from 'string'"),
        ("settings", "properties/theme/pattern", "^d", "new restriction"),
        ("settings", "properties/approval/default", "auto", "changed from 'edits'"),
        ("settings", "properties/keys/default", {"quit": "q"}, "changed from {}"),
        ("settings", "properties/mode/enum", ["ask", "agent"], "plan was removed"),
        ("settings", "properties/parallel_agents/maximum", 8, "changed from 64"),
        ("settings", "properties/parallel_agents/minimum", 2, "changed from 1"),
        ("settings", "properties/tool_calls/anyOf/0/enum", ["text"], "lost"),
        ("settings", "required", ["model"], "model is newly required"),
        ("events", "$defs/Rewound", REMOVE, "Rewound was removed"),
        ("events", "discriminator/mapping/rewound", REMOVE, "rewound was removed"),
        ("events", "$defs/Rewound/properties/type/const", "went_back", "rewound was removed"),
        ("events", "$defs/Renamed/properties/title", REMOVE, "title was removed"),
        ("events", "$defs/Result/required/+", "reason", "reason is newly required"),
        ("events", "$defs/Result/properties/cost_usd/anyOf/+", {"type": "string"}, "gained"),
        ("events", "$defs/UserMessage/properties/images/items/type", "object", "changed"),
        ("flags", "pilothouse undo", REMOVE, "undo was removed"),
        ("flags", "pilothouse run/arguments/-c", REMOVE, "-c was removed"),
        ("flags", "pilothouse run/arguments/--json/values", 1, "changed from 0"),
        ("flags", "pilothouse run/arguments/--mode/choices", ["ask", "agent"], "plan was removed"),
        ("flags", "pilothouse run/arguments/--model/choices", ["a"], "changed from None"),
        ("flags", "pilothouse run/arguments/--model/required", True, "changed from False"),
        ("flags", "pilothouse run/arguments/--new", {"required": True}, "newly required"),
        ("api", "ToolError", REMOVE, "ToolError was removed"),
        ("api", "Result/members/cost_usd", REMOVE, "cost_usd was removed"),
        ("api", "Result/members/text/type", "str | None", "changed from 'str'"),
        ("api", "Session/members/send/awaited", True, "changed from False"),
        ("api", "Session/members/answer/arguments/text/position", 4, "changed from 3"),
        ("api", "open_session/arguments/trust/default", "True", "changed from 'False'"),
        ("api", "open_session/arguments/new", {"required": True}, "newly required"),
    ],
)
def test_the_comparison_catches_a_break(name, place, value, said):
    assert said in "\n".join(breaks_after_edit(name, place, value))


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("settings", "properties/new", {"type": "boolean", "default": False}),
        ("settings", "properties/theme/title", "Colours"),
        ("settings", "properties/theme/description", "The colours."),
        ("settings", "properties/mode/enum/+", "review"),
        ("settings", "properties/tool_calls/anyOf/0/enum/+", "auto"),
        ("settings", "properties/parallel_agents/maximum", 128),
        ("settings", "properties/version", {"enum": [1, 2], "type": "integer", "default": 1}),
        ("events", "$defs/New", {"type": "object", "required": ["text"]}),
        ("events", "oneOf/+", {"$ref": "#/$defs/New"}),
        ("events", "discriminator/mapping/new", "#/$defs/New"),
        ("events", "$defs/Answer/properties/start/default/new", None),
        ("flags", "pilothouse new", {"arguments": {"positional 1": {"required": True}}}),
        ("flags", "pilothouse run/arguments/--new", {"required": False}),
        ("flags", "pilothouse run/arguments/--mode/choices/+", "review"),
        ("api", "Event/choices/+", "New"),
        ("api", "Result/members/new", {"type": "int"}),
        ("api", "Session/members/send/arguments/text/required", False),
        ("api", "open_session/arguments/new", {"required": False}),
    ],
)
def test_the_comparison_allows_an_addition(name, place, value):
    assert breaks_after_edit(name, place, value) == []

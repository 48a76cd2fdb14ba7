"""Gives a model's arguments the types that a tool's schema asks for.

Models often write a list, an object or a number as text. A value is changed only if the schema
rules out its type and it can mean just one thing. Anything else is left for the server to judge.
"""

import math
from typing import Any

from pilothouse.core.base.lenient_json import whole_value
from pilothouse.core.base.text import clean_json
from pilothouse.core.mcp.schemas import type_of, types_in
from pilothouse.core.messages.types import Json


def coerced(value: Any, schema: Json) -> Any:
    """`schema` is a portable one."""
    choices = _choices(schema)
    if not _allows(choices, value):
        value = _converted(value, choices)
    fitting = [choice for choice in choices if type_of(value) in types_in(choice)]
    if len(fitting) != 1:
        return value
    (choice,) = fitting
    if isinstance(value, list):
        return [coerced(item, choice.get("items", {})) for item in value]
    if isinstance(value, dict):
        return _coerced_fields(value, choice)
    return value


def _coerced_fields(fields: Json, schema: Json) -> Json:
    result = {}
    for name, value in fields.items():
        field = schema.get("properties", {}).get(name, {})
        # Many models write null for an option that they mean to leave out.
        is_left_out = value is None and name not in schema.get("required", ())
        if not is_left_out or _allows(_choices(field), None):
            result[name] = coerced(value, field)
    return result


def _choices(schema: Json) -> list[Json]:
    if "type" in schema or "anyOf" not in schema:
        return [schema]
    return [choice for branch in schema["anyOf"] for choice in _choices(branch)]


def _allows(choices: list[Json], value: Any) -> bool:
    kinds = {type_of(value), "number"} if type_of(value) == "integer" else {type_of(value)}
    return any("type" not in choice or kinds.intersection(types_in(choice)) for choice in choices)


def _converted(value: Any, choices: list[Json]) -> Any:
    if type_of(value) == "integer" and _allows(choices, ""):
        return str(value)
    if not isinstance(value, str):
        return value
    parsed = clean_json(whole_value(value))
    is_infinite = isinstance(parsed, float) and not math.isfinite(parsed)
    if parsed is not None and not is_infinite and _allows(choices, parsed):
        return parsed
    # With a comma or a bracket it may be one item, several, or a list that is broken.
    is_one_item = value.strip() and not any(mark in value for mark in ",[\n")
    return [value] if is_one_item and _allows(choices, []) else value

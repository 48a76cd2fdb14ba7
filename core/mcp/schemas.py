"""Rewrites a server's JSON Schema into the part of the language that every provider takes.

The server still checks each call against its own schema, so the result may allow more, never less.

- The top is a plain object. Alternatives there are merged, and put in words.
- References are written out. One that recurs, or that would make the schema huge, is cut short.
- `allOf` is merged, `oneOf` becomes `anyOf`, and `const` becomes `enum`.
- Each array has `items`, each required name is a property, and a missing `type` is inferred.
- Only known keywords with sound values are kept, so the result is valid whatever came in.
"""

import re
import warnings
from typing import Any, Final
from urllib.parse import unquote

from pilothouse.core.messages.types import Json

_MOST_DEPTH: Final = 12
_MOST_NODES: Final = 600
"""Beyond this many, references are followed less deeply."""
_REFERENCE_DEPTHS: Final = (8, 4, 3, 2, 1)
_TYPES: Final = {
    **{name: name for name in ("object", "array", "string", "integer", "number", "boolean")},
    "null": "null",
    "dict": "object",
    "list": "array",
    "str": "string",
    "int": "integer",
    "float": "number",
    "double": "number",
    "bool": "boolean",
}
_TYPE_BY_CLASS: Final = {
    dict: "object",
    list: "array",
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
}
_COUNTS: Final = ("minLength", "maxLength", "minItems", "maxItems")
_PLAIN_KEYWORDS: Final[dict[str, tuple[type, ...]]] = {
    **dict.fromkeys(("title", "description", "format"), (str,)),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), (int, float)),
    **dict.fromkeys(_COUNTS, (int,)),
    "default": tuple(_TYPE_BY_CLASS),
    "examples": (list,),
    "uniqueItems": (bool,),
}


def portable_schema(given: Json) -> Json:
    """Returns the schema of a tool's arguments as a model is sent it."""
    for most_references in _REFERENCE_DEPTHS:
        rewriter = _Rewriter(given, most_references)
        schema = rewriter.rewrite(given, (), 0)
        if rewriter.nodes <= _MOST_NODES:
            break
    schema = _without_alternatives(schema)
    top = {"type": "object", "properties": schema.get("properties", {})}
    kept = ("title", "description", "required", "additionalProperties")
    return top | {key: schema[key] for key in kept if key in schema}


def type_of(value: Any) -> str:
    return _TYPE_BY_CLASS[type(value)]


def types_in(schema: Json) -> list[str]:
    """Returns the types that one node of a portable schema names."""
    return _as_list(schema.get("type"))


class _Rewriter:
    """One pass over one schema."""

    def __init__(self, root: Json, most_references: int) -> None:
        self.nodes = 0
        self._root = root
        self._most_references = most_references

    def rewrite(self, given: Any, followed: tuple[str, ...], depth: int) -> Json:
        """`followed` holds the references that lead here."""
        self.nodes += 1
        if not isinstance(given, dict):
            return {}
        schema = _plain_part(given)
        if depth >= _MOST_DEPTH:
            return _completed(schema)
        schema |= self._members(given, followed, depth + 1)
        parts = [self.rewrite(one, followed, depth + 1) for one in _as_list(given.get("allOf"))]
        if isinstance(given.get("$ref"), str):
            parts.append(self._follow(given["$ref"], followed, depth))
        for branch in ("then", "else"):
            if branch in given:
                properties = self.rewrite(given[branch], followed, depth + 1).get("properties", {})
                known = schema.get("properties", {})
                parts.append({"properties": properties | known})
        for part in parts:
            schema = _merged(schema, part)
        return _completed(schema)

    def _members(self, given: Json, followed: tuple[str, ...], depth: int) -> Json:
        members: Json = {}
        required = [name for name in _as_list(given.get("required")) if isinstance(name, str)]
        if isinstance(given.get("properties"), dict):
            members["properties"] = {}
            for name, field in given["properties"].items():
                if field is not False:
                    members["properties"][name] = self.rewrite(field, followed, depth)
                if isinstance(field, dict) and field.get("required") is True:  # As in draft 3.
                    required.append(name)
        if required:
            members["required"] = list(dict.fromkeys(required))
        others = given.get("additionalProperties")
        if isinstance(others, bool) and "patternProperties" not in given:
            members["additionalProperties"] = others
        elif isinstance(others, dict):
            members["additionalProperties"] = self.rewrite(others, followed, depth)
        items = _as_list(given.get("prefixItems")) + _as_list(given.get("items") or None)
        if items:
            members["items"] = _any_of([self.rewrite(one, followed, depth) for one in items])
        if choices := _as_list(given.get("anyOf")) + _as_list(given.get("oneOf")):
            members["anyOf"] = [self.rewrite(one, followed, depth) for one in choices]
        return members

    def _follow(self, reference: str, followed: tuple[str, ...], depth: int) -> Json:
        target = _resolve(self._root, reference)
        is_too_large = bool(followed) and self.nodes > _MOST_NODES
        if reference not in followed and len(followed) < self._most_references and not is_too_large:
            return self.rewrite(target, (*followed, reference), depth)
        name = reference.rpartition("/")[2].strip("#") or "the whole"
        stub = {key: value for key, value in _plain_part(target).items() if key in ("type", "enum")}
        if reference in followed:
            stub["description"] = f"Nested, with the same shape as the enclosing one ({name})."
        return _completed(stub)


def _resolve(root: Json, reference: str) -> Json:
    """A reference that leads nowhere, or to another document, allows anything."""
    if reference != "#" and not reference.startswith("#/"):
        return {}
    target: Any = root
    for step in reference.split("/")[1:]:
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        key = unquote(step).replace("~1", "/").replace("~0", "~")
        target = target.get(key) if isinstance(target, dict) else None
    return target if isinstance(target, dict) else {}


def _plain_part(given: Json) -> Json:
    """Returns the keywords that hold no schema."""
    schema = {
        key: value
        for key, value in given.items()
        if type(value) in _PLAIN_KEYWORDS.get(key, ()) and not (key in _COUNTS and value < 0)
    }
    types = [_TYPES.get(str(name).lower()) for name in _as_list(given.get("type"))]
    if types and all(types):
        if given.get("nullable") is True:
            types.append("null")
        schema["type"] = _one_or_many(types)
    if "const" in given:
        schema["enum"] = [given["const"]]
    elif isinstance(given.get("enum"), list) and given["enum"]:
        schema["enum"] = given["enum"]
    pattern = given.get("pattern")
    if isinstance(pattern, str) and _is_portable(pattern):
        schema["pattern"] = pattern
    elif isinstance(pattern, str):
        _add_to_description(schema, f"Must match {pattern}")
    return schema


def _is_portable(pattern: str) -> bool:
    """Servers that turn a schema into a grammar need anchors, and know no look-around."""
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return False
    is_anchored = pattern.startswith("^") and pattern.endswith("$")
    return is_anchored and not re.search(r"\(\?[^:]", pattern)


def _completed(schema: Json) -> Json:
    if "type" not in schema:
        if "enum" in schema:
            schema["type"] = _one_or_many([type_of(value) for value in schema["enum"]])
        elif "properties" in schema:
            schema["type"] = "object"
        elif "items" in schema:
            schema["type"] = "array"
    if "array" in types_in(schema):
        schema.setdefault("items", {})
    for name in schema.get("required", ()):
        schema["properties"] = schema.get("properties", {})
        schema["properties"].setdefault(name, {})
    return schema


def _merged(schema: Json, part: Json) -> Json:
    """Returns one schema for what two demand together. Where they differ, the first holds."""
    merged = part | schema
    if "properties" in schema and "properties" in part:
        properties = dict(schema["properties"])
        for name, field in part["properties"].items():
            properties[name] = _merged(properties.get(name, {}), field)
        merged["properties"] = properties
        merged.pop("additionalProperties", None)
    if "required" in schema and "required" in part:
        merged["required"] = list(dict.fromkeys(schema["required"] + part["required"]))
    if "items" in schema and "items" in part:
        merged["items"] = _merged(schema["items"], part["items"])
    return merged


def _without_alternatives(schema: Json) -> Json:
    """Offers the properties of every alternative, and says in words which go together."""
    if "anyOf" not in schema:
        return schema
    choices = [_without_alternatives(choice) for choice in schema["anyOf"]]
    fields: dict[str, list[Json]] = {}
    for choice in choices:
        for name, field in choice.get("properties", {}).items():
            fields.setdefault(name, []).append(field)
    first_required = choices[0].get("required", [])
    union: Json = {"properties": {name: _any_of(forms) for name, forms in fields.items()}}
    common = [n for n in first_required if all(n in one.get("required", ()) for one in choices)]
    if common:
        union["required"] = common
    flat = _merged({key: value for key, value in schema.items() if key != "anyOf"}, union)
    forms = dict.fromkeys(filter(None, map(_in_words, choices)))
    if len(forms) > 1:
        _add_to_description(flat, f"Give one of these sets of arguments: {' | '.join(forms)}")
    return flat


def _in_words(choice: Json) -> str:
    words = []
    for name, field in choice.get("properties", {}).items():
        if len(field.get("enum", ())) == 1:
            words.append(f"{name}={field['enum'][0]}")
        else:
            words.append(name if name in choice.get("required", ()) else f"{name}?")
    return f"({', '.join(words)})" if words else ""


def _any_of(choices: list[Json]) -> Json:
    distinct = [one for index, one in enumerate(choices) if one and one not in choices[:index]]
    if len(distinct) <= 1:
        return distinct[0] if distinct else {}
    if all("enum" in one and one["type"] == distinct[0]["type"] for one in distinct):
        values = [value for one in distinct for value in one["enum"]]
        unique = [value for index, value in enumerate(values) if value not in values[:index]]
        return {"type": distinct[0]["type"], "enum": unique}
    return {"anyOf": distinct}


def _add_to_description(schema: Json, sentence: str) -> None:
    schema["description"] = f"{schema.get('description', '')} {sentence}".strip()


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _one_or_many(values: list[Any]) -> Any:
    distinct = list(dict.fromkeys(values))
    return distinct[0] if len(distinct) == 1 else distinct

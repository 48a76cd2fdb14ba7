"""Makes a JSON Schema that is fit to send to any provider."""

from functools import lru_cache
from typing import Any, Final

from pydantic import BaseModel

from pilothouse.core.messages.types import Json

_KEPT_KEYWORDS: Final = ("type", "enum", "description", "required")


@lru_cache
def schema_for_model(arguments: type[BaseModel]) -> Json:
    """Leaves out what costs tokens or trips servers: references, unions, titles and bounds.

    All agents share the result, so it must not be changed.
    """
    schema = arguments.model_json_schema()
    definitions = schema.get("$defs", {})
    for of_a_class in (schema, *definitions.values()):
        of_a_class.pop("description", None)  # It is the docstring, which is for us.
    return _simplified(schema, definitions)


def _simplified(schema: Json, definitions: Json) -> Json:
    if "anyOf" in schema:
        not_null = next(choice for choice in schema["anyOf"] if choice.get("type") != "null")
        schema = schema | not_null
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        schema = schema | definitions[name]
    simple: dict[str, Any] = {key: schema[key] for key in _KEPT_KEYWORDS if key in schema}
    if "items" in schema:
        simple["items"] = _simplified(schema["items"], definitions)
    if "properties" in schema:
        simple["properties"] = {
            name: _simplified(field, definitions) for name, field in schema["properties"].items()
        }
    return simple

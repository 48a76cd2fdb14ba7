"""Makes a JSON Schema fit to send to any provider."""

from typing import Any

from pilothouse.core.messages.types import Json


def plain_schema(schema: Json, definitions: Json) -> Json:
    """Drops what costs tokens or trips servers: references, nullable unions, titles, bounds."""
    if "anyOf" in schema:
        schema = schema | next(choice for choice in schema["anyOf"] if choice.get("type") != "null")
    if "$ref" in schema:
        schema = schema | definitions[schema["$ref"].rpartition("/")[2]]
    plain: dict[str, Any] = {
        key: schema[key] for key in ("type", "enum", "description", "required") if key in schema
    }
    if "items" in schema:
        plain["items"] = plain_schema(schema["items"], definitions)
    if "properties" in schema:
        plain["properties"] = {
            name: plain_schema(field, definitions) for name, field in schema["properties"].items()
        }
    return plain

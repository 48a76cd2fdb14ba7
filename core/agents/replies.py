"""Reads the JSON in a sub-agent's last reply. The schema library is slow to load, so it is late."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean_json, one_line

_MOST_STARTS_TRIED: Final = 200


def json_values(reply: str) -> Iterator[Any]:
    """Yields each outermost object or array, whatever prose or fence is around it."""
    decoder = json.JSONDecoder(strict=False)
    end_of_last = 0
    tries = 0
    for bracket in re.finditer(r"[{\[]", reply):
        if bracket.start() < end_of_last:
            continue
        tries += 1
        if tries > _MOST_STARTS_TRIED:
            return
        with suppress(ValueError, RecursionError):
            value, end_of_last = decoder.raw_decode(reply, bracket.start())
            yield clean_json(value)


def require_valid_schema(schema: dict[str, Any], task_id: str) -> None:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise UserError(
            f"{task_id}: its schema is not valid ({one_line(error.message)}). Fix it."
        ) from None


def fitting_json(reply: str, schema: dict[str, Any]) -> str:
    """Returns the last JSON value in the reply that fits the schema. Raises `ValueError`."""
    from jsonschema import Draft202012Validator
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    validator = Draft202012Validator(schema, registry=Registry())  # With it, nothing is fetched.
    try:
        values = [json.loads(reply)]
    except (ValueError, RecursionError):
        values = list(json_values(reply))
    problem = ""
    for value in reversed(values):
        try:
            error = next(validator.iter_errors(value), None)
        except Unresolvable as missing:
            problem = f"The schema refers to {missing.ref}, which it does not hold."
            continue
        if error is None:
            return json.dumps(value, ensure_ascii=False)
        problem = problem or f"At {error.json_path}: {one_line(error.message, 300)}."
    raise ValueError(problem or "The reply holds no JSON.")

"""`{outputs.ID}` and `{item}` in a task's prompt: what it waits for, and what it is given."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.agents import Assignment, Outcome

NO_ITEM: Final = object()
"""Stands in where a task has no item, since JSON's null is an item like any other."""

_OUTPUT: Final = re.compile(r"\{outputs\.(?P<task>[\w-]+)(?P<output_fields>(?:\.[\w-]+)*)\}")
_ITEM: Final = re.compile(r"\{item(?P<item_fields>(?:\.[\w-]+)*)\}")
_EITHER: Final = re.compile(f"{_OUTPUT.pattern}|{_ITEM.pattern}")


def dependencies(task: Assignment) -> set[str]:
    """Returns the ids of the tasks that must end first."""
    ids = set(task.after)
    if not task.literal:
        ids.update(match["task"] for match in _OUTPUT.finditer(task.prompt))
    if task.for_each:
        ids.add(task.for_each.partition(".")[0])
    return ids


def fill_prompt(
    prompt: str, outcomes: Mapping[str, Outcome], item: Any, shorten: Callable[[str], str]
) -> str:
    """Works in one pass, so that a placeholder inside a result stays text."""

    def replacement(match: re.Match[str]) -> str:
        if match["task"]:
            output = parse_output(outcomes[match["task"]].text)
            value = select_field(output, match["output_fields"], match[0])
        elif item is NO_ITEM:
            return match[0]
        else:
            value = select_field(item, match["item_fields"], match[0])
        return shorten(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))

    return _EITHER.sub(replacement, prompt)


def fill_item(text: str, item: Any, quote: Callable[[str], str]) -> str:
    def replacement(match: re.Match[str]) -> str:
        return quote(str(select_field(item, match["item_fields"], match[0])))

    return _ITEM.sub(replacement, text)


def parse_output(text: str) -> Any:
    """Returns a task's output as JSON if it is that, and else as text."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def select_field(value: Any, dotted_fields: str, name: str) -> Any:
    """`name` is what an error calls the value."""
    for field in filter(None, dotted_fields.split(".")):
        if not isinstance(value, dict) or field not in value:
            raise UserError(
                f"{name} has no field {field}. Give its step a schema that requires it."
            )
        value = value[field]
    return value

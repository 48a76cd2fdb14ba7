"""`{outputs.ID}` and `{item}` in a task's prompt: what it waits for, and what it is given."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.agents import Assignment, Outcome

_OUTPUT: Final = re.compile(r"\{outputs\.([\w-]+)((?:\.[\w-]+)*)\}")
_ITEM: Final = re.compile(r"\{item((?:\.[\w-]+)*)\}")
_PLACEHOLDER: Final = re.compile(f"{_OUTPUT.pattern}|{_ITEM.pattern}")


def needs(task: Assignment) -> set[str]:
    source = [task.for_each.partition(".")[0]] if task.for_each else []
    return {
        *task.after,
        *(found[1] for found in _OUTPUT.finditer("" if task.literal else task.prompt)),
        *source,
    }


def filled(
    prompt: str,
    outcomes: Mapping[str, Outcome],
    item: list[Any] | None,
    shortened: Callable[[str], str],
) -> str:
    """In one pass, so that a placeholder inside a result stays text."""

    def value(found: re.Match[str]) -> str:
        if not (found[1] or item):
            return found[0]
        whole = value_of(outcomes[found[1]].text) if found[1] else (item or [None])[0]
        part = within(whole, found[2] or found[3] or "", found[0])
        return shortened(part if isinstance(part, str) else json.dumps(part, ensure_ascii=False))

    return _PLACEHOLDER.sub(value, prompt)


def with_item(text: str, item: Any, quote: Callable[[str], str]) -> str:
    return _ITEM.sub(lambda m: quote(str(within(item, m[1], m[0]))), text)


def value_of(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def within(value: Any, fields: str, what: str) -> Any:
    for field in filter(None, fields.split(".")):
        if not isinstance(value, dict) or field not in value:
            raise UserError(
                f"{what} has no field {field}. Give its step a schema that requires it."
            )
        value = value[field]
    return value

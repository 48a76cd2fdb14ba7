"""A call in a few words, for people."""

from typing import Any, Final

from pilothouse.core.base.text import one_line

_TELLING_ARGUMENTS: Final = (
    "command",
    "pattern",
    "question",
    "url",
    "query",
    "action",
    "symbol",
    "path",
    "title",
    "id",
    "state",
    "mode",
)


def call_subject(arguments: dict[str, Any] | str) -> str:
    if isinstance(arguments, str):
        return one_line(arguments, 200)
    if isinstance(tasks := arguments.get("tasks"), list) and "title" not in arguments:
        return one_line(
            ", ".join(str(task.get("id")) for task in tasks if isinstance(task, dict)), 200
        )
    telling = [arguments[name] for name in _TELLING_ARGUMENTS if arguments.get(name)]
    return one_line(" ".join(map(str, telling or arguments.values())), 200)


def describe_call(name: str, arguments: dict[str, Any] | str) -> str:
    return f"{one_line(name, 80)} {call_subject(arguments)}".rstrip()

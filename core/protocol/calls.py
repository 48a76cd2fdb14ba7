"""Describes a tool call in one line, for people."""

import re
from typing import Any, Final

from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.patches import files_named

_MAX_NAME_LENGTH: Final = 80
_MAX_SUBJECT_LENGTH: Final = 200
_SUBJECT_ARGUMENTS: Final = (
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
"""The arguments that say what a call is about, in the order in which they are shown."""


def describe_call(name: str, arguments: dict[str, Any] | str) -> str:
    """Returns the tool's name and the call's subject, such as `read src/app.py`."""
    return f"{one_line(name, _MAX_NAME_LENGTH)} {call_subject(arguments)}".rstrip()


def call_subject(arguments: dict[str, Any] | str) -> str:
    """Returns what a call is about, such as its command or its path."""
    return one_line(_whole_subject(arguments), _MAX_SUBJECT_LENGTH)


def joined_diffs(by_path: dict[str, str]) -> str:
    """If there are several, each follows a `--- PATH` and a `+++ PATH` row."""
    if len(by_path) == 1:
        return next(iter(by_path.values()))
    return "\n".join(f"--- {path}\n+++ {path}\n{diff}" for path, diff in by_path.items())


def _whole_subject(arguments: dict[str, Any] | str) -> str:
    if isinstance(arguments, str):
        return arguments
    if isinstance(patch := arguments.get("input"), str) and (paths := files_named(patch)):
        return ", ".join(paths)
    tasks = arguments.get("tasks")
    # Sub-agents' tasks are known by their ids. A plan has tasks too, but is known by its title.
    if isinstance(tasks, list) and "title" not in arguments:
        return ", ".join(str(task.get("id")) for task in tasks if isinstance(task, dict))
    if isinstance(questions := arguments.get("questions"), list):
        return " ".join(str(one.get("question")) for one in questions if isinstance(one, dict))
    if arguments.keys() == {"names"} and isinstance(arguments["names"], list):
        return ", ".join(map(str, arguments["names"]))
    values = [arguments[name] for name in _SUBJECT_ARGUMENTS if arguments.get(name)]
    if arguments.get("action") == "write" and arguments.get("text"):
        values.append(_with_keys_named(str(arguments["text"])))
    return " ".join(str(value) for value in values or arguments.values())


def _with_keys_named(typed: str) -> str:
    """Returns what was typed into a job, with Enter as ↵ and Ctrl+C as ^C."""
    shown = re.sub(r"\r\n?|\n", "↵", typed[:_MAX_SUBJECT_LENGTH])
    return re.sub(r"[\x00-\x08\x0b-\x1f]", lambda key: f"^{chr(ord(key[0]) + ord('@'))}", shown)

"""Writes events and commands as lines of JSON, and reads them back.

A line that is damaged, or of a type that this release does not know, is read as None.
"""

import json
import re
from functools import cache
from typing import Any, Final, Literal, cast, get_args

from pilothouse.core.protocol.base import Frozen
from pilothouse.core.protocol.commands import Command
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import LogEntry

_Family = Literal["entry", "event", "command"]
_UNIONS: Final[dict[_Family, Any]] = {"entry": LogEntry, "event": Event, "command": Command}
_TYPE_FIELD: Final = re.compile(rb'"type": ?"(\w+)"')


def encode(message: Frozen) -> bytes:
    """Returns a message as one line of JSON, with its line break."""
    return message.__pydantic_serializer__.to_json(message) + b"\n"


def parse_entry(line: bytes) -> LogEntry | None:
    return cast("LogEntry | None", _parse(_after_nuls(line), "entry"))


def parse_event(line: bytes) -> Event | None:
    return cast("Event | None", _parse(_after_nuls(line), "event"))


def parse_command(line: bytes) -> Command | None:
    return cast("Command | None", _parse(line, "command"))


def _after_nuls(line: bytes) -> bytes:
    # After a power cut, the next entry can follow a run of NULs on the same line.
    return line.rpartition(b"\0")[2]


def _parse(line: bytes, family: _Family) -> Frozen | None:
    # One validator for the whole union would take a tenth of a second to build.
    classes = _classes_by_type(family)
    try:
        return classes[_type_of(line)].model_validate_json(line)
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


@cache
def _classes_by_type(family: _Family) -> dict[str, type[Frozen]]:
    return {cls.model_fields["type"].default: cls for cls in get_args(_UNIONS[family])}


def _type_of(line: bytes) -> Any:
    """Returns the line's `type`, where possible without parsing the whole line."""
    if first_type := _TYPE_FIELD.search(line):
        before = line[: first_type.start()]
        depth = before.count(b"{") - before.count(b"}")
        if depth == 1:  # Any deeper, and it is the type of a nested object.
            return first_type[1].decode()
    return json.loads(line)["type"]

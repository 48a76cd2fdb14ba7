"""Reads a line of JSON as the event or the command that it names."""

import json
import re
from functools import cache
from typing import Any, Final, cast, get_args

from pilothouse.core.protocol.base import Frozen
from pilothouse.core.protocol.commands import Command
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import LogEntry

_TYPE: Final = re.compile(rb'"type": ?"(\w+)"')


def encode(message: Frozen) -> bytes:
    return message.__pydantic_serializer__.to_json(message) + b"\n"


def parse_entry(line: bytes) -> LogEntry | None:
    # After a power cut, the next entry can follow a run of NULs on the same line.
    return cast("LogEntry | None", _parse(line.rpartition(b"\0")[2], _kinds("entry")))


def parse_event(line: bytes) -> Event | None:
    return cast("Event | None", _parse(line.rpartition(b"\0")[2], _kinds("event")))


def parse_command(line: bytes) -> Command | None:
    return cast("Command | None", _parse(line, _kinds("command")))


@cache
def _kinds(family: str) -> dict[str, type[Frozen]]:
    union: Any = {"entry": LogEntry, "event": Event, "command": Command}[family]
    return {kind.model_fields["type"].default: kind for kind in get_args(union)}


def _parse(line: bytes, kinds: dict[str, type[Frozen]]) -> Frozen | None:
    """One validator for the whole union would take a tenth of a second to build."""
    try:
        named = _TYPE.search(line)
        before = line[: named.start()] if named else b""
        if named is None or before.count(b"{") != before.count(b"}") + 1:
            return kinds[json.loads(line)["type"]].model_validate_json(line)
        return kinds[named[1].decode()].model_validate_json(line)
    except (ValueError, KeyError, TypeError, RecursionError):
        return None

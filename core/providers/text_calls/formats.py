"""The formats in which models write one call. Each reader starts where the call's opener ends.

    JSON        {"name": "read", "arguments": {"path": "a"}}, or a list of these
    tags        <function=read><parameter=path>a</parameter></function>
                <invoke name="read"><parameter name="path">a</parameter></invoke>
    key, value  read<arg_key>path</arg_key><arg_value>a</arg_value>
    name, JSON  read[ARGS]{"path": "a"}, with any of several separators

A reader returns what it read and the position after it, or raises `JsonError`. The text of a value
is never altered.
"""

import re
from typing import Any, Final, NamedTuple

from pilothouse.core.base.lenient_json import JsonError, value_at, whole_value
from pilothouse.core.messages.types import Json

ARGUMENT_KEYS: Final = ("arguments", "args", "parameters", "input", "params")
_NAME_KEYS: Final = ("name", "tool_name", "tool", "function")
_NAME: Final = r"([\w.-]{1,200})"
_DSML: Final = "(?:｜DSML｜)?"

_JSON_START: Final = re.compile(r"\s*(?:```json\s*)?(?=[{\[])")
_FENCE_END: Final = re.compile(r"\s*```")

_FUNCTION_START: Final = re.compile(
    rf"""\s*<(?:function={_NAME}|{_DSML}invoke name=["']{_NAME}["'])>"""
)
_FUNCTION_END: Final = re.compile(rf"\s*</(?:function|{_DSML}invoke)>")
_BEFORE_WRAPPER_END: Final = re.compile(r"(?=\s*</tool_call>)")
_PARAMETER_START: Final = re.compile(
    rf"""\s*<(?:parameter={_NAME}|{_DSML}parameter name=["']{_NAME}["'][^<>]{{0,40}})>"""
)
# A value may hold its own closing tag. The real one is followed by more of the call.
_PARAMETER_END: Final = re.compile(
    rf"</{_DSML}parameter>(?=\s*+(?:<{_DSML}parameter|</(?:function|{_DSML}invoke|tool_call)>|\Z))"
)

_BARE_NAME: Final = re.compile(rf"\s*{_NAME}\s*(?=<arg_key>|</tool_call>|\{{)")
_KEY: Final = re.compile(rf"\s*<arg_key>{_NAME}</arg_key>\s*<arg_value>")
_VALUE_END: Final = re.compile(r"</arg_value>(?=\s*+(?:<arg_key>|</tool_call>|\Z))")

_NAME_IN_TAGS: Final = re.compile(rf"\s*<name>\s*{_NAME}\s*</name>\s*<(?:args|arguments)>")
_NAME_AND_SEPARATOR: Final = re.compile(
    rf"\s*(?:function<｜tool▁sep｜>)?{_NAME}(?::\d+)?\s*"
    r"(?:<\|tool_call_argument_begin\|>|<｜tool▁sep｜>|\[ARGS\]|```json|(?=\{))"
)
_ARGUMENTS_END: Final = re.compile(r"\s*(?:</(?:args|arguments)>|```(?=\s*<｜))")

_LAST_WORD: Final = re.compile(r"\s*\S{0,80}\s*\Z")
_MAX_PARTIAL_TAG_LENGTH: Final = 40


class ParsedCall(NamedTuple):
    """A call as the model wrote it, before it is matched against a tool's schema."""

    name: str
    arguments: Json
    untyped: bool = False
    """Each value is text, whatever type its parameter has."""


def calls_at(text: str, position: int) -> tuple[list[ParsedCall], int]:
    """Reads the call at `position`, in any format. Only a JSON list can hold several."""
    if json_start := _JSON_START.match(text, position):
        return _read_json_calls(text, json_start)
    call, end = _read_named_call(text, position)
    return [call], end


def call_from_json(value: Any) -> ParsedCall | None:
    """Returns the call that a JSON value describes, if it describes one."""
    if not isinstance(value, dict):
        return None
    fields = value["function"] if isinstance(value.get("function"), dict) else value
    name_key = next((key for key in _NAME_KEYS if isinstance(fields.get(key), str)), None)
    if name_key is None:
        return None
    arguments_key = next((key for key in ARGUMENT_KEYS if key in fields), None)
    if arguments_key is None:  # The arguments stand beside the name.
        arguments = {key: field for key, field in fields.items() if key != name_key}
    else:
        arguments = fields[arguments_key]
    if isinstance(arguments, str | None):
        arguments = whole_value(arguments or "{}")
    return ParsedCall(fields[name_key], arguments) if isinstance(arguments, dict) else None


def _read_json_calls(text: str, json_start: re.Match[str]) -> tuple[list[ParsedCall], int]:
    value, end = value_at(text, json_start.end())
    items = value if isinstance(value, list) else [value]
    calls = [call for item in items if (call := call_from_json(item))]
    if not calls or len(calls) < len(items):
        raise JsonError(end, truncated=False)
    if "```" in json_start[0] and (fence_end := _FENCE_END.match(text, end)):
        end = fence_end.end()
    return calls, end


def _read_named_call(text: str, position: int) -> tuple[ParsedCall, int]:
    """Reads a call in one of the formats that give the tool's name first."""
    if function := _FUNCTION_START.match(text, position):
        return _read_tagged_call(text, function.end(), function[1] or function[2])
    bare_name = _BARE_NAME.match(text, position)
    if bare_name and not text.startswith("{", bare_name.end()):
        return _read_key_value_call(text, bare_name.end(), bare_name[1])
    if name := _NAME_IN_TAGS.match(text, position) or _NAME_AND_SEPARATOR.match(text, position):
        arguments, end = _read_object(text, name.end())
        if closer := _ARGUMENTS_END.match(text, end):
            end = closer.end()
        return ParsedCall(name[1], arguments), end
    raise JsonError(position, truncated=bool(_LAST_WORD.match(text, position)))


def _read_tagged_call(text: str, position: int, name: str) -> tuple[ParsedCall, int]:
    arguments: Json = {}
    json_start = _JSON_START.match(text, position)
    if json_start:
        arguments, position = _read_object(text, json_start.end())
    while parameter := _PARAMETER_START.match(text, position):
        value, position = _read_until(_PARAMETER_END, text, parameter.end())
        name_after_equals, name_in_quotes = parameter.groups()
        if name_after_equals:
            arguments[name_after_equals] = _strip_framing_line_ends(value)
        else:
            arguments[name_in_quotes] = value
    closer = _FUNCTION_END.match(text, position) or _BEFORE_WRAPPER_END.match(text, position)
    if closer is None:  # More parameters may have been on their way.
        raise _unclosed(text, position)
    return ParsedCall(name, arguments, untyped=not json_start), closer.end()


def _strip_framing_line_ends(value: str) -> str:
    """Drops the line end after `<parameter=NAME>` and the one before its closing tag."""
    if value.startswith("\n"):
        # The tags stand on LF lines, so a CR before the last LF belongs to the value.
        return value[1:].removesuffix("\n")
    if value.startswith("\r"):
        value = value[1:].removeprefix("\n")
    return value.removesuffix("\n").removesuffix("\r")


def _read_key_value_call(text: str, position: int, name: str) -> tuple[ParsedCall, int]:
    arguments = {}
    while key := _KEY.match(text, position):
        value, position = _read_until(_VALUE_END, text, key.end())
        arguments[key[1]] = value
    if not _BEFORE_WRAPPER_END.match(text, position):
        raise _unclosed(text, position)
    return ParsedCall(name, arguments, untyped=True), position


def _read_object(text: str, position: int) -> tuple[Json, int]:
    value, end = value_at(text, position)
    if not isinstance(value, dict):
        raise JsonError(end, truncated=False)
    return value, end


def _read_until(closer: re.Pattern[str], text: str, position: int) -> tuple[str, int]:
    found = closer.search(text, position)
    if found is None:
        raise JsonError(position, truncated=True)
    return text[position : found.start()], found.end()


def _unclosed(text: str, position: int) -> JsonError:
    """Returns the error for a missing closing tag. So near the end, the tag was cut off."""
    return JsonError(position, truncated=len(text) - position < _MAX_PARTIAL_TAG_LENGTH)

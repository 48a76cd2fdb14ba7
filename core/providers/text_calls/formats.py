"""The ways in which models write one call. Each reader starts where the call's opener ends."""

import re
from dataclasses import dataclass
from typing import Any, Final

from pilothouse.core.base.lenient_json import JsonError, value_at, whole_value

_NAME_KEYS: Final = ("name", "tool_name", "tool", "function")
ARGUMENT_KEYS: Final = ("arguments", "args", "parameters", "input", "params")
_NAME: Final = r"([\w.-]{1,200})"
_DSML: Final = "(?:｜DSML｜)?"
_HEAD: Final = re.compile(rf"""\s*<(?:function={_NAME}|{_DSML}invoke name=["']{_NAME}["'])>""")
_FOOT: Final = re.compile(rf"\s*</(?:function|{_DSML}invoke)>")
_PARAMETER: Final = re.compile(
    rf"""\s*<(?:parameter={_NAME}>|{_DSML}parameter name=["']{_NAME}["'][^<>]{{0,40}}>)"""
)
# A value may hold its own closing tag. The real one is followed by more of the call.
_PARAMETER_END: Final = re.compile(
    rf"</{_DSML}parameter>(?=\s*+(?:<{_DSML}parameter|</(?:function|{_DSML}invoke|tool_call)>|\Z))"
)
_KEY: Final = re.compile(rf"\s*<arg_key>{_NAME}</arg_key>\s*<arg_value>")
_VALUE_END: Final = re.compile(r"</arg_value>(?=\s*+(?:<arg_key>|</tool_call>|\Z))")
_NAME_TAG: Final = re.compile(rf"\s*<name>\s*{_NAME}\s*</name>\s*<(?:args|arguments)>")
_BARE_NAME: Final = re.compile(rf"\s*{_NAME}\s*(?=<arg_key>|</tool_call>|\{{)")
_TOKEN_NAME: Final = re.compile(
    rf"\s*(?:function<｜tool▁sep｜>)?{_NAME}(?::\d+)?\s*"
    r"(?:<\|tool_call_argument_begin\|>|<｜tool▁sep｜>|\[ARGS\]|```json|(?=\{))"
)
_ARGUMENTS_END: Final = re.compile(r"\s*(?:</(?:args|arguments)>|```(?=\s*<｜))")
_JSON_START: Final = re.compile(r"\s*(?:```json\s*)?(?=[{\[])")


@dataclass(frozen=True)
class ParsedCall:
    name: str
    arguments: dict[str, Any]
    untyped: bool = False
    """Each value is text, whatever type its parameter has."""


def calls_at(text: str, at: int) -> tuple[list[ParsedCall], int]:
    """Raises `JsonError`."""
    if start := _JSON_START.match(text, at):
        value, end = value_at(text, start.end())
        calls = [from_object(one) for one in (value if isinstance(value, list) else [value])]
        if not calls or None in calls:
            raise JsonError(end, truncated=False)
        fence = "```" in start[0] and re.compile(r"\s*```").match(text, end)
        return [call for call in calls if call], fence.end() if fence else end
    if head := _HEAD.match(text, at):
        return _tagged(text, head.end(), head[1] or head[2])
    if (named := _BARE_NAME.match(text, at)) and not text.startswith("{", named.end()):
        return _keyed(text, named.end(), named[1])
    if named := _NAME_TAG.match(text, at) or _TOKEN_NAME.match(text, at):
        arguments, end = _object_at(text, named.end())
        closer = _ARGUMENTS_END.match(text, end)
        return [ParsedCall(named[1], arguments)], closer.end() if closer else end
    raise JsonError(at, truncated=bool(re.compile(r"\s*\S{0,80}\s*\Z").match(text, at)))


def from_object(value: Any) -> ParsedCall | None:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict):
        return None
    if (key := next((k for k in _NAME_KEYS if isinstance(value.get(k), str)), None)) is None:
        return None
    flat = {name: one for name, one in value.items() if name != key}
    arguments = next((value[name] for name in ARGUMENT_KEYS if name in value), flat)
    arguments = whole_value(arguments or "{}") if isinstance(arguments, str | None) else arguments
    return ParsedCall(value[key], arguments) if isinstance(arguments, dict) else None


def _object_at(text: str, at: int) -> tuple[dict[str, Any], int]:
    value, end = value_at(text, at)
    if not isinstance(value, dict):
        raise JsonError(end, truncated=False)
    return value, end


def _tagged(text: str, at: int, name: str) -> tuple[list[ParsedCall], int]:
    arguments: dict[str, Any] = {}
    if as_json := _JSON_START.match(text, at):
        arguments, at = _object_at(text, as_json.end())
    while parameter := _PARAMETER.match(text, at):
        value, at = _up_to(_PARAMETER_END, text, parameter.end())
        arguments[parameter[1] or parameter[2]] = (
            _strip_framing_line_ends(value) if parameter[1] else value
        )
    foot = _FOOT.match(text, at) or re.compile(r"(?=\s*</tool_call>)").match(text, at)
    if foot is None:  # More parameters may have been on their way.
        raise JsonError(at, truncated=len(text) - at < 40)
    return [ParsedCall(name, arguments, untyped=not as_json)], foot.end()


def _strip_framing_line_ends(value: str) -> str:
    """Drops the line end after `<parameter=NAME>` and the one before its closing tag."""
    if value.startswith("\n"):
        # The tags stand on LF lines, so a CR before the last LF belongs to the value.
        return value[1:].removesuffix("\n")
    if value.startswith("\r"):
        value = value[1:].removeprefix("\n")
    return value.removesuffix("\n").removesuffix("\r")


def _keyed(text: str, at: int, name: str) -> tuple[list[ParsedCall], int]:
    arguments = {}
    while key := _KEY.match(text, at):
        arguments[key[1]], at = _up_to(_VALUE_END, text, key.end())
    if not re.compile(r"\s*</tool_call>").match(text, at):
        raise JsonError(at, truncated=len(text) - at < 40)
    return [ParsedCall(name, arguments, untyped=True)], at


def _up_to(closer: re.Pattern[str], text: str, at: int) -> tuple[str, int]:
    if (end := closer.search(text, at)) is None:
        raise JsonError(at, truncated=True)
    return text[at : end.start()], end.end()

"""Finds the calls in a reply's text, in one pass. What is quoted or only thought never counts."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Final

from pilothouse.core.base.lenient_json import JsonError, read_all, whole_value
from pilothouse.core.base.text import clean, clean_json
from pilothouse.core.messages.types import Reply, ToolSpec
from pilothouse.core.protocol.replies import (
    Fault,
    Part,
    Text,
    Thinking,
    ToolCall,
    calls_of,
    text_of,
)
from pilothouse.core.providers.text_calls.formats import (
    ARGUMENT_KEYS,
    ParsedCall,
    calls_at,
    from_object,
)

WRAPPERS: Final = (
    "<tool_call>",
    "<|tool_call_begin|>",
    "<｜tool▁call▁begin｜>",
    "[TOOL_CALLS]",
    "<|python_tag|>",
)
HEADS: Final = ("<function=", "<invoke name=", "<｜DSML｜invoke name=")
SECTIONS: Final = (
    "<function_calls>",
    "<｜DSML｜function_calls>",
    "<|tool_calls_section_begin|>",
    "<｜tool▁calls▁begin｜>",
)


def _any(texts: Sequence[str]) -> str:
    return "|".join(map(re.escape, texts))


_LANDMARK: Final = re.compile(
    rf"(?P<call>^ {{0,3}}```tool(?:_call)?[ \t]*$"
    rf"|(?:(?:{_any(SECTIONS)})\s*+)?(?:{_any(WRAPPERS)}|(?={_any(HEADS)})))"
    r"|^[ \t]*+(?P<fence>`{3,}+(?=[^`\n]*+$)|~{3,}+)|(?P<ticks>`++)"
    r"|(?P<quote>^(?: {0,3}>| {4}|\t)[^\n]*)"
    r"|(?P<think><think(?:ing)?>)|(?P<thought>^</think>)|(?P<result><tool_(?:result|response)\b)",
    re.MULTILINE,
)
_CLOSERS: Final = re.compile(
    r"(?:\s*+(?:</tool_call>|</(?:｜DSML｜)?function_calls>|<\|(?:tool_call|tool_calls_section)_end\|>"
    r"|<｜tool▁calls?▁end｜>|<\|eo[mt]_id\|>))*"
)
_NEXT_HEAD: Final = re.compile(rf"\s*+(?={_any(HEADS)})")
_FENCE_END: Final = re.compile(r"\s*+```(?!\w)")
_ALONE_AFTER: Final = re.compile(r"[ \t]*+(?:\r?\n|\Z|[<\[])")
_INTRODUCES_AN_EXAMPLE: Final = re.compile(
    r"(\b(for|an?) (example|instance)\b|^example\b|e\.g\."
    r"|would (look|be written)|looks? like)[^\n.]*:\s*\Z",
    re.IGNORECASE | re.MULTILINE,
)
_LONGEST_CODE_SPAN: Final = 2000


@dataclass
class Reading:
    prose: list[str] = field(default_factory=list)
    calls: list[ParsedCall] = field(default_factory=list)
    fault: Fault | None = None


def read_calls(text: str) -> Reading:
    if whole := _bare_json(text):
        return whole
    # The same positions, with every line end an LF. Arguments come from the text as written.
    lf_text = text.replace("\r\n", " \n").replace("\r", "\n")
    reading, kept, at = Reading(), 0, 0
    while mark := _LANDMARK.search(lf_text, at):
        if mark.lastgroup == "thought":  # Its opening tag was in the server's template.
            reading, kept, at = Reading(), mark.end(), mark.end()
        elif mark.lastgroup == "result" and reading.calls:  # The model is making a result up.
            reading.prose.append(text[kept : mark.start()])
            return reading
        elif mark.lastgroup != "call":
            at = _past(mark, lf_text)
        else:
            calls, at, reading.fault = _attempt(mark, text)
            if calls or reading.fault:
                reading.prose.append(text[kept : mark.start()])
                reading.calls += calls
                kept = at
            if reading.fault:  # Later calls may rest on this one.
                return reading
    reading.prose.append(text[kept:])
    return reading


def _attempt(mark: re.Match[str], text: str) -> tuple[list[ParsedCall], int, Fault | None]:
    before = mark.string[max(0, mark.start() - 200) : mark.start()]
    in_a_sentence = bool(before.rpartition("\n")[2].strip()) and not before.endswith(
        (">", "}", "]")
    )
    quoted = bool(_INTRODUCES_AN_EXAMPLE.search(before)) or before[-1:] in tuple("\"'“")
    try:
        calls, end = calls_at(text, mark.end())
        while following := _NEXT_HEAD.match(text, end):
            more, end = calls_at(text, following.end())
            calls += more
    except JsonError as error:
        named_only = in_a_sentence and error.at == mark.end()
        if quoted or named_only:
            return [], len(text) if error.truncated else max(error.at, mark.end() + 1), None
        return [], len(text), "truncated" if error.truncated else "malformed"
    closer = (_FENCE_END if "```" in mark[0] else _CLOSERS).match(text, end)
    end = closer.end() if closer else end
    return (
        [] if quoted or (in_a_sentence and not _ALONE_AFTER.match(mark.string, end)) else calls,
        end,
        None,
    )


def _past(mark: re.Match[str], text: str) -> int:
    """The end of the quotation, the code or the thought that starts at `mark`."""
    if fence := mark["fence"]:
        closer = re.compile(rf"\n[ \t]*+{fence}{fence[0]}*+[ \t\r]*+$", re.MULTILINE)
    elif mark["think"]:
        closer = re.compile(r"</think(?:ing)?>")
    elif ticks := mark["ticks"]:
        nearby = text[mark.end() : mark.end() + _LONGEST_CODE_SPAN]
        span = re.split(r"\n[ \t]*+\n", nearby, maxsplit=1)[0]
        return mark.end() + (span.index(ticks) + len(ticks) if ticks in span else 0)
    else:
        return mark.end()
    found = closer.search(text, mark.end())
    return found.end() if found else len(text)


def _bare_json(text: str) -> Reading | None:
    """A reply that is nothing but a call."""
    if not text.lstrip().startswith("{"):
        return None
    try:
        value = read_all(text)
    except JsonError as error:
        begun = re.match(r'\s*\{\s*"name": ?"\w+",\s*"(arguments|parameters)"', text)
        return Reading(fault="truncated") if begun and error.truncated else None
    others = value.keys() - {"name", "type", "id", *ARGUMENT_KEYS}
    call = from_object(value) if value.keys() & set(ARGUMENT_KEYS) and not others else None
    return Reading(calls=[call]) if call else None


def with_written_calls(reply: Reply, tools: Sequence[ToolSpec]) -> Reply:
    if calls_of(reply.parts):
        return reply
    reading = read_calls(text_of(reply.parts))
    if not (reading.calls or reading.fault):
        return reply
    prose = "\n\n".join(filter(None, map(str.strip, reading.prose)))
    thoughts = (part for part in reply.parts if isinstance(part, Thinking))
    calls = (_as_call(written, tools) for written in reading.calls)
    parts: tuple[Part, ...] = (*thoughts, *([Text(text=prose)] if prose else []), *calls)
    return replace(reply, parts=parts, fault=reading.fault)


def _as_call(written: ParsedCall, tools: Sequence[ToolSpec]) -> ToolCall:
    name, arguments = written.name.removeprefix("functions."), dict(written.arguments)
    schema = next((tool.schema for tool in tools if tool.name == name), {})
    for key, value in arguments.items() if written.untyped else ():
        field = schema.get("properties", {}).get(key)
        if isinstance(field, dict) and '"string"' not in json.dumps(field.get("type", field)):
            arguments[key] = value if (typed := whole_value(value)) is None else typed
    return ToolCall(id="", name=clean(name) or "unnamed", arguments=clean_json(arguments))

"""Finds the tool calls in a reply's text.

The text is scanned once, from one marker to the next, so the time grows only with its length.

- A call runs only if the model meant it. One in a code block, a code span, a quotation or a
  thinking block does not count. Nor does one that follows "for example:" or a quotation mark, or
  one in the middle of a sentence.
- A `</think>` that starts a line and closes nothing makes all before it thinking. Its opening tag
  was in the server's template.
- The scan stops at a call that cannot be read, since later calls may rest on it. The calls before
  it stand, and the result has a fault.
- The scan also stops at a `<tool_result>` after a call: the model is making the result up.
- LF, CRLF and CR end a line alike. Markers are sought in a copy whose line ends are all LF and
  whose positions are the same; arguments and prose are taken from the text as it was written.

This module decides where a call begins and whether it counts. `formats` reads the call itself.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Final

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
    call_from_json,
    calls_at,
)

CALL_OPENERS: Final = (
    "<tool_call>",
    "<|tool_call_begin|>",
    "<｜tool▁call▁begin｜>",
    "[TOOL_CALLS]",
    "<|python_tag|>",
)
"""What comes just before a call."""
FUNCTION_TAGS: Final = ("<function=", "<invoke name=", "<｜DSML｜invoke name=")
"""How a call begins that holds the tool's name in its tag, and so needs no opener."""
SECTION_OPENERS: Final = (
    "<function_calls>",
    "<｜DSML｜function_calls>",
    "<|tool_calls_section_begin|>",
    "<｜tool▁calls▁begin｜>",
)
"""What comes before a group of calls."""


def _any_of(literals: Sequence[str]) -> str:
    return "|".join(map(re.escape, literals))


_CALL_FENCE: Final = r"^ {0,3}```tool(?:_call)?[ \t]*$"
_CALL_TAG: Final = (
    rf"(?:(?:{_any_of(SECTION_OPENERS)})\s*+)?"
    rf"(?:{_any_of(CALL_OPENERS)}|(?={_any_of(FUNCTION_TAGS)}))"
)
_MARKER: Final = re.compile(
    rf"(?P<call>{_CALL_FENCE}|{_CALL_TAG})"
    r"|^[ \t]*+(?P<code_fence>`{3,}+(?=[^`\n]*+$)|~{3,}+)"
    r"|(?P<code_span>`++)"
    r"|(?P<quoted_line>^(?: {0,3}>| {4}|\t)[^\n]*)"
    r"|(?P<thinking_start><think(?:ing)?>)"
    r"|(?P<lone_thinking_end>^</think>)"
    r"|(?P<result><tool_(?:result|response)\b)",
    re.MULTILINE,
)
_CLOSING_TAGS: Final = re.compile(
    r"(?:\s*+(?:</tool_call>|</(?:｜DSML｜)?function_calls>|<\|(?:tool_call|tool_calls_section)_end\|>"
    r"|<｜tool▁calls?▁end｜>|<\|eo[mt]_id\|>))*"
)
_CLOSING_FENCE: Final = re.compile(r"\s*+```(?!\w)")
_THINKING_END: Final = re.compile(r"</think(?:ing)?>")
_NEXT_FUNCTION_TAG: Final = re.compile(rf"\s*+(?={_any_of(FUNCTION_TAGS)})")
_NO_PROSE_FOLLOWS: Final = re.compile(r"[ \t]*+(?:\n|\Z|[<\[])")
_BLANK_LINE: Final = re.compile(r"\n[ \t]*+\n")
_INTRODUCES_AN_EXAMPLE: Final = re.compile(
    r"(\b(for|an?) (example|instance)\b|^example\b|e\.g\."
    r"|would (look|be written)|looks? like)[^\n.]*:\s*\Z",
    re.IGNORECASE | re.MULTILINE,
)
_BARE_CALL_START: Final = re.compile(r'\s*\{\s*"name": ?"\w+",\s*"(arguments|parameters)"')
_BARE_CALL_KEYS: Final = frozenset({"name", "type", "id", *ARGUMENT_KEYS})
_MAX_CODE_SPAN_LENGTH: Final = 2000
_LEAD_IN_LENGTH: Final = 200
"""How much of the text before a call is looked at, to tell whether the call is only an example."""


@dataclass
class ParsedText:
    """A reply's text, split into its calls and the pieces of prose around them."""

    prose: list[str] = field(default_factory=list)
    calls: list[ParsedCall] = field(default_factory=list)
    fault: Fault | None = None


def read_calls(text: str) -> ParsedText:
    return _read_bare_json(text) or _Scanner(text).scan()


def extract_text_calls(reply: Reply, tools: Sequence[ToolSpec]) -> Reply:
    """Returns the reply with the calls in its text made real. One with native calls is kept."""
    if calls_of(reply.parts):
        return reply
    parsed = read_calls(text_of(reply.parts))
    if not (parsed.calls or parsed.fault):
        return reply
    parts: list[Part] = [part for part in reply.parts if isinstance(part, Thinking)]
    if paragraphs := [piece.strip() for piece in parsed.prose if piece.strip()]:
        parts.append(Text(text="\n\n".join(paragraphs)))
    parts += [_to_tool_call(call, tools) for call in parsed.calls]
    return replace(reply, parts=tuple(parts), fault=parsed.fault)


class _Scanner:
    """One pass over one text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._lf_text = text.replace("\r\n", " \n").replace("\r", "\n")
        self._parsed = ParsedText()
        self._position = 0
        self._prose_start = 0

    def scan(self) -> ParsedText:
        while marker := _MARKER.search(self._lf_text, self._position):
            if marker.lastgroup == "call":
                self._read_calls_after(marker)
                if self._parsed.fault:
                    return self._parsed
            elif marker.lastgroup == "lone_thinking_end":
                self._parsed = ParsedText()
                self._position = marker.end()
                self._prose_start = marker.end()
            elif marker.lastgroup == "result" and self._parsed.calls:
                self._end_prose(marker.start())
                return self._parsed
            else:
                self._position = _end_of_quoted_text(marker, self._lf_text)
        self._end_prose(len(self._text))
        return self._parsed

    def _end_prose(self, end: int) -> None:
        self._parsed.prose.append(self._text[self._prose_start : end])

    def _read_calls_after(self, marker: re.Match[str]) -> None:
        lead_in = self._lf_text[max(0, marker.start() - _LEAD_IN_LENGTH) : marker.start()]
        is_example = _introduces_example(lead_in)
        follows_prose = _ends_in_prose(lead_in)
        try:
            calls, self._position = _read_call_group(self._text, marker)
        except JsonError as error:
            only_mentions_the_tag = follows_prose and error.position == marker.end()
            if not (is_example or only_mentions_the_tag):
                self._end_prose(marker.start())
                self._parsed.fault = "truncated" if error.truncated else "malformed"
            elif error.truncated:
                self._position = len(self._text)
            else:
                self._position = max(error.position, marker.end() + 1)
            return
        mid_sentence = follows_prose and not _NO_PROSE_FOLLOWS.match(self._lf_text, self._position)
        if not (is_example or mid_sentence):
            self._end_prose(marker.start())
            self._parsed.calls += calls
            self._prose_start = self._position


def _introduces_example(lead_in: str) -> bool:
    return lead_in.endswith(('"', "'", "“")) or bool(_INTRODUCES_AN_EXAMPLE.search(lead_in))


def _ends_in_prose(lead_in: str) -> bool:
    """Whether the last line holds words, as opposed to nothing or the end of another call."""
    last_line = lead_in.rpartition("\n")[2]
    return bool(last_line.strip()) and not last_line.endswith((">", "}", "]"))


def _read_call_group(text: str, marker: re.Match[str]) -> tuple[list[ParsedCall], int]:
    """Returns the calls that follow a marker, and the end of what closes them."""
    calls, end = calls_at(text, marker.end())
    while next_tag := _NEXT_FUNCTION_TAG.match(text, end):
        more_calls, end = calls_at(text, next_tag.end())
        calls += more_calls
    closer = _CLOSING_FENCE if "```" in marker[0] else _CLOSING_TAGS
    if closed := closer.match(text, end):
        end = closed.end()
    return calls, end


def _end_of_quoted_text(marker: re.Match[str], text: str) -> int:
    """Returns the end of the quotation, the code or the thinking that starts at `marker`."""
    if backticks := marker["code_span"]:
        return _end_of_code_span(backticks, text, marker.end())
    if fence := marker["code_fence"]:
        closer = re.compile(rf"\n[ \t]*+{fence}{fence[0]}*+[ \t]*+$", re.MULTILINE)
    elif marker["thinking_start"]:
        closer = _THINKING_END
    else:
        return marker.end()
    closed = closer.search(text, marker.end())
    return closed.end() if closed else len(text)


def _end_of_code_span(backticks: str, text: str, start: int) -> int:
    """Backticks that are not closed within their paragraph quote nothing."""
    closing = text.find(backticks, start, start + _MAX_CODE_SPAN_LENGTH)
    if closing < 0 or _BLANK_LINE.search(text, start, closing):
        return start
    return closing + len(backticks)


def _read_bare_json(text: str) -> ParsedText | None:
    """Reads a reply that is nothing but a call. Any other JSON is the model's answer."""
    if not text.lstrip().startswith("{"):
        return None
    try:
        value = read_all(text)
    except JsonError as error:
        if error.truncated and _BARE_CALL_START.match(text):
            return ParsedText(fault="truncated")
        return None
    has_arguments = any(key in value for key in ARGUMENT_KEYS)
    if has_arguments and value.keys() <= _BARE_CALL_KEYS and (call := call_from_json(value)):
        return ParsedText(calls=[call])
    return None


def _to_tool_call(call: ParsedCall, tools: Sequence[ToolSpec]) -> ToolCall:
    name = call.name.removeprefix("functions.")
    arguments = call.arguments
    if call.untyped:
        schema = next((tool.schema for tool in tools if tool.name == name), {})
        properties = schema.get("properties", {})
        arguments = {key: _typed(text, properties.get(key)) for key, text in arguments.items()}
    return ToolCall(id="", name=clean(name) or "unnamed", arguments=clean_json(arguments))


def _typed(text: str, schema: Any) -> Any:
    """Reads a value as JSON, if its parameter is known and cannot be a string."""
    if not isinstance(schema, dict) or '"string"' in json.dumps(schema.get("type", schema)):
        return text
    value = whole_value(text)
    return text if value is None else value

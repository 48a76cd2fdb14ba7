"""Rewrites a request for a model that knows nothing of tools."""

import json
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple, assert_never
from weakref import WeakKeyDictionary

from pilothouse.core.messages.types import Assistant, Message, Request, ToolResult, ToolSpec, User
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.replies import Text, Thinking, ToolCall
from pilothouse.core.providers.decoders.think_tags import FORM


class _MergedGroup(NamedTuple):
    """The one message that stands for a group of neighbours."""

    group_hash: int
    """A hash, because holding the messages themselves would keep them alive."""
    message: Message


class TextCallAdapter:
    """Describes the tools in the system prompt, and writes past calls and results as text."""

    def __init__(self) -> None:
        self._merged_by_first: WeakKeyDictionary[Message, _MergedGroup] = WeakKeyDictionary()

    def rewrite(self, request: Request) -> Request:
        """Returns a request without tools. Its roles alternate, which simple templates demand."""
        if not request.tools:
            return request
        history = (message for message in request.messages if not _is_empty_reply(message))
        groups = groupby(history, lambda message: isinstance(message, Assistant))
        messages = [self._merge_cached(list(group)) for _, group in groups]
        tools = prompt("text_calls", tools="\n".join(map(_describe_tool, request.tools)))
        return replace(request, system=f"{request.system}\n\n{tools}", messages=messages, tools=())

    def _merge_cached(self, group: list[Message]) -> Message:
        """Returns the same object each time, so that the wire format encodes it only once."""
        group_hash = hash(tuple(group))
        merged = self._merged_by_first.get(group[0])
        if merged is None or merged.group_hash != group_hash:
            merged = _MergedGroup(group_hash, _merge(group))
            self._merged_by_first[group[0]] = merged
        return merged.message


def _is_empty_reply(message: Message) -> bool:
    return isinstance(message, Assistant) and message.is_empty


def _merge(group: list[Message]) -> Message:
    text = "\n\n".join(map(_message_text, group))
    if isinstance(group[0], Assistant):
        # Signed thinking stays out, since the reply that it was signed with has been rewritten.
        thinking = [
            part for part in group[0].parts if isinstance(part, Thinking) and FORM in part.replay
        ]
        return Assistant((*thinking, Text(text=text)), group[0].model)
    images: list[str] = []
    for message in group:
        if not isinstance(message, Assistant):
            images += message.images
    return User(text, tuple(images))


def _describe_tool(tool: ToolSpec) -> str:
    schema = json.dumps(tool.schema, ensure_ascii=False, separators=(",", ":"))
    return f"- {tool.name}: {tool.description} {schema}"


def _message_text(message: Message) -> str:
    match message:
        case User():
            return message.text
        case Assistant():
            return "\n".join([message.text, *map(_call_text, message.calls)]).strip()
        case ToolResult():
            attributes = f"name={json.dumps(message.name)}"
            if not message.ok:
                attributes += " failed"
            return f"<tool_result {attributes}>\n{message.text}\n</tool_result>"
        case _:
            assert_never(message)


def _call_text(call: ToolCall) -> str:
    body = json.dumps({"name": call.name, "arguments": call.arguments}, ensure_ascii=False)
    return f"<tool_call>\n{body}\n</tool_call>"

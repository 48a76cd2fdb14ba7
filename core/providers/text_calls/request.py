"""Rewrites a request for a model that knows nothing of tools."""

import json
from itertools import groupby
from weakref import WeakKeyDictionary

from pilothouse.core.messages.types import Assistant, Message, Request, ToolResult, ToolSpec, User
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.replies import Text


class TextCallAdapter:
    def __init__(self) -> None:
        self._known: WeakKeyDictionary[Message, tuple[int, Message]] = WeakKeyDictionary()

    def rewritten(self, request: Request) -> Request:
        """Roles strictly alternate, which simple chat templates insist on."""
        if not request.tools:
            return request
        said = (
            m for m in request.messages if not isinstance(m, Assistant) or m.text.strip() or m.calls
        )
        runs = (list(run) for _, run in groupby(said, lambda m: isinstance(m, Assistant)))
        tools = prompt("text_calls", tools="\n".join(map(_described, request.tools)))
        messages = [self._joined(run) for run in runs]
        return Request(f"{request.system}\n\n{tools}", messages, (), request.reply_room)

    def _joined(self, run: list[Message]) -> Message:
        """The same object each time, so that the wire format need encode it only once."""
        members, known = hash(tuple(run)), self._known.get(run[0])
        if known is None or known[0] != members:
            text = "\n\n".join(map(_in_words, run))
            images = tuple(image for message in run for image in getattr(message, "images", ()))
            joined = (
                Assistant((Text(text=text),))
                if isinstance(run[0], Assistant)
                else User(text, images)
            )
            known = self._known[run[0]] = members, joined
        return known[1]


def _described(tool: ToolSpec) -> str:
    schema = json.dumps(tool.schema, ensure_ascii=False, separators=(",", ":"))
    return f"- {tool.name}: {tool.description} {schema}"


def _in_words(message: Message) -> str:
    if isinstance(message, ToolResult):
        about = f"name={json.dumps(message.name)}{' failed' * (not message.ok)}"
        return f"<tool_result {about}>\n{message.text}\n</tool_result>"
    if isinstance(message, User):
        return message.text
    calls = (
        json.dumps({"name": c.name, "arguments": c.arguments}, ensure_ascii=False)
        for c in message.calls
    )
    return "\n".join(
        [message.text, *(f"<tool_call>\n{call}\n</tool_call>" for call in calls)]
    ).strip()

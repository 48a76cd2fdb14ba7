"""Anthropic's Messages format."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Final
from weakref import WeakSet

from pilothouse.core.base.text import clean
from pilothouse.core.messages.types import (
    Assistant,
    Json,
    Message,
    OnDelta,
    Reply,
    Request,
    ToolResult,
    User,
)
from pilothouse.core.protocol.replies import Part, Stop, Text, Thinking, ToolCall, Usage
from pilothouse.core.providers.endpoint import Endpoint, ModelName
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.wire import (
    Decoder,
    Wire,
    parse_call,
    portable_id,
    portable_name,
    replayed_arguments,
    with_list,
)

_STOPS: Final[dict[str, Stop]] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}
_BUDGETS: Final = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384}
_SMALLEST_BUDGET: Final = 1024
_TAKES_A_BUDGET: Final = re.compile(r"claude-3|claude-[a-z]+-4(-[0-5])?(-\d{8})?$")
_CACHE: Final = {"type": "ephemeral"}


class AnthropicWire(Wire):
    path = "/messages"

    def __init__(self, endpoint: Endpoint, model: ModelName) -> None:
        super().__init__(endpoint, model)
        self._longest_reply = 32_000
        self._stale_thinking: WeakSet[Message] = WeakSet()

    def headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def body(self, request: Request) -> bytes:
        max_tokens = min(self._longest_reply, request.reply_room)
        fields: Json = {
            "model": self.model.id,
            "stream": True,
            "max_tokens": max_tokens,
            # At the top level the cache mark follows the history without altering it.
            "cache_control": _CACHE,
            "system": [{"type": "text", "text": request.system, "cache_control": _CACHE}],
        }
        if request.tools:
            fields["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in request.tools
            ]
        return with_list(
            fields | self._thinking(request, max_tokens), "messages", self._messages(request)
        )

    def _thinking(self, request: Request, max_tokens: int) -> Json:
        level = self.thinking
        if level is None or level == "off":
            return {}
        if not _TAKES_A_BUDGET.search(self.model.id):
            effort = "low" if level == "minimal" else level
            return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
        budget = min(_BUDGETS.get(level, max_tokens), max_tokens * 3 // 4)
        if budget < _SMALLEST_BUDGET or self._began_unsigned(request):
            return {}
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}

    def _began_unsigned(self, request: Request) -> bool:
        """A budget is refused in a run of calls that did not start with this model's thinking."""
        first = None
        for message in reversed(request.messages):
            if isinstance(message, Assistant) and message.calls:
                first = message
            elif isinstance(message, Assistant):
                break
        return first is not None and b'thinking"' not in self.encoded(first)[:30]

    def _messages(self, request: Request) -> Iterator[bytes]:
        """Joins neighbours of one role, because all of a batch's results belong in one message."""
        sent = filter(self.encoded, request.messages)
        for by_model, messages in groupby(sent, lambda message: isinstance(message, Assistant)):
            role = b"assistant" if by_model else b"user"
            yield b'{"role":"%s","content":[%s]}' % (role, b",".join(map(self.encoded, messages)))

    def encode(self, message: Message) -> list[Json]:
        if isinstance(message, User):
            return self._content(message)
        if isinstance(message, ToolResult):
            result = {"type": "tool_result", "tool_use_id": portable_id(message.call_id)}
            content = self._content(message) if message.images else message.text
            return [result | {"content": content, "is_error": not message.ok}]
        if not message.text.strip() and not message.calls:
            return []
        signed = self.is_ours(message) and message not in self._stale_thinking
        return [block for part in message.parts if (block := _block(part, signed))]

    def _content(self, message: User | ToolResult) -> list[Json]:
        text, images = self.pictured(message)
        blocks: list[Json] = [{"type": "text", "text": text}] if text.strip() else []
        discovery = ({"type": "base64", **image._asdict()} for image in images)
        return blocks + [{"type": "image", "source": source} for source in discovery]

    def adapt(self, error: ProviderError, request: Request) -> str | None:
        most = re.search(r"max_tokens: \d+ > (\d+)", error.message)
        if most and int(most[1]) < self._longest_reply:
            self._longest_reply = int(most[1])
            return ""
        # The newest models tie a signature to all that came before it, which compaction changes.
        if "bound to a different conversation" in error.message:
            before = len(self._stale_thinking)
            self._stale_thinking.update(request.messages)
            self._encoded.clear()
            return "" if len(self._stale_thinking) > before else None
        return super().adapt(error, request)

    def decoder(self, on_delta: OnDelta) -> Decoder:
        return AnthropicDecoder(on_delta)


def _block(part: Part, signed: bool) -> Json | None:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text} if part.text.strip() else None
    if isinstance(part, ToolCall):
        call = {"type": "tool_use", "id": portable_id(part.id), "name": portable_name(part.name)}
        return call | {"input": replayed_arguments(part)}
    if signed and part.replay.get("data"):
        return {"type": "redacted_thinking", "data": part.replay["data"]}
    if signed and part.replay.get("signature"):
        return {"type": "thinking", "thinking": part.text, "signature": part.replay["signature"]}
    return None


@dataclass
class _OpenBlock:
    start: Json
    pieces: list[str] = field(default_factory=list)
    signature: str = ""


class AnthropicDecoder(Decoder):
    def __init__(self, on_delta: OnDelta) -> None:
        super().__init__(on_delta)
        self._blocks: dict[int, _OpenBlock] = {}
        self._counts: Json = {}

    def take(self, event: Json) -> None:
        counts = event.get("usage") or (event.get("message") or {}).get("usage") or {}
        self._counts |= {name: count for name, count in counts.items() if count is not None}
        match event.get("type"):
            case "content_block_start":
                start = event["content_block"]
                block = self._blocks[event["index"]] = _OpenBlock(start)
                if start["type"] == "tool_use":
                    self.on_delta("call", clean(start.get("name") or ""))
                self._extend(block, start)
            case "content_block_delta":
                self._extend(self._blocks[event["index"]], event["delta"])
            case "message_delta":
                if reason := event["delta"].get("stop_reason"):
                    self.stop = _STOPS.get(reason, "end")
            case "message_stop":
                self.closed = True

    def _extend(self, block: _OpenBlock, delta: Json) -> None:
        block.signature += delta.get("signature") or ""
        if piece := delta.get("partial_json"):
            block.pieces.append(piece)
        elif piece := delta.get("text") or delta.get("thinking"):
            block.pieces.append(piece)
            self.on_delta("text" if delta.get("text") else "thinking", clean(piece))

    def reply(self) -> Reply:
        parts: list[Part] = []
        for index, block in self._blocks.items():
            start, content = block.start, "".join(block.pieces)
            match start["type"]:
                case "text" if content:
                    parts.append(Text(text=clean(content)))
                case "thinking":
                    replay = {"signature": block.signature} if block.signature else {}
                    parts.append(Thinking(text=clean(content), replay=replay))
                case "redacted_thinking":
                    parts.append(Thinking(text="", replay={"data": start.get("data")}))
                case "tool_use":
                    content = content or (json.dumps(start["input"]) if start.get("input") else "")
                    cut = self.stop == "length" and index == max(self._blocks)
                    name = start.get("name") or ""
                    parts.append(parse_call(start.get("id") or "", name, content, cut=cut))
        return Reply(tuple(parts), self.stop or "end", self._usage())

    def _usage(self) -> Usage | None:
        if not (counts := self._counts):
            return None
        read = counts.get("cache_read_input_tokens", 0)
        written = counts.get("cache_creation_input_tokens", 0)
        return Usage(
            input_tokens=counts.get("input_tokens", 0) + read + written,
            output_tokens=counts.get("output_tokens", 0),
            cache_read_tokens=read,
            cache_write_tokens=written,
            reasoning_tokens=counts.get("output_tokens_details", {}).get("thinking_tokens") or 0,
        )

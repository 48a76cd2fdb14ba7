"""Reads responses in Anthropic's Messages format."""

import json
from dataclasses import dataclass, field

from pilothouse.core.base.text import clean
from pilothouse.core.messages.types import Json, OnDelta, Reply
from pilothouse.core.protocol.replies import Part, Text, Thinking, Usage
from pilothouse.core.providers.decoders.base import Decoder, parse_call


@dataclass
class _PartialBlock:
    """A content block while it streams."""

    start: Json
    """The block as its first event gave it."""
    pieces: list[str] = field(default_factory=list)
    signature: str = ""

    def to_part(self, *, truncated: bool) -> Part | None:
        content = "".join(self.pieces)
        match self.start["type"]:
            case "text" if content:
                return Text(text=clean(content))
            case "thinking":
                replay = {"signature": self.signature} if self.signature else {}
                return Thinking(text=clean(content), replay=replay)
            case "redacted_thinking":
                return Thinking(text="", replay={"data": self.start.get("data")})
            case "tool_use":
                if not content and self.start.get("input"):  # It came whole, with no deltas.
                    content = json.dumps(self.start["input"])
                call_id = self.start.get("id") or ""
                name = self.start.get("name") or ""
                return parse_call(call_id, name, content, truncated=truncated)
        return None


class AnthropicDecoder(Decoder):
    """Reads a streamed response in the Messages format."""

    def __init__(self, on_delta: OnDelta) -> None:
        super().__init__(on_delta)
        self._blocks: dict[int, _PartialBlock] = {}
        self._token_counts: Json = {}

    @property
    def may_be_thinking(self) -> bool:
        latest = next(reversed(self._blocks.values()), None)
        # A call's arguments may be held back until they are whole, which can take as long.
        return super().may_be_thinking or (latest is not None and latest.start["type"] != "text")

    def handle_event(self, event: Json) -> None:
        counts = event.get("usage") or (event.get("message") or {}).get("usage") or {}
        self._token_counts |= {name: count for name, count in counts.items() if count is not None}
        match event.get("type"):
            case "content_block_start":
                self._start_block(event["index"], event["content_block"])
            case "content_block_delta":
                self._extend_block(self._blocks[event["index"]], event["delta"])
            case "message_delta":
                delta = event["delta"]
                self.stop_for(delta.get("stop_reason"), _explanation(delta.get("stop_details")))
            case "message_stop":
                self.closed = True

    def reply(self) -> Reply:
        parts: list[Part] = []
        for index, block in self._blocks.items():
            truncated = self.stop == "length" and index == max(self._blocks)
            if (part := block.to_part(truncated=truncated)) is not None:
                parts.append(part)
        usage = read_usage(self._token_counts) if self._token_counts else None
        return Reply(tuple(parts), self.stop, usage)

    def _start_block(self, index: int, start: Json) -> None:
        block = _PartialBlock(start)
        self._blocks[index] = block
        self.progress += 1
        if start["type"] == "tool_use":
            self.on_delta("call", clean(start.get("name") or ""))
        self._extend_block(block, start)

    def _extend_block(self, block: _PartialBlock, delta: Json) -> None:
        block.signature += delta.get("signature") or ""
        if arguments := delta.get("partial_json"):
            block.pieces.append(arguments)
            self.on_delta("arguments", clean(arguments))
        elif text := delta.get("text"):
            block.pieces.append(text)
            self.on_delta("text", clean(text))
        elif thinking := delta.get("thinking"):
            block.pieces.append(thinking)
            self.on_delta("thinking", clean(thinking))


def _explanation(stop_details: Json | None) -> str:
    stated = ((stop_details or {}).get(name) for name in ("category", "explanation"))
    return ": ".join(filter(None, stated))


def read_usage(counts: Json) -> Usage:
    cache_read = counts.get("cache_read_input_tokens") or 0
    cache_write = counts.get("cache_creation_input_tokens") or 0
    output_details = counts.get("output_tokens_details") or {}
    return Usage(
        input_tokens=(counts.get("input_tokens") or 0) + cache_read + cache_write,
        output_tokens=counts.get("output_tokens") or 0,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_write,
        reasoning_tokens=output_details.get("thinking_tokens") or 0,
    )

"""OpenAI's Responses format, used without any state on the server."""

import secrets
from dataclasses import dataclass, field
from typing import Final, Literal

from pilothouse.core.base.text import clean, clean_json
from pilothouse.core.messages.types import Assistant, Json, Message, OnDelta, Reply, Request, User
from pilothouse.core.protocol.replies import Part, Text, Thinking, ToolCall, Usage
from pilothouse.core.providers.endpoint import Endpoint, ModelName
from pilothouse.core.providers.failures import ProviderError, from_payload
from pilothouse.core.providers.wire import (
    Decoder,
    Wire,
    dumps,
    parse_call,
    portable_id,
    portable_name,
    replayed_arguments,
    with_list,
)

_DELTAS: Final[dict[str, Literal["text", "thinking", "call"]]] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "thinking",
    "response.reasoning_text.delta": "thinking",
    "response.function_call_arguments.delta": "call",
}
_ITEMS: Final = {"text": "message", "thinking": "reasoning", "call": "function_call"}


class ResponsesWire(Wire):
    path = "/responses"

    def __init__(self, endpoint: Endpoint, model: ModelName) -> None:
        super().__init__(endpoint, model)
        self._cache_key, self._encrypts, self._summarises = secrets.token_hex(12), True, True

    def body(self, request: Request) -> bytes:
        fields: Json = {
            "model": self.model.id,
            "instructions": request.system,
            "stream": True,
            "store": False,
            "prompt_cache_key": self._cache_key,
        }
        if self._encrypts:
            fields["include"] = ["reasoning.encrypted_content"]
        if level := self.thinking:
            summary = {"summary": "auto"} if self._summarises and level != "off" else {}
            fields["reasoning"] = {"effort": "none" if level == "off" else level} | summary
        if request.tools:
            fields["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.schema,
                    "strict": False,
                }
                for tool in request.tools
            ]
        return with_list(fields, "input", map(self.encoded, request.messages))

    def encode(self, message: Message) -> list[Json]:
        if isinstance(message, Assistant):
            return self._items(message)
        text, images = self.pictured(message)
        content: list[Json] = [{"type": "input_text", "text": text}]
        content += [{"type": "input_image", "image_url": i.url, "detail": "auto"} for i in images]
        if isinstance(message, User):
            return [{"type": "message", "role": "user", "content": content}]
        result = {"type": "function_call_output", "call_id": portable_id(message.call_id)}
        return [result | {"output": content if images else text}]

    def _items(self, message: Assistant) -> list[Json]:
        items: list[Json] = []
        # An id ties an item to the reasoning before it, so they are sent together or not at all.
        thoughts = (part for part in message.parts if isinstance(part, Thinking))
        whole = self.is_ours(message) and self._encrypts and all(part.replay for part in thoughts)
        for part in message.parts:
            replay = part.replay if whole else {}
            if isinstance(part, ToolCall):
                call = {"call_id": portable_id(part.id), "name": portable_name(part.name)}
                arguments = dumps(replayed_arguments(part)).decode()
                items.append({"type": "function_call", **call, "arguments": arguments} | replay)
            elif isinstance(part, Thinking):
                items += [replay] if replay else []
            elif part.text.strip():
                content = [{"type": "output_text", "text": part.text, "annotations": []}]
                own = {"status": "completed", "content": content} if "id" in replay else {}
                items.append(
                    {"type": "message", "role": "assistant", "content": part.text} | own | replay
                )
        while items and items[-1]["type"] == "reasoning":
            items.pop()
        return items

    def adapt(self, error: ProviderError, request: Request) -> str | None:
        said = error.message.lower()
        if self._encrypts and ("encrypted" in said or "of type 'reasoning'" in said):
            self._encrypts = False
            self._encoded.clear()
            return ""
        if self._summarises and self.thinking and "summar" in said:
            self._summarises = False
            return ""
        return super().adapt(error, request)

    def decoder(self, on_delta: OnDelta) -> Decoder:
        return ResponsesDecoder(on_delta)


@dataclass
class _OpenItem:
    fields: Json
    pieces: list[str] = field(default_factory=list)
    done: bool = False


class ResponsesDecoder(Decoder):
    def __init__(self, on_delta: OnDelta) -> None:
        super().__init__(on_delta)
        self._items: list[_OpenItem] = []
        self._at: dict[object, _OpenItem] = {}
        self._usage: Usage | None = None

    def take(self, event: Json) -> None:
        kind = event.get("type", "")
        if kind in ("response.output_item.added", "response.output_item.done"):
            fields = event["item"]
            item = self._item(
                event.get("output_index"), fields.get("id") or fields.get("call_id"), fields["type"]
            )
            item.fields, item.done = fields, kind.endswith("done")
            if fields["type"] == "function_call" and not item.done:
                self.on_delta("call", clean(fields.get("name") or ""))
        elif part := _DELTAS.get(kind):
            item = self._item(event.get("output_index"), event.get("item_id"), _ITEMS[part])
            item.pieces.append(event["delta"])
            if part != "call":
                self.on_delta(part, clean(event["delta"]))
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._finish(event["response"], failed=kind == "response.failed")
        elif kind == "error":
            raise from_payload(event)

    def _item(self, index: int | None, id: str | None, kind: str) -> _OpenItem:
        """Some servers give no index."""
        if (key := id if index is None else index) not in self._at:
            self._items.append(item := _OpenItem({"type": kind}))
            self._at[key] = item
        return self._at[key]

    def _finish(self, response: Json, *, failed: bool) -> None:
        if failed:
            raise from_payload({"error": response.get("error") or {}})
        reason = (response.get("incomplete_details") or {}).get("reason")
        self.stop = "refusal" if reason == "content_filter" else "length" if reason else "end"
        self.closed = True
        self._items = self._items or [
            _OpenItem(one, done=True) for one in response.get("output") or []
        ]
        if usage := response.get("usage"):
            sent, received = (
                usage.get(f"{way}_tokens_details") or {} for way in ("input", "output")
            )
            self._usage = Usage(
                input_tokens=usage.get("input_tokens") or 0,
                output_tokens=usage.get("output_tokens") or 0,
                cache_read_tokens=sent.get("cached_tokens") or 0,
                cache_write_tokens=sent.get("cache_write_tokens") or 0,
                reasoning_tokens=received.get("reasoning_tokens") or 0,
            )

    def reply(self) -> Reply:
        parts: list[Part] = []
        for item in self._items:
            fields, streamed = item.fields, "".join(item.pieces)
            blocks = fields.get("summary") or fields.get("content") or []
            text = clean(
                streamed or "".join(b.get("text") or b.get("refusal") or "" for b in blocks)
            )
            replay = {name: fields[name] for name in ("id", "phase") if fields.get(name)}
            if fields["type"] == "message" and text:
                parts.append(Text(text=text, replay=replay))
            elif fields["type"] == "reasoning":
                usable = item.done and (fields.get("encrypted_content") or fields.get("content"))
                kept = {k: v for k, v in fields.items() if v is not None and k != "status"}
                parts.append(Thinking(text=text, replay=clean_json(kept) if usable else {}))
            elif fields["type"] == "function_call":
                written = (item.done and fields.get("arguments")) or streamed
                cut = self.stop == "length" and item is self._items[-1]
                call = parse_call(
                    fields.get("call_id") or "", fields.get("name") or "", written, cut=cut
                )
                parts.append(call.model_copy(update={"replay": replay}))
        return Reply(tuple(parts), self.stop or "end", self._usage)

"""Reads responses in OpenAI's Responses format."""

from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.base.text import clean, clean_json
from pilothouse.core.messages.types import DeltaKind, Json, OnDelta, Reply
from pilothouse.core.protocol.replies import Part, Text, Thinking, Usage
from pilothouse.core.providers.decoders.base import Decoder, parse_call
from pilothouse.core.providers.failures import from_payload

_DELTA_KINDS: Final[dict[str, DeltaKind]] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "thinking",
    "response.reasoning_text.delta": "thinking",
    "response.function_call_arguments.delta": "arguments",
}
_ITEM_TYPES: Final[dict[DeltaKind, str]] = {
    "text": "message",
    "thinking": "reasoning",
    "arguments": "function_call",
}


@dataclass
class _PartialItem:
    """An output item while it streams."""

    fields: Json
    """The item as the server last gave it."""
    pieces: list[str] = field(default_factory=list)
    done: bool = False

    def to_part(self, *, truncated: bool) -> Part | None:
        replay = {name: self.fields[name] for name in ("id", "phase") if self.fields.get(name)}
        match self.fields["type"]:
            case "message":
                text = self._text()
                return Text(text=text, replay=replay) if text else None
            case "reasoning":
                return Thinking(text=self._text(), replay=self._reasoning_replay())
            case "function_call":
                call_id = self.fields.get("call_id") or ""
                name = self.fields.get("name") or ""
                arguments = self._arguments()
                return parse_call(call_id, name, arguments, truncated=truncated, replay=replay)
        return None

    def _text(self) -> str:
        if streamed := "".join(self.pieces):
            return clean(streamed)
        blocks = self.fields.get("summary") or self.fields.get("content") or []
        return clean("".join(block.get("text") or block.get("refusal") or "" for block in blocks))

    def _arguments(self) -> str:
        final_arguments = self.fields.get("arguments") if self.done else None
        return final_arguments or "".join(self.pieces)

    def _reasoning_replay(self) -> Json:
        """Returns the item to send back, or nothing if the server could not use it."""
        has_content = self.fields.get("encrypted_content") or self.fields.get("content")
        if not (self.done and has_content):
            return {}
        item = {name: value for name, value in self.fields.items() if value is not None}
        item.pop("status", None)
        replay: Json = clean_json(item)
        return replay


class ResponsesDecoder(Decoder):
    """Reads a streamed response in the Responses format."""

    def __init__(self, on_delta: OnDelta) -> None:
        super().__init__(on_delta)
        self._items: list[_PartialItem] = []
        self._items_by_key: dict[int | str | None, _PartialItem] = {}
        self._usage: Usage | None = None

    @property
    def may_be_thinking(self) -> bool:
        is_in_reasoning = bool(self._items) and self._items[-1].fields["type"] == "reasoning"
        return super().may_be_thinking or is_in_reasoning

    def handle_event(self, event: Json) -> None:
        event_type = event.get("type", "")
        if delta_kind := _DELTA_KINDS.get(event_type):
            self._extend_item(event, delta_kind)
            return
        match event_type:
            case "response.output_item.added":
                self._update_item(event, done=False)
            case "response.output_item.done":
                self._update_item(event, done=True)
            case "response.completed" | "response.incomplete":
                self._finish(event["response"], event_type.removeprefix("response."))
            case "response.refusal.done":
                self.stop_for("refusal")
            case "response.failed":
                raise from_payload({"error": event["response"].get("error") or {}})
            case "error":
                raise from_payload(event)

    def reply(self) -> Reply:
        parts: list[Part] = []
        for item in self._items:
            truncated = self.stop == "length" and item is self._items[-1]
            if (part := item.to_part(truncated=truncated)) is not None:
                parts.append(part)
        return Reply(tuple(parts), self.stop, self._usage)

    def _update_item(self, event: Json, *, done: bool) -> None:
        fields = event["item"]
        item_id = fields.get("id") or fields.get("call_id")
        item = self._item_for(event.get("output_index"), item_id, fields["type"])
        item.fields = fields
        item.done = done
        if fields["type"] == "function_call" and not done:
            self.on_delta("call", clean(fields.get("name") or ""))

    def _extend_item(self, event: Json, kind: DeltaKind) -> None:
        item = self._item_for(event.get("output_index"), event.get("item_id"), _ITEM_TYPES[kind])
        item.pieces.append(event["delta"])
        self.on_delta(kind, clean(event["delta"]))

    def _item_for(self, index: int | None, item_id: str | None, item_type: str) -> _PartialItem:
        """Returns the item that an event is about, starting one if need be."""
        key = item_id if index is None else index  # Some servers give no index.
        if key not in self._items_by_key:
            item = _PartialItem({"type": item_type})
            self._items.append(item)
            self.progress += 1
            self._items_by_key[key] = item
        return self._items_by_key[key]

    def _finish(self, response: Json, outcome: str) -> None:
        if response.get("error"):
            raise from_payload(response)
        self.stop_for((response.get("incomplete_details") or {}).get("reason"))
        self.stop_for(response.get("status"))
        self.stop_for(outcome)
        self.closed = True
        output = response.get("output") or []
        self._add_late_reasoning(output)
        if not self._items:  # Some servers send the output only here.
            self._items = [_PartialItem(fields, done=True) for fields in output]
        if usage := response.get("usage"):
            self._usage = read_usage(usage)

    def _add_late_reasoning(self, output: list[Json]) -> None:
        """Takes the encrypted reasoning that Azure gives only in the last event."""
        encrypted = {fields.get("id"): fields.get("encrypted_content") for fields in output}
        for item in self._items:
            is_lacking = not (item.done and item.fields.get("encrypted_content"))
            if is_lacking and (content := encrypted.get(item.fields.get("id"))):
                item.fields = item.fields | {"encrypted_content": content}
                item.done = True


def read_usage(usage: Json) -> Usage:
    input_details = usage.get("input_tokens_details") or {}
    output_details = usage.get("output_tokens_details") or {}
    return Usage(
        input_tokens=usage.get("input_tokens") or 0,
        output_tokens=usage.get("output_tokens") or 0,
        cache_read_tokens=input_details.get("cached_tokens") or 0,
        cache_write_tokens=input_details.get("cache_write_tokens") or 0,
        reasoning_tokens=output_details.get("reasoning_tokens") or 0,
    )

"""Google's Gemini format."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Final
from urllib.parse import quote

from pilothouse.core.base.text import clean
from pilothouse.core.messages.types import (
    Assistant,
    Json,
    Message,
    OnDelta,
    Reply,
    Request,
    ToolResult,
)
from pilothouse.core.protocol.replies import Part, Stop, Text, Thinking, ToolCall, Usage
from pilothouse.core.providers.endpoint import Endpoint, ModelName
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
    "MAX_TOKENS": "length",
    **dict.fromkeys(("SAFETY", "RECITATION", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII"), "refusal"),
}
_BUDGETS: Final = {"off": 0, "minimal": 512, "low": 2048, "medium": 8192}
_LEVELS: Final = {"off": "MINIMAL", "minimal": "MINIMAL", "low": "LOW", "medium": "MEDIUM"}
_SIGNATURE: Final = "thoughtSignature"
_UNSIGNED: Final = "skip_thought_signature_validator"


class GeminiWire(Wire):
    def __init__(self, endpoint: Endpoint, model: ModelName) -> None:
        super().__init__(endpoint, model)
        self.path = (
            f"/models/{quote(model.id.removeprefix('models/'))}:streamGenerateContent?alt=sse"
        )

    def headers(self, key: str | None) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}

    def body(self, request: Request) -> bytes:
        fields: Json = {"systemInstruction": {"parts": [{"text": request.system}]}}
        if request.tools:
            declared = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "parametersJsonSchema": tool.schema,
                }
                for tool in request.tools
            ]
            fields["tools"] = [{"functionDeclarations": declared}]
        if level := self.thinking:
            config: Json = {"thinkingLevel": _LEVELS.get(level, "HIGH")}
            if "gemini-2" in self.model.id:
                config = {"thinkingBudget": _BUDGETS.get(level, 24_576)}
            fields["generationConfig"] = {
                "thinkingConfig": config | {"includeThoughts": level != "off"}
            }
        return with_list(fields, "contents", self._contents(request))

    def _contents(self, request: Request) -> Iterator[bytes]:
        """Joins neighbours of one role, because all of a batch's results belong in one message."""
        sent = filter(self.encoded, self.with_pictures(request))
        for by_model, messages in groupby(sent, lambda message: isinstance(message, Assistant)):
            role = b"model" if by_model else b"user"
            yield b'{"role":"%s","parts":[%s]}' % (role, b",".join(map(self.encoded, messages)))

    def encode(self, message: Message) -> list[Json]:
        if isinstance(message, Assistant):
            return self._parts(message) if message.text.strip() or message.calls else []
        text, images = self.pictured(message)
        if isinstance(message, ToolResult):
            named = {"id": portable_id(message.call_id), "name": portable_name(message.name)}
            return [
                {
                    "functionResponse": named
                    | {"response": {"output" if message.ok else "error": text}}
                }
            ]
        shown = ({"inlineData": {"mimeType": i.media_type, "data": i.data}} for i in images)
        return [{"text": text}, *shown]

    def _parts(self, message: Assistant) -> list[Json]:
        parts: list[Json] = []
        for part in message.parts:
            signed = self.is_ours(message) and part.replay.get(_SIGNATURE)
            signature = {_SIGNATURE: signed} if signed else {}
            if isinstance(part, ToolCall):
                if not signed and part is message.calls[0]:
                    signature = {_SIGNATURE: _UNSIGNED}
                named = {"id": portable_id(part.id), "name": portable_name(part.name)}
                parts.append(
                    {"functionCall": named | {"args": replayed_arguments(part)}} | signature
                )
            elif signed or (isinstance(part, Text) and part.text.strip()):
                thought = {"thought": True} if isinstance(part, Thinking) else {}
                parts.append({"text": part.text, **thought, **signature})
        return parts

    def decoder(self, on_delta: OnDelta) -> Decoder:
        return GeminiDecoder(on_delta)


@dataclass
class _OpenText:
    thought: bool
    pieces: list[str] = field(default_factory=list)
    replay: Json = field(default_factory=dict)


class GeminiDecoder(Decoder):
    def __init__(self, on_delta: OnDelta) -> None:
        super().__init__(on_delta)
        self._parts: list[_OpenText | ToolCall] = []
        self._usage: Usage | None = None

    def take(self, event: Json) -> None:
        if counts := event.get("usageMetadata"):
            thoughts = counts.get("thoughtsTokenCount") or 0
            self._usage = Usage(
                input_tokens=counts.get("promptTokenCount") or 0,
                output_tokens=(counts.get("candidatesTokenCount") or 0) + thoughts,
                cache_read_tokens=counts.get("cachedContentTokenCount") or 0,
                reasoning_tokens=thoughts,
            )
        if (event.get("promptFeedback") or {}).get("blockReason"):
            self.stop = "refusal"
        for candidate in (event.get("candidates") or [])[:1]:
            for part in (candidate.get("content") or {}).get("parts") or []:
                self._take_part(part)
            if reason := candidate.get("finishReason"):
                self.stop = _STOPS.get(reason, "end")
                self.fault = "malformed" if reason.endswith("_CALL") else None

    def _take_part(self, part: Json) -> None:
        replay = {_SIGNATURE: part[_SIGNATURE]} if part.get(_SIGNATURE) else {}
        if call := part.get("functionCall"):
            written = json.dumps(call.get("args") or {})
            parsed = parse_call(call.get("id") or "", call.get("name") or "", written, cut=False)
            self._parts.append(parsed.model_copy(update={"replay": replay}))
            self.on_delta("call", parsed.name)
        elif (text := part.get("text") or "") or replay:
            thought, last = bool(part.get("thought")), self._parts[-1] if self._parts else None
            if not isinstance(last, _OpenText) or last.thought != thought or last.replay:
                self._parts.append(last := _OpenText(thought))
            last.pieces.append(text)
            last.replay = replay
            if text:
                self.on_delta("thinking" if thought else "text", clean(text))

    def reply(self) -> Reply:
        parts: list[Part] = [
            (Thinking if part.thought else Text)(
                text=clean("".join(part.pieces)), replay=part.replay
            )
            if isinstance(part, _OpenText)
            else part
            for part in self._parts
        ]
        return Reply(tuple(parts), self.stop or "end", self._usage, self.fault)

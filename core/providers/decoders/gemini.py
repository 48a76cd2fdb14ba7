"""Reads responses in Google's Gemini format."""

import json
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.base.text import clean
from pilothouse.core.messages.types import Json, OnDelta, Reply
from pilothouse.core.protocol.replies import Part, Text, Thinking, ToolCall, Usage
from pilothouse.core.providers.decoders.base import Decoder, parse_call

SIGNATURE: Final = "thoughtSignature"


@dataclass
class _PartialText:
    """A run of text or of thinking while it streams. A signature ends it."""

    is_thinking: bool
    pieces: list[str] = field(default_factory=list)
    replay: Json = field(default_factory=dict)

    def to_part(self) -> Part:
        text = clean("".join(self.pieces))
        if self.is_thinking:
            return Thinking(text=text, replay=self.replay)
        return Text(text=text, replay=self.replay)


class GeminiDecoder(Decoder):
    """Reads a streamed response in the Gemini format, where each call arrives whole."""

    def __init__(self, on_delta: OnDelta) -> None:
        super().__init__(on_delta)
        self._parts: list[_PartialText | ToolCall] = []
        self._usage: Usage | None = None

    def handle_event(self, event: Json) -> None:
        if counts := event.get("usageMetadata"):
            self._usage = read_usage(counts)
        feedback = event.get("promptFeedback") or {}
        if block_reason := feedback.get("blockReason"):
            self.stop_for("refusal", feedback.get("blockReasonMessage") or block_reason)
        if candidates := event.get("candidates"):
            self._handle_candidate(candidates[0])

    def reply(self) -> Reply:
        parts = (part.to_part() if isinstance(part, _PartialText) else part for part in self._parts)
        return Reply(tuple(parts), self.stop, self._usage)

    def _handle_candidate(self, candidate: Json) -> None:
        content = candidate.get("content") or {}
        for part in content.get("parts") or []:
            replay = {SIGNATURE: part[SIGNATURE]} if part.get(SIGNATURE) else {}
            text = part.get("text") or ""
            if call := part.get("functionCall"):
                self._add_call(call, replay)
            elif text or replay:
                self._add_text(text, replay, is_thinking=bool(part.get("thought")))
        reason = candidate.get("finishReason")
        if reason != "FINISH_REASON_UNSPECIFIED":  # The field's default, so the same as none.
            self.stop_for(reason, candidate.get("finishMessage"))

    def _add_call(self, fields: Json, replay: Json) -> None:
        call_id = fields.get("id") or ""
        name = fields.get("name") or ""
        arguments = json.dumps(fields.get("args") or {})
        call = parse_call(call_id, name, arguments, truncated=False, replay=replay)
        self._parts.append(call)
        self.on_delta("call", call.name)

    def _add_text(self, text: str, replay: Json, *, is_thinking: bool) -> None:
        run = self._parts[-1] if self._parts else None
        if not isinstance(run, _PartialText) or run.is_thinking != is_thinking or run.replay:
            run = _PartialText(is_thinking)
            self._parts.append(run)
        run.pieces.append(text)
        run.replay = replay
        if text:
            self.on_delta("thinking" if is_thinking else "text", clean(text))


def read_usage(counts: Json) -> Usage:
    reasoning_tokens = counts.get("thoughtsTokenCount") or 0
    return Usage(
        input_tokens=counts.get("promptTokenCount") or 0,
        output_tokens=(counts.get("candidatesTokenCount") or 0) + reasoning_tokens,
        cache_read_tokens=counts.get("cachedContentTokenCount") or 0,
        reasoning_tokens=reasoning_tokens,
    )

"""Reads responses in the Chat Completions format, in every server's variant at once."""

import json
from dataclasses import dataclass, field
from typing import Any

from pilothouse.core.base.text import clean
from pilothouse.core.messages.types import Json, OnDelta, Reply
from pilothouse.core.protocol.replies import Part, Text, Thinking, Usage
from pilothouse.core.providers.decoders.base import Decoder, parse_call
from pilothouse.core.providers.decoders.stop_reasons import meaning_of
from pilothouse.core.providers.decoders.think_tags import (
    BEFORE_LONE_TAG,
    FORM,
    IN_TAGS,
    TextKind,
    ThinkTagSplitter,
    split_at_lone_tag,
)
from pilothouse.core.providers.failures import from_payload


@dataclass
class _PartialCall:
    """A tool call while it streams."""

    id: str = ""
    name: str = ""
    argument_pieces: list[str] = field(default_factory=list)
    replay: Json = field(default_factory=dict)


class ChatDecoder(Decoder):
    """Reads a response in the Chat Completions format, streamed or whole."""

    closes_with_done = True

    def __init__(self, on_delta: OnDelta, *, expects_lone_tag: bool = False) -> None:
        """With `expects_lone_tag`, the deltas of text count as thinking until `</think>`."""
        super().__init__(on_delta)
        self._shown_text = ThinkTagSplitter(is_open=True) if expects_lone_tag else None
        self._thinking_form = IN_TAGS
        self._pieces: dict[TextKind, list[str]] = {"text": [], "thinking": []}
        self._think_tags = ThinkTagSplitter()
        self._reasoning_details: dict[tuple[Any, Any], Json] = {}
        self._calls: list[_PartialCall] = []
        self._calls_by_index: dict[Any, _PartialCall] = {}
        self._usage: Usage | None = None

    def handle_event(self, event: Json) -> None:
        if usage := event.get("usage") or (event.get("x_groq") or {}).get("usage"):
            self._usage = _read_usage(usage)
        if choices := event.get("choices"):
            choice = choices[0]
            self._handle_delta(choice.get("delta") or choice.get("message") or {})
            self._handle_ending(choice)

    def reply(self) -> Reply:
        self._append(*self._think_tags.flush())
        thinking = clean("".join(self._pieces["thinking"]))
        text = clean("".join(self._pieces["text"]))
        form = self._thinking_form
        if not thinking and (split := split_at_lone_tag(text)):
            thinking, text = split
            form = BEFORE_LONE_TAG
        parts: list[Part] = []
        if details := list(self._reasoning_details.values()):
            parts.append(Thinking(text=thinking, replay={"reasoning_details": details}))
        elif thinking:
            parts.append(Thinking(text=thinking, replay={FORM: form}))
        if text:
            parts.append(Text(text=text))
        for call in self._calls:
            arguments = "".join(call.argument_pieces)
            truncated = self.stop == "length" and call is self._calls[-1]
            parts.append(
                parse_call(call.id, call.name, arguments, truncated=truncated, replay=call.replay)
            )
        return Reply(tuple(parts), self.stop, self._usage)

    def _handle_ending(self, choice: Json) -> None:
        if choice.get("error"):
            raise from_payload(choice)
        # A router may say "stop" whatever the provider behind it said.
        native_reason = str(choice.get("native_finish_reason") or "")
        if meaning_of(native_reason) not in ("end", "unknown"):
            self.stop_for(native_reason)
        self.stop_for(choice.get("finish_reason"))

    def _handle_delta(self, delta: Json) -> None:
        if delta.get("refusal"):
            self.stop_for("refusal")
        for name in ("reasoning_content", "reasoning"):
            if thinking := delta.get(name):
                self._thinking_form = name
                self._append("thinking", thinking)
                break  # Some servers send the same in both.
        for fragment in delta.get("reasoning_details") or []:
            self._merge_reasoning_detail(fragment)
        content = delta.get("content") or delta.get("refusal") or ""
        # Mistral sends a list of chunks, with its thinking among them.
        chunks: list[Json] = content if isinstance(content, list) else [{"text": content}]
        for chunk in chunks:
            for thought in chunk.get("thinking") or []:
                self._append("thinking", thought.get("text") or "")
            for kind, text in self._think_tags.feed(chunk.get("text") or ""):
                self._append(kind, text)
        for fragment in delta.get("tool_calls") or []:
            self._merge_call(fragment)

    def _append(self, kind: TextKind, text: str) -> None:
        if not text:
            return
        self._pieces[kind].append(text)
        if self._shown_text is None or self._pieces["thinking"]:
            self.on_delta(kind, clean(text))
            return
        for shown_kind, piece in self._shown_text.feed(text):
            if piece:
                self.on_delta(shown_kind, clean(piece))

    def _merge_reasoning_detail(self, fragment: Json) -> None:
        if any(fragment.get(key) for key in ("text", "summary", "data")):
            self.progress += 1
        identity = (fragment.get("type"), fragment.get("index"))
        detail = self._reasoning_details.setdefault(identity, {})
        for key, value in fragment.items():
            if key in ("text", "summary") and isinstance(value, str):
                detail[key] = detail.get(key, "") + value
            elif value or key not in detail:
                detail[key] = value

    def _merge_call(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        call_id = str(fragment.get("id") or "")
        name = function.get("name") or ""
        call = self._call_for(fragment.get("index"), call_id, name)
        call.id = call.id or call_id
        if extra := fragment.get("extra_content"):  # Where Gemini puts its signature.
            call.replay = {"extra_content": extra}
        if name and not call.name:
            call.name = name
            self.on_delta("call", clean(name))
        arguments = function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        call.argument_pieces.append(arguments)
        if arguments:
            self.on_delta("arguments", clean(arguments))

    def _call_for(self, index: Any, call_id: str, name: str) -> _PartialCall:
        """Returns the call that a fragment belongs to, starting one if need be."""
        call = self._calls_by_index.get(index)
        # Some servers give every call the same index, or none. A name with a new id starts a call.
        if call is None or (name and call_id and call.id and call_id != call.id):
            call = _PartialCall()
            self._calls_by_index[index] = call
            self._calls.append(call)
        return call


def _read_usage(usage: Json) -> Usage:
    input_tokens = usage.get("prompt_tokens") or 0
    input_details = usage.get("prompt_tokens_details") or {}
    output_details = usage.get("completion_tokens_details") or {}
    total_tokens = usage.get("total_tokens") or 0
    # xAI leaves reasoning out of `completion_tokens`, but not out of the total.
    output_tokens = max(usage.get("completion_tokens") or 0, total_tokens - input_tokens)
    cache_read = input_details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
    return Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cache_read or 0,
        cache_write_tokens=input_details.get("cache_write_tokens") or 0,
        reasoning_tokens=output_details.get("reasoning_tokens") or 0,
    )

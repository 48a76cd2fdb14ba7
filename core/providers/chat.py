"""OpenAI's Chat Completions format, as its many servers speak it."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Final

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
from pilothouse.core.protocol.replies import Part, Stop, Text, Thinking, Usage
from pilothouse.core.providers.think_tags import ThinkTags
from pilothouse.core.providers.wire import (
    Decoder,
    Wire,
    dumps,
    parse_call,
    portable_name,
    replayed_arguments,
    with_list,
)

_STOPS: Final[dict[str, Stop]] = {"length": "length", "content_filter": "refusal"}
_LONGEST_CALL_ID: Final = 40
_FILLER: Final = dumps({"role": "assistant", "content": "Noted."})


class ChatWire(Wire):
    path = "/chat/completions"

    def body(self, request: Request) -> bytes:
        fields: Json = {
            "model": self.model.id,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if level := self.thinking:
            effort, name = "none" if level == "off" else level, self.endpoint.preset.effort_field
            fields[name] = {
                "reasoning": {"effort": effort},
                "thinking": {"type": "disabled" if level == "off" else "enabled"},
                "chat_template_kwargs": {"enable_thinking": level != "off"},
            }.get(name, effort)
        if request.tools:
            fields["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool.schema,
                    },
                }
                for tool in request.tools
            ]
        messages = list(self._messages(request))
        if (start := self.endpoint.preset.marks_cache_for) and self.model.id.startswith(start):
            messages[0], messages[-1] = _cache_marked(messages[0]), _cache_marked(messages[-1])
        return with_list(fields, "messages", messages)

    def _messages(self, request: Request) -> Iterator[bytes]:
        yield dumps({"role": "system", "content": request.system})
        strict, after_result = self.endpoint.preset.strict_turns, False
        for message in self.with_pictures(request):
            if strict and after_result and isinstance(message, User):
                yield _FILLER
            if encoded := self.encoded(message):
                yield encoded
                after_result = isinstance(message, ToolResult)

    def encode(self, message: Message) -> list[Json]:
        if isinstance(message, User):
            text, images = self.pictured(message)
            parts: list[Json] = [{"type": "image_url", "image_url": {"url": i.url}} for i in images]
            content = [{"type": "text", "text": text}, *parts] if parts else text
            return [{"role": "user", "content": content}]
        if isinstance(message, ToolResult):
            call_id = self._call_id(message.call_id)
            return [{"role": "tool", "tool_call_id": call_id, "content": self.pictured(message)[0]}]
        return [self._assistant(message)] if message.text.strip() or message.calls else []

    def _assistant(self, message: Assistant) -> Json:
        fields: Json = {"role": "assistant", "content": message.text or None}
        if message.calls:
            fields["tool_calls"] = [
                {
                    "id": self._call_id(call.id),
                    "type": "function",
                    "function": {
                        "name": portable_name(call.name),
                        "arguments": dumps(replayed_arguments(call)).decode(),
                    },
                }
                | (call.replay if self.is_ours(message) else {})
                for call in message.calls
            ]
            if self.endpoint.preset.replays_thinking:
                fields["reasoning_content"] = ""  # It is required even of another model's calls.
        for part in message.parts:
            if isinstance(part, Thinking) and self.is_ours(message):
                fields |= part.replay
                if self.endpoint.preset.replays_thinking:
                    fields["reasoning_content"] = part.text
        return fields

    def _call_id(self, call_id: str) -> str:
        if self.endpoint.preset.strict_turns:
            fits = len(call_id) == 9 and call_id.isalnum()
        else:
            fits = len(call_id) <= _LONGEST_CALL_ID
        return call_id if fits else hashlib.sha256(call_id.encode()).hexdigest()[:9]

    def decoder(self, on_delta: OnDelta) -> Decoder:
        return ChatDecoder(on_delta)


def _cache_marked(encoded: bytes) -> bytes:
    message = json.loads(encoded)
    if isinstance(message["content"], str):
        message["content"] = [{"type": "text", "text": message["content"]}]
    message["content"][0]["cache_control"] = {"type": "ephemeral"}
    return dumps(message)


@dataclass
class _OpenCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    replay: Json = field(default_factory=dict)


class ChatDecoder(Decoder):
    def __init__(self, on_delta: OnDelta) -> None:
        super().__init__(on_delta)
        self._said: dict[str, list[str]] = {"text": [], "thinking": []}
        self._tags = ThinkTags()
        self._details: dict[tuple[Any, Any], Json] = {}
        self._calls: list[_OpenCall] = []
        self._call_at: dict[Any, _OpenCall] = {}
        self._usage: Usage | None = None

    def take(self, event: Json) -> None:
        if usage := event.get("usage") or (event.get("x_groq") or {}).get("usage"):
            self._usage = _usage(usage)
        for choice in (event.get("choices") or [])[:1]:
            self._take_delta(choice.get("delta") or choice.get("message") or {})
            if reason := choice.get("finish_reason"):
                self.stop = _STOPS.get(reason, "end")

    def _take_delta(self, delta: Json) -> None:
        self._say(True, delta.get("reasoning_content") or delta.get("reasoning") or "")
        for detail in delta.get("reasoning_details") or []:
            self._merge_detail(detail)
        content = delta.get("content") or delta.get("refusal") or ""
        pieces: list[Json] = content if isinstance(content, list) else [{"text": content}]
        for piece in pieces:
            for thought in piece.get("thinking") or []:
                self._say(True, thought.get("text") or "")
            for thinking, text in self._tags.feed(piece.get("text") or ""):
                self._say(thinking, text)
        for fragment in delta.get("tool_calls") or []:
            self._merge_call(fragment)

    def _say(self, thinking: bool, text: str) -> None:
        if text:
            self._said["thinking" if thinking else "text"].append(text)
            self.on_delta("thinking" if thinking else "text", clean(text))

    def _merge_detail(self, fragment: Json) -> None:
        detail = self._details.setdefault((fragment.get("type"), fragment.get("index")), {})
        for key, value in fragment.items():
            if key in ("text", "summary") and isinstance(value, str):
                detail[key] = detail.get(key, "") + value
            elif value or key not in detail:
                detail[key] = value

    def _merge_call(self, fragment: Json) -> None:
        function, call_id = fragment.get("function") or {}, str(fragment.get("id") or "")
        call = self._call_at.get(fragment.get("index"))
        # Some servers give every call the same index, or none.
        if call is None or (call_id and call.id and call_id != call.id and function.get("name")):
            call = self._call_at[fragment.get("index")] = _OpenCall()
            self._calls.append(call)
        call.id = call.id or call_id
        if extra := fragment.get("extra_content"):  # Where Gemini puts its signature.
            call.replay = {"extra_content": extra}
        if not call.name and function.get("name"):
            call.name = function["name"]
            self.on_delta("call", clean(call.name))
        arguments = function.get("arguments") or ""
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))

    def reply(self) -> Reply:
        self._say(*self._tags.rest())
        parts: list[Part] = []
        if self._said["thinking"] or self._details:
            replay = {"reasoning_details": list(self._details.values())} if self._details else {}
            parts.append(Thinking(text=clean("".join(self._said["thinking"])), replay=replay))
        if self._said["text"]:
            parts.append(Text(text=clean("".join(self._said["text"]))))
        for call in self._calls:
            cut = self.stop == "length" and call is self._calls[-1]
            parsed = parse_call(call.id, call.name, "".join(call.arguments), cut=cut)
            parts.append(parsed.model_copy(update={"replay": call.replay}))
        return Reply(tuple(parts), self.stop or "end", self._usage)


def _usage(usage: Json) -> Usage:
    sent, sent_parts = usage.get("prompt_tokens") or 0, usage.get("prompt_tokens_details") or {}
    # xAI leaves reasoning out of `completion_tokens`, but not out of the total.
    received = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - sent)
    cached = sent_parts.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
    return Usage(
        input_tokens=sent,
        output_tokens=received,
        cache_read_tokens=cached or 0,
        cache_write_tokens=sent_parts.get("cache_write_tokens") or 0,
        reasoning_tokens=(usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
        or 0,
    )

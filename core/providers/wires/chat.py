"""OpenAI's Chat Completions format, as its many servers speak it.

Where servers want different requests, the difference is a field of their `Preset`.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Final, assert_never

from pilothouse.core.messages.types import (
    Assistant,
    Json,
    Message,
    OnDelta,
    Request,
    ToolResult,
    ToolSpec,
    User,
)
from pilothouse.core.protocol.replies import Thinking, ToolCall
from pilothouse.core.providers.decoders.base import Decoder
from pilothouse.core.providers.decoders.chat import ChatDecoder
from pilothouse.core.providers.decoders.think_tags import BEFORE_LONE_TAG, FORM, IN_TAGS, in_tags
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.profiles.profile import ModelProfile
from pilothouse.core.providers.wires.base import (
    Adaptation,
    Wire,
    dumps,
    dumps_with_list,
    portable_arguments,
    portable_name,
)
from pilothouse.core.settings.presets import EffortField

_MAX_CALL_ID_LENGTH: Final = 40
_STRICT_CALL_ID_LENGTH: Final = 9
_REFUSED_THINKING_FIELD: Final = r"reasoning_content|(?i:messages?)\b.*\b(reasoning|thinking)\b"
_FILLER_REPLY: Final = dumps({"role": "assistant", "content": "Noted."})
"""Goes between a tool's message and a user's, for servers that refuse the two in a row."""


class ChatWire(Wire):
    """Writes requests in the Chat Completions format."""

    path = "/chat/completions"
    _expects_lone_tag = False
    _refuses_own_thinking = False
    _has_echoed_thinking = False

    def body(self, request: Request) -> bytes:
        preset = self.endpoint.preset
        fields: Json = {
            "model": self.model.id,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if cap := self.output_cap(request):
            fields[self.profile.cap_field] = cap
        if level := self.level_in(request):
            fields |= _thinking_fields(preset.effort_field, self.profile, level)
        if request.tools:
            fields["tools"] = [_encode_tool(tool) for tool in request.tools]
            if preset.asks_to_stream_calls:
                fields["tool_stream"] = True
        self._expects_lone_tag = self._last_thinking_form(request) == BEFORE_LONE_TAG
        messages = list(self._messages(request))
        if preset.marks_cache_for and self.model.id.startswith(preset.marks_cache_for):
            messages[0] = _with_cache_mark(messages[0])
            messages[-1] = _with_cache_mark(messages[-1])
        return dumps_with_list(fields, "messages", messages)

    def encode(self, message: Message) -> list[Json]:
        match message:
            case User():
                return [self._encode_user(message)]
            case ToolResult():
                text, _ = self.text_and_images(message)
                call_id = self._call_id(message.call_id)
                return [{"role": "tool", "tool_call_id": call_id, "content": text}]
            case Assistant():
                return [] if message.is_empty else [self._encode_assistant(message)]
            case _:
                assert_never(message)

    def decoder(self, on_delta: OnDelta) -> Decoder:
        return ChatDecoder(on_delta, expects_lone_tag=self._expects_lone_tag)

    def adapt(self, error: ProviderError, request: Request) -> Adaptation | None:
        if self._has_echoed_thinking and re.search(_REFUSED_THINKING_FIELD, error.message):
            self._has_echoed_thinking = False
            self._refuses_own_thinking = True
            self._serialised.clear()
            return Adaptation("does not take its reasoning back, so that is left out.")
        return super().adapt(error, request)

    def _last_thinking_form(self, request: Request) -> str | None:
        for message in reversed(request.messages):
            if isinstance(message, Assistant) and self.is_from_this_model(message):
                first = message.parts[0] if message.parts else None
                return first.replay.get(FORM) if isinstance(first, Thinking) else None
        return None

    def _messages(self, request: Request) -> Iterator[bytes]:
        yield dumps({"role": "system", "content": request.system})
        strict_turns = self.endpoint.preset.strict_turns
        follows_result = False
        for message in self.with_image_messages(request.messages):
            if strict_turns and follows_result and isinstance(message, User):
                yield _FILLER_REPLY
            if serialised := self.serialise(message):
                yield serialised
                follows_result = isinstance(message, ToolResult)

    def _encode_user(self, message: User) -> Json:
        text, images = self.text_and_images(message)
        if not images:
            return {"role": "user", "content": text}
        image_parts = [{"type": "image_url", "image_url": {"url": image.url}} for image in images]
        return {"role": "user", "content": [{"type": "text", "text": text}, *image_parts]}

    def _encode_assistant(self, message: Assistant) -> Json:
        replays = self.is_from_this_model(message)
        wants_reasoning = self.endpoint.preset.replays_thinking
        fields: Json = {"role": "assistant", "content": message.text or None}
        if calls := message.calls:
            fields["tool_calls"] = [self._encode_call(call, replays=replays) for call in calls]
            if wants_reasoning:
                fields["reasoning_content"] = ""  # It is required even of another model's calls.
        for part in message.parts:
            if replays and isinstance(part, Thinking):
                fields |= {key: value for key, value in part.replay.items() if key != FORM}
                if wants_reasoning:
                    fields["reasoning_content"] = part.text
                else:
                    fields |= self._echoed_thinking(part, message)
        return fields

    def _echoed_thinking(self, thinking: Thinking, message: Assistant) -> Json:
        """Returns the fields that give a local server its reasoning back, in the form it used.

        Servers differ in the field that they read, and pass over or refuse the other.
        """
        preset = self.endpoint.preset
        form = thinking.replay.get(FORM)
        is_wanted = preset.local and preset.replays_thinking is None
        makes_calls = message.calls or message.text.endswith("</tool_call>")
        if not (form and is_wanted and makes_calls) or self._refuses_own_thinking:
            return {}
        if form in (IN_TAGS, BEFORE_LONE_TAG):
            return {"content": in_tags(thinking.text, message.text)}
        self._has_echoed_thinking = True
        return {form: thinking.text}

    def _encode_call(self, call: ToolCall, *, replays: bool) -> Json:
        arguments = dumps(portable_arguments(call)).decode()
        fields: Json = {
            "id": self._call_id(call.id),
            "type": "function",
            "function": {"name": portable_name(call.name), "arguments": arguments},
        }
        if replays:
            fields |= call.replay
        return fields

    def _call_id(self, call_id: str) -> str:
        """Returns the id itself if this server accepts it, or else a hash of it."""
        if self.endpoint.preset.strict_turns:
            accepted = len(call_id) == _STRICT_CALL_ID_LENGTH and call_id.isalnum()
        else:
            accepted = len(call_id) <= _MAX_CALL_ID_LENGTH
        if accepted:
            return call_id
        return hashlib.sha256(call_id.encode()).hexdigest()[:_STRICT_CALL_ID_LENGTH]


def _thinking_fields(effort_field: EffortField, profile: ModelProfile, level: str) -> Json:
    """Returns a thinking level in the shape that the server takes."""
    enabled = level != "off"
    has_efforts = profile.thinking != "switch"
    effort = level if enabled else "none"
    if profile.thinking == "budget" and level == "max":
        effort = "high"  # The most that a router is sure to turn into a budget.
    match effort_field:
        case "reasoning_effort":
            return {"reasoning_effort": effort} if has_efforts or not enabled else {}
        case "reasoning":
            return {"reasoning": {"effort": effort}}
        case "thinking":
            if profile.takes_effort_alone:
                return {"reasoning_effort": effort}
            fields: Json = {"thinking": {"type": "enabled" if enabled else "disabled"}}
            if enabled and has_efforts:
                fields["reasoning_effort"] = effort
            return fields
        case "enable_thinking":
            if enabled and profile.thinking == "effort":
                return {"enable_thinking": True, "reasoning_effort": effort}
            return {"enable_thinking": enabled}
        case "chat_template_kwargs":
            return {"chat_template_kwargs": {"enable_thinking": enabled}}
        case _:
            assert_never(effort_field)


def _encode_tool(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def _with_cache_mark(serialised: bytes) -> bytes:
    message = json.loads(serialised)
    if isinstance(message["content"], str):
        message["content"] = [{"type": "text", "text": message["content"]}]
    message["content"][0]["cache_control"] = {"type": "ephemeral"}
    return dumps(message)

"""OpenAI's Responses format, used without any state on the server.

Every request carries the whole history. Reasoning comes encrypted, and goes back as it came.
"""

import secrets
from typing import assert_never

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
from pilothouse.core.protocol.replies import Part, Text, Thinking, ToolCall
from pilothouse.core.providers.decoders.base import Decoder
from pilothouse.core.providers.decoders.responses import ResponsesDecoder
from pilothouse.core.providers.endpoint import Endpoint, ModelName
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.wires.base import (
    Adaptation,
    Image,
    Wire,
    dumps,
    dumps_with_list,
    portable_arguments,
    portable_id,
    portable_name,
)


class ResponsesWire(Wire):
    """Writes requests in the Responses format."""

    path = "/responses"

    def __init__(self, endpoint: Endpoint, model: ModelName) -> None:
        super().__init__(endpoint, model)
        self._cache_key = secrets.token_hex(12)
        self._replays_reasoning = True
        self._asks_for_summary = True

    def body(self, request: Request) -> bytes:
        fields: Json = {
            "model": self.model.id,
            "instructions": request.system,
            "stream": True,
            "store": False,
            "prompt_cache_key": self._cache_key,
        }
        if cap := self.output_cap(request):
            fields["max_output_tokens"] = cap
        if self._replays_reasoning and self.profile.thinking != "none":
            fields["include"] = ["reasoning.encrypted_content"]
        if level := self.level_in(request):
            fields["reasoning"] = self._reasoning_options(level)
        if request.tools:
            fields["tools"] = [_encode_tool(tool) for tool in request.tools]
        return dumps_with_list(fields, "input", map(self.serialise, request.messages))

    def encode(self, message: Message) -> list[Json]:
        match message:
            case User():
                content = _input_content(*self.text_and_images(message))
                return [{"type": "message", "role": "user", "content": content}]
            case ToolResult():
                text, images = self.text_and_images(message)
                output = _input_content(text, images) if images else text
                call_id = portable_id(message.call_id)
                return [{"type": "function_call_output", "call_id": call_id, "output": output}]
            case Assistant():
                return self._assistant_items(message)
            case _:
                assert_never(message)

    def adapt(self, error: ProviderError, request: Request) -> Adaptation | None:
        complaint = error.message.lower()
        refuses_reasoning = "encrypted" in complaint or "of type 'reasoning'" in complaint
        if self._replays_reasoning and refuses_reasoning:
            self._replays_reasoning = False
            self._serialised.clear()
            return Adaptation()
        if self._asks_for_summary and self.thinking_level and "summar" in complaint:
            self._asks_for_summary = False
            return Adaptation()
        return super().adapt(error, request)

    def decoder(self, on_delta: OnDelta) -> Decoder:
        return ResponsesDecoder(on_delta)

    def _reasoning_options(self, level: str) -> Json:
        if level == "off":
            return {"effort": "none"}
        if self._asks_for_summary:
            return {"effort": level, "summary": "auto"}
        return {"effort": level}

    def _assistant_items(self, message: Assistant) -> list[Json]:
        # An id ties an item to the reasoning before it, so they are sent together or not at all.
        has_all_reasoning = all(part.replay for part in message.parts if isinstance(part, Thinking))
        replays = self._replays_reasoning and self.is_from_this_model(message) and has_all_reasoning
        items: list[Json] = []
        for part in message.parts:
            if item := _encode_part(part, part.replay if replays else {}):
                items.append(item)
        # The server refuses reasoning that nothing follows.
        while items and items[-1]["type"] == "reasoning":
            items.pop()
        return items


def _encode_tool(tool: ToolSpec) -> Json:
    return {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.schema,
        "strict": False,
    }


def _input_content(text: str, images: list[Image]) -> list[Json]:
    content: list[Json] = [{"type": "input_text", "text": text}]
    for image in images:
        content.append({"type": "input_image", "image_url": image.url, "detail": "auto"})
    return content


def _encode_part(part: Part, replay: Json) -> Json | None:
    match part:
        case ToolCall():
            return {
                "type": "function_call",
                "call_id": portable_id(part.id),
                "name": portable_name(part.name),
                "arguments": dumps(portable_arguments(part)).decode(),
                **replay,
            }
        case Thinking():
            return replay or None
        case Text():
            return _encode_text(part.text, replay) if part.text.strip() else None
        case _:
            assert_never(part)


def _encode_text(text: str, replay: Json) -> Json:
    item: Json = {"type": "message", "role": "assistant", "content": text}
    if "id" in replay:  # With its id, it must have the shape in which the server sent it.
        item["status"] = "completed"
        item["content"] = [{"type": "output_text", "text": text, "annotations": []}]
    return item | replay

"""Google's Gemini format."""

from collections.abc import Iterator
from typing import Final, assert_never
from urllib.parse import quote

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
from pilothouse.core.providers.decoders.gemini import SIGNATURE, GeminiDecoder
from pilothouse.core.providers.endpoint import Endpoint, ModelName
from pilothouse.core.providers.wires.base import (
    Wire,
    dumps_with_list,
    portable_arguments,
    portable_id,
    portable_name,
)

# Gemini 2 takes a number of thinking tokens, and later models take a level.
_THINKING_BUDGETS: Final = {"off": 0, "minimal": 512, "low": 2048, "medium": 8192}
_MAX_THINKING_BUDGET: Final = 24_576
_NEAREST_LEVELS: Final = {"off": "minimal", "max": "high"}
"""For the levels that the format has no word for."""
_PLACEHOLDER_SIGNATURE: Final = "skip_thought_signature_validator"
"""The first call of a reply must be signed. This stands in when another model made the call."""


class GeminiWire(Wire):
    """Writes requests in the Gemini format."""

    def __init__(self, endpoint: Endpoint, model: ModelName) -> None:
        super().__init__(endpoint, model)
        self.path = f"{model_path(model.id)}:streamGenerateContent?alt=sse"

    def body(self, request: Request) -> bytes:
        fields: Json = {"systemInstruction": {"parts": [{"text": request.system}]}}
        if request.tools:
            declarations = [_encode_tool(tool) for tool in request.tools]
            fields["tools"] = [{"functionDeclarations": declarations}]
        if config := self._generation_config(request):
            fields["generationConfig"] = config
        return dumps_with_list(fields, "contents", self._contents(request))

    def encode(self, message: Message) -> list[Json]:
        match message:
            case User():
                return self._user_parts(message)
            case ToolResult():
                return [self._result_part(message)]
            case Assistant():
                return [] if message.is_empty else self._assistant_parts(message)
            case _:
                assert_never(message)

    def decoder(self, on_delta: OnDelta) -> Decoder:
        return GeminiDecoder(on_delta)

    def _generation_config(self, request: Request) -> Json:
        config: Json = {}
        if cap := self.output_cap(request):
            config["maxOutputTokens"] = cap
        if level := self.level_in(request):
            config["thinkingConfig"] = self._thinking_config(level)
        return config

    def _thinking_config(self, level: str) -> Json:
        config: Json = {}
        if self.profile.thinking == "budget":
            config["thinkingBudget"] = _THINKING_BUDGETS.get(level, _MAX_THINKING_BUDGET)
        else:
            config["thinkingLevel"] = _NEAREST_LEVELS.get(level, level).upper()
        config["includeThoughts"] = level != "off"
        return config

    def _contents(self, request: Request) -> Iterator[bytes]:
        messages = self.with_image_messages(request.messages)
        for is_assistant, parts in self.group_by_role(messages):
            role = b"model" if is_assistant else b"user"
            yield b'{"role":"%s","parts":[%s]}' % (role, parts)

    def _user_parts(self, message: User) -> list[Json]:
        text, images = self.text_and_images(message)
        parts: list[Json] = [{"text": text}]
        for image in images:
            parts.append({"inlineData": {"mimeType": image.media_type, "data": image.data}})
        return parts

    def _result_part(self, result: ToolResult) -> Json:
        text, _ = self.text_and_images(result)
        return {
            "functionResponse": {
                "id": portable_id(result.call_id),
                "name": portable_name(result.name),
                "response": {"output" if result.ok else "error": text},
            }
        }

    def _assistant_parts(self, message: Assistant) -> list[Json]:
        replays = self.is_from_this_model(message)
        parts: list[Json] = []
        for part in message.parts:
            signature = part.replay.get(SIGNATURE) if replays else None
            if not signature and isinstance(part, ToolCall) and part is message.calls[0]:
                signature = _PLACEHOLDER_SIGNATURE
            if signature:
                parts.append(_encode_part(part) | {SIGNATURE: signature})
            elif isinstance(part, ToolCall) or (isinstance(part, Text) and part.text.strip()):
                parts.append(_encode_part(part))
        return parts


def model_path(model_id: str) -> str:
    """Returns the path that names a model. A method follows it, after a colon."""
    return "/models/" + quote(model_id.removeprefix("models/"), safe="/@")


def _encode_tool(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema}


def _encode_part(part: Part) -> Json:
    match part:
        case Text():
            return {"text": part.text}
        case Thinking():
            return {"text": part.text, "thought": True}
        case ToolCall():
            return {
                "functionCall": {
                    "id": portable_id(part.id),
                    "name": portable_name(part.name),
                    "args": portable_arguments(part),
                }
            }
        case _:
            assert_never(part)

"""Anthropic's Messages format."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar, Final, assert_never
from urllib.parse import quote
from weakref import WeakSet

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
from pilothouse.core.providers.decoders.anthropic import AnthropicDecoder
from pilothouse.core.providers.decoders.base import Decoder
from pilothouse.core.providers.endpoint import Endpoint, ModelName
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.wires.base import (
    Adaptation,
    Wire,
    dumps,
    dumps_with_list,
    portable_arguments,
    portable_id,
    portable_name,
)
from pilothouse.core.settings.presets import Preset

_DEFAULT_MAX_TOKENS: Final = 32_000
"""For a model whose cap is unknown. The format requires one."""
_THINKING_BUDGETS: Final = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384}
_MIN_THINKING_BUDGET: Final = 1024
_MAX_THINKING_SHARE: Final = 0.75
"""How much of a reply's tokens may go to thinking."""
_OPTIONAL_FIELDS: Final = ("eager_input_streaming", "display")
"""Other servers that speak this format may not know these."""
_THINKING_BLOCK_STARTS: Final = (b'{"type":"thinking"', b'{"type":"redacted_thinking"')
_CACHE_CONTROL: Final = {"type": "ephemeral"}
_VERTEX_VERSION: Final = "vertex-2023-10-16"
"""Vertex's name for the version in our header. The SDK sends a later one in both places."""


class AnthropicWire(Wire):
    """Writes requests in the Messages format."""

    headers: ClassVar[Mapping[str, str]] = {"anthropic-version": "2023-06-01"}
    requires_cap = True

    def __init__(self, endpoint: Endpoint, model: ModelName) -> None:
        super().__init__(endpoint, model)
        self.path, self._model_fields = address_model(endpoint.preset, model.id, streams=True)
        self._refused_fields: set[str] = set()
        self._stale_thinking: WeakSet[Message] = WeakSet()
        """Messages whose signatures the server does not accept any more."""

    def output_cap(self, request: Request) -> int:
        return min(self.profile.max_output or _DEFAULT_MAX_TOKENS, request.reply_room)

    def body(self, request: Request) -> bytes:
        max_tokens = self.output_cap(request)
        fields: Json = {
            **self._model_fields,
            "stream": True,
            "max_tokens": max_tokens,
            "system": [{"type": "text", "text": request.system, "cache_control": _CACHE_CONTROL}],
        }
        if not self.endpoint.preset.marks_last_block:
            # At the top level the cache mark follows the history without altering it.
            fields["cache_control"] = _CACHE_CONTROL
        if request.tools:
            fields["tools"] = [self._encode_tool(tool) for tool in request.tools]
        fields |= self._thinking_fields(request, max_tokens)
        return dumps_with_list(fields, "messages", self._messages(request))

    def encode(self, message: Message) -> list[Json]:
        match message:
            case User():
                return self._content_blocks(message)
            case ToolResult():
                return [self._result_block(message)]
            case Assistant():
                return self._assistant_blocks(message)
            case _:
                assert_never(message)

    def adapt(self, error: ProviderError, request: Request) -> Adaptation | None:
        for name in _OPTIONAL_FIELDS:
            if name in error.message and name not in self._refused_fields:
                self._refused_fields.add(name)
                return Adaptation()
        # The newest models tie a signature to all that came before it, which compaction changes.
        if "bound to a different conversation" in error.message:
            if all(message in self._stale_thinking for message in request.messages):
                return None
            self._stale_thinking.update(request.messages)
            self._serialised.clear()
            return Adaptation()
        return super().adapt(error, request)

    def decoder(self, on_delta: OnDelta) -> Decoder:
        return AnthropicDecoder(on_delta)

    def _encode_tool(self, tool: ToolSpec) -> Json:
        fields: Json = {
            "name": tool.name,
            "description": tool.description,
            "input_schema": tool.schema,
        }
        # Otherwise the server holds each argument back until it is whole, which can take minutes.
        if "eager_input_streaming" not in self._refused_fields:
            fields["eager_input_streaming"] = True
        return fields

    def _thinking_fields(self, request: Request, max_tokens: int) -> Json:
        level = self.level_in(request)
        if level is None:
            return {}
        if level == "off":
            return {"thinking": {"type": self.profile.off_type}}
        if self.profile.thinking in ("budget", "switch"):
            return self._budget_fields(request, level, max_tokens)
        thinking = {"type": "adaptive"}
        if "display" not in self._refused_fields:
            thinking["display"] = "summarized"  # The newer models show nothing by default.
        effort = "low" if level == "minimal" else level
        return {"thinking": thinking, "output_config": {"effort": effort}}

    def _budget_fields(self, request: Request, level: str, max_tokens: int) -> Json:
        wanted = _THINKING_BUDGETS.get(level, max_tokens)
        budget = min(wanted, int(max_tokens * _MAX_THINKING_SHARE))
        if budget < _MIN_THINKING_BUDGET or self._calls_began_without_thinking(request):
            return {}
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}

    def _calls_began_without_thinking(self, request: Request) -> bool:
        """Whether the current run of calls lacks this model's thinking at its start.

        The server refuses a thinking budget in such a run.
        """
        first_of_run = None
        for message in reversed(request.messages):
            if isinstance(message, Assistant):
                if not message.calls:
                    break
                first_of_run = message
        if first_of_run is None:
            return False
        return not self.serialise(first_of_run).startswith(_THINKING_BLOCK_STARTS)

    def _messages(self, request: Request) -> Iterator[bytes]:
        groups = list(self.group_by_role(request.messages))
        if self.endpoint.preset.marks_last_block and groups:
            is_assistant, blocks = groups[-1]
            mark = b',"cache_control":%s}' % dumps(_CACHE_CONTROL)
            groups[-1] = is_assistant, blocks.removesuffix(b"}") + mark
        for is_assistant, blocks in groups:
            role = b"assistant" if is_assistant else b"user"
            yield b'{"role":"%s","content":[%s]}' % (role, blocks)

    def _content_blocks(self, message: User | ToolResult) -> list[Json]:
        text, images = self.text_and_images(message)
        blocks: list[Json] = []
        if text.strip():
            blocks.append({"type": "text", "text": text})
        for image in images:
            source = {"type": "base64", "media_type": image.media_type, "data": image.data}
            blocks.append({"type": "image", "source": source})
        return blocks

    def _result_block(self, result: ToolResult) -> Json:
        if result.images and not result.ok:
            # The server takes only text in a result that is marked as an error.
            result = replace(result, ok=True, text=f"[The call failed.]\n{result.text}")
        return {
            "type": "tool_result",
            "tool_use_id": portable_id(result.call_id),
            "content": self._content_blocks(result) if result.images else result.text,
            "is_error": not result.ok,
        }

    def _assistant_blocks(self, message: Assistant) -> list[Json]:
        if message.is_empty:
            return []
        replays_thinking = self.is_from_this_model(message) and message not in self._stale_thinking
        blocks = (_encode_part(part, replays_thinking=replays_thinking) for part in message.parts)
        return [block for block in blocks if block]


def address_model(preset: Preset, model_id: str, *, streams: bool) -> tuple[str, Json]:
    """Returns the path and the fields of the body that together name the model."""
    if not preset.model_in_path:
        return "/messages", {"model": model_id}
    method = "streamRawPredict" if streams else "rawPredict"
    return f"/models/{quote(model_id, safe='@')}:{method}", {"anthropic_version": _VERTEX_VERSION}


def _encode_part(part: Part, *, replays_thinking: bool) -> Json | None:
    match part:
        case Text():
            return {"type": "text", "text": part.text} if part.text.strip() else None
        case ToolCall():
            return {
                "type": "tool_use",
                "id": portable_id(part.id),
                "name": portable_name(part.name),
                "input": portable_arguments(part),
            }
        case Thinking():
            return _encode_thinking(part) if replays_thinking else None
        case _:
            assert_never(part)


def _encode_thinking(thinking: Thinking) -> Json | None:
    if data := thinking.replay.get("data"):
        return {"type": "redacted_thinking", "data": data}
    if signature := thinking.replay.get("signature"):
        return {"type": "thinking", "thinking": thinking.text, "signature": signature}
    return None

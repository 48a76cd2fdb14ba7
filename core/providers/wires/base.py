"""What all wire formats share in writing a request. `decoders` read the response.

- Each message is serialised once and cached by identity, so a step costs no more JSON work in a
  long history than in a short one. A request's body is joined from those cached bytes.
- Whatever changes how a message is written must clear that cache.
- A history may come from any provider. Ids and names are made acceptable to this one, and
  signatures (`replay`) go back only to the model that made them.
- When a server refuses some feature, `adapt` turns it off for the rest of the session. It must
  return None once nothing is left to change, or the request would be sent again for ever.
"""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar, Final, NamedTuple
from weakref import WeakKeyDictionary

from pilothouse.core.messages.types import (
    Assistant,
    Json,
    Message,
    OnDelta,
    Request,
    ToolResult,
    User,
)
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.providers.decoders.base import Decoder
from pilothouse.core.providers.endpoint import Endpoint, ModelName
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.profiles import corrections
from pilothouse.core.providers.profiles.families import family_profile
from pilothouse.core.providers.profiles.profile import ModelProfile

_MAX_TOOL_NAME_LENGTH: Final = 64


class Image(NamedTuple):
    """An image that is ready to send, with its data in base64."""

    media_type: str
    data: str

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


class Adaptation(NamedTuple):
    """A change in how requests are written, after which a refused one is worth sending again."""

    notice: str = ""
    """What the user should know, if anything. It follows the model's name."""


class Wire(ABC):
    """One provider's format, for one model: writes its requests and makes its decoders."""

    path = ""
    """Where requests go, below the endpoint's base URL."""
    headers: ClassVar[Mapping[str, str]] = {}
    """What the format needs in each request. The endpoint adds the key."""
    requires_cap = False
    """Whether a request must say how long the reply may be."""

    def __init__(self, endpoint: Endpoint, model: ModelName) -> None:
        self.endpoint = endpoint
        self.model = model
        self.profile = family_profile(model.id, is_hosted=not endpoint.preset.local)
        self.thinking_level = self.profile.level_for(model.thinking)
        """The level that is sent. None leaves it to the server."""
        self._has_stopped_thinking = False
        self._image_messages: WeakKeyDictionary[ToolResult, User] = WeakKeyDictionary()
        self._serialised: WeakKeyDictionary[Message, bytes] = WeakKeyDictionary()

    @abstractmethod
    def encode(self, message: Message) -> list[Json]:
        """Returns the JSON objects that stand for a message. None at all leaves it out."""

    @abstractmethod
    def body(self, request: Request) -> bytes: ...

    @abstractmethod
    def decoder(self, on_delta: OnDelta) -> Decoder: ...

    def use_profile(self, profile: ModelProfile) -> None:
        self.profile = profile
        self.thinking_level = profile.level_for(self.model.thinking)

    def level_in(self, request: Request) -> str | None:
        """Returns the thinking level for this request."""
        if request.thinks_briefly:
            return self.profile.brief_level(self.thinking_level)
        return self.thinking_level

    def output_cap(self, request: Request) -> int | None:
        """Returns the most tokens to ask for. Left unsaid, some servers stop after very few."""
        cap = self.profile.max_output
        return min(cap, request.reply_room) if cap and self.profile.names_cap else None

    def adapt(self, error: ProviderError, request: Request) -> Adaptation | None:
        """Changes how requests are written to get round `error`. None if that cannot help."""
        if adaptation := self._correct_cap(error, request) or self._correct_level(error, request):
            return adaptation
        if not self._has_stopped_thinking and corrections.asks_for_no_thinking(error.message):
            self._has_stopped_thinking = True
            self.thinking_level = "off"
            return Adaptation(
                "cannot think and call tools in this server's format, so thinking is off. "
                "The Responses format allows both."
            )
        if (level := self.level_in(request)) and corrections.refuses_thinking(error.message):
            self.thinking_level = None
            return Adaptation(f"does not take the thinking level {level}, so it uses its own.")
        return None

    def _correct_cap(self, error: ProviderError, request: Request) -> Adaptation | None:
        cap = self.output_cap(request)
        if cap is None:
            return None
        if not self.requires_cap and corrections.cap_exceeds_allowance(error.message, cap):
            self.profile = replace(self.profile, max_output=None)
            return Adaptation(
                "has too few tokens a minute on this plan for its longest replies, so the server "
                "chooses their length. Set max_output for the model to choose it yourself."
            )
        if affordable := corrections.affordable_cap(error.message, cap):
            self.profile = replace(self.profile, max_output=affordable)
            return Adaptation(
                f"has too little credit for its longest replies, so they end at {affordable:,} "
                "tokens. For longer ones, add credit and start again with --continue."
            )
        if error.kind != "bad_request":
            return None
        lowered = corrections.with_lower_cap(self.profile, error.message, cap)
        if lowered is None or (self.requires_cap and lowered.max_output is None):
            return None
        self.profile = lowered
        return Adaptation()

    def _correct_level(self, error: ProviderError, request: Request) -> Adaptation | None:
        level = self.level_in(request)
        if level is None or error.kind != "bad_request":
            return None
        corrected = corrections.with_named_levels(self.profile, error.message, level)
        if corrected is None:
            return None
        self.use_profile(corrected)
        return Adaptation(level_notice(level, self.level_in(request)))

    def serialise(self, message: Message) -> bytes:
        """Returns the message's JSON objects, joined by commas."""
        serialised = self._serialised.get(message)
        if serialised is None:
            serialised = b",".join(map(dumps, self.encode(message)))
            self._serialised[message] = serialised
        return serialised

    def group_by_role(self, messages: Iterable[Message]) -> Iterator[tuple[bool, bytes]]:
        """Joins neighbours of one role, because all of a batch's results belong in one message.

        Yields whether the role is the assistant's, and the group's objects joined by commas.
        """
        non_empty = filter(self.serialise, messages)
        for is_assistant, group in groupby(non_empty, lambda item: isinstance(item, Assistant)):
            yield is_assistant, b",".join(map(self.serialise, group))

    def with_image_messages(self, messages: Iterable[Message]) -> Iterator[Message]:
        """Adds a user message after a batch for each result with an image, which it cannot hold."""
        after_batch: list[User] = []
        for message in messages:
            if not isinstance(message, ToolResult):
                yield from after_batch
                after_batch.clear()
            elif message.images:
                image_message = User(f"The image from {message.name}:", message.images)
                after_batch.append(self._image_messages.setdefault(message, image_message))
            yield message
        yield from after_batch

    def is_from_this_model(self, message: Assistant) -> bool:
        return message.model == str(self.model)

    def text_and_images(self, message: User | ToolResult) -> tuple[str, list[Image]]:
        """Returns the images that can be sent, and the text with a note if any cannot."""
        images = []
        for path in message.images:
            with suppress(OSError):
                images.append(_load_image(Path(path)))
        if len(images) < len(message.images):
            return f"{message.text}\n{prompt('notes/image_unseen')}", images
        return message.text, images


def level_notice(wanted: str, used: str | None) -> str:
    """Returns what follows a model's name when it cannot think at the level that was asked for."""
    if used is None:
        return f"has no thinking levels, so {wanted} is left out."
    if wanted == "off":
        return f"cannot stop thinking, so it uses its lowest level, {used}."
    return f"has no thinking level {wanted}, so it uses {used}."


def dumps(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")


def dumps_with_list(fields: Json, name: str, items: Iterable[bytes]) -> bytes:
    """Serialises `fields` plus one list whose items are JSON already. Empty items are skipped."""
    unclosed_object = dumps(fields).removesuffix(b"}")
    return b'%s,"%s":[%s]}' % (unclosed_object, name.encode(), b",".join(filter(None, items)))


def portable_arguments(call: ToolCall) -> Json:
    """Returns a call's arguments, or none if they were broken, which would fail the request."""
    return call.arguments if isinstance(call.arguments, dict) else {}


def portable_id(call_id: str) -> str:
    """Returns an id that every provider accepts, and always the same for the same call."""
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", call_id):
        return call_id
    return f"call_{hashlib.sha256(call_id.encode()).hexdigest()[:24]}"


def portable_name(name: str) -> str:
    """Returns a tool name that every provider accepts. The model may have made the name up."""
    return re.sub(r"^(?=[\d-])|[^A-Za-z0-9_-]", "_", name)[:_MAX_TOOL_NAME_LENGTH]


def _load_image(path: Path) -> Image:
    media_type = f"image/{path.suffix.removeprefix('.')}"
    return Image(media_type, b64encode(path.read_bytes()).decode())

"""What every wire format provides, and the pieces that they share."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, NamedTuple
from weakref import WeakKeyDictionary

from pilothouse.core.base.lenient_json import whole_value
from pilothouse.core.base.text import clean, clean_json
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
from pilothouse.core.protocol.replies import Fault, Stop, ToolCall
from pilothouse.core.providers.endpoint import Endpoint, ModelName
from pilothouse.core.providers.failures import ProviderError, from_payload
from pilothouse.core.providers.sse import EventSplitter

_NO_THINKING: Final = re.compile(
    r"(?i)(?=.*(thinking|reasoning|effort|budget))(?=.*(support|invalid|unknown|not permitted))"
)
_NO_IMAGES: Final = re.compile(r"image|vision|multimodal|content must be a string", re.IGNORECASE)


class Image(NamedTuple):
    media_type: str
    data: str

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


class Decoder(ABC):
    """Folds one response's bytes into a reply, reporting text as it arrives."""

    def __init__(self, on_delta: OnDelta) -> None:
        self.on_delta = on_delta
        self.stop: Stop | None = None
        self.fault: Fault | None = None
        self.closed = False
        """The stream's last event has arrived."""
        self._splitter = EventSplitter()
        self._understood = False

    def feed(self, chunk: bytes) -> None:
        for data in self._splitter.feed(chunk):
            self._take_data(data)

    def end(self) -> Reply:
        data = ""
        for data in self._splitter.end():
            self._take_data(data, may_be_cut=True)
        if not self._understood and data.lstrip().startswith("<"):
            raise ProviderError("not_found", "the server sent a web page, not a model's reply")
        if self.stop is None and not self.closed:
            raise ProviderError("network", "the reply was cut off")
        return self.reply()

    def _take_data(self, data: str, *, may_be_cut: bool = False) -> None:
        if data.strip() == "[DONE]":
            self.closed = True
        elif data.strip():
            try:
                self._take_event(json.loads(data))
            except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
                # Passing over a garbled event could drop part of a call's arguments.
                if not may_be_cut:
                    raise ProviderError("network", f"unreadable event: {data[:120]}") from error

    def _take_event(self, event: Json) -> None:
        self._understood = True
        self.take(event)
        if event.get("error"):
            raise from_payload(event)

    @abstractmethod
    def take(self, event: Json) -> None: ...

    @abstractmethod
    def reply(self) -> Reply:
        """All that has arrived so far."""


class Wire(ABC):
    path = ""

    def __init__(self, endpoint: Endpoint, model: ModelName) -> None:
        self.endpoint, self.model = endpoint, model
        self.thinking, self._takes_images = model.thinking, True
        self._pictures: WeakKeyDictionary[ToolResult, User] = WeakKeyDictionary()
        self._encoded: WeakKeyDictionary[Message, bytes] = WeakKeyDictionary()

    def encoded(self, message: Message) -> bytes:
        """The message's JSON objects, joined by commas. Each is serialised once."""
        if (known := self._encoded.get(message)) is None:
            known = self._encoded[message] = b",".join(map(dumps, self.encode(message)))
        return known

    def adapt(self, error: ProviderError, request: Request) -> str | None:
        """Changes how requests are written to get round `error`. None if that cannot help.

        Otherwise it returns what the person should know, if anything.
        """
        has_images = any(getattr(message, "images", ()) for message in request.messages)
        if self._takes_images and has_images and _NO_IMAGES.search(error.message):
            self._takes_images = False
            self._encoded.clear()
            return "takes no images, so they are left out."
        if (level := self.thinking) and _NO_THINKING.search(error.message):
            self.thinking = None
            return f"does not take the thinking level {level}, so it uses its own."
        return None

    def with_pictures(self, request: Request) -> Iterator[Message]:
        """Where a result cannot hold an image, a message from the user follows the batch."""
        waiting: list[User] = []
        for message in request.messages:
            if not isinstance(message, ToolResult):
                yield from waiting
                waiting.clear()
            elif message.images and self._takes_images:
                picture = User(f"The image from {message.name}:", message.images)
                waiting.append(self._pictures.setdefault(message, picture))
            yield message
        yield from waiting

    def is_ours(self, message: Assistant) -> bool:
        return message.model == str(self.model)

    def pictured(self, message: User | ToolResult) -> tuple[str, list[Image]]:
        """The message's text, and those of its images that can be sent."""
        images = []
        for path in map(Path, message.images if self._takes_images else ()):
            with suppress(OSError):
                images.append(
                    Image(f"image/{path.suffix[1:]}", b64encode(path.read_bytes()).decode())
                )
        unseen = "\n[The image cannot be shown to you.]" * (len(images) < len(message.images))
        return message.text + unseen, images

    def headers(self, key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def encode(self, message: Message) -> list[Json]: ...

    @abstractmethod
    def body(self, request: Request) -> bytes: ...

    @abstractmethod
    def decoder(self, on_delta: OnDelta) -> Decoder: ...


def dumps(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")


def with_list(fields: Json, name: str, items: Iterable[bytes]) -> bytes:
    """Serialises `fields` plus one list whose items are JSON already."""
    return b'%s,"%s":[%s]}' % (dumps(fields)[:-1], name.encode(), b",".join(filter(None, items)))


def parse_call(call_id: str, name: str, written: str, *, cut: bool) -> ToolCall:
    """`cut` says that the reply ran out of tokens at this call, so no arguments is not `{}`."""
    arguments = whole_value(written if written.strip() or cut else "{}")
    if isinstance(arguments, str):  # Encoded twice.
        arguments = whole_value(arguments)
    arguments = clean_json(arguments)
    if not isinstance(arguments, dict):
        arguments = clean(written)
    return ToolCall(id=clean(call_id), name=clean(name) or "unnamed", arguments=arguments)


def replayed_arguments(call: ToolCall) -> Json:
    """Servers parse the calls in a history, and fail the request on broken JSON."""
    return call.arguments if isinstance(call.arguments, dict) else {}


def portable_id(call_id: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", call_id):
        return call_id
    return f"call_{hashlib.sha256(call_id.encode()).hexdigest()[:24]}"


def portable_name(name: str) -> str:
    """A history can hold a call to a tool that the model made up."""
    return re.sub(r"^(?=[\d-])|[^A-Za-z0-9_-]", "_", name)[:64]

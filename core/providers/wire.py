"""What every wire format provides, and the pieces that they share."""

import json
import re
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, NamedTuple
from weakref import WeakKeyDictionary

from pilothouse.core.protocol.replies import Stop, ToolCall
from pilothouse.core.providers.endpoint import Endpoint, ModelName
from pilothouse.core.providers.failures import ProviderError, from_payload
from pilothouse.core.providers.model import Json, Message, OnDelta, Reply, Request, ToolResult, User
from pilothouse.core.providers.sse import EventSplitter
from pilothouse.core.text import clean, clean_json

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
    path: str

    def __init__(self, endpoint: Endpoint, model: ModelName) -> None:
        self.endpoint, self.model = endpoint, model
        self._takes_images = True
        self._encoded: WeakKeyDictionary[Message, bytes] = WeakKeyDictionary()

    def encoded(self, message: Message) -> bytes:
        """The message's JSON objects, joined by commas. Each is serialised once."""
        if (known := self._encoded.get(message)) is None:
            known = self._encoded[message] = b",".join(map(dumps, self.encode(message)))
        return known

    def adapt(self, error: ProviderError, request: Request) -> bool:
        """Changes how requests are written to get round `error`. False if that cannot help."""
        has_images = any(getattr(message, "images", ()) for message in request.messages)
        if self._takes_images and has_images and _NO_IMAGES.search(error.message):
            self._takes_images = False
            self._encoded.clear()
            return True
        return False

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

    @abstractmethod
    def headers(self) -> dict[str, str]: ...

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
    arguments: Any = None
    try:
        arguments = clean_json(json.loads(written if written.strip() or cut else "{}"))
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        arguments = clean(written)
    return ToolCall(id=clean(call_id), name=clean(name) or "unnamed", arguments=arguments)


def replayed_arguments(call: ToolCall) -> Json:
    """Servers parse the calls in a history, and fail the request on broken JSON."""
    return call.arguments if isinstance(call.arguments, dict) else {}

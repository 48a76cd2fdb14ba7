"""Rewrites a request without the images and tools that its server will not take."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Final, NamedTuple
from weakref import WeakKeyDictionary

from pilothouse.core.base.text import counted, first_few
from pilothouse.core.messages.types import Assistant, Message, Request, ToolResult, ToolSpec, User
from pilothouse.core.prompts.loader import note, prompt
from pilothouse.core.protocol.tool_traits import MCP_PREFIX
from pilothouse.core.providers.omissions.rejections import Rejections, lowest
from pilothouse.core.providers.profiles.profile import ModelProfile

_IMAGES_SHARE: Final = 0.75
"""Of a request's bytes. The rest holds more text than any window does."""
_STRIDE_SHARE: Final = 0.25
"""Of a limit. Old images go this many at a time, because each change spoils the prompt cache."""
_MOST_NAMES_SHOWN: Final = 12


class ShownImage(NamedTuple):
    """One place where a request shows an image."""

    message: User | ToolResult
    path: str
    is_new: bool
    """It came after the last reply, so the model has not seen it yet."""

    @property
    def size(self) -> int:
        """Its bytes in base64, or 0 if the file is lost."""
        try:
            return math.ceil(Path(self.path).stat().st_size / 3) * 4
        except OSError:
            return 0


class Fitted(NamedTuple):
    """A request that keeps to what is known of its server."""

    request: Request
    notices: list[str]
    """What the person should know. Each follows the model's name."""


class _Omission(NamedTuple):
    """Why an image is left out, in words for the model and for the person."""

    explanation: str
    notice: str


class RequestFitter:
    """Fits the requests to one model."""

    def __init__(self) -> None:
        self._rewritten: WeakKeyDictionary[Message, User | ToolResult] = WeakKeyDictionary()

    def fit(self, request: Request, profile: ModelProfile, rejections: Rejections) -> Fitted:
        request, notices = _fit_tools(request, profile, rejections)
        by_message: defaultdict[Message, dict[str, str]] = defaultdict(dict)
        for image, omission in _omitted_images(images_in(request), profile, rejections):
            by_message[image.message][image.path] = omission.explanation
            notices.append(omission.notice)
        if by_message:
            messages = [self._without(one, by_message.get(one)) for one in request.messages]
            request = replace(request, messages=messages)
        return Fitted(request, notices)

    def _without(self, message: Message, explanations: dict[str, str] | None) -> Message:
        """Returns the same object each time, so that the wire format encodes it only once."""
        if not explanations or isinstance(message, Assistant):
            return message
        text = "\n".join([message.text, *dict.fromkeys(explanations.values())])
        images = tuple(path for path in message.images if path not in explanations)
        rewritten = self._rewritten.get(message)
        if rewritten is None or (rewritten.text, rewritten.images) != (text, images):
            rewritten = replace(message, text=text, images=images)
            self._rewritten[message] = rewritten
        return rewritten


def images_in(request: Request) -> list[ShownImage]:
    """Returns a request's images, oldest first."""
    images: list[ShownImage] = []
    is_new = True
    for message in reversed(request.messages):
        if isinstance(message, Assistant):
            is_new = False
        elif message.images:
            images += [ShownImage(message, path, is_new) for path in reversed(message.images)]
    return images[::-1]


def is_from_outside(tool: ToolSpec) -> bool:
    return tool.name.startswith(MCP_PREFIX)


def _fit_tools(request: Request, profile: ModelProfile, rejections: Rejections) -> Fitted:
    notices = []
    tools = []
    for tool in request.tools:
        if (reason := rejections.reason_for(tool)) is None:
            tools.append(tool)
        else:
            notices.append(f"rejects the tool {tool.name}, so it is left out. It said: {reason}")
    limit = lowest(profile.max_tools, rejections.max_tools)
    if limit is not None and len(tools) > limit:
        surplus = sorted(tools, key=is_from_outside)[limit:]
        tools = [tool for tool in tools if tool not in surplus]
        notices.append(
            f"takes at most {counted(limit, 'tool')}, so these are left out: {_names(surplus)}. "
            "Turn off MCP servers or tools that you do not need."
        )
    if not notices:
        return Fitted(request, [])
    kept = {tool.name for tool in tools}
    left_out = _names([tool for tool in request.tools if tool.name not in kept])
    system = f"{request.system}\n\n{note('tools_left_out', names=left_out)}"
    return Fitted(replace(request, system=system, tools=tools), notices)


def _names(tools: Sequence[ToolSpec]) -> str:
    return first_few([tool.name for tool in tools], _MOST_NAMES_SHOWN)


def _omitted_images(
    images: list[ShownImage], profile: ModelProfile, rejections: Rejections
) -> list[tuple[ShownImage, _Omission]]:
    omitted = []
    acceptable = []
    for image in images:
        if omission := _fault_of(image, profile, rejections):
            omitted.append((image, omission))
        else:
            acceptable.append(image)

    max_count = lowest(profile.max_images, rejections.max_images)
    max_bytes = rejections.max_total_image_bytes
    if profile.max_request_bytes:
        max_bytes = lowest(max_bytes, int(profile.max_request_bytes * _IMAGES_SHARE))
    seen = sum(not image.is_new for image in acceptable)
    surplus = max(
        _oldest_to_drop([1] * len(acceptable), max_count, seen),
        _oldest_to_drop([image.size for image in acceptable], max_bytes, seen),
    )
    for image in acceptable[:surplus]:
        notice = "cannot take so many images in one request, so the oldest are left out."
        omitted.append((image, _Omission(prompt("notes/image_crowded_out"), notice)))
    return omitted


def _fault_of(image: ShownImage, profile: ModelProfile, rejections: Rejections) -> _Omission | None:
    if not profile.accepts_images or rejections.max_images == 0:
        return _Omission(prompt("notes/image_unseen"), "takes no images, so they are left out.")
    reason = rejections.reason_for(image.path)
    max_bytes = lowest(profile.max_image_bytes, rejections.max_total_image_bytes)
    if reason is not None:
        cause = f"It said: {reason}"
    elif max_bytes is not None and image.size > max_bytes:
        reason = "It is too large."
        cause = reason
    else:
        return None
    message = image.message
    source = f"from {message.name}" if isinstance(message, ToolResult) else "in your message"
    notice = f"rejects an image {source}, so that one is left out. {cause}"
    return _Omission(prompt("notes/image_rejected", reason=reason), notice)


def _oldest_to_drop(weights: list[int], limit: int | None, seen: int) -> int:
    """Returns how many must go for the rest to fit. Only the first `seen` may go ahead of need."""
    if limit is None or sum(weights) <= limit:
        return 0
    excess = sum(weights) - limit
    stride = max(1, int(limit * _STRIDE_SHARE))
    whole_strides = math.ceil(excess / stride) * stride
    freed = list(accumulate(weights, initial=0))
    needed = sum(total < excess for total in freed)
    wanted = sum(total < whole_strides for total in freed)
    return max(needed, min(wanted, seen))

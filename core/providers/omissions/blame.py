"""Finds the image, the tool or the limit for which a server refused a request.

The server's words often tell (`blame_from_wording`). Otherwise `Prober` sends tiny requests that
hold only the suspects, and halves them until it has the ones that are refused. A suspect is an
item that has not yet been in a request that succeeded.
"""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Final

from pilothouse.core.base.text import clean, one_line
from pilothouse.core.messages.types import Request, ToolSpec, User
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.omissions.fitting import ShownImage, images_in, is_from_outside
from pilothouse.core.providers.omissions.rejections import Rejected, Rejections

Item = str | ToolSpec

_MOST_PROBES: Final = 40
"""For one refusal. Suspects that are not told apart by then are left out together."""
_PROBE_REPLY_ROOM: Final = 256
_LONGEST_REASON: Final = 300
_LEAST_BYTES_WORTH_SHEDDING: Final = 200_000
"""With fewer bytes of images than this, it is the text that makes a request too large."""
_FEWEST_TOOLS: Final = 8
"""A lower number in a message about too many tools is not the limit."""

_TOOL_BY_INDEX: Final = (
    r"function_?declarations[.\[](\d+)"
    r"|tools[.\[](\d+)\]?\.(?:custom\.|function\.)?(?:input_schema|parameters|name|description)"
)
_TOO_MANY_TOOLS: Final = (
    r"too many (tools|functions)|maximum tools|number of (tools|functions)"
    r"|(tools|functions)\W{1,5}(array too long|maximum number of items|list should have at most)"
    r"|(at most|more than|up to|maximum of) \d+ (tools|function)"
)
_ABOUT_A_SCHEMA: Final = r"schema|function.parameters|grammar"
_ABOUT_AN_IMAGE: Final = r"image|\bvision\b|multi-?modal|\bmedia|inline_?data"
_TAKES_NO_IMAGES: Final = (
    r"image input|content must be a string|unknown variant .image|image_url is only supported"
    r"|support (images?|vision|multi-?modal)\b(?! (format|type|size|of|with|larger))"
    r"|not an? (vision|multi-?modal)|(images|vision|multi-?modal) (is |are )?not (supp|enabled)"
)
_TOO_MANY_IMAGES: Final = (
    r"too many images|too much media|number of images|many-image"
    r"|(at most|more than|up to|maximum of) \d+ image"
)


def blame_from_wording(error: ProviderError, request: Request) -> Rejections | None:
    """Returns what to leave out, if the error itself says."""
    images = images_in(request)
    if error.counts_bytes:
        size = sum(image.size for image in images)
        is_worth_it = size >= _LEAST_BYTES_WORTH_SHEDDING
        return Rejections(max_total_image_bytes=size // 2) if is_worth_it else None
    if error.kind not in ("bad_request", "not_found"):
        return None
    complaint = _complaint(error)
    if named := _named_tools(complaint, request.tools):
        return _rejecting(named, error, request)
    if len(request.tools) > _FEWEST_TOOLS and re.search(_TOO_MANY_TOOLS, complaint):
        return Rejections(max_tools=_lower_limit(complaint, len(request.tools), _FEWEST_TOOLS))
    if images and re.search(_TOO_MANY_IMAGES, complaint):
        return Rejections(max_images=_lower_limit(complaint, len(images), 0))
    if images and re.search(_TAKES_NO_IMAGES, complaint):
        return Rejections(max_images=0)
    return None


class Prober:
    """Finds by trial which items one model's server refuses."""

    def __init__(self, send: Callable[[Request], Awaitable[None]]) -> None:
        """`send` returns once a reply begins, and raises `ProviderError` if none does."""
        self._send = send
        self._accepted_images: set[str] = set()
        self._accepted_tools: dict[str, ToolSpec] = {}

    def note_success(self, request: Request) -> None:
        self._accepted_images.update(image.path for image in images_in(request))
        self._accepted_tools.update((tool.name, tool) for tool in request.tools)

    async def blame(self, error: ProviderError, request: Request) -> Rejections | None:
        """Returns what to leave out, or None if no item can be the cause."""
        complaint = _complaint(error)
        images = images_in(request)
        is_about_an_image = bool(images and re.search(_ABOUT_AN_IMAGE, complaint))
        if not (error.kind == "bad_request" or (error.kind == "refusal" and is_about_an_image)):
            return None
        new_images = self._new_images(images)
        if is_about_an_image and len(new_images) == 1:
            return _rejecting(new_images, error, request)

        new_tools = [tool for tool in request.tools if self._accepted_tools.get(tool.name) != tool]
        likely: list[Item] = [*new_images, *filter(is_from_outside, new_tools)]
        unlikely: list[Item] = []
        if re.search(_ABOUT_A_SCHEMA, complaint):
            unlikely += [tool for tool in new_tools if not is_from_outside(tool)]
        for suspects in (likely, unlikely):
            if suspects and await self._refuses(suspects):
                if await self._refuses([]):
                    return None
                if culprits := await self._narrow_down(suspects):
                    return _rejecting(culprits, error, request)
        # No item is refused by itself, so the fault may lie in their number or their place.
        if is_about_an_image and len(images) > 1:
            return Rejections(max_images=len(images) // 2)
        return _rejecting(new_images, error, request)

    def _new_images(self, images: list[ShownImage]) -> list[Item]:
        paths = dict.fromkeys(image.path for image in images)
        return [path for path in paths if path not in self._accepted_images]

    async def _narrow_down(self, refused: list[Item]) -> list[Item]:
        culprits: list[Item] = []
        groups = [refused]
        probes = 0
        while groups:
            group = groups.pop(0)
            if len(group) == 1 or probes >= _MOST_PROBES:
                culprits += group
                continue
            middle = len(group) // 2
            for half in (group[:middle], group[middle:]):
                probes += 1
                if await self._refuses(half):
                    groups.append(half)
        return culprits

    async def _refuses(self, items: list[Item]) -> bool:
        paths = tuple(item for item in items if isinstance(item, str))
        tools = [item for item in items if isinstance(item, ToolSpec)]
        words = prompt("probe")
        try:
            await self._send(Request(words, [User(words, paths)], tools, _PROBE_REPLY_ROOM))
        except ProviderError as error:
            if error.kind not in ("bad_request", "refusal", "overflow"):
                raise
            return True
        return False


def _complaint(error: ProviderError) -> str:
    return f"{error.message} {error.parameter} {error.code}".lower()


def _named_tools(complaint: str, tools: Sequence[ToolSpec]) -> list[Item]:
    """Returns the tools that an error names or points to.

    A name beats an index, which a gateway may have shifted. The names of our own tools are ordinary
    words, so only an index can blame one of those.
    """
    words = set(re.findall(r"[\w-]+", complaint))
    named: list[Item] = [
        tool for tool in tools if is_from_outside(tool) and tool.name.lower() in words
    ]
    if named and re.search(f"{_ABOUT_A_SCHEMA}|parameters|name", complaint):
        return named
    indexes = {int(one or other) for one, other in re.findall(_TOOL_BY_INDEX, complaint)}
    return [tool for index, tool in enumerate(tools) if index in indexes]


def _lower_limit(complaint: str, sent: int, least: int) -> int:
    """Returns the limit that an error states, or else half of what was sent."""
    numbers = map(int, re.findall(r"(?<![\w.\[-])\d{1,6}\b(?!\.\w)", complaint))
    stated = [number for number in numbers if least <= number < sent]
    return max(stated, default=max(least, sent // 2))


def _rejecting(items: Iterable[Item], error: ProviderError, request: Request) -> Rejections | None:
    """Returns None if there are no items, or if no tool would be left to work with."""
    culprits = list(items)
    if not culprits or (request.tools and all(tool in culprits for tool in request.tools)):
        return None
    reason = one_line(clean(error.message), _LONGEST_REASON)
    return Rejections(tuple(Rejected(item, reason) for item in culprits))

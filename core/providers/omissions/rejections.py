"""What a server has been found not to take."""

from dataclasses import dataclass
from typing import NamedTuple

from pilothouse.core.messages.types import ToolSpec


class Rejected(NamedTuple):
    """One item that a server does not take, and the server's words about it."""

    item: str | ToolSpec
    """An image's path, or a tool."""
    reason: str


@dataclass(frozen=True)
class Rejections:
    """The items and the limits that a server's refusals have revealed. `|` joins two of them."""

    items: tuple[Rejected, ...] = ()
    max_tools: int | None = None
    max_images: int | None = None
    max_total_image_bytes: int | None = None
    """For all of a request's images together, in base64."""

    def __or__(self, other: "Rejections") -> "Rejections":
        new_items = tuple(one for one in other.items if self.reason_for(one.item) is None)
        return Rejections(
            self.items + new_items,
            lowest(self.max_tools, other.max_tools),
            lowest(self.max_images, other.max_images),
            lowest(self.max_total_image_bytes, other.max_total_image_bytes),
        )

    def reason_for(self, item: str | ToolSpec) -> str | None:
        return next((one.reason for one in self.items if one.item == item), None)


def lowest(*limits: int | None) -> int | None:
    """Returns the strictest limit. None stands for no limit."""
    return min((limit for limit in limits if limit is not None), default=None)

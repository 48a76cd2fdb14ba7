"""The tree of splits that says where each pane goes."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from textual.geometry import Offset, Region


@dataclass(frozen=True, eq=False)
class Slot:
    """A place that shows one of its panes at a time, at first the first."""

    pane_ids: tuple[str, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Split:
    """Two parts with a divider between them. One part is given a length, and the other the rest.

    Lengths are in columns or in rows, as `axis` says.
    """

    axis: Literal["columns", "rows"]
    first: "Node"
    second: "Node"
    sized_part: Literal["first", "second"]
    default_share: float
    """The sized part's share of the whole, until the person moves the divider."""
    max_default_length: int | None = None
    fits_content: bool = False
    """Whether the sized part takes less than its default share when it has little to show."""
    min_length: int
    min_other_length: int
    min_total_length: int = 0
    """With less room than this, the sized part is left out."""
    resize_step: int
    """How far one key press moves the divider."""

    def length_of(self, region: Region) -> int:
        return region.width if self.axis == "columns" else region.height

    def divide(self, area: Region, wanted_length: float) -> "Divider":
        """Cuts `area`, giving the sized part as nearly `wanted_length` as the limits allow."""
        room = self.length_of(area) - 1
        length = max(self.min_length, round(wanted_length))
        length = max(0, min(length, room - self.min_other_length))
        first_length = length if self.sized_part == "first" else room - length
        if self.axis == "columns":
            first, rest = area.split_vertical(first_length)
            line, second = rest.split_vertical(1)
        else:
            first, rest = area.split_horizontal(first_length)
            line, second = rest.split_horizontal(1)
        return Divider(self, area, first, line, second)


Node = Slot | Split


class Divider(NamedTuple):
    """A split as it lies on the screen."""

    split: Split
    area: Region
    """Both parts and the line between them."""
    first: Region
    line: Region
    second: Region

    @property
    def sized_region(self) -> Region:
        return self.first if self.split.sized_part == "first" else self.second

    def length_at(self, pointer: Offset) -> int:
        """Returns the length that the sized part would have, with the line at the pointer."""
        inside = pointer - self.area.offset
        first_length = inside.x if self.split.axis == "columns" else inside.y
        if self.split.sized_part == "first":
            return first_length
        return self.split.length_of(self.area) - 1 - first_length


def slots_of(node: Node) -> list[Slot]:
    """Returns the slots in reading order."""
    if isinstance(node, Slot):
        return [node]
    return slots_of(node.first) + slots_of(node.second)

"""Which panes show, and where.

- There are two fixed trees of splits, over the same slots. One has a column at the side, and is
  used while a pane that needs height shows. The other leaves the whole width to each row.
- What the person changes is kept here: which pane each slot shows, which are hidden, where the
  dividers are, and which pane fills the screen.
- A pane with nothing in it takes no room, unless the person has asked for it.
- The first slot's pane is the main one. It shows when nothing else does.
- A part that shows nothing gives its room to the other part of its split.
- A pane that is in no slot shows only when it fills the screen.
- On a narrow screen one pane shows at a time, and the slots become tabs.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final

from textual.geometry import Region

from pilothouse.tui.panes.splits import Divider, Node, Slot, Split, slots_of

NARROW_COLUMNS: Final = 100
"""Below this many columns the panes become tabs."""

WantedRows = Callable[[str, int], int]
"""Gets a pane's id and the most rows that it could have, and returns how many it can fill."""


@dataclass
class Placement:
    """Where everything is, for one size of the screen."""

    regions: dict[str, Region] = field(default_factory=dict)
    """Of each pane that shows, in reading order."""
    dividers: list[Divider] = field(default_factory=list)
    """Each comes before those that lie inside its parts."""

    def pane_at(self, x: int, y: int) -> str | None:
        return next((id for id, region in self.regions.items() if region.contains(x, y)), None)

    def divider_at(self, x: int, y: int) -> Divider | None:
        return next((divider for divider in self.dividers if divider.line.contains(x, y)), None)


class Arrangement:
    """The state of one screen's tree of splits."""

    def __init__(self, tree: Node, stacked_tree: Node) -> None:
        """`stacked_tree` is for when none of the `tall` panes shows."""
        self.hidden: set[str] = set()
        self.asked_for: set[str] = set()
        """The panes that show even if they are empty."""
        self.empty: set[str] = set()
        self.tall: set[str] = set()
        """This and `empty` are what the panes say of their contents."""
        self.maximized: str | None = None
        """The pane that fills the screen: a tab, or one that is zoomed."""
        self._column_tree = tree
        self._stacked_tree = stacked_tree
        slots = slots_of(tree)
        self.main_pane = slots[0].pane_ids[0]
        self._slot_of = {pane_id: slot for slot in slots for pane_id in slot.pane_ids}
        self._chosen = {slot: slot.pane_ids[0] for slot in slots}
        self._shares: dict[Split, float] = {}
        """Of the sized part, for each split that the person has resized."""

    @property
    def chosen_panes(self) -> list[str]:
        """The pane that has each slot, whether or not it is hidden."""
        return list(self._chosen.values())

    @property
    def _tree(self) -> Node:
        needs_column = not self.tall.isdisjoint(self._visible_panes(self._column_tree))
        return self._column_tree if needs_column else self._stacked_tree

    def is_left_out(self, pane_id: str) -> bool:
        return pane_id in self.hidden or (pane_id in self.empty and pane_id not in self.asked_for)

    def show(self, pane_id: str) -> None:
        self.hidden.discard(pane_id)
        self.asked_for.add(pane_id)

    def hide(self, pane_id: str) -> None:
        """An empty pane is only put away, and comes back once it has something to show."""
        self.asked_for.discard(pane_id)
        if pane_id not in self.empty:
            self.hidden.add(pane_id)

    def has_slot(self, pane_id: str) -> bool:
        return pane_id in self._slot_of

    def is_chosen(self, pane_id: str) -> bool:
        return pane_id in self._chosen.values()

    def choose(self, pane_id: str) -> None:
        """Gives a pane its slot, if it has one."""
        if slot := self._slot_of.get(pane_id):
            self._chosen[slot] = pane_id

    def vacate_slot(self, pane_id: str) -> None:
        """Gives a pane's slot back to the pane that it started with."""
        slot = self._slot_of[pane_id]
        self._chosen[slot] = slot.pane_ids[0]

    def resize(self, divider: Divider, length: int) -> None:
        """Gives the sized part this length. It is kept as a share, to follow the screen's size."""
        split = divider.split
        self._shares[split] = length / max(1, split.length_of(divider.area))

    def copy_sizes_from(self, other: "Arrangement") -> None:
        self.hidden = set(other.hidden)
        self._shares = dict(other._shares)

    def place(self, area: Region, wanted_rows: WantedRows) -> Placement:
        placement = Placement()
        if self.maximized or area.width < NARROW_COLUMNS or not self._visible_panes(self._tree):
            placement.regions[self.maximized or self.main_pane] = area
        else:
            self._place_node(self._tree, area, wanted_rows, placement)
        return placement

    def width_when_shown(self, pane_id: str, width: int) -> int:
        """Returns a pane's width on a screen this wide, if it showed in its slot."""
        if self.maximized == pane_id or width < NARROW_COLUMNS:
            return width
        node = self._tree
        area = Region(0, 0, width, 1)
        while isinstance(node, Split):
            is_in_first = self._slot_of[pane_id] in slots_of(node.first)
            other_part = node.second if is_in_first else node.first
            if node.axis == "columns" and self._visible_panes(other_part):
                divider = node.divide(area, self._wanted_length(node, area, lambda *_: 0))
                area = divider.first if is_in_first else divider.second
            node = node.first if is_in_first else node.second
        return area.width

    def _visible_panes(self, node: Node) -> list[str]:
        chosen = (self._chosen[slot] for slot in slots_of(node))
        return [pane_id for pane_id in chosen if not self.is_left_out(pane_id)]

    def _place_node(
        self, node: Node, area: Region, wanted_rows: WantedRows, placement: Placement
    ) -> None:
        if isinstance(node, Slot):
            placement.regions[self._chosen[node]] = area
        elif only_part := self._only_part(node, area):
            self._place_node(only_part, area, wanted_rows, placement)
        else:
            divider = node.divide(area, self._wanted_length(node, area, wanted_rows))
            placement.dividers.append(divider)
            self._place_node(node.first, divider.first, wanted_rows, placement)
            self._place_node(node.second, divider.second, wanted_rows, placement)

    def _only_part(self, split: Split, area: Region) -> Node | None:
        """Returns the part that gets all of the area, or None if both parts show."""
        if not self._visible_panes(split.first):
            return split.second
        if not self._visible_panes(split.second):
            return split.first
        if split.length_of(area) < split.min_total_length:
            return split.second if split.sized_part == "first" else split.first
        return None

    def _wanted_length(self, split: Split, area: Region, wanted_rows: WantedRows) -> float:
        total = split.length_of(area)
        if split in self._shares:
            return total * self._shares[split]
        length = total * split.default_share
        if split.max_default_length is not None:
            length = min(length, split.max_default_length)
        if split.fits_content:
            sized = split.first if split.sized_part == "first" else split.second
            rows = max(wanted_rows(pane_id, total) for pane_id in self._visible_panes(sized))
            length = min(length, rows)
        return length

"""What a session took from the user's files, and reading those files again."""

from typing import Literal

from pilothouse.core.protocol.base import Frozen, Ticketed


class ShowInventory(Ticketed):
    """Asks what was used and what was not. The reply is `InventoryShown`."""

    type: Literal["show_inventory"] = "show_inventory"
    everything: bool = False
    """Name each thing that is used, instead of counting them."""


class Reload(Ticketed):
    """Reads the user's files again, between turns. A notice says what has changed."""

    type: Literal["reload"] = "reload"


class UsedKind(Frozen):
    """All the things of one kind that are in use."""

    count: str
    """Such as `12 skills`."""
    sources: tuple[str, ...]
    """A line for each place that they come from."""


class Unused(Frozen):
    """Things of one kind that are not used, all for one reason."""

    subject: str
    """Their kind, their names and their source."""
    cause: str
    """One word, such as `shadowed` or `untrusted`."""
    reason: str


class InventoryShown(Ticketed):
    """The reply to `ShowInventory`."""

    type: Literal["inventory_shown"] = "inventory_shown"
    used: tuple[UsedKind, ...] = ()
    unused: tuple[Unused, ...] = ()

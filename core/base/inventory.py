"""What a session took from the user's files, and what it passed over.

Each reader notes every file or entry that it meets, as used or as not used. `doctor` and `/status`
print the notes, and `/reload` compares them. A session has one inventory, `Journal.inventory`.

- A thing is known by its kind, its name and its source. A later note on it replaces an earlier
  one, so a rule that was waiting can become used, and a skill that was used can become shadowed.
- If only a part of a thing is passed over, that part gets a note under a kind or a name of its
  own, such as the `model` field of `deploy`.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Literal

from pilothouse.core.base.text import clean, one_line

Cause = Literal["broken", "untrusted", "unsupported", "shadowed", "disabled", "waiting"]
"""Why a thing is not used. `waiting` is for what comes into use later, as a rule for some paths."""

_LONGEST_NAME: Final = 120
_LONGEST_REASON: Final = 600


@dataclass(frozen=True)
class Item:
    """One file or entry, and whether it is used."""

    kind: str
    """A singular noun: `instruction file`, `skill`, `command`, `agent`, `hook`, `plugin`,
    `permission rule`, `MCP server`, `MCP tool`, `setting`, `settings file` or the like."""
    name: str
    source: str
    """The file that defines it, or else words such as `--plugin-dir`."""
    cause: Cause | None = None
    """None if it is used."""
    reason: str = ""
    """Why it is not used, and what to do about that, in whole sentences."""
    digest: str = ""
    """Changes when its content does."""

    @property
    def key(self) -> tuple[str, str, str]:
        return (self.kind, self.name, self.source)


class Inventory:
    """The notes of one session's readers."""

    def __init__(self) -> None:
        self._items: dict[tuple[str, str, str], Item] = {}

    def __iter__(self) -> Iterator[Item]:
        return iter(list(self._items.values()))

    def used(self, kind: str, name: str, source: Path | str, content: str = "") -> None:
        """Notes a thing that is in use. With `content`, `/reload` can tell that it was edited."""
        digest = hashlib.sha256(clean(content).encode()).hexdigest() if content else ""
        self.add([Item(kind, one_line(clean(name), _LONGEST_NAME), str(source), digest=digest)])

    def not_used(self, kind: str, name: str, source: Path | str, cause: Cause, reason: str) -> None:
        """Notes a thing that is passed over. `reason` says why, and what to do next."""
        short_name = one_line(clean(name), _LONGEST_NAME)
        short_reason = one_line(clean(reason), _LONGEST_REASON)
        self.add([Item(kind, short_name, str(source), cause, short_reason)])

    def add(self, items: Iterable[Item]) -> None:
        self._items.update((item.key, item) for item in items)

    def forget(self, kind: str, source: Path | str | None = None) -> None:
        """Drops the notes of one kind, or only those from `source`, before they are made anew."""
        for item in self:
            if item.kind == kind and (source is None or item.source == str(source)):
                del self._items[item.key]

    def clear(self) -> None:
        self._items.clear()

"""Says in one line, as a session starts, that something was not used. It says so once for each.

What was pointed out is remembered for each project, as digests, in `Home.noticed`.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.inventory import Item
from pilothouse.core.base.text import first_few, one_line
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.home import Home

VERSION: Final = 1
_DIGEST_LENGTH: Final = 16
_LONGEST_NAME: Final = 40


def point_out_unused(journal: Journal, home: Home, root: Path, *, attended: bool) -> None:
    new = take_new(journal.inventory, home, root)
    new = [item for item in new if not _was_warned_of(item, journal)]
    if not new:
        return
    where = "/status" if attended else "pilothouse doctor"
    named = first_few([_describe(item) for item in new], 1)
    journal.notify(f"Not used: {named}. {where} says why.")


def _describe(item: Item) -> str:
    name = Path(item.name).name if item.name == item.source else item.name
    kind = f"{item.kind} of" if item.kind.endswith(" field") else item.kind
    return f"{kind} {one_line(name, _LONGEST_NAME)}"


def take_new(items: Iterable[Item], home: Home, root: Path) -> list[Item]:
    """Returns the unused things that were not so at the last call, and remembers them all."""
    unused = {
        _digest(repr((item.kind, item.name, item.cause))): item
        for item in items
        if item.cause not in (None, "waiting")
    }
    path = home.noticed / f"{_digest(str(root))}.json"
    known = _read(path)
    if known is not None and known != unused.keys():
        with suppress(OSError):  # Then it is said again next time.
            make_private(path.parent)
            record = {"version": VERSION, "unused": sorted(unused)}
            replace_file(path, json.dumps(record).encode(), new_mode=0o600)
    return [item for digest, item in unused.items() if digest not in (known or ())]


def _was_warned_of(item: Item, journal: Journal) -> bool:
    """Whether a warning of its own has named its file already."""
    marks = (item.source, item.reason)
    if item.cause == "untrusted":
        return any("--trust" in text for text in journal.warnings)
    return item.cause == "broken" and any(
        mark in text for mark in marks for text in journal.warnings
    )


def _read(path: Path) -> set[str] | None:
    """Returns None for a later version's record, which is left as it is."""
    try:
        record = json.loads(path.read_bytes())
        return set(record["unused"]) if record["version"] <= VERSION else None
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]

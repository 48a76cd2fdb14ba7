"""Describes changed files for a list: pairs the renames, counts the lines and tells their kinds."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Final

from pilothouse.core.base.quoted_paths import quote_if_unclean
from pilothouse.core.base.text import clean
from pilothouse.core.changes.hunks import TextVersion
from pilothouse.core.changes.versions import (
    LONG_FILE_BYTES,
    MOST_BYTES_SHOWN,
    Difference,
    VersionStart,
    read_starts,
    read_versions,
)
from pilothouse.core.protocol.changes import ChangeAuthor, ChangedFile, FileStatus
from pilothouse.core.system.checkpoint_store import UNKEPT, CheckpointStore
from pilothouse.core.system.diffs import count_changes
from pilothouse.core.system.generated import is_generated_file
from pilothouse.core.system.renames import find_renames
from pilothouse.core.undo.file_states import mode_of

_FILES_READ_AT_ONCE: Final = 250
_MOST_REMEMBERED: Final = 50_000
_GENERATED_NAMES: Final = (
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "packages.lock.json",
    "Package.resolved",
    "go.sum",
)
_GENERATED_ENDINGS: Final = (".lock", ".lockb", ".min.js", ".min.css", ".js.map", ".css.map")
_GENERATED_MARK: Final = (
    rb"(?im)^[ \t]*(#|//|/?\*|--|<!--|;).*(@generated\b|generated\b.*\bdo not (edit|modify))"
)
_HEAD_BYTES: Final = 1000
_ANY_LENGTH: Final = 1 << 40


@dataclass(frozen=True)
class _Facts:
    """What follows from the contents of two versions alone."""

    added: int = 0
    removed: int = 0
    counted: bool = True
    binary: bool = False
    too_large: bool = False
    has_generated_mark: bool = False


class Lister:
    """Describes files, and remembers enough that a live list reads only what is new in it."""

    def __init__(self, store: CheckpointStore) -> None:
        self._store = store
        self._facts: dict[tuple[str, str], _Facts] = {}
        self._last_renames: tuple[object, dict[str, str]] = (None, {})

    async def describe(
        self, differences: Sequence[Difference], *, counts_long_files: bool
    ) -> list[ChangedFile]:
        """Returns them sorted by path. Raises `GitError` if a version has been cleaned away."""
        by_path = {difference.path: difference for difference in differences}
        renames = await self._renames(differences)
        pairs = [
            (by_path[renames.get(path, path)], by_path[path])
            for path in sorted(by_path.keys() - renames.values())
        ]
        versions = {(old.before, new.after) for old, new in pairs}
        facts = await self._facts_of(versions, counts_long_files=counts_long_files)
        return await asyncio.to_thread(
            lambda: [_changed_file(old, new, facts[old.before, new.after]) for old, new in pairs]
        )

    async def _renames(self, differences: Sequence[Difference]) -> dict[str, str]:
        kept = [one for one in differences if UNKEPT not in (one.before, one.after)]
        deleted = {one.path: one.before for one in kept if not one.after}
        added = {one.path: one.after for one in kept if not one.before}
        if not deleted or not added:
            return {}
        asked, renames = self._last_renames
        if asked != (deleted, added):
            contents = await read_versions(self._store, [*deleted.values(), *added.values()])
            renames = await asyncio.to_thread(
                find_renames,
                {path: contents[version] for path, version in deleted.items()},
                {path: contents[version] for path, version in added.items()},
            )
            self._last_renames = ((deleted, added), renames)
        return renames

    async def _facts_of(
        self, pairs: set[tuple[str, str]], *, counts_long_files: bool
    ) -> dict[tuple[str, str], _Facts]:
        facts = {pair: self._facts[pair] for pair in pairs if pair in self._facts}
        facts |= {pair: _Facts(too_large=True) for pair in pairs if UNKEPT in pair}
        unknown = list(pairs - facts.keys())
        length = _ANY_LENGTH if counts_long_files else LONG_FILE_BYTES
        for start in range(0, len(unknown), _FILES_READ_AT_ONCE):
            batch = unknown[start : start + _FILES_READ_AT_ONCE]
            versions = (version for pair in batch for version in pair)
            starts = await read_starts(self._store, versions, length)
            facts |= await asyncio.to_thread(_examine, batch, starts)
        if len(self._facts) > _MOST_REMEMBERED:
            self._facts.clear()
        self._facts |= {pair: known for pair, known in facts.items() if known.counted}
        return facts


def _examine(
    pairs: Sequence[tuple[str, str]], starts: Mapping[str, VersionStart]
) -> dict[tuple[str, str], _Facts]:
    """Counts the lines of the pairs whose starts are all there is of them."""
    facts = {}
    texts = {}
    for pair in pairs:
        old, new = (starts[version] for version in pair)
        head = (new.data or old.data)[:_HEAD_BYTES]
        facts[pair] = _Facts(
            counted=old.is_whole and new.is_whole,
            too_large=max(old.size, new.size) > MOST_BYTES_SHOWN,
            has_generated_mark=bool(re.search(_GENERATED_MARK, head)),
        )
        if not facts[pair].counted:
            continue
        old_file = TextVersion.of(old.data)
        new_file = TextVersion.of(new.data)
        if old_file and new_file:
            texts[pair] = (old_file.text, new_file.text)
        else:
            facts[pair] = _Facts(binary=True)
    for pair, (added, removed) in zip(texts, count_changes(list(texts.values())), strict=True):
        facts[pair] = replace(facts[pair], added=added, removed=removed)
    return facts


def _changed_file(old: Difference, new: Difference, facts: _Facts) -> ChangedFile:
    """`old` and `new` are one and the same, unless the file was renamed."""
    is_renamed = old is not new
    return ChangedFile(
        path=clean(new.path),
        old_path=clean(old.path) if is_renamed else "",
        status="renamed" if is_renamed else _status_of(new),
        old_mode="" if old.before == UNKEPT else mode_of(old.before),
        new_mode="" if new.after == UNKEPT else mode_of(new.after),
        added=facts.added,
        removed=facts.removed,
        counted=facts.counted,
        binary=facts.binary,
        generated=facts.has_generated_mark or _has_generated_name(new.path),
        too_large=facts.too_large,
        author=_joint_author(old.author, new.author),
        old_version=old.before,
        new_version=new.after,
        quoted_path=_quoted(new.path),
        quoted_old_path=_quoted(old.path) if is_renamed else "",
    )


def _quoted(path: str) -> str:
    return "" if path.isascii() else quote_if_unclean(path)


def _status_of(difference: Difference) -> FileStatus:
    if not difference.before:
        return "added"
    return "modified" if difference.after else "deleted"


def _joint_author(one: ChangeAuthor, other: ChangeAuthor) -> ChangeAuthor:
    if one == other:
        return one
    return "unsure" if "unsure" in (one, other) else "both"


def _has_generated_name(path: str) -> bool:
    name = PurePath(path).name
    return name in _GENERATED_NAMES or name.endswith(_GENERATED_ENDINGS) or is_generated_file(name)

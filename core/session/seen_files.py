"""What the model knows of each file, as a fold over one agent's entries.

`write` asks this fold before it replaces a file. The fold reads no file, so the caller compares
the digest with that of the file as it is now.

The rules:

- Only one version of a file is remembered: the last that the model looked at or made.
- A *sighting* gives the lines that it left unseen. Sightings of one version add up.
- A result counts only once the model has replied to it. A `write` in the same batch as the `read`
  was composed blind.
- A sighting lasts while its text is in the history. Masking ends those of the masked results, and
  a summary ends all that it replaces. Only a file that the agent created stays known.
- An edit or a hook makes a new version. What was known whole stays so. The pages of a file that is
  known in part are merged by an edit, and last as long as all of them do.
- A log from before sightings gives digests only, so its files must be read again.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Final

from pilothouse.core.base.text import clean
from pilothouse.core.protocol.entries import (
    AssistantMessage,
    Compacted,
    LineRanges,
    LogEntry,
    Reformatted,
    Sighting,
    ToolFinished,
    UserMessage,
)

_WHOLE: Final[LineRanges] = ()


@dataclass(frozen=True)
class _Knowledge:
    """Some of a file's lines, and the parts of the history that hold them."""

    unseen: LineRanges
    entry_ids: frozenset[int] = frozenset()
    """Empty for a file that the agent created, which no compaction takes away."""
    result_ids: frozenset[str] = frozenset()
    """The calls whose results hold the lines."""


class SeenFiles:
    """The version of each file that the model last saw, and how much of it."""

    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self.typed_marks: set[str] = set()
        """What looks like a mark of ours, but was written by the person."""
        self._knowledge: dict[str, list[_Knowledge]] = {}
        self._fresh_results: set[str] = set()
        """The calls that have ended since the model's last reply."""

    def digest_of(self, path: str) -> str | None:
        return self.digests.get(clean(path))

    def unseen_lines(self, path: str, *, count_fresh: bool = False) -> LineRanges | None:
        """Returns the lines that the model lacks, or None if it lacks them all.

        `count_fresh` also counts the results that it will only get with its next request.
        """
        known = self._knowledge.get(clean(path), [])
        if not count_fresh:
            known = [part for part in known if not part.result_ids & self._fresh_results]
        if not known:
            return None
        return reduce(intersection, (part.unseen for part in known))

    def apply(self, entry: LogEntry) -> None:
        match entry:
            case UserMessage():
                self._forget(lambda part: entry.replaces in part.entry_ids)
                self.typed_marks.update(entry.marks)
                self._add(entry.seen, entry.sightings, entry.id, call_id=None)
            case ToolFinished():
                self._fresh_results.add(entry.call_id)
                self._add(entry.seen, entry.sightings, entry.id, entry.call_id)
            case AssistantMessage():
                self._fresh_results.clear()
            case Reformatted():
                for path, digest in entry.seen.items():
                    self.digests[path] = digest
                    self._carry_over(path, unseen_now=None)
            case Compacted(method="mask"):
                masked = set(entry.masked)
                self._forget(lambda part: bool(part.result_ids & masked))
            case Compacted():
                first_kept = entry.id if entry.keep_from is None else entry.keep_from
                self._forget(lambda part: any(id < first_kept for id in part.entry_ids))

    def _add(
        self,
        digests: Mapping[str, str],
        sightings: Mapping[str, Sighting],
        entry_id: int,
        call_id: str | None,
    ) -> None:
        for path, digest in digests.items():
            sighting = sightings.get(path)
            is_new_version = self.digests.get(path) != digest
            self.digests[path] = digest
            if sighting and sighting.how == "edited":
                self._carry_over(path, sighting.unseen)
            elif sighting and sighting.how == "written":
                self._replace(path, entry_id)
            else:
                if is_new_version:
                    self._knowledge.pop(path, None)
                if sighting:
                    part = _knowledge_from(sighting, entry_id, call_id)
                    self._knowledge.setdefault(path, []).append(part)

    def _replace(self, path: str, entry_id: int) -> None:
        """The call now holds the whole file, so the earlier reads are no longer needed."""
        was_created = any(not part.entry_ids for part in self._knowledge.get(path, []))
        entry_ids = frozenset() if was_created else frozenset({entry_id})
        self._knowledge[path] = [_Knowledge(_WHOLE, entry_ids)]

    def _carry_over(self, path: str, unseen_now: LineRanges | None) -> None:
        """Keeps what still holds for a new version. None says that the lines moved, unknown how."""
        known = self._knowledge.get(path, [])
        if whole := [part for part in known if part.unseen == _WHOLE]:
            self._knowledge[path] = whole
        elif known and unseen_now is not None:
            self._knowledge[path] = [_merged(known, unseen_now)]
        elif self.unseen_lines(path, count_fresh=True) == _WHOLE:
            self._knowledge[path] = [_merged(known, _WHOLE)]
        else:
            self._knowledge.pop(path, None)

    def _forget(self, is_lost: Callable[[_Knowledge], bool]) -> None:
        for known in self._knowledge.values():
            known[:] = [part for part in known if not is_lost(part)]


def _knowledge_from(sighting: Sighting, entry_id: int, call_id: str | None) -> _Knowledge:
    if sighting.how == "created":
        return _Knowledge(_WHOLE)
    result_ids = frozenset() if call_id is None else frozenset({call_id})
    return _Knowledge(sighting.unseen, frozenset({entry_id}), result_ids)


def _merged(parts: list[_Knowledge], unseen: LineRanges) -> _Knowledge:
    entry_ids = frozenset(id for part in parts for id in part.entry_ids)
    result_ids = frozenset(id for part in parts for id in part.result_ids)
    return _Knowledge(unseen, entry_ids, result_ids)


def intersection(some: Iterable[tuple[int, int]], others: LineRanges) -> LineRanges:
    overlaps = (
        (max(first, other_first), min(last, other_last))
        for first, last in some
        for other_first, other_last in others
    )
    return tuple((first, last) for first, last in overlaps if first <= last)

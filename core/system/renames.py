"""Pairs deleted files with the new files that they became, much as git does.

Every count of changed lines uses this, so that a move is the same small change wherever it shows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Final

_LEAST_SIMILARITY: Final = 0.5
_MOST_FILES_WITH_A_TELLING_LINE: Final = 20
"""A line that more of the deleted files have, such as a licence's, suggests none of them."""
_CANDIDATES_FOR_A_FILE: Final = 5


def find_renames(deleted: Mapping[str, bytes], added: Mapping[str, bytes]) -> dict[str, str]:
    """Returns the old path of each added file that has at least half of a deleted one's text."""
    renames = _exact_renames(deleted, added)
    taken = set(renames.values())
    sources = {path: data for path, data in deleted.items() if path not in taken}
    targets = {path: data for path, data in added.items() if path not in renames}
    if not sources or not targets:
        return renames
    for _, new_path, old_path in sorted(_similar_pairs(sources, targets), reverse=True):
        if new_path not in renames and old_path not in taken:
            renames[new_path] = old_path
            taken.add(old_path)
    return renames


def _exact_renames(deleted: Mapping[str, bytes], added: Mapping[str, bytes]) -> dict[str, str]:
    """Files that kept their name are paired first. Empty files, all alike, pair only so."""
    renames: dict[str, str] = {}
    for by_name in (True, False):
        taken = set(renames.values())
        sources = defaultdict(list)
        for path in sorted(deleted.keys() - taken, reverse=True):
            if by_name or deleted[path]:
                sources[deleted[path], PurePath(path).name if by_name else ""].append(path)
        for path in sorted(added.keys() - renames.keys()):
            if alike := sources.get((added[path], PurePath(path).name if by_name else "")):
                renames[path] = alike.pop()
    return renames


def _similar_pairs(
    sources: Mapping[str, bytes], targets: Mapping[str, bytes]
) -> Iterator[tuple[float, str, str]]:
    """Yields a similarity, a new path and an old path. It does not try every pair."""
    old_lines = {path: _lines_of(data) for path, data in sorted(sources.items())}
    holders = defaultdict(list)
    for path, lines in old_lines.items():
        for line in lines:
            holders[line].append(path)
    for new_path, data in targets.items():
        lines = _lines_of(data)
        votes = Counter[str]()
        for line in lines:
            if len(paths := holders.get(line, [])) <= _MOST_FILES_WITH_A_TELLING_LINE:
                votes.update(paths)
        for old_path, _ in votes.most_common(_CANDIDATES_FOR_A_FILE):
            larger_size = max(_size_of(lines), _size_of(old_lines[old_path]))
            similarity = _size_of(lines & old_lines[old_path]) / larger_size
            if similarity >= _LEAST_SIMILARITY:
                yield similarity, new_path, old_path


def _lines_of(data: bytes) -> Counter[bytes]:
    return Counter(data.splitlines())


def _size_of(lines: Counter[bytes]) -> int:
    return sum((len(line) + 1) * count for line, count in lines.items())

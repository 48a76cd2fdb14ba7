"""The three-way merge of a landing, on files in memory."""

import os

import pytest

from pilothouse.core.engine.landing.merge import CONFLICT_SUFFIX, Sides, merge, unresolved
from pilothouse.core.workspace.swaps import Swap

TEXT = b"".join(b"line %d\n" % number for number in range(9))
OLD = Swap(TEXT)
TOP = Swap(TEXT.replace(b"line 0", b"top"))
OTHER_TOP = Swap(TEXT.replace(b"line 0", b"head"))
END = Swap(TEXT.replace(b"line 8", b"end"))
BOTH = Swap(TOP.data.replace(b"line 8", b"end"))
IMAGE = Swap(b"\0one")
NEW_IMAGE = Swap(b"\0two")

CLEAN = {
    "edits far apart": ({"a": OLD}, {"a": TOP}, {"a": END}, {"a": BOTH}),
    "the same edit": ({"a": OLD}, {"a": TOP}, {"a": TOP}, {"a": TOP}),
    "they rename": ({"a": OLD}, {"a": TOP}, {"b": END}, {"b": BOTH}),
    "we rename": ({"a": OLD}, {"b": TOP}, {"a": END}, {"b": BOTH}),
    "both rename alike": ({"a": OLD}, {"b": TOP}, {"b": END}, {"b": BOTH}),
    "git's CRLF": ({"a": Swap(TEXT.replace(b"\n", b"\r\n"))}, {"a": TOP}, {"a": END}, {"a": BOTH}),
    "both delete": ({"a": OLD}, {}, {}, {}),
    "a file becomes a folder": ({"a": IMAGE}, {"a": IMAGE}, {"a/b": OLD}, {"a/b": OLD}),
    "a mode and new bytes": (
        {"a": IMAGE},
        {"a": Swap(IMAGE.data, executable=True)},
        {"a": NEW_IMAGE},
        {"a": Swap(NEW_IMAGE.data, executable=True)},
    ),
}
CONFLICTING = {
    "the same line": ({"a": OLD}, {"a": TOP}, {"a": OTHER_TOP}),
    "both make it": ({}, {"a": TOP}, {"a": END}),
    "we delete": ({"a": OLD}, {}, {"a": END}),
    "they delete": ({"a": OLD}, {"a": TOP}, {}),
    "two new names": ({"a": OLD}, {"b": OLD}, {"c": OLD}),
    "a rename and a deletion": ({"a": OLD}, {}, {"c": OLD}),
    "binary": ({"a": IMAGE}, {"a": NEW_IMAGE}, {"a": Swap(b"\0three")}),
    "a link": ({"a": OLD}, {"a": Swap(b"b", is_link=True)}, {"a": END}),
    "our file, their folder": ({}, {"a": OLD}, {"a/b": IMAGE}),
    "our folder, their file": ({}, {"a/b": OLD}, {"a": IMAGE}),
}


def sides_of(*trees):
    paths = {path for tree in trees for path in tree}
    return Sides(*({path: tree.get(path) for path in paths} for tree in trees))


async def merged_in(folder, *trees):
    merged = await merge(sides_of(*trees), folder, {"PATH": os.environ["PATH"]})
    return {path: file for path, file in merged.files.items() if file}, merged.conflicts


@pytest.mark.parametrize("case", CLEAN)
async def test_changes_that_do_not_overlap_are_both_kept(tmp_path, case):
    *trees, expected = CLEAN[case]
    assert await merged_in(tmp_path, *trees) == (expected, [])


@pytest.mark.parametrize("case", CONFLICTING)
async def test_a_conflict_is_found_and_stays_marked_until_it_is_resolved(tmp_path, case):
    base, ours, theirs = CONFLICTING[case]
    files, conflicts = await merged_in(tmp_path, base, ours, theirs)
    assert len(conflicts) == 1
    assert not any(other.startswith(f"{path}/") for path in files for other in files)
    (left,) = unresolved(sides_of(ours, ours, files))
    assert left.path.removesuffix(CONFLICT_SUFFIX) == conflicts[0].path

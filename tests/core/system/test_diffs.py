"""A long file's diff is as small as its change."""

import random

import pytest

from pilothouse.core.base.errors import ToolError
from pilothouse.core.system.diffs import describe_change
from pilothouse.core.system.edit_match import replace


def change_between(old, new):
    return describe_change("a", "\n".join(old), "\n".join(new))


@pytest.mark.parametrize(
    "middle",
    [
        pytest.param([f"line {number}" for number in range(2098)], id="long"),
        pytest.param([f"line {number}" for number in range(200_000)], id="very long"),
        pytest.param(["}", ""] * 5000, id="repeated"),
        pytest.param(["@@ -1 +1 @@", "\0", "\\ é\ud800", "--- a"] * 100, id="like a diff"),
    ],
)
def test_a_word_changed_at_each_end_counts_as_two_lines(middle):
    change = change_between(["first", *middle, "last"], ["start", *middle, "end"])
    assert (change.added, change.removed) == (2, 2)
    assert f"@@ -{len(middle) - 1},4 +{len(middle) - 1},4 @@" in change.diff.split("\n")


@pytest.mark.parametrize("has_git", [True, False])
def test_a_long_diff_holds_the_old_lines_and_the_new(monkeypatch, has_git):
    if not has_git:
        monkeypatch.setenv("PATH", "")
    chance = random.Random(1)
    old = [f"{chance.randrange(40)} +" for _ in range(400)]
    # With a change in every few lines, there is one hunk, and it shows the whole of both.
    new = [line if number % 3 else f"new {number}" for number, line in enumerate(old)]
    header, *rows = change_between(old, new).diff.split("\n")
    assert header == "@@ -1,400 +1,400 @@"
    assert [row[1:] for row in rows if row[0] != "+"] == old
    assert [row[1:] for row in rows if row[0] != "-"] == new


def test_a_long_new_file_is_all_additions():
    change = change_between([], ["x"] * 500)
    assert change.diff.startswith("@@ -0,0 +1,500 @@\n+x")
    assert (change.added, change.removed) == (500, 0)


def test_the_nearest_line_to_a_missed_edit_is_found_among_many_like_it():
    chance = random.Random(1)
    rows = [",".join(str(chance.randrange(999)) for _ in range(40)) for _ in range(5000)]
    with pytest.raises(ToolError, match=f"4001\t{rows[4000]}"):
        replace("\n".join(rows), rows[4000].replace(",", ";", 1), "", everywhere=False)

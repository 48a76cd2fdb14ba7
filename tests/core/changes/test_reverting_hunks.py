"""Hunks add up to the counts given elsewhere, and taking some out touches nothing else."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pilothouse.core.base.encoding import split_lines
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.redaction import Redactor
from pilothouse.core.changes.hunks import TextVersion, find_hunks, without_hunks
from pilothouse.core.changes.showing import shown_text
from pilothouse.core.system.diffs import count_changes, describe_change
from pilothouse.core.system.renames import find_renames

# Few kinds of line, so that many repeat. Some look like a diff, or like a line break.
WORDS = ["a", "b", "", "}", "+a", "@@ -1 +1 @@", "caf\xe9", "x\fy", "x\ry"]
LINES = st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from(["\n", "\r\n"])), max_size=14)
ENCODINGS = [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("", "latin-1")]


def hunks_between(old, new):
    return find_hunks(TextVersion.of(old), TextVersion.of(new))


def revert(old, new, *numbers):
    hunks = hunks_between(old, new)
    return without_hunks(TextVersion.of(old), TextVersion.of(new), [hunks[n] for n in numbers])


@settings(max_examples=300)
@given(LINES, LINES, st.sampled_from(ENCODINGS), st.data())
def test_reverting_any_set_of_hunks_changes_nothing_outside_them(old, new, encoding, data):
    mark, codec = encoding
    # With both endings in each version, neither counts as converted as a whole.
    head = ["first\n", "second\r\n"]
    old_lines = head + ["".join(line) for line in old]
    new_lines = head + ["".join(line) for line in new]

    def encode(lines):
        return (mark + "".join(lines)).encode(codec)

    hunks = hunks_between(encode(old_lines), encode(new_lines))
    chosen = [n for n in range(len(hunks)) if data.draw(st.booleans())]
    expected = list(new_lines)
    for hunk in (hunks[n] for n in reversed(chosen)):
        was = old_lines[hunk.old_start : hunk.old_start + hunk.old_count]
        expected[hunk.new_start : hunk.new_start + hunk.new_count] = was
    assert revert(encode(old_lines), encode(new_lines), *chosen) == encode(expected)
    assert len({hunk.id for hunk in hunks}) == len(hunks)


@settings(max_examples=200)
@given(st.text("ab\n", max_size=16), st.text("ab\n", max_size=16))
def test_reverting_every_hunk_gives_the_old_lines(old, new):
    hunks = hunks_between(old.encode(), new.encode())
    reverted = revert(old.encode(), new.encode(), *range(len(hunks))).decode()
    assert split_lines(reverted) == split_lines(old)
    diff = describe_change("f", old, new)
    assert sum(hunk.new_count for hunk in hunks) == diff.added
    assert sum(hunk.old_count for hunk in hunks) == diff.removed


def test_long_files_have_the_same_hunks_and_counts_alone_and_in_a_batch():
    chance = random.Random(1)
    pairs = []
    for _ in range(4):
        old = [f"{chance.randrange(40)}\n" for _ in range(600)]
        new = [line * chance.choice([0, 2, *[1] * 20]) for line in old]
        pairs.append(("".join(old), "".join(new)))
    for (old, new), counts in zip(pairs, count_changes(pairs), strict=True):
        hunks = hunks_between(old.encode(), new.encode())
        assert counts == (sum(h.new_count for h in hunks), sum(h.old_count for h in hunks))
        assert revert(old.encode(), new.encode(), *range(len(hunks))) == old.encode()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (b"a", b"a\nb\n", b"a"),
        (b"a\r\nb\r\n", b"a", b"a\r\nb\r\n"),
        (b"a\nk\nb\n", b"A\nk\nB", b"a\nk\nB"),
        (b"a\nk\nb\n", b"A\r\nk\r\nB\r\n", b"a\r\nk\r\nB\r\n"),
        (b"\xef\xbb\xbfa\nk\n", b"A\nk\n", b"a\nk\n"),
        (b"caf\xe9\nk\nb\n", b"k\nB\n", b"caf\xe9\nk\nB\n"),
        ("é\nk\n".encode("utf-16"), "ü\nk\n".encode(), "é\nk\n".encode()),
    ],
)
def test_lines_that_come_back_fit_the_file_as_it_is(old, new, expected):
    assert revert(old, new, 0) == expected


def test_a_hunk_that_the_new_encoding_cannot_hold_is_refused():
    with pytest.raises(UserError, match="Revert the whole file"):
        revert("日本\nk\n".encode(), "déjà vu, très tôt\nk\n".encode("latin-1"), 0)


def test_a_hunk_keeps_its_id_when_lines_are_added_above_it():
    [alone] = hunks_between(b"a\nk\nb\n", b"a\nk\nB\n")
    _, moved = hunks_between(b"a\nk\nb\n", b"new\nnew\na\nk\nB\n")
    assert (moved.id, moved.new_start) == (alone.id, alone.new_start + 2)


def test_a_secret_of_several_lines_moves_no_line():
    redactor = Redactor(["first-half-1\nsecond-half-2"])
    shown = shown_text("a = first-half-1\nsecond-half-2\r\nlast", redactor)
    assert shown == "a = [REDACTED]\n\nlast\n"


BODY = b"".join(b"line %d\n" % n for n in range(10))


@pytest.mark.parametrize(
    ("deleted", "added", "renames"),
    [
        ({"a": BODY}, {"b": BODY + b"more\n"}, {"b": "a"}),
        ({"a": BODY}, {"b": BODY[:21] + b"quite other\n" * 9}, {}),
        ({"a": BODY}, {"b": BODY + b"more\n", "c": BODY}, {"c": "a"}),
        ({"x/a": BODY, "x/b": BODY}, {"y/b": BODY, "z/a": BODY}, {"y/b": "x/b", "z/a": "x/a"}),
        ({"a": b"", "x/init": b""}, {"b": b"", "y/init": b""}, {"y/init": "x/init"}),
        ({"a.png": b"\0\1"}, {"b.png": b"\0\1"}, {"b.png": "a.png"}),
    ],
)
def test_a_rename_is_the_best_match_that_keeps_half_of_the_text(deleted, added, renames):
    assert find_renames(deleted, added) == renames

"""One open file: its rows, the person's place in them, and the notes among them."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pilothouse.core.changes.hunks import TextVersion, find_hunks
from pilothouse.core.protocol.changes import ChangedFile, FileChangeShown
from pilothouse.themes.loader import load_theme
from pilothouse.tui.panes.changes.inline_input import InlineInput
from pilothouse.tui.panes.changes.notes import DiffNote
from pilothouse.tui.panes.changes.outline import TOP, CodeRow, GapRow, Spot
from pilothouse.tui.panes.changes.reader import Look, Reader
from pilothouse.tui.panes.changes.verifier import VerifierFindings
from pilothouse.tui.panes.changes.versions import Versions
from pilothouse.tui.render.lines import text_of, width_of
from pilothouse.tui.render.palette import Palette
from support.verdicts import CAUTION, failing, proved

PALETTE = Palette(load_theme("dark"))
LOOK = Look(60, 12, PALETTE, is_side_by_side=False)


def versions(old, new, path="a.py"):
    old_text, new_text = ("".join(f"{line}\n" for line in lines) for lines in (old, new))
    hunks = find_hunks(TextVersion.of(old_text.encode()), TextVersion.of(new_text.encode()))
    file = ChangedFile(path=path)
    return Versions(FileChangeShown(file=file, old_text=old_text, new_text=new_text, hunks=hunks))


def shown(reader):
    return [reader.lines_of(spot)[line] for spot, line in reader.viewport.window()]


def walk(step, spot):
    while spot is not None:
        yield spot
        spot = step(spot)


@st.composite
def edited(draw, lines):
    result = list(lines)
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(result)))
        added = [f"new {n} " * n for n in draw(st.lists(st.integers(0, 30), max_size=3))]
        result[start : start + draw(st.integers(0, 4))] = added
    return result


@settings(max_examples=60, deadline=None)
@given(st.data(), st.integers(0, 50), st.booleans())
def test_whatever_is_done_each_line_has_one_row_and_the_cursor_is_in_view(data, length, is_split):
    old = [f"line {number}" for number in range(length)]
    look = LOOK._replace(is_side_by_side=is_split)
    notes = [DiffNote("On a line.", line=length // 2), DiffNote("On the file.")]
    reader = Reader(versions(old, data.draw(edited(old))), notes, look)
    moves = {
        "down": lambda: reader.viewport.step(1),
        "up": lambda: reader.viewport.step(-1),
        "page": lambda: reader.viewport.turn_page(1),
        "wheel": lambda: reader.viewport.scroll(-3),
        "end": lambda: reader.go_to_end(1),
        "unfold": reader.unfold,
        "whole": reader.toggle_whole_file,
        "resize": lambda: reader.set_look(Look(24, 3, PALETTE, not is_split)),
        "edit": lambda: reader.set_versions(versions(old, data.draw(edited(old))), notes),
        "no notes": lambda: reader.set_notes([]),
    }
    for move in data.draw(st.lists(st.sampled_from(list(moves)), max_size=10)):
        moves[move]()
        assert reader.cursor in {TOP, *(spot for spot, _ in reader.viewport.window())}

    spots = list(walk(reader.after, TOP))
    assert list(walk(reader.before, spots[-1])) == spots[::-1]
    old_lines = []
    new_lines = []
    for row in map(reader.item_at, spots):
        if isinstance(row, GapRow):
            old_lines += row.lines
            new_lines += [old[line] for line in row.lines]
        elif isinstance(row, CodeRow):
            old_lines += [] if row.old is None else [row.old]
            new_lines += [] if row.new is None else [reader.versions.new[row.new]]
    assert old_lines == list(range(length))
    assert new_lines == reader.versions.new


def test_the_cursor_s_line_keeps_its_row_while_lines_come_above_it():
    old = [f"line {number}" for number in range(100)]
    mine = [f"mine {number}" for number in range(30)]
    reader = Reader(versions(old, old[:50] + mine + old[50:]), [], LOOK)
    reader.viewport.put(Spot(1, 15), 4)
    reader.set_versions(versions(old, ["first", *old[:50], "a", "b", *mine, *old[50:]]), [])
    assert reader.viewport.cursor_y == 4
    assert text_of(shown(reader)[4]).split() == ["69", "+", "mine", "15"]


@pytest.mark.parametrize("is_side_by_side", [False, True])
@pytest.mark.parametrize(
    ("is_still_removed", "expected"), [(True, CodeRow(54, None, 1)), (False, CodeRow(50, 48))]
)
def test_the_cursor_stays_on_a_removed_line_when_the_old_version_changes(
    is_side_by_side, is_still_removed, expected
):
    lines = [f"line {number}" for number in range(100)]
    new = lines[:40] + lines[42:]
    old = [*lines[:48], "x", "", "y", "z", "", *lines[48:]]
    reader = Reader(versions(old, new), [], LOOK._replace(is_side_by_side=is_side_by_side))
    reader.viewport.put(Spot(3, 4), 6)
    # The person's own edit is merged into both sides, and a commit takes in the removal.
    later = versions(["a", "b", *(old if is_still_removed else lines)], ["a", "b", *new])
    later.file = later.file.model_copy(update={"old_version": "another"})
    reader.set_versions(later, [])
    assert reader.item_at(reader.cursor) == expected


@pytest.mark.parametrize("is_side_by_side", [False, True])
def test_content_stays_text_and_within_the_width(is_side_by_side):
    lines = ["[red]a[/] \x1b]0;title\x07 \u202e", "\t日本語" * 20, "x" * 100_000]
    look = Look(41, 200, PALETTE, is_side_by_side)
    rows = shown(Reader(versions(["old"], lines), [DiffNote("\x1b[2J[b]", "\x07")], look))
    text = re.sub(r"[\s│]", "", "".join(map(text_of, rows)))
    assert "[red]a[/]␛]0;title␇<U+202E>" in text
    assert "␛[2J[b]" in text
    assert text.count("日") == 20
    assert "99,400morecharacters" in text
    assert max(map(width_of, rows)) <= 41


def test_a_hunk_inside_a_docstring_is_coloured_as_one_and_its_new_words_are_marked():
    old = ["x = 1"] * 500 + [
        "def f():",
        '    """Start',
        *(f"    if {n} is" for n in range(20)),
        '    """',
    ]
    new = [*old[:515], "    if 13 was", *old[516:]]
    rows = shown(Reader(versions(old, new), [], LOOK))
    assert "def f():" in text_of(rows[0])
    *_, unchanged, changed, _ = next(row for row in rows if "was" in text_of(row))
    assert unchanged.style.color == PALETTE.string.color
    assert (changed.text, changed.style.bgcolor) == ("was", PALETTE.added_word.bgcolor)


def test_a_huge_diff_draws_only_what_is_in_view(monkeypatch):
    reader = Reader(versions([], [f"x = {number}" for number in range(20_000)]), [], LOOK)
    drawn = []
    draw = reader._draw
    monkeypatch.setattr(reader, "_draw", lambda spot: drawn.append(spot) or draw(spot))
    reader.go_to_end(1)
    assert "x = 19999" in text_of(shown(reader)[-1])
    assert len(drawn) < 2 * LOOK.height


TESTS = ["import x", "def test_discount_twice():", "def test_discount():", "def test_label():"]


@pytest.mark.parametrize(
    ("proof", "path", "found"),
    [
        (proved(), "tests/test_total.py", [(2, "fails without the change")]),
        (failing(), "tests/test_total.py", [(2, "90 != 81")]),
        (proved(cautions=(CAUTION,)), "tests/test_label.py", [(3, "expects something new")]),
        (proved(proved_by=("shop/cart::test_label",)), "cart_test.go", [(3, "fails without")]),
        (proved(proved_by=("t.py::test_gone[1]",)), "pkg/t.py", [(None, "test_gone[1]")]),
        (proved(proved_by=("tests.t::Case::test_label",)), "tests/t.py", [(3, "fails without")]),
        (proved(), "tests/other_test_total.py", []),
    ],
)
def test_what_the_verifier_found_is_put_at_the_test(proof, path, found):
    notes = list(VerifierFindings([proof], is_stale=False).notes_on(versions([], TESTS, path)))
    assert [note.line for note in notes] == [line for line, _ in found]
    assert all(words in note.text for note, (_, words) in zip(notes, found, strict=True))


def test_an_earlier_request_s_caution_stays_beside_its_test_and_its_failure_does_not():
    findings = VerifierFindings(
        [failing(cautions=(CAUTION,)), proved(proved_by=())], is_stale=False
    )
    (note,) = findings.notes_on(versions([], TESTS, "tests/test_label.py"))
    assert "for an earlier request: test_label expects" in note.text
    assert findings.marks_of("tests/test_total.py") == []


def test_a_file_that_proves_the_change_and_has_a_caution_gets_both_marks():
    tests = ("tests/test_label.py::test_new", "tests/test_label.py::test_newer")
    findings = VerifierFindings([proved(proved_by=tests, cautions=(CAUTION,))], is_stale=False)
    assert findings.marks_of("tests/test_label.py") == [("!", "warning"), ("◆", "success")]


@pytest.mark.parametrize(
    ("actions", "result"),
    [
        ("cut_word", "one two\nthree |"),
        ("previous cut_start", "|\nthree four"),
        ("line_start erase", "one two|three four"),
        ("previous word_left next delete", "one two\nthre| four"),
        ("next right new_line", "one two\nthree four\n|"),
    ],
)
def test_the_comment_box_edits_as_the_prompt_does(actions, result):
    box = InlineInput("Comment", print, "one two\nthree four")
    for action in actions.split():
        box.edit(action)
    box.type("|")
    assert box.text == result

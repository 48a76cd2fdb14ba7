"""The board's cursor among rows that move, and its columns in a narrow window."""

import pytest

from pilothouse.core.protocol.cards import SessionCard
from pilothouse.themes.loader import load_theme
from pilothouse.tui.board.rows import HOLD_SECONDS, SETTLING_SECONDS, Rows
from pilothouse.tui.board.table import Table, cells_of, draw_row
from pilothouse.tui.keymap import Keymap
from pilothouse.tui.render.lines import text_of, width_of
from pilothouse.tui.render.palette import Palette
from support.boards import BUSY_DAY, NOW


def cards(ids):
    return [SessionCard(id=id) for id in ids]


def order(rows):
    return "".join(card.id for card in rows.cards)


@pytest.fixture
def rows():
    """Has its cursor on `b` of `abc` since the time 0."""
    rows = Rows()
    rows.update(cards("abc"), now=0)
    rows.move_to(1, now=0)
    return rows


def test_the_cursor_goes_with_its_session(rows):
    rows.update(cards("cdab"), now=10)
    assert (order(rows), rows.selected.id, rows.is_settled(10)) == ("cdab", "b", True)


def test_the_order_is_held_while_the_cursor_moves(rows):
    rows.update(cards("dcba"), now=HOLD_SECONDS / 2)
    assert order(rows) == "abcd"
    rows.update(cards("dcba"), now=HOLD_SECONDS)
    assert order(rows) == "dcba"


@pytest.mark.parametrize(("delay", "is_settled"), [(0.1, False), (SETTLING_SECONDS + 0.1, True)])
def test_a_row_that_has_just_got_another_session_takes_no_key_at_first(rows, delay, is_settled):
    rows.update(cards("cba"), now=10)
    rows.move_to(2, now=10 + delay)
    assert rows.is_settled(10 + delay) == is_settled
    assert rows.is_settled(11 + delay)


def test_a_cursor_whose_session_has_gone_takes_no_key_at_first(rows):
    rows.update(cards("ac"), now=10)
    assert (rows.selected.id, rows.is_settled(10), rows.is_settled(11)) == ("c", False, True)
    rows.update([], now=20)
    assert rows.selected is None


def test_the_view_scrolls_with_the_cursor_s_session(rows):
    assert rows.in_view(2, now=0) == range(2)
    rows.update(cards("acdeb"), now=10)
    assert rows.in_view(2, now=10) == range(3, 5)


@pytest.mark.parametrize(
    ("width", "columns"),
    [
        (30, "State Session"),
        (56, "State Session Tasks Verdict"),
        (80, "State Session Tasks Lines Verdict Time Spend"),
        (200, "State Session Tasks Now Branch Lines Verdict Time Spend Ended"),
    ],
)
def test_columns_give_way_and_no_title_can_break_a_row(width, columns):
    hostile = BUSY_DAY[0].model_copy(update={"title": "\x1b[2J[b]a\nb\t" + "宽" * 200})
    cells = [cells_of(card, NOW, names_project=False) for card in (*BUSY_DAY, hostile)]
    widths = Table().fit_columns(cells, width)
    assert " ".join(dict(widths)) == columns
    for row in cells:
        line = draw_row(row, widths, width, Palette(load_theme("dark")), has_cursor=False)
        assert width_of(line) < width
        assert text_of(line).isprintable()


def test_a_letter_given_to_the_board_stays_with_the_changes_pane_too():
    keymap = Keymap({"stop_run": ["s"]})
    assert keymap.problems == []
    assert (keymap.find("s", "board"), keymap.keys["steer"]) == ("stop_run", [])
    assert keymap.find("s", "changes") == "send_review"

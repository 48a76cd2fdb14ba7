"""Scrolling over blocks whose heights are not known in advance."""

from hypothesis import given
from hypothesis import strategies as st

from pilothouse.tui.panes.scroller import Scroller


@given(st.lists(st.integers(0, 9)), st.integers(1, 12), st.lists(st.integers(-20, 20)))
def test_it_scrolls_like_one_long_list_of_lines(heights, rows, moves):
    scroller = Scroller(lambda: len(heights), heights.__getitem__, follows=True)
    lines = [(index, line) for index, height in enumerate(heights) for line in range(height)]
    last = max(0, len(lines) - rows)
    top = last
    for move in moves:
        scroller.scroll(move, rows)
        top = min(last, max(0, top + move))
        assert scroller.window(rows) == lines[top : top + rows]
        assert (scroller.top is None) == (top == last)


def test_only_the_blocks_in_view_are_measured():
    measured = set()
    scroller = Scroller(lambda: 100_000, lambda index: measured.add(index) or 3, follows=True)
    scroller.scroll(-30, 30)
    scroller.window(30)
    assert len(measured) <= 21

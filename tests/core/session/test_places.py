"""A comment is found again in a later version of its file."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.session.places import locate, place_at

SOURCE = """\
import math

def area(radius):
    if radius < 0:
        return None
    return math.pi * radius * radius

def side(area):
    if area < 0:
        return None
    return math.sqrt(area)
"""
FORMULA = "    return math.pi * radius * radius\n"
AREA = SOURCE[SOURCE.index("def area") : SOURCE.index("def side")]
FIRST_GUARD = "    if radius < 0:\n        return None\n"
SECOND_GUARD = "    if area < 0:\n        return None\n"


@pytest.mark.parametrize(
    ("lines", "later", "expected"),
    [
        ((6, 6), f"# One.\n# Two.\n{SOURCE}", (8, 8, "kept")),
        ((6, 6), SOURCE.replace("    ", "\t"), (6, 6, "kept")),
        ((3, 6), f"{SOURCE.replace(AREA, '')}\n{AREA}", (8, 11, "kept")),
        ((10, 10), SOURCE.replace(FIRST_GUARD, ""), (8, 8, "kept")),
        ((6, 6), SOURCE.replace(FORMULA, "    a = 1\n    return a\n"), (6, 7, "changed")),
        ((4, 6), SOURCE.replace("None", "0"), (4, 6, "changed")),
        ((6, 6), f"x = 1\n{FORMULA.replace('pi', 'tau')}y = 2\n", (2, 2, "changed")),
        ((1, 1), SOURCE.replace("import math", "from os import sep"), (1, 1, "changed")),
        ((11, 11), SOURCE.replace("return math.sqrt(area)", "pass"), (11, 11, "changed")),
        ((6, 6), SOURCE.replace(FORMULA, ""), (5, 5, "gone")),
        ((6, 6), "", (0, 0, "gone")),
        # The same line is still in the other function, and must not be taken for it.
        ((5, 5), SOURCE.replace("None", "0", 1), (5, 5, "changed")),
        ((5, 5), SOURCE.replace(AREA, ""), (2, 2, "gone")),
        ((10, 10), SOURCE.replace(SECOND_GUARD, ""), (8, 8, "gone")),
    ],
)
def test_a_comment_follows_its_lines_or_says_what_became_of_them(lines, later, expected):
    place = place_at("a.py", "new", SOURCE.splitlines(), *lines)
    found = locate(place, later.splitlines())
    if expected[2] == "gone":
        assert found.state == "gone"
        assert abs(found.last - expected[1]) <= 2
    else:
        assert found == expected


LINES = st.lists(st.sampled_from(["", "}", "return None", "total += price"]), max_size=30)


@given(LINES, LINES, LINES)
def test_a_comment_stays_put_in_a_file_that_has_not_changed(before, quoted, after):
    lines = [*before, "}", *quoted, *after]
    first = len(before) + 1
    last = first + len(quoted)
    assert locate(place_at("a", "new", lines, first, last), lines) == (first, last, "kept")


@given(LINES, LINES, LINES, LINES)
def test_a_line_like_no_other_is_found_whatever_happens_around_it(before, after, above, below):
    number = len(before) + 1
    place = place_at("a", "new", [*before, "unique()", *after], number, number)
    assert locate(place, [*above, "unique()", *below]) == (len(above) + 1, len(above) + 1, "kept")


@given(LINES, LINES, LINES)
def test_a_comment_always_lies_within_the_file(before, after, later):
    number = len(before) + 1
    place = place_at("a", "new", [*before, "total += price", *after], number, number)
    found = locate(place, later)
    assert 0 <= found.first <= found.last <= len(later)

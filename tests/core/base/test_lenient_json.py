import pytest

from pilothouse.core.base.lenient_json import read_all


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
def test_a_line_comment_ends_at_any_line_break(line_break):
    lines = ["{", '"a": 1, // the first', '"b": 2 // the last', "}"]
    assert read_all(line_break.join(lines)) == {"a": 1, "b": 2}

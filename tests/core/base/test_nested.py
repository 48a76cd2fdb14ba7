"""Looking inside data of any shape."""

import pytest

from pilothouse.core.base.nested import field_at, table_at


@pytest.mark.parametrize(
    ("value", "field", "table"),
    [
        ({"a": {"b": {"c": 1}}}, {"c": 1}, {"c": 1}),
        ({"a": {"b": False}}, False, {}),
        ({"a": ["b"]}, None, {}),
        ("a", None, {}),
        (None, None, {}),
    ],
)
def test_any_other_shape_on_the_way_gives_nothing(value, field, table):
    assert field_at(value, "a", "b") == field
    assert table_at(value, "a", "b") == table

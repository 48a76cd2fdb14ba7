import pytest

from pilothouse.core.plans.markers import Marker, find_markers


def test_markers_in_prose_are_found_in_order():
    text = "It's done: **[I-001:implemented]**\n\n- [DONE:VC-001]: yes, it's so\n- [i-002: Current]"
    assert find_markers(text) == [
        Marker("I-001", "implemented"),
        Marker("VC-001", "done"),
        Marker("i-002", "current"),
    ]


@pytest.mark.parametrize(
    "around",
    [
        "`{}`",
        "``a ` {}``",
        "```\n{}\n```",
        "~~~\n{}",
        "Like so:\n\n    {}",
        "> {}",
        "> The file says\n{}",
        "- a\n  > {}",
        'I will write "{}" later.',
        'It says "then\n\nwrite {}".',
        "It says “now {}”.",
        "It says '{}'.",
        "「{}」",
        "<code>{}</code>",
    ],
)
def test_a_marker_in_quotes_or_code_is_none(around):
    assert find_markers(around.format("[DONE:VC-001] [I-001:current]")) == []

import pytest

from pilothouse.core.base.screen import Screen


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("Checking objects: 1%\rChecking objects: 9%\r\ndone", "Checking objects: 9%\ndone"),
        # This program counts the rows that it wrapped into.
        ("kept\nfifteen letters\r\x1b[2K\x1b[1A\x1b[2Knew", "kept\nnew"),
    ],
)
def test_a_meter_that_is_wider_than_the_terminal_shows_once(output, shown):
    screen = Screen(10, takes_input=False)
    screen.write(output)
    assert screen.text() == shown


def test_a_line_editor_returns_to_the_start_of_its_wrapped_row():
    screen = Screen(10)
    screen.write(">>> 123456 \r789")
    assert screen.text() == ">>> 123456789"

import pytest

from pilothouse.tui.terminal.plain_pastes import Pasted, PasteFinder


def find(*pieces):
    """Feeds pieces that follow each other at once. Returns what was found, and each wait."""
    unread = list(pieces)
    waits = []

    def has_more_within(seconds):
        waits.append(seconds)
        return bool(unread)

    finder = PasteFinder(has_more_within, is_command=lambda line: line == "/new")
    found = []
    while unread:
        found += finder.feed(unread.pop(0))
    return found, waits


@pytest.mark.parametrize("typed", ["\r", "a", "text\r", "text\r\n", "\r\r", "\rnext", "/new\r"])
def test_an_enter_is_passed_on_with_no_wait(typed):
    assert find(typed) == ([typed], [0])


@pytest.mark.parametrize(
    ("burst", "found"),
    [
        ("one\rtwo", [Pasted("one\rtwo")]),
        ("one\ntwo\r", [Pasted("one\ntwo"), "\r"]),
        ("\rone\r\n\r\n\t二\r\n", [Pasted("\rone\r\n\r\n\t二\r\n")]),
        ("/health is\rdown", [Pasted("/health is\rdown")]),
        ("/new\rfix it\r", ["/new\r", "fix it\r"]),
        ("/new\rone\rtwo", ["/new\r", Pasted("one\rtwo")]),
    ],
)
def test_a_burst_of_lines_is_one_paste_wherever_it_is_cut(burst, found):
    for cut in range(1, len(burst)):
        assert find(burst[:cut], burst[cut:])[0] == found


def test_the_click_that_pastes_does_not_hide_the_paste():
    found, _ = find("\x1b[I\x1b[<1;5;5Mone\rtwo")
    assert found == ["\x1b[I", "\x1b[<1;5;5M", Pasted("one\rtwo")]


@pytest.mark.parametrize("keys", ["\x1b[200~a\rb\rc\x1b[201~", "a\x1b\rb"])
def test_a_marked_paste_and_a_key_are_left_alone_wherever_they_are_cut(keys):
    for cut in range(1, len(keys)):
        assert "".join(find(keys[:cut], keys[cut:])[0]) == keys

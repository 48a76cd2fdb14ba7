"""The order in which the Changes pane asks for a large change."""

from pilothouse.core.protocol.changes import ChangedFile, ChangesListed, FileChangeShown, Scope
from pilothouse.core.protocol.live import Ready
from pilothouse.themes.loader import load_theme
from pilothouse.tui.panes.changes.browser import Browser
from pilothouse.tui.panes.changes.reader import Look
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.state.view import SessionView

FILES = tuple(ChangedFile(path=path) for path in "abcd")


class Opening:
    """A browser that has asked for its first two files, and what it has asked since."""

    def __init__(self):
        view = SessionView()
        view.ready = Ready(
            session="s", cwd="/", branch=None, approval="edits", theme="dark", model="a/b"
        )
        self.asked = []
        look = Look(80, 24, Palette(load_theme("dark")), is_side_by_side=False)
        self.browser = Browser(view, lambda *asked: self.asked.append(asked), look, lambda: None)
        self.browser.catch_up(2)

    def answer(self, kind, **fields):
        """Answers the one open request, draws, and returns the request."""
        [(command, on_reply, _)] = self.asked
        self.asked.clear()
        on_reply(kind(**fields))
        self.browser.catch_up(2)
        return command

    def list_files(self, count):
        fields = {"files": FILES[:count], "pending": len(FILES) - count}
        return self.answer(ChangesListed, scope=Scope(), title="", **fields)


def test_what_is_in_view_comes_first_and_then_the_rest():
    opening = Opening()
    browser = opening.browser
    assert opening.list_files(2).first == 2
    assert opening.answer(FileChangeShown, file=FILES[0], is_partial=True).first_page
    assert (browser.is_loading, browser.is_partial) == (False, True)
    assert opening.list_files(4).first == 0
    assert browser.is_partial
    assert not opening.answer(FileChangeShown, file=FILES[0]).first_page
    assert (browser.is_partial, len(browser.files), opening.asked) == (False, 4, [])


def test_a_choice_beyond_the_first_files_holds():
    opening = Opening()
    opening.browser.choose_when_listed("d")
    opening.list_files(2)
    opening.list_files(4)
    assert opening.browser.file.path == "d"

"""Suggestions for a slash command or a mentioned file."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Final, NamedTuple

from pilothouse.core.base.fuzzy import FuzzyFinder
from pilothouse.tui.render.lines import Line
from pilothouse.tui.render.menu import draw_menu
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench

ROWS: Final = 8


class Suggestion(NamedTuple):
    text: str
    remark: str = ""


class Completion:
    def __init__(self, app: "Workbench", on_change: Callable[[], None]) -> None:
        self._app, self._on_change = app, on_change
        self.suggestions: Sequence[Suggestion] = ()
        self._word, self._at, self._moved = "", 0, False

    def draw(self, width: int, palette: Palette) -> list[Line]:
        rows = min(ROWS, max(1, self._app.size.height // 3))
        return draw_menu(self.suggestions, self._at, rows, width, palette)

    def update(self) -> None:
        prompt, link = self._app.prompt, self._app.link
        typed = re.search(r'(?<!\S)@(?:"[^"]*|[^\s"]*)$', prompt.before_cursor[-300:])
        command = prompt.cursor_at_end_of_text and re.fullmatch(r"/[\w:-]*", prompt.text)
        word = "" if prompt.is_recalled else command[0] if command else typed[0] if typed else ""
        if word == self._word:
            return
        self._word = word
        if not word or not link:
            self.offer(word, ())
        elif command:
            self.offer(word, _commands(self._app, word))
        else:
            link.find_files(word.strip('@"'), lambda paths: self.offer(word, _mentions(paths)))

    def offer(self, word: str, suggestions: Sequence[Suggestion]) -> None:
        if word == self._word:
            self.suggestions, self._at, self._moved = suggestions, 0, False
            self._on_change()

    def take(self, action: str | None) -> bool:
        """Whether the action was meant for the suggestions."""
        if not self.suggestions:
            return False
        if action in ("previous", "next"):
            self._at = (self._at + (1 if action == "next" else -1)) % len(self.suggestions)
            self._moved = True
            self._on_change()
        elif action == "escape":
            self.offer(self._word, ())
        elif action == "next_pane" or (action == "send" and self._is_meant()):
            text = self.suggestions[self._at].text
            self._app.prompt.replace_last(len(self._word), text + " " * (not text.endswith("/")))
        else:
            return False
        return True

    def _is_meant(self) -> bool:
        """Enter sends what is typed out in full, and never runs a command that is not."""
        texts = [suggestion.text for suggestion in self.suggestions]
        begun = self._word[0] == "@" or texts[0].startswith(self._word)
        return self._moved or (begun and self._word not in texts)


def _commands(app: "Workbench", word: str) -> list[Suggestion]:
    from pilothouse.tui.commands.slash import available

    commands = available(app)
    listed = [
        Suggestion(f"/{name}", f"{one.takes}  {one.purpose}".strip())
        for name, one in commands.items()
    ]
    return [listed[index] for index in FuzzyFinder(commands).find(word[1:], len(listed))]


def _mentions(paths: Sequence[str]) -> list[Suggestion]:
    return [Suggestion(f'@"{path}"' if re.search(r"[\s@]", path) else f"@{path}") for path in paths]

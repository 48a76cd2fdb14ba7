"""Suggestions for a slash command or a mentioned file, shown above the prompt."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Final, NamedTuple

from pilothouse.core.base.fuzzy import FuzzyFinder
from pilothouse.tui.render.lines import Line
from pilothouse.tui.render.menu import draw_menu
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.ui import SessionUi

if TYPE_CHECKING:
    from pilothouse.core.protocol.live import FilesFound

_MOST_ROWS: Final = 8
_COMMAND: Final = re.compile(r"/[\w:-]*")
_MENTION: Final = re.compile(r'(?<!\S)@(?:"[^"]*|[^\s"]*)$')
_LONGEST_MENTION: Final = 300


class Suggestion(NamedTuple):
    """What would replace the word being typed."""

    text: str
    remark: str = ""


class Completion:
    """The suggestions for the word at the prompt's cursor, and which of them is chosen."""

    def __init__(self, ui: SessionUi, on_change: Callable[[], None]) -> None:
        self._ui = ui
        self._on_change = on_change
        self._word = ""
        self._suggestions: Sequence[Suggestion] = ()
        self._chosen = 0
        self._has_moved = False
        """Whether the person has used the arrows on these suggestions."""

    def draw(self, width: int, screen_height: int, palette: Palette) -> list[Line]:
        rows = min(_MOST_ROWS, max(1, screen_height // 3))
        return draw_menu(self._suggestions, self._chosen, rows, width, palette)

    def update(self) -> None:
        """Looks for suggestions again, if the word at the cursor has changed."""
        word = self._word_at_cursor()
        if word == self._word:
            return
        self._word = word
        if not word or self._ui.view is None:
            self._offer(())
        elif word.startswith("/"):
            self._offer(_suggest_commands(self._ui, word))
        else:
            from pilothouse.core.protocol.commands import FindFiles

            self._ui.request(FindFiles(query=word.strip('@"')), partial(self._offer_files, word))

    def handle_action(self, action: str | None) -> bool:
        """Returns whether the key's action was meant for the suggestions."""
        if not self._suggestions:
            return False
        if action in ("previous", "next"):
            step = 1 if action == "next" else -1
            self._chosen = (self._chosen + step) % len(self._suggestions)
            self._has_moved = True
            self._on_change()
        elif action == "escape":
            self._offer(())
        elif action == "next_pane" or (action == "send" and self._does_enter_complete()):
            self._accept()
        else:
            return False
        return True

    def _word_at_cursor(self) -> str:
        """Returns the command or the mention that is being typed, or else an empty string."""
        prompt = self._ui.prompt
        if prompt.is_browsing_history:
            return ""
        if prompt.cursor_at_end_of_text and _COMMAND.fullmatch(prompt.text):
            return prompt.text
        mention = _MENTION.search(prompt.before_cursor[-_LONGEST_MENTION:])
        return mention[0] if mention else ""

    def _offer(self, suggestions: Sequence[Suggestion]) -> None:
        self._suggestions = suggestions
        self._chosen = 0
        self._has_moved = False
        self._on_change()

    def _offer_files(self, word: str, found: "FilesFound") -> None:
        # The person may have typed on while the engine searched.
        if word == self._word:
            self._offer([Suggestion(_mention(path)) for path in found.paths])

    def _accept(self) -> None:
        text = self._suggestions[self._chosen].text
        is_folder = text.endswith("/")
        self._ui.prompt.replace_last(len(self._word), text if is_folder else f"{text} ")

    def _does_enter_complete(self) -> bool:
        """Enter sends what is typed out in full, and never runs a command that is not."""
        if self._has_moved:
            return True
        texts = [suggestion.text for suggestion in self._suggestions]
        is_begun = self._word.startswith("@") or texts[0].startswith(self._word)
        return is_begun and self._word not in texts


def _suggest_commands(ui: SessionUi, word: str) -> list[Suggestion]:
    # Not needed for the first frame.
    from pilothouse.tui.commands.slash import available_commands

    commands = available_commands(ui)
    suggestions = [
        Suggestion(f"/{name}", f"{command.arguments}  {command.purpose}".strip())
        for name, command in commands.items()
    ]
    matches = FuzzyFinder(commands).find(word[1:], len(suggestions))
    return [suggestions[index] for index in matches]


def _mention(path: str) -> str:
    needs_quotes = re.search(r"[\s@]", path)
    return f'@"{path}"' if needs_quotes else f"@{path}"

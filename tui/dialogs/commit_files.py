"""The list of files in the dialog of `/commit`, with what is chosen of each."""

from collections.abc import Sequence
from typing import Final

from rich.cells import cell_len

from pilothouse.core.base.text import counted
from pilothouse.core.protocol.changes import ChangeAuthor, FileStatus
from pilothouse.core.protocol.shipping import CommitFile, Portion
from pilothouse.tui.render.lines import Line, fit, shaded, span, width_of
from pilothouse.tui.render.palette import Palette

_LETTERS: Final[dict[FileStatus, str]] = {
    "added": "A",
    "modified": "M",
    "deleted": "D",
    "renamed": "R",
}
_AUTHORS: Final[dict[ChangeAuthor, str]] = {
    "agent": "",
    "other": "not the agent's",
    "both": "partly the agent's",
    "unsure": "maybe not the agent's",
}
_BOXES: Final[dict[Portion | None, str]] = {
    None: "[ ]",
    "whole": "[x]",
    "agent": "[~]",
    "staged": "[~]",
}
_PAGE: Final = 10


class CommitFiles:
    """The rows, the cursor and the choices."""

    def __init__(self, files: Sequence[CommitFile], task: str) -> None:
        self.files = files
        self.cursor = 0
        self._task = task
        self._choices = {file.path: file.chosen for file in files}

    @property
    def chosen(self) -> dict[str, Portion]:
        """Has both paths of a rename."""
        chosen: dict[str, Portion] = {}
        for file in self.files:
            if portion := self._choices[file.path]:
                chosen[file.path] = portion
                if file.old_path:
                    chosen[file.old_path] = "whole"
        return chosen

    @property
    def is_partial(self) -> bool:
        """Whether the commit would differ from the tree that the checks ran on."""
        return any(portion != "whole" for portion in self._choices.values())

    @property
    def chosen_size(self) -> str:
        """Counts files and lines. The lines of a file that is chosen in part are not known."""
        files = [file for file in self.files if self._choices[file.path]]
        if not files:
            return "No file chosen"
        count = counted(len(files), "file")
        if in_part := [file for file in files if self._choices[file.path] != "whole"]:
            return f"{count} ({len(in_part):,} in part)"
        added = sum(file.added for file in files)
        removed = sum(file.removed for file in files)
        return f"{count} +{added:,} −{removed:,}"

    def refresh(self, files: Sequence[CommitFile]) -> None:
        """Takes a newer list. Nothing becomes chosen that the person has not seen chosen."""
        earlier = self._choices
        self.files = files
        self.cursor = max(0, min(self.cursor, len(files) - 1))
        self._choices = {}
        for file in files:
            portion = earlier.get(file.path)
            self._choices[file.path] = portion if portion in file.portions else None

    def move(self, key: str) -> None:
        count = len(self.files)
        steps = {"up": -1, "k": -1, "down": 1, "j": 1, "pageup": -_PAGE, "pagedown": _PAGE}
        steps |= {"home": -count, "end": count}
        self.cursor = max(0, min(self.cursor + steps.get(key, 0), count - 1))

    def cycle(self) -> None:
        """Goes to the file's next portion, and after the last to none."""
        if not self.files:
            return
        file = self.files[self.cursor]
        options: list[Portion | None] = [*file.portions]
        if not file.required:
            options.append(None)
        present = self._choices[file.path]
        following = options.index(present) + 1 if present in options else 0
        self._choices[file.path] = options[following % len(options)]

    def toggle_all(self) -> None:
        choice: Portion | None = "whole" if self.is_partial else None
        for file in self.files:
            if not file.required:
                self._choices[file.path] = choice

    def draw(self, rows: int, width: int, palette: Palette, *, has_keys: bool) -> list[Line]:
        count = len(self.files)
        first = max(0, min(self.cursor - rows // 2, count - rows))
        chosen_count = sum(map(bool, self._choices.values()))
        title = f"Files: {chosen_count:,} of {count:,} chosen"
        if count > rows:
            title += f" · {first + 1:,}–{first + rows:,} shown"
        rule, style = ("━", palette.heading) if has_keys else ("─", palette.muted)
        lines = [[span(f"{rule} {title} ".ljust(width, rule), style)]]
        for index, file in enumerate(self.files[first : first + rows], first):
            is_current = has_keys and index == self.cursor
            line = self._draw_file(file, width, palette, is_current=is_current)
            lines.append(shaded(line, width, palette.selected) if is_current else line)
        return lines

    def _draw_file(
        self, file: CommitFile, width: int, palette: Palette, *, is_current: bool
    ) -> Line:
        portion = self._choices[file.path]
        style = palette.text if portion else palette.muted
        cursor = "▸" if is_current else " "
        left = [span(f"{cursor}{_BOXES[portion]} {_LETTERS[file.status]} ", style)]
        right = [span(f"  {self._words_for(file, portion)}".rstrip(), palette.warning)]
        if portion in (None, "whole") and (file.added or file.removed):
            right.append(span(f" +{file.added:,}", palette.success))
            right.append(span(f" −{file.removed:,}", palette.error))
        room = max(width // 3, width - width_of(left) - width_of(right))
        path = span(f"{file.old_path} → {file.path}" if file.old_path else file.path).text
        while cell_len(path) > room:  # The end of a path says the most.
            path = f"…{path[2:]}"
        padding = " " * (room - cell_len(path))
        return fit([*left, span(path + padding, style), *right], width)

    def _words_for(self, file: CommitFile, portion: Portion | None) -> str:
        if portion == "agent":
            return f"only the lines of {self._task}" if self._task else "only the agent's lines"
        if portion == "staged":
            return "only what is staged"
        author = "" if file.required else _AUTHORS[file.author]
        if not author and "agent" in file.portions:
            author = f"has more than {self._task}"
        return ", ".join(filter(None, [author, file.remark]))

"""The two versions of a changed file, as lines."""

from pilothouse.core.base.encoding import split_lines
from pilothouse.core.protocol.changes import FileChangeShown
from pilothouse.core.protocol.comments import Side


class Versions:
    """What the engine has shown of one file."""

    def __init__(self, shown: FileChangeShown) -> None:
        self.file = shown.file
        self.hunks = shown.hunks
        self.remarks = shown.remarks
        self.is_partial = shown.is_partial
        self.old = split_lines(shown.old_text)
        self.new = split_lines(shown.new_text)

    def lines(self, side: Side) -> list[str]:
        return self.old if side == "old" else self.new

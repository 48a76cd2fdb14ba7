"""Who changed the files when, as a fold over a session's entries."""

from dataclasses import dataclass, field

from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.entries import LogEntry, TurnStarted, UserMessage
from pilothouse.core.protocol.safety import Checkpointed, FilesRestored, FileWritten


@dataclass(frozen=True)
class CommandSpan:
    """Time in which a command or a job of the agent's ran, and files changed."""

    start: Checkpointed
    end: Checkpointed

    @property
    def turn(self) -> int:
        return self.start.turn

    @property
    def task(self) -> str | None:
        return self.start.task


@dataclass
class FileChangeLog:
    turn: int = 0
    """The id of the entry that started the latest turn."""
    prompts: dict[int, str] = field(default_factory=dict)
    latest: Checkpointed | None = None
    left_by_commands: str = ""
    """The tree after the last command that changed it."""
    work: list[CommandSpan | FileWritten] = field(default_factory=list)
    undone: list[FilesRestored] = field(default_factory=list)
    redoable: int = 0
    """How many of the last undos can still be redone."""

    @property
    def not_undone(self) -> list[CommandSpan | FileWritten]:
        gone = {turn for undo in self.undone for turn in undo.turns}
        return [work for work in self.work if work.turn not in gone]

    def apply(self, entry: LogEntry) -> None:
        match entry:
            case TurnStarted():
                self.turn = entry.id
            case UserMessage():
                self.prompts.setdefault(self.turn, one_line(entry.text, 80))
            case Checkpointed():
                start, self.latest = self.latest, entry
                if start and (start.command or start.jobs) and start.tree != entry.tree:
                    self.work.append(CommandSpan(start, entry))
                    self.left_by_commands = entry.tree
                    self.redoable *= not start.command
            case FileWritten():
                self.work.append(entry)
                self.redoable = 0
            case FilesRestored() if entry.action == "undo":
                self.undone.append(entry)
                self.redoable += 1
            case FilesRestored() if self.undone:
                self.undone.pop()
                self.redoable -= 1

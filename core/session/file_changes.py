"""Which changes to files are the agent's, and which are undone, as a fold over a session's entries.

`undo/recorder.py` writes the entries. This fold reads no file, and only keeps the list.

The rules:

- A file tool's change is always the agent's. It is one `FileWritten`.
- Two checkpoints in a row bound a span of time. The span is the agent's if the first names a
  command or says that a job runs, and the two trees differ. Other spans are dropped.
- A change belongs to one turn. A span belongs to the turn of the checkpoint that begins it.
- Nothing is removed from `changes`. An undo takes back whole turns, and `not_undone` leaves those
  out.
- Undos form a stack, and a redo pops the last.
- A change by a file tool or by a command ends the chance to redo. A change while only background
  jobs ran does not.
- A rewind of the conversation keeps all the changes, because the files still have them. It drops
  the `prompts` of the turns that it sets aside.
"""

from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.entries import LogEntry, TurnStarted, UserMessage
from pilothouse.core.protocol.safety import Checkpointed, FilesRestored, FileWritten

_MAX_PROMPT_LENGTH: Final = 80


@dataclass(frozen=True)
class CommandSpan:
    """A span of time in which a command or a job of the agent's ran, and files changed."""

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
    """The agent's changes to files in one session, and the undos of them."""

    turn: int = 0
    """The id of the entry that started the latest turn."""
    prompts: dict[int, str] = field(default_factory=dict)
    """The start of each turn's first message, by turn."""
    last_checkpoint: Checkpointed | None = None
    """The checkpoint that began the current span."""
    tree_after_commands: str = ""
    """The tree after the last command that changed it."""
    changes: list[CommandSpan | FileWritten] = field(default_factory=list)
    """Every change of the agent's, oldest first."""
    undone: list[FilesRestored] = field(default_factory=list)
    """The undos that have not been redone, oldest first."""
    redoable_count: int = 0
    """How many of the last undos can still be redone."""

    @property
    def not_undone(self) -> list[CommandSpan | FileWritten]:
        undone_turns = {turn for undo in self.undone for turn in undo.turns}
        return [change for change in self.changes if change.turn not in undone_turns]

    def apply(self, entry: LogEntry) -> None:
        match entry:
            case TurnStarted():
                self.turn = entry.id
            case UserMessage():
                self.prompts.setdefault(self.turn, one_line(entry.text, _MAX_PROMPT_LENGTH))
            case Checkpointed():
                if self.last_checkpoint:
                    self._end_span(self.last_checkpoint, entry)
                self.last_checkpoint = entry
            case FileWritten():
                self.changes.append(entry)
                self.redoable_count = 0
            case FilesRestored(action="undo"):
                self.undone.append(entry)
                self.redoable_count += 1
            case FilesRestored(action="redo") if self.undone:
                self.undone.pop()
                self.redoable_count -= 1

    def _end_span(self, start: Checkpointed, end: Checkpointed) -> None:
        agent_was_active = start.command or start.jobs
        if not agent_was_active or start.tree == end.tree:
            return
        self.changes.append(CommandSpan(start, end))
        self.tree_after_commands = end.tree
        if start.command:
            self.redoable_count = 0

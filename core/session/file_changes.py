"""Which changes to files are the agent's, and which are undone, as a fold over a session's entries.

This is the one record of who changed what. Undo, diffs, reports, reviews and the verifier all read
it, through `undo/changes.py`. `undo/recorder.py` writes the entries. This fold reads no file.

The rules:

- A file tool's change is always the agent's. It is one `FileWritten`.
- Two checkpoints in a row bound a span of time. The span is kept if the first names a command or
  says that a job runs, and the second says that some change in it may be the agent's.
- A change belongs to one turn. A span belongs to the turn of the checkpoint that begins it.
- Nothing is removed from `changes`. An undo takes back some turns, one task in them, or some files,
  and `not_undone` leaves those out. A file that an undo left as it was is not undone.
- An undo or a redo that wrote no file counts for nothing.
- A revert of hunks or files is an undo that names lines, and not work. So it leaves `not_undone`
  as it is, and whoever sums up the work takes `reverts` out of the sum.
- Undos form a stack, and a redo pops the last. Only a revert can be redone out of order.
- A change by a file tool or by a command ends the chance to redo. A change while only background
  jobs ran does not.
- A rewind of the conversation keeps all the changes, because the files still have them. It drops
  the `prompts` of the turns that it sets aside.
"""

from dataclasses import dataclass, field, replace
from itertools import takewhile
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
    only: frozenset[str] | None = None
    """If set, an undo has taken back the changes to all but these files."""
    without: frozenset[str] = frozenset()
    """An undo has taken back the changes to these files."""

    @property
    def id(self) -> int:
        return self.end.id

    @property
    def turn(self) -> int:
        return self.start.turn

    @property
    def task(self) -> str | None:
        return self.start.task

    def includes(self, path: str) -> bool:
        return path not in self.without and (self.only is None or path in self.only)


Work = CommandSpan | FileWritten
"""One piece of the agent's work on the files."""


def agent_changed_files(start: Checkpointed, end: Checkpointed) -> bool:
    """Whether any change between two checkpoints in a row may be the agent's."""
    if not start.command and not start.jobs:
        return False
    if end.authors is None:
        return start.tree != end.tree
    return end.authors.may_include_agent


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
    changes: list[Work] = field(default_factory=list)
    """Every change of the agent's, oldest first."""
    restores: list[FilesRestored] = field(default_factory=list)
    """Every undo and redo, oldest first."""
    undone: list[FilesRestored] = field(default_factory=list)
    """The undos that have not been redone, oldest first."""
    redoable_count: int = 0
    """How many of the last undos can still be redone."""

    @property
    def not_undone(self) -> list[Work]:
        work = list(self.changes)
        for undo in self.undone:
            remainders = (_remainder_of(piece, undo) for piece in work)
            work = [piece for piece in remainders if piece]
        return work

    @property
    def reverts(self) -> list[FilesRestored]:
        """The reverts of hunks and files that bear on the work, oldest first.

        Work may lie between a revert and a redo that names it, so those two are both kept.
        """
        reverts = {undo.id: undo for undo in self.restores if _names_lines(undo)}
        redos = [redo for redo in self.restores if redo.redoes in reverts]
        redone = [reverts[redo.redoes] for redo in redos if redo.redoes]
        not_redone = [undo for undo in self.undone if _names_lines(undo)]
        return sorted([*not_redone, *redone, *redos], key=lambda entry: entry.id)

    @property
    def written_in_this_turn(self) -> set[str]:
        """The files that file tools have written in the latest turn."""
        of_turn = takewhile(lambda piece: piece.turn == self.turn, reversed(self.changes))
        return {piece.step.path for piece in of_turn if isinstance(piece, FileWritten)}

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
            case FilesRestored(action="undo") if entry.steps:
                self.restores.append(entry)
                self.undone.append(entry)
                self.redoable_count += 1
            case FilesRestored(action="redo") if entry.steps:
                self.restores.append(entry)
                self._redo(entry)

    def _end_span(self, start: Checkpointed, end: Checkpointed) -> None:
        if not agent_changed_files(start, end):
            return
        self.changes.append(CommandSpan(start, end))
        self.tree_after_commands = end.tree
        if start.command:
            self.redoable_count = 0

    def _redo(self, redo: FilesRestored) -> None:
        if redo.redoes is not None:
            redoable = self.undone[len(self.undone) - self.redoable_count :]
            if any(undo.id == redo.redoes for undo in redoable):
                self.redoable_count -= 1
            self.undone = [undo for undo in self.undone if undo.id != redo.redoes]
            return
        if not self.undone or self.undone[-1].turns != redo.turns:
            return
        undo = self.undone.pop()
        if not redo.kept:
            self.redoable_count = max(0, self.redoable_count - 1)
            return
        # The files that the redo left are still undone, and another redo can bring them back.
        steps = tuple(step for step in undo.steps if step.path in redo.kept)
        self.undone.append(undo.model_copy(update={"steps": steps, "paths": redo.kept}))


def _names_lines(undo: FilesRestored) -> bool:
    return undo.revert is not None and bool(undo.revert.towards)


def _remainder_of(piece: Work, undo: FilesRestored) -> Work | None:
    """Returns what is left of a piece of work after an undo."""
    is_meant = piece.turn in undo.turns and undo.task in (None, piece.task)
    if not is_meant or piece.id > undo.id or _names_lines(undo):
        return piece
    kept = frozenset(undo.kept)
    if isinstance(piece, FileWritten):
        path = piece.step.path
        is_other_file = bool(undo.paths) and path not in undo.paths
        return piece if is_other_file or path in kept else None
    if undo.paths:
        return replace(piece, without=piece.without | (set(undo.paths) - kept))
    only = frozenset(filter(piece.includes, kept))
    return replace(piece, only=only) if only else None

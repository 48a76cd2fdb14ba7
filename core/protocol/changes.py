"""Looking through changes to files, and reverting some of them.

A client sends `ListChanges`, and hands a `ChangedFile` from the reply back unaltered, to see it or
to revert it. A `ChangedFile` names both of its versions, so the engine remembers nothing about what
a client has on its screen, and what is reverted is exactly what was shown.

A large change takes long to compare. To show something at once, a client asks for the `first` few
files and the `first_page` of one, and then for all of it, if the reply says that there is more.

To stay live, a client lists again after a `FileWritten`, a `Checkpointed` or a `FilesRestored`,
and shows a file again only if one of its versions is new.
"""

from typing import Literal

from pilothouse.core.protocol.base import Frozen, Ticketed

ScopeKind = Literal["session", "turn", "task", "uncommitted", "branch", "since"]
FileStatus = Literal["added", "modified", "deleted", "renamed"]
ChangeAuthor = Literal["agent", "other", "both", "unsure"]
"""`other` is a person, another program or another session. `unsure` may be either."""


class Scope(Frozen):
    """Which changes are meant.

    `session`, `turn` and `task` hold only the agent's changes. `uncommitted`, `branch` and `since`
    compare the tree as it is now with an earlier one, so they hold everyone's.
    """

    kind: ScopeKind = "session"
    turn: int = 0
    """For `turn`: the id of the entry that started it. With 0, the last that changed a file."""
    task: str = ""
    """For `task`: its id in the plan."""
    base: str = ""
    """For `branch`: the branch that this one left, or a commit. By default, the default branch."""
    checkpoint: str = ""
    """For `since`: the `checkpoint` of an earlier `ChangesListed`."""


class ChangedFile(Frozen):
    """One file that differs within a scope."""

    path: str
    """Relative to the workspace's root, or absolute. For a rename, the new path."""
    old_path: str = ""
    """Only a rename has one."""
    status: FileStatus = "modified"
    old_mode: str = ""
    """As git has it: `100644`, `100755`, or `120000` for a link. Empty if there is no file."""
    new_mode: str = ""
    added: int = 0
    """A count of lines. A line whose ending alone has changed does not count."""
    removed: int = 0
    counted: bool = True
    """False for a long file in a list of the `first` files. Its counts are then 0, and it is not
    yet known to be `binary`."""
    binary: bool = False
    generated: bool = False
    """A tool wrote it, as with a lock file, so it is seldom worth reading."""
    too_large: bool = False
    """Its lines are not shown."""
    author: ChangeAuthor = "agent"
    old_version: str = ""
    """The same for the same contents and mode, in any scope. Empty if there is no file."""
    new_version: str = ""
    quoted_path: str = ""
    """The path's bytes, percent-encoded, if they are not UTF-8 and so `path` is not exact."""
    quoted_old_path: str = ""


class Hunk(Frozen):
    """One run of changed lines, with no context: some old lines, and the new ones in their place.

    Lines count from 0 here, so the old ones are `old_lines[old_start : old_start + old_count]`.
    """

    id: str
    """Made from its lines, so it stays the same while other parts of the file change."""
    old_start: int
    old_count: int
    new_start: int
    new_count: int


class ScopeChoice(Frozen):
    """A scope that a client can offer."""

    scope: Scope
    title: str


class ListChanges(Ticketed):
    """Asks which files differ within a scope. The reply is `ChangesListed`."""

    type: Literal["list_changes"] = "list_changes"
    scope: Scope = Scope.model_construct()
    first: int = 0
    """If positive, only so many files are compared, and no checkpoint is waited for."""


class ChangesListed(Ticketed):
    """The reply to `ListChanges`."""

    type: Literal["changes_listed"] = "changes_listed"
    scope: Scope
    """As it was asked for."""
    title: str
    """Completes "Changes in …", such as "this session"."""
    files: tuple[ChangedFile, ...]
    """Sorted by path."""
    root: str = "."
    """The way from the working folder up to the root that the paths start at."""
    left_out: int = 0
    """How many more files changed than are listed."""
    pending: int = 0
    """How many files after the `first` may differ. Until they are compared, a rename may be listed
    as an addition or a deletion."""
    checkpoint: str = ""
    """The whole tree at about this moment, for a later `since`. Empty if none was taken."""
    caveat: str = ""
    """What the list may lack or overstate, in a sentence."""
    choices: tuple[ScopeChoice, ...] = ()
    """The scopes that make sense now: the session, git's two, then tasks, then turns."""

    @property
    def is_complete(self) -> bool:
        """Whether asking without `first` would list and count no more."""
        return not self.pending and all(file.counted for file in self.files)


class ShowFileChange(Ticketed):
    """Asks for the lines of a listed file. The reply is `FileChangeShown`."""

    type: Literal["show_file_change"] = "show_file_change"
    file: ChangedFile
    first_page: bool = False
    """The start of a long file is enough for now."""


class FileChangeShown(Ticketed):
    """The reply to `ShowFileChange`: both versions in full, and where they differ.

    All lines outside the hunks are the same in both, so context expands with no further request.
    A binary file, or one that is too large, has no text and no hunks.
    """

    type: Literal["file_change_shown"] = "file_change_shown"
    file: ChangedFile
    old_text: str = ""
    """Redacted, and with LF after every line. `base.encoding.split_lines` gives the lines."""
    new_text: str = ""
    hunks: tuple[Hunk, ...] = ()
    """In the order of the file."""
    remarks: tuple[str, ...] = ()
    """Sentences on what the lines do not show, such as a new mode or other line endings."""
    is_partial: bool = False
    """Only the start of each version is here. It is for reading: ask for all before a revert."""


class RevertChanges(Ticketed):
    """Puts back some hunks of one file, some whole files, or a task. Nothing is asked first.

    Either all of it is put back, and logged as a `FilesRestored`, or the command is refused and
    no file changes. It is refused if a file is no longer as it was listed.
    """

    type: Literal["revert_changes"] = "revert_changes"
    files: tuple[ChangedFile, ...] = ()
    hunks: tuple[str, ...] = ()
    """The ids of hunks. With any, `files` must be the one file that has them."""
    task: str = ""
    """A task of the plan, in place of `files`."""


class UndoRevert(Ticketed):
    """Brings back what the last `RevertChanges` took out. Nothing is asked first."""

    type: Literal["undo_revert"] = "undo_revert"


ChangesCommand = ListChanges | ShowFileChange | RevertChanges | UndoRevert
ChangesReply = ChangesListed | FileChangeShown

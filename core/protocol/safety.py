"""The audit trail: rules, verdicts, and what was done to the files."""

from typing import Literal

from pydantic import Field

from pilothouse.core.protocol.base import Entry, Frozen

RuleEffect = Literal["allow", "ask", "deny"]


class RuleChanged(Entry):
    """A permission rule was added or removed, for this session or for the project."""

    type: Literal["rule_changed"] = "rule_changed"
    effect: RuleEffect
    rule: str
    scope: Literal["session", "project"]
    removed: bool = False


class Judged(Entry):
    """A tool call was allowed or refused. This records who decided, and on what grounds."""

    type: Literal["judged"] = "judged"
    call_id: str
    subject: str
    allowed: bool
    by: Literal["engine", "person", "nobody"]
    rule: str
    """The rule, the level or the reason that decided it, or that caused the question."""
    sandboxed: bool = False


Author = Literal["agent", "unsure", "other"]
"""`other` is a person, another program or another session. `unsure` may be either."""


class Authors(Frozen):
    """Who changed each of the files that differ between two checkpoints."""

    usual: Author
    exceptions: dict[str, Author] = Field(default_factory=dict)

    def of(self, path: str) -> Author:
        return self.exceptions.get(path, self.usual)

    @property
    def may_include_agent(self) -> bool:
        return any(author != "other" for author in (self.usual, *self.exceptions.values()))


class Checkpointed(Entry):
    """A checkpoint of the working tree was taken.

    It ends one span of time and begins the next. What changes in a span is put down to the agent
    only if one of its commands or background jobs runs in it.
    """

    type: Literal["checkpointed"] = "checkpointed"
    tree: str
    command: str = ""
    """A command of the agent's that runs in the next span."""
    jobs: bool = False
    """Background jobs run in the next span."""
    turn: int = 0
    task: str | None = None
    """The turn and the task that the next span belongs to."""
    seconds: float | None = None
    """How long the last span's command ran. None if nobody saw it end."""
    untouched: tuple[str, ...] = ()
    """In logs of release 0.1.0: files that only seem new, because they stopped being ignored."""
    ignored_tree: str = ""
    """The small files that git ignores, which `tree` leaves out."""
    authors: Authors | None = None
    """Who changed what in the last span, if a command or a job ran in it and files changed."""
    stashed: tuple[str, ...] = ()
    unstashed: tuple[str, ...] = ()
    """The entries that git's stash gained and lost in such a span."""


class FileStep(Frozen):
    """One file's state before and after a change, from which the change can be reversed."""

    path: str
    """Relative to the workspace's root, or absolute."""
    before: str
    """`MODE BLOB` in the checkpoint store, or empty for no file."""
    after: str
    quoted_path: str = ""
    """The path's bytes, percent-encoded, if they are not UTF-8 and so `path` is not exact."""


class FileWritten(Entry):
    """A file tool changed a file. The checkpoint store has both versions, for an undo."""

    type: Literal["file_written"] = "file_written"
    step: FileStep
    turn: int
    task: str | None = None
    transaction: str = ""
    """The id under which the write was announced, for clearing up after a crash."""


class Reverted(Frozen):
    """What the person picked to put back, while reviewing changes."""

    towards: dict[str, str] = Field(default_factory=dict)
    """The old state that each file was shown against. Empty if a whole task was picked."""
    hunks: int = 0
    """How many hunks were picked, or 0 for whole files."""


class FilesRestored(Entry):
    """An undo or a redo put files back. Those in `kept` were left as they were."""

    type: Literal["files_restored"] = "files_restored"
    action: Literal["undo", "redo"]
    turns: tuple[int, ...]
    steps: tuple[FileStep, ...]
    kept: tuple[str, ...] = ()
    task: str | None = None
    """If set, only this task's changes in those turns were meant."""
    paths: tuple[str, ...] = ()
    """If there are any, only these files were meant."""
    transaction: str = ""
    """The id under which the writes were announced, for clearing up after a crash."""
    revert: Reverted | None = None
    """Set if the undo is a revert."""
    redoes: int | None = None
    """The id of the revert that a redo reverses. Without one, it reverses the last undo."""


class Rewound(Entry):
    """The conversation from entry `to` up to here is set aside. It stays in the log."""

    type: Literal["rewound"] = "rewound"
    to: int


class Committed(Entry):
    """A git commit was made, by a command of the agent's or by the person's `Commit`."""

    type: Literal["committed"] = "committed"
    commit: str
    subject: str


class LinterDropped(Entry):
    """A linter was slow or broken, and is not run after edits again in this session."""

    type: Literal["linter_dropped"] = "linter_dropped"
    linter: str
    reason: str


class JobStarted(Entry):
    """The agent started a command in the background."""

    type: Literal["job_started"] = "job_started"
    job: str
    command: str
    call_id: str | None = None
    """The call that had been running it in the foreground, if one had."""


class JobEnded(Entry):
    """A background command ended. `ending` says how, in words."""

    type: Literal["job_ended"] = "job_ended"
    job: str
    ok: bool
    ending: str
    seconds: float
    exit_code: int | None = None
    """If it ran to its end."""


SafetyEntry = (
    RuleChanged
    | Judged
    | Checkpointed
    | FileWritten
    | FilesRestored
    | Rewound
    | Committed
    | LinterDropped
    | JobStarted
    | JobEnded
)

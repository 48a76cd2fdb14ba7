"""The audit trail: rules, verdicts, and what was done to the files."""

from typing import Literal

from pilothouse.core.protocol.base import Entry, Frozen

RuleEffect = Literal["allow", "ask", "deny"]


class RuleChanged(Entry):
    type: Literal["rule_changed"] = "rule_changed"
    effect: RuleEffect
    rule: str
    scope: Literal["session", "project"]
    removed: bool = False


class Judged(Entry):
    type: Literal["judged"] = "judged"
    call_id: str
    subject: str
    allowed: bool
    by: Literal["engine", "person", "nobody"]
    rule: str
    """The rule, the level or the reason that decided it, or that caused the question."""
    sandboxed: bool = False


class Checkpointed(Entry):
    """Closes one stretch of time and opens the next."""

    type: Literal["checkpointed"] = "checkpointed"
    tree: str
    command: str = ""
    """A command of the agent's that runs in the next stretch."""
    jobs: bool = False
    """Background jobs run in the next stretch."""
    turn: int = 0
    task: str | None = None
    """The turn and the task that the next stretch belongs to."""
    seconds: float | None = None
    """How long the last stretch's command ran. None if nobody saw it end."""
    untouched: tuple[str, ...] = ()
    """Files that only seem new in the last stretch, because they stopped being ignored."""


class FileStep(Frozen):
    path: str
    """Relative to the workspace's root, or absolute."""
    before: str
    """`MODE BLOB` in the checkpoint store, or empty for no file."""
    after: str


class FileWritten(Entry):
    type: Literal["file_written"] = "file_written"
    step: FileStep
    turn: int
    task: str | None = None


class FilesRestored(Entry):
    type: Literal["files_restored"] = "files_restored"
    action: Literal["undo", "redo"]
    turns: tuple[int, ...]
    steps: tuple[FileStep, ...]
    kept: tuple[str, ...] = ()


class Rewound(Entry):
    """The conversation from entry `to` up to here is set aside. It stays in the log."""

    type: Literal["rewound"] = "rewound"
    to: int


class Committed(Entry):
    type: Literal["committed"] = "committed"
    commit: str
    subject: str


class JobStarted(Entry):
    type: Literal["job_started"] = "job_started"
    job: str
    command: str


class JobEnded(Entry):
    type: Literal["job_ended"] = "job_ended"
    job: str
    ok: bool
    ending: str
    seconds: float


SafetyEntry = (
    RuleChanged
    | Judged
    | Checkpointed
    | FileWritten
    | FilesRestored
    | Rewound
    | Committed
    | JobStarted
    | JobEnded
)

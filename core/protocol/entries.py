"""Events that are kept in the log. All of a session's state is a fold over them."""

from typing import Any, Literal

from pilothouse.core.protocol.agents import AgentEntry
from pilothouse.core.protocol.base import Approval, Entry, Frozen, Mode, Status
from pilothouse.core.protocol.budgets import BudgetChanged, Resource
from pilothouse.core.protocol.calls import joined_diffs
from pilothouse.core.protocol.comments import CommentEntry
from pilothouse.core.protocol.plans import PlanEntry
from pilothouse.core.protocol.proof import Proof, ProofEntry, TestCounts
from pilothouse.core.protocol.questions import QuestionAsked, QuestionClosed
from pilothouse.core.protocol.replies import Fault, Part, ProviderFailure, Spent, Stop, Usage
from pilothouse.core.protocol.reviews import ReviewEntry
from pilothouse.core.protocol.safety import SafetyEntry

CallOutcome = Literal["ok", "failed", "refused", "skipped", "interrupted"]
LineRanges = tuple[tuple[int, int], ...]
"""The first and the last line of each range, counted from 1, in order."""


class SessionStarted(Entry):
    """The first entry of every log. It gives the log's format, the session's id and its folder."""

    type: Literal["session_started"] = "session_started"
    format: int
    session: str
    cwd: str
    cwd_hex: str = ""
    """The bytes of that path, if they are not UTF-8."""


class FolderMoved(Entry):
    """The session's folder was renamed or moved, and the session goes on in the new place."""

    type: Literal["folder_moved"] = "folder_moved"
    cwd: str
    cwd_hex: str = ""
    """The bytes of that path, if they are not UTF-8."""


class TermsSet(Entry):
    """The rules that a launch gave the session. They replace those of earlier launches."""

    type: Literal["terms_set"] = "terms_set"
    restrictions: dict[str, Any] = {}
    """Options that hold when the session goes on, by the name of their setting."""
    rights: tuple[str, ...] = ()
    """Options that hold for this launch only, as they are written on the command line."""


class ModelChanged(Entry):
    """The session's model was chosen or changed."""

    type: Literal["model_changed"] = "model_changed"
    model: str
    base_url: str | None = None


class ModeChanged(Entry):
    """The session switched to ask, plan or agent mode."""

    type: Literal["mode_changed"] = "mode_changed"
    mode: Mode


class ApprovalChanged(Entry):
    """The person changed how much the agent may do without asking."""

    type: Literal["approval_changed"] = "approval_changed"
    approval: Approval


class TurnStarted(Entry):
    """A turn began. It lasts until the next `result`."""

    type: Literal["turn_started"] = "turn_started"
    command: dict[str, Any] | None = None
    """What it is for, so that another engine can take it up. None if the model just goes on."""


class EngineRestarted(Entry):
    """The engine died with work to do, and another has taken over. An open turn goes on."""

    type: Literal["engine_restarted"] = "engine_restarted"


class MessageQueued(Entry):
    """The person wrote during a turn. The model gets the message at the next step."""

    type: Literal["message_queued"] = "message_queued"
    text: str
    follow_up: bool = False
    """It waits for the end of the turn instead, and starts the next."""


class MessagesReturned(Entry):
    """Text that the model never answered, handed back so that the person need not retype it."""

    type: Literal["messages_returned"] = "messages_returned"
    texts: tuple[str, ...]


class Sighting(Frozen):
    """How the model came to know a version of a file, and which of its lines it still lacks."""

    how: Literal["shown", "created", "written", "edited"]
    unseen: LineRanges = ()


class UserMessage(Entry):
    """A message of the person's joined the conversation that the model sees."""

    type: Literal["user_message"] = "user_message"
    text: str
    images: tuple[str, ...] = ()
    attached: str = ""
    """The files that it mentions, as the model is given them."""
    queued: bool = False
    replaces: int | None = None
    """An earlier message that was handed back unanswered. The model no longer sees it."""
    seen: dict[str, str] = {}
    """The digest of each text file in `attached`."""
    sightings: dict[str, Sighting] = {}
    """How much of each of those files is there."""
    marks: tuple[str, ...] = ()
    """What looks like a placeholder or a cut mark in `text`, but was written by the person."""


class Note(Entry):
    """A message from the engine to the model."""

    type: Literal["note"] = "note"
    text: str
    mode: Mode | None = None
    """Set when the note tells the model its mode."""
    delivers: int | None = None
    """The id of the `NoteQueued` that waited for this step, if one did."""


class Briefed(Entry):
    """The model was told about the project. From here on, the text ends the system prompt."""

    type: Literal["briefed"] = "briefed"
    text: str


class NoteQueued(Entry):
    """The engine has something to tell the model. It becomes a `Note` at the next step."""

    type: Literal["note_queued"] = "note_queued"
    text: str


class AssistantMessage(Spent):
    """One reply from the model, with the tokens that its request used and their cost."""

    type: Literal["assistant_message"] = "assistant_message"
    model: str
    parts: tuple[Part, ...]
    stop: Stop = "end"
    fault: Fault | None = None


class Starting(Entry):
    """Work that has no entry of its own for this is about to begin."""

    type: Literal["starting"] = "starting"
    work: Literal["step", "summary", "hook", "side_run", "side_question"]
    subject: str
    """The model that is asked, or the command that is run."""


class ToolStarted(Entry):
    """A tool call began. A call that is refused or skipped gets this event too."""

    type: Literal["tool_started"] = "tool_started"
    call_id: str
    name: str
    arguments: dict[str, Any] | str
    group: tuple[str, ...] = ()
    """When calls run in parallel, the ids of them all."""


class FileChange(Frozen):
    """A change to one file, as a unified diff and the numbers of lines added and removed."""

    path: str
    diff: str
    added: int
    removed: int
    in_doubt: bool = False
    """Some or all of the change may not be the agent's."""


class ToolFinished(Entry):
    """A tool call ended. The output is what the model is given."""

    type: Literal["tool_finished"] = "tool_finished"
    call_id: str
    name: str
    ok: bool
    outcome: CallOutcome
    output: str
    seconds: float = 0.0
    exit_code: int | None = None
    """Of a shell command that ran to its end."""
    tests: TestCounts | None = None
    """What a shell command printed of the tests that it ran. They can fail though it is `ok`."""
    job: str | None = None
    """The job as which a shell command goes on. It has then neither passed nor failed."""
    change: FileChange | None = None
    more_changes: tuple[FileChange, ...] = ()
    """Those after `change`, if the call changed several files."""
    images: tuple[str, ...] = ()
    """The images' files, which lie beside the log."""
    saved: str | None = None
    """The file with the whole output, if `output` has only its ends."""
    loaded: tuple[str, ...] = ()
    """The MCP tools that the call loaded."""
    seen: dict[str, str] = {}
    """The digest of each file that the call showed, in whole or in part, or changed."""
    sightings: dict[str, Sighting] = {}
    """How much of each of those files the model now knows."""

    @property
    def changes(self) -> tuple[FileChange, ...]:
        return (self.change, *self.more_changes) if self.change else ()

    @property
    def diff(self) -> str:
        return joined_diffs({change.path: change.diff for change in self.changes})


class Reformatted(Entry):
    """A hook rewrote files that the model had seen. `seen` has each file's new digest."""

    type: Literal["reformatted"] = "reformatted"
    seen: dict[str, str]


class ShellStarted(Entry):
    """A shell command that the person typed began to run."""

    type: Literal["shell_started"] = "shell_started"
    command: str


class ShellFinished(Entry):
    """A shell command that the person typed ended. `shell` is the id of its `shell_started`."""

    type: Literal["shell_finished"] = "shell_finished"
    shell: int
    ok: bool
    output: str
    seconds: float
    saved: str | None = None
    tests: TestCounts | None = None
    """What it printed of the tests that it ran. They can fail though it is `ok`."""


class Renamed(Entry):
    """The person gave the session a title."""

    type: Literal["renamed"] = "renamed"
    title: str


class Presence(Entry):
    """The last client left in the middle of a turn, or one came back."""

    type: Literal["presence"] = "presence"
    watched: bool


class Compacted(Spent):
    """The conversation was shortened to fit the model's context window.

    A summary replaces every message before entry `keep_from`, or else old tool results are masked.
    Only what the model sees changes. The log keeps everything.
    """

    type: Literal["compacted"] = "compacted"
    method: Literal["summary", "mask"] = "summary"
    masked: tuple[str, ...] = ()
    """With `mask` there is no summary. The results of these calls shrink to a line instead."""
    tokens_before: int
    tokens_after: int
    summary: str
    account: str = ""
    """The part of the summary that a model wrote."""
    keep_from: int | None


class CountCorrected(Entry):
    """The provider refused a request as too long, though by our count it fitted the window."""

    type: Literal["count_corrected"] = "count_corrected"
    tokens: int
    """The least that the request can have held."""


class Notice(Entry):
    """A message from the engine to the person. The model does not see it."""

    type: Literal["notice"] = "notice"
    text: str
    level: Literal["info", "warning", "error"] = "info"


class Result(Entry):
    """A turn ended. The usage and the cost are those of the whole session."""

    type: Literal["result"] = "result"
    status: Status
    session: str
    text: str
    """The model's last message."""
    reason: str = ""
    """Why the status is not `done`, and what to do next."""
    provider_failure: ProviderFailure | None = None
    """Set when the turn failed because a request to the model did."""
    ran_out_of: Resource | None = None
    """With `over_budget`, the resource whose limit stopped the turn."""
    proof: Proof | None = None
    """The verdict on the turn's changes. None if no file changed and no check ran."""
    usage: Usage
    cost_usd: float | None


LogEntry = (
    SessionStarted
    | FolderMoved
    | TermsSet
    | ModelChanged
    | ModeChanged
    | ApprovalChanged
    | TurnStarted
    | EngineRestarted
    | MessageQueued
    | MessagesReturned
    | UserMessage
    | Note
    | NoteQueued
    | AssistantMessage
    | Starting
    | Briefed
    | ToolStarted
    | ToolFinished
    | Reformatted
    | QuestionAsked
    | QuestionClosed
    | ShellStarted
    | ShellFinished
    | Renamed
    | Presence
    | Compacted
    | CountCorrected
    | Notice
    | Result
    | PlanEntry
    | ProofEntry
    | AgentEntry
    | BudgetChanged
    | SafetyEntry
    | CommentEntry
    | ReviewEntry
)

"""Events that only matter as they happen. They are not logged."""

from pathlib import Path
from typing import Any, Final, Literal

from pilothouse.core.protocol.base import Approval, Frozen, Ticketed
from pilothouse.core.protocol.budgets import Amounts
from pilothouse.core.protocol.changes import ChangesReply
from pilothouse.core.protocol.entries import FileChange
from pilothouse.core.protocol.folders import exact_folder
from pilothouse.core.protocol.inventory import InventoryShown
from pilothouse.core.protocol.models import (
    ModelsListed,
    ProviderChoice,
    ProviderTried,
    UsualModelsShown,
)
from pilothouse.core.protocol.project import ProjectShown
from pilothouse.core.protocol.proof import Comparing
from pilothouse.core.protocol.replies import ProviderFailure
from pilothouse.core.protocol.shipping import ShipReply
from pilothouse.core.protocol.side_questions import SideAnswer
from pilothouse.core.protocol.worktrees import WorktreeRemoved

SandboxState = Literal["testing", "on", "off", "missing"]
INTERRUPTED: Final = "It was interrupted."
"""The `error` of a command that the person cut short, as against one that was refused."""
INTERRUPTED_EARLY: Final = "It was interrupted, and the model did not get it."
"""The error of a message that an interrupt ended before its turn began."""


class Ready(Frozen):
    """Sent after the session's past entries, and again whenever one of these facts changes."""

    type: Literal["ready"] = "ready"
    session: str
    cwd: str
    branch: str | None
    approval: Approval
    theme: str
    model: str | None
    model_problem: str = ""
    wanted_model: str = ""
    """The model that `model_problem` is about."""
    other_addresses: dict[str, str] = {}
    """Where each provider in use is reached, if that is not its own address."""
    providers: tuple[ProviderChoice, ...] = ()
    sandbox: SandboxState = "testing"
    checkpoint_problem: str = ""
    """Why checkpoints cannot be taken just now, if they cannot."""
    settled: bool = True
    """False while a question about trust or a worktree may still change the rest."""
    keys: dict[str, tuple[str, ...]] = {}
    commands: dict[str, tuple[str, str]] = {}
    """What each of the person's own slash commands takes, and its purpose."""
    notify: bool = True
    pid: int = 0
    options: dict[str, Any] = {}
    """With these and `trust`, another engine would go on as this one does."""
    trust: bool = False
    trusted_digest: str = ""
    """Of the project's files that `trust` was given for."""
    checks: tuple[str, ...] = ()
    """The project's check."""
    checks_plans_only: bool = False
    """That check is slow, so it runs only at the end of a plan, a goal or a workflow."""
    cwd_hex: str = ""
    """The bytes of `cwd`, if they are not UTF-8."""
    unsaved: str = ""
    """Why the session's latest entries are not in its log, and what to do about it."""
    worktree: str = ""
    """The root of the session's own worktree, if it has one."""
    origin_cwd: str = ""
    """With a worktree, the folder that `cwd` is a copy of."""
    origin_cwd_hex: str = ""

    @property
    def project_folder(self) -> Path:
        """The folder that the session is listed under, and that a new one would start in."""
        return exact_folder(self.origin_cwd, self.origin_cwd_hex) if self.worktree else self.folder

    @property
    def folder(self) -> Path:
        return exact_folder(self.cwd, self.cwd_hex)

    @property
    def address_notices(self) -> list[str]:
        """A sentence for each of `other_addresses`."""
        variables = {provider.name: provider.address_variable for provider in self.providers}
        notices = []
        for provider, address in self.other_addresses.items():
            variable = variables.get(provider)
            reason = f"as {variable} says" if variable else "and not to its usual address"
            notices.append(f"Requests for {provider} go to {address}, {reason}.")
        return notices


class Closed(Frozen):
    """The engine has ended on purpose, or with a `problem` could not start."""

    type: Literal["closed"] = "closed"
    problem: str = ""
    was_idle: bool = False
    """It ended because it had no work and nobody was present. The session can be opened again."""


class CommandHandled(Ticketed):
    """The answer to a command. For one that starts a turn, it comes once the turn has started."""

    type: Literal["command_handled"] = "command_handled"
    error: str = ""
    """Why the command failed, and what to do next. Every client also gets that as a notice."""


class Retrying(Frozen):
    """A request to the model failed, and will be sent again after `seconds`.

    Whatever was streamed of its reply is void.
    """

    type: Literal["retrying"] = "retrying"
    attempt: int
    seconds: float
    reason: str
    cause: ProviderFailure | None = None
    due_at: float | None = None
    """When the next try is, in seconds since 1970. Unlike `seconds`, it does not go stale."""
    is_outage: bool = False
    """The quick retries are over, and this may go on for hours."""


class AgentProgress(Frozen):
    """What a running sub-agent is doing now."""

    type: Literal["agent_progress"] = "agent_progress"
    agent: str
    doing: str
    context: float
    """The share of its window that is in use."""
    retry: Retrying | None = None
    """Its next try, while it waits out an outage."""


class AgentEvents(Ticketed):
    """A watched sub-agent's events, encoded: first those so far, in reply, then each new one."""

    type: Literal["agent_events"] = "agent_events"
    agent: str
    lines: tuple[str, ...]


class BudgetShown(Ticketed):
    """The reply to `SetBudget`: the limits, and how much has been used."""

    type: Literal["budget_shown"] = "budget_shown"
    limits: Amounts
    used: Amounts


class Waiting(Frozen):
    """The turn has nothing to do but wait for its sub-agents."""

    type: Literal["waiting"] = "waiting"


class FilesFound(Ticketed):
    """The reply to `FindFiles`: the paths that match."""

    type: Literal["files_found"] = "files_found"
    paths: tuple[str, ...]


class ContextShown(Ticketed):
    """The reply to `ShowContext`: how many tokens each part of the context takes."""

    type: Literal["context_shown"] = "context_shown"
    parts: dict[str, int]
    window: int
    limit: int
    """The size at which the context is compacted."""
    compact_at: int | None = None
    """The same, if that is well before the window is full."""


class ServersShown(Ticketed):
    """The reply to `ShowServers`: each MCP server's state in words, by its name."""

    type: Literal["servers_shown"] = "servers_shown"
    servers: dict[str, str]


class Reset(Frozen):
    """What was sent so far is void. The past entries follow again, and then `Ready`."""

    type: Literal["reset"] = "reset"


class RulesListed(Ticketed):
    """The reply to `EditRules`: the permission rules that are in force."""

    type: Literal["rules_listed"] = "rules_listed"
    rules: tuple[tuple[str, str, str], ...]
    """Each one's effect, text and source."""


class DiffShown(Ticketed):
    """The reply to `ShowDiff`: the agent's net change to each file."""

    type: Literal["diff_shown"] = "diff_shown"
    scope: str
    title: str
    changes: tuple[FileChange, ...]
    left_out: int = 0
    """How many more files changed than are shown."""


class ContextMeasured(Frozen):
    """How many tokens of the model's context window are in use."""

    type: Literal["context_measured"] = "context_measured"
    tokens: int
    window: int
    compact_at: int | None = None
    """The size at which the context is compacted, if that is well before the window is full."""


class StepStarted(Frozen):
    """A request to the model is about to be sent."""

    type: Literal["step_started"] = "step_started"
    model: str = ""


class CallProgress(Frozen):
    """How much of a long call the model has written. The tool or the path may not be known yet."""

    tool: str
    path: str
    lines: int
    characters: int


class Delta(Frozen):
    """More of the reply being streamed. For a `call`, the text is the tool's name, or empty."""

    type: Literal["delta"] = "delta"
    part: Literal["text", "thinking", "call"]
    text: str
    progress: CallProgress | None = None


class Output(Frozen):
    """More of what a running call or check has printed. A flood arrives thinned."""

    type: Literal["output"] = "output"
    source: str
    """The id of the call or the check, `job ID` or `shell ID`."""
    text: str


class Compacting(Frozen):
    """The model began or finished writing a summary of the conversation."""

    type: Literal["compacting"] = "compacting"
    active: bool


LiveEvent = (
    Ready
    | Reset
    | Closed
    | CommandHandled
    | AgentProgress
    | AgentEvents
    | BudgetShown
    | Waiting
    | FilesFound
    | ContextShown
    | ProjectShown
    | InventoryShown
    | WorktreeRemoved
    | ServersShown
    | SideAnswer
    | RulesListed
    | DiffShown
    | ChangesReply
    | ShipReply
    | ModelsListed
    | UsualModelsShown
    | ProviderTried
    | ContextMeasured
    | StepStarted
    | Delta
    | Retrying
    | Output
    | Compacting
    | Comparing
)

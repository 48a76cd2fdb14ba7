"""What a client can tell the engine.

A command that is sent with a ticket gets exactly one `CommandHandled` with that ticket. What the
command asks for, such as a diff, comes before that, in an event with the same ticket.
"""

from typing import Literal

from pydantic import Field

from pilothouse.core.protocol.agents import Goal
from pilothouse.core.protocol.base import Approval, Mode, Ticketed
from pilothouse.core.protocol.budgets import Resource
from pilothouse.core.protocol.changes import ChangesCommand
from pilothouse.core.protocol.comments import CommentCommand
from pilothouse.core.protocol.inventory import Reload, ShowInventory
from pilothouse.core.protocol.project import ShowProject
from pilothouse.core.protocol.questions import Answer
from pilothouse.core.protocol.retrying import RetryNow
from pilothouse.core.protocol.reviews import ReviewChanges
from pilothouse.core.protocol.servers import SignInToServer, SignOutOfServer
from pilothouse.core.protocol.shipping import ShipCommand
from pilothouse.core.protocol.side_questions import AskSideQuestion
from pilothouse.core.protocol.worktrees import RemoveWorktree


class Submit(Ticketed):
    """Starts a turn, or steers the running one. With no text, work goes on from where it was."""

    type: Literal["submit"] = "submit"
    text: str = ""
    follow_up: bool = False
    """During a turn, the message waits for the turn's end instead of steering it."""
    note: str = ""
    """Facts for the model, such as a check's output. They never count as the person's words."""


class TakeBack(Ticketed):
    """Takes back the queued messages that the model has not seen. `MessagesReturned` has them."""

    type: Literal["take_back"] = "take_back"


class RunShell(Ticketed):
    """Runs the person's own command. No rule or sandbox applies, and the model sees its output."""

    type: Literal["run_shell"] = "run_shell"
    command: str


class SendToBackground(Ticketed):
    """Has the command that the model is waiting for go on as a job."""

    type: Literal["send_to_background"] = "send_to_background"
    agent: str = ""
    """A sub-agent's name. It is needed only if several agents are running commands."""


class SetOutputWidth(Ticketed):
    """Says how wide this client shows output. Commands then print to a terminal of that width."""

    type: Literal["set_output_width"] = "set_output_width"
    columns: int


class Rename(Ticketed):
    """Gives the session a title."""

    type: Literal["rename"] = "rename"
    title: str


class SaveTheme(Ticketed):
    """Saves a theme as the user's default."""

    type: Literal["save_theme"] = "save_theme"
    theme: str


class FindFiles(Ticketed):
    """Searches the project's file names. The reply is `FilesFound`."""

    type: Literal["find_files"] = "find_files"
    query: str


class ShowContext(Ticketed):
    """Asks what fills the model's context window. The reply is `ContextShown`."""

    type: Literal["show_context"] = "show_context"


class ShowServers(Ticketed):
    """Asks for the state of the MCP servers. The reply is `ServersShown`."""

    type: Literal["show_servers"] = "show_servers"
    restart: str = ""
    """The name of a server to restart first."""


class Interrupt(Ticketed):
    """Stops the running turn."""

    type: Literal["interrupt"] = "interrupt"


class SetMode(Ticketed):
    """Switches the session to ask, plan or agent mode."""

    type: Literal["set_mode"] = "set_mode"
    mode: Mode


class SetModel(Ticketed):
    """Switches the session to another model."""

    type: Literal["set_model"] = "set_model"
    model: str
    base_url: str | None = None
    save: bool = False
    """Also make it the user's default."""


class ListModels(Ticketed):
    """Asks which models a provider offers. The reply is `ModelsListed`."""

    type: Literal["list_models"] = "list_models"
    provider: str
    base_url: str | None = None


class ShowUsualModels(Ticketed):
    """Asks for the recent and the configured models. The reply is `UsualModelsShown`."""

    type: Literal["show_usual_models"] = "show_usual_models"


class TryProvider(Ticketed):
    """Tests a provider, and stores a new key if it passes. The reply is `ProviderTried`."""

    type: Literal["try_provider"] = "try_provider"
    provider: str
    base_url: str | None = None
    address_fields: dict[str, str] = {}
    """A cloud's region and its like, which make its address if there is no `base_url`."""
    key: str = Field(default="", repr=False)
    """Without one, the key that the provider has already is tested."""
    model: str = ""
    """The test is a request to this model, and not one for the list of models."""
    untested: bool = False
    """The person wants the key stored with no test."""


class Compact(Ticketed):
    """Summarises the conversation now, to make room in the model's context window."""

    type: Literal["compact"] = "compact"
    focus: str = ""
    keep: int | None = None
    """How many of the last turns stay as they are."""


class DecideDraft(Ticketed):
    """Asks for the waiting draft's question to be put again."""

    type: Literal["decide_draft"] = "decide_draft"


class ClosePlan(Ticketed):
    """Stops or discards the plan, or the draft that is waiting."""

    type: Literal["close_plan"] = "close_plan"
    outcome: Literal["stopped", "discarded"]


class Implement(Ticketed):
    """Goes on with the plan, or first makes a draft of the plan in `file`."""

    type: Literal["implement"] = "implement"
    file: str = ""


class Replan(Ticketed):
    """Has the model revise the plan or the draft. The text says what should change."""

    type: Literal["replan"] = "replan"
    text: str = ""


class Verify(Ticketed):
    """Runs the plan's checks again. With no plan, gives a new verdict on the latest changes."""

    type: Literal["verify"] = "verify"


class SetCheck(Ticketed):
    """Sets the project's check, and remembers it for the project."""

    type: Literal["set_check"] = "set_check"
    command: str
    """A shell command, `auto` or `off`."""
    plans_only: bool = False


class Review(Ticketed):
    """Has reviewers read the work on a plan, for a number of rounds."""

    type: Literal["review"] = "review"
    rounds: Literal["1", "2", "3", "until"] | None = None
    """With None, the person is asked how many."""


class Vouch(Ticketed):
    """Waives a task or a check, or confirms a check, on the person's word."""

    type: Literal["vouch"] = "vouch"
    id: str
    verdict: Literal["waived", "confirmed"]


class Undo(Ticketed):
    """Puts back the files of the last turn that changed any. A `RestoreQuestion` comes first."""

    type: Literal["undo"] = "undo"
    task: str | None = None
    """Puts back this task of the plan, in place of a turn."""
    paths: tuple[str, ...] = ()
    """Puts back only these files or folders, as of the last turn that changed one."""


class Redo(Ticketed):
    """Reverses the last undo. A `RestoreQuestion` comes first."""

    type: Literal["redo"] = "redo"


class Rewind(Ticketed):
    """Takes the files, the conversation or both back to just before a turn."""

    type: Literal["rewind"] = "rewind"
    turn: int
    """The id of the entry that started the turn."""
    files: bool
    conversation: bool


class ShowDiff(Ticketed):
    """Asks what the agent has changed. The reply is `DiffShown`."""

    type: Literal["show_diff"] = "show_diff"
    scope: str = "session"
    """`session`, `turn` or a task's id."""


class SetApproval(Ticketed):
    """Sets how much the agent may do without asking."""

    type: Literal["set_approval"] = "set_approval"
    approval: Approval


class EditRules(Ticketed):
    """Adds, removes or lists permission rules. The reply is always `RulesListed`.

    A rule that is added is saved for this project.
    """

    type: Literal["edit_rules"] = "edit_rules"
    action: Literal["list", "allow", "ask", "deny", "remove"] = "list"
    rule: str = ""


class SetBudget(Ticketed):
    """Changes the budget's limits, if any are given. The reply is `BudgetShown`.

    Each amount is as a person writes it, or `off`.
    """

    type: Literal["set_budget"] = "set_budget"
    limits: dict[Resource, str] = {}


class SetSlots(Ticketed):
    """Sets how many sub-agents may work at once."""

    type: Literal["set_slots"] = "set_slots"
    slots: int


class DirectAgent(Ticketed):
    """Watches, steers, stops or resumes one sub-agent."""

    type: Literal["direct_agent"] = "direct_agent"
    agent: str
    action: Literal["watch", "steer", "stop", "resume"]
    text: str = ""


class RunWorkflow(Ticketed):
    """Runs the workflow in a file. If it was left unfinished, it goes on from there."""

    type: Literal["run_workflow"] = "run_workflow"
    file: str
    inputs: dict[str, str] = {}
    add: bool = False
    """Its steps join the workflow that is running."""


class SetGoal(Ticketed):
    """Sets a goal and starts on it, or pauses, resumes or drops the open one."""

    type: Literal["set_goal"] = "set_goal"
    goal: Goal | Literal["pause", "resume", "drop"]


class Schedule(Ticketed):
    """Runs a prompt or a workflow later, once or repeatedly."""

    type: Literal["schedule"] = "schedule"
    work: Submit | RunWorkflow
    at: float
    """When it first runs, in Unix seconds."""
    every: float | None = None
    """Seconds between runs, or None to run once."""


AgentCommand = SetBudget | SetSlots | DirectAgent
WorkflowCommand = RunWorkflow | SetGoal | Schedule
PlanCommand = DecideDraft | ClosePlan | Implement | Replan | Verify | Review | Vouch
UndoCommand = Undo | Redo | Rewind
Command = (
    Submit
    | Interrupt
    | RetryNow
    | Answer
    | SetMode
    | SetModel
    | SetApproval
    | SetCheck
    | EditRules
    | ListModels
    | ShowUsualModels
    | TryProvider
    | Compact
    | ShowDiff
    | ShowContext
    | ShowProject
    | ShowInventory
    | Reload
    | RemoveWorktree
    | ShowServers
    | SignInToServer
    | SignOutOfServer
    | FindFiles
    | TakeBack
    | AskSideQuestion
    | RunShell
    | SendToBackground
    | SetOutputWidth
    | Rename
    | SaveTheme
    | ShipCommand
    | PlanCommand
    | UndoCommand
    | ChangesCommand
    | AgentCommand
    | WorkflowCommand
    | CommentCommand
    | ReviewChanges
)

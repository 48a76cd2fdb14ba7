"""What a client can tell the engine.

A command that is sent with a ticket gets exactly one `CommandHandled` with that ticket. What the
command asks for, such as a diff, comes before that, in an event with the same ticket.
"""

from typing import Literal

from pilothouse.core.protocol.agents import Goal
from pilothouse.core.protocol.base import Approval, Mode, Ticketed
from pilothouse.core.protocol.budgets import Resource
from pilothouse.core.protocol.questions import Answer


class Submit(Ticketed):
    """Starts a turn, or steers the running one. With no text, work goes on from where it was."""

    type: Literal["submit"] = "submit"
    text: str = ""
    follow_up: bool = False
    """During a turn, it waits for the turn's end."""


class TakeBack(Ticketed):
    """Asks for the messages that the model has not seen yet."""

    type: Literal["take_back"] = "take_back"


class RunShell(Ticketed):
    """The person's own command. No rule or sandbox applies, and the model sees its output."""

    type: Literal["run_shell"] = "run_shell"
    command: str


class Rename(Ticketed):
    type: Literal["rename"] = "rename"
    title: str


class SaveTheme(Ticketed):
    type: Literal["save_theme"] = "save_theme"
    theme: str


class FindFiles(Ticketed):
    type: Literal["find_files"] = "find_files"
    query: str


class ShowContext(Ticketed):
    type: Literal["show_context"] = "show_context"


class ShowServers(Ticketed):
    type: Literal["show_servers"] = "show_servers"
    restart: str = ""


class Interrupt(Ticketed):
    type: Literal["interrupt"] = "interrupt"


class SetMode(Ticketed):
    type: Literal["set_mode"] = "set_mode"
    mode: Mode


class SetModel(Ticketed):
    type: Literal["set_model"] = "set_model"
    model: str
    base_url: str | None = None
    save: bool = False
    """Also make it the user's default."""


class ListModels(Ticketed):
    type: Literal["list_models"] = "list_models"
    provider: str
    base_url: str | None = None


class Compact(Ticketed):
    type: Literal["compact"] = "compact"
    focus: str = ""
    keep: int | None = None
    """How many of the last turns stay as they are."""


class DecideDraft(Ticketed):
    """Asks for the waiting draft's question to be put again."""

    type: Literal["decide_draft"] = "decide_draft"


class ClosePlan(Ticketed):
    type: Literal["close_plan"] = "close_plan"
    outcome: Literal["stopped", "discarded"]


class Implement(Ticketed):
    """Goes on with the plan, or first makes a draft of the plan in `file`."""

    type: Literal["implement"] = "implement"
    file: str = ""


class Replan(Ticketed):
    type: Literal["replan"] = "replan"
    text: str = ""


class Verify(Ticketed):
    type: Literal["verify"] = "verify"


class Review(Ticketed):
    type: Literal["review"] = "review"
    rounds: Literal["1", "2", "3", "until"] | None = None
    """None asks."""


class Vouch(Ticketed):
    """The person's word on a task or a check."""

    type: Literal["vouch"] = "vouch"
    id: str
    verdict: Literal["waived", "confirmed"]


class Undo(Ticketed):
    type: Literal["undo"] = "undo"


class Redo(Ticketed):
    type: Literal["redo"] = "redo"


class Rewind(Ticketed):
    """Goes back to just before a turn."""

    type: Literal["rewind"] = "rewind"
    turn: int
    files: bool
    conversation: bool


class ShowDiff(Ticketed):
    type: Literal["show_diff"] = "show_diff"
    scope: str = "session"
    """`session`, `turn` or a task's id."""


class SetApproval(Ticketed):
    type: Literal["set_approval"] = "set_approval"
    approval: Approval


class EditRules(Ticketed):
    """Rules that are added are saved for this project. Every action lists the rules."""

    type: Literal["edit_rules"] = "edit_rules"
    action: Literal["list", "allow", "ask", "deny", "remove"] = "list"
    rule: str = ""


class SetBudget(Ticketed):
    """Each amount is as a person writes it, or `off`. With none, it only shows the budget."""

    type: Literal["set_budget"] = "set_budget"
    limits: dict[Resource, str] = {}


class SetSlots(Ticketed):
    type: Literal["set_slots"] = "set_slots"
    slots: int


class DirectAgent(Ticketed):
    type: Literal["direct_agent"] = "direct_agent"
    agent: str
    action: Literal["watch", "steer", "stop", "resume"]
    text: str = ""


class RunWorkflow(Ticketed):
    type: Literal["run_workflow"] = "run_workflow"
    file: str
    inputs: dict[str, str] = {}
    add: bool = False
    """Its steps join the workflow that is running."""


class SetGoal(Ticketed):
    type: Literal["set_goal"] = "set_goal"
    goal: Goal | Literal["pause", "resume", "drop"]


class Schedule(Ticketed):
    type: Literal["schedule"] = "schedule"
    work: Submit | RunWorkflow
    at: float
    every: float | None = None


AgentCommand = SetBudget | SetSlots | DirectAgent
WorkflowCommand = RunWorkflow | SetGoal | Schedule
PlanCommand = DecideDraft | ClosePlan | Implement | Replan | Verify | Review | Vouch
UndoCommand = Undo | Redo | Rewind
Command = (
    Submit
    | Interrupt
    | Answer
    | SetMode
    | SetModel
    | SetApproval
    | EditRules
    | ListModels
    | Compact
    | ShowDiff
    | ShowContext
    | ShowServers
    | FindFiles
    | TakeBack
    | RunShell
    | Rename
    | SaveTheme
    | PlanCommand
    | UndoCommand
    | AgentCommand
    | WorkflowCommand
)

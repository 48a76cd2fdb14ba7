"""What a client can tell the engine."""

from typing import Literal

from pilothouse.core.protocol.base import Approval, Frozen, Mode
from pilothouse.core.protocol.questions import Answer


class Submit(Frozen):
    """Starts a turn, or steers the running one. With no text, work goes on from where it was."""

    type: Literal["submit"] = "submit"
    text: str = ""


class Interrupt(Frozen):
    type: Literal["interrupt"] = "interrupt"


class SetMode(Frozen):
    type: Literal["set_mode"] = "set_mode"
    mode: Mode


class SetModel(Frozen):
    type: Literal["set_model"] = "set_model"
    model: str
    base_url: str | None = None
    save: bool = False
    """Also make it the user's default."""


class ListModels(Frozen):
    type: Literal["list_models"] = "list_models"
    provider: str
    base_url: str | None = None


class Compact(Frozen):
    type: Literal["compact"] = "compact"
    focus: str = ""


class DecideDraft(Frozen):
    """Asks for the waiting draft's question to be put again."""

    type: Literal["decide_draft"] = "decide_draft"


class ClosePlan(Frozen):
    type: Literal["close_plan"] = "close_plan"
    outcome: Literal["stopped", "discarded"]


class Implement(Frozen):
    """Goes on with the plan, or first makes a draft of the plan in `file`."""

    type: Literal["implement"] = "implement"
    file: str = ""


class Replan(Frozen):
    type: Literal["replan"] = "replan"
    text: str = ""


class Verify(Frozen):
    type: Literal["verify"] = "verify"


class Review(Frozen):
    type: Literal["review"] = "review"
    rounds: Literal["1", "2", "3", "until"] | None = None
    """None asks."""


class Vouch(Frozen):
    """The person's word on a task or a check."""

    type: Literal["vouch"] = "vouch"
    id: str
    verdict: Literal["waived", "confirmed"]


class Undo(Frozen):
    type: Literal["undo"] = "undo"


class Redo(Frozen):
    type: Literal["redo"] = "redo"


class Rewind(Frozen):
    """Goes back to just before a turn."""

    type: Literal["rewind"] = "rewind"
    turn: int
    files: bool
    conversation: bool


class ShowDiff(Frozen):
    type: Literal["show_diff"] = "show_diff"
    scope: str = "session"
    """`session`, `turn` or a task's id."""


class SetApproval(Frozen):
    type: Literal["set_approval"] = "set_approval"
    approval: Approval


class EditRules(Frozen):
    """Rules that are added are saved for this project. Every action lists the rules."""

    type: Literal["edit_rules"] = "edit_rules"
    action: Literal["list", "allow", "ask", "deny", "remove"] = "list"
    rule: str = ""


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
    | PlanCommand
    | UndoCommand
)

"""What a client can tell the engine."""

from typing import Literal

from pilothouse.core.protocol.base import Frozen, Mode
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


PlanCommand = DecideDraft | ClosePlan | Implement | Replan | Verify | Review | Vouch
Command = Submit | Interrupt | Answer | SetMode | SetModel | ListModels | Compact | PlanCommand

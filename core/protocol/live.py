"""Events that only matter as they happen. They are not logged."""

from typing import Literal

from pilothouse.core.protocol.base import Approval, Frozen
from pilothouse.core.protocol.entries import FileChange

SandboxState = Literal["testing", "on", "off", "missing"]


class ProviderChoice(Frozen):
    name: str
    label: str
    key_variable: str | None
    has_key: bool
    local: bool
    base_url: str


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
    providers: tuple[ProviderChoice, ...] = ()
    sandbox: SandboxState = "testing"
    settled: bool = True
    """False while a question about trust may still change the settings."""


class Reset(Frozen):
    """What was sent so far is void. The past entries follow again, and then `Ready`."""

    type: Literal["reset"] = "reset"


class RulesListed(Frozen):
    type: Literal["rules_listed"] = "rules_listed"
    rules: tuple[tuple[str, str, str], ...]
    """Each one's effect, text and source."""


class DiffShown(Frozen):
    type: Literal["diff_shown"] = "diff_shown"
    scope: str
    title: str
    changes: tuple[FileChange, ...]
    left_out: int = 0


class ModelsListed(Frozen):
    type: Literal["models_listed"] = "models_listed"
    provider: str
    models: tuple[str, ...] = ()
    problem: str = ""


class ContextMeasured(Frozen):
    type: Literal["context_measured"] = "context_measured"
    tokens: int
    window: int


class StepStarted(Frozen):
    type: Literal["step_started"] = "step_started"


class Delta(Frozen):
    """More of the reply being streamed. For a `call`, the text is the tool's name."""

    type: Literal["delta"] = "delta"
    part: Literal["text", "thinking", "call"]
    text: str


class Retrying(Frozen):
    """The request failed and will be sent again, so the deltas of this step are void."""

    type: Literal["retrying"] = "retrying"
    attempt: int
    seconds: float
    reason: str


class Output(Frozen):
    """More of what a running call or check has printed. A flood arrives thinned."""

    type: Literal["output"] = "output"
    source: str
    """The id of the call or the check."""
    text: str


class Compacting(Frozen):
    type: Literal["compacting"] = "compacting"
    active: bool


LiveEvent = (
    Ready
    | Reset
    | RulesListed
    | DiffShown
    | ModelsListed
    | ContextMeasured
    | StepStarted
    | Delta
    | Retrying
    | Output
    | Compacting
)

"""What the engine asks a person. A question's id is that of the event which carries it."""

from typing import Annotated, Final, Literal

from pydantic import Field

from pilothouse.core.protocol.base import Approval, Entry, Frozen, Mode, Ticketed
from pilothouse.core.protocol.budgets import BudgetQuestion
from pilothouse.core.protocol.plans import Access, Check, Plan
from pilothouse.core.protocol.servers import FormQuestion, LinkQuestion
from pilothouse.core.protocol.worktrees import WorktreeQuestion


class ToolQuestion(Frozen):
    """Asks whether a tool call may go ahead."""

    kind: Literal["tool"] = "tool"
    choices: tuple[str, ...] = ("once", "refuse")
    name: str
    subject: str
    """The command, or the path."""
    reason: str
    diff: str = ""
    rules: tuple[str, ...] = ()
    """What `session` and `always` would allow."""
    access: Access | None = None
    """What `grant` would allow every command in this project."""


class ModeQuestion(Frozen):
    """Asks whether the session may switch to the mode that the model wants."""

    kind: Literal["mode"] = "mode"
    choices: tuple[str, ...] = ("switch", "refuse")
    current: Mode
    wanted: Mode
    reason: str
    calls: tuple[str, ...] = ()
    """The calls that wait for the switch, one line each."""


class PlanQuestion(Frozen):
    """Asks for a decision on a draft of the plan."""

    kind: Literal["plan"] = "plan"
    choices: tuple[str, ...] = ("approve", "send_back", "edit", "critique", "save", "discard")
    version: int
    plan: Plan
    path: str = ""
    text: str = ""
    """What to open in an editor: the file, or an edit of it that could not be read."""
    since: int | None = None
    changes: tuple[str, ...] = ()
    """How it differs from version `since`. Each line starts with `+` or `-`."""
    warnings: tuple[str, ...] = ()
    problem: str = ""
    """Why the last answer could not be taken."""
    baseline: bool = True
    """Whether the checks will run once at approval, unless the answer says otherwise."""
    edit_now: bool = False
    workers: bool = False
    """Whether each task will go to a fresh worker, unless the answer says otherwise."""


class ChoiceQuestion(Frozen):
    """A question from the model. The answer's text is an option, or the person's own words."""

    kind: Literal["choice"] = "choice"
    choices: tuple[str, ...] = ("answer", "recommend_the_rest")
    question: str
    options: tuple[str, ...]
    recommended: str
    number: int = 1
    count: int = 1
    """How many questions the model asks in one go."""


class StuckQuestion(Frozen):
    """Asks what to do about a check that keeps failing."""

    kind: Literal["stuck"] = "stuck"
    choices: tuple[str, ...] = ("retry", "waive", "edit", "stop")
    check: Check
    reason: str
    output: str
    old_failures: tuple[str, ...] = ()
    """Its failing tests that failed before the work too. `waive_tests` lets just those fail."""


class FailingQuestion(Frozen):
    """Asks what to do about a verdict of `failing` that the model did not put right.

    `accept` lets the named tests fail, or stay as they were changed. `retry` may come with a text.
    """

    kind: Literal["failing"] = "failing"
    choices: tuple[str, ...] = ("retry", "accept", "stop")
    reasons: tuple[str, ...]
    tests: tuple[str, ...]
    diff: str = ""
    """Of the tests that were changed."""


class BlockerQuestion(Frozen):
    """The model says that it cannot go on, or that a test is wrong.

    `allow` lets it change the named tests. `go_on` may come with a text.
    """

    kind: Literal["blocker"] = "blocker"
    choices: tuple[str, ...] = ("go_on", "stop")
    reason: str
    wrong_tests: tuple[str, ...] = ()


class CheckOffer(Frozen):
    """A command that could be the project's check."""

    command: str
    source: str
    """Where it comes from, such as `package.json`."""
    access: Access | None = None


class ProjectCheckQuestion(Frozen):
    """Offers a check for every turn that changes code. The answer is remembered for the project.

    The text of `use` is the command, or empty for the first offer.
    """

    kind: Literal["project_check"] = "project_check"
    choices: tuple[str, ...] = ("use", "no")
    offers: tuple[CheckOffer, ...]
    slow_seconds: float | None = None
    """Set if it is known to be slow. It is then offered for the end of plans only."""
    is_in_use: bool = False
    """It is the project's check already, so `no` leaves it running after every turn."""


class LoopQuestion(Frozen):
    """Asks whether to go on when the model keeps repeating the same calls."""

    kind: Literal["loop"] = "loop"
    choices: tuple[str, ...] = ("go_on", "stop")
    calls: tuple[str, ...]
    times: int


class SmallWindowQuestion(Frozen):
    """Offers the small prompt, for a local model whose window is too small for useful work.

    `always` also saves that for the model. `full` is a choice only if the full prompt fits at all.
    """

    kind: Literal["small_window"] = "small_window"
    choices: tuple[str, ...] = ("small", "always", "full", "stop")
    model: str
    problem: str
    cure: str
    """How to get a larger window from the model's server."""


class StallQuestion(Frozen):
    """Asks whether to go on with a goal whose last cycles made no progress."""

    kind: Literal["stall"] = "stall"
    choices: tuple[str, ...] = ("go_on", "stop")
    journal: str
    """What was done in those cycles."""


class RestartQuestion(Frozen):
    """Asks whether to restart a schedule whose engine has gone."""

    kind: Literal["restart"] = "restart"
    choices: tuple[str, ...] = ("later", "restart", "cancel")
    schedule: str


class ReviewQuestion(Frozen):
    """Offers rounds of review once a plan is finished. No turn waits for the answer."""

    kind: Literal["review"] = "review"
    choices: tuple[str, ...] = ("no", "1", "2", "3", "until")


WIDENINGS: Final = "What would change"
"""At a reload, this entry of `TrustQuestion.files` lists all that would let more happen."""


class TrustQuestion(Frozen):
    """Asks whether to use the configuration files that came with the project."""

    kind: Literal["trust"] = "trust"
    choices: tuple[str, ...] = ("ignore", "trust")
    files: dict[str, str]
    """The folder's own configuration, by path."""
    changed: bool
    """The person trusted an earlier version of these files."""


class Restorable(Frozen):
    """A file that an undo, a redo or a rewind would change, and any doubt about doing so."""

    path: str
    effect: Literal["restore", "delete"]
    doubt: Literal["edited", "unsure", "overlaps", "moved", "unstashed"] | None = None
    can_merge: bool = False
    """The agent's lines can be taken out, and the other edits kept."""


DOUBT_DESCRIPTIONS: Final = {
    "edited": "edited by someone else too",
    "unsure": "may not be the agent's change",
    "overlaps": "later work changed the same lines",
    "moved": "may be the only copy of a moved file",
    "unstashed": "may be the only copy of stashed work",
}


class RestoreQuestion(Frozen):
    """Previews an undo, a redo or a rewind, and asks whether to carry it out.

    `restore` leaves the files that are in doubt as they are, and `restore_all` does not. `merge`
    is `restore`, but it also takes the agent's lines out of each file that `can_merge`.
    """

    kind: Literal["restore"] = "restore"
    choices: tuple[str, ...]
    action: Literal["undo", "redo", "rewind"]
    prompt: str
    files: tuple[Restorable, ...]
    messages: int = 0
    """How many of the person's messages would be set aside."""
    caveat: str


Question = (
    ToolQuestion
    | TrustQuestion
    | WorktreeQuestion
    | RestoreQuestion
    | ModeQuestion
    | PlanQuestion
    | ChoiceQuestion
    | StuckQuestion
    | FailingQuestion
    | BlockerQuestion
    | ProjectCheckQuestion
    | LoopQuestion
    | BudgetQuestion
    | StallQuestion
    | RestartQuestion
    | ReviewQuestion
    | SmallWindowQuestion
    | FormQuestion
    | LinkQuestion
)


class Start(Frozen):
    """How the work on an approved plan begins. A field with no value changes nothing."""

    approval: Approval | None = None
    model: str | None = None
    clean_context: bool = False
    baseline: bool | None = None
    workers: bool | None = None


class Answer(Ticketed):
    """The person's answer to a question. `question` is the id of its `question_asked`."""

    type: Literal["answer"] = "answer"
    question: int
    choice: str
    text: str = ""
    """A reason, a comment, an edited plan or the number of critics."""
    comments: dict[str, str] = {}
    """On single tasks of a plan, by id."""
    start: Start = Start()


class QuestionAsked(Entry):
    """The engine put a question to the person. The event's id is the question's id."""

    type: Literal["question_asked"] = "question_asked"
    question: Annotated[Question, Field(discriminator="kind")]
    agent: str | None = None


class QuestionClosed(Entry):
    """A question was answered, or was withdrawn without an answer."""

    type: Literal["question_closed"] = "question_closed"
    question: int
    answer: Answer | None
    """None when the turn ended first."""

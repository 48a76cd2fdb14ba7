"""The title and the choices of each kind of question. A plan's are in `plan_review.py`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Final, assert_never

from pilothouse.core.base.text import counted, one_line
from pilothouse.core.protocol.amounts import AMOUNT_EXAMPLES, format_amount
from pilothouse.core.protocol.budgets import BudgetQuestion
from pilothouse.core.protocol.questions import (
    WIDENINGS,
    BlockerQuestion,
    ChoiceQuestion,
    FailingQuestion,
    LoopQuestion,
    ModeQuestion,
    PlanQuestion,
    ProjectCheckQuestion,
    Question,
    RestartQuestion,
    RestoreQuestion,
    ReviewQuestion,
    SmallWindowQuestion,
    StallQuestion,
    StuckQuestion,
    ToolQuestion,
    TrustQuestion,
)
from pilothouse.core.protocol.servers import FormQuestion, LinkQuestion
from pilothouse.core.protocol.worktrees import WorktreeQuestion
from pilothouse.tui.dialogs import bodies
from pilothouse.tui.dialogs.question import Choice, DrawBody, Form, SendAnswer
from pilothouse.tui.dialogs.server_forms import server_form
from pilothouse.tui.state.tool_display import tool_display

_PermissionQuestion = ToolQuestion | TrustQuestion | RestoreQuestion | ModeQuestion
_ProofQuestion = FailingQuestion | BlockerQuestion | ProjectCheckQuestion
_LimitQuestion = LoopQuestion | BudgetQuestion | StallQuestion | SmallWindowQuestion

_REVIEW_EXPLANATION: Final = (
    "A fresh reviewer reads the diff and the plan, the agent fixes, and the checks run again."
)
_WORKTREE_EXPLANATION: Final = (
    "A worktree is a copy of the project as it is now, with its packages, on a branch of its own."
)
_MOST_SESSIONS: Final = 4
_HINT_FOR_THE_MODEL: Final = "A hint for the model, or just Enter"
_SMALL_PROMPT: Final = "no sub-agents, skills, web or MCP"
_REPORTED: Final = "the report will say so"
_LONGEST_RULES: Final = 200
_LONGEST_OFFER: Final = 60


class _Answers:
    """Makes the rows of a menu, each of which answers one question."""

    def __init__(self, send: SendAnswer) -> None:
        self._send = send

    def plain(self, key: str, label: str, choice: str, text: str = "", remark: str = "") -> Choice:
        """Returns a row that answers at once."""
        return Choice(key, label, lambda _: self._send(choice, text), remark)

    def with_text(self, key: str, label: str, choice: str, hint: str) -> Choice:
        """Returns a row that first asks for a line of text."""
        send_text = partial(self._send, choice)
        return Choice(key, label, lambda dialog: dialog.ask_for_text(hint, send_text))

    def with_needed_text(self, key: str, label: str, choice: str, hint: str) -> Choice:
        """Returns a row that asks for a line of text, and does not take an empty one."""

        def send_text(text: str) -> None:
            if text.strip():
                self._send(choice, text.strip())

        return Choice(key, label, lambda dialog: dialog.ask_for_text(hint, send_text))

    def refusals(self) -> list[Choice]:
        hint = "What should it do instead?"
        return [
            self.plain("n", "No", "refuse"),
            self.with_text("t", "No, and tell the model why", "refuse", hint),
        ]


def form_for(question: Question, send: SendAnswer) -> Form:
    assert not isinstance(question, PlanQuestion)
    answers = _Answers(send)
    if isinstance(question, _PermissionQuestion):
        return _permission_form(question, answers)
    if isinstance(question, _ProofQuestion):
        return _proof_form(question, answers)
    if isinstance(question, _LimitQuestion):
        return _limit_form(question, answers)
    if isinstance(question, FormQuestion | LinkQuestion):
        return server_form(question, send)
    match question:
        case ChoiceQuestion():
            return _choice_form(question, answers)
        case StuckQuestion():
            return _stuck_form(question, answers)
        case RestartQuestion():
            return _restart_form(question, answers)
        case WorktreeQuestion():
            return _worktree_form(question, answers)
        case ReviewQuestion():
            return _review_form(answers)
        case _:
            assert_never(question)


def _limit_form(question: _LimitQuestion, answers: _Answers) -> Form:
    match question:
        case LoopQuestion():
            return _loop_form(question, answers)
        case BudgetQuestion():
            return _budget_form(question, answers)
        case StallQuestion():
            return _stall_form(question, answers)
        case SmallWindowQuestion():
            return _small_window_form(question, answers)
        case _:
            assert_never(question)


def _permission_form(question: _PermissionQuestion, answers: _Answers) -> Form:
    match question:
        case ToolQuestion():
            return _tool_form(question, answers)
        case TrustQuestion():
            return _trust_form(question, answers)
        case RestoreQuestion():
            return _restore_form(question, answers)
        case ModeQuestion():
            return _mode_form(question, answers)
        case _:
            assert_never(question)


def _proof_form(question: _ProofQuestion, answers: _Answers) -> Form:
    match question:
        case FailingQuestion():
            return _failing_form(question, answers)
        case BlockerQuestion():
            return _blocker_form(question, answers)
        case ProjectCheckQuestion():
            return _project_check_form(question, answers)
        case _:
            assert_never(question)


def _form(title: str, body: DrawBody | str, choices: Sequence[Choice]) -> Form:
    draw_body = partial(bodies.draw_text, body) if isinstance(body, str) else body
    return Form(title, draw_body, lambda: choices)


def _tool_form(question: ToolQuestion, answers: _Answers) -> Form:
    rules = one_line(", ".join(question.rules), _LONGEST_RULES)
    grant_label = f"Give every command here {question.access} access"
    approvals = {
        "once": answers.plain("y", "Yes, once", "once"),
        "session": answers.plain("s", "Yes, for this session", "session", remark=rules),
        "always": answers.plain("a", "Always in this project", "always", remark=f"saves {rules}"),
        "grant": answers.plain("g", grant_label, "grant", remark=f"saves {question.access}"),
    }
    offered = [approvals[name] for name in question.choices if name in approvals]
    title = tool_display(question.name).approval_title
    return _form(title, partial(bodies.draw_call, question), offered + answers.refusals())


def _trust_form(question: TrustQuestion, answers: _Answers) -> Form:
    if WIDENINGS in question.files:
        choices = [
            answers.plain("n", "No, keep the settings as they were", "ignore"),
            answers.plain("y", "Yes", "trust"),
        ]
        return _form("Use the changed settings?", partial(bodies.draw_trust, question), choices)
    choices = [
        answers.plain("n", "No, ignore its files", "ignore"),
        answers.plain("y", "Yes, until they change", "trust"),
    ]
    return _form("Trust this folder?", partial(bodies.draw_trust, question), choices)


def _restore_form(question: RestoreQuestion, answers: _Answers) -> Form:
    if "restore_all" in question.choices:
        choices = [
            answers.plain("y", "Yes, but leave the marked files as they are", "restore"),
            answers.plain("a", "Yes, the marked files too", "restore_all"),
        ]
        if "merge" in question.choices:
            label = "Yes, and take only the agent's lines out of edited files"
            choices.insert(1, answers.plain("m", label, "merge"))
    else:
        choices = [answers.plain("y", "Yes", "restore")]
    choices.append(answers.plain("n", "No", "cancel"))
    title = f"{question.action.capitalize()}?"
    return _form(title, partial(bodies.draw_restore, question), choices)


def _mode_form(question: ModeQuestion, answers: _Answers) -> Form:
    title = f"Switch from {question.current} to {question.wanted} mode?"
    choices = [answers.plain("y", "Yes, switch and carry on", "switch"), *answers.refusals()]
    return _form(title, partial(bodies.draw_mode_switch, question), choices)


def _choice_form(question: ChoiceQuestion, answers: _Answers) -> Form:
    recommended_first = sorted(question.options, key=lambda option: option != question.recommended)
    choices = []
    for number, option in enumerate(recommended_first, start=1):
        remark = "recommended" if number == 1 else ""
        choices.append(answers.plain(str(number), option, "answer", text=option, remark=remark))
    choices += [
        answers.with_text("t", "Something else", "answer", "Your answer"),
        answers.plain("r", "Take your recommendations for the rest", "recommend_the_rest"),
    ]
    title = "The agent asks"
    if question.count > 1:
        title += f" ({question.number} of {question.count})"
    return _form(title, question.question, choices)


def _stuck_form(question: StuckQuestion, answers: _Answers) -> Form:
    choices = [
        answers.with_text("r", "Retry", "retry", _HINT_FOR_THE_MODEL),
        answers.plain("w", f"Waive {question.check.id}", "waive", remark=_REPORTED),
        answers.plain("e", "Edit the plan", "edit"),
        answers.plain("s", "Stop", "stop"),
    ]
    if "waive_tests" in question.choices:
        label = f"Waive just the {counted(len(question.old_failures), 'test')} that failed before"
        choices.insert(1, answers.plain("o", label, "waive_tests", remark="the rest must pass"))
    return _form("A check keeps failing", partial(bodies.draw_stuck_check, question), choices)


def _failing_form(question: FailingQuestion, answers: _Answers) -> Form:
    choices = [answers.with_text("r", "Have the model try again", "retry", _HINT_FOR_THE_MODEL)]
    if "accept" in question.choices:
        label = "Accept these tests as they are now"
        choices.append(answers.plain("a", label, "accept", remark=_REPORTED))
    choices.append(answers.plain("s", "Stop here", "stop"))
    return _form("The work does not pass", partial(bodies.draw_failing, question), choices)


def _blocker_form(question: BlockerQuestion, answers: _Answers) -> Form:
    choices = [answers.with_text("g", "Have it go on", "go_on", _HINT_FOR_THE_MODEL)]
    if "allow" in question.choices:
        choices.append(answers.plain("a", "Let it change these tests", "allow", remark=_REPORTED))
    choices.append(answers.plain("s", "Stop here", "stop"))
    title = "The model says a test is wrong" if question.wrong_tests else "The model is blocked"
    return _form(title, partial(bodies.draw_blocker, question), choices)


def _project_check_form(question: ProjectCheckQuestion, answers: _Answers) -> Form:
    body = partial(bodies.draw_check_offers, question)
    if question.is_in_use:
        choices = [
            answers.plain("y", "Yes, only at the end of plans", "use"),
            answers.plain("n", "No, after every turn that changes code", "no"),
        ]
        return _form("Run the project's check less often?", body, choices)

    choices = []
    for number, offer in enumerate(question.offers, start=1):
        label = f"Use {one_line(offer.command, _LONGEST_OFFER)}"
        choices.append(answers.plain(str(number), label, "use", text=offer.command))
    if choices:
        remark = "" if question.slow_seconds is None else "only at the end of plans"
        choices[0] = replace(choices[0], second_key="y", remark=remark)
    choices += [
        answers.with_needed_text("t", "Use another command", "use", "A shell command"),
        answers.plain("n", "No", "no", remark="/check sets one later"),
    ]
    work = "every change" if question.slow_seconds is None else "the work"
    return _form(f"Check {work} in this project?", body, choices)


def _loop_form(question: LoopQuestion, answers: _Answers) -> Form:
    lead = f"It has done this {question.times} times, with the same result each time:"
    choices = [
        answers.with_text("g", "Go on, with a hint", "go_on", _HINT_FOR_THE_MODEL),
        answers.plain("s", "Stop", "stop"),
    ]
    return _form("The model is looping", "\n".join([lead, *question.calls]), choices)


def _budget_form(question: BudgetQuestion, answers: _Answers) -> Form:
    used = format_amount(question.resource, question.used)
    limit = format_amount(question.resource, question.limit)
    suggested = format_amount(question.resource, question.suggested)
    example = f"Such as {AMOUNT_EXAMPLES[question.resource]}"
    choices = [
        answers.plain("s", "Stop", "stop"),
        answers.plain("e", f"Extend it by {suggested}", "extend"),
        answers.with_text("o", "Extend it by another amount", "extend", example),
    ]
    body = f"{question.problem}\nUsed: {used} of {limit}. All work is paused."
    return _form("The budget has run out", body.strip(), choices)


def _small_window_form(question: SmallWindowQuestion, answers: _Answers) -> Form:
    rows = {
        "small": answers.plain("y", "Use the small prompt", "small", remark=_SMALL_PROMPT),
        "always": answers.plain("a", "Always use it for this model", "always", remark="saves it"),
        "full": answers.plain("f", "Keep the full prompt", "full"),
        "stop": answers.plain("s", "Stop, so that I can raise the window", "stop"),
    }
    choices = [rows[choice] for choice in question.choices]
    body = f"{question.problem}\n\n{question.cure}"
    return _form("The model's window is too small", body, choices)


def _stall_form(question: StallQuestion, answers: _Answers) -> Form:
    hint = "A hint for the agents, or just Enter"
    choices = [
        answers.plain("s", "Pause it", "stop"),
        answers.with_text("g", "Go on, with a hint", "go_on", hint),
    ]
    return _form("The goal is making no progress", question.journal, choices)


def _restart_form(question: RestartQuestion, answers: _Answers) -> Form:
    choices = [
        answers.plain("n", "Not now", "later"),
        answers.plain("y", "Restart it", "restart"),
        answers.plain("c", "Cancel it for good", "cancel"),
    ]
    return _form("A schedule has stopped", question.schedule, choices)


def _worktree_form(question: WorktreeQuestion, answers: _Answers) -> Form:
    choices = [
        answers.plain("y", "Yes, in its own worktree", "worktree", remark="/land brings it back"),
        answers.plain("n", "No, share the files", "share"),
    ]
    lines = ["Already open on these files:"]
    lines += [f"  {one_line(title, _LONGEST_OFFER)}" for title in question.others[:_MOST_SESSIONS]]
    if hidden := question.others[_MOST_SESSIONS:]:
        lines.append(f"  and {len(hidden)} more")
    lines += ["", _WORKTREE_EXPLANATION]
    return _form("Work apart from the other sessions?", "\n".join(lines), choices)


def _review_form(answers: _Answers) -> Form:
    choices = [
        answers.plain("n", "No", "no"),
        answers.plain("1", "One round", "1"),
        answers.plain("2", "Two rounds", "2"),
        answers.plain("3", "Three rounds", "3"),
        answers.plain("u", "Until no finding is of high severity", "until", remark="five at most"),
    ]
    return _form("Review the work?", _REVIEW_EXPLANATION, choices)

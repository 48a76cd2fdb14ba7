"""Words each kind of question as a request for permission, which is all that every editor shows.

- Each has a `fallback`, for when the person gives no answer. It never allows anything.
- Some editors show only an option's kind, and some scripts take the first that allows. So an option
  that lasts or that weakens a check is `allow_always`, and no question has two of those.
"""

from dataclasses import dataclass, replace
from typing import Final, NamedTuple, assert_never

from acp import schema

from pilothouse.core.base.durations import format_duration
from pilothouse.core.base.text import clip, one_line
from pilothouse.core.protocol import questions
from pilothouse.core.protocol.amounts import format_amount
from pilothouse.core.protocol.budgets import BudgetQuestion
from pilothouse.core.protocol.servers import FormQuestion, LinkQuestion
from pilothouse.core.protocol.worktrees import WorktreeQuestion
from pilothouse.tui.editors.markdown import code_block, paragraphs, plain
from pilothouse.tui.state.tool_display import tool_display

_LONGEST_LABEL: Final = 120
_LONGEST_OUTPUT: Final = 2000
_MOST_FILES_LISTED: Final = 200


class EditorOption(NamedTuple):
    """One answer that the person can give."""

    label: str
    kind: schema.PermissionOptionKind
    choice: str | None
    """None ends the turn, so that the person can answer in their next message."""
    text: str = ""


@dataclass(frozen=True)
class EditorForm:
    """A question as an editor shows it."""

    title: str
    body: str
    """In Markdown."""
    options: tuple[EditorOption, ...]
    asks_to_go_on: bool = False
    """Allowing it may only bring it back, so a client that allows everything would never end."""

    @property
    def fallback(self) -> EditorOption:
        return next(option for option in self.options if option.kind == "reject_once")


_STOP: Final = EditorOption("Stop here", "reject_once", "stop")
_DECLINE: Final = EditorOption("Decline", "reject_once", "decline")
_GO_ON: Final = EditorOption("Go on", "allow_once", "go_on")
_RETRY: Final = EditorOption("Have the model try again", "allow_once", "retry")


def form_for(question: questions.Question) -> EditorForm:
    """Returns the form, with only the options that this question takes."""
    form = _whole_form(question)
    options = tuple(option for option in form.options if option.choice in (None, *question.choices))
    return replace(form, options=options)


def _whole_form(question: questions.Question) -> EditorForm:  # noqa: C901, PLR0912
    match question.kind:
        case "tool":
            return _tool_form(question)
        case "trust":
            return _trust_form(question)
        case "mode":
            return _mode_form(question)
        case "plan":
            return _plan_form(question)
        case "choice":
            return _choice_form(question)
        case "restore":
            return _restore_form(question)
        case "stuck":
            return _stuck_form(question)
        case "failing":
            return _failing_form(question)
        case "blocker":
            return _blocker_form(question)
        case "project_check":
            return _project_check_form(question)
        case "budget":
            return _budget_form(question)
        case "loop":
            lead = f"It has done this {question.times} times, with the same result each time:"
            body = paragraphs(lead, code_block("\n".join(question.calls)))
            return EditorForm(
                "The model is looping. Go on?", body, (_GO_ON, _STOP), asks_to_go_on=True
            )
        case "stall":
            title = "The goal is making no progress. Go on?"
            return EditorForm(title, plain(question.journal), (_GO_ON, _STOP), asks_to_go_on=True)
        case "small_window":
            return _small_window_form(question)
        case "restart":
            return _restart_form(question)
        case "worktree":
            return _worktree_form(question)
        case "form":
            return _server_form(question)
        case "link":
            return _link_form(question)
        case "review":
            options = (
                EditorOption("One round", "allow_once", "1"),
                EditorOption("No", "reject_once", "no"),
            )
            return EditorForm("Review the work?", "A fresh reviewer reads the diff.", options)
        case _:
            assert_never(question)


def _tool_form(question: questions.ToolQuestion) -> EditorForm:
    display = tool_display(question.name)
    # A title is one short line, and what is allowed must be seen whole.
    subject = code_block(question.subject, "sh" if display.runs_command else "")
    rules = ", ".join(question.rules)
    lasting = f"Allowing it for the session allows {rules}" if "session" in question.choices else ""
    options = (
        EditorOption("Allow once", "allow_once", "once"),
        EditorOption(f"Allow for this session: {_label(rules)}", "allow_always", "session"),
        EditorOption("Refuse", "reject_once", "refuse"),
    )
    title = question.subject if display.runs_command else f"{question.name} {question.subject}"
    return EditorForm(title, paragraphs(subject, plain(question.reason), plain(lasting)), options)


def _trust_form(question: questions.TrustQuestion) -> EditorForm:
    lead = "It has settings of its own."
    if question.changed:
        lead = "These have changed since you trusted them."
    risk = "They can run commands, widen permissions, and send your keys and code elsewhere."
    files = [paragraphs(plain(name), code_block(text)) for name, text in question.files.items()]
    options = (
        EditorOption("No, ignore its files", "reject_once", "ignore"),
        EditorOption("Yes, until they change", "allow_always", "trust"),
    )
    return EditorForm(
        "Trust this folder's settings?", paragraphs(f"{lead} {risk}", *files), options
    )


def _mode_form(question: questions.ModeQuestion) -> EditorForm:
    waiting = code_block("\n".join(question.calls)) if question.calls else ""
    options = (
        EditorOption("Switch", "allow_once", "switch"),
        EditorOption("No", "reject_once", "refuse"),
    )
    title = f"Switch from {question.current} to {question.wanted} mode?"
    return EditorForm(title, paragraphs(plain(question.reason), waiting), options)


def _plan_form(question: questions.PlanQuestion) -> EditorForm:
    plan = question.plan
    blocks = [plain(question.problem), f"### {plain(plan.title)}", plan.detail, plan.decisions]
    for task in plan.tasks:
        blocks += [f"**{plain(task.id)}** {plain(task.title)}", task.detail]
    for check in plan.checks:
        facts = [f"{check.condition} (proves {', '.join(check.covers)})"]
        if check.access:
            facts.append(f"! It runs with {check.access} access.")
        if check.may_change:
            facts.append(f"! The work may change {', '.join(check.may_change)}")
        described = plain("\n".join(facts))
        blocks.append(f"**{plain(check.id)}** {described}")
        blocks.append(code_block(check.run, "sh") if check.run else "No command verifies it.")
    if question.changes:
        blocks += [f"Since v{question.since}:", code_block("\n".join(question.changes), "diff")]
    blocks += [plain(f"! {warning}") for warning in question.warnings]
    if question.path:
        blocks.append(plain(f"To change it, edit {question.path}, or choose Not yet and say how."))
    options = (
        EditorOption("Approve", "allow_once", "approve"),
        EditorOption("Not yet", "reject_once", "save"),
        EditorOption("Discard it", "reject_always", "discard"),
    )
    return EditorForm(
        f"Approve plan v{question.version}: {plan.title}?", paragraphs(*blocks), options
    )


def _choice_form(question: questions.ChoiceQuestion) -> EditorForm:
    answers = sorted(question.options, key=lambda option: option != question.recommended)
    options = [EditorOption(_label(answer), "allow_once", "answer", answer) for answer in answers]
    options.append(EditorOption("Something else: I will write it", "reject_once", None))
    rows = [f"{number}. {plain(answer)}" for number, answer in enumerate(answers, start=1)]
    if rows:
        rows[0] += " (recommended)"
    body = paragraphs(plain(question.question), "\n".join(rows))
    return EditorForm(question.question, body, tuple(options))


def _restore_form(question: questions.RestoreQuestion) -> EditorForm:
    rows = []
    for file in sorted(question.files, key=lambda file: not file.doubt)[:_MOST_FILES_LISTED]:
        doubt = f"  ! {questions.DOUBT_DESCRIPTIONS[file.doubt]}" if file.doubt else ""
        rows.append(f"{file.effect} {file.path}{doubt}")
    if unlisted := question.files[_MOST_FILES_LISTED:]:
        rows.append(f"and {len(unlisted):,} more")
    has_doubts = "restore_all" in question.choices
    options = (
        EditorOption(
            "Yes, but leave the marked files" if has_doubts else "Yes", "allow_once", "restore"
        ),
        EditorOption("Yes, the marked files too", "allow_always", "restore_all"),
        EditorOption("No", "reject_once", "cancel"),
    )
    body = paragraphs(code_block("\n".join(rows) or "No file changes."), plain(question.caveat))
    return EditorForm(f"{question.action.capitalize()} “{question.prompt}”?", body, options)


def _stuck_form(question: questions.StuckQuestion) -> EditorForm:
    check = question.check
    output = code_block(f"$ {check.run or ''}\n{clip(question.output, _LONGEST_OUTPUT)}")
    waive = EditorOption(f"Waive {check.id}", "allow_always", "waive")
    if "waive_tests" in question.choices:
        waive = EditorOption(
            "Waive just the tests that failed before", "allow_always", "waive_tests"
        )
    title = f"Check {check.id} keeps failing. Try again?"
    body = paragraphs(plain(question.reason), output)
    return EditorForm(title, body, (_RETRY, waive, _STOP), asks_to_go_on=True)


def _failing_form(question: questions.FailingQuestion) -> EditorForm:
    accept = EditorOption("Accept these tests as they are now", "allow_always", "accept")
    diff = code_block(question.diff, "diff") if question.diff else ""
    body = paragraphs(plain("\n".join(question.reasons)), diff)
    title = "The work does not pass. Try again?"
    return EditorForm(title, body, (_RETRY, accept, _STOP), asks_to_go_on=True)


def _blocker_form(question: questions.BlockerQuestion) -> EditorForm:
    allow = EditorOption("Let it change these tests", "allow_always", "allow")
    tests = code_block("\n".join(question.wrong_tests)) if question.wrong_tests else ""
    title = "The model says a test is wrong" if tests else "The model is blocked"
    body = paragraphs(plain(question.reason), tests)
    return EditorForm(f"{title}. Go on?", body, (_GO_ON, allow, _STOP), asks_to_go_on=True)


def _project_check_form(question: questions.ProjectCheckQuestion) -> EditorForm:
    when = "after each turn that changes code"
    if question.slow_seconds is not None:
        when = f"only at the end of plans, as it took {format_duration(question.slow_seconds)}"
    blocks = [f"It would run {when}. Your answer is remembered, and /check sets another."]
    options = [EditorOption("No", "reject_once", "no")]
    for offer in question.offers[:1]:
        access = f", with {offer.access} access" if offer.access else ""
        blocks += [plain(f"From {offer.source}{access}:"), code_block(offer.command, "sh")]
        options.insert(0, EditorOption(f"Use {_label(offer.command)}", "allow_always", "use"))
    title = "Run the project's check less often?" if question.is_in_use else "Use this check?"
    return EditorForm(title, paragraphs(*blocks), tuple(options))


def _budget_form(question: BudgetQuestion) -> EditorForm:
    used = format_amount(question.resource, question.used)
    limit = format_amount(question.resource, question.limit)
    more = format_amount(question.resource, question.suggested)
    body = plain(f"{question.problem}\nUsed: {used} of {limit}. All work is paused.")
    options = (EditorOption(f"Extend it by {more}", "allow_once", "extend"), _STOP)
    return EditorForm(
        f"The budget has run out. Extend it by {more}?", body, options, asks_to_go_on=True
    )


def _small_window_form(question: questions.SmallWindowQuestion) -> EditorForm:
    options = (
        EditorOption("Use the small prompt", "allow_once", "small"),
        EditorOption("Always use it for this model", "allow_always", "always"),
        _STOP,
        EditorOption("Keep the full prompt", "reject_always", "full"),
    )
    body = paragraphs(plain(question.problem), plain(question.cure))
    return EditorForm("The model's window is too small. Use the small prompt?", body, options)


def _restart_form(question: questions.RestartQuestion) -> EditorForm:
    options = (
        EditorOption("Restart it", "allow_once", "restart"),
        EditorOption("Not now", "reject_once", "later"),
        EditorOption("Cancel it for good", "reject_always", "cancel"),
    )
    return EditorForm("A schedule has stopped. Restart it?", plain(question.schedule), options)


def _worktree_form(question: WorktreeQuestion) -> EditorForm:
    options = (
        EditorOption("Yes, in its own worktree", "allow_once", "worktree"),
        EditorOption("No, share the files", "reject_once", "share"),
    )
    body = plain("\n".join(["Already open on these files:", *question.others]))
    return EditorForm("Work apart from the other sessions?", body, options)


def _server_form(question: FormQuestion) -> EditorForm:
    """For an editor with no forms, which can send only what the server has filled in."""
    rows = [f"{one.title}: {'' if one.value is None else one.value}" for one in question.fields]
    blocks = [plain(question.message), code_block("\n".join(rows)) if rows else ""]
    options = [_DECLINE]
    if question.problem or any(one.required and one.value is None for one in question.fields):
        blocks.append("This editor has no forms. Answer on `pilothouse board`, or decline.")
    else:
        options.insert(0, EditorOption("Send this", "allow_once", "send"))
    title = f"The MCP server {question.server} asks: {question.message}"
    return EditorForm(
        title, paragraphs(*blocks), tuple(options), asks_to_go_on=bool(question.problem)
    )


def _link_form(question: LinkQuestion) -> EditorForm:
    go = EditorOption("I have been there", "allow_once", "done")
    if "open" in question.choices:
        go = EditorOption("Open it in a browser", "allow_once", "open")
    body = paragraphs(plain(question.message), code_block(question.url), plain(question.problem))
    title = f"The MCP server {question.server} has a page for you"
    is_sign_in = "paste" in question.choices  # It is asked again until the browser comes back.
    return EditorForm(title, body, (go, _DECLINE), asks_to_go_on=is_sign_in)


def _label(text: str) -> str:
    return one_line(text, _LONGEST_LABEL)

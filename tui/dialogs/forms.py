"""What each kind of question shows, and the choices that it offers."""

from collections.abc import Callable
from functools import partial
from typing import Final, assert_never

from rich.segment import Segment

from pilothouse.core.base.text import counted, one_line
from pilothouse.core.protocol.amounts import EXAMPLES, format_amount
from pilothouse.core.protocol.budgets import BudgetQuestion
from pilothouse.core.protocol.questions import (
    DOUBTS,
    ChoiceQuestion,
    LoopQuestion,
    ModeQuestion,
    PlanQuestion,
    Question,
    RestartQuestion,
    RestoreQuestion,
    ReviewQuestion,
    StallQuestion,
    StuckQuestion,
    ToolQuestion,
    TrustQuestion,
)
from pilothouse.tui.dialogs.question import Choice, Form
from pilothouse.tui.render.code import coloured, language_of
from pilothouse.tui.render.diff import draw_diff
from pilothouse.tui.render.lines import BLANK, Line, fit, shaded, span, wrap
from pilothouse.tui.render.palette import Palette

Reply = Callable[[str, str], None]
"""Answers the question with a choice and a text."""

_MEANINGS: Final = {
    "ask": "It will only read and answer.",
    "plan": "It will still change nothing, and will draft a plan.",
    "agent": "It will be able to change files and run commands.",
}
_REVIEW: Final = (
    "A fresh reviewer reads the diff and the plan, the agent fixes, and the checks run again."
)
_TITLES: Final = {
    "bash": "Run this command?",
    "write": "Change this file?",
    "edit": "Change this file?",
    "read": "Read this file?",
    "web_fetch": "Fetch this page?",
}
_FILES_LISTED: Final = 500
_FAILURE_LINES: Final = 12


def form_for(question: Question, reply: Reply) -> Form:
    def pick(key: str, label: str, value: str, text: str = "", remark: str = "") -> Choice:
        return Choice(key, label, lambda _: reply(value, text), remark)

    def typed(key: str, label: str, value: str, asks: str) -> Choice:
        return Choice(key, label, lambda dialog: dialog.ask_text(asks, partial(reply, value)))

    no = [
        pick("n", "No", "refuse"),
        typed("t", "No, and tell the model why", "refuse", "What should it do instead?"),
    ]
    assert not isinstance(question, PlanQuestion)
    match question:
        case ToolQuestion():
            title, body = _TITLES.get(question.name, "Allow this?"), partial(_draw_call, question)
            rules = one_line(", ".join(question.rules), 200)
            offered = {
                "once": [pick("y", "Yes, once", "once")],
                "session": [pick("s", "Yes, for this session", "session", remark=rules)],
                "always": [pick("a", "Always in this project", "always", remark=f"saves {rules}")],
                "grant": [
                    pick(
                        "g",
                        f"Give every command here {question.access} access",
                        "grant",
                        remark=f"saves {question.access}",
                    )
                ],
            }
            choices = [*(one for name in question.choices for one in offered.get(name, ())), *no]
        case TrustQuestion():
            title, body = "Trust this folder?", partial(_draw_trust, question)
            choices = [
                pick("n", "No, ignore its files", "ignore"),
                pick("y", "Yes, until they change", "trust"),
            ]
        case RestoreQuestion():
            title, body = f"{question.action.capitalize()}?", partial(_draw_restore, question)
            choices = [pick("y", "Yes", "restore"), pick("n", "No", "cancel")]
            if "restore_all" in question.choices:
                choices[:1] = [
                    pick("y", "Yes, but leave the marked files as they are", "restore"),
                    pick("a", "Yes, the marked files too", "restore_all"),
                ]
        case ModeQuestion():
            title = f"Switch from {question.current} to {question.wanted} mode?"
            body = partial(_draw_switch, question)
            choices = [pick("y", "Yes, switch and carry on", "switch"), *no]
        case ChoiceQuestion():
            title, body = "The agent asks", partial(_draw_words, question.question)
            options = sorted(question.options, key=lambda option: option != question.recommended)
            choices = [
                pick(str(number), option, "answer", option, "recommended" * (number == 1))
                for number, option in enumerate(options, 1)
            ]
            choices += [
                typed("t", "Something else", "answer", "Your answer"),
                pick("r", "Take your recommendations for the rest", "recommend_the_rest"),
            ]
        case StuckQuestion():
            title, body = "A check keeps failing", partial(_draw_stuck, question)
            choices = [
                typed("r", "Retry", "retry", "A hint for the model, or just Enter"),
                pick("w", f"Waive {question.check.id}", "waive", remark="the report will say so"),
                pick("e", "Edit the plan", "edit"),
                pick("s", "Stop", "stop"),
            ]
        case LoopQuestion():
            said = f"It has done this {question.times} times, with the same result each time:"
            title, body = (
                "The model is looping",
                partial(_draw_words, "\n".join([said, *question.calls])),
            )
            choices = [
                typed("g", "Go on, with a hint", "go_on", "A hint for the model, or just Enter"),
                pick("s", "Stop", "stop"),
            ]
        case BudgetQuestion():
            used, limit, more = (
                format_amount(question.resource, n)
                for n in (question.used, question.limit, question.suggested)
            )
            said = f"{question.problem}\nUsed: {used} of {limit}. All work is paused."
            title, body = "The budget has run out", partial(_draw_words, said.strip())
            choices = [
                pick("s", "Stop", "stop"),
                pick("e", f"Extend it by {more}", "extend"),
                typed(
                    "o",
                    "Extend it by another amount",
                    "extend",
                    f"Such as {EXAMPLES[question.resource]}",
                ),
            ]
        case StallQuestion():
            title, body = "The goal is making no progress", partial(_draw_words, question.journal)
            choices = [
                pick("s", "Pause it", "stop"),
                typed("g", "Go on, with a hint", "go_on", "A hint for the agents, or just Enter"),
            ]
        case RestartQuestion():
            title, body = "A schedule has stopped", partial(_draw_words, question.schedule)
            choices = [
                pick("n", "Not now", "later"),
                pick("y", "Restart it", "restart"),
                pick("c", "Cancel it for good", "cancel"),
            ]
        case ReviewQuestion():
            title, body = "Review the work?", partial(_draw_words, _REVIEW)
            choices = [
                pick("n", "No", "no"),
                pick("1", "One round", "1"),
                pick("2", "Two rounds", "2"),
                pick("3", "Three rounds", "3"),
                pick("u", "Until no finding is of high severity", "until", remark="five at most"),
            ]
        case _:
            assert_never(question)
    return Form(title, body, lambda: choices)


def _draw_words(text: str, width: int, palette: Palette) -> list[Line]:
    return wrap([span(text, palette.text)], width)


def _draw_command(command: str, width: int, palette: Palette) -> list[Line]:
    lines = []
    for index, code in enumerate(coloured(command, "bash", palette)):
        prompt = Segment("   " if index else " $ ", palette.muted)
        pieces = wrap(code, width, [prompt], words=False)
        lines += [shaded(piece, width, palette.on_surface) for piece in pieces]
    return lines


def _draw_trust(question: TrustQuestion, width: int, palette: Palette) -> list[Line]:
    lead = (
        "These have changed since you trusted them."
        if question.changed
        else "It has settings of its own."
    )
    risk = "They can run commands, widen permissions, and send your keys and code elsewhere."
    lines = wrap([Segment(f"{lead} {risk}", palette.text)], width)
    for name, text in question.files.items():
        lines += [BLANK, [span(name, palette.strong)]]
        for code in coloured(text.strip(), language_of(name), palette):
            lines += wrap(code, width, [Segment("  ")], words=False)
    return lines


def _draw_restore(question: RestoreQuestion, width: int, palette: Palette) -> list[Line]:
    lines = [
        fit([Segment("› ", palette.heading), span(question.prompt, palette.strong)], width),
        BLANK,
    ]
    for file in sorted(question.files, key=lambda file: not file.doubt)[:_FILES_LISTED]:
        doubt = Segment(f"  ! {DOUBTS[file.doubt]}" if file.doubt else "", palette.warning)
        effect = Segment(
            f"{file.effect:<9}", palette.error if file.effect == "delete" else palette.muted
        )
        lines += wrap([span(file.path, palette.text), doubt], width, [effect])
    said = [] if question.files else ["No file changes."]
    if (extra := len(question.files) - _FILES_LISTED) > 0:
        said.append(f"And {extra:,} more.")
    if question.messages:
        said.append(
            f"The conversation goes back by {counted(question.messages, 'message')} of yours."
        )
    lines += wrap([Segment(" ".join(said), palette.text)], width) if said else []
    return [*lines, BLANK, *wrap([Segment(question.caveat, palette.muted)], width)]


def _draw_stuck(question: StuckQuestion, width: int, palette: Palette) -> list[Line]:
    tail = "\n".join(question.output.split("\n")[-_FAILURE_LINES:])
    return [
        *wrap([span(question.reason, palette.warning)], width),
        *wrap([span(f"It is meant to show: {question.check.condition}", palette.text)], width),
        BLANK,
        *_draw_command(question.check.run or "", width, palette),
        *wrap([span(tail, palette.muted)], width, [Segment("   ")]),
    ]


def _draw_call(question: ToolQuestion, width: int, palette: Palette) -> list[Line]:
    lines = [*wrap([span(question.reason, palette.muted)], width), BLANK]
    if question.name == "bash":
        return lines + _draw_command(question.subject, width, palette)
    lines += wrap([span(question.subject, palette.strong)], width)
    rows = question.diff.split("\n")
    return lines + (draw_diff(rows, question.subject, width, palette) if question.diff else [])


def _draw_switch(question: ModeQuestion, width: int, palette: Palette) -> list[Line]:
    lines = wrap([span(question.reason, palette.text)], width)
    lines += wrap([Segment(_MEANINGS[question.wanted], palette.muted)], width)
    if question.calls:
        lines += [BLANK, [Segment("Waiting to run", palette.strong)]]
        lines += [fit([span(f"  {call}", palette.code)], width) for call in question.calls]
    return lines

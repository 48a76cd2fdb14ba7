"""What each kind of question shows, and the choices that it offers."""

from collections.abc import Callable
from functools import partial
from typing import Final, assert_never

from rich.segment import Segment

from pilothouse.core.protocol.questions import (
    ChoiceQuestion,
    ModeQuestion,
    PlanQuestion,
    Question,
    ReviewQuestion,
    StuckQuestion,
    ToolQuestion,
)
from pilothouse.tui.dialogs.question import Choice, Form
from pilothouse.tui.render.code import coloured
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
            title = "Run this command?" if question.name == "bash" else "Change this file?"
            body, choices = partial(_draw_call, question), [pick("y", "Yes", "once"), *no]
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

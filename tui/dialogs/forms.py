"""What each kind of question shows, and the choices that it offers."""

from functools import partial
from typing import Final, assert_never

from rich.segment import Segment

from pilothouse.core.protocol.questions import ModeQuestion, PlanQuestion, Question, ToolQuestion
from pilothouse.tui.dialogs.question import Choice, Form
from pilothouse.tui.render.code import coloured
from pilothouse.tui.render.diff import draw_diff
from pilothouse.tui.render.lines import BLANK, Line, fit, shaded, span, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.plan import draw_plan

_NO: Final = (
    Choice("n", "No", "refuse"),
    Choice("t", "No, and tell the model why", "refuse", "What should it do instead?"),
)
_MEANINGS: Final = {
    "ask": "It will only read and answer.",
    "plan": "It will still change nothing, and will draft a plan.",
    "agent": "It will be able to change files and run commands.",
}


def form_for(question: Question) -> Form:
    match question:
        case ToolQuestion():
            title = "Run this command?" if question.name == "bash" else "Change this file?"
            return Form(title, partial(_draw_call, question), (Choice("y", "Yes", "once"), *_NO))
        case ModeQuestion():
            return Form(
                f"Switch from {question.current} to {question.wanted} mode?",
                partial(_draw_switch, question),
                (Choice("y", "Yes, switch and carry on", "switch"), *_NO),
            )
        case PlanQuestion():
            choices = (
                Choice("y", "Approve and start", "approve"),
                Choice("c", "Send back with a comment", "send_back", "What should change?"),
                Choice("d", "Discard", "discard"),
            )
            title = f"Approve plan v{question.version}?"
            return Form(title, partial(draw_plan, question.plan), choices)
        case _:
            assert_never(question)


def _draw_call(question: ToolQuestion, width: int, palette: Palette) -> list[Line]:
    lines = [*wrap([span(question.reason, palette.muted)], width), BLANK]
    if question.name == "bash":
        for index, code in enumerate(coloured(question.subject, "bash", palette)):
            prompt = Segment("   " if index else " $ ", palette.muted)
            pieces = wrap(code, width, [prompt], words=False)
            lines += [shaded(piece, width, palette.on_surface) for piece in pieces]
        return lines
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

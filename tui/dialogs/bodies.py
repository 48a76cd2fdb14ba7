"""Draws what each kind of question asks about."""

from collections.abc import Sequence
from typing import Final

from rich.segment import Segment

from pilothouse.core.base.durations import format_duration
from pilothouse.core.base.text import counted
from pilothouse.core.protocol.questions import (
    DOUBT_DESCRIPTIONS,
    WIDENINGS,
    BlockerQuestion,
    FailingQuestion,
    ModeQuestion,
    ProjectCheckQuestion,
    Restorable,
    RestoreQuestion,
    StuckQuestion,
    ToolQuestion,
    TrustQuestion,
)
from pilothouse.core.settings.trust import HOOKS_IN
from pilothouse.tui.render.code import coloured, language_of
from pilothouse.tui.render.diff import draw_diff, draw_file_diffs
from pilothouse.tui.render.lines import BLANK, Line, fit, shaded, span, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.state.tool_display import tool_display

_MODE_MEANINGS: Final = {
    "ask": "It will only read and answer.",
    "plan": "It will still change nothing, and will draft a plan.",
    "agent": "It will be able to change files and run commands.",
}
_FILES_LISTED: Final = 500
_FAILURE_LINES: Final = 12


def draw_text(text: str, width: int, palette: Palette) -> list[Line]:
    return wrap([span(text, palette.text)], width)


def draw_call(question: ToolQuestion, width: int, palette: Palette) -> list[Line]:
    lines = [*wrap([span(question.reason, palette.muted)], width), BLANK]
    if tool_display(question.name).runs_command:
        return lines + _draw_command(question.subject, width, palette)
    if question.diff.startswith("--- "):  # It is of several files, and names each.
        return lines + draw_file_diffs(question.diff, width, palette)
    lines += wrap([span(question.subject, palette.strong)], width)
    if question.diff:
        lines += draw_diff(question.diff.split("\n"), question.subject, width, palette)
    return lines


def draw_trust(question: TrustQuestion, width: int, palette: Palette) -> list[Line]:
    if WIDENINGS in question.files:
        lead = "Accept these only if you made them, or have read them."
    elif question.changed:
        lead = "These have changed since you trusted them."
    else:
        lead = "It has settings of its own."
    risk = "They can run commands, widen permissions, and send your keys and code elsewhere."
    lines = wrap([Segment(f"{lead} {risk}", palette.text)], width)
    for name, text in question.files.items():
        lines += [BLANK, [span(name, palette.strong)]]
        # Hooks are shown as lines of their own, though their file is JSON.
        language = "" if name.startswith(HOOKS_IN) else language_of(name)
        for code in coloured(text.strip(), language, palette):
            lines += wrap(code, width, [Segment("  ")], words=False)
    return lines


def draw_restore(question: RestoreQuestion, width: int, palette: Palette) -> list[Line]:
    prompt = [Segment("› ", palette.heading), span(question.prompt, palette.strong)]
    lines = [fit(prompt, width), BLANK]
    doubtful_first = sorted(question.files, key=lambda file: not file.doubt)
    for file in doubtful_first[:_FILES_LISTED]:
        lines += _draw_restorable(file, width, palette)

    sentences = []
    if not question.files:
        sentences.append("No file changes.")
    if (unlisted := len(question.files) - _FILES_LISTED) > 0:
        sentences.append(f"And {unlisted:,} more.")
    if question.messages:
        messages = counted(question.messages, "message")
        sentences.append(f"The conversation goes back by {messages} of yours.")
    if sentences:
        lines += wrap([Segment(" ".join(sentences), palette.text)], width)
    return [*lines, BLANK, *wrap([Segment(question.caveat, palette.muted)], width)]


def draw_stuck_check(question: StuckQuestion, width: int, palette: Palette) -> list[Line]:
    tail = "\n".join(question.output.split("\n")[-_FAILURE_LINES:])
    old_failures: list[Line] = []
    if question.old_failures:
        old_failures = _draw_tests(
            "Failing before the work too:", question.old_failures, width, palette
        )
    return [
        *wrap([span(question.reason, palette.warning)], width),
        *wrap([span(f"It is meant to show: {question.check.condition}", palette.text)], width),
        *old_failures,
        BLANK,
        *_draw_command(question.check.run or "", width, palette),
        *wrap([span(tail, palette.muted)], width, [Segment("   ")]),
    ]


def draw_failing(question: FailingQuestion, width: int, palette: Palette) -> list[Line]:
    lines = []
    for reason in question.reasons:
        lines += wrap([span(reason, palette.text)], width, [Segment("✗ ", palette.error)])
    if question.diff:
        lines += [BLANK, *draw_file_diffs(question.diff, width, palette)]
    return lines


def draw_blocker(question: BlockerQuestion, width: int, palette: Palette) -> list[Line]:
    lines = draw_text(question.reason, width, palette)
    if question.wrong_tests:
        lines += _draw_tests("It wants to change:", question.wrong_tests, width, palette)
    return lines


def draw_check_offers(question: ProjectCheckQuestion, width: int, palette: Palette) -> list[Line]:
    lines = draw_text(_explain_project_check(question), width, palette)
    for offer in question.offers:
        source = [span(f"From {offer.source}", palette.muted)]
        if offer.access:
            source.append(Segment(f"  ! with {offer.access} access", palette.warning))
        lines += [BLANK, *wrap(source, width), *_draw_command(offer.command, width, palette)]
    return lines


def _explain_project_check(question: ProjectCheckQuestion) -> str:
    if question.slow_seconds is None:
        return (
            "Pilothouse can run a check after each turn that changes code. "
            "Tests that already fail do not count, and your answer is remembered."
        )
    took = f"took {format_duration(question.slow_seconds)}"
    when = "at the end of plans, goals and workflows"
    if question.is_in_use:
        return f"The check {took}, which is long for every turn. It can run only {when}."
    subject = "The first of these" if len(question.offers) > 1 else "This check"
    return f"{subject} {took}, which is long for every turn. It would run only {when}."


def _draw_tests(lead: str, tests: Sequence[str], width: int, palette: Palette) -> list[Line]:
    lines = [BLANK, *wrap([Segment(lead, palette.warning)], width)]
    for test in tests:
        lines += wrap([span(test, palette.strong)], width, [Segment("  ")])
    return lines


def draw_mode_switch(question: ModeQuestion, width: int, palette: Palette) -> list[Line]:
    lines = wrap([span(question.reason, palette.text)], width)
    lines += wrap([Segment(_MODE_MEANINGS[question.wanted], palette.muted)], width)
    if question.calls:
        lines += [BLANK, [Segment("Waiting to run", palette.strong)]]
        lines += [fit([span(f"  {call}", palette.code)], width) for call in question.calls]
    return lines


def _draw_command(command: str, width: int, palette: Palette) -> list[Line]:
    lines = []
    for index, code in enumerate(coloured(command, "bash", palette)):
        prompt = Segment(" $ " if index == 0 else "   ", palette.muted)
        for line in wrap(code, width, [prompt], words=False):
            lines.append(shaded(line, width, palette.on_surface))
    return lines


def _draw_restorable(file: Restorable, width: int, palette: Palette) -> list[Line]:
    effect_style = palette.error if file.effect == "delete" else palette.muted
    effect = Segment(f"{file.effect:<9}", effect_style)
    doubt = Segment(f"  ! {DOUBT_DESCRIPTIONS[file.doubt]}" if file.doubt else "", palette.warning)
    return wrap([span(file.path, palette.text), doubt], width, [effect])

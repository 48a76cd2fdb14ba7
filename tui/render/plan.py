"""Draws a plan in full, for the user to decide on.

The dialog covers the end of the transcript, so it repeats the reply that came with the plan. That
and the approach go first. If they are long, only their starts do, and the rest follows the checks:
prose must not push the commands that approval allows far out of sight. Nor must the tasks, so if
they are long, only their titles come before the checks, and not even those if they are very many.
"""

from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, Final, NamedTuple

from rich.segment import Segment

from pilothouse.core.base.durations import format_duration
from pilothouse.core.base.text import counted
from pilothouse.tui.render.lines import BLANK, Line, fit, indented, shaded, span, text_of, wrap
from pilothouse.tui.render.markdown import draw_markdown
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.plans import Check, Plan, Task
    from pilothouse.core.protocol.questions import PlanQuestion

_FEWEST_APPROACH_LINES: Final = 4
_FEWEST_REPLY_LINES: Final = 2
_FEWEST_TASK_LINES: Final = 16
_GAP_LINES: Final = 2
_SIGN_COLUMNS: Final = 2


class ShownDraft(NamedTuple):
    """A version that awaits approval, with all that is shown around it."""

    question: "PlanQuestion"
    comments: Mapping[str, str]
    """The user's own, by task id."""
    reply: str
    """What the model said as it wrote the version."""
    earlier: "Plan | None"
    """The version that the question compares it with."""


def draw_review(
    draft: ShownDraft, rows: Callable[[], int], width: int, palette: Palette
) -> list[Line]:
    """`rows` returns about how many lines show without scrolling."""
    question = draft.question
    plan = question.plan
    top = _draw_top(question, width, palette)
    work = _draw_changes(draft, width, palette)
    tasks, more_tasks = _split_tasks(draft, max(rows(), _FEWEST_TASK_LINES), width, palette)
    work += [*tasks, *_draw_checks(plan.checks, width, palette)]

    approach = _draw_prose(plan.detail, width, palette)
    bar = Segment("▎ ", palette.accent)
    reply = [[bar, *line] for line in _draw_prose(draft.reply, width - bar.cell_length, palette)]
    spare = rows() - len(top) - len(work) - _GAP_LINES
    reply_room = max(_FEWEST_REPLY_LINES, spare // 3, spare - len(approach))
    reply, more_reply = _split(reply, reply_room, "The reply", palette)
    approach_room = max(_FEWEST_APPROACH_LINES, spare - len(reply))
    if more_tasks and approach and spare < _FEWEST_APPROACH_LINES:
        more_approach = [*_draw_heading("The approach", palette), *approach]
        approach = []
    else:
        approach, more_approach = _split(approach, approach_room, "The approach", palette)

    lines = [*reply, BLANK] if reply else []
    lines += top
    if approach:
        lines += [BLANK, *approach]
    lines += [*work, *more_tasks, *more_approach, *more_reply]
    for heading, text in (("Decisions", plan.decisions), ("Critique", plan.critique)):
        if text:
            lines += _draw_heading(heading, palette)
            lines += draw_markdown(text, width, palette)
    return lines


def _draw_top(question: "PlanQuestion", width: int, palette: Palette) -> list[Line]:
    lines: list[Line] = []
    if question.problem:
        lines += wrap([span(question.problem, palette.error)], width)
    path = span(f"  {question.path}" if question.path else "", palette.muted)
    lines += wrap([span(question.plan.title, palette.heading), path], width)
    for warning in question.warnings:
        lines += wrap([span(warning, palette.warning)], width, [Segment("! ", palette.warning)])
    return lines + _draw_tests_to_change(question.plan.checks, width, palette)


def _draw_prose(text: str, width: int, palette: Palette) -> list[Line]:
    return draw_markdown(text, width, palette) if text.strip() else []


def _split(
    lines: list[Line], room: int, name: str, palette: Palette
) -> tuple[list[Line], list[Line]]:
    """Returns the start of some prose, and the rest under a heading of its own."""
    if len(lines) <= room + 1:  # The pointer to the rest would take a line too.
        return lines, []
    start = lines[:room]
    while len(start) > 1 and not text_of(start[-1]).strip(" ▎"):
        start.pop()
    pointer = [Segment(f"… {name.lower()} goes on at the end", palette.aside)]
    return [*start, pointer], [*_draw_heading(f"{name}, continued", palette), *lines[room:]]


def _draw_tests_to_change(checks: Sequence["Check"], width: int, palette: Palette) -> list[Line]:
    """These go first, because a change to one of them will not count as bending it."""
    tests = dict.fromkeys(test for check in checks for test in check.may_change)
    if not tests:
        return []
    lead = Segment("Approving lets it change these tests, even if they fail now:", palette.warning)
    lines = wrap([lead], width, [Segment("! ", palette.warning)])
    for test in tests:
        lines += wrap([span(test, palette.strong)], width, [Segment("    ")])
    return lines


def _draw_changes(draft: ShownDraft, width: int, palette: Palette) -> list[Line]:
    """Draws both versions as the dialog would, and keeps the lines that differ."""
    question = draft.question
    if question.since is None or draft.earlier is None:
        return []
    if not question.changes:
        return _draw_heading(f"No change since v{question.since}", palette)
    old = _draw_parts(draft.earlier, width - _SIGN_COLUMNS, palette)
    new = _draw_parts(question.plan, width - _SIGN_COLUMNS, palette)
    lines: list[Line] = []
    for key in new | old:
        is_item = key not in ("", "#")
        lines += _draw_difference(
            old.get(key, []), new.get(key, []), width, palette, is_item=is_item
        )
    kept_tasks = [task.id for task in question.plan.tasks if task.id in old]
    if kept_tasks != [task.id for task in draft.earlier.tasks if task.id in new]:
        order = ", ".join(task.id for task in question.plan.tasks)
        lines += wrap([span(f"The order is now {order}", palette.text)], width, [Segment("  ")])
    if not lines:
        lines = [fit([Segment("Only the file's layout.", palette.muted)], width)]
    return _draw_heading(f"Changed since v{question.since}", palette) + lines


def _draw_parts(plan: "Plan", width: int, palette: Palette) -> dict[str, list[Line]]:
    """Draws each task and check by its id, after the title (`#`) and the approach (no id)."""
    parts = {
        "#": wrap([span(plan.title, palette.strong)], width),
        "": [line for line in _draw_prose(plan.detail, width, palette) if text_of(line).strip()],
    }
    parts |= {task.id: _draw_task(task, width, palette) for task in plan.tasks}
    for check in plan.checks:
        parts[check.id] = _draw_check(check, width, palette)
    return parts


def _draw_difference(
    old: list[Line], new: list[Line], width: int, palette: Palette, *, is_item: bool
) -> list[Line]:
    """An item's first line shows even if it is the same, since it has the item's id."""
    matcher = SequenceMatcher(None, [*map(text_of, old)], [*map(text_of, new)], autojunk=False)
    minus = Segment("− ", palette.error)
    plus = Segment("+ ", palette.success)
    lines: list[Line] = []
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation == "equal":
            continue
        if is_item and not lines and old_start > 0:
            lines.append([Segment(" " * _SIGN_COLUMNS), *new[0]])
        lines += [
            shaded([minus, *line], width, palette.on_removed) for line in old[old_start:old_end]
        ]
        lines += [shaded([plus, *line], width, palette.on_added) for line in new[new_start:new_end]]
    return lines


def _draw_heading(text: str, palette: Palette) -> list[Line]:
    return [BLANK, [Segment(text, palette.strong)]]


def _split_tasks(
    draft: ShownDraft, room: int, width: int, palette: Palette
) -> tuple[list[Line], list[Line]]:
    """Returns what is drawn of the tasks before the checks, and what after them."""
    plan = draft.question.plan
    in_full = _draw_tasks(plan.tasks, draft.comments, width, palette)
    if len(in_full) <= room or not any(check.run for check in plan.checks):
        return [*_draw_heading("Tasks", palette), *in_full], []
    bare_tasks = [task.model_copy(update={"detail": ""}) for task in plan.tasks]
    titles = _draw_tasks(bare_tasks, draft.comments, width, palette)
    if len(titles) > room // 2:
        titles = []
    pointer = Segment(
        f"… {counted(len(plan.tasks), 'task')}, in full after the checks", palette.aside
    )
    before = [*_draw_heading("Tasks", palette), *titles, *wrap([pointer], width)]
    return before, [*_draw_heading("Tasks in full", palette), *in_full]


def _draw_tasks(
    tasks: Sequence["Task"], comments: Mapping[str, str], width: int, palette: Palette
) -> list[Line]:
    lines: list[Line] = []
    for task in tasks:
        lines += _draw_task(task, width, palette)
        if comment := comments.get(task.id):
            prefix = Segment(f"{' ' * len(task.id)}  › ", palette.accent)
            lines += wrap([span(comment, palette.accent)], width, [prefix])
    return lines


def _draw_task(task: "Task", width: int, palette: Palette) -> list[Line]:
    label = span(f"{task.id}  ", palette.muted)
    title = [span(task.title, palette.text)]
    if task.after is not None:
        order = f"after {', '.join(task.after)}" if task.after else "needs no other task"
        title.append(span(f"  {order}", palette.muted))
    detail = _draw_prose(task.detail, width - label.cell_length, palette)
    return wrap(title, width, [label]) + indented(detail, label.cell_length)


def _draw_checks(checks: Sequence["Check"], width: int, palette: Palette) -> list[Line]:
    if not checks:
        return []
    heading = [Segment("Checks", palette.strong)]
    if any(check.run for check in checks):
        heading.append(Segment("  Approving lets Pilothouse run these commands.", palette.muted))
    lines = [BLANK, *wrap(heading, width)]
    for check in checks:
        lines += _draw_check(check, width, palette)
    return lines


def _draw_check(check: "Check", width: int, palette: Palette) -> list[Line]:
    facts = [f"covers {', '.join(check.covers)}"]
    if check.remarks:
        facts.append(check.remarks)
    if check.may_change:
        facts.append(f"may change {', '.join(check.may_change)}")
    if check.timeout:
        facts.append(f"timeout {format_duration(check.timeout)}")
    label = span(f"{check.id}  ", palette.muted)
    description = [
        span(check.condition, palette.text),
        span(f"  {'; '.join(facts)}", palette.muted),
    ]
    lines = wrap(description, width, [label])

    margin = " " * label.cell_length
    if not check.run:
        remark = "no command: it can only be claimed, or judged by a reviewer"
        lines += wrap([Segment(remark, palette.aside)], width, [Segment(margin)])
        return lines
    lines += wrap([span(check.run, palette.code)], width, [Segment(f"{margin}$ ", palette.muted)])
    if check.access:
        lines.append([Segment(f"{margin}! with {check.access} access", palette.warning)])
    return lines

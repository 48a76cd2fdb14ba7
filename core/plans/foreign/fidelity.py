"""Holds the drafts of an imported plan to the person's file, so that nothing is lost in silence.

- A task that was read from the file keeps its text. The model can only add to its detail.
- Until the person has said something, the model can neither drop such a task nor retitle it.
- A task of the model's own cites lines of the file, which are then copied into its detail.
- What no task takes goes into the plan's detail, as background.
- Each version has warnings for what it drops or retitles, and for the parts that no task takes.
"""

import re
import textwrap
from itertools import pairwise
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.plans.foreign.layout import MarkdownBlock, MarkdownLayout, layout_of
from pilothouse.core.plans.items import tidy_detail
from pilothouse.core.protocol.plans import Plan, PlanImported, Task

_RANGE: Final = r"(\d{1,7})(?: ?[-–] ?(\d{1,7}))?"
_CITATION: Final = rf"\W*lines?:? {_RANGE}(?:(?:,| and|, and) ?{_RANGE})*"
_QUOTED_LINES: Final = "Those lines say:"
_BACKGROUND: Final = "**The rest of the file:**"
_LONGEST_NAME: Final = 50


def held_to_file(plan: Plan, source: PlanImported, *, may_depart: bool) -> Plan:
    """Returns the model's draft with the person's words put back. Raises `UserError`."""
    originals = {task.id: task for task in source.tasks_to_do}
    dropped = originals.keys() - {task.id for task in plan.tasks}
    if dropped and not may_depart:
        raise UserError(
            f"{', '.join(sorted(dropped))} must stay: only the person can drop a task of theirs."
        )
    layout = layout_of(source.text)
    tasks = []
    for task in plan.tasks:
        if original := originals.get(task.id):
            tasks.append(_with_original_text(task, original, may_retitle=may_depart))
        else:
            tasks.append(_with_cited_lines(task, layout.lines))
    plan = plan.model_copy(update={"tasks": tuple(tasks)})

    background = _background(plan, source, layout)
    if not background or _BACKGROUND in plan.detail:
        return plan
    detail = f"{plan.detail}\n\n{_BACKGROUND}\n\n{background}".strip()
    return plan.model_copy(update={"detail": detail})


def departures(plan: Plan, source: PlanImported) -> list[str]:
    """Returns a warning for each way in which a version is not the whole of the file."""
    titles = {task.id: task.title for task in plan.tasks}
    originals = source.tasks_to_do
    warnings = []
    if dropped := [task for task in originals if task.id not in titles]:
        warnings.append(f"Dropped from {source.name}: {_named(dropped)}.")
    if retitled := [task for task in originals if titles.get(task.id, task.title) != task.title]:
        warnings.append(f"Reworded from {source.name}: {_named(retitled)}.")
    if source.is_all_done:
        warnings.append(f"Every task in {source.name} is ticked. All are kept, to be checked.")
    elif done := sum(1 for one in source.tasks if one.done):
        warnings.append(f"Left out, as ticked in {source.name}: {counted(done, 'task')}.")
    if parts := parts_in_no_task(plan, source):
        warnings.append(f"In no task, and kept as background: {'; '.join(parts)}.")
    return warnings


def _with_original_text(task: Task, original: Task, *, may_retitle: bool) -> Task:
    detail = task.detail
    if original.detail not in detail:
        detail = tidy_detail(f"{original.detail}\n\n{detail}")
    title = task.title if may_retitle else original.title
    return task.model_copy(update={"title": title, "detail": detail})


def _with_cited_lines(task: Task, lines: list[str]) -> Task:
    cited = _cited_lines(task, len(lines))
    if not cited or _QUOTED_LINES in task.detail:
        return task
    quoted = textwrap.dedent("\n".join(lines[index] for index in sorted(cited))).strip("\n")
    detail = tidy_detail(f"{task.detail}\n\n{_QUOTED_LINES}\n\n{quoted}")
    return task.model_copy(update={"detail": detail})


def _cited_lines(task: Task, line_count: int) -> set[int]:
    """Returns the indexes of the lines that a detail such as `Lines 4-9, 12.` opens with."""
    citation = re.match(_CITATION, task.detail, re.IGNORECASE)
    indexes: set[int] = set()
    for first, last in re.findall(_RANGE, citation[0] if citation else ""):
        indexes.update(range(max(int(first) - 1, 0), min(int(last or first), line_count)))
    return indexes


def _taken_lines(plan: Plan, source: PlanImported, layout: MarkdownLayout) -> set[int]:
    taken = set(range(layout.front_matter_end))
    for one in source.tasks:
        taken.update(range(one.first_line - 1, one.last_line))
    for task in plan.tasks:
        taken |= _cited_lines(task, len(layout.lines))
    return taken


def _background(plan: Plan, source: PlanImported, layout: MarkdownLayout) -> str:
    """Returns the lines that no task takes, less the headings that are then left with nothing."""
    taken = _taken_lines(plan, source, layout)
    kept = {index for index, line in enumerate(layout.lines) if _has_words(line)} - taken
    for heading in reversed(layout.headings):
        is_emptied = kept.isdisjoint(range(heading.start + 1, heading.end))
        if (is_emptied and not _is_bare(heading)) or heading.text == source.title:
            taken.add(heading.start)
            kept.discard(heading.start)
    if not kept:
        return ""
    text = "\n".join(line for index, line in enumerate(layout.lines) if index not in taken)
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def parts_in_no_task(plan: Plan, source: PlanImported) -> list[str]:
    """Names each section that has text left over, with the first such line.

    Beside tasks that were read, prose only introduces them, so there it takes a list to count.
    """
    layout = layout_of(source.text)
    taken = _taken_lines(plan, source, layout)
    item_starts = {item.start for item in layout.items}
    task_starts = {one.first_line - 1 for one in source.tasks}
    headings = {heading.start: heading for heading in layout.headings}
    parts = []
    for start, end in pairwise(sorted({0, *headings, len(layout.lines)})):
        heading = headings.get(start)
        is_title = heading is not None and heading.text == source.title
        skips_heading = heading is not None and (is_title or not _is_bare(heading))
        lines = range(start + 1 if skips_heading else start, end)
        left = [index for index in lines if index not in taken and _has_words(layout.lines[index])]
        if not task_starts.isdisjoint(range(start, heading.end if heading else len(layout.lines))):
            left = [index for index in left if index in item_starts]
        if left:
            name = heading.text if heading and not is_title else layout.lines[left[0]]
            parts.append(f"{one_line(name, _LONGEST_NAME)} (line {left[0] + 1})")
    return parts


def _is_bare(heading: MarkdownBlock) -> bool:
    """A heading with nothing under it may be a task in itself."""
    return heading.end == heading.start + 1


def _has_words(line: str) -> bool:
    return bool(re.search(r"[^\W_]", line))


def _named(tasks: list[Task]) -> str:
    return "; ".join(f"{task.id} {one_line(task.title, _LONGEST_NAME)}" for task in tasks)

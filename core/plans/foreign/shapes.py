"""Picks the blocks of a file that are its tasks, where its shape leaves little doubt.

The first of `_SHAPES` that finds any wins. Whatever is nested in a task is its detail, so a task of
superpowers keeps its steps, and one of Kiro its sub-tasks. If no shape fits, the model drafts them.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Final

from pilothouse.core.plans.foreign.layout import MarkdownBlock, MarkdownLayout
from pilothouse.core.plans.items import leading_standard_id

_LABEL: Final = r"[*_`\[]*([A-Z]{1,4}-?\d+[a-z]?(?:\.\d+)*|\d+(?:\.\d+)+|\d+(?=[.)]))(?![^\W_])"
_NUMBERED_HEADING: Final = r"\W*((phase|stage|part|milestone) +)?\d"
_CRITERIA: Final = (
    r"criteria|acceptance|definition of done|done when|verifi|validation|test(ing)? plan"
    r"|constitution|gates?\b|review|questions|out of scope|non-goals|future|prerequisites"
)
_ABOUT_TESTS: Final = r"test|checklist"
_WORK: Final = (
    r"((detailed|proposed|implementation|execution|action) )*"
    r"(steps|tasks|items|plan|changes|implementation|to ?dos?)( to implement| required)?"
)
_FEWEST_IN_A_SERIES: Final = 2


def task_blocks(layout: MarkdownLayout) -> list[MarkdownBlock]:
    if layout.has_open_fence:
        return []
    for shape in _SHAPES:
        if blocks := shape(layout):
            return _outermost(blocks)
    return []


def label_of(block: MarkdownBlock) -> str:
    """Returns the writer's own number for a task, such as `T012` or `2.1`, if it has one."""
    found = re.match(_LABEL, block.text)
    return found[1] if found else ""


def _items_with_our_ids(layout: MarkdownLayout) -> list[MarkdownBlock]:
    """pi-plans."""
    return [
        item
        for item in layout.items
        if (leading_standard_id(item.text) or "").startswith("I-")
        and any(map(_announces_work, item.ancestors))
    ]


def _task_headings(layout: MarkdownLayout) -> list[MarkdownBlock]:
    """superpowers: `### Task 3: …`."""
    return _headings_like(layout, r"task[ -]+[A-Z]?-?\d|T\d{2,}\b")


def _step_headings(layout: MarkdownLayout) -> list[MarkdownBlock]:
    steps = _series(_headings_like(layout, r"step +\d"))
    # Beside a list of boxes, they are more likely to explain something than to be the work.
    boxes = _checkboxes(layout)
    outside = [box for box in boxes if not any(step.start < box.start < step.end for step in steps)]
    return [] if len(outside) > len(steps) else steps


def _checkboxes(layout: MarkdownLayout) -> list[MarkdownBlock]:
    """spec-kit, Kiro, OpenSpec and lists of things to do."""
    boxes = [block for block in layout.blocks if block.box and block.text]
    work = [box for box in boxes if not _is_under(box, _CRITERIA)]
    if all(_is_under(box, _ABOUT_TESTS) for box in work):
        return []  # The boxes only say how to test the work, which is described elsewhere.
    return _with_flat_subtasks(_outermost(work))


def _numbered_headings(layout: MarkdownLayout) -> list[MarkdownBlock]:
    """Plan modes: `### 1. …` under a heading such as Changes, or else `## Phase 1`."""
    numbered = _headings_like(layout, r"\d+[.):] ")
    under_work = [one for one in numbered if one.parent and _announces_work(one.parent)]
    return _series(under_work) or _series(_headings_like(layout, r"phase +\d"))


def _listed_steps(layout: MarkdownLayout) -> list[MarkdownBlock]:
    """A list right under a heading such as Steps, or a numbered list in a file with no sections."""
    steps = [item for item in layout.items if item.parent and _announces_work(item.parent)]
    if not steps and len(layout.headings) <= 1:
        steps = [item for item in _outermost(layout.items) if item.is_numbered]
    # Bullets beside numbers are remarks.
    numbered = [step for step in steps if step.is_numbered]
    return _series([step for step in numbered or steps if step.text])


_SHAPES: Final[tuple[Callable[[MarkdownLayout], list[MarkdownBlock]], ...]] = (
    _items_with_our_ids,
    _task_headings,
    _step_headings,
    _checkboxes,
    _numbered_headings,
    _listed_steps,
)


def _headings_like(layout: MarkdownLayout, pattern: str) -> list[MarkdownBlock]:
    """Leaves out the title, as in `# Task 12: Fix the login`, if there is more to the file."""
    headings = layout.headings
    if headings and all(one.start < headings[0].end for one in headings):
        headings = headings[1:]
    return [one for one in headings if re.match(rf"\W*(?:{pattern})", one.text, re.IGNORECASE)]


def _series(blocks: list[MarkdownBlock]) -> list[MarkdownBlock]:
    return blocks if len(blocks) >= _FEWEST_IN_A_SERIES else []


def _announces_work(block: MarkdownBlock) -> bool:
    words = " ".join(re.findall(r"[a-z]+", block.text.lower().partition("(")[0]))
    return block.is_heading and bool(re.fullmatch(_WORK, words))


def _is_under(box: MarkdownBlock, pattern: str) -> bool:
    """Whether its heading matches. A numbered box or heading is work, whatever it is about."""
    headings = [one for one in box.ancestors if one.is_heading and one.depth > 1]
    is_check = (leading_standard_id(box.text) or "").startswith("VC-")
    if is_check or not headings:
        return is_check
    heading = headings[-1].text
    if label_of(box) or re.match(_NUMBERED_HEADING, heading, re.IGNORECASE):
        return False
    return bool(re.search(pattern, heading, re.IGNORECASE))


def _outermost(blocks: list[MarkdownBlock]) -> list[MarkdownBlock]:
    kept: list[MarkdownBlock] = []
    for block in blocks:
        if not kept or block.start >= kept[-1].end:
            kept.append(block)
    return kept


def _with_flat_subtasks(boxes: list[MarkdownBlock]) -> list[MarkdownBlock]:
    """Kiro often leaves 2.1 unindented after 2."""
    tasks: list[MarkdownBlock] = []
    for box in boxes:
        last = tasks[-1] if tasks else None
        if last and last.parent is box.parent and label_of(box).startswith(f"{label_of(last)}."):
            tasks[-1] = replace(last, end=box.end)
        else:
            tasks.append(box)
    return tasks

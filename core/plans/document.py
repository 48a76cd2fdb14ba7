"""A plan as a Markdown file. People edit these by hand, so nothing in one is dropped in silence.

`scanner` sorts the lines, `items` reads each task and check, and `rules` judges the whole. Each
fault is reported with its line. What `write_plan` writes, `parse_plan` reads back as the same tasks
and checks.
"""

import re
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from pilothouse.core.base.errors import UserError
from pilothouse.core.plans import items
from pilothouse.core.plans.rules import plan_faults, plan_warnings
from pilothouse.core.plans.scanner import LIST_SECTIONS, ListItem, Scan, SectionName, scan_plan
from pilothouse.core.protocol.plans import Check, Plan, Task

_MAX_FAULTS_SHOWN: Final = 10
_TABLE_AND_QUOTE_MARKS: Final = "|>~ -*[]x"


@dataclass(frozen=True)
class PlanDocument:
    """A plan that was read from text, and what was doubtful about it."""

    plan: Plan
    warnings: list[str]
    places: dict[str, str] = field(default_factory=dict)
    """Where each item is written, such as `PLAN.md, line 7`, by its id."""


class _Fault(NamedTuple):
    """Something that keeps a file from being a plan."""

    line_number: int
    message: str


class _ParsedItem(NamedTuple):
    """A task or a check, and the list item that it was read from."""

    item: Task | Check
    source: ListItem


def parse_plan(text: str, name: str) -> PlanDocument:
    """Reads a plan. Raises `UserError`, in which `name` says where the text is from."""
    scan = scan_plan(text)
    parsed_items, faults = _parse_items(scan.list_items)
    if block := scan.open_block:
        message = f"what opens here is never closed. End it with {block.closer}"
        faults.append(_Fault(block.line_number, message))

    line_numbers = {item.id: source.line_number for item, source in parsed_items}
    stray_faults, stray_warnings = _find_stray_items(scan, known_ids=set(line_numbers))
    faults += stray_faults

    plan = _build_plan(scan, parsed_items)
    # An item that could not be read is missing from the plan, which would make false faults here.
    if not faults:
        faults = [_Fault(line_numbers.get(id, 1), message) for id, message in plan_faults(plan)]
    if faults:
        shown = sorted(faults)[:_MAX_FAULTS_SHOWN]
        raise UserError("\n".join(f"{name}, line {number}: {message}" for number, message in shown))
    places = {id: f"{name}, line {number}" for id, number in line_numbers.items()}
    return PlanDocument(plan, plan_warnings(plan) + stray_warnings, places)


def write_plan(plan: Plan) -> str:
    text = _render(plan, plan.detail)
    if _reads_back_as(text, plan):
        return text
    # The prose holds something that reads as a list of tasks or checks. Quoted, it does not.
    quoted_detail = "\n".join(f"> {line}" for line in plan.detail.splitlines())
    return _render(plan, quoted_detail)


def _parse_items(list_items: list[ListItem]) -> tuple[list[_ParsedItem], list[_Fault]]:
    parsed_items = []
    faults = []
    for source in list_items:
        read = items.read_task if source.section == "tasks" else items.read_check
        try:
            parsed_items.append(_ParsedItem(read("\n".join(source.lines)), source))
        except items.ItemError as error:
            faults.append(_Fault(source.line_number, str(error)))
    return parsed_items, faults


def _find_stray_items(scan: Scan, known_ids: set[str]) -> tuple[list[_Fault], list[str]]:
    """Finds prose that starts with an id which no item has. Returns faults, and warnings.

    It is a fault where the line was surely meant as an item.
    """
    faults = []
    warnings = []
    for line in scan.prose_lines:
        in_a_list = line.section in LIST_SECTIONS
        text = line.text.lstrip(_TABLE_AND_QUOTE_MARKS) if in_a_list else line.text
        id = items.leading_standard_id(text)
        if id is None or id in known_ids:
            continue
        message = f"{id} is not an item of either list. Move it into one, or reword it."
        if in_a_list or items.looks_like_check(line.text):
            faults.append(_Fault(line.line_number, message))
        else:
            warnings.append(f"Line {line.line_number}: {message}")
    return faults, warnings


def _build_plan(scan: Scan, parsed_items: list[_ParsedItem]) -> Plan:
    tasks = [item for item, _ in parsed_items if isinstance(item, Task)]
    checks = [item for item, _ in parsed_items if isinstance(item, Check)]
    task_ids = {task.id.casefold(): task.id for task in tasks}
    return Plan(
        title=" ".join(scan.title.split()) or "Untitled plan",
        detail=_prose_of(scan, "detail"),
        decisions=_prose_of(scan, "decisions"),
        critique=_prose_of(scan, "critique"),
        tasks=tuple(tasks),
        checks=tuple(_respell_covers(check, task_ids) for check in checks),
        ticked=tuple(item.id for item, source in parsed_items if source.ticked),
    )


def _respell_covers(check: Check, task_ids: dict[str, str]) -> Check:
    """Spells each covered id as its task does. `task_ids` has those by their case-folded form."""
    covers = tuple(task_ids.get(id.casefold(), id) for id in check.covers)
    return check.model_copy(update={"covers": covers})


def _prose_of(scan: Scan, section: SectionName) -> str:
    text = "\n".join(scan.prose.get(section, []))
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def _reads_back_as(text: str, plan: Plan) -> bool:
    try:
        read_back = parse_plan(text, "").plan
    except UserError:
        return False
    return read_back.tasks == plan.tasks and read_back.checks == plan.checks


def _render(plan: Plan, detail: str) -> str:
    sections = {
        "Decisions": plan.decisions,
        "Critique": plan.critique,
        "Implementation Items": "\n".join(map(items.write_task, plan.tasks)),
        "Verifier Checklist": "\n".join(map(items.write_check, plan.checks)),
    }
    blocks = [f"# {plan.title}"]
    if detail.strip():
        blocks.append(detail.strip())
    blocks += [f"## {heading}\n{body}" for heading, body in sections.items() if body]
    return "\n\n".join(blocks) + "\n"

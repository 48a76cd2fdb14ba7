"""Reads what can be read of a foreign plan with no model: its title, its tasks and their order.

- A task's text is the writer's own. Its id counts its place among all the file's tasks.
- A task is done, and left out, if it is ticked and so is every box in it. If all are done, all are
  kept, since what is left to want is proof.
- Only `[P]` lets tasks run side by side: those next to each other, in one section.
"""

import re
import textwrap
from bisect import bisect_left
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.plans.foreign.layout import MarkdownBlock, MarkdownLayout, layout_of
from pilothouse.core.plans.foreign.shapes import label_of, task_blocks
from pilothouse.core.plans.items import leading_standard_id, tidy_detail
from pilothouse.core.plans.rules import plan_faults
from pilothouse.core.protocol.plans import FileTask, Plan, PlanImported, Task

_PARALLEL_MARK: Final = "[P]"
_DEPENDENCIES: Final = r"\b(?:depends? on|after|requires|needs|blocked by)\b(.*)"
_FINISHED_STATUSES: Final = ("completed", "done", "cancelled")


def read_foreign_plan(text: str, name: str) -> PlanImported:
    """Raises `UserError` if it has more tasks than a plan can."""
    layout = layout_of(text)
    front_matter = _front_matter(layout)
    tasks = _todos(front_matter, layout) or _tasks_in_body(layout)
    titles = [
        front_matter.get("title"),
        layout.title.text if layout.title else None,
        front_matter.get("name"),
        "/".join(Path(name).parts[-2:]).removeprefix("../"),  # Its folder often names the feature.
    ]
    title = _on_one_line(next(filter(None, titles), "Untitled plan"))
    source = PlanImported(name=clean(name), title=title, text=text, tasks=tuple(tasks))
    if tasks and (faults := plan_faults(Plan(title="", tasks=source.tasks_to_do))):
        raise UserError(f"{name}: {faults[0][1]}")
    return source


def _tasks_in_body(layout: MarkdownLayout) -> list[FileTask]:
    blocks = task_blocks(layout)
    ids = _ids_of(blocks)
    done = [_is_done(block, layout) for block in blocks]
    to_do = {id: block for id, block, is_done in zip(ids, blocks, done, strict=True) if not is_done}
    order = _order_of(to_do)
    return [
        FileTask(
            task=_task_of(block, id, layout).model_copy(update={"after": order.get(id)}),
            first_line=block.start + 1,
            last_line=block.end,
            done=is_done,
        )
        for id, block, is_done in zip(ids, blocks, done, strict=True)
    ]


def _ids_of(blocks: list[MarkdownBlock]) -> list[str]:
    own = [leading_standard_id(block.text) or "" for block in blocks]
    if all(own) and len(set(own)) == len(own):
        return own
    return [f"I-{number:03}" for number in range(1, len(blocks) + 1)]


def _is_done(task: MarkdownBlock, layout: MarkdownLayout) -> bool:
    first = bisect_left(layout.blocks, task.start, key=lambda block: block.start)
    last = bisect_left(layout.blocks, task.end, key=lambda block: block.start)
    boxes = [block for block in layout.blocks[first:last] if block.box]
    return bool(boxes) and all(box.is_ticked for box in boxes)


def _task_of(block: MarkdownBlock, id: str, layout: MarkdownLayout) -> Task:
    body = layout.lines[block.start + 1 : block.end]
    title = block.text
    while body and not block.is_heading and _continues_a_sentence(body[0]):
        title += f" {body.pop(0)}"
    title = re.sub(rf"^[*`]*{re.escape(id)}[*`]*[:：]?\s*(?=\S)", "", _on_one_line(title))
    if block.is_optional:
        title += " (optional)"

    paragraphs = []
    around = [one.text for one in block.ancestors if one is not layout.title]
    if place := " › ".join(text for text in around if text.lower() != "tasks"):
        paragraphs.append(f"Under: {place}")
    if block.is_ticked and not _is_done(block, layout):
        paragraphs.append("It is ticked, but some of its parts are not. Do only those.")
    paragraphs.append(textwrap.dedent("\n".join(body)).strip("\n"))
    return Task(id=id, title=title, detail=tidy_detail("\n\n".join(paragraphs)))


def _continues_a_sentence(line: str) -> bool:
    return bool(re.match(r"\s*(?!\d+[.)] |```)[\w`(]", line))


def _order_of(blocks: dict[str, MarkdownBlock]) -> dict[str, tuple[str, ...]]:
    """Returns what each parallel task waits for. Any other waits for all the earlier ones."""
    order = {}
    before_group: list[str] = []
    group: dict[str, MarkdownBlock] = {}
    for id, block in blocks.items():
        is_parallel = _PARALLEL_MARK in block.text
        if group and not (is_parallel and block.parent is next(iter(group.values())).parent):
            before_group += group
            group = {}
        if is_parallel:
            named = _labels_needed(block)
            needed = [other for other, peer in group.items() if label_of(peer) in named]
            order[id] = (*before_group, *needed)
            group[id] = block
        else:
            before_group = [id]  # It waits for all before it, so it stands for them.
    return order


def _labels_needed(block: MarkdownBlock) -> set[str]:
    found = re.search(_DEPENDENCIES, block.text, re.IGNORECASE)
    if not found:
        return set()
    labels = set(re.findall(r"[A-Z]*-?\d+(?:\.\d+)*[a-z]?", found[1]))
    for first, last in re.findall(r"T(\d{1,4}) ?[-–] ?T(\d{1,4})", found[1]):
        labels |= {f"T{number:0{len(first)}}" for number in range(int(first), int(last) + 1)}
    return labels


def _front_matter(layout: MarkdownLayout) -> dict[Any, Any]:
    if not layout.front_matter_end:
        return {}
    import yaml  # Late, for a quick start.

    try:
        text = "\n".join(layout.lines[1 : layout.front_matter_end - 1])
        fields = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return {}  # The model still sees it.
    if not isinstance(fields, dict):
        return {}
    return {key: value for key, value in fields.items() if key == "todos" or isinstance(value, str)}


def _todos(front_matter: dict[Any, Any], layout: MarkdownLayout) -> list[FileTask]:
    """Cursor lists a plan's tasks in its front matter."""
    todos = front_matter.get("todos")
    if not isinstance(todos, list) or not all(map(_is_todo, todos)):
        return []
    return [
        FileTask(
            task=Task(id=f"I-{number:03}", title=_on_one_line(todo["content"])),
            first_line=1,
            last_line=layout.front_matter_end,
            done=todo.get("status") in _FINISHED_STATUSES,
        )
        for number, todo in enumerate(todos, 1)
    ]


def _is_todo(value: object) -> bool:
    content = value.get("content") if isinstance(value, dict) else None
    return isinstance(content, str) and bool(content.strip())


def _on_one_line(text: str) -> str:
    return " ".join(clean(text).split())

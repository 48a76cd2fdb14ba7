"""An imported plan in words: for the model, which is to draft it, and for the person."""

from typing import Final

from pilothouse.core.base.text import clip, counted, one_line
from pilothouse.core.prompts.loader import note, prompt
from pilothouse.core.protocol.plans import PlanImported

_LONGEST_TITLE: Final = 70


def request_to_draft(source: PlanImported, limit: int) -> str:
    """Returns the note that asks for a draft. About `limit` characters of the file are in it."""
    text = _numbered(source)
    if len(text) > limit:
        titles = [f"{one.id} {one_line(one.title, _LONGEST_TITLE)}" for one in source.tasks_to_do]
        index = clip("\n".join(titles), limit // 2)
        start = text[: limit - len(index)].rpartition("\n")[0]
        where = source.saved_as or source.name
        text = f"{start}\n[It goes on. Read the rest in {where}.]\n{index}".strip()
    return note("plan_imported", name=source.name, job=job_of(source), text=text)


def job_of(source: PlanImported) -> str:
    """Returns what the model must send with `plan_write`."""
    if not source.tasks:
        return prompt("notes/draft_its_tasks")
    ticks = "Ticked tasks are left out."
    if source.is_all_done:
        ticks = "All are ticked, so the work is to confirm them, and to mend what does not hold."
    elif not any(one.done for one in source.tasks):
        ticks = ""
    tasks = source.tasks_to_do
    ids = tasks[0].id if len(tasks) == 1 else f"{tasks[0].id} to {tasks[-1].id}"
    return prompt("notes/draft_its_checks", tasks=f"{counted(len(tasks), 'task')}: {ids}. {ticks}")


def what_was_read(source: PlanImported) -> str:
    if not source.tasks:
        return f"{source.name} has no plain list of tasks. The model drafts them, and the checks."
    count = counted(len(source.tasks_to_do), "task")
    return f"Read {count} from {source.name}. The model proposes the checks."


def _numbered(source: PlanImported) -> str:
    to_do = {task.id for task in source.tasks_to_do}
    ids: dict[int, str] = {}
    for one in source.tasks:
        if one.task.id in to_do:
            ids[one.first_line] = f"{ids.get(one.first_line, '')} {one.task.id}"
    lines = enumerate(source.text.split("\n"), 1)
    return "\n".join(f"{at}{ids.get(at, '')}| {line}" for at, line in lines if line.strip())

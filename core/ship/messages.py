"""A commit's message: what the model is told in order to draft one, and the one made without it."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Final

from pilothouse.core.base.text import clean, clip, counted, one_line
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.shipping import CommitFile
from pilothouse.core.session.state import State
from pilothouse.core.ship.choosing import Choice
from pilothouse.core.ship.programs import Repository
from pilothouse.core.system.git import split_at_nuls
from pilothouse.core.system.repository import current_branch, git_folder

_EXAMPLE_COUNT: Final = 12
_LONGEST_EXAMPLE: Final = 500
_LONGEST_TEMPLATE: Final = 2000
_LONGEST_REQUEST: Final = 600
_MOST_REQUESTS: Final = 5
_MOST_DIFFS: Final = 60
_MOST_FILES_NAMED: Final = 3
_VERBS: Final = {"added": "Add", "deleted": "Remove", "renamed": "Move"}


async def plain_message(repository: Repository, title: str, files: Sequence[CommitFile]) -> str:
    """Returns git's own text for a merge, or else the template, the title or the files' names."""
    for name in ("MERGE_MSG", "SQUASH_MSG"):
        with suppress(OSError):
            proposed = (git_folder(repository.root) / name).read_bytes()
            return await _without_comments(repository, proposed)
    if template := await _without_comments(repository, await _template(repository)):
        return template
    chosen = [file for file in files if file.chosen]
    if title or not chosen:
        return title
    verbs = {_VERBS.get(file.status, "Update") for file in chosen}
    verb = verbs.pop() if len(verbs) == 1 else "Update"
    names = ", ".join(PurePosixPath(file.path).name for file in chosen)
    if len(chosen) > _MOST_FILES_NAMED:
        names = counted(len(chosen), "file")
    return f"{verb} {names}"


async def drafting_brief(
    staged: Repository, purpose: str, may_read: Callable[[str], bool], room: int
) -> str:
    """Returns the style, the purpose and the staged diff, the last cut to `room` characters."""
    log = await staged.ask("log", f"-{_EXAMPLE_COUNT}", "--no-merges", "-z", "--format=%B")
    messages = [clip(text.strip(), _LONGEST_EXAMPLE) for text in log.split("\0") if text.strip()]
    template = (await _template(staged)).decode(errors="replace")
    return prompt(
        "commit_brief",
        branch=current_branch(staged.root),
        examples="\n".join(f"<message>\n{text}\n</message>" for text in messages) or "None yet.",
        template=clip(template, _LONGEST_TEMPLATE).strip() or "None.",
        purpose=purpose or "Not known.",
        diff=await _staged_diff(staged, may_read, room),
    )


def purpose_of(state: State, task: str, choices: Sequence[Choice]) -> str:
    """Returns why the changes were made: the task, or what the person asked for before them."""
    if progress := state.plan_state.tasks.get(task):
        return clip(f"{progress.task.title}\n{progress.task.detail}", _LONGEST_TEMPLATE).strip()
    edit_ids = {edit.order for candidate, _ in choices for edit in candidate.pending}
    turns = [piece.turn for piece in state.file_changes.changes if piece.id in edit_ids]
    if not turns:
        return ""
    asked = [text for id, text in state.user_messages.items() if min(turns) < id < max(edit_ids)]
    lines = [f"- {one_line(text, _LONGEST_REQUEST)}" for text in asked[-_MOST_REQUESTS:]]
    if state.plan_state.plan and max(turns) >= state.plan_state.first_turn:
        lines.insert(0, f"- {state.plan_state.plan.title}")
    return "\n".join(lines)


def message_in(reply: str) -> str:
    """Returns the message in a model's reply, without the wrapping that models like to add."""
    text = clean(reply).strip()
    for wrapping in (r"(?s).*?<message>(.*?)</message>.*", r"(?s)(?:[^\n]*:\s+)?```\w*\n(.*)```"):
        if wrapped := re.fullmatch(wrapping, text):
            text = wrapped[1].strip()
    return text


async def _staged_diff(staged: Repository, may_read: Callable[[str], bool], room: int) -> str:
    """Each file gets a share of the room, so that a lock file does not crowd out the rest."""
    diff = ("diff", "--cached", "--no-color", "--no-ext-diff", "--no-textconv")
    paths = split_at_nuls(await staged.git(*diff, "--name-only", "--no-renames", "-z"))
    summary = await staged.ask(*diff, "--stat=120", f"--stat-count={_MOST_DIFFS}", "--summary")
    readable = [path for path in paths[:_MOST_DIFFS] if may_read(path)]
    patches = await staged.ask(*diff, "--", *readable) if readable else ""
    by_size = sorted(filter(None, re.split(r"(?m)^(?=diff --git )", patches)), key=len)
    parts = [clip(summary, room // 4)]
    for index, patch in enumerate(by_size):
        left = room - sum(map(len, parts))
        parts.append(clip(patch, left // (len(by_size) - index)))
    return "\n".join(parts)


async def _template(repository: Repository) -> bytes:
    if name := await repository.ask("config", "--type=path", "commit.template"):
        with suppress(OSError):
            return (repository.root / name).read_bytes()
    return b""


async def _without_comments(repository: Repository, text: bytes) -> str:
    if text:
        text = await repository.git("stripspace", "--strip-comments", stdin=text)
    return clean(text.decode(errors="replace")).strip()

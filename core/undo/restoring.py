"""Puts files back as they were, and never overwrites someone else's work without their word."""

import os
import stat
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pilothouse.core.base.atomic import replace_file
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean, clip
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import Note
from pilothouse.core.protocol.questions import Restorable
from pilothouse.core.protocol.safety import FilesRestored, FileStep
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.checkpoint_store import (
    EXECUTABLE,
    KEPT_DAYS,
    LINK,
    UNKEPT,
    CheckpointStore,
)
from pilothouse.core.system.git import GitError
from pilothouse.core.undo.changes import NetChange, net_changes


@dataclass(frozen=True)
class Restoration:
    action: Literal["undo", "redo"]
    turns: tuple[int, ...]
    files: dict[Restorable, FileStep]
    """Each step leads from what is there now to what would be."""


async def undo_of(
    journal: Journal, store: CheckpointStore, since: int | None = None
) -> Restoration:
    """Of every turn from `since` on, or else of the last turn that changed a file."""
    work = journal.state.file_changes.not_undone
    turns = sorted({piece.turn for piece in work}, reverse=True)
    spans = [[t] for t in turns] if since is None else [[t for t in turns if t >= since]]
    try:
        for span in spans:
            nets = await net_changes(store, (piece for piece in work if piece.turn in span))
            if (files := _compared(store, nets)) or since is not None:
                return Restoration("undo", tuple(span), files)
    except GitError as error:
        raise gone(error) from None
    raise UserError("The agent has changed no file in this session that is still to be put back.")


def redo_of(journal: Journal, store: CheckpointStore) -> Restoration:
    if not (file_changes := journal.state.file_changes).redoable:
        raise UserError("There is nothing to redo. /redo follows an /undo.")
    undo = file_changes.undone[-1]
    nets = [NetChange(step.path, step.before, step.after) for step in undo.steps]
    return Restoration("redo", undo.turns, _compared(store, nets))


def gone(error: GitError) -> UserError:
    return UserError(
        f"That checkpoint cannot be read ({error}). They are kept for {KEPT_DAYS} days; "
        "for older changes use git."
    )


def _compared(store: CheckpointStore, nets: list[NetChange]) -> dict[Restorable, FileStep]:
    files = {}
    for net in nets:
        if (now := state_of(store, net.path)) != net.before and net.before != UNKEPT:
            # A folder that holds only the agent's files is gone once they are.
            inside = now == UNKEPT and any(other.path.startswith(f"{net.path}/") for other in nets)
            now = "" if inside else now
            shown = Restorable(
                path=clean(net.path),
                effect="delete" if not net.before else "restore",
                doubt="edited"
                if net.shared or now != net.after
                else "unsure"
                if net.doubtful
                else None,
            )
            files[shown] = FileStep(path=net.path, before=now, after=net.before)
    return files


def state_of(store: CheckpointStore, name: str) -> str:
    path = store.root / name
    # Through a folder that has become a link, a write would land somewhere else.
    if os.path.realpath(path.parent) != str(path.parent):
        return UNKEPT
    try:
        return store.keep(path)
    except OSError:
        return UNKEPT


async def restore(
    journal: Journal, store: CheckpointStore, plan: Restoration, despite: Collection[str]
) -> FilesRestored:
    """`despite` names the doubts that the person has set aside."""
    steps = [step for file, step in plan.files.items() if file.doubt in (None, *despite)]
    try:
        contents = await store.contents(step.after for step in steps)
    except GitError as error:
        raise gone(error) from None
    done = []
    for step in sorted(steps, key=lambda step: bool(step.after)):
        try:
            # It may have been saved again while the person read the preview.
            if step.before != UNKEPT and state_of(store, step.path) == step.before:
                put_state(store.root / step.path, step.after, contents[step.after], store.root)
                done.append(step)
        except OSError as error:
            journal.notify(f"Cannot put back {step.path}: {error.strerror}.", "warning")
    kept = sorted({step.path for step in plan.files.values()} - {step.path for step in done})
    restored = FilesRestored(
        action=plan.action,
        turns=plan.turns,
        steps=tuple(step.model_copy(update={"path": clean(step.path)}) for step in done),
        kept=tuple(map(clean, kept)),
    )
    if done:
        names = clip(", ".join(step.path for step in restored.steps), 2000)
        journal.record(Note(text=note(f"files_{plan.action}", files=names)))
    return journal.record(restored)


def put_state(path: Path, state: str, data: bytes, root: Path) -> None:
    if path.is_symlink() or not state or state.startswith(LINK):
        path.unlink(missing_ok=True)
    if not state:
        with suppress(OSError):
            for folder in path.parents:
                if folder == Path.cwd() or root not in folder.parents:
                    break
                folder.rmdir()
    elif state.startswith(LINK):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(os.fsdecode(data))
    else:
        replace_file(path, data)
        mode = stat.S_IMODE(path.stat().st_mode)
        if bool(mode & 0o100) != state.startswith(EXECUTABLE):
            path.chmod(
                mode | (mode & 0o444) >> 2 if state.startswith(EXECUTABLE) else mode & ~0o111
            )

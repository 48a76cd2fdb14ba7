"""The change that a verdict is about: each file as it was, and as it is."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Final

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.text import clean
from pilothouse.core.proof.commands import runs_tests
from pilothouse.core.proof.judges import is_prose, is_source, is_test_file
from pilothouse.core.proof.runner_settings import is_runner_file
from pilothouse.core.protocol.entries import FileChange
from pilothouse.core.protocol.proof import ProofFile
from pilothouse.core.protocol.safety import FilesRestored, FileWritten
from pilothouse.core.session.file_changes import Work
from pilothouse.core.system.checkpoint_store import (
    EXECUTABLE_MODE,
    LINK_MODE,
    UNKEPT,
    CheckpointStore,
)
from pilothouse.core.system.diffs import describe_change
from pilothouse.core.system.generated import is_generated_folder, is_generated_name
from pilothouse.core.system.git import GitError, split_at_nuls
from pilothouse.core.system.renames import find_renames
from pilothouse.core.undo.changes import NetChange, net_changes
from pilothouse.core.undo.file_states import merge_states, store_current_state
from pilothouse.core.workspace.views import Swap
from pilothouse.core.workspace.workspace import Workspace

MOST_FILES_COMPARED: Final = 5000
_MOST_IGNORED_FILES_SEEN: Final = 2000


@dataclass(frozen=True)
class FileVersions:
    """One changed file. None means that there was, or is, no such file."""

    path: str
    """Relative to the root."""
    old: Swap | None
    new: Swap | None
    in_doubt: bool = False
    """Some or all of the change may not be the agent's."""

    @property
    def counts(self) -> ProofFile:
        diff = self.diff
        return ProofFile(
            path=diff.path, added=diff.added, removed=diff.removed, in_doubt=self.in_doubt
        )

    @cached_property
    def diff(self) -> FileChange:
        old = decode_text(self.old.data if self.old else b"")
        new = decode_text(self.new.data if self.new else b"")
        if old is None or new is None:
            return FileChange(path=clean(self.path), diff="\\ A binary file.", added=0, removed=0)
        return describe_change(clean(self.path), old[0], new[0])


@dataclass(frozen=True)
class TreeChange:
    """The difference between the tree as it is and the tree that it is judged against."""

    files: Sequence[FileVersions] = ()
    ignored_files: tuple[str, ...] = ()
    """Source files and runners' settings that git ignores, and that were written meanwhile."""
    unknown: str = ""
    """Why the old tree cannot be made from `files`, if it cannot."""
    counts: Sequence[ProofFile] = field(default=())

    @classmethod
    async def of(
        cls, files: Sequence[FileVersions], ignored_files: Iterable[str] = (), unknown: str = ""
    ) -> "TreeChange":
        counts = await asyncio.to_thread(_counts_of, files)
        return cls(files, tuple(ignored_files), unknown, counts)

    @property
    def is_empty(self) -> bool:
        return not (self.files or self.ignored_files or self.unknown)

    @property
    def is_prose_only(self) -> bool:
        return not (self.ignored_files or self.unknown) and all(
            is_prose(file.path) for file in self.files
        )


def _counts_of(files: Sequence[FileVersions]) -> list[ProofFile]:
    """A renamed file counts once, with the lines that changed on the way."""
    deleted = {file.path: file for file in files if not file.new}
    renames = find_renames(
        {path: file.old.data for path, file in deleted.items() if file.old},
        {file.path: file.new.data for file in files if file.new and not file.old},
    )
    old_paths = set(renames.values())
    counts = []
    for file in files:
        if old_path := renames.get(file.path):
            moved = replace(file, old=deleted[old_path].old)
            counts.append(moved.counts.model_copy(update={"old_path": clean(old_path)}))
        elif file.path not in old_paths:
            counts.append(file.counts)
    return counts


async def agent_change(
    workspace: Workspace, work: Sequence[Work], since: float | None = None
) -> TreeChange:
    """Sums up some of the agent's work. What anyone else changed counts as part of both trees.

    With `since`, it also looks for ignored source files that were written after that time.
    """
    store = workspace.checkpoints.store
    unknown = ""
    if reason := workspace.checkpoints.off_reason:
        unknown = f"checkpoints are off ({reason})"
    try:
        changes = await counted_changes(store, work, workspace.recorder.log.reverts)
        changes = [change for change in changes if change.path != workspace.junit_file]
        if len(changes) > MOST_FILES_COMPARED:
            changes = changes[:MOST_FILES_COMPARED]
            unknown = f"over {MOST_FILES_COMPARED:,} files changed"
        changes = await _brought_up_to_date(store, changes)
        if unkept := [change.path for change in changes if change.before == UNKEPT]:
            unknown = f"{clean(unkept[0])} was too large to keep"
        kept = [change for change in changes if UNKEPT not in (change.before, change.after)]
        contents = await store.contents(
            state for change in kept for state in (change.before, change.after)
        )
        ignored = await _ignored_sources(store, since) if since and not unknown else []
    except (GitError, OSError) as error:
        return TreeChange(unknown=f"the old files cannot be read ({error})")
    files = [
        FileVersions(
            change.path,
            _as_swap(change.before, contents),
            _as_swap(change.after, contents),
            change.in_doubt,
        )
        for change in kept
    ]
    # An ignored file that was only edited is the person's own, such as local settings.
    edited = {file.path for file in files if file.old}
    return await TreeChange.of(files, [path for path in ignored if path not in edited], unknown)


async def counted_changes(
    store: CheckpointStore, work: Sequence[Work], reverts: Sequence[FilesRestored]
) -> list[NetChange]:
    """Leaves out files beyond the root, ignored data, and the reports that test runs leave."""
    sum_up = partial(net_changes, store, reverts=reverts)
    changes = [
        change
        for change in await sum_up(work)
        if not Path(change.path).is_absolute() and not change.is_ignored
    ]
    left_out = await by_products(changes, work, sum_up)
    return [change for change in changes if change.path not in left_out]


async def by_products(
    changes: Sequence[NetChange],
    work: Sequence[Work],
    sum_up: Callable[[Sequence[Work]], Awaitable[list[NetChange]]],
) -> set[str]:
    """Returns the reports and caches among the changes that nothing but a test run made."""
    suspects = {
        change.path for change in changes if not change.before and _may_be_by_product(change.path)
    }
    if not suspects:
        return set()
    other_work = [
        piece
        for piece in work
        if isinstance(piece, FileWritten) or not runs_tests(piece.start.command)
    ]
    return suspects - {change.path for change in await sum_up(other_work)}


def _may_be_by_product(path: str) -> bool:
    *folders, name = Path(path).parts
    if any(map(is_generated_name, folders)):
        return True
    is_report = name.startswith(".coverage") or name.endswith(
        (".log", ".xml", ".out", ".o", ".pyc")
    )
    return is_report and not is_test_file(path)


async def _brought_up_to_date(
    store: CheckpointStore, changes: Sequence[NetChange]
) -> list[NetChange]:
    """Takes others' later edits into both sides of each change, where they can be told apart."""
    states = await asyncio.to_thread(lambda: [state_now(store, one.path) for one in changes])
    updated = []
    for change, now in zip(changes, states, strict=True):
        old = await merge_states(store, base=change.after, ours=now, theirs=change.before)
        if old is None:
            updated.append(replace(change, after=now, is_entangled=True))
        else:
            updated.append(replace(change, before=old, after=now))
    return [change for change in updated if change.before != change.after]


def state_now(store: CheckpointStore, path: str) -> str:
    """Stores a file as it is, and returns its state. A folder in its place counts as no file."""
    state = store_current_state(store, path)
    return "" if state == UNKEPT and (store.root / path).is_dir() else state


def _as_swap(state: str, contents: dict[str, bytes]) -> Swap | None:
    if not state:
        return None
    executable = state.startswith(EXECUTABLE_MODE)
    return Swap(contents[state], executable=executable, is_link=state.startswith(LINK_MODE))


async def _ignored_sources(store: CheckpointStore, since: float) -> list[str]:
    listing = await store.git(
        "ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z"
    )

    def written_since() -> list[str]:
        names = islice(_files_among(store.root, split_at_nuls(listing)), _MOST_IGNORED_FILES_SEEN)
        may_matter = (name for name in names if is_source(name) or is_runner_file(name))
        return [name for name in may_matter if _is_newer(store.root / name, since)]

    return await asyncio.to_thread(written_since)


def _files_among(root: Path, names: Iterable[str]) -> Iterator[str]:
    """Goes into each folder, unless it is hidden or holds dependencies or what a build makes."""
    for name in names:
        if not name.endswith("/"):
            yield name
        elif not _is_passed_over(root / name):
            with suppress(OSError), os.scandir(root / name) as entries:
                children = [
                    f"{name}{entry.name}/"
                    if entry.is_dir(follow_symlinks=False)
                    else name + entry.name
                    for entry in entries
                ]
                yield from _files_among(root, children)


def _is_passed_over(folder: Path) -> bool:
    return folder.name.startswith(".") or is_generated_folder(folder)


def _is_newer(path: Path, moment: float) -> bool:
    try:
        return path.lstat().st_mtime >= moment
    except OSError:
        return False

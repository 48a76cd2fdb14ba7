"""Makes one commit, of what the person chose and nothing else.

1. The chosen changes go into a copy of the index, from which all that was staged has been taken
   out. During a merge it stays in, since git commits a merge only as a whole.
2. `git commit` runs on that copy, so hooks, signing and the identity are the person's own, and a
   hook sees as staged exactly what is being committed.
3. Only if a commit was made, the real index is brought up to date, for the committed paths alone.

So a commit that fails or is stopped leaves the index as it was. The working tree is never written,
except by a hook.
"""

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.ship.choosing import Choice
from pilothouse.core.ship.portions import from_git, to_git
from pilothouse.core.ship.programs import Ran, Repository
from pilothouse.core.ship.status import DirtyFile, dirty_files, is_rebasing, operation_in_progress
from pilothouse.core.system.checkpoint_store import CheckpointStore, age_in_days
from pilothouse.core.system.git import GitError, join_with_nuls, split_at_nuls
from pilothouse.core.system.repository import git_folder
from pilothouse.core.undo.file_states import current_state, merge_states

NO_IDENTITY: Final = (
    "Git does not know who you are. Set user.name and user.email with git config --global."
)
_SIGNING_FAILED: Final = r"failed to sign|failed to write commit object"
_CONFLICT_MARKER: Final = rb"(?m)^(<{7}|>{7}) "
_SCRATCH_PREFIX: Final = "pilothouse-commit-"
_LONGEST_FILE_LIST: Final = 200


class NewCommit(NamedTuple):
    """A commit that has been made."""

    id: str
    subject: str
    paths: list[str]
    warnings: list[str]


async def has_identity(repository: Repository) -> bool:
    author = await repository.ask("var", "GIT_AUTHOR_IDENT")
    return bool(author and await repository.ask("var", "GIT_COMMITTER_IDENT"))


@asynccontextmanager
async def staging(
    repository: Repository, store: CheckpointStore, choices: Sequence[Choice]
) -> AsyncIterator[Repository]:
    """Gives the repository with a scratch index, in which the choices are staged."""
    folder = git_folder(repository.root).resolve()
    with _scratch_folder(folder, may_be_lent=repository.terminal is not None) as scratch:
        index = scratch / "index"
        with suppress(FileNotFoundError):
            shutil.copy2(folder / "index", index)  # Git needs its time, to trust what it caches.
        staged = repository.with_index(index)
        if not operation_in_progress(repository.root):
            await staged.git("reset", "--quiet", "--", ".")
        versions = {}
        for candidate, portion in choices:
            path = candidate.file.path
            if portion == "staged":
                versions[path] = candidate.file.indexed
            elif portion == "agent":
                versions[path] = await to_git(repository, store, path, candidate.portion or "")
        await _set_versions(staged, versions)
        whole = join_with_nuls(each.file.path for each, portion in choices if portion == "whole")
        await staged.git(
            "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=whole
        )
        yield staged


@contextmanager
def _scratch_folder(parent: Path, *, may_be_lent: bool) -> Iterator[Path]:
    """A git in the person's terminal cannot be stopped from here, and must not lose its index.

    It would take a missing one for empty. So the folder then stays, until a later day's commit.
    """
    for leftover in parent.glob(f"{_SCRATCH_PREFIX}*"):
        if age_in_days(leftover) > 1:
            shutil.rmtree(leftover, ignore_errors=True)
    folder = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=parent))
    may_be_in_use = False
    try:
        yield folder
    except asyncio.CancelledError:
        may_be_in_use = may_be_lent
        raise
    finally:
        if not may_be_in_use:
            shutil.rmtree(folder, ignore_errors=True)


async def _set_versions(repository: Repository, versions: Mapping[str, str]) -> None:
    """Stages a `MODE BLOB` for each path, or with "" its removal."""
    if removed := [path for path, version in versions.items() if not version]:
        stdin = join_with_nuls(removed)
        await repository.git("update-index", "--force-remove", "-z", "--stdin", stdin=stdin)
    if lines := [f"{version}\t{path}" for path, version in versions.items() if version]:
        await repository.git("update-index", "-z", "--index-info", stdin=join_with_nuls(lines))


@dataclass(frozen=True)
class Committer:
    """One attempt at a commit."""

    repository: Repository
    store: CheckpointStore
    choices: Sequence[Choice]
    on_made: Callable[[NewCommit], None]
    """Called even if the attempt is stopped after the commit, as during a post-commit hook."""

    async def commit(self, message: str) -> None:
        """Raises `UserError` or `GitError`."""
        repository = self.repository
        dirty = await dirty_files(repository)
        await self._require_possible(message, dirty)
        on_disk = self._states_on_disk()
        old_head = await repository.head()
        async with staging(repository, self.store, self.choices) as staged:
            tree = (await staged.git("write-tree")).decode().strip()
            try:
                ran = await _run_commit(staged, message)
            finally:
                is_made = await uncancellable(self._finish(old_head, tree, dirty, on_disk))
        if not is_made:
            raise ran.as_error(self._explain(ran, on_disk))

    async def _require_possible(self, message: str, dirty: Mapping[str, DirtyFile]) -> None:
        root = self.repository.root
        if not message.strip():
            raise UserError("The message is empty. Write one first.")
        if not self.choices and not operation_in_progress(root):
            raise UserError("No file is chosen. Choose one first.")
        if not await has_identity(self.repository):
            raise UserError(NO_IDENTITY)
        if (lock := git_folder(root) / "index.lock").exists():
            raise UserError(f"Another git is at work. Wait, or if none is, delete {lock}")
        chosen = {candidate.file.path for candidate, _ in self.choices}
        conflicted = [path for path, file in dirty.items() if file.is_conflicted]
        if conflicted and is_rebasing(root):
            raise UserError("A rebase has stopped at a conflict. End it with git rebase first.")
        if unresolved := [path for path in conflicted if _has_markers(root / path)]:
            raise UserError(f"Conflict markers are left in {_named(unresolved)}. Resolve them.")
        if operation_in_progress(root) and (left := set(conflicted) - chosen):
            raise UserError(f"{_named(sorted(left))} had conflicts, and must be chosen too.")

    def _states_on_disk(self) -> dict[str, str]:
        paths = [candidate.file.path for candidate, _ in self.choices]
        return {path: current_state(self.store, path) for path in paths}

    def _rewritten_since(self, earlier: Mapping[str, str]) -> list[str]:
        return [path for path, state in self._states_on_disk().items() if state != earlier[path]]

    def _explain(self, ran: Ran, on_disk: Mapping[str, str]) -> str:
        if rewritten := self._rewritten_since(on_disk):
            return f"Not committed: a hook rewrote {_named(rewritten)}. Commit again to take that."
        if re.search(_SIGNING_FAILED, ran.output):
            return "Not committed: signing failed. Unlock your key, or check user.signingkey."
        return "Not committed: git or a hook refused. Put that right, and commit again."

    async def _finish(
        self, old_head: str, tree: str, dirty: Mapping[str, DirtyFile], on_disk: Mapping[str, str]
    ) -> bool:
        """Returns whether there is a new commit."""
        repository = self.repository
        head = await repository.head()
        if head == old_head:
            return False
        compared = (old_head, head) if old_head else ("--root", "--no-commit-id", head)
        paths = await self._paths_between(*compared)
        warnings = []
        by_hooks = await self._paths_between(tree, head)
        if by_hooks:
            warnings.append(f"A hook changed the commit, in {_named(by_hooks)}.")
        if left := [path for path in self._rewritten_since(on_disk) if path not in by_hooks]:
            warnings.append(f"A hook rewrote {_named(left)}, and that is not in the commit.")
        try:
            await self._update_index(paths, dirty)
        except (GitError, OSError) as error:
            warnings.append(
                f"The index is out of date ({one_line(str(error), _LONGEST_FILE_LIST)}). "
                "Run git reset on the committed files."
            )
        summary = await repository.ask("log", "-1", "--format=%h %s", head, "--")
        short_id, _, subject = summary.partition(" ")
        self.on_made(NewCommit(short_id, subject, paths, warnings))
        return True

    async def _paths_between(self, *trees: str) -> list[str]:
        listing = await self.repository.git("diff-tree", "-r", "-z", "--name-only", *trees, "--")
        return split_at_nuls(listing)

    async def _update_index(self, paths: Sequence[str], dirty: Mapping[str, DirtyFile]) -> None:
        still_staged = await self._staged_beside_portions()
        # A hook may have added a file of which the person had staged another version.
        updated = {path for path in paths if path not in dirty or not dirty[path].is_staged}
        updated.update(candidate.file.path for candidate, _ in self.choices)
        if updated:
            from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
            stdin = join_with_nuls(sorted(updated))
            await self.repository.git("reset", "--quiet", *from_stdin, stdin=stdin)
        await _set_versions(self.repository, still_staged)

    async def _staged_beside_portions(self) -> dict[str, str]:
        """Returns what the index must hold where the person had staged other lines of a file."""
        versions = {}
        for candidate, portion in self.choices:
            file = candidate.file
            if portion != "agent" or not file.is_staged or not candidate.history:
                continue
            merged = await merge_states(
                self.store,
                base=candidate.history.committed,
                ours=await from_git(self.repository, self.store, file.path, file.indexed),
                theirs=candidate.portion or "",
            )
            if merged is not None:
                versions[file.path] = await to_git(self.repository, self.store, file.path, merged)
        return versions


async def _run_commit(staged: Repository, message: str) -> Ran:
    file = Path(staged.variables["GIT_INDEX_FILE"]).with_name("message")
    file.write_text(f"{message.strip()}\n", "utf-8")
    signs = await staged.ask("config", "--type=bool", "commit.gpgsign") == "true"
    reason = "Your commits are signed, so git may ask for a passphrase." if signs else ""
    # The person has seen the whole message, so a line that starts with # is meant.
    options = ("--cleanup=whitespace", f"--file={os.path.relpath(file, staged.root)}")
    return await staged.run_prompting("git", "commit", *options, reason=reason)


def _has_markers(path: Path) -> bool:
    with suppress(OSError):
        return bool(re.search(_CONFLICT_MARKER, path.read_bytes()))
    return False


def _named(paths: Sequence[str]) -> str:
    return one_line(", ".join(paths), _LONGEST_FILE_LIST)

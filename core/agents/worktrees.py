"""A git worktree for a sub-agent that writes while others do.

- It starts from a checkpoint, so it has the parent's uncommitted work too.
- It has the project's installed packages too (`workspace/worktree_view.py`). They are no change.
- It lies in Pilothouse's data folder. The user's repository gets only git's entry for it.
- All that is needed to clear it up is in a file beside it, in case this process dies. The next
  session then saves its changes as a patch, and removes it.
- It is removed only once its changes are merged or saved. On a full disk it stays for that session.
- A removal can be cut off at any point. Its ready mark goes first, then git's entry, then the rest.
"""

import asyncio
import json
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import InitVar, dataclass, replace
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.loop.subagents import AgentPool
from pilothouse.core.safety.stand_in import moved
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.log import is_live
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.system.checkpoint_store import KEPT_DAYS, Change, CheckpointStore, age_in_days
from pilothouse.core.system.checkpoints import Checkpoints
from pilothouse.core.system.git import WITHOUT_HOOKS, GitError, run_git, split_at_nuls
from pilothouse.core.system.repository import common_git_folder, git_folder
from pilothouse.core.undo.recorder import ChangeRecorder
from pilothouse.core.workspace.dependencies import find_dependencies
from pilothouse.core.workspace.workspace import Workspace
from pilothouse.core.workspace.worktree_view import WorktreeView

PATCH_NAME: Final = "changes.patch"
_RECORD_NAME: Final = "facts.json"
_RECORDED_FIELDS: Final = ("base", "objects", "repository", "patch", "links")
_READY_MARK: Final = "ready"
"""Until this file exists the worktree is incomplete, and what it lacks is no change."""
_LIST_IGNORED: Final = ("ls-files", "-z", "--others", "-i", "--exclude-standard", "--directory")


@dataclass
class Worktree:
    """One worktree, which may not have been made yet."""

    folder: Path
    env: InitVar[Mapping[str, str]]
    base: str
    """The checkpoint that its changes are measured from."""
    objects: str
    """The parent's store of checkpoints, which it shares."""
    repository: str
    patch: str
    """Where its changes go if they are not merged."""
    links: list[str]
    """Paths that lead to the project's own, such as folders of dependencies."""

    def __post_init__(self, env: Mapping[str, str]) -> None:
        self.root = self.folder / self.folder.name
        store = CheckpointStore(self.root, self.folder / "stores", env, Path(self.objects))
        self.checkpoints = Checkpoints(store, warn=lambda _: None)
        self._view: WorktreeView | None = None

    async def make(self, origin: Workspace, pool: AgentPool, journal: Journal) -> Workspace:
        """Raises `GitError` or `OSError`."""
        make_private(self.folder)
        self._save_record()
        source = origin.files.root
        async with pool.worktree_list_lock:
            await _git(
                origin, source, "worktree", "add", "--detach", "--no-checkout", str(self.root)
            )
        await _git(origin, self.root, "read-tree", "HEAD")
        await self.checkpoints.check_out(self.base)
        view = await self._open_view(origin, pool)
        (self.folder / _READY_MARK).touch()
        return self._as_workspace(origin, view, pool, journal)

    @property
    def may_hold_work(self) -> bool:
        return (self.folder / _READY_MARK).exists() and self.root.exists()

    async def changes(self) -> list[Change]:
        changes = await self.checkpoints.store.changes(self.base, await self._tree_now())
        borrowed = tuple(f"{name}/" for name in self.links)
        return [change for change in changes if not f"{change.path}/".startswith(borrowed)]

    async def keep_patch(self) -> str | None:
        """Saves its changes, and returns the file. Returns None if there are none."""
        if not await self.changes():
            return None
        tree = await self._tree_now()
        # The next worktree has the links too, so a patch that made them would not apply there.
        without_links = [f":(exclude,literal){link}" for link in self.links]
        diff = ("diff-tree", "-r", "-p", "--binary", self.base, tree)
        patch = await self.checkpoints.store.git(
            "--no-literal-pathspecs", *diff, "--", *without_links
        )
        replace_file(Path(self.patch), patch, new_mode=0o600)
        return self.patch

    async def close(self) -> None:
        """Lets go of what it holds open, and leaves its files."""
        if self._view:
            self._view.close()
        await self.checkpoints.close()

    async def remove(self, pool: AgentPool) -> None:
        """Whatever cannot be removed now is left to the next session."""
        await self.close()
        with suppress(OSError):
            (self.folder / _READY_MARK).unlink(missing_ok=True)
            async with pool.worktree_list_lock:
                self._remove_from_repository()
            await asyncio.to_thread(_remove_folder, self.folder)

    async def _tree_now(self) -> str:
        tree = await self.checkpoints.take()
        if tree is None:
            raise GitError(self.checkpoints.off_reason)
        return tree

    def _save_record(self) -> None:
        record = {name: getattr(self, name) for name in _RECORDED_FIELDS}
        replace_file(self.folder / _RECORD_NAME, json.dumps(record).encode(), new_mode=0o600)

    async def _open_view(self, origin: Workspace, pool: AgentPool) -> WorktreeView:
        project = origin.worktree_view.project if origin.worktree_view else origin.files.root
        listing = await _git(origin, project, *_LIST_IGNORED)
        found = find_dependencies(project, self.root, split_at_nuls(listing))
        view = WorktreeView(self.root, project, origin.layout)
        self._view = view
        await view.open(origin.sandbox, pool.home.views.resolve(), found.packages, found.files)

        for name in (*self.links, *found.links):
            link = self.root / name
            if (project / name).exists() and not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(moved((project / name).resolve(), project, view.project_link))
        if view.stand_in:
            entry = moved(git_folder(self.root).resolve(), project, view.project_link)
            (self.root / ".git").write_bytes(b"gitdir: %s\n" % bytes(entry))
        self.links += [*found.links, *found.packages]
        self._save_record()
        return view

    def _as_workspace(
        self, origin: Workspace, view: WorktreeView, pool: AgentPool, journal: Journal
    ) -> Workspace:
        cwd = self.root / origin.folder
        cwd.mkdir(parents=True, exist_ok=True)
        layout = replace(
            origin.layout,
            root=self.root,
            private_folders=pool.home.private(self.root),
            read_only=(*origin.layout.read_only, origin.files.root, pool.home.data.resolve()),
            stand_in=view.stand_in,
            origins=(*origin.layout.origins, origin.files.root),
        )
        project = view.project if view.takes_project_paths else None
        return replace(
            origin,
            files=replace(origin.files, cwd=cwd, root=self.root, project=project),
            shell=replace(origin.shell, cwd=cwd),
            checkpoints=self.checkpoints,
            recorder=ChangeRecorder(journal, self.checkpoints, cwd, origin.shell.env),
            layout=layout,
            worktree_view=view,
        )

    def _remove_from_repository(self) -> None:
        """Removes only our entry. `git worktree prune` would drop the user's unmounted ones too."""
        for entry in Path(self.repository).glob("worktrees/*"):
            if self._is_our_entry(entry):
                shutil.rmtree(entry)
        with suppress(OSError):
            Path(self.repository, "worktrees").rmdir()

    def _is_our_entry(self, entry: Path) -> bool:
        try:
            pointer = os.fsdecode((entry / "gitdir").read_bytes())
        except FileNotFoundError:
            pointer = ""
        except OSError:
            return False
        if (entry / pointer.strip()).resolve() == self.root / ".git":
            return True
        # One that was cut off while it was made or removed has part of its pointer, or none. Git
        # names an entry after its folder, and adds a number if that name is taken.
        has_our_name = re.fullmatch(rf"{re.escape(self.root.name)}\d*", entry.name)
        return bool(has_our_name) and str(self.root / ".git").startswith(pointer)


async def has_commit(workspace: Workspace) -> bool:
    """Whether a worktree can be made: the tree is a repository with a commit and checkpoints."""
    root = workspace.files.root
    with suppress(GitError):
        if (root / ".git").exists() and await workspace.checkpoints.take():
            return bool(await _git(workspace, root, "rev-parse", "--verify", "HEAD"))
    return False


def plan_worktree(
    pool: AgentPool, name: str, origin: Workspace, base: str, links: tuple[str, ...]
) -> Worktree:
    normal_links = map(os.path.normpath, links)
    return Worktree(
        folder=pool.home.worktrees.resolve() / pool.journal.session / name,
        env=origin.shell.env,
        base=base,
        objects=str(origin.checkpoints.store.objects),
        repository=str(common_git_folder(origin.files.root)),
        patch=str(pool.folder_of(name) / PATCH_NAME),
        links=[link for link in normal_links if not link.startswith(("/", ".."))],
    )


def abandoned_folders(pool: AgentPool) -> list[Path]:
    """Returns those of sessions whose engine died. For use before this one has started any."""
    folders = []
    for folder in pool.home.worktrees.resolve().glob("*/*"):
        session = folder.parent.name
        if session == pool.journal.session or not is_live(pool.home.sessions / session / LOG_NAME):
            folders.append(folder)
    return folders


async def clear_up(pool: AgentPool, folder: Path, env: Mapping[str, str]) -> None:
    """Saves the changes in a worktree that was left behind, and removes it."""
    record = folder / _RECORD_NAME
    try:
        worktree = Worktree(folder, env, **json.loads(record.read_bytes()))
        is_recent = age_in_days(record) < KEPT_DAYS
    except FileNotFoundError:
        # With no record, it was cut off before it had work or an entry, or after those were gone.
        await asyncio.to_thread(_remove_folder, folder)
        return
    except (OSError, ValueError, TypeError):
        return
    try:
        if worktree.may_hold_work and (patch := await worktree.keep_patch()):
            pool.journal.notify(f"A sub-agent was cut off. Its changes are kept in {patch}")
    except (GitError, OSError) as error:
        if is_recent:  # Later, the checkpoint that its changes are measured from is gone.
            await leave_unsaved(pool, worktree, error)
            return
    await worktree.remove(pool)


async def leave_unsaved(pool: AgentPool, worktree: Worktree, error: Exception) -> None:
    await worktree.close()
    problem = error.strerror if isinstance(error, OSError) else error
    pool.journal.notify(
        f"A sub-agent's changes cannot be saved as a patch: {problem}. They stay in "
        f"{worktree.root}, and the next start tries again. Delete that folder to give them up.",
        "warning",
    )


def _remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # The session may have others.
        folder.parent.rmdir()


async def _git(workspace: Workspace, cwd: Path, *arguments: str) -> bytes:
    env = workspace.shell.env
    without_git_variables = {name: env[name] for name in env if not name.startswith("GIT_")}
    return await run_git(*WITHOUT_HOOKS, *arguments, cwd=cwd, env=without_git_variables)

"""A git worktree for a child that writes while others do. It starts as the tree is now."""

import asyncio
import json
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.loop.subagents import AgentPool
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.listing import is_open
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.system.checkpoint_store import Change, CheckpointStore
from pilothouse.core.system.checkpoints import Checkpoints
from pilothouse.core.system.files import Files
from pilothouse.core.system.git import GitError, run_git
from pilothouse.core.system.repository import common_git_folder
from pilothouse.core.undo.recorder import ChangeRecorder
from pilothouse.core.workspace.workspace import Workspace

PATCH_NAME: Final = "changes.patch"
_QUIET_GIT: Final = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false")


async def has_commit(workspace: Workspace) -> bool:
    root = workspace.files.root
    with suppress(GitError):
        if (root / ".git").exists() and await workspace.checkpoints.take():
            return bool(await _git(workspace, root, "rev-parse", "--verify", "HEAD"))
    return False


async def _git(workspace: Workspace, cwd: Path, *arguments: str) -> bytes:
    env = {
        name: value for name, value in workspace.shell.env.items() if not name.startswith("GIT_")
    }
    return await run_git(*_QUIET_GIT, *arguments, cwd=cwd, env=env)


@dataclass
class Worktree:
    """All that is needed to clear it up is in a file, in case this process dies."""

    folder: Path
    base: str
    objects: str
    repository: str
    patch: str
    links: list[str]

    def __post_init__(self) -> None:
        self.root = self.folder / self.folder.name
        store = CheckpointStore(
            self.root,
            self.folder / "stores",
            {"PATH": os.environ.get("PATH", "")},
            Path(self.objects),
        )
        self.checkpoints = Checkpoints(store, warn=lambda _: None)

    async def make(self, origin: Workspace, pool: AgentPool, journal: Journal) -> Workspace:
        """Raises `GitError` or `OSError`."""
        make_private(self.folder)
        facts = {name: getattr(self, name) for name in list(self.__dataclass_fields__)[1:]}
        replace_file(self.folder / "facts.json", json.dumps(facts).encode(), new_mode=0o600)
        source = origin.files.root
        async with pool.registering:
            await _git(
                origin, source, "worktree", "add", "--detach", "--no-checkout", str(self.root)
            )
        await _git(origin, self.root, "read-tree", "HEAD")
        await self.checkpoints.fill(self.base)
        for name in self.links:
            if (source / name).exists() and not os.path.lexists(link := self.root / name):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(source / name)
        (self.folder / "ready").touch()
        (cwd := self.root / origin.folder).mkdir(parents=True, exist_ok=True)
        layout, private = origin.layout, pool.home.private(self.root)
        return replace(
            origin,
            files=Files(cwd, self.root, origin.files.home),
            shell=replace(origin.shell, cwd=cwd),
            checkpoints=self.checkpoints,
            recorder=ChangeRecorder(journal, self.checkpoints),
            layout=replace(
                layout,
                root=self.root,
                own_folders=private,
                read_only=(*layout.read_only, source, pool.home.data.resolve()),
            ),
        )

    async def changes(self) -> list[Change]:
        if (tree := await self.checkpoints.take()) is None:
            raise GitError(self.checkpoints.problem)
        changes = await self.checkpoints.store.changes(self.base, tree)
        return [change for change in changes if change.path not in self.links]

    async def keep_patch(self) -> str | None:
        """None if nothing has changed."""
        if not await self.changes():
            return None
        tree, store = await self.checkpoints.take(), self.checkpoints.store
        patch = await store.git("diff-tree", "-r", "-p", "--binary", self.base, tree or "")
        replace_file(Path(self.patch), patch, new_mode=0o600)
        return self.patch

    async def remove(self, pool: AgentPool) -> None:
        await self.checkpoints.close()
        async with pool.registering:
            # Only our own entry. `git worktree prune` would also drop the user's unmounted ones.
            for pointer in Path(self.repository).glob("worktrees/*/gitdir"):
                with suppress(OSError):
                    if (
                        pointer.parent / pointer.read_text().strip()
                    ).resolve() == self.root / ".git":
                        shutil.rmtree(pointer.parent)
            with suppress(OSError):
                Path(self.repository, "worktrees").rmdir()
        await asyncio.to_thread(shutil.rmtree, self.folder, ignore_errors=True)
        with suppress(OSError):
            self.folder.parent.rmdir()


def plan_worktree(
    pool: AgentPool, name: str, origin: Workspace, base: str, links: tuple[str, ...]
) -> Worktree:
    inside = [
        path for link in links if not (path := os.path.normpath(link)).startswith(("/", ".."))
    ]
    return Worktree(
        pool.home.worktrees.resolve() / pool.journal.session / name,
        base,
        str(origin.checkpoints.store.objects),
        str(common_git_folder(origin.files.root)),
        str(pool.folder_of(name) / PATCH_NAME),
        inside,
    )


def left_behind(pool: AgentPool) -> list[Worktree]:
    """The worktrees of sessions whose engine died. For use before this one has started any."""
    found = []
    for path in pool.home.worktrees.resolve().glob("*/*/facts.json"):
        session = path.parent.parent.name
        if session == pool.journal.session or not is_open(pool.home.sessions / session / LOG_NAME):
            with suppress(OSError, ValueError, TypeError):
                found.append(Worktree(path.parent, **json.loads(path.read_bytes())))
    return found


async def clear_up(pool: AgentPool, worktrees: list[Worktree]) -> None:
    for worktree in worktrees:
        with suppress(GitError, OSError):
            if (worktree.folder / "ready").exists() and (patch := await worktree.keep_patch()):
                pool.journal.notify(f"A sub-agent was cut off. Its changes are kept in {patch}")
        await worktree.remove(pool)

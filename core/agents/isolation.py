"""The life of one sub-agent's worktree: made, set up, and removed with its changes kept safe."""

import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Final

from pilothouse.core.agents.child import guard_in
from pilothouse.core.agents.evidence import TaskFailed
from pilothouse.core.agents.worktrees import clear_up, leave_unsaved, plan_worktree
from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.text import clean, clip
from pilothouse.core.loop.runtime import Lineage
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.git import GitError
from pilothouse.core.workspace.guard import CallRef
from pilothouse.core.workspace.workspace import Workspace

SETUP_TIMEOUT: Final = 600.0
_PROJECT_FOLDER: Final = ".pilothouse"
"""It is always linked: checkpoints leave it out, and hooks may keep their scripts there."""
_LONGEST_PATCH_QUOTED: Final = 12_000


class Isolation:
    """Keeps a sub-agent's changes apart from its parent's tree until they are merged."""

    def __init__(self, lineage: Lineage, base_tree: str) -> None:
        self._lineage = lineage
        self._parent = lineage.parent
        self._pool = lineage.parent.shared.pool
        links = (*self._parent.settings.worktree_links, _PROJECT_FOLDER)
        self.worktree = plan_worktree(
            self._pool, lineage.name, self._parent.workspace, base_tree, links
        )
        self.kept_patch: str | None = None
        """The file with changes that were never applied."""
        self.patch_to_redo = ""
        """An earlier attempt's changes, if they no longer apply to the tree."""
        self._workspace: Workspace | None = None
        self._is_of_an_earlier_attempt = True
        """Whether what is in the worktree's folder, if anything, is not ours to remove."""

    async def open(self, journal: Journal) -> Workspace:
        """An earlier attempt's changes are put back, so that the sub-agent goes on from there."""
        worktree = self.worktree
        if worktree.folder.exists():
            await uncancellable(
                clear_up(self._pool, worktree.folder, self._parent.workspace.shell.env)
            )
        if worktree.may_hold_work:
            raise TaskFailed("setup", f"An earlier attempt's changes are still in {worktree.root}.")
        self._is_of_an_earlier_attempt = False
        workspace = await uncancellable(worktree.make(self._parent.workspace, self._pool, journal))
        if command := self._parent.settings.worktree_setup:
            await self._set_up(workspace, command)
            worktree.base = await workspace.checkpoints.take() or worktree.base
        if Path(worktree.patch).exists():
            await self._apply_earlier_patch(workspace)
        self._workspace = workspace
        return workspace

    async def changed_paths(self, intended: list[str]) -> list[str]:
        """`intended` are files that count even if git ignores them."""
        assert self._workspace is not None
        root = self.worktree.root
        self._workspace.checkpoints.also_keep = [
            str(path.relative_to(root))
            for path in map(self._workspace.files.resolve, intended)
            if path.is_relative_to(root) and path.is_file()
        ]
        return [change.path for change in await self.worktree.changes()]

    async def close(self, *, merged: bool) -> None:
        if self._workspace:
            await self._workspace.recorder.close()
        try:
            if merged:
                with suppress(OSError):
                    Path(self.worktree.patch).unlink(missing_ok=True)
            elif self._workspace:
                self.kept_patch = await self.worktree.keep_patch() or self.kept_patch
        except (GitError, OSError) as error:
            await leave_unsaved(self._pool, self.worktree, error)
        else:
            if not self._is_of_an_earlier_attempt:
                await self.worktree.remove(self._pool)

    async def _set_up(self, workspace: Workspace, command: str) -> None:
        # It comes from settings that the person wrote or trusts, and may need to download.
        confinement = await guard_in(self._parent, workspace).permit_command(
            CallRef(self._lineage.name, "bash"), command, "network", approved="person"
        )
        with closing(workspace.shell.capture()) as capture:
            run = partial(workspace.run, command, confinement, capture.feed, SETUP_TIMEOUT)
            status = await self._parent.budget.timed_with_restarts(run)
        if status.code != 0:
            output = capture.text()[-800:]
            raise TaskFailed("setup", f"worktree_setup {status.description}.\n{output}")

    async def _apply_earlier_patch(self, workspace: Workspace) -> None:
        patch = Path(self.worktree.patch)
        try:
            await workspace.checkpoints.store.git("apply", "--whitespace=nowarn", str(patch))
        except GitError:
            text = clean(patch.read_text(errors="replace"))
            self.patch_to_redo = clip(text, _LONGEST_PATCH_QUOTED)
            set_aside = patch.rename(patch.with_name(f"conflict-{time.time_ns()}.patch"))
            self.kept_patch = str(set_aside)

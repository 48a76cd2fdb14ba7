"""Gives a worktree the project's installed packages, and makes them lead to the worktree's code.

A checkout has no ignored files, and the project's own packages name the project: an editable
install would have a worker test its parent's code. This uses the means of `views.py`, on a tree
that lasts and whose writes are kept.

| A command | Runs at | Its packages are |
|---|---|---|
| In bubblewrap | The project's path (`safety/stand_in.py`) | The project's, under an overlay |
| The same, with no overlays | The project's path | The project's, read-only |
| In another sandbox | The worktree's path | The project's, read-only, by links |
| With no sandbox | The worktree's path | A copy |

What always holds:
- No command changes the packages in the project. The links are replaced with a copy before the
  first command that no sandbox confines.
- In a command, the project's path means the worktree. Where it is not mounted there, the command,
  its variables and Python's editable installs are pointed at it.
- Build output is never shared. It may be newer than the worktree's sources, and pass for theirs.
"""

import asyncio
import os
import shutil
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import ToolRefusal
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.safety.layout import Confinement, SandboxLayout
from pilothouse.core.safety.mounts import Mount, Overlay
from pilothouse.core.safety.sandbox import Sandbox
from pilothouse.core.safety.stand_in import StandIn
from pilothouse.core.system.shell import Shell
from pilothouse.core.system.throwaway import throwaway_folder
from pilothouse.core.workspace.outside_outputs import with_outputs_inside
from pilothouse.core.workspace.relocation import Relocation, is_plain
from pilothouse.core.workspace.swaps import ViewError
from pilothouse.core.workspace.tree_copy import NO_DIFFERENCES, CopyOrder, copy_tree
from pilothouse.core.workspace.view_methods import NO_SYNC, redirect_python, with_python_path


class WorktreeView:
    """How the commands of one worktree see it and its project."""

    def __init__(self, root: Path, project: Path, layout: SandboxLayout) -> None:
        """Its own files go beside `root`. `layout` is that of the worktree's parent."""
        self.root = root
        self.project = project
        self.project_link = root.parent / ".project" / project.name
        """Leads to the real project, also for a command that finds the worktree at its path."""
        self.stand_in: StandIn | None = None
        """None if commands cannot see the worktree at the project's path."""
        self._hidden = frozenset(layout.hidden_paths())
        # A project that holds the home, as one of dotfiles does, holds much that is not its own.
        self.takes_project_paths = not any(
            path.is_relative_to(project) for path in (root, layout.home, *self._hidden)
        )
        """Whether a path in the project means the same one in the worktree."""
        self._relocation = Relocation(project, root, layout.home)
        self._python_path = root.parent / ".python"
        self._python_variables: dict[str, str] = {}
        self._packages: Sequence[str] = ()
        self._are_linked = False
        self._copying = asyncio.Lock()
        self._problem = ""
        """Why the packages are not in the worktree's own folder."""
        self._cleanup = ExitStack()

    async def open(
        self, sandbox: Sandbox, scratch: Path, packages: Sequence[str], files: Sequence[str]
    ) -> None:
        """Brings in the project's `packages` and `files`, by their paths from its root.

        `scratch` is the folder of all views. Raises `OSError`.
        """
        self.project_link.parent.mkdir()
        self.project_link.symlink_to(self.project)
        self._python_variables = redirect_python(self._python_path, self.project, self.root)
        self._packages = packages
        self._are_linked = await sandbox.ready()
        await asyncio.to_thread(self._bring_in, [*packages, *files])
        if self._are_linked and sandbox.can_move_folders and self.takes_project_paths:
            for name in packages:
                (self.root / name).mkdir(exist_ok=True)
            folder = self._cleanup.enter_context(throwaway_folder(scratch))
            with suppress(ViewError):
                mounts = await self._package_mounts(sandbox, folder)
                self.stand_in = StandIn(self.root, self.project, self.project_link, tuple(mounts))

    def close(self) -> None:
        self._cleanup.close()

    def briefing(self) -> str:
        """Returns what the worker must know of where it works."""
        if self.stand_in:
            return prompt("notes/worktree_in_place")
        text = prompt("notes/worktree_elsewhere", project=self.project)
        if self._problem:
            text += " " + prompt("notes/worktree_without_packages", problem=self._problem)
        return text

    def is_in_place(self, confinement: Confinement | None) -> bool:
        """Whether a command that is so confined finds the worktree at the project's path."""
        return bool(self.stand_in and confinement and not confinement.discards_writes)

    def in_own_paths(self, text: str) -> str:
        """Returns a command or its output with the worktree's path in place of the project's."""
        if self.takes_project_paths and is_plain(self.root):
            return self._relocation.of_text(text)
        return text

    def require_own_tree(self, command: str, confinement: Confinement | None) -> None:
        """Refuses a command that names the project, if the worktree's path would need quoting."""
        if self.is_in_place(confinement) or not self.takes_project_paths or is_plain(self.root):
            return
        if self._relocation.of_text(command) != command:
            raise ToolRefusal(prompt("notes/worktree_wrong_path", project=self.project))

    async def fit(
        self, command: str, shell: Shell, confinement: Confinement | None
    ) -> tuple[str, Shell]:
        """Returns the command and the shell with which it works on the worktree's code."""
        home = self._relocation.home
        if self.is_in_place(confinement):
            assert self.stand_in is not None
            env = with_outputs_inside(shell.env, self.project, self.stand_in.shown(shell.cwd), home)
            if any(mount.access == "read" for mount in self.stand_in.packages):
                env |= self._without_sync(shell)
            elif confinement and not confinement.network:
                # `uv run` takes the fresh checkout for a change and builds it, which its cache can.
                env.setdefault("UV_OFFLINE", "1")
            return command, replace(shell, env=env)

        if confinement is None:
            await uncancellable(self._replace_links_with_copies())
        env = dict(shell.env)
        if self.takes_project_paths:
            env = self._relocation.of_variables(env)
        env = with_outputs_inside(env, self.root, shell.cwd, home)
        env = with_python_path(env, self._python_path)
        env |= self._python_variables | self._without_sync(shell)
        return self.in_own_paths(command), replace(shell, env=env)

    def remark(self, confinement: Confinement | None, output: str) -> str:
        """Returns what explains a command's result, where the worktree is not like the project."""
        if confinement is None:
            return prompt("notes/worktree_full_access", root=self.root) if self.stand_in else ""
        for line in output.lower().splitlines():
            if not any(Path(name).name.lower() in line for name in self._packages):
                continue
            if "resource busy" in line:
                return prompt("notes/worktree_packages_busy")
            if "read-only file system" in line and confinement.writes:
                return prompt("notes/worktree_packages_shared")
        return ""

    def _without_sync(self, shell: Shell) -> dict[str, str]:
        """With no environment yet, `uv run` must be left to make one."""
        has_own = any((self.root / name / "pyvenv.cfg").exists() for name in self._packages)
        return NO_SYNC if has_own or "UV_PROJECT_ENVIRONMENT" in shell.env else {}

    def _bring_in(self, names: Sequence[str]) -> None:
        try:
            self._copy(names, self.root, self._relocation)
        except ViewError as error:
            self._problem = str(error)

    def _copy(self, names: Sequence[str], tree: Path, relocation: Relocation | None) -> list[Mount]:
        order = CopyOrder(
            self.project, tree, NO_DIFFERENCES, self._hidden, self._are_linked, relocation, names
        )
        return copy_tree(order, threading.Event())

    async def _replace_links_with_copies(self) -> None:
        def replace_links() -> None:
            # The folders themselves stay, since a job may have mounts on them.
            folders = [self.root / name for name in self._packages]
            kept = [path for path in folders if path.is_dir() and path.resolve() == path]
            for path in (child for folder in kept for child in folder.iterdir()):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink()
            self._are_linked = False
            self._bring_in([str(folder.relative_to(self.root)) for folder in kept])

        async with self._copying:
            if self._are_linked:
                await asyncio.to_thread(replace_links)

    async def _package_mounts(self, sandbox: Sandbox, folder: Path) -> list[Mount]:
        """Returns the mounts that show the packages at their own paths, writable if possible."""
        if not self._packages:
            return []
        layers = []
        for number, name in enumerate(self._packages):
            overlay = Overlay(folder / f"upper{number}", folder / f"work{number}")
            merged = folder / f"merged{number}"
            for path in (overlay.upper, overlay.work, merged):
                path.mkdir()
            layers.append(Mount(merged, "write", source=self.project / name, overlay=overlay))
        namespace = await sandbox.mount_overlays(layers)
        if namespace is not None:
            self._cleanup.callback(os.close, namespace)
            return [
                Mount(self.project / name, "write", source=layer.path, namespace=namespace)
                for name, layer in zip(self._packages, layers, strict=True)
            ]

        tree = folder / "tree"
        shared = await asyncio.to_thread(self._copy, self._packages, tree, None)
        copies = [
            Mount(self.project / name, "write", source=tree / name) for name in self._packages
        ]
        return [*copies, *(replace(mount, source=mount.source or mount.path) for mount in shared)]

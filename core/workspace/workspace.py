"""One working tree, with the means to read it, run commands in it and checkpoint it."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Final

from pilothouse.core.prompts.loader import prompt
from pilothouse.core.safety.denials import SandboxedRun, denial_hint
from pilothouse.core.safety.layout import Confinement, SandboxLayout
from pilothouse.core.safety.sandbox import Sandbox
from pilothouse.core.system.checkpoints import Checkpoints
from pilothouse.core.system.console import Console
from pilothouse.core.system.files import Files
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.system.shell import Shell
from pilothouse.core.undo.recorder import ChangeRecorder
from pilothouse.core.workspace.git.known_hooks import KnownHooks
from pilothouse.core.workspace.git.stashes import Stashes

if TYPE_CHECKING:
    from pilothouse.core.workspace.origin import Origin
    from pilothouse.core.workspace.worktree_view import WorktreeView

_LONGEST_PATH: Final = 500


@dataclass(frozen=True)
class Workspace:
    """The tree that an agent works in: the project itself, or a worktree of it."""

    files: Files
    shell: Shell
    checkpoints: Checkpoints
    recorder: ChangeRecorder
    sandbox: Sandbox
    layout: SandboxLayout
    junit_file: str | None = None
    """Where the project's tests write a JUnit report, from the root."""
    worktree_view: "WorktreeView | None" = None
    """None for the project itself."""
    had_repository: bool = False
    """The project's repository is older than the session, so its settings are the user's."""
    stashes: Stashes = field(default_factory=Stashes)
    """The project and its worktrees share this."""
    known_hooks: KnownHooks = field(default_factory=KnownHooks)
    origin: "Origin | None" = None
    """Set if the session has its own worktree."""

    @property
    def project_root(self) -> Path:
        """The root under which the person's choices for this project are saved."""
        return self.origin.root if self.origin else self.files.root

    @property
    def folder(self) -> str:
        """The working folder, relative to the root."""
        return str(self.files.cwd.relative_to(self.files.root))

    @property
    def shown_cwd(self) -> Path:
        """The working folder, as sandboxed commands see it."""
        stand_in = self.layout.stand_in
        return stand_in.shown(self.files.cwd) if stand_in else self.files.cwd

    def in_own_paths(self, text: str) -> str:
        """Returns a command with the paths that it really acts on, which differ in a worktree."""
        if self.origin:
            text = self.origin.in_own_paths(text)
        return self.worktree_view.in_own_paths(text) if self.worktree_view else text

    def with_output_limit(self, limit: int) -> "Workspace":
        """Returns the same tree, with commands' output cut to `limit` bytes."""
        return replace(self, shell=replace(self.shell, output_limit=limit))

    def with_console(self, console: Console) -> "Workspace":
        """Returns the same tree, for one command that is connected to `console`."""
        return replace(self, shell=replace(self.shell, console=console))

    def with_env(self, env: Mapping[str, str]) -> "Workspace":
        return replace(self, shell=replace(self.shell, env=env))

    @asynccontextmanager
    async def recording(self, command: str, *, may_write: bool) -> AsyncIterator[None]:
        """Records what changes meanwhile as the work of `command`, so that it can be undone."""
        async with self.recorder.around_command(command) if may_write else nullcontext():
            self.shell.require_go_ahead()  # The checkpoint before it must be in the log too.
            yield

    @asynccontextmanager
    async def recording_tool(
        self, name: str, arguments: Mapping[str, object], *, may_write: bool
    ) -> AsyncIterator[None]:
        """As `recording`, for a tool that is not ours. Any argument of its may be a path."""
        texts = [value for value in arguments.values() if isinstance(value, str)]
        paths = [self.files.cwd / text for text in texts if len(text) < _LONGEST_PATH]
        async with self.recorder.around_tool(name, paths) if may_write else nullcontext():
            self.shell.require_go_ahead()
            yield

    async def run(
        self,
        command: str,
        confinement: Confinement | None,
        sink: Callable[[bytes], object],
        timeout: float | None,
    ) -> ExitStatus:
        """Runs a command, outside the sandbox if it has no confinement. Raises `SandboxError`."""
        if self.origin:
            command = self.origin.in_own_paths(command)
        if view := self.worktree_view:
            self.stashes.add_worker(self.layout.root)
            # A copy of a worktree at another path would undo what points its packages at it.
            if confinement and not self.sandbox.can_move_folders:
                confinement = replace(confinement, discards_writes=False)
            command, shell = await view.fit(command, self.shell, confinement)
            fitted = replace(self, shell=shell, worktree_view=None)
            return await fitted.run(command, confinement, sink, timeout)
        if confinement is None:
            return await self.shell.run(command, sink, timeout)
        with self.known_hooks.watching(self.layout) if confinement.writes else nullcontext():
            return await self._run_confined(command, confinement, sink, timeout)

    async def _run_confined(
        self,
        command: str,
        confinement: Confinement,
        sink: Callable[[bytes], object],
        timeout: float | None,
    ) -> ExitStatus:
        if confinement.git:
            from pilothouse.core.workspace.git.relay import GitLine  # Start-up does not need it.

            line = GitLine(
                self.sandbox,
                self.shell,
                self.layout,
                confinement,
                self.had_repository,
                self.stashes,
            )
            return await line.run(command, sink, timeout)
        if confinement.discards_writes:
            from pilothouse.core.workspace.views import ViewError, run_in_throwaway_view  # Late.

            with suppress(ViewError):  # As for a tree too large to copy. It is then read-only.
                return await run_in_throwaway_view(self, command, confinement, sink, timeout)
        return await self.sandbox.run(
            self.shell, command, sink, timeout, layout=self.layout, confinement=confinement
        )

    def denial_hint(
        self,
        command: str,
        confinement: Confinement | None,
        output: str,
        *,
        failed: bool,
    ) -> str:
        """Returns what the sandbox blocked and what to ask for, with a space before it, or ""."""
        view = self.worktree_view
        if view and (remark := view.remark(confinement, output)):
            return f" {remark}"
        if confinement is None:
            return ""
        output = self.in_own_paths(output)
        layout = self.layout
        mounts = cache(partial(layout.mounts, confinement))
        hooks = cache(layout.hook_paths)
        places = (layout.root, self.shell.cwd, layout.home)
        run = SandboxedRun(command, output, failed, confinement, *places, mounts, hooks)
        hint = denial_hint(run)
        if confinement.discards_writes and not hint:
            hint = prompt("notes/writes_discarded")
        return f" {hint}" if hint else ""

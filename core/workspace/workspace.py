"""One working tree, with the means to read it, run commands in it and checkpoint it."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

from pilothouse.core.safety.layout import Confinement, Layout
from pilothouse.core.safety.sandbox import Sandbox
from pilothouse.core.undo.recorder import Recorder
from pilothouse.core.workspace.checkpoints import Checkpoints
from pilothouse.core.workspace.files import Files
from pilothouse.core.workspace.processes import Ending
from pilothouse.core.workspace.shell import Shell


@dataclass(frozen=True)
class Workspace:
    files: Files
    shell: Shell
    checkpoints: Checkpoints
    recorder: Recorder
    sandbox: Sandbox
    layout: Layout

    @property
    def folder(self) -> str:
        """The working folder, relative to the root."""
        return str(self.files.cwd.relative_to(self.files.root))

    async def run(
        self,
        command: str,
        confinement: Confinement | None,
        sink: Callable[[bytes], object],
        timeout: float | None,
    ) -> Ending:
        """With no confinement it runs outside the sandbox."""
        cwd = self.files.cwd
        confined = self.sandbox.confined(self.layout, confinement, cwd) if confinement else None
        with confined or nullcontext(list[str]()) as prefix:
            return await self.shell.run(command, sink, timeout, prefix)

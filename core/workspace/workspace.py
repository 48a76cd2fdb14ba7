"""One working tree, with the means to read it, run commands in it and checkpoint it."""

from dataclasses import dataclass

from pilothouse.core.workspace.checkpoints import Checkpoints
from pilothouse.core.workspace.files import Files
from pilothouse.core.workspace.shell import Shell


@dataclass(frozen=True)
class Workspace:
    files: Files
    shell: Shell
    checkpoints: Checkpoints

    @property
    def folder(self) -> str:
        """The working folder, relative to the root."""
        return str(self.files.cwd.relative_to(self.files.root))

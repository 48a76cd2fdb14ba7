"""What the model's commands may do with plugins: run their programs, and not change their files."""

import os
from collections.abc import MutableMapping, Sequence
from typing import cast

from pilothouse.core.settings.plugins.plugin import Plugin
from pilothouse.core.workspace.workspace import Workspace


def use_plugins(
    workspace: Workspace, plugins: Sequence[Plugin], instead_of: Sequence[Plugin] = ()
) -> None:
    """Closes the plugins' folders to writes, and puts each one's `bin` on the PATH."""
    # A plugin that holds the whole workspace is being worked on, and stays open.
    workspace.layout.plugins[:] = [
        plugin.root for plugin in plugins if not workspace.files.root.is_relative_to(plugin.root)
    ]
    dropped = [str(plugin.root / "bin") for plugin in instead_of]
    added = [str(plugin.root / "bin") for plugin in plugins if os.path.isdir(plugin.root / "bin")]  # noqa: PTH112
    if not (added or dropped):
        return
    # In place, because every copy of the shell shares it.
    env = cast(MutableMapping[str, str], workspace.shell.env)
    kept = [one for one in env.get("PATH", os.defpath).split(os.pathsep) if one not in dropped]
    # Last, so that a plugin cannot stand in for one of the user's programs.
    env["PATH"] = os.pathsep.join([*kept, *added])

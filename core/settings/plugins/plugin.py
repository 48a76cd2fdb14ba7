"""An enabled plugin: its folder, its parts, and the variables that those parts may use."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final, NamedTuple

_PLACEHOLDER: Final = (
    r"\$\{(CLAUDE_PLUGIN_ROOT|CLAUDE_PLUGIN_DATA|CLAUDE_PROJECT_DIR|user_config\.\w+)\}"
)


class PluginTable(NamedTuple):
    """A plugin's hooks by event, or its servers by name, as written in one file."""

    source: Path
    entries: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Plugin:
    """A plugin that is in use. Its parts are named `plugin:part`."""

    name: str
    root: Path
    data: Path
    """Where it may keep files across its updates. The folder need not exist yet."""
    project: Path
    skills: tuple[Path, ...] = ()
    """Folders of skills, or the folders of single skills."""
    commands: tuple[Path, ...] = ()
    """Folders or single files, as are `agents`."""
    agents: tuple[Path, ...] = ()
    hooks: tuple[PluginTable, ...] = ()
    """Each is shaped like the value of `hooks` in Claude Code's `settings.json`."""
    servers: tuple[PluginTable, ...] = ()
    options: Mapping[str, str] = field(default_factory=dict)
    """The user's values for the plugin's `userConfig`, or their defaults."""
    dependencies: tuple[str, ...] = ()
    """The names of the plugins that it needs."""

    @property
    def variables(self) -> dict[str, str]:
        """What its hooks and servers get in their environment."""
        variables = {
            "CLAUDE_PLUGIN_ROOT": str(self.root),
            "CLAUDE_PLUGIN_DATA": str(self.data),
            "CLAUDE_PROJECT_DIR": str(self.project),
        }
        for key, value in self.options.items():
            variables[f"CLAUDE_PLUGIN_OPTION_{key.upper()}"] = value
        return variables

    def name_for(self, part: str) -> str:
        """Some authors have put the plugin's name in front already."""
        return f"{self.name}:{part.removeprefix(f'{self.name}:')}"

    def expand(self, text: str) -> str:
        """Fills in `${CLAUDE_PLUGIN_ROOT}` and its kin, unquoted. Other variables are left."""
        options = {f"user_config.{key}": value for key, value in self.options.items()}
        values = self.variables | options
        return re.sub(_PLACEHOLDER, lambda match: values.get(match[1], match[0]), text)

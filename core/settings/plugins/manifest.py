"""Reads what a plugin is made of, from its folder, its `plugin.json` and its marketplace's entry.

The rules are Claude Code's:

- The manifest is optional. The marketplace's entry may name parts too, and both count.
- Named `commands` and `agents` replace the folders of those names. Named `skills`, `hooks` and
  `mcpServers` add to `skills/`, `hooks/hooks.json` and `.mcp.json`.
- Several plugins may share a marketplace's root. Each then has only the skills that it names.
- A path may not lead out of the plugin.

A fault costs only the part that it is in, and is noted in the inventory.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.inventory import Cause, Inventory
from pilothouse.core.settings.foreign import read_json_object
from pilothouse.core.settings.plugins.plugin import Plugin, PluginTable

MANIFEST: Final = ".claude-plugin/plugin.json"
_UNSUPPORTED_PARTS: Final = {
    "lspServers": (".lsp.json", "language servers"),
    "outputStyles": ("output-styles", "output styles"),
    "monitors": ("monitors/monitors.json", "monitors"),
    "themes": ("themes", "themes"),
    "workflows": ("workflows", "workflow scripts"),
    "settings": ("settings.json", "settings"),
    "channels": (None, "channels"),
}
"""By their key in a manifest: where they are by default, and what they are."""
_BUNDLE_SUFFIXES: Final = (".mcpb", ".dxt")


@dataclass(frozen=True)
class Installation:
    """A plugin's folder, and what is known of it from outside."""

    id: str
    """`name@marketplace`."""
    root: Path
    entry: Mapping[str, Any] = field(default_factory=dict)
    """What its marketplace says of it."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The user's values for its `userConfig`."""


def read_manifest(root: Path) -> dict[str, Any]:
    """Raises `UserError`."""
    file = root / MANIFEST
    manifest = read_json_object(file)
    if not manifest and os.path.lexists(file):
        raise UserError(f"{file} is empty. Install the plugin again, or remove that file.")
    return manifest


def read_plugin(
    installation: Installation, data_folder: Path, project: Path, inventory: Inventory
) -> Plugin:
    """`data_folder` holds a folder for each plugin. Raises `UserError` for a broken manifest."""
    reader = _PartReader(installation, inventory)
    reader.note_unsupported_parts()
    return Plugin(
        name=reader.name,
        root=installation.root,
        data=data_folder / re.sub(r"[^a-zA-Z0-9_-]", "-", installation.id),
        project=project,
        skills=reader.skills(),
        commands=reader.markdown("commands"),
        agents=reader.markdown("agents"),
        hooks=tuple(reader.tables("hooks", "hooks/hooks.json")),
        servers=tuple(reader.tables("mcpServers", ".mcp.json")),
        options=reader.options(),
        dependencies=reader.dependencies(),
    )


class _PartReader:
    """Finds the parts of one plugin."""

    def __init__(self, installation: Installation, inventory: Inventory) -> None:
        self._installation = installation
        self._root = installation.root
        self._inventory = inventory
        manifest = read_manifest(self._root)
        self._descriptions = (manifest, installation.entry)
        name = manifest.get("name") or installation.id.rpartition("@")[0]
        self.name = re.sub(r"[^\w.-]+", "-", str(name).lower())

    def skills(self) -> tuple[Path, ...]:
        named = self._named_paths("skills")
        shares_its_root = self._installation.entry.get("source") in ("./", ".")
        if named and shares_its_root and self._installation.entry.get("skills"):
            return named
        if os.path.isdir(self._root / "skills"):  # noqa: PTH112
            return tuple(dict.fromkeys([self._root / "skills", *named]))
        if not named and os.path.isfile(self._root / "SKILL.md"):  # noqa: PTH113
            return (self._root,)
        return named

    def markdown(self, key: str) -> tuple[Path, ...]:
        """Returns the files and folders of the commands, or of the agents."""
        usual = self._root / key
        has_usual = os.path.isdir(usual)  # noqa: PTH112
        named = self._named_paths(key)
        if not named:
            return (usual,) if has_usual else ()
        for path in sorted(usual.glob("*.md")) if has_usual else ():
            if not any(path.is_relative_to(one) for one in named):
                reason = f"The plugin lists its {key}, and this is not among them."
                name = f"{self.name}:{path.stem}"
                self._inventory.not_used(key.removesuffix("s"), name, path, "disabled", reason)
        return named

    def tables(self, key: str, usual_file: str) -> Iterator[PluginTable]:
        """Yields the hooks or the servers: those in the usual file, in named files, and inline."""
        files = [self._root / usual_file]
        inline = []
        for value in self._values(key):
            if isinstance(value, dict):
                inline.append(value)
            elif str(value).endswith(_BUNDLE_SUFFIXES):
                reason = "Bundled servers are not unpacked. Add the server to your settings."
                self._pass_over(f"{key} {value}", "unsupported", reason)
            elif path := self._inside(key, value):
                files.append(path)
        for path in dict.fromkeys(files):
            try:
                if written := read_json_object(path):
                    yield _table(path, written, key)
            except UserError as error:
                self._pass_over(key, "broken", str(error), path)
        for written in inline:
            try:
                yield _table(self._root / MANIFEST, written, key)
            except UserError as error:
                self._pass_over(key, "broken", str(error))

    def options(self) -> dict[str, str]:
        """Claude Code keeps the sensitive ones among its own credentials, which are not read."""
        options = {}
        for declared in self._values("userConfig"):
            for key, option in declared.items() if isinstance(declared, dict) else ():
                default = option.get("default") if isinstance(option, dict) else None
                value = self._installation.options.get(key, default)
                if value is not None and re.fullmatch(r"\w+", key):
                    options[key] = value if isinstance(value, str) else json.dumps(value)
        return options

    def note_unsupported_parts(self) -> None:
        for key, (usual, words) in _UNSUPPORTED_PARTS.items():
            if self._values(key) or (usual and os.path.lexists(self._root / usual)):
                reason = f"A plugin's {words} work only in Claude Code."
                self._pass_over(words, "unsupported", reason)

    def dependencies(self) -> tuple[str, ...]:
        """Each is a plugin's name, with or without its marketplace, or a table with a `name`."""
        written = self._values("dependencies")
        names = (one.get("name") if isinstance(one, dict) else one for one in written)
        return tuple(name.partition("@")[0].lower() for name in names if isinstance(name, str))

    def _values(self, key: str) -> list[Any]:
        values: list[Any] = []
        for description in self._descriptions:
            experimental = description.get("experimental")
            value = description.get(key)
            if not value and isinstance(experimental, dict):
                value = experimental.get(key)
            if value:
                values += value if isinstance(value, list) else [value]
        return values

    def _named_paths(self, key: str) -> tuple[Path, ...]:
        written = []
        for value in self._values(key):
            if isinstance(value, dict):  # Commands may be a table of `{"source": PATH}` by name.
                written += [_source_of(entry) for entry in value.values()]
            else:
                written.append(value)
        paths = (self._inside(key, value) for value in written)
        return tuple(dict.fromkeys(path for path in paths if path))

    def _inside(self, key: str, written: object) -> Path | None:
        """Returns the path that a manifest names, or notes why it cannot be used."""
        if not isinstance(written, str):
            problem = "is not a path"
        else:
            relative = written.removeprefix("${CLAUDE_PLUGIN_ROOT}/")
            path = Path(os.path.normpath(self._root / relative))
            if not path.is_relative_to(self._root):
                problem = "leads out of the plugin"
            elif not os.path.exists(path):  # noqa: PTH110
                problem = "does not exist"
            else:
                return path
        reason = f"The plugin names it, but it {problem}. Update the plugin, or tell its author."
        self._pass_over(f"{key} {written}", "broken", reason)
        return None

    def _pass_over(self, part: str, cause: Cause, reason: str, source: Path | None = None) -> None:
        name = f"{self.name}: {part}"
        self._inventory.not_used("plugin part", name, source or self._root, cause, reason)


def _source_of(entry: object) -> object:
    return entry.get("source", entry) if isinstance(entry, dict) else entry


def _table(source: Path, written: dict[str, Any], key: str) -> PluginTable:
    """The entries may stand alone, or under `key`. Raises `UserError`."""
    entries = written.get(key, written)
    if not isinstance(entries, dict):
        raise UserError(
            f'{source}: "{key}" must be a table. Update the plugin, or tell its author.'
        )
    about_the_file = ("$schema", "description") if entries is written else ()
    return PluginTable(
        source, {name: entries[name] for name in entries if name not in about_the_file}
    )

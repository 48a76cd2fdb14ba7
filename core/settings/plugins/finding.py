"""Lists the plugins that a session uses: those that Claude Code has enabled, and `--plugin-dir`'s.

- `plugins/installed_plugins.json` in Claude Code's folder says where each plugin is. Version 1 has
  one record for each. Version 2 has a list, in which a record may be for one project alone.
- `enabledPlugins` says which count. The project's `settings.json` beats the user's, and its
  `settings.local.json` beats both.
- A plugin runs programs, so a project's files choose none unless they are trusted. They cannot
  switch one off without trust either, since its hooks may be guards.
- Of two plugins with one name, that of `--plugin-dir` wins.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.inventory import Cause, Inventory
from pilothouse.core.base.nested import table_at
from pilothouse.core.settings.claude_places import claude_folder, claude_settings_files
from pilothouse.core.settings.foreign import read_json_object
from pilothouse.core.settings.plugins.manifest import Installation, read_plugin
from pilothouse.core.settings.plugins.plugin import Plugin

_MARKETPLACE_FILE: Final = ".claude-plugin/marketplace.json"
_NEWEST_VERSION: Final = 2


@dataclass(frozen=True)
class _Choice:
    """What a settings file says of one plugin."""

    is_enabled: bool
    file: Path


def enabled_plugins(
    environ: Mapping[str, str],
    root: Path,
    inventory: Inventory,
    *,
    trusted: bool,
    folders: Sequence[Path] = (),
) -> tuple[Plugin, ...]:
    """`folders` are plugins that were not installed. Raises `UserError` if one is no folder."""
    registry = _Registry(environ, root, inventory, trusted=trusted)
    installations = [*registry.installations(), *map(_from_folder, folders)]
    plugins: dict[str, tuple[str, Plugin]] = {}
    for installation in installations:
        try:
            plugin = read_plugin(installation, registry.folder / "data", root, inventory)
        except UserError as error:
            inventory.not_used("plugin", installation.id, installation.root, "broken", str(error))
            continue
        if plugin.name in plugins:
            other_id, other = plugins[plugin.name]
            reason = f"{plugin.root} has the same name, and is used instead."
            inventory.not_used("plugin", other_id, other.root, "shadowed", reason)
        plugins[plugin.name] = (installation.id, plugin)
        inventory.used("plugin", installation.id, plugin.root)
    _note_missing_dependencies(plugins, inventory)
    return tuple(plugin for _, plugin in plugins.values())


def _note_missing_dependencies(
    plugins: dict[str, tuple[str, Plugin]], inventory: Inventory
) -> None:
    """The plugin is used all the same, since its hooks may be guards."""
    present = {*plugins, *(plugin_id.rpartition("@")[0] for plugin_id, _ in plugins.values())}
    for _, plugin in plugins.values():
        for needed in plugin.dependencies:
            if needed not in present:
                name = f"{plugin.name}: its dependency {needed}"
                reason = f"No such plugin is enabled. Run: claude plugin install {needed}"
                inventory.not_used("plugin part", name, plugin.root, "disabled", reason)


def _from_folder(folder: Path) -> Installation:
    if not os.path.isdir(folder):  # noqa: PTH112
        raise UserError(f"--plugin-dir: {folder} is not a folder. Give a plugin's own folder.")
    root = folder.resolve()
    return Installation(f"{root.name}@inline", root)


class _Registry:
    """Claude Code's records of its plugins, as they apply to one project."""

    def __init__(
        self, environ: Mapping[str, str], root: Path, inventory: Inventory, *, trusted: bool
    ) -> None:
        self._root = root
        self._inventory = inventory
        chosen = environ.get("CLAUDE_CODE_PLUGIN_CACHE_DIR")
        self.folder = Path(chosen).absolute() if chosen else claude_folder(environ) / "plugins"
        self._choices: dict[str, _Choice] = {}
        self._untrusted: set[str] = set()
        self._options: dict[str, Any] = {}
        self._catalogues: dict[str, tuple[Path, dict[str, Any]]] = {}
        for file, is_users in claude_settings_files(environ, root).items():
            self._read_choices(file, is_users=is_users, trusted=trusted)

    def installations(self) -> Iterator[Installation]:
        records = self._records()
        for plugin_id in sorted({*records, *self._choices}):
            choice = self._choices.get(plugin_id)
            record = self._record_for_this_project(records.get(plugin_id))
            if choice and not choice.is_enabled:
                if record is not None:
                    reason = f"It is switched off. To use it: claude plugin enable {plugin_id}"
                    self._pass_over(plugin_id, choice.file, "disabled", reason)
            elif choice:
                yield from self._locate(plugin_id, record or {}, choice.file)
            elif record is not None and plugin_id not in self._untrusted:
                reason = f"No settings enable it. To use it: claude plugin enable {plugin_id}"
                self._pass_over(plugin_id, self.folder, "disabled", reason)

    def _read_choices(self, file: Path, *, is_users: bool, trusted: bool) -> None:
        try:
            settings = read_json_object(file)
        except UserError as error:
            self._inventory.not_used("setting", "enabledPlugins", file, "broken", str(error))
            return
        written = settings.get("enabledPlugins") or {}
        if not isinstance(written, dict):
            reason = 'It must be a table, such as {"name@marketplace": true}. Fix it.'
            self._inventory.not_used("setting", "enabledPlugins", file, "broken", reason)
            return
        for plugin_id, value in written.items():
            # A list holds the versions that will do.
            choice = _Choice(value is True or isinstance(value, list), file)
            earlier = self._choices.get(plugin_id)
            if is_users or trusted:
                self._choices[plugin_id] = choice
            elif choice.is_enabled and not (earlier and earlier.is_enabled):
                reason = "This folder is not trusted. Use /reload, or start with --trust."
                self._pass_over(plugin_id, file, "untrusted", reason)
                self._untrusted.add(plugin_id)
        if is_users:
            self._options |= table_at(settings, "pluginConfigs")

    def _records(self) -> dict[str, Any]:
        file = self.folder / "installed_plugins.json"
        # For a while, Claude Code kept version 2 in a file of its own.
        if os.path.isfile(later := self.folder / "installed_plugins_v2.json"):  # noqa: PTH113
            file = later if _version_of(file) < _NEWEST_VERSION else file
        try:
            return table_at(read_json_object(file), "plugins")
        except UserError as error:
            self._inventory.not_used("settings file", file.name, file, "broken", str(error))
            return {}

    def _record_for_this_project(self, written: object) -> dict[str, Any] | None:
        """A record for this project beats one for all. Another project's does not count."""
        records = written if isinstance(written, list) else [written]
        found = None
        for record in records:
            if not isinstance(record, dict):
                continue
            project = record.get("projectPath")
            if not project:
                found = found or record
            elif Path(os.path.realpath(str(project))).is_relative_to(self._root):
                return record
        return found

    def _locate(self, plugin_id: str, record: dict[str, Any], file: Path) -> Iterator[Installation]:
        name, _, marketplace = plugin_id.rpartition("@")
        base, entries = self._catalogue(marketplace)
        entry = entries.get(name, {})
        places = [Path(str(record["installPath"]))] if record.get("installPath") else []
        if version := record.get("version"):  # The home may have moved, as into a container.
            places.append(self.folder / "cache" / marketplace / name / str(version))
        if isinstance(entry.get("source"), str):
            places.append(base / entry["source"])
        root = next((one for one in places if one.is_absolute() and os.path.isdir(one)), None)  # noqa: PTH112
        if root is None:
            reason = f"It is enabled, but not installed. Run: claude plugin install {plugin_id}"
            self._pass_over(plugin_id, file, "broken", reason)
            return
        options = table_at(self._options, plugin_id, "options")
        yield Installation(plugin_id, root.resolve(), entry, options)

    def _catalogue(self, marketplace: str) -> tuple[Path, dict[str, Any]]:
        """Returns the folder that a marketplace's paths start from, and its entries by name."""
        if marketplace not in self._catalogues:
            folder = self.folder / "marketplaces" / marketplace
            try:
                self._catalogues[marketplace] = self._read_catalogue(marketplace, folder)
            except UserError as error:
                self._inventory.not_used("marketplace", marketplace, folder, "broken", str(error))
                self._catalogues[marketplace] = (folder, {})
        return self._catalogues[marketplace]

    def _read_catalogue(self, marketplace: str, usual_folder: Path) -> tuple[Path, dict[str, Any]]:
        known = table_at(read_json_object(self.folder / "known_marketplaces.json"), marketplace)
        place = Path(str(known.get("installLocation") or usual_folder))
        if not os.path.exists(place):  # noqa: PTH110
            place = usual_folder
        file = place if os.path.isfile(place) else place / _MARKETPLACE_FILE  # noqa: PTH113
        catalogue = read_json_object(file)
        listed = catalogue.get("plugins")
        entries = {
            str(entry.get("name")): entry
            for entry in (listed if isinstance(listed, list) else ())
            if isinstance(entry, dict)
        }
        return file.parent.parent, entries

    def _pass_over(self, plugin_id: str, source: Path, cause: Cause, reason: str) -> None:
        self._inventory.not_used("plugin", plugin_id, source, cause, reason)


def _version_of(file: Path) -> int:
    try:
        version = read_json_object(file).get("version")
    except UserError:
        return 0
    return version if isinstance(version, int) else 0

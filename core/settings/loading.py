"""Builds a session's settings from their layers.

Each layer is validated alone, so that a fault is reported with its place. Later layers win:

1. The MCP servers of plugins and of `~/.claude.json`, and then the user's `config.toml`.
2. Claude Code's deny and ask rules, the user's and the project's.
3. The project's `.mcp.json` and then its `.pilothouse/config.toml`, if the folder is trusted.
4. The `PILOTHOUSE_*` variables.
5. The command line's options.

Lists of rules, paths and hooks add up, so no layer can lift another's deny rule. Tables are merged
entry by entry. Any other value is replaced.

A fault in one of our own sources is a `UserError`. A fault in another program's file costs only
what it spoils, and is listed in `LoadedSettings.problems`. The module that reads such a file is
imported only if the file is there.
"""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.format_version import version_number, version_problem
from pilothouse.core.base.inventory import Inventory, Item
from pilothouse.core.base.paths import expand_home
from pilothouse.core.base.text import clean
from pilothouse.core.settings.claude_places import claude_state_file, has_claude_folder
from pilothouse.core.settings.home import Home, user_home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.noting import note_layer, note_servers
from pilothouse.core.settings.reading import read_plain, read_text
from pilothouse.core.settings.schema import VERSION, Settings
from pilothouse.core.settings.trust import (
    HOOK_SCRIPT,
    HOOKS_IN,
    Trust,
    digest_of_files,
    stored_trust,
)
from pilothouse.core.settings.validation import Layer, validate_layer

if TYPE_CHECKING:
    from pilothouse.core.settings.claude.hook import HookSet
    from pilothouse.core.settings.claude_servers import ClaudeServers
    from pilothouse.core.settings.plugins.plugin import Plugin

PROJECT_SETTINGS: Final = ".pilothouse/config.toml"
PROJECT_SERVERS: Final = ".mcp.json"
PROJECT_FILES: Final = (PROJECT_SETTINGS, PROJECT_SERVERS)
_ENVIRONMENT_SETTINGS: Final = (
    "model",
    "base_url",
    "mode",
    "approval",
    "sandbox",
    "theme",
    "context_window",
)
_OPTIONS: Final = "the command line"
_CONCATENATED_LISTS: Final = ("allow", "ask", "deny", "paths", "pass_env", "hooks", "plugin_dir")
_MERGED_TABLES: Final = ("providers", "models", "projects", "keys", "mcp")


@dataclass(frozen=True)
class LoadedSettings:
    """A session's settings, and what was left out of them."""

    settings: Settings
    untrusted: dict[str, str]
    """If any project file is ignored for lack of trust: the text of each that needs it, by name."""
    changed: bool
    """The project's files were trusted once, so if they are untrusted, they have changed."""
    problems: tuple[str, ...] = ()
    """Faults in another program's file, which cost only what they spoil."""
    plugins: "tuple[Plugin, ...]" = ()
    items: tuple[Item, ...] = ()
    """What was used and what was not, for the session's inventory."""
    claude_hooks: "HookSet | None" = None
    ignored: tuple[str, ...] = ()
    """Those of `untrusted` that no earlier trust covers."""
    project_files: dict[str, str] = field(default_factory=dict)
    """The text of each project file that needs trust, whether or not it has it."""

    @property
    def uses_project_files(self) -> bool:
        return any(name not in self.ignored for name in self.project_files)

    @property
    def warnings(self) -> list[str]:
        """What the person must be told of all that was left out."""
        hook_files = [name for name in self.ignored if name.startswith(HOOKS_IN)]
        if not hook_files:
            return self.warnings_without_hooks
        warning = (
            f"Ignoring this folder's {' and '.join(hook_files)}, so nothing that they guard "
            f"against is stopped. {self._why_untrusted}Start with --trust to run them."
        )
        return [warning, *self.warnings_without_hooks]

    @property
    def warnings_without_hooks(self) -> list[str]:
        """For work that runs no hook, and may itself be one."""
        files = [name for name in self.ignored if not name.startswith((HOOKS_IN, HOOK_SCRIPT))]
        if names := ", ".join(files):
            return [
                f"Ignoring this folder's {names}. {self._why_untrusted}"
                "Start with --trust to use it.",
                *self.problems,
            ]
        return list(self.problems)

    @property
    def _why_untrusted(self) -> str:
        return "The folder's settings have changed since you trusted it. " if self.changed else ""


def read_project_files(environ: Mapping[str, str], root: Path) -> dict[str, str]:
    """Returns the text of each file with which a project could make Pilothouse do something."""
    home = Home.find(environ)
    files: dict[str, str] = {}
    if os.path.isdir(root / ".claude"):  # noqa: PTH112
        from pilothouse.core.settings.claude.hook_files import hooks_to_trust
        from pilothouse.core.settings.foreign import claude_settings_to_trust

        files = claude_settings_to_trust(environ, root) | hooks_to_trust(environ, root)
    for name in PROJECT_FILES:
        path = root / name
        if not path.is_file() or path.resolve() == home.settings.resolve():
            continue
        try:
            text, _ = read_text(path)
            files[name] = clean(text)
        except UserError as error:
            files[name] = str(error)  # Not a reason to keep the person out of the folder.
    return {name: text for name, text in files.items() if text.strip()}


def with_pinned_trust(launch: Launch, root: Path) -> Launch:
    """Ties `--trust` to the project's files as they are now, unless it is tied to earlier ones.

    Whatever keeps a launch to start sessions from later must call this first.
    """
    if not launch.trust or launch.trusted_digest:
        return launch
    digest = digest_of_files(read_project_files(launch.environ, root))
    return replace(launch, trusted_digest=digest)


def _trust_in(files: dict[str, str], launch: Launch, root: Path) -> Trust:
    stored = stored_trust(Home.find(launch.environ), root, files)
    if not launch.trust:
        return stored
    if launch.trusted_digest not in ("", digest_of_files(files)):
        return replace(stored, has_changed=True)
    covers_claude = stored.claude_settings or not launch.trust_predates_hooks
    return Trust(own_files=True, claude_settings=covers_claude)


def load_settings(launch: Launch, root: Path) -> LoadedSettings:
    """Reads and merges every layer for the workspace at `root`. Raises `UserError`."""
    home = Home.find(launch.environ)
    files = read_project_files(launch.environ, root)
    trust = _trust_in(files, launch, root)
    trusted = trust.own_files
    ignored = tuple(name for name in files if not trust.covers(name))

    problems: list[str] = []
    inventory = Inventory()
    claude = _claude_servers(launch, root, inventory, problems)
    layers = [
        {"mcp": claude.servers if claude else {}},
        note_layer(_toml_layer(home.settings), home.settings, inventory),
    ]
    layers += _claude_rules(launch, root, inventory, problems)
    if trusted and PROJECT_SERVERS in files:
        layer = _mcp_json_layer(root / PROJECT_SERVERS, problems, inventory)
        if claude:
            layer = claude.adjust(layer)
        layers.append(note_layer(layer, root / PROJECT_SERVERS, inventory))
    if trusted and PROJECT_SETTINGS in files:
        layer = _toml_layer(root / PROJECT_SETTINGS)
        layers.append(note_layer(layer, root / PROJECT_SETTINGS, inventory))
    for name in PROJECT_FILES:
        if name in ignored:
            reason = "This folder is not trusted. Use /reload, or start with --trust."
            inventory.not_used("settings file", name, root / name, "untrusted", reason)
    layers.append(_environment_layer(launch.environ))
    layers.append(note_layer(options_layer(launch.options), _OPTIONS, inventory))

    settings = _merge_layers(layers)
    plugins = _plugins(launch, settings, root, inventory, trusted=trust.claude_settings)
    problems += _lost_plugin_hooks(inventory)
    if servers := _plugin_servers(plugins, inventory):
        settings = _merge_layers([{"mcp": servers}, *layers])
    claude_hooks = None
    if plugins or has_claude_folder(launch.environ, root):
        from pilothouse.core.settings.claude import unused_keys
        from pilothouse.core.settings.claude.hook_files import load_hooks

        unused_keys.note_unused_keys(launch.environ, root, inventory)
        unused_keys.note_rules_without_a_server(settings.mcp, inventory)
        claude_hooks = load_hooks(
            launch.environ,
            root,
            plugins,
            inventory,
            problems,
            trusted=trust.claude_settings,
            servers=settings.mcp,
        )
    files_in_order = (home.settings, root / PROJECT_SERVERS, root / PROJECT_SETTINGS, _OPTIONS)
    note_servers(settings, inventory, [str(source) for source in files_in_order])

    return LoadedSettings(
        settings=settings,
        untrusted=files if ignored else {},
        ignored=ignored,
        changed=trust.has_changed,
        claude_hooks=claude_hooks,
        problems=tuple(problems),
        plugins=plugins,
        project_files=files,
        items=tuple(inventory),
    )


def _claude_servers(
    launch: Launch, root: Path, inventory: Inventory, problems: list[str]
) -> "ClaudeServers | None":
    path = claude_state_file(launch.environ)
    if not os.path.isfile(path):  # noqa: PTH113
        return None
    from pilothouse.core.settings.claude_servers import claude_servers

    return claude_servers(path, [root, launch.cwd.resolve()], inventory, problems)


def _claude_rules(
    launch: Launch, root: Path, inventory: Inventory, problems: list[str]
) -> list[Layer]:
    if not has_claude_folder(launch.environ, root):
        return []
    from pilothouse.core.settings.claude.rules import claude_restrictions

    return claude_restrictions(launch.environ, root, launch.cwd.resolve(), inventory, problems)


def _plugins(
    launch: Launch, settings: Settings, root: Path, inventory: Inventory, *, trusted: bool
) -> "tuple[Plugin, ...]":
    if not (settings.plugin_dir or has_claude_folder(launch.environ, root)):
        return ()
    from pilothouse.core.settings.plugins.finding import enabled_plugins

    folders = [_folder_named(name, launch) for name in settings.plugin_dir]
    return enabled_plugins(launch.environ, root, inventory, trusted=trusted, folders=folders)


def _lost_plugin_hooks(inventory: Inventory) -> list[str]:
    """They may be guards, so the person is warned at each start, as for a broken hook."""
    return [
        f"A plugin's hooks do not run ({item.name}). {item.reason}"
        for item in inventory
        if item.cause == "broken"
        and (
            (item.kind == "plugin part" and ": hooks" in item.name)
            or (item.kind == "plugin" and os.path.lexists(Path(item.source, "hooks/hooks.json")))
        )
    ]


def _plugin_servers(plugins: "tuple[Plugin, ...]", inventory: Inventory) -> Layer:
    if not plugins:
        return {}
    from pilothouse.core.settings.plugins.servers import servers_of

    servers: Layer = {}
    for plugin in plugins:
        servers |= servers_of(plugin, inventory)
    return servers


def _folder_named(name: str, launch: Launch) -> Path:
    return launch.cwd / expand_home(name, user_home(launch.environ))


def saved_model(home: Home) -> str | None:
    """Returns the default model in the user's own file, as it is now. Raises `UserError`."""
    model: str | None = _toml_layer(home.settings).get("model")
    return model


def saved_address(home: Home, provider: str) -> str | None:
    """Returns a provider's address in the user's own file, as it is now. Raises `UserError`."""
    providers = _toml_layer(home.settings).get("providers", {})
    address: str | None = providers.get(provider, {}).get("base_url")
    return address


def _toml_layer(path: Path) -> Layer:
    text = read_plain(path)
    try:
        values = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        last_line = text.count("\n") + 1
        problem = str(error).replace("end of document", f"line {last_line}")
        raise UserError(f"{path}: {problem}. Fix that line; the file is TOML.") from None
    if "version" in values:
        if fault := version_problem(values["version"], VERSION):
            raise UserError(f"{path} {fault}")
        values["version"] = version_number(values["version"])
    return validate_layer(values, str(path), text)


def _mcp_json_layer(path: Path, problems: list[str], inventory: Inventory) -> Layer:
    from pilothouse.core.settings.foreign import parse_mcp_servers

    try:
        text = read_plain(path)
        listed_servers = parse_mcp_servers(text, str(path))
    except UserError as error:
        problems.append(f"Its MCP servers are left out. {error}")
        inventory.not_used("settings file", path.name, path, "broken", str(error))
        return {"mcp": {}}
    servers: Layer = {}
    for name, fields in listed_servers.items():
        try:
            servers |= validate_layer({"mcp": {name: fields}}, str(path), text)["mcp"]
        except UserError as error:
            problems.append(f"An MCP server is left out. {error}")
            inventory.not_used("MCP server", name, path, "broken", str(error))
    return {"mcp": servers}


def _environment_layer(environ: Mapping[str, str]) -> Layer:
    layer: Layer = {}
    for name in _ENVIRONMENT_SETTINGS:
        variable = f"PILOTHOUSE_{name.upper()}"
        if value := environ.get(variable):
            layer |= validate_layer({name: value}, variable)
    return layer


def options_layer(options: Mapping[str, object]) -> Layer:
    """Returns the options as validated values of their settings. Raises `UserError`."""
    layer: Layer = {}
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        is_lifted = name == "require" and value == "off"
        layer |= validate_layer({name: None if is_lifted else value}, flag)
    return layer


def _merge_layers(layers: list[Layer]) -> Settings:
    merged: Layer = {}
    for layer in layers:
        _drop_replaced_servers(merged, layer)
        merged = _merge_layer(merged, layer)
        if "model" in layer:
            _bind_base_url_to_provider(merged)
    return Settings.model_validate(merged)


def _merge_layer(lower: Layer, upper: Layer) -> Layer:
    merged = lower | upper
    for name in _CONCATENATED_LISTS:
        merged[name] = (*lower.get(name, ()), *upper.get(name, ()))
    for name in _MERGED_TABLES:
        merged[name] = _merge_table(lower.get(name, {}), upper.get(name, {}))
    return merged


def _merge_table(lower: Layer, upper: Layer) -> Layer:
    merged = dict(lower)
    for name, entry in upper.items():
        if isinstance(entry, dict):
            merged[name] = lower.get(name, {}) | entry
        else:
            merged[name] = entry
    return merged


def _drop_replaced_servers(merged: Layer, layer: Layer) -> None:
    """A new command or URL under an old name is another server, which must not get its keys."""
    for name, server in layer.get("mcp", {}).items():
        if "command" in server or "url" in server:
            merged.get("mcp", {}).pop(name, None)


def _bind_base_url_to_provider(merged: Layer) -> None:
    """Moves `base_url` to the provider that it was given with.

    Left loose, it would follow a later --model to another provider, and take that provider's key
    with it.
    """
    if merged.get("base_url") and merged.get("model"):
        provider = merged["model"].partition("/")[0].strip().lower()
        address = {provider: {"base_url": merged.pop("base_url")}}
        merged["providers"] = _merge_table(merged["providers"], address)

"""Words the inventory for a person, so that it stays short with hundreds of skills.

What is used is counted by kind and by source. What is not used has a line for each reason, which
names the first few things, or all of them on request.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final, get_args

from pilothouse.core.base.inventory import Cause, Inventory, Item
from pilothouse.core.base.text import clean, counted, first_few, one_line
from pilothouse.core.engine.mcp_servers import McpServers
from pilothouse.core.extensions.instruction_files import KIND as INSTRUCTION_FILE
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.inventory import InventoryShown, ShowInventory, Unused, UsedKind
from pilothouse.core.settings.plugins.plugin import Plugin

_FIRST_KINDS: Final = ("instruction file", "skill", "command", "agent", "plugin", "hook")
_COLLECTIONS: Final = ("skills", "commands", "agents", "prompts", "rules", "instructions")
"""The folders by which their files are counted."""
_PACKAGE: Final = Path(__file__).parents[1]
_BUILT_IN: Final = "built in"
_MOST_SOURCES: Final = 8
_MOST_ORIGINS: Final = 3
_MOST_NAMES: Final = 8
_MOST_WAITING_ROWS: Final = 3
_LONGEST_NAME_AMONG_MANY: Final = 60


@dataclass(frozen=True)
class KnownFolders:
    """The folders by which paths are shortened."""

    root: Path
    user_home: Path
    plugins: Sequence[Plugin] = ()

    def shorten(self, text: str) -> str:
        if self.root not in (self.user_home, Path("/")):
            text = text.replace(f"{self.root}/", "")
        if self.user_home != Path("/"):
            text = text.replace(f"{self.user_home}/", "~/")
        return clean(text)

    def origin(self, item: Item) -> str:
        """Returns the plugin or the folder that a thing comes from, or else its file."""
        path = Path(item.source)
        if path.is_relative_to(_PACKAGE / "prompts"):
            return _BUILT_IN
        owners = [plugin for plugin in self.plugins if path.is_relative_to(plugin.root)]
        # Several plugins may share a folder, and then only the name tells them apart.
        owners.sort(key=lambda plugin: not item.name.startswith(f"{plugin.name}:"))
        if owners and not self.root.is_relative_to(owners[0].root):
            return f"plugin {owners[0].name}"
        short = Path(self.shorten(item.source))
        for folder in short.parents:
            if folder.name in _COLLECTIONS:
                return str(folder)
        return str(short)


def places_of(runtime: Runtime) -> KnownFolders:
    workspace = runtime.workspace
    return KnownFolders(workspace.files.root, workspace.layout.home, runtime.shared.plugins)


def show_inventory(runtime: Runtime, servers: McpServers, command: ShowInventory) -> None:
    shown = report(runtime, servers, everything=command.everything)
    runtime.journal.publish(shown.model_copy(update={"ticket": command.ticket}))


def report(runtime: Runtime, servers: McpServers, *, everything: bool) -> InventoryShown:
    items = [_with_state(item, servers) for item in _with_hooks_judged(runtime, servers)]
    places = places_of(runtime)
    return InventoryShown(
        used=describe_used(items, places, everything=everything),
        unused=describe_unused(items, places, everything=everything),
    )


def _with_hooks_judged(runtime: Runtime, servers: McpServers) -> Inventory:
    """The hooks were read before the agents, and before any server had listed its tools."""
    if runtime.shared.claude_hooks is None:
        return runtime.journal.inventory
    from pilothouse.core.settings.claude import matchers  # Late: few have any hooks.
    from pilothouse.core.tools.claude_calls import agent_types

    definitions = runtime.shared.pool.definitions.all.values()
    agents = [name for definition in definitions for name in agent_types(definition.name)]
    inventory = Inventory()
    inventory.add(runtime.journal.inventory)
    known = matchers.Known(servers.all, servers.listed_tools(), agents)
    inventory.forget(matchers.PART_KIND)
    for hook in runtime.shared.claude_hooks.hook_set.hooks:
        matchers.note_hook(hook, known, inventory)
    return inventory


def _with_state(item: Item, servers: McpServers) -> Item:
    """The settings note a server as used, but it may have failed since."""
    server = servers.all.get(item.name)
    if item.kind != "MCP server" or item.cause or server is None or server.state == "ready":
        return item
    cause: Cause = "broken" if server.state == "failed" else "waiting"
    reason = f"Its state: {server.describe()}. /mcp shows the servers, and can restart one."
    return replace(item, cause=cause, reason=reason)


def describe_used(
    items: Iterable[Item], places: KnownFolders, *, everything: bool
) -> tuple[UsedKind, ...]:
    by_kind: dict[str, list[Item]] = {kind: [] for kind in _FIRST_KINDS}
    for item in items:
        if item.cause is None:
            by_kind.setdefault(item.kind, []).append(item)
    return tuple(
        UsedKind(count=counted(len(some), kind), sources=_sources(some, places, everything))
        for kind, some in by_kind.items()
        if some
    )


def _sources(items: list[Item], places: KnownFolders, everything: bool) -> tuple[str, ...]:
    names: dict[str, list[str]] = defaultdict(list)
    for item in items:
        if item.kind == "plugin":
            origin = places.shorten(item.source) if everything else item.name
        else:
            origin = places.origin(item)
        names[origin].append(places.shorten(item.name))
    if everything:
        return tuple(
            origin if _is_named_by(origin, some) else f"{origin}: {', '.join(some)}"
            for origin, some in names.items()
        )
    lines = [
        origin if len(some) == 1 or len(names) == 1 else f"{origin} ({len(some):,})"
        for origin, some in names.items()
    ]
    if len(lines) > _MOST_SOURCES + 1:
        lines[_MOST_SOURCES:] = [f"and {len(lines) - _MOST_SOURCES} more sources"]
    return tuple(lines)


def _is_named_by(source: str, names: list[str]) -> bool:
    return len(names) == 1 and source.endswith(names[0])


def describe_unused(
    items: Iterable[Item], places: KnownFolders, *, everything: bool = False
) -> tuple[Unused, ...]:
    groups: dict[tuple[Cause, str, str], list[Item]] = defaultdict(list)
    for item in items:
        if item.cause:
            groups[item.cause, item.kind, item.reason].append(item)
    if not everything:
        _merge_waiting_rules(groups)
    rows = []
    for key in sorted(groups, key=lambda key: get_args(Cause).index(key[0])):
        cause, _, reason = key
        subject = _subject(groups[key], places, everything=everything)
        rows.append(Unused(subject=subject, cause=cause, reason=places.shorten(reason)))
    return tuple(rows)


def _merge_waiting_rules(groups: dict[tuple[Cause, str, str], list[Item]]) -> None:
    """Each has patterns of its own, so many of them would bury what needs mending."""
    keys = [key for key in groups if key[:2] == ("waiting", INSTRUCTION_FILE)]
    if len(keys) > _MOST_WAITING_ROWS:
        rules = [item for key in keys for item in groups.pop(key)]
        reason = "Each is sent once a file matches, or it is asked for. The full list says when."
        groups["waiting", INSTRUCTION_FILE, reason] = rules


def _subject(items: list[Item], places: KnownFolders, *, everything: bool) -> str:
    """Names things of one kind, and says where they are."""
    kind = items[0].kind
    source = places.shorten(items[0].source)
    names = [places.shorten(item.name) for item in items]
    origins = list(dict.fromkeys(map(places.origin, items)))
    if len(names) == 1 and _is_named_by(source, names):
        return f"{kind} {source}"
    if len(names) == 1:
        where = origins[0] if origins[0] == _BUILT_IN else f"in {origins[0]}"
        is_field = kind.endswith(" field")
        return f"{kind} {'of ' if is_field else ''}{names[0]}, {where}"
    if not everything:
        names = [one_line(name, _LONGEST_NAME_AMONG_MANY) for name in names]
    if len(origins) > 1 and all(item.source.endswith(f"/{item.name}") for item in items):
        paths = [places.shorten(item.source) for item in items]
        return f"{counted(len(items), kind)}: {_some_of(paths, _MOST_NAMES, everything)}"
    where = _some_of(origins, _MOST_ORIGINS, everything)
    return f"{counted(len(items), kind)} in {where}: {_some_of(names, _MOST_NAMES, everything)}"


def _some_of(words: list[str], most: int, everything: bool) -> str:
    words = list(dict.fromkeys(words))
    if everything or len(words) <= most + 1:
        return ", ".join(words)
    return first_few(words, most)

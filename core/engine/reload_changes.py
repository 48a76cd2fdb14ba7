"""Says what differs between two readings of the user's files."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from pilothouse.core.base.inventory import Item
from pilothouse.core.base.text import counted
from pilothouse.core.engine.inventory_report import KnownFolders
from pilothouse.core.safety.rules import Rule
from pilothouse.core.settings.loading import LoadedSettings
from pilothouse.core.settings.schema import McpServer

_MOST_NAMES: Final = 4


def describe_changes(
    before: Sequence[Item], after: Sequence[Item], places: KnownFolders
) -> list[str]:
    """Returns a sentence each for what was added, changed and removed, if anything was."""
    old = {(item.kind, item.name, places.origin(item)): item for item in before if not item.cause}
    new = {(item.kind, item.name, places.origin(item)): item for item in after if not item.cause}
    groups = {
        "Added": [new[key] for key in new if key not in old],
        "Changed": [new[key] for key in new if key in old and new[key].digest != old[key].digest],
        "Removed": [old[key] for key in old if key not in new],
    }
    return [f"{verb}: {_by_kind(items)}." for verb, items in groups.items() if items]


def _by_kind(items: list[Item]) -> str:
    names: dict[str, list[str]] = defaultdict(list)
    for item in items:
        names[item.kind].append(item.name)
    phrases = []
    for kind, some in names.items():
        if len(some) > _MOST_NAMES:
            phrases.append(counted(len(some), kind))
        else:
            phrases.append(f"{kind}{'s' if len(some) > 1 else ''} {', '.join(some)}")
    return "; ".join(phrases)


def widenings(
    old: LoadedSettings, new: LoadedSettings, old_rules: Sequence[Rule], new_rules: Sequence[Rule]
) -> Iterator[str]:
    """Yields a line for each change that lets more happen. To drop a hook may drop a guard."""
    had = [(rule.effect, str(rule)) for rule in old_rules]
    has = [(rule.effect, str(rule)) for rule in new_rules]
    for effect, text in dict.fromkeys(has):
        if effect == "allow" and (effect, text) not in had:
            yield f"Allow {text}"
    for effect, text in dict.fromkeys(had):
        if effect != "allow" and (effect, text) not in has and ("deny", text) not in has:
            yield f"Drop the rule: {effect} {text}"

    old_hooks = _hooks(old)
    new_hooks = _hooks(new)
    yield from (f"Run the {words}" for key, words in new_hooks.items() if key not in old_hooks)
    yield from (f"Drop the {words}" for key, words in old_hooks.items() if key not in new_hooks)
    for script, digest in _script_digests(new).items():
        if _script_digests(old).get(script, digest) != digest:
            yield f"Run the changed hook script {script}"

    for name, server in new.settings.mcp.items():
        if server.enabled and server != old.settings.mcp.get(name):
            yield f"Start the MCP server {name}: {_describe_server(server)}"


def _script_digests(loaded: LoadedSettings) -> Mapping[str, str]:
    return loaded.claude_hooks.script_digests if loaded.claude_hooks else {}


def _hooks(loaded: LoadedSettings) -> dict[object, str]:
    """Returns the words for each hook, by a key that changes with the hook."""
    hooks: dict[object, str] = {}
    for own in loaded.settings.hooks:
        hooks[own] = f"{own.on} hook for {', '.join(own.tools)}: {own.run}"
    for hook in loaded.claude_hooks.hooks if loaded.claude_hooks else ():
        owner = f" of the plugin {hook.plugin.name}" if hook.plugin else ""
        matcher = f" for {hook.matcher}" if hook.matcher else ""
        hooks[repr(hook)] = f"{hook.event} hook{owner}{matcher}: {hook.command_line}"
    return hooks


def _describe_server(server: McpServer) -> str:
    """Variables and headers are only named, since their values may be keys."""
    target = shlex.join([server.command, *server.args]) if server.command else str(server.url)
    names = [name for name in (*server.env, *server.headers) if not name.startswith("CLAUDE_")]
    return f"{target} (with {', '.join(names)})" if names else target

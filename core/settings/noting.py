"""Notes in the inventory what each layer of the settings brings: rules, hooks and servers."""

from collections.abc import Sequence
from pathlib import Path

from pilothouse.core.base.inventory import Inventory
from pilothouse.core.settings.schema import Hook, Settings
from pilothouse.core.settings.validation import Layer


def note_layer(layer: Layer, source: Path | str, inventory: Inventory) -> Layer:
    """Returns the layer. Layers must be noted lowest first."""
    if isinstance(source, Path) and any(layer.values()):
        inventory.used("settings file", source.name, source)
    for effect in ("allow", "ask", "deny"):
        for rule in layer.get(effect, ()):
            inventory.used("permission rule", f"{effect} {rule}", source)
    for hook in map(Hook.model_validate, layer.get("hooks", ())):
        inventory.used("hook", f"{hook.on} `{hook.run}`", source, repr(hook))
    for name, server in layer.get("mcp", {}).items():
        if "command" in server or "url" in server:
            inventory.used("MCP server", name, source)
    return layer


def note_servers(settings: Settings, inventory: Inventory, lowest_first: Sequence[str]) -> None:
    """Corrects the notes on servers, once the layers are merged. Other sources are lower still."""

    def rank(source: str) -> int:
        return lowest_first.index(source) if source in lowest_first else -1

    in_use = [item for item in inventory if item.kind == "MCP server" and item.cause is None]
    for name, server in settings.mcp.items():
        sources = sorted((item.source for item in in_use if item.name == name), key=rank)
        winner = sources.pop() if sources else "your settings"
        for source in sources:
            reason = f"{winner} has a server of that name. Rename one to use both."
            inventory.not_used("MCP server", name, source, "shadowed", reason)
        if server.enabled:
            inventory.used("MCP server", name, winner, repr(server))
        else:
            reason = "Its settings switch it off. Set enabled to true, and use /reload."
            inventory.not_used("MCP server", name, winner, "disabled", reason)

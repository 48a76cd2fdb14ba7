"""Which of the MCP servers' tools an agent has asked for, as a fold over its entries."""

from pilothouse.core.protocol.entries import LogEntry, ToolFinished
from pilothouse.core.protocol.tool_traits import MCP_PREFIX


class LoadedTools:
    """The tools that were loaded or called. `tools/on_demand.py` decides how many have room."""

    def __init__(self) -> None:
        self.names: dict[str, None] = {}
        """The most recently wanted comes last."""

    def apply(self, entry: LogEntry) -> None:
        if not isinstance(entry, ToolFinished):
            return
        wanted = list(entry.loaded)
        if entry.name.startswith(MCP_PREFIX) and entry.outcome in ("ok", "failed"):
            wanted.append(entry.name)
        for name in wanted:
            self.names.pop(name, None)
            self.names[name] = None

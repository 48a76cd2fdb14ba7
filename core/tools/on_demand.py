"""Decides which of the MCP servers' tools a request describes.

- If they all fit a budget that follows the window, all are described, and nothing below applies.
- Otherwise a request describes the pinned tools, the smallest servers whole, and `load_tools`,
  whose description is an index of the rest. All but the pinned share `_STANDING_BYTES`.
- After those come the tools that the agent has loaded or called. When they outgrow their room, in
  bytes or in number, those that were wanted longest ago give way.
- The choice depends only on the tools, the limits and the log, so a resumed session makes the same.
- Calling a tool that is described changes neither the choice nor its order, and the index does not
  say what is loaded. So the provider's cache is lost once for a load, and at no other step.
"""

from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

from pilothouse.core.base.text import counted
from pilothouse.core.messages.tokens import BYTES_PER_TOKEN
from pilothouse.core.tools.served import ServedTool

_STANDING_BYTES: Final = 5000
_SMALL_SERVERS_BYTES: Final = 3600
_LOADER_BYTES: Final = 600
"""Of `load_tools`, without its index."""
_LINE_END_BYTES: Final = 6
"""An ellipsis and a line break, in JSON."""
_MOST_UNASKED: Final = 80
_MOST_LOADED: Final = 40


class _Share(NamedTuple):
    """A part of the window, with the least and the most bytes that it may come to."""

    share: float
    least: int
    most: int

    def of(self, window: int) -> int:
        return min(self.most, max(self.least, int(window * self.share * BYTES_PER_TOKEN)))


_BUDGET: Final = _Share(0.03, _STANDING_BYTES, 40_000)
_LOADED_ROOM: Final = _Share(0.1, 8000, 100_000)


class ToolSelection:
    """One agent's served tools, divided for one model."""

    def __init__(self, tools: Sequence[ServedTool], window: int, slots: int | None) -> None:
        """`slots` is how many of them the provider takes in one request."""
        self.tools = {tool.name: tool for tool in tools}
        pinned = [tool for tool in tools if tool.is_pinned]
        others = [tool for tool in tools if not tool.is_pinned]
        free = len(tools) + 1 if slots is None else slots
        free -= len(pinned)
        if _size(others) <= _BUDGET.of(window) and len(others) <= min(free, _MOST_UNASKED):
            unasked = others
        else:
            unasked = _small_servers(others, most=free // 2)
        standing = {tool.name for tool in (*pinned, *unasked)}
        self.standing = [tool for tool in tools if tool.name in standing]
        self.deferred = {tool.name: tool for tool in tools if tool.name not in standing}
        index_room = _STANDING_BYTES - _LOADER_BYTES - _size(unasked)
        self.index = _index(by_server(self.deferred.values()), index_room)
        self._room = _LOADED_ROOM.of(window)
        self._most_loaded = max(1, min(_MOST_LOADED, free - len(unasked) - 1))

    def can_load(self, tool: ServedTool) -> bool:
        return tool.size <= self._room

    def first_that_fit(self, names: Iterable[str]) -> list[ServedTool]:
        """Returns the deferred tools among `names`, up to the first for which there is no room."""
        chosen: list[ServedTool] = []
        room = self._room
        for name in names:
            tool = self.deferred.get(name)
            if tool is None or not self.can_load(tool):
                continue
            room -= tool.size
            if room < 0 or len(chosen) == self._most_loaded:
                break
            chosen.append(tool)
        return chosen

    def loaded(self, wanted: Sequence[str]) -> list[ServedTool]:
        """`wanted` ends with the most recent."""
        return sorted(self.first_that_fit(reversed(wanted)), key=lambda tool: tool.name)


def by_server(tools: Iterable[ServedTool]) -> dict[str, list[ServedTool]]:
    servers: dict[str, list[ServedTool]] = {}
    for tool in tools:
        servers.setdefault(tool.server_name, []).append(tool)
    return servers


def _size(tools: Iterable[ServedTool]) -> int:
    return sum(tool.size for tool in tools)


def _small_servers(tools: list[ServedTool], most: int) -> list[ServedTool]:
    chosen: list[ServedTool] = []
    for of_server in sorted(by_server(tools).values(), key=_size):
        more = chosen + of_server
        if _size(more) <= _SMALL_SERVERS_BYTES and len(more) <= most:
            chosen = more
    return chosen


def _index(servers: dict[str, list[ServedTool]], room: int) -> str:
    """Names as many servers as fit, and shares the room that is left among their tools' names."""
    heads = {name: f"{name} ({len(tools)}):" for name, tools in servers.items()}
    shown = _first_within(list(heads.values()), room, framing=_LINE_END_BYTES)
    room -= sum(len(head) + _LINE_END_BYTES for head in shown)
    waiting = sorted(list(servers)[: len(shown)], key=lambda name: len(servers[name]))
    lines = {}
    for position, server in enumerate(waiting):
        names = [tool.short_name for tool in servers[server]]
        fitting = _first_within(names, room // (len(waiting) - position), framing=len(" "))
        room -= sum(len(name) + len(" ") for name in fitting)
        ending = ["…"] if len(fitting) < len(names) else []
        lines[server] = " ".join([heads[server], *fitting, *ending])
    index = [lines[server] for server in servers if server in lines]
    if left_out := len(servers) - len(index):
        index.append(f"And {counted(left_out, 'other server')}.")
    return "\n".join(index)


def _first_within(texts: list[str], room: int, framing: int) -> list[str]:
    for count, text in enumerate(texts):
        room -= len(text) + framing
        if room < 0:
            return texts[:count]
    return texts

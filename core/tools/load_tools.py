"""The tool that finds the MCP servers' tools, and has them described from the next step on."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Final

from pydantic import BeforeValidator

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.text import one_line
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.tool_traits import LOAD_TOOLS, MCP_PREFIX
from pilothouse.core.tools.base import Arguments, CallContext, SessionTool, ToolOutput
from pilothouse.core.tools.on_demand import ToolSelection, by_server
from pilothouse.core.tools.served import ServedTool
from pilothouse.core.tools.tool_search import named, search

_MOST_LOADED_BY_WORDS: Final = 5
_MOST_OTHER_MATCHES: Final = 15
_SUMMARY_LENGTH: Final = 100


def _split_names(value: Any) -> Any:
    return re.findall(r"[\w./:-]+", value) if isinstance(value, str) else value


class LoadToolsArguments(Arguments):
    """The tools to load."""

    names: Annotated[list[str], BeforeValidator(_split_names)] = []
    query: str = ""


@dataclass
class _Found:
    """What a call's names and words stand for."""

    wanted: list[ServedTool] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class LoadTools(SessionTool[LoadToolsArguments]):
    """Loading grants nothing: each call of a loaded tool passes the gates, hooks and guard."""

    name = LOAD_TOOLS
    effect = "none"
    arguments = LoadToolsArguments

    def __init__(self, selection: ToolSelection) -> None:
        self.selection = selection
        self._tools = selection.tools.values()
        self._servers = by_server(self._tools)

    def description(self) -> str:
        return prompt("tools/load_tools", index=self.selection.index)

    def find(self, name: str) -> ServedTool | None:
        """Returns the tool that a call means, if it can mean only one."""
        matches = named(name, self._tools)
        return matches[0] if len(matches) == 1 else None

    async def run(self, arguments: LoadToolsArguments, context: CallContext) -> ToolOutput:
        found = _Found()
        for name in arguments.names:
            self._find_by_name(name, found)
        if query := arguments.query.strip():
            self._find_by_query(query, found)
        if not (found.wanted or found.remarks):
            counts = [f"{server} ({len(tools)})" for server, tools in self._servers.items()]
            raise ToolError(f"Give names or a query. The servers are: {', '.join(counts)}.")
        wanted = list(dict.fromkeys(found.wanted))
        loaded = self.selection.first_that_fit(tool.name for tool in wanted)
        lines = [*self._report(wanted, loaded), *found.remarks]
        names = tuple(tool.name for tool in loaded)
        return ToolOutput(context.bounded("\n".join(lines)), loaded=names)

    def _find_by_name(self, name: str, found: _Found) -> None:
        if matches := named(name, self._tools):
            found.wanted += matches
        elif tools := self._tools_of(name):
            if len(tools) <= _MOST_LOADED_BY_WORDS:
                found.wanted += tools
            else:
                listed = " ".join(tool.short_name for tool in tools)
                found.remarks.append(f"Load by name those that you need from {name}: {listed}")
        else:
            is_full = name.startswith(MCP_PREFIX)
            known = [tool.name if is_full else tool.short_name for tool in self._tools]
            hint = suggestion(name, known, "Try a query.")
            found.remarks.append(f"There is no tool {one_line(name, _SUMMARY_LENGTH)}. {hint}")

    def _find_by_query(self, query: str, found: _Found) -> None:
        # Claude Code's models write `select:` before a list of names.
        names = _split_names(query.removeprefix("select:"))
        is_list = query.startswith("select:") or all(name.startswith(MCP_PREFIX) for name in names)
        if names and (is_list or self._tools_of(query) or (self.find(query) and len(names) == 1)):
            for name in names:
                self._find_by_name(name, found)
            return
        strong, weak = search(query, self._tools)
        found.wanted += strong[:_MOST_LOADED_BY_WORDS]
        if not strong:
            found.remarks.append("No tool matches. Try other words, or a server's name.")
        if others := strong[_MOST_LOADED_BY_WORDS:] + weak:
            found.remarks.append(f"{len(others)} more match, which you can load by name. The best:")
            found.remarks += map(_line_for, others[:_MOST_OTHER_MATCHES])

    def _tools_of(self, server: str) -> list[ServedTool]:
        return self._servers.get(server.removeprefix(MCP_PREFIX).rstrip("_*"), [])

    def _report(self, wanted: list[ServedTool], loaded: list[ServedTool]) -> list[str]:
        selection = self.selection
        ready = [tool for tool in wanted if tool in loaded or tool.name not in selection.deferred]
        lines = ["You can now call:", *map(_line_for, ready)] if ready else []
        for tool in wanted:
            if tool not in ready and selection.can_load(tool):
                lines.append(f"There is no room for {tool.name} as well. Load it when you need it.")
            elif tool not in ready:
                names = ", ".join(tool.spec.schema["properties"])
                lines.append(f"{tool.name} is too large to describe here. It takes: {names}.")
        for server, tools in by_server(loaded).items():
            instructions = tools[0].instructions
            if instructions and not any(instructions in tool.spec.description for tool in tools):
                lines.append(f"About the tools of {server}: {instructions}")
        return lines


def _line_for(tool: ServedTool) -> str:
    return f"- {tool.name}: {one_line(tool.summary, _SUMMARY_LENGTH)}"

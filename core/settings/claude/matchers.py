"""Finds the parts of a hook's matcher that nothing in a session can match.

A hook with such a part is still loaded, so a wrong guess here costs a line of the inventory and
never a guard. A name is judged only against a list that is `Known`. As the settings are read, that
is the servers' names. `doctor` and `/status` add the agents, and the running servers' tools.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase, translate
from typing import Final, get_args

from pilothouse.core.base.inventory import Cause, Inventory
from pilothouse.core.protocol.tool_traits import BUILT_IN_TRAITS, MCP_PREFIX
from pilothouse.core.settings.claude.hook import ClaudeHook, ToolEvent, plain_names
from pilothouse.core.settings.claude.rules import CLAUDE_TOOLS, split_rule

RENAMED_TOOLS: Final = {
    "agent": "Agent",
    "apply_patch": "Edit|Write",
    "ask_user": "AskUserQuestion",
    "bash": "Bash",
    "edit": "Edit",
    "glob": "Glob",
    "grep": "Grep",
    "read": "Read",
    "skill": "Skill",
    "web_fetch": "WebFetch",
    "web_search": "WebSearch",
    "write": "Write",
}
"""A hook never sees these under our names. The settings may not import the tools that say so."""
_TOOL_NAMES: Final = (
    *CLAUDE_TOOLS,
    *(name for name in BUILT_IN_TRAITS if name not in RENAMED_TOOLS),
)
_NEAREST_TOOLS: Final = {
    "TodoWrite": "plan_write|task_update",
    "TaskCreate": "plan_write",
    "TaskUpdate": "task_update",
    "ExitPlanMode": "plan_write",
    "EnterPlanMode": "switch_mode",
    "ToolSearch": "load_tools",
    "LS": "Glob",
    "NotebookRead": "Read",
    "PowerShell": "Bash",
}
_OCCASIONS: Final = {
    "SessionStart": ("startup", "resume", "compact"),
    "SessionEnd": ("prompt_input_exit", "other"),
    "PreCompact": ("manual", "auto"),
    "PostCompact": ("manual", "auto"),
    "Notification": ("permission_prompt", "idle_prompt"),
}
"""What the other events match on, apart from those of sub-agents."""
_AGENT_EVENTS: Final = ("SubagentStart", "SubagentStop")
PART_KIND: Final = "matcher part"
_ONE_GROUP: Final = r"(\^?)([\w-]*)\((?:\?:)?([^()\[\\?]+)\)((?:[\w-]|\.\*)*)(\$?)"
_LEAST_LIKENESS: Final = 0.75

_Fault = tuple[Cause, str]


@dataclass(frozen=True)
class Known:
    """The names that a session has, as far as they are known."""

    servers: Collection[str]
    """The MCP servers in the settings."""
    tools: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The full names of a server's tools, by server, for those that have listed them."""
    agents: Collection[str] | None = None
    """What hooks call the kinds of sub-agent, or None if those have not been read."""


@dataclass(frozen=True)
class Unmatched:
    """A part of a matcher that nothing matches."""

    part: str
    cause: Cause
    reason: str
    is_whole: bool = False
    """No other part matches either, so the hook never runs."""


def note_hook(hook: ClaudeHook, known: Known, inventory: Inventory) -> None:
    """Notes a loaded hook as used, unused or partly used."""
    unmatched = unmatched_parts(hook, known)
    if unmatched and unmatched[0].is_whole:
        reasons = " ".join(dict.fromkeys(one.reason for one in unmatched))
        inventory.not_used("hook", hook.name, hook.source, unmatched[0].cause, reasons)
        return
    inventory.used("hook", hook.name, hook.source, repr(hook))
    for one in unmatched:
        part = f"{one.part} of {hook.event}({hook.matcher})"
        inventory.not_used(PART_KIND, part, hook.source, one.cause, one.reason)


def unmatched_parts(hook: ClaudeHook, known: Known) -> list[Unmatched]:
    if hook.condition and (fault := _judge_condition(hook.condition, known)):
        cause, reason = fault
        reason = f"Its `if` is {hook.condition}. {reason}"
        return [Unmatched(hook.condition, cause, reason, is_whole=True)]
    if hook.matcher in ("", "*"):
        return []
    patterns = dict(_alternatives(hook.matcher))
    faults = {
        part: fault
        for part, pattern in patterns.items()
        if (fault := _judge_part(hook.event, part, pattern, known))
    }
    is_whole = len(faults) == len(patterns)
    return [Unmatched(part, cause, reason, is_whole) for part, (cause, reason) in faults.items()]


def server_prefixes(servers: Iterable[str]) -> list[str]:
    """Returns what the names of each server's tools start with."""
    return [f"{MCP_PREFIX}{re.sub(r'[^A-Za-z0-9_-]', '_', name)}__" for name in servers]


def _judge_condition(condition: str, known: Known) -> _Fault | None:
    tool, specifier = split_rule(condition) or ("", "")
    if tool.startswith(MCP_PREFIX):
        # Unlike a matcher, a rule may name a whole server.
        return _judge_as_mcp_tool(tool, f"^(?:{translate(tool)}|{re.escape(tool)}__)", known)
    if not any(fnmatchcase(name, tool) for name in _TOOL_NAMES):
        return "unsupported", _no_such_tool(tool)
    if tool in ("Agent", "Task") and known.agents and re.fullmatch(r"[\w-]+", specifier):
        # A call may leave out the name of an agent's plugin.
        return _judge_as_agent(specifier, f"(?i)(^|:){specifier}$", known.agents)
    return None


def _judge_part(event: str, part: str, pattern: str, known: Known) -> _Fault | None:
    if event in get_args(ToolEvent):
        is_built_in = _finds(pattern, _TOOL_NAMES)
        return None if is_built_in else _judge_as_mcp_tool(part, pattern, known)
    if event in _AGENT_EVENTS and known.agents:
        return _judge_as_agent(part, pattern, known.agents)
    if event in _OCCASIONS and not _finds(pattern, _OCCASIONS[event]):
        occasions = ", ".join(_OCCASIONS[event])
        return "unsupported", f"Here {event} comes only with {occasions}. Match one of those."
    return None


def _alternatives(matcher: str) -> Iterator[tuple[str, str]]:
    """Yields each as it is written and as a regex. A matcher that is hard to split stays whole."""
    if names := plain_names(matcher):
        yield from ((name, f"^{re.escape(name)}$") for name in names if name)
    elif (group := re.fullmatch(_ONE_GROUP, matcher)) and group[2] not in CLAUDE_TOOLS:
        start, before, choices, after, end = group.groups()
        for choice in choices.split("|"):
            yield f"{before}{choice}{after}", f"{start}{before}(?:{choice}){after}{end}"
    elif re.search(r"[(\[\\]", matcher):
        yield matcher, matcher
    else:
        yield from ((part, part) for part in matcher.split("|"))


def _judge_as_agent(part: str, pattern: str, agents: Collection[str]) -> _Fault | None:
    if _finds(pattern, agents):
        return None
    advice = _nearest(part, agents) or "The hook runs once there is one."
    return "waiting", f"No sub-agent has that name. {advice}"


def _judge_as_mcp_tool(part: str, pattern: str, known: Known) -> _Fault | None:
    """Returns None if a tool of one of the servers matches, or may."""
    if _finds(pattern, (name for names in known.tools.values() for name in names)):
        return None
    if (rule := re.fullmatch(r"(\w+)\(.+\)", part)) and rule[1] in CLAUDE_TOOLS:
        return "unsupported", f'A matcher sees only a name. Write {rule[1]}, and "if": "{part}".'
    servers = _servers_meant(part, known.servers)
    are_all_listed = all(server in known.tools for server in servers)
    if "mcp" not in part:
        starts_otherwise = re.fullmatch(r"\^(\(\?:)?[A-Za-z]{2}[^|]*", pattern)
        if starts_otherwise or are_all_listed:
            return "unsupported", _no_such_tool(part.strip("^$.*"))
        return "waiting", "No built-in tool matches. It runs only if an MCP tool's name does."
    if not servers:
        written = part.lstrip("^").removeprefix(MCP_PREFIX).partition("__")[0]
        names = [prefix[len(MCP_PREFIX) : -2] for prefix in server_prefixes(known.servers)]
        advice = _nearest(written, names) or "The hook runs once there is one."
        return "waiting", f"No MCP server of that name is set up. {advice}"
    if found := re.fullmatch(rf"\^{MCP_PREFIX}((?:(?!__)[\w\\-])+)\$", pattern):
        whole_server = f"{MCP_PREFIX}{found[1]}__.*".replace("\\", "")
        return "unsupported", f"It must match a tool's whole name. Write {whole_server}"
    if not are_all_listed:
        return None
    # A server may still add the tool.
    tools = [name for server in servers for name in known.tools[server]]
    advice = _nearest_tool(part, tools) or "/mcp names the tools."
    return "waiting", f"No MCP server lists such a tool. {advice}"


def _servers_meant(part: str, servers: Collection[str]) -> list[str]:
    """Returns those whose tools' names could begin as the part does."""
    # A character before a quantifier need not be there.
    found = re.match(rf"\^?({MCP_PREFIX}(?:[\w-](?![*?{{]))*)", part)
    start = found[1] if found and "|" not in part else ""
    return [
        server
        for server, prefix in zip(servers, server_prefixes(servers), strict=True)
        if prefix.startswith(start) or start.startswith(prefix)
    ]


def _finds(pattern: str, names: Iterable[str]) -> bool:
    return any(re.search(pattern, name) for name in names)


def _nearest(written: str, names: Iterable[str]) -> str:
    """Returns a sentence that suggests one of the names, or "" if none is alike."""
    nearest = _most_alike(written.strip("^$.*"), {name.lower(): name for name in names})
    return f"The nearest is {nearest}." if nearest else ""


def _most_alike(written: str, by_lower_case: Mapping[str, str]) -> str:
    alike = get_close_matches(written.lower(), by_lower_case, 1, _LEAST_LIKENESS)
    return by_lower_case[alike[0]] if alike else ""


def _nearest_tool(part: str, tools: Iterable[str]) -> str:
    """Compares only the tools' own names, since a server's prefix makes them all alike."""
    return _nearest(part.rpartition("__")[2], (name.rpartition("__")[2] for name in tools))


def _no_such_tool(name: str) -> str:
    by_lower_case = {tool.lower(): tool for tool in _TOOL_NAMES} | RENAMED_TOOLS
    nearest = _NEAREST_TOOLS.get(name) or _most_alike(name, by_lower_case)
    advice = f"The nearest is {nearest}." if nearest else "Name another, such as Bash or Edit."
    return f"Hooks see no tool of that name here. {advice}"

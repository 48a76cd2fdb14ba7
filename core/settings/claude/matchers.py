"""Finds the parts of a hook's matcher that nothing in a session can match.

A hook with such a part is still loaded, so a wrong guess here costs a line of the inventory and
never a guard. MCP tools are not known until their servers start, so only a server's name is judged.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Final, get_args

from pilothouse.core.base.inventory import Cause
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
"""What the other events match on. Those of sub-agents are left out, as agents are read later."""
_LEAST_LIKENESS: Final = 0.75


@dataclass(frozen=True)
class Unmatched:
    """A part of a matcher that nothing matches."""

    part: str
    cause: Cause
    reason: str
    is_whole: bool = False
    """No other part matches either, so the hook never runs."""


def unmatched_parts(hook: ClaudeHook, servers: Collection[str]) -> list[Unmatched]:
    """`servers` are the names of the MCP servers in the settings."""
    if tool := _unknown_tool_of(hook.condition):
        reason = f"Its `if` names {tool}. {_no_such_tool(tool)}"
        return [Unmatched(tool, "unsupported", reason, is_whole=True)]
    is_about_tools = hook.event in get_args(ToolEvent)
    if hook.matcher in ("", "*") or not (is_about_tools or hook.event in _OCCASIONS):
        return []

    names = _TOOL_NAMES if is_about_tools else _OCCASIONS[hook.event]
    patterns = dict(_alternatives(hook.matcher))
    faults: dict[str, tuple[Cause, str]] = {}
    for part, pattern in patterns.items():
        if any(re.search(pattern, name) for name in names):
            continue
        if not is_about_tools:
            reason = f"Here {hook.event} comes only with {', '.join(names)}. Match one of those."
            faults[part] = ("unsupported", reason)
        elif fault := _judge_as_mcp_tool(part, pattern, servers):
            faults[part] = fault
    is_whole = len(faults) == len(patterns)
    return [Unmatched(part, cause, reason, is_whole) for part, (cause, reason) in faults.items()]


def server_prefixes(servers: Iterable[str]) -> list[str]:
    """Returns what the names of each server's tools start with."""
    return [f"{MCP_PREFIX}{re.sub(r'[^A-Za-z0-9_-]', '_', name)}__" for name in servers]


def _unknown_tool_of(condition: str) -> str:
    tool, _ = split_rule(condition) or ("", "")
    is_known = tool.startswith(MCP_PREFIX) or any(fnmatchcase(name, tool) for name in _TOOL_NAMES)
    return "" if is_known else tool


def _alternatives(matcher: str) -> Iterator[tuple[str, str]]:
    """Yields each as it is written and as a regex. A matcher that is hard to split stays whole."""
    if names := plain_names(matcher):
        yield from ((name, f"^{re.escape(name)}$") for name in names if name)
    elif group := re.fullmatch(r"(\^?)\((?:\?:)?([^()\[\\?]+)\)(\$?)", matcher):
        yield from ((part, f"{group[1]}(?:{part}){group[3]}") for part in group[2].split("|"))
    elif re.search(r"[(\[\\]", matcher):
        yield matcher, matcher
    else:
        yield from ((part, part) for part in matcher.split("|"))


def _judge_as_mcp_tool(
    part: str, pattern: str, servers: Collection[str]
) -> tuple[Cause, str] | None:
    """Returns None if a tool of one of the servers may match."""
    no_server = "No MCP server of that name is set up. The hook runs once there is one."
    prefixes = server_prefixes(servers)
    if found := re.fullmatch(rf"\^{MCP_PREFIX}((?:(?!__)[\w\\-])+)\$", pattern):
        whole_server = f"{MCP_PREFIX}{found[1]}__.*".replace("\\", "")
        return "unsupported", f"It must match a tool's whole name. Write {whole_server}"
    if "|" not in part and (found := re.match(rf"\^?({MCP_PREFIX}[\w-]+?__)", part)):
        start = found[1]
        return None if any(one.startswith(start) for one in prefixes) else ("waiting", no_server)
    if "mcp" in part:
        return None if servers else ("waiting", no_server)
    if (rule := re.fullmatch(r"(\w+)\(.+\)", part)) and rule[1] in CLAUDE_TOOLS:
        return "unsupported", f'A matcher sees only a name. Write {rule[1]}, and "if": "{part}".'
    starts_otherwise = re.fullmatch(r"\^(\(\?:)?[A-Za-z]{2}[^|]*", pattern)
    if servers and not starts_otherwise:
        return "waiting", "No built-in tool matches. It runs only if an MCP tool's name does."
    return "unsupported", _no_such_tool(part.strip("^$.*"))


def _no_such_tool(name: str) -> str:
    by_lower_case = {tool.lower(): tool for tool in _TOOL_NAMES} | RENAMED_TOOLS
    alike = get_close_matches(name.lower(), by_lower_case, 1, _LEAST_LIKENESS)
    nearest = _NEAREST_TOOLS.get(name) or (by_lower_case[alike[0]] if alike else "")
    advice = f"The nearest is {nearest}." if nearest else "Name another, such as Bash or Edit."
    return f"Hooks see no tool of that name here. {advice}"

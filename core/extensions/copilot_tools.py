"""Puts the tools that one of Copilot's agent files names in our terms."""

import re
from typing import Final

from pilothouse.core.protocol.tool_traits import MCP_PREFIX

_RUN: Final = ("bash", "job")
_CHANGE: Final = ("edit", "write")
_SEARCH: Final = ("grep", "glob", "code")
_OURS: Final = {
    **dict.fromkeys(("execute", "shell", "powershell", "runcommands", "runinterminal"), _RUN),
    **dict.fromkeys(("runtests", "runtasks"), _RUN),
    **dict.fromkeys(("read", "view", "readfile", "notebookread"), ("read",)),
    **dict.fromkeys(("edit", "editfiles", "createfile", "create"), _CHANGE),
    **dict.fromkeys(("search", "codebase", "usages", "textsearch", "filesearch"), _SEARCH),
    **dict.fromkeys(("agent", "custom-agent", "runsubagent"), ("agent", "agent_control")),
    "web": ("web_fetch", "web_search"),
    "fetch": ("web_fetch",),
}
_ONLY_LOOK: Final = ("getterminaloutput", "testfailure")
"""These are in the set `execute`, but run nothing."""
_SHARED_WITH_OTHERS: Final = ("read", "edit", "agent")


def is_copilots_name(written: str) -> bool:
    name = written.lower()
    return name not in _SHARED_WITH_OTHERS and name.partition("/")[0] in _OURS


def our_tools(written: str) -> tuple[str, ...]:
    """`search/codebase` is a tool of a set, and `github/*` a server's. Others stay as written."""
    group, _, tool = written.partition("/")
    if tool.lower() in _ONLY_LOOK:
        return ("job",)
    if ours := _OURS.get(group.lower()):
        # A search in VS Code shows the files too, so many agents name no tool for reading.
        return ("read", *ours) if ours is _SEARCH else ours
    if tool and group != "vscode":
        server = re.sub(r"[^\w-]", "_", group)
        return (f"{MCP_PREFIX}{server}__{tool}",)
    return (written,)

"""How each tool's calls are shown.

The workbench does not import the tools, which are slow to load and run in the engine's process. All
that it knows of a tool by name is in this table. The table is in the lowest layer of `tui` because
the timeline needs it as well as the code that draws.
"""

from typing import Final, Literal, NamedTuple


class ToolDisplay(NamedTuple):
    """How one tool's calls are shown. The defaults suit any tool, such as an MCP server's."""

    approval_title: str = "Allow this?"
    """The title of the dialog that asks whether a call may run."""
    runs_command: bool = False
    """A call is a shell command: it prints as it runs, and an error comes last in its output."""
    runs_checks: bool = False
    """A call runs the plan's checks, whose own entries show its failure."""
    is_machinery: bool = False
    """Other entries tell what a call did, so the transcript shows it only if it goes wrong."""
    looks: Literal["file", "search"] | None = None
    """A call only looks at the project, and a run of such calls is folded."""
    label: str = ""
    """What the transcript calls it, if not by its name."""


_DEFAULT: Final = ToolDisplay()
_BY_TOOL_NAME: Final = {
    "apply_patch": ToolDisplay(approval_title="Apply this patch?"),
    "bash": ToolDisplay(approval_title="Run this command?", runs_command=True),
    "code": ToolDisplay(looks="search"),
    "edit": ToolDisplay(approval_title="Change this file?"),
    "glob": ToolDisplay(looks="search"),
    "grep": ToolDisplay(looks="search"),
    "load_tools": ToolDisplay(label="load tools"),
    "plan_write": ToolDisplay(label="plan"),
    "read": ToolDisplay(approval_title="Read this file?", looks="file"),
    "recall": ToolDisplay(looks="search"),
    "switch_mode": ToolDisplay(is_machinery=True),
    "task_update": ToolDisplay(runs_checks=True, is_machinery=True),
    "web_fetch": ToolDisplay(approval_title="Fetch this page?"),
    "write": ToolDisplay(approval_title="Change this file?"),
}


def tool_display(tool_name: str) -> ToolDisplay:
    return _BY_TOOL_NAME.get(tool_name, _DEFAULT)

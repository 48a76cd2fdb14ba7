"""What the rest of the program needs to know of each built-in tool.

Code outside a tool asks these traits, and never compares tools' names. The table is here, and not
on the tools' classes, because folds, rules and clients need it and may not import the tools.
"""

from typing import Final, Literal, NamedTuple

MCP_PREFIX: Final = "mcp__"
LOAD_TOOLS: Final = "load_tools"


class ToolTraits(NamedTuple):
    """The traits of one tool. The defaults suit an unknown tool, such as an MCP server's."""

    aliases: tuple[str, ...] = ()
    """Other agents' names for it, in lower case, as they appear in users' files."""
    rule_kind: str | None = None
    """The kind of permission rule that governs it, as in `edit(docs/**)`."""
    file_use: Literal["read", "replace", "modify"] | None = None
    """What a call does with the one file that its `path` names."""
    runs_command: bool = False
    """Its `command` is a shell command."""
    waits_for_jobs: bool = False
    """Repeating a call is a way to wait, and so is not a loop."""
    waits_for_agents: bool = False
    """It is made for one agent, and lasts as long as others take. Each has its own clock."""
    switches_mode: bool = False
    searches_history: bool = False
    """Its calls and results only repeat the history, so they are left out of the index."""
    terse: bool = False
    """Its result is a line or two, so it needs no share of the room for a batch's output."""
    loads_whole: bool = False
    """Its result is of little use in part, so it may take more than a share of that room."""
    only_talks: bool = False
    """Its arguments are words for the person, and reach no file."""
    unsaved_arguments: tuple[str, ...] = ()
    """Arguments, at any depth, that reach no file, and so may hold a placeholder or a cut mark."""
    main_agent_only: bool = False
    optional: bool = False
    """It is on offer only with certain settings or files."""

    @property
    def writes_file(self) -> bool:
        return self.file_use in ("replace", "modify")


BUILT_IN_TRAITS: Final = {
    "agent": ToolTraits(aliases=("task",), waits_for_agents=True, unsaved_arguments=("prompt",)),
    "agent_control": ToolTraits(
        waits_for_jobs=True, waits_for_agents=True, unsaved_arguments=("text",)
    ),
    "apply_patch": ToolTraits(rule_kind="edit", optional=True),
    "ask_parent": ToolTraits(waits_for_agents=True, terse=True, only_talks=True, optional=True),
    "ask_user": ToolTraits(aliases=("askuserquestion",), terse=True, only_talks=True),
    "bash": ToolTraits(rule_kind="bash", runs_command=True),
    "catalog_search": ToolTraits(optional=True),
    "code": ToolTraits(rule_kind="read", optional=True),
    "edit": ToolTraits(
        aliases=(
            "apply_patch",
            "multiedit",
        ),
        rule_kind="edit",
        file_use="modify",
        terse=True,
        unsaved_arguments=("old",),
    ),
    "glob": ToolTraits(aliases=("ls", "find"), rule_kind="read"),
    "grep": ToolTraits(rule_kind="read"),
    "job": ToolTraits(aliases=("bashoutput",), waits_for_jobs=True, unsaved_arguments=("until",)),
    LOAD_TOOLS: ToolTraits(aliases=("toolsearch",), optional=True),
    "plan_write": ToolTraits(terse=True, main_agent_only=True),
    "read": ToolTraits(rule_kind="read", file_use="read"),
    "recall": ToolTraits(searches_history=True),
    "report_blocker": ToolTraits(terse=True, only_talks=True),
    "skill": ToolTraits(optional=True, loads_whole=True),
    "switch_mode": ToolTraits(
        switches_mode=True, terse=True, only_talks=True, main_agent_only=True
    ),
    "task_update": ToolTraits(terse=True, main_agent_only=True),
    "web_fetch": ToolTraits(aliases=("webfetch",), rule_kind="web_fetch"),
    "web_search": ToolTraits(aliases=("websearch",), rule_kind="web_search", optional=True),
    "write": ToolTraits(rule_kind="edit", file_use="replace", terse=True),
}
Occasion = Literal["always", "jobs", "read_only", "planning", "plan"]
SMALL_TOOL_SET: Final[dict[Occasion, tuple[str, ...]]] = {
    "always": (
        *("read", "write", "edit", "grep", "glob", "bash"),
        *("recall", "report_blocker", "ask_parent"),
    ),
    "jobs": ("job",),
    "read_only": ("switch_mode",),
    "planning": ("plan_write", "ask_user"),
    "plan": ("task_update", "plan_write"),
}
"""The tools that go with the small prompt, by when they are of use."""
_UNKNOWN: Final = ToolTraits()
_NAME_BY_ALIAS: Final = {
    alias: name for name, traits in BUILT_IN_TRAITS.items() for alias in traits.aliases
}


def traits_of(tool_name: str) -> ToolTraits:
    return BUILT_IN_TRAITS.get(tool_name, _UNKNOWN)


def canonical_tool_name(written: str) -> str:
    """Returns our name for a tool that a user's file names. An MCP tool's keeps its case."""
    if written.startswith(MCP_PREFIX):
        return written
    return _NAME_BY_ALIAS.get(written.lower(), written.lower())

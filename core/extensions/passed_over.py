"""What other agents follow in the user's files and Pilothouse does not, for the inventory."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.front_matter import split_front_matter

_WORKBENCH_COMMANDS: Final = """
    agent agents background board btw budget check clear commit compact confirm context copy cost
    detach diff discard exit export fork goal help history implement land login mcp mode model new
    overview palette permissions plan pr quit redo reload rename replan report resume retry review
    rewind search status stop theme undo verify waive workflow worktree
"""
TAKEN_NAMES: Final = frozenset(_WORKBENCH_COMMANDS.split())
"""The engine may not import the workbench, so a test holds this to its slash commands."""

TOOLS_FIELD: Final = "`tools` field"
"""What the inventory calls an agent's list of tools, if we lack some of them."""
HOOKS_ADVICE: Final = "Hooks in front matter do not run here. Move them to your settings."
_GRANTS_NOTHING: Final = "A file cannot widen permissions. Use /permissions."
_IN_THE_SESSION: Final = "It runs in the session itself. For a sub-agent, write an agent's file."
_SKILL_FIELDS: Final = {
    "hooks": HOOKS_ADVICE,
    "allowed-tools": _GRANTS_NOTHING,
    "disallowed-tools": "It takes no tool away. Add a deny rule with /permissions.",
    "model": "The session's model is used. /model changes that.",
    "effort": "The session's thinking level is used.",
    "context": _IN_THE_SESSION,
    "agent": _IN_THE_SESSION,
    "paths": "It is on offer whichever files are touched.",
}
_AGENT_FIELDS: Final = {
    "hooks": HOOKS_ADVICE,
    "allowed-tools": "An agent's tools are listed under `tools`. Rename the field.",
    "model": "It names no provider, so the usual model is used. Write it as PROVIDER/MODEL.",
    "effort": "Write `thinking` instead.",
    "permissionMode": "The session's approval level holds. To keep it from writing, list `tools`.",
    "mcpServers": "Only the session's servers are started. Add these to your settings.",
    "mcp-servers": "Only the session's servers are started. Add these to your settings.",
    "skills": "They are not loaded in advance. Tell it in its text to load them.",
    "memory": "An agent keeps nothing between sessions.",
    "isolation": "The model chooses where each agent works.",
    "handoffs": "Say in its text what should come next.",
}
_AS_IF_UNSET: Final = ("", "inherit", "default", "[]", "{}")


def fields_not_followed(noun: str, path: Path, text: str) -> Iterator[tuple[str, str]]:
    """Yields each such field of a skill, a command or an agent, with the reason."""
    try:
        written, _ = split_front_matter(text, path)
    except UserError:
        return  # The file has changed since it was loaded.
    reasons: Mapping[str, str] = _AGENT_FIELDS if noun == "agent" else _SKILL_FIELDS
    for field, reason in reasons.items():
        value = written.get(field.lower().replace("-", "_"), "").strip().strip("\"'")
        is_followed = noun == "agent" and field == "model" and "/" in value
        if value not in _AS_IF_UNSET and not is_followed:
            yield field, reason

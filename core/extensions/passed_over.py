"""The fields of skills, commands and agents that other agents follow and Pilothouse does not."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.front_matter import split_front_matter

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

"""Puts Claude Code's deny and ask rules in our terms, so that they mean what they mean there.

- A rule on commands, files, hosts or MCP tools becomes our rule of that kind, and so holds for
  every tool that could do the same.
- Any other, such as `Grep` or `Agent(Explore)`, is about one tool alone. It is kept as written, in
  a rule of the kind `tool`, which `loop/claude/matching.py` holds against each call.
- Allow rules are never used. These can only restrict, so a project's need no trust.
"""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.inventory import Inventory
from pilothouse.core.protocol.tool_traits import MCP_PREFIX
from pilothouse.core.settings.claude_places import claude_settings_files, managed_settings_files
from pilothouse.core.settings.foreign import read_json_object

_KINDS: Final = {
    "Bash": "bash",
    "Read": "read",
    "Edit": "edit",
    "WebFetch": "web_fetch",
    "WebSearch": "web_search",
}
_TOOLS_WITH_PATHS: Final = ("Read", "Edit", "Write", "MultiEdit", "NotebookEdit", "Grep", "Glob")
_OTHER_TOOLS: Final = (
    *("Agent", "Task", "Skill", "AskUserQuestion"),
    *("TaskOutput", "BashOutput", "TaskStop", "KillShell", "KillBash"),
)
CLAUDE_TOOLS: Final = (*_KINDS, *_TOOLS_WITH_PATHS, *_OTHER_TOOLS)
"""Those of Claude Code's tools that a call of ours can stand for."""
_NAME_BY_LOWER_CASE: Final = {name.lower(): name for name in CLAUDE_TOOLS}
_NO_SUCH_TOOL: Final = "Pilothouse has no such tool, so there is nothing to restrict."
_BASH_PARAMETERS: Final = ("run_in_background", "dangerouslyDisableSandbox")


def claude_restrictions(
    environ: Mapping[str, str], root: Path, cwd: Path, inventory: Inventory, problems: list[str]
) -> list[dict[str, Any]]:
    """Returns a layer of settings for each file. One that cannot be read is named in `problems`."""
    layers = []
    managed = managed_settings_files(environ)
    for path, is_users in claude_settings_files(environ, root).items():
        try:
            permissions = read_json_object(path).get("permissions")
        except UserError as error:
            problems.append(f"Claude Code's deny rules are not in force, nor its hooks. {error}")
            inventory.not_used("settings file", path.name, path, "broken", str(error))
            continue
        if not isinstance(permissions, dict):
            if permissions:
                reason = 'It must be a table, such as {"deny": ["Bash(git push *)"]}. Fix it.'
                inventory.not_used("setting", "permissions", path, "broken", reason)
            continue
        if permissions.get("allow"):
            reason = "Another program's file cannot widen permissions. Use /permissions."
            inventory.not_used("setting", "permissions.allow", path, "unsupported", reason)
        anchor = _escaped(path.parent) if is_users and path not in managed else "."
        layer: dict[str, list[str]] = {"deny": [], "ask": []}
        for effect in ("deny", "ask"):
            written = permissions.get(effect) or []
            for text in map(str, written if isinstance(written, list) else [written]):
                name = f"{effect} {text}"
                try:
                    layer[effect] += our_rules(text, anchor, _folder_from(root, cwd), effect)
                except ValueError as error:
                    inventory.not_used("permission rule", name, path, "unsupported", str(error))
                else:
                    inventory.used("permission rule", name, path)
        layers.append(layer)
    return layers


def our_rules(text: str, anchor: str = ".", folder: str = ".", effect: str = "deny") -> list[str]:
    """Raises `ValueError`, with the reason. `anchor` and `folder` are for `path_patterns`."""
    parts = split_rule(text)
    if parts is None:
        raise ValueError("It is no rule. Write one such as Bash(git push *).")
    tool, specifier = parts
    as_written = f"tool({tool}({specifier}))" if specifier else f"tool({tool})"
    if tool.startswith(MCP_PREFIX) and re.fullmatch(r"[\w*-]+", tool) and not specifier:
        return [tool]
    names_no_tool = not any(fnmatchcase(name, tool) for name in _NAME_BY_LOWER_CASE.values())
    if names_no_tool and re.match("[A-Z]", tool):
        raise ValueError(_NO_SUCH_TOOL)
    if "*" in tool or tool.startswith(MCP_PREFIX) or tool in _OTHER_TOOLS:
        return [as_written]
    if tool not in _NAME_BY_LOWER_CASE.values():
        raise ValueError(_NO_SUCH_TOOL)
    if not specifier:
        return [_KINDS.get(tool, as_written)]
    if tool in _TOOLS_WITH_PATHS:
        patterns = path_patterns(specifier, anchor, folder)
        return [rule for pattern in patterns for rule in _path_rules(tool, pattern, effect)]
    if tool == "Bash" and specifier.partition(":")[0].strip() in _BASH_PARAMETERS:
        return [as_written]
    return [f"{_KINDS[tool]}({specifier.rstrip('.') if tool == 'WebFetch' else specifier})"]


def split_rule(text: str) -> tuple[str, str] | None:
    """Returns a rule's tool and what is in its brackets, which is empty if it matches all."""
    found = re.fullmatch(r"([\w*.-]+) ?(?:\((.*)\))?", text.strip(), re.DOTALL)
    if found is None:
        return None
    specifier = (found[2] or "").strip()
    return _NAME_BY_LOWER_CASE.get(found[1].lower(), found[1]), re.sub(r"^\*$", "", specifier)


def path_patterns(written: str, anchor: str = ".", folder: str = ".") -> list[str]:
    """Returns our patterns for one of Claude Code's, which are as in `.gitignore`.

    `anchor` is where one slash in front leads. `folder` is the working folder, from the root.
    """
    if written.startswith("!"):
        raise ValueError("A rule cannot make an exception to another. Narrow that one instead.")
    if written.startswith(("//", "~/")):
        return [written]
    if written.startswith("/"):
        return [anchor + written]
    if written.startswith("**/"):
        return [f"./{written}"]
    if "/" not in re.sub(r"/(\*\*)?$", "", written):
        return [f"./**/{written}"]
    # A project's file was written with its root in mind, wherever the session starts.
    return [f"{start}/{written.removeprefix('./')}" for start in dict.fromkeys((".", folder))]


def _path_rules(tool: str, pattern: str, effect: str) -> list[str]:
    if tool == "Read" and effect == "deny":
        return [f"read({pattern})", f"tool(Write({pattern}))"]  # Nor may such a file be made.
    if tool == "Read":
        return [f"read({pattern})"]
    if tool in ("Edit", "Write", "MultiEdit"):
        return [f"edit({pattern})"]
    return [f"tool({tool}({pattern}))"]


def _folder_from(root: Path, cwd: Path) -> str:
    is_below = cwd != root and cwd.is_relative_to(root)
    return f"./{_escaped(cwd.relative_to(root))}" if is_below else "."


def _escaped(path: Path) -> str:
    text = re.sub(r"([*?\[\]{}\\])", r"\\\1", str(path))
    return f"/{text}" if path.is_absolute() else text

"""Turns the lists of `--allowedTools` and `--disallowedTools` into our rules.

A rule about a tool that we lack is passed over, since there is nothing to allow or forbid. Any
other that cannot be kept is an error, because a script counts on its limits.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from wcmatch import glob

from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.claude.rules import our_rules, split_rule
from pilothouse.core.system.repository import find_root
from pilothouse.tui.cli.claude_words import split_rules

_EDITING_TOOLS: Final = ("Write", "MultiEdit")


def allow_rules(lists: Sequence[str], cwd: Path, added_folders: Sequence[str]) -> list[str]:
    folder = _folder_from_root(cwd)
    rules = []
    for text in _checked_rules(lists, "--allowedTools"):
        if split_rule(text) in [(tool, "") for tool in _EDITING_TOOLS]:
            rules.append("edit")
            continue
        for rule in _translated(text, ".", "allow"):
            kind, _, pattern = rule.partition("(")
            if "/" in text and "(**/" not in text:
                # To forbid, `src/**` is read as any such folder. To allow, it is only this one.
                pattern = re.sub(r"^\./\*\*/", "./", pattern)
            if kind in ("read", "edit") and pattern.startswith("./"):
                rules.append(f"{kind}({folder}{pattern.removeprefix('.')}")
            elif kind != "tool":  # Such a tool, as `Grep`, never asks.
                rules.append(rule)
    if "edit" in rules:
        # Claude Code's `Edit` covers the added folders, and our `edit` only the root.
        rules += [f"edit({glob.escape(added)}/**)" for added in added_folders]
    return list(dict.fromkeys(rules))


def deny_rules(lists: Sequence[str], cwd: Path) -> list[str]:
    folder = _folder_from_root(cwd)
    texts = _checked_rules(lists, "--disallowedTools")
    return [rule for text in texts for rule in _translated(text, folder, "deny")]


def rules_on_missing_tools(lists: Sequence[str]) -> list[str]:
    """Returns the deny rules that are passed over. One may be a slip, such as `Bsah(rm *)`."""
    texts = _checked_rules(lists, "--disallowedTools")
    return [text for text in texts if not _translated(text, ".", "deny")]


def _checked_rules(lists: Sequence[str], flag: str) -> list[str]:
    texts = [text for listed in lists for text in split_rules(listed)]
    for text in texts:
        parts = split_rule(text)
        if parts is None or (parts[1].startswith("!") and parts[0] != "Bash"):
            raise UserError(f"{flag} cannot take {text!r}. Write a rule like Bash(git diff:*).")
    return texts


def _translated(text: str, folder: str, effect: str) -> list[str]:
    try:
        return our_rules(text, folder=folder, effect=effect)
    except ValueError:
        return []  # Its form has been checked, so it is about a tool that we lack.


def _folder_from_root(cwd: Path) -> str:
    """Claude Code's paths start at the working folder, and ours at the root."""
    folder = cwd.resolve()
    root = find_root(folder)
    return "." if folder == root else f"./{glob.escape(str(folder.relative_to(root)))}"

"""Reads, from the front matter of Claude Code's, Copilot's or Cursor's rule, when it applies."""

from collections.abc import Mapping
from typing import Final, Literal

from pilothouse.core.base.text import one_line
from pilothouse.core.extensions.path_patterns import EVERY_FILE, read_patterns
from pilothouse.core.settings.front_matter import parse_value

When = Literal["always", "paths", "described", "manual"]
"""Always; once a matching file is touched; when the model asks for it; when the user names it."""

_PATHS_FIELD: Final = {"claude": "paths", "copilot": "applyto", "cursor": "globs"}
_LONGEST_DESCRIPTION: Final = 1024


def read_rule(kind: str, fields: Mapping[str, str]) -> tuple[When, tuple[str, ...], str]:
    """Returns when the rule applies, the patterns that it waits for, and its description."""
    patterns = read_patterns(fields.get(_PATHS_FIELD[kind], ""))
    description = str(parse_value(fields.get("description", "")))
    description = one_line(description, _LONGEST_DESCRIPTION)
    always_apply = read_patterns(fields.get("alwaysapply", "").lower()) == ("true",)
    when = _when(kind, patterns, description, always_apply=always_apply)
    return when, patterns if when == "paths" else (), description


def _when(kind: str, patterns: tuple[str, ...], description: str, *, always_apply: bool) -> When:
    if kind == "cursor" and always_apply:
        return "always"
    if patterns:
        has_exceptions = any(pattern.startswith("!") for pattern in patterns)
        # Even with `**`, Cursor waits for a file. The others send such a rule from the start.
        is_for_all = kind != "cursor" and not has_exceptions and EVERY_FILE.intersection(patterns)
        return "always" if is_for_all else "paths"
    if kind == "claude":
        return "always"
    return "described" if description else "manual"

"""One of Claude Code's command hooks, and all those of a session."""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Final, Literal

from pilothouse.core.base.text import one_line
from pilothouse.core.settings.plugins.plugin import Plugin

ToolEvent = Literal["PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure"]
HookEvent = Literal[
    ToolEvent,
    "SessionStart",
    "SessionEnd",
    "UserPromptSubmit",
    "Stop",
    "SubagentStart",
    "SubagentStop",
    "PreCompact",
    "PostCompact",
    "Notification",
]
_LONGEST_LABEL: Final = 80


@dataclass(frozen=True)
class ClaudeHook:
    """A command, and when it runs."""

    event: HookEvent
    command: str
    timeout: float
    matcher: str = ""
    condition: str = ""
    """Its `if`: a permission rule that the call must match."""
    args: tuple[str, ...] | None = None
    """If given, `command` is a program, and no shell reads either."""
    is_async: bool = False
    plugin: Plugin | None = None
    scripts: tuple[str, ...] = ()
    """The project's files that it runs, from the root."""
    source: str = field(default="", compare=False, repr=False)
    """The file that defines it."""

    @property
    def name(self) -> str:
        return hook_name(self.event, self.matcher, self.command_line)

    @property
    def command_line(self) -> str:
        return self.command if self.args is None else shlex.join([self.command, *self.args])

    @property
    def label(self) -> str:
        return f"{self.event} hook `{one_line(self.command_line, _LONGEST_LABEL)}`"

    def matches(self, names: Iterable[str]) -> bool:
        """Plain names, joined by `|` or `,`, match exactly. Anything else is a regex."""
        if self.matcher in ("", "*"):
            return True
        if listed := plain_names(self.matcher):
            return any(name in listed for name in names)
        return any(re.search(self.matcher, name) for name in names)


@dataclass(frozen=True)
class HookSet:
    """The hooks that a session runs."""

    hooks: tuple[ClaudeHook, ...] = ()
    script_digests: Mapping[str, str] = field(default_factory=dict)
    """What the project's scripts held when the hooks were read, by their paths from the root."""


def hook_name(event: object, matcher: object, command: object) -> str:
    """Returns what the inventory calls a hook, even one that cannot be read."""
    when = f"{event}({matcher})" if matcher else str(event)
    return f"{when}: {one_line(str(command))}"


def plain_names(matcher: str) -> list[str]:
    """Returns the names that a matcher lists, or none if it is a regex."""
    if not re.fullmatch(r"[\w\s,|-]+", matcher):
        return []
    return [name.strip() for name in re.split("[,|]", matcher)]

"""The small prompt: a short system prompt and few tools, for a window of about 8,000 tokens.

- It is used only by the user's choice: a setting, or an answer that holds for one model while its
  server keeps the same window.
- Tools for jobs, modes and plans are described only while they are of use. That costs the
  server's cache once, which matters less here than the room does.
- Sub-agents, skills, the web and MCP servers are not described. A tool that is not described still
  works, under the same rules, if the model calls it.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.protocol.tool_traits import SMALL_TOOL_SET, Occasion
from pilothouse.core.session.state import State

MOST_INSTRUCTION_CHARACTERS: Final = 3500


@dataclass
class StandingPrompt:
    """The part of the system prompt that is known before the first turn, in both its sizes."""

    full: str
    small: str
    left_out: list[Path]
    """The instruction files that the small one only names."""
    roles: tuple[str, str] = ("", "")
    """What the full one and the small one start with."""
    is_small: bool = False

    @property
    def text(self) -> str:
        return self.small if self.is_small else self.full


def small_tool_set(state: State) -> frozenset[str]:
    """Returns the names of the built-in tools that are of use just now."""
    plan_state = state.plan_state
    applies: dict[Occasion, bool] = {
        "always": True,
        "jobs": state.jobs_started > 0,
        "read_only": state.mode != "agent",
        "planning": state.mode == "plan" or plan_state.draft is not None,
        "plan": bool(plan_state.active),
    }
    return frozenset(
        name for occasion, names in SMALL_TOOL_SET.items() if applies[occasion] for name in names
    )

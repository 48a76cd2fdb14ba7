"""What one model takes, and what follows from that for a request."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final, Literal, Protocol, runtime_checkable

from pilothouse.core.providers.endpoint import THINKING_LEVELS

ThinkingKind = Literal["unknown", "none", "switch", "budget", "effort"]
"""How a model is told to think: not at all, on or off, by a number of tokens, or by a word."""

DEFAULT_LEVEL: Final = "medium"
BRIEF_LEVEL: Final = "low"
DEFAULT_COMPACT_AT: Final = 400_000
"""Beyond this, each step is slow and dear, and models recall less of what they were given."""
_SHARE_OF_THRESHOLD: Final = 0.95
"""A request's size is partly estimated, so compaction keeps clear of a threshold."""


@dataclass(frozen=True)
class ModelProfile:
    """What one model takes. None means that nothing is known, and so no limit is applied."""

    thinking: ThinkingKind = "unknown"
    levels: tuple[str, ...] = ()
    """The thinking levels that it has, lowest first. `off` is one only if thinking can stop."""
    off_type: Literal["disabled", "between_tools"] = "disabled"
    """The `thinking.type` that turns it off in the Messages format."""
    takes_effort_alone: bool = False
    """It wants no `thinking` switch beside its effort, though its maker's older models do."""

    window: int | None = None
    max_input: int | None = None
    """The most tokens in a request, if part of the window is set aside for the reply."""
    max_output: int | None = None
    """The most tokens in a reply, with its thinking."""
    names_cap: bool = True
    """Whether a request gives that cap. OpenAI allows it unasked, and charges a cap that is given
    to the rate limit."""
    cap_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """What that cap is called in the Chat Completions format."""
    compact_at: int | None = None
    """The user's choice of the size at which to compact."""

    prices: Mapping[str, float] = field(default_factory=dict)
    """US dollars for a million tokens, by the setting's name, such as `input_price`."""
    dearer_above: int | None = None
    """A request of more tokens than this is charged at a higher price."""

    max_tools: int | None = None
    accepts_images: bool = True
    max_images: int | None = None
    """The most images in one request."""
    max_image_bytes: int | None = None
    """The largest image, measured in base64."""
    max_request_bytes: int | None = None

    def level_for(self, wanted: str | None) -> str | None:
        """Returns the level to send when the user asks for `wanted`. None leaves it unsaid."""
        if self.thinking == "unknown":
            return wanted
        if not self.levels:
            return None
        wanted = wanted or DEFAULT_LEVEL
        if wanted in self.levels:
            return wanted
        # Somebody who asks for any thinking gets some.
        candidates = [level for level in self.levels if level != "off"]
        # Of two that are as near, the one towards `high` is neither feeble nor the dearest.
        return min(
            candidates,
            key=lambda level: (_distance(level, wanted), _distance(level, "high")),
            default=None,
        )

    def brief_level(self, level: str | None) -> str | None:
        """Returns `level`, or the nearest to `low` if that is less."""
        brief = self.level_for(BRIEF_LEVEL) if self.levels else None
        return min(level, brief, key=THINKING_LEVELS.index) if level and brief else level

    @property
    def default_compact_at(self) -> int:
        """The tokens at which a history is compacted, however much room the window has left."""
        thresholds = filter(None, (self.dearer_above, self.max_input))
        clear_of_thresholds = [int(tokens * _SHARE_OF_THRESHOLD) for tokens in thresholds]
        return min([DEFAULT_COMPACT_AT, *clear_of_thresholds])


@runtime_checkable
class Profiled(Protocol):
    """A model that has a profile. One that a program brings itself need not."""

    @property
    def max_tools(self) -> int | None:
        """The most that a request may have, by the profile or by the server's refusals."""

    @property
    def thinking_level(self) -> str | None:
        """The level that requests ask for, or None if they leave it to the server."""

    async def load_profile(self) -> ModelProfile:
        """Returns the profile from all sources. Only the first call may take time."""


def _distance(level: str, other: str) -> int:
    return abs(THINKING_LEVELS.index(level) - THINKING_LEVELS.index(other))

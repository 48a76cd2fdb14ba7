"""How full the model's context window is: the provider's last count, and an estimate for the rest.

There are two units. Estimated tokens come from the length of a text, and are what `History` and
`preamble` hold. Real tokens are the provider's, and are what `window`, `limit` and `used` are in.
`scale` is the ratio between them, learnt from the provider's count of the last request.
"""

from dataclasses import dataclass
from typing import Final

from pilothouse.core.messages.tokens import BYTES_PER_TOKEN, text_tokens
from pilothouse.core.messages.types import Assistant, ToolResult, User
from pilothouse.core.session.history import History, HistoryItem, TokenCount
from pilothouse.core.system.shell import MAX_OUTPUT_BYTES

ASSUMED_WINDOW: Final = 128_000
MIN_ROOM: Final = 500

_MAX_REPLY_RESERVE: Final = 32_000
_MIN_REPLY_TOKENS: Final = 256
_BATCH_SHARE: Final = 0.24
"""The share of the room that the results of one batch of calls may take."""
_CALL_SHARE: Final = 0.1
"""The share of the room that the result of one call may take."""
_WHOLE_SHARE: Final = 0.6
"""The share of the room for results that should not be cut, such as skills."""
_MIN_CALL_BYTES: Final = 6000
_MIN_CREDIBLE_SCALE: Final = 0.3
"""A count below this share of the estimate is from a server that truncates, or does not count."""
_MAX_SCALE: Final = 3.0
_LABELS: Final = {User: "Your messages", Assistant: "Replies", ToolResult: "Tool output"}


@dataclass
class ContextMeter:
    """Measures a history against one model's window, and shares out the room that is left."""

    preamble: int
    """The estimate for the system prompt and the tools."""
    window: int = ASSUMED_WINDOW
    compact_at: int | None = None
    """A size to stay under even if the window has room for more."""

    @property
    def limit(self) -> int:
        """The most that a request may hold."""
        return self.early_limit or self._window_less_reply

    @property
    def early_limit(self) -> int | None:
        """The limit, if it is `compact_at` that sets it and not the window."""
        if self.compact_at is None:
            return None
        # Without room for messages, every step would compact.
        limit = max(self.compact_at, 2 * self.preamble)
        return limit if limit < self._window_less_reply else None

    @property
    def _window_less_reply(self) -> int:
        return self.window - min(self.window // 5, _MAX_REPLY_RESERVE)

    def scale(self, history: History) -> float:
        """Returns the real tokens for each estimated one, in this session with this model."""
        count = history.provider_count
        if count is None:
            return 1.0
        ratio = count.tokens / (self.preamble + count.estimate)
        return min(_MAX_SCALE, ratio) if ratio >= _MIN_CREDIBLE_SCALE else 1.0

    def room(self, history: History) -> int:
        """Returns what the limit leaves for messages, in estimated tokens."""
        estimated_limit = int(self.limit / self._cautious_scale(history))
        return max(MIN_ROOM, estimated_limit - self.preamble)

    def used(self, history: History) -> int:
        """Returns the real tokens that a request would hold now."""
        count = history.provider_count
        if count and count.is_current and self._is_credible(count):
            added_since_count = history.estimated_tokens - count.estimate
            return count.tokens + int(added_since_count * self._cautious_scale(history))
        return int((self.preamble + history.estimated_tokens) * self.scale(history))

    def batch_bytes(self, history: History) -> int:
        """Returns how much output the calls of one batch may give the model in all."""
        return int(self.room(history) * _BATCH_SHARE * BYTES_PER_TOKEN)

    def whole_bytes(self, history: History) -> int:
        """Returns how much one batch may give the model of results that should not be cut."""
        return int(self.room(history) * _WHOLE_SHARE * BYTES_PER_TOKEN)

    def call_bytes(self, history: History) -> int:
        """Returns how much output one call may give the model."""
        share = int(self.room(history) * _CALL_SHARE * BYTES_PER_TOKEN)
        return min(MAX_OUTPUT_BYTES, self.batch_bytes(history), max(_MIN_CALL_BYTES, share))

    def parts(self, history: History, system: str) -> dict[str, int]:
        """Returns the tokens of each kind of content, scaled so that they add up to `used`."""
        system_tokens = text_tokens(system)
        estimates = {
            "Instructions": system_tokens,
            "Tool descriptions": self.preamble - system_tokens,
        }
        for item in history.items:
            label = _label_of(item)
            estimates[label] = estimates.get(label, 0) + item.tokens
        scale = self.used(history) / sum(estimates.values())
        return {label: round(tokens * scale) for label, tokens in estimates.items()}

    def reply_room(self, history: History) -> int:
        """Returns the most tokens to ask for in the reply."""
        free = self.window - self.used(history)
        # The margin covers an estimate that is a little low.
        return max(_MIN_REPLY_TOKENS, free * 3 // 4)

    def _cautious_scale(self, history: History) -> float:
        # A low count is not leaned on: what comes next may be denser.
        return max(1, self.scale(history))

    def _is_credible(self, count: TokenCount) -> bool:
        return count.tokens >= _MIN_CREDIBLE_SCALE * (self.preamble + count.estimate)


def _label_of(item: HistoryItem) -> str:
    message = item.message
    if isinstance(message, User) and message.text.startswith("<pilothouse>"):
        # The summary is the one item that stands for no entry of the log.
        return "Notes from Pilothouse" if item.entry_id else "Summary"
    return _LABELS[type(message)]

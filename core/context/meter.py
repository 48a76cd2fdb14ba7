"""How full the model's context window is: the provider's last count, and a guess for the rest."""

from dataclasses import dataclass
from typing import Final

from pilothouse.core.messages.tokens import BYTES_PER_TOKEN, text_tokens
from pilothouse.core.messages.types import Assistant, ToolResult, User
from pilothouse.core.session.history import History
from pilothouse.core.system.shell import LARGEST_OUTPUT

ASSUMED_WINDOW: Final = 128_000
LARGEST_RESERVE: Final = 32_000
SMALLEST_ROOM: Final = 500
BATCH_SHARE: Final = 0.24
CALL_SHARE: Final = 0.1
_CREDIBLE: Final = 0.3
"""A count below this share of the guess is from a server that truncates, or does not count."""
_KINDS: Final = {User: "Your messages", Assistant: "Replies", ToolResult: "Tool output"}


@dataclass
class ContextMeter:
    preamble: int
    """The guess for the system prompt and the tools."""
    window: int = ASSUMED_WINDOW

    @property
    def limit(self) -> int:
        """The most that a request may hold. The rest is kept for the reply."""
        return self.window - min(self.window // 5, LARGEST_RESERVE)

    def scale(self, history: History) -> float:
        """Real tokens for each that is guessed, in this session with this model."""
        if (count := history.count) is None:
            return 1.0
        ratio = count.tokens / (self.preamble + count.estimate)
        return min(3.0, ratio) if ratio >= _CREDIBLE else 1.0

    def room(self, history: History) -> int:
        """What the limit leaves for messages, in guessed tokens."""
        # A low count is not leaned on: what comes next may be denser.
        return max(SMALLEST_ROOM, int(self.limit / max(1, self.scale(history))) - self.preamble)

    def used(self, history: History) -> int:
        count, scale = history.count, self.scale(history)
        if count and count.holds and count.tokens >= _CREDIBLE * (self.preamble + count.estimate):
            return count.tokens + int((history.estimate - count.estimate) * max(1, scale))
        return int((self.preamble + history.estimate) * scale)

    def batch_bytes(self, history: History) -> int:
        return int(self.room(history) * BATCH_SHARE * BYTES_PER_TOKEN)

    def call_bytes(self, history: History) -> int:
        usual = int(self.room(history) * CALL_SHARE * BYTES_PER_TOKEN)
        return min(LARGEST_OUTPUT, self.batch_bytes(history), max(6000, usual))

    def parts(self, history: History, system: str) -> dict[str, int]:
        """What fills the context, scaled so that it adds up to what the provider counted."""
        instructions = text_tokens(system)
        sizes = {"Instructions": instructions, "Tool descriptions": self.preamble - instructions}
        for item in history.items:
            kind = _KINDS[type(item.message)]
            if item.message.text.startswith("<pilothouse>") and isinstance(item.message, User):
                kind = "Notes from Pilothouse" if item.entry else "Summary"
            sizes[kind] = sizes.get(kind, 0) + item.tokens
        scale = self.used(history) / sum(sizes.values())
        return {kind: round(tokens * scale) for kind, tokens in sizes.items()}

    def reply_room(self, history: History) -> int:
        # The margin covers an estimate that is a little low.
        return max(256, (self.window - self.used(history)) * 3 // 4)

"""How full the model's context window is."""

from dataclasses import dataclass
from typing import Final

from pilothouse.core.context.tokens import text_tokens
from pilothouse.core.providers.model import Assistant, ToolResult, User
from pilothouse.core.session.history import History

_KINDS: Final = {User: "Your messages", Assistant: "Replies", ToolResult: "Tool output"}
ASSUMED_WINDOW: Final = 128_000
LARGEST_RESERVE: Final = 32_000


@dataclass
class Meter:
    preamble: int
    """Tokens in the system prompt and the tools."""
    window: int = ASSUMED_WINDOW

    @property
    def limit(self) -> int:
        """The most that a request may hold. The rest is kept for the reply."""
        return self.window - min(self.window // 5, LARGEST_RESERVE)

    @property
    def room(self) -> int:
        """What the limit leaves for messages."""
        return self.limit - self.preamble

    def used(self, history: History) -> int:
        correction = self.preamble if history.correction is None else history.correction
        return history.estimate + correction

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

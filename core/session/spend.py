"""What a session has used so far."""

from dataclasses import dataclass, field

from pilothouse.core.protocol.replies import Spent, Usage


@dataclass
class Spend:
    """A running total of tokens, and of what they cost."""

    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = 0.0
    """None once any part of it has no known price."""

    def add(self, entry: Spent) -> None:
        self.usage += entry.usage
        if self.cost_usd is None or entry.cost_usd is None:
            self.cost_usd = None
        else:
            self.cost_usd += entry.cost_usd

"""What a session has used so far."""

from dataclasses import dataclass, field

from pilothouse.core.protocol.replies import Spent, Usage


@dataclass
class Spend:
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = 0.0
    """None once any part of it has no known price."""

    def add(self, entry: Spent) -> None:
        self.usage += entry.usage
        known = self.cost_usd is not None and entry.cost_usd is not None
        self.cost_usd = (self.cost_usd or 0.0) + (entry.cost_usd or 0.0) if known else None

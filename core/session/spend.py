"""What a session has used so far."""

from dataclasses import dataclass, field

from pilothouse.core.protocol.agents import AgentSpent
from pilothouse.core.protocol.entries import AssistantMessage
from pilothouse.core.protocol.replies import Spent, Usage, calls_of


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


def as_spent_by(agent: str, entry: Spent) -> AgentSpent:
    """Returns only what an entry counts towards the usage and the budget."""
    spent = AgentSpent(agent=agent, usage=entry.usage, cost_usd=entry.cost_usd)
    if isinstance(entry, AssistantMessage):
        return spent.model_copy(update={"steps": 1, "calls": len(calls_of(entry.parts))})
    if isinstance(entry, AgentSpent):
        return spent.model_copy(update={"steps": entry.steps, "calls": entry.calls})
    return spent

"""Splits what a session has spent by what it went on."""

from typing import Final

from pilothouse.core.protocol.agents import COMMIT_SPENDER, SIDE_QUESTION_SPENDER, AgentSpent
from pilothouse.core.protocol.entries import AssistantMessage
from pilothouse.core.protocol.replies import Spent, Usage
from pilothouse.core.session.spend import Spend

_OTHER_SPENDERS: Final = {
    SIDE_QUESTION_SPENDER: "Side questions",
    COMMIT_SPENDER: "Commit messages",
    "web search": "Web searches",
    "rewound": "Rewound turns",
}


class SpendByPurpose:
    """The parts of a session's spend, which add up to the whole."""

    def __init__(self) -> None:
        self.parts: dict[str, Spend] = {}
        """By the name of the main agent's model, or of another purpose."""

    def add(self, entry: Spent) -> None:
        if entry.usage != Usage() or entry.cost_usd:
            self.parts.setdefault(_purpose_of(entry), Spend()).add(entry)


def _purpose_of(entry: Spent) -> str:
    if isinstance(entry, AssistantMessage):
        return entry.model
    if isinstance(entry, AgentSpent):
        return _OTHER_SPENDERS.get(entry.agent, "Sub-agents")
    return "Summaries"

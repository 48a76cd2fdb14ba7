"""What a session's log keeps of its sub-agents. Each has a log of its own for the rest."""

from typing import Literal

from pilothouse.core.protocol.base import Entry, Status
from pilothouse.core.protocol.replies import Spent


class AgentStarted(Entry):
    type: Literal["agent_started"] = "agent_started"
    agent: str
    purpose: str


class AgentSpent(Spent):
    type: Literal["agent_spent"] = "agent_spent"
    agent: str


class AgentFinished(Entry):
    type: Literal["agent_finished"] = "agent_finished"
    agent: str
    status: Status
    reason: str = ""


AgentEntry = AgentStarted | AgentSpent | AgentFinished

"""What has happened since the person last spoke, which tells an answer from an early stop."""

import re
from dataclasses import dataclass, field

from pilothouse.core.protocol.entries import (
    AssistantMessage,
    LogEntry,
    ToolStarted,
    TurnStarted,
    UserMessage,
)
from pilothouse.core.protocol.plans import Decided, PlanApproved, TaskMoved


@dataclass
class Conversation:
    message: UserMessage | None = None
    """The person's last word in this turn, unless a plan's approval was."""
    tools_since: set[str] = field(default_factory=set)
    task_moved_since: bool = False
    takes_recommendations: bool = False
    _just_approved: bool = False

    @property
    def was_asked(self) -> bool:
        text = re.sub(r"`[^`]*`|\w+://\S+", "", self.message.text) if self.message else ""
        return bool(re.search(r"\?(?![\w.])|[？؟¿՞]", text))

    def apply(self, entry: LogEntry) -> None:
        match entry:
            case TurnStarted() | PlanApproved():
                self.message, self._just_approved = None, isinstance(entry, PlanApproved)
            case UserMessage():
                self.message = None if self._just_approved else entry
                self.tools_since, self.task_moved_since = set(), False
                self.takes_recommendations = False
            case AssistantMessage():
                self._just_approved = False
            case ToolStarted():
                self.tools_since.add(entry.name)
            case TaskMoved() if entry.state != "pending":
                self.task_moved_since = True
            case Decided() if entry.for_the_rest:
                self.takes_recommendations = True

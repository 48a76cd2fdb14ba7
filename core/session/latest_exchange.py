"""What has happened since the person's last message, as a fold over a session's entries.

The loop reads it to tell a model that has answered a question from one that has stopped early.
"""

import re
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.protocol.entries import (
    AssistantMessage,
    LogEntry,
    ToolStarted,
    TurnStarted,
    UserMessage,
)
from pilothouse.core.protocol.plans import Decided, PlanApproved, TaskMoved

_CODE_OR_URL: Final = re.compile(r"`[^`]*`|\w+://\S+")
# Not the `?` of `a?.b` or `file?.txt`. The others are Chinese, Arabic, Spanish and Armenian.
_QUESTION_MARK: Final = re.compile(r"\?(?![\w.])|[？؟¿՞]")


@dataclass
class LatestExchange:
    """The person's last message, and what the model has done since."""

    message: UserMessage | None = None
    """The person's last message in this turn, unless a plan was approved with it or since."""
    tools_since: set[str] = field(default_factory=set)
    """The names of the tools that have been called."""
    task_moved_since: bool = False
    takes_recommendations: bool = False
    """The person has left the model's further questions to its own recommendations."""
    _just_approved: bool = False
    """A plan was approved, and the model has not replied yet."""

    @property
    def is_question(self) -> bool:
        """Whether the person's message asks a question."""
        if self.message is None:
            return False
        prose = _CODE_OR_URL.sub("", self.message.text)
        return _QUESTION_MARK.search(prose) is not None

    def apply(self, entry: LogEntry) -> None:
        match entry:
            case TurnStarted():
                self.message = None
                self._just_approved = False
            case PlanApproved():
                self.message = None
                self._just_approved = True
            case UserMessage():
                self.message = None if self._just_approved else entry
                self.tools_since = set()
                self.task_moved_since = False
                self.takes_recommendations = False
            case AssistantMessage():
                self._just_approved = False
            case ToolStarted():
                self.tools_since.add(entry.name)
            case TaskMoved() if entry.state != "pending":
                self.task_moved_since = True
            case Decided() if entry.for_the_rest:
                self.takes_recommendations = True

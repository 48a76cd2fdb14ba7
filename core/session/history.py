"""The conversation as the model sees it.

Whatever the log holds, each call here is followed by exactly one result.
"""

from dataclasses import dataclass
from itertools import takewhile
from typing import Final

from pilothouse.core.context.tokens import message_tokens
from pilothouse.core.protocol.entries import (
    AssistantMessage,
    Compacted,
    LogEntry,
    ModelChanged,
    Note,
    ToolFinished,
    UserMessage,
)
from pilothouse.core.protocol.replies import ToolCall, calls_of
from pilothouse.core.providers.model import Assistant, Message, ToolResult, User

_LOST: Final = "This call was interrupted, and its result is lost."
_LOST_MESSAGE: Final = "[The first message is lost.]"


@dataclass(frozen=True)
class Item:
    entry: int
    message: Message
    tokens: int


class History:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self.unanswered: dict[str, ToolCall] = {}
        self._held: list[Note] = []
        """Notes made during a batch. Its results must come first."""
        self.estimate = 0
        """Tokens in `items`, guessed from their length."""
        self.correction: int | None = None
        """What the provider last counted for a whole request, less the estimate at that time."""

    @property
    def messages(self) -> list[Message]:
        return [item.message for item in self.items]

    def apply(self, entry: LogEntry) -> None:
        match entry:
            case Note() if self.unanswered:
                self._held.append(entry)
            case UserMessage() | Note():
                if isinstance(entry, UserMessage) and entry.replaces:
                    self._withdraw(entry.replaces)
                self._answer_lost_calls(entry.id)
                text = entry.text + getattr(entry, "attached", "")
                self._add(entry.id, User(text, getattr(entry, "images", ())))
            case AssistantMessage():
                self._answer_lost_calls(entry.id)
                if not self.items:
                    self._add(entry.id, User(_LOST_MESSAGE))
                self._add(entry.id, Assistant(entry.parts, entry.model))
                self.unanswered = {call.id: call for call in calls_of(entry.parts)}
                if (usage := entry.usage).input_tokens:
                    self.correction = usage.input_tokens + usage.output_tokens - self.estimate
            case ToolFinished() if entry.call_id in self.unanswered:
                self._answer_lost_calls(entry.id, before=entry.call_id)
                del self.unanswered[entry.call_id]
                result = ToolResult(entry.call_id, entry.name, entry.output, entry.ok, entry.images)
                self._add(entry.id, result)
                self._release_notes(entry.id)
            case Compacted():
                self._compact(entry)
            case ModelChanged():
                self.correction = None

    def _compact(self, entry: Compacted) -> None:
        self._answer_lost_calls(entry.id)
        first = entry.id + 1 if entry.keep_from is None else entry.keep_from
        kept = [item for item in self.items if item.entry >= first]
        while kept and isinstance(kept[0].message, ToolResult):
            del kept[0]
        self.items, self.estimate, self.correction = [], 0, None
        self._add(0, User(entry.summary))
        self.items += kept
        self.estimate += sum(item.tokens for item in kept)

    def _withdraw(self, entry: int) -> None:
        for item in self.items:
            if item.entry == entry and isinstance(item.message, User):
                self.estimate -= item.tokens
                self.items.remove(item)
                return

    def _answer_lost_calls(self, entry: int, before: str | None = None) -> None:
        for call in list(takewhile(lambda call: call.id != before, self.unanswered.values())):
            self._add(entry, ToolResult(call.id, call.name, _LOST, ok=False))
            del self.unanswered[call.id]
        self._release_notes(entry)

    def _release_notes(self, entry: int) -> None:
        while self._held and not self.unanswered:
            self._add(entry, User(self._held.pop(0).text))

    def _add(self, entry: int, message: Message) -> None:
        self.items.append(item := Item(entry, message, message_tokens(message)))
        self.estimate += item.tokens

"""The conversation as the model sees it.

Whatever the log holds, each call here is followed by exactly one result.
"""

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Final, NamedTuple

from pilothouse.core.base.text import clip, one_line
from pilothouse.core.messages.tokens import message_tokens
from pilothouse.core.messages.types import Assistant, Message, ToolResult, User
from pilothouse.core.protocol.calls import describe_call
from pilothouse.core.protocol.entries import (
    AssistantMessage,
    Compacted,
    LogEntry,
    Note,
    ToolFinished,
    UserMessage,
)
from pilothouse.core.protocol.replies import ToolCall, calls_of

_LOST: Final = "This call was interrupted, and its result is lost."
_LOST_MESSAGE: Final = "[The first message is lost.]"


_KEPT_FOR_SUMMARY: Final = 2000


@dataclass(frozen=True)
class HistoryItem:
    entry: int
    message: Message
    tokens: int
    call: ToolCall | None = None
    """What a result answers."""
    was: str | None = None
    """For a result that is masked, the ends of what it said."""

    def masked(self) -> "HistoryItem":
        result = self.message
        assert isinstance(result, ToolResult)
        what = one_line(describe_call(result.name, self.call.arguments if self.call else {}), 80)
        stub = f"[Masked: {what}, {len(result.text):,} characters. Recall id {self.entry}.]"
        short = replace(result, text=stub, images=())
        was = clip(result.text, _KEPT_FOR_SUMMARY)
        return replace(self, message=short, tokens=message_tokens(short), was=was)


class TokenCount(NamedTuple):
    tokens: int
    """What the provider counted for a whole request."""
    estimate: int
    """What we had guessed for its messages."""
    holds: bool = True
    """False once those messages have been compacted."""


class History:
    def __init__(self) -> None:
        self.items: list[HistoryItem] = []
        self.unanswered: dict[str, ToolCall] = {}
        self._held: list[Note] = []
        """Notes made during a batch. Its results must come first."""
        self.estimate = 0
        """Tokens in `items`, guessed from their length."""
        self.count: TokenCount | None = None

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
                if entry.usage.input_tokens:
                    self.count = TokenCount(entry.usage.input_tokens, self.estimate)
                self._add(entry.id, Assistant(entry.parts, entry.model))
                self.unanswered = {call.id: call for call in calls_of(entry.parts)}
            case ToolFinished() if entry.call_id in self.unanswered:
                self._answer_lost_calls(entry.id, before=entry.call_id)
                call = self.unanswered.pop(entry.call_id)
                result = ToolResult(entry.call_id, entry.name, entry.output, entry.ok, entry.images)
                self._add(entry.id, result, call)
                self._release_notes(entry.id)
            case Compacted():
                self._mask(entry) if entry.method == "mask" else self._compact(entry)
                self.count = self.count and self.count._replace(holds=False)

    def _mask(self, entry: Compacted) -> None:
        masked = set(entry.masked)
        self.items = [i.masked() if i.call and i.call.id in masked else i for i in self.items]
        self.estimate = sum(item.tokens for item in self.items)

    def _compact(self, entry: Compacted) -> None:
        self._answer_lost_calls(entry.id)
        first = entry.id + 1 if entry.keep_from is None else entry.keep_from
        kept = [item for item in self.items if item.entry >= first]
        while kept and isinstance(kept[0].message, ToolResult):
            del kept[0]
        self.items, self.estimate = [], 0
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

    def _add(self, entry: int, message: Message, call: ToolCall | None = None) -> None:
        self.items.append(item := HistoryItem(entry, message, message_tokens(message), call))
        self.estimate += item.tokens

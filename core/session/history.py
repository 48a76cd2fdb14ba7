"""The conversation as the model sees it, as a fold over a session's entries.

Providers reject a conversation whose calls and results do not pair up. A log can be cut short by a
crash, or can lose any line to damage, so this fold mends what it is given.

The rules:

- Each call gets exactly one result, in the order of the calls, before any other message. Only the
  last reply's calls can be `unanswered`.
- A call that the log passes over gets a result which says that the real one is lost. A result that
  answers no waiting call is dropped.
- A call that was translated goes back as the model wrote it, since signatures cover those words.
- A note that comes during a batch is held back until the batch has all its results.
- A reply never opens the conversation. If the first message is lost, a placeholder stands for it.
- A message that was handed back unanswered is removed when its replacement comes.
- A summary replaces the items before `keep_from`, and any results whose call went with them.
  Masking shrinks results to one line each, and removes no item.
- `estimated_tokens` is always the sum of the items' tokens. It is kept as a running total, so that
  a step costs the same however long the history is.
"""

from dataclasses import dataclass, replace
from typing import Final, NamedTuple

from pilothouse.core.base.text import clip, one_line
from pilothouse.core.messages.tokens import message_tokens
from pilothouse.core.messages.types import Assistant, Message, ToolResult, User
from pilothouse.core.protocol.calls import describe_call
from pilothouse.core.protocol.entries import (
    AssistantMessage,
    Compacted,
    CountCorrected,
    LogEntry,
    Note,
    ToolFinished,
    UserMessage,
)
from pilothouse.core.protocol.replies import ToolCall, calls_of

_LOST_RESULT: Final = "This call was interrupted, and its result is lost."
_LOST_MESSAGE: Final = "[The first message is lost.]"
_SUMMARY_ENTRY_ID: Final = 0
"""A summary comes before every entry that it keeps, so it gets an id below them all."""
_MAX_CALL_DESCRIPTION: Final = 80
_MAX_EXCERPT_LENGTH: Final = 2000


@dataclass(frozen=True)
class HistoryItem:
    """One message for the model, with its origin in the log and its estimated size."""

    entry_id: int
    """The id of the entry that added it, or 0 for a summary."""
    message: Message
    tokens: int
    call: ToolCall | None = None
    """For a result, the call that it answers."""
    excerpt: str | None = None
    """For a masked result, the two ends of its text, which a later summary is written from."""

    def masked(self) -> "HistoryItem":
        """Returns this result as one line, which tells the model how to recall the whole."""
        result = self.message
        assert isinstance(result, ToolResult)
        arguments = self.call.arguments if self.call else {}
        call = one_line(describe_call(result.name, arguments), _MAX_CALL_DESCRIPTION)
        text = f"[Masked: {call}, {len(result.text):,} characters. Recall id {self.entry_id}.]"
        stub = replace(result, text=text, images=())
        excerpt = clip(result.text, _MAX_EXCERPT_LENGTH)
        return replace(self, message=stub, tokens=message_tokens(stub), excerpt=excerpt)


class TokenCount(NamedTuple):
    """A provider's count of one request, beside our estimate, so that we can correct the next."""

    tokens: int
    """What the provider counted for the whole request."""
    estimate: int
    """What we had estimated for its messages."""
    is_current: bool = True
    """False once those messages have been compacted."""


class History:
    """The messages that the next request to the model will carry."""

    def __init__(self) -> None:
        self.items: list[HistoryItem] = []
        self.unanswered: dict[str, ToolCall] = {}
        """The last reply's calls that have no result yet, by id."""
        self.estimated_tokens = 0
        """The tokens in `items`, estimated from their length."""
        self.provider_count: TokenCount | None = None
        """The provider's latest count."""
        self._held_notes: list[Note] = []

    @property
    def messages(self) -> list[Message]:
        return [item.message for item in self.items]

    def apply(self, entry: LogEntry) -> None:
        match entry:
            case Note():
                self._held_notes.append(entry)
                self._release_notes(entry.id)
            case UserMessage():
                self._add_user_message(entry)
            case AssistantMessage():
                self._add_reply(entry)
            case ToolFinished() if entry.call_id in self.unanswered:
                self._add_result(entry)
            case Compacted():
                self._compact(entry)
            case CountCorrected():
                self.provider_count = TokenCount(entry.tokens, self.estimated_tokens)

    def _add_user_message(self, entry: UserMessage) -> None:
        if entry.replaces:
            self._remove_user_message(entry.replaces)
        self._answer_lost_calls(entry.id)
        self._add(entry.id, User(entry.text + entry.attached, entry.images))

    def _add_reply(self, entry: AssistantMessage) -> None:
        self._answer_lost_calls(entry.id)
        if not self.items:
            self._add(entry.id, User(_LOST_MESSAGE))
        if entry.usage.input_tokens:
            self.provider_count = TokenCount(entry.usage.input_tokens, self.estimated_tokens)
        parts = (part.as_sent() if isinstance(part, ToolCall) else part for part in entry.parts)
        self._add(entry.id, Assistant(tuple(parts), entry.model))
        self.unanswered = {call.id: call for call in calls_of(entry.parts)}

    def _add_result(self, entry: ToolFinished) -> None:
        self._answer_lost_calls(entry.id, before_call=entry.call_id)
        call = self.unanswered.pop(entry.call_id)
        result = ToolResult(call.id, call.as_sent().name, entry.output, entry.ok, entry.images)
        self._add(entry.id, result, call)
        self._release_notes(entry.id)

    def _compact(self, entry: Compacted) -> None:
        if entry.method == "mask":
            self._mask_results(set(entry.masked))
        else:
            self._replace_with_summary(entry)
        self.estimated_tokens = sum(item.tokens for item in self.items)
        if self.provider_count:
            self.provider_count = self.provider_count._replace(is_current=False)

    def _mask_results(self, call_ids: set[str]) -> None:
        self.items = [
            item.masked() if item.call and item.call.id in call_ids else item for item in self.items
        ]

    def _replace_with_summary(self, entry: Compacted) -> None:
        self._answer_lost_calls(entry.id)
        first_kept_id = entry.id + 1 if entry.keep_from is None else entry.keep_from
        kept = [item for item in self.items if item.entry_id >= first_kept_id]
        while kept and isinstance(kept[0].message, ToolResult):
            del kept[0]
        summary = User(entry.summary)
        self.items = [HistoryItem(_SUMMARY_ENTRY_ID, summary, message_tokens(summary)), *kept]

    def _remove_user_message(self, entry_id: int) -> None:
        for item in self.items:
            if item.entry_id == entry_id and isinstance(item.message, User):
                self.estimated_tokens -= item.tokens
                self.items.remove(item)
                return

    def _answer_lost_calls(self, entry_id: int, before_call: str | None = None) -> None:
        """Gives a result to each unanswered call, or only to those that precede `before_call`."""
        for call in list(self.unanswered.values()):
            if call.id == before_call:
                break
            self._add(entry_id, ToolResult(call.id, call.as_sent().name, _LOST_RESULT, ok=False))
            del self.unanswered[call.id]
        self._release_notes(entry_id)

    def _release_notes(self, entry_id: int) -> None:
        """Adds the notes that are held back, unless a call still waits for its result."""
        if self.unanswered:
            return
        for note in self._held_notes:
            self._add(entry_id, User(note.text))
        self._held_notes.clear()

    def _add(self, entry_id: int, message: Message, call: ToolCall | None = None) -> None:
        item = HistoryItem(entry_id, message, message_tokens(message), call)
        self.items.append(item)
        self.estimated_tokens += item.tokens

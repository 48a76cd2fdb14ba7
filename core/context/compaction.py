"""Decides what a compaction masks, and where it cuts."""

from collections.abc import Sequence
from typing import Final

from pilothouse.core.base.text import clip
from pilothouse.core.messages.tokens import call_text, fitted, text_tokens
from pilothouse.core.messages.types import Assistant, ToolResult, User
from pilothouse.core.session.history import HistoryItem

# Shares of the room for messages.
TARGET_SHARE: Final = 0.39
TAIL_SHARE: Final = 0.12
UNSEEN_SHARE: Final = 0.3
_WORTH_MASKING: Final = 60


def to_mask(items: Sequence[HistoryItem], room: int) -> list[HistoryItem]:
    """Results from before the recent tail, and reads that a later call has made stale."""
    unseen, recent, chosen = first_unseen(items), 0, []
    later: set[tuple[str, str | None]] = set()
    for index, item in reversed(list(enumerate(items))):
        superseded = False
        if (call := item.call) and isinstance(call.arguments, dict):
            path, span = str(call.arguments.get("path")), call_text(call)
            superseded = call.name == "read" and not later.isdisjoint([(path, span), (path, None)])
            if call.name in ("read", "write") and getattr(item.message, "ok", False):
                later.add((path, span if call.name == "read" else None))
        recent += 0 if superseded else item.tokens
        old = superseded or recent > room * TAIL_SHARE
        if old and index < unseen and call and item.was is None and item.tokens > _WORTH_MASKING:
            chosen.append(item)
    return chosen


def cut_point(items: Sequence[HistoryItem], room: int, task_ended: int = 0) -> int:
    """The index of the first item to keep. It is never that of a call's result.

    What the model has not seen yet gets a larger share: it needs a message or a result to act
    on, not a summary of one. A message at the very end is kept whatever its size. Within the
    tail, the first step after entry `task_ended` is preferred.
    """
    unseen = first_unseen(items)
    # Asked for by hand, a compaction should shrink even a history that is far from full.
    tail_room = TAIL_SHARE * min(room, sum(item.tokens for item in items))
    cut = len(items) - bool(items and isinstance(items[-1].message, User))
    kept = 0
    for index in reversed(range(1, len(items))):
        kept += items[index].tokens
        if kept > (room * UNSEEN_SHARE if index >= unseen else tail_room):
            break
        if not isinstance(items[index].message, ToolResult):
            if index < unseen and items[index].entry < task_ended:
                break
            cut = index
    return cut


def first_unseen(items: Sequence[HistoryItem]) -> int:
    for index in reversed(range(len(items))):
        if isinstance(message := items[index].message, Assistant):
            return index if message.calls else index + 1
    return 0


def transcript(items: Sequence[HistoryItem], tokens: int) -> str:
    """The messages as plain text within `tokens`. The longest are shortened first."""
    texts = [_as_text(item) for item in items]
    limit = max(map(len, texts), default=0)
    while text_tokens(joined := "\n\n".join(clip(text, limit) for text in texts)) > tokens:
        if limit < 200:
            return clip(joined, fitted(joined, tokens))
        limit = limit * 2 // 3
    return joined


def _as_text(item: HistoryItem) -> str:
    if isinstance(message := item.message, User):
        return f"[user]\n{message.text}"
    if isinstance(message, ToolResult):
        kind = "result" if message.ok else "error"
        return f"[{message.name} {kind}, id {item.entry}]\n{item.was or message.text}"
    return "\n".join(["[agent]", message.text, *map(call_text, message.calls)])

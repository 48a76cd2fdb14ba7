"""Decides what a compaction masks, and where it cuts.

A compaction either masks old tool results, leaving a stub for each, or cuts the history in two
and replaces the older part with a summary. These are pure functions of the history, and
`loop/compaction.py` acts on their answers.

`room` is the number of tokens that the window has for messages. An item is unseen if the model has
not yet replied to it. Such an item is never masked.
"""

from collections.abc import Sequence
from typing import Final

from pilothouse.core.base.text import clip
from pilothouse.core.messages.tokens import call_text, characters_that_fit, text_tokens
from pilothouse.core.messages.types import Assistant, ToolResult, User
from pilothouse.core.protocol.tool_traits import traits_of
from pilothouse.core.session.history import HistoryItem

TARGET_SHARE: Final = 0.39
"""The share of the room that the history should take after a compaction."""
TAIL_SHARE: Final = 0.12
"""The share of the room for the newest items, which are kept word for word."""
UNSEEN_SHARE: Final = 0.3
"""The share of the room up to which unseen items are kept word for word."""
_STUB_TOKENS: Final = 60
"""A result that is no larger than this is not worth masking."""
_MIN_CLIPPED_LENGTH: Final = 200


def results_to_mask(items: Sequence[HistoryItem], room: int) -> list[HistoryItem]:
    """Returns the results to mask, newest first: stale reads, and those before the recent tail."""
    unseen_start = _first_unseen_index(items)
    stale_reads = _stale_read_indexes(items)
    tail_tokens = 0
    chosen = []
    for index in reversed(range(len(items))):
        item = items[index]
        is_stale = index in stale_reads
        if not is_stale:
            tail_tokens += item.tokens
        is_old = tail_tokens > room * TAIL_SHARE
        if (is_stale or is_old) and index < unseen_start and _is_worth_masking(item):
            chosen.append(item)
    return chosen


def cut_point(items: Sequence[HistoryItem], room: int, task_ended: int = 0) -> int:
    """Returns the index of the first item to keep. It is never that of a call's result.

    What the model has not seen yet gets a larger share: it needs a message or a result to act
    on, not a summary of one. A message at the very end is kept whatever its size. Within the
    tail, the first step after entry `task_ended` is preferred.
    """
    unseen_start = _first_unseen_index(items)
    # Asked for by hand, a compaction should shrink even a history that is far from full.
    tail_room = TAIL_SHARE * min(room, sum(item.tokens for item in items))
    unseen_room = UNSEEN_SHARE * room
    cut = len(items)
    if items and isinstance(items[-1].message, User):
        cut -= 1
    kept_tokens = 0
    for index in reversed(range(1, len(items))):
        item = items[index]
        is_seen = index < unseen_start
        kept_tokens += item.tokens
        if kept_tokens > (tail_room if is_seen else unseen_room):
            break
        if isinstance(item.message, ToolResult):
            continue
        if is_seen and item.entry_id < task_ended:
            break
        cut = index
    return cut


def transcript(items: Sequence[HistoryItem], tokens: int) -> str:
    """Returns the messages as plain text within `tokens`. The longest are shortened first."""
    texts = [_as_text(item) for item in items]
    max_length = max(map(len, texts), default=0)
    while True:
        joined = "\n\n".join(clip(text, max_length) for text in texts)
        if text_tokens(joined) <= tokens:
            return joined
        if max_length < _MIN_CLIPPED_LENGTH:
            return clip(joined, characters_that_fit(joined, tokens))
        max_length = max_length * 2 // 3


def _first_unseen_index(items: Sequence[HistoryItem]) -> int:
    """The last reply counts as unseen if it has calls, since it must stay with their results."""
    for index in reversed(range(len(items))):
        message = items[index].message
        if isinstance(message, Assistant):
            return index if message.calls else index + 1
    return 0


def _stale_read_indexes(items: Sequence[HistoryItem]) -> set[int]:
    """Finds each read that was made again later, or whose file was written whole later."""
    stale = set()
    later_reads: set[str] = set()
    later_written_paths: set[str] = set()
    for index in reversed(range(len(items))):
        call = items[index].call
        if call is None or not isinstance(call.arguments, dict):
            continue
        path = str(call.arguments.get("path"))
        result = items[index].message
        succeeded = isinstance(result, ToolResult) and result.ok
        if traits_of(call.name).file_use == "read":
            read = call_text(call)
            if read in later_reads or path in later_written_paths:
                stale.add(index)
            if succeeded:
                later_reads.add(read)
        elif traits_of(call.name).file_use == "replace" and succeeded:
            later_written_paths.add(path)
    return stale


def _is_worth_masking(item: HistoryItem) -> bool:
    is_unmasked_result = item.call is not None and item.excerpt is None
    return is_unmasked_result and item.tokens > _STUB_TOKENS


def _as_text(item: HistoryItem) -> str:
    message = item.message
    if isinstance(message, User):
        return f"[user]\n{message.text}"
    if isinstance(message, ToolResult):
        kind = "result" if message.ok else "error"
        return f"[{message.name} {kind}, id {item.entry_id}]\n{item.excerpt or message.text}"
    return "\n".join(["[agent]", message.text, *map(call_text, message.calls)])

"""Decides what a compaction keeps, and writes the part of its summary that needs no model."""

from collections.abc import Sequence
from typing import Final

from pilothouse.core.context.tokens import call_text, fitted, text_tokens
from pilothouse.core.context.wording import note, prompt
from pilothouse.core.plans.outline import next_move, outline
from pilothouse.core.providers.model import Assistant, Message, ToolResult, User
from pilothouse.core.session.history import Item
from pilothouse.core.session.state import State
from pilothouse.core.text import clip

# Shares of the room for messages.
TAIL_SHARE: Final = 0.2
UNSEEN_SHARE: Final = 0.55
ACCOUNT_SHARE: Final = 0.1
SAID_SHARE: Final = 0.1
PLAN_SHARE: Final = 0.2
_FILES_LISTED: Final = 40


def cut_point(items: Sequence[Item], room: int) -> int:
    """The index of the first item to keep. It is never that of a call's result.

    What the model has not seen yet gets a larger share: it needs a message or a result to act
    on, not a summary of one. A message at the very end is kept whatever its size.
    """
    unseen = _first_unseen(items)
    # Asked for by hand, a compaction should shrink even a history that is far from full.
    tail_room = TAIL_SHARE * min(room, sum(item.tokens for item in items))
    cut = len(items) - bool(items and isinstance(items[-1].message, User))
    kept = 0
    for index in reversed(range(1, len(items))):
        kept += items[index].tokens
        if kept > (room * UNSEEN_SHARE if index >= unseen else tail_room):
            break
        if not isinstance(items[index].message, ToolResult):
            cut = index
    return cut


def _first_unseen(items: Sequence[Item]) -> int:
    for index in reversed(range(len(items))):
        if isinstance(message := items[index].message, Assistant):
            return index if message.calls else index + 1
    return 0


def transcript(items: Sequence[Item], tokens: int) -> str:
    """The messages as plain text within `tokens`. The longest are shortened first."""
    texts = [_as_text(item.message) for item in items]
    limit = max(map(len, texts), default=0)
    while text_tokens(joined := "\n\n".join(clip(text, limit) for text in texts)) > tokens:
        if limit < 200:
            return clip(joined, fitted(joined, tokens))
        limit = limit * 2 // 3
    return joined


def _as_text(message: Message) -> str:
    if isinstance(message, User):
        return f"[user]\n{message.text}"
    if isinstance(message, ToolResult):
        return f"[{message.name} {'result' if message.ok else 'error'}]\n{message.text}"
    return "\n".join(["[agent]", message.text, *map(call_text, message.calls)])


def summary(state: State, kept: Sequence[Item], account: str, room: int) -> str:
    still_there = {item.message.text for item in kept if isinstance(item.message, User)}
    said = [text for text in state.said.values() if text not in still_there]
    board, files = state.board, list(state.changed_files)
    plan = _within(outline(board), room * PLAN_SHARE)
    sections = {
        "The person's messages": _messages(said, room * SAID_SHARE),
        "The work so far": _within(account, room * ACCOUNT_SHARE),
        "Files that you changed": ", ".join(files[-_FILES_LISTED:]),
        "Plan": f"{plan}\n{next_move(board)}" if board.active else plan,
        "Mode": prompt(f"notes/mode_{state.mode}") if state.mode != "agent" else "",
    }
    body = "\n\n".join(f"## {title}\n{text}" for title, text in sections.items() if text)
    return note("compacted", body=body)


def _messages(said: list[str], tokens: float) -> str:
    """The first always, then the newest that fit."""
    if not said:
        return ""
    first = _within(said[0], tokens / 2 if said[1:] else tokens)
    later: list[str] = []
    tokens -= text_tokens(first)
    for text in reversed(said[1:]):
        if tokens < 20:
            later.append(f"[{len(said) - 1 - len(later)} older messages left out]")
            break
        later.append(_within(text, tokens))
        tokens -= text_tokens(later[-1])
    return "\n---\n".join([first, *reversed(later)])


def _within(text: str, tokens: float) -> str:
    return clip(text, fitted(text, int(tokens)))

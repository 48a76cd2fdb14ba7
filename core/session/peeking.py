"""Gives a session's latest output as a few plain texts, from the end of its log."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Final

from pilothouse.core.base.redaction import Redactor
from pilothouse.core.base.text import as_displayed, clean, clip, one_line
from pilothouse.core.protocol.cards import PeekItem
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import LogEntry, ToolStarted
from pilothouse.core.protocol.replies import text_of
from pilothouse.core.session.log_ends import current_entries_backwards, entries_backwards

_MOST_ITEMS: Final = 20
_LONGEST_MESSAGE: Final = 4000
_LONGEST_OUTPUT: Final = 600
_SUBJECT_ARGUMENTS: Final = ("command", "pattern", "path", "query", "url", "title", "id")


def logged_items(log: Path) -> list[PeekItem]:
    """Returns the latest that no rewind has set aside, oldest first. Raises `OSError`."""
    items: list[PeekItem] = []
    for entry in current_entries_backwards(log):
        item = _item_for(entry)
        if item and item.text:
            items.append(item)
        if len(items) == _MOST_ITEMS:
            break
    return items[::-1]


def unanswered_reply(log: Path) -> str:
    """Returns the model's last words, if the person has not acted since. Raises `OSError`."""
    for entry in entries_backwards(log):
        if entry.type in ("user_message", "plan_approved", "draft_closed", "rewound"):
            break
        if entry.type == "assistant_message" and (text := text_of(entry.parts)):
            return text
    return ""


def unlogged_items(in_flight: Iterable[Event], redactor: Redactor) -> list[PeekItem]:
    """Returns the reply and the outputs that are still being written."""
    reply: list[str] = []
    items = []
    for event in in_flight:
        if event.type == "delta" and event.part == "text":
            reply.append(event.text)
        elif event.type == "output":
            output = _redacted(as_displayed(event.text), redactor)
            items.append(PeekItem(kind="output", text=output[-_LONGEST_OUTPUT:]))
    reply_so_far = _redacted("".join(reply), redactor)
    items.append(PeekItem(kind="reply", text=clip(reply_so_far, _LONGEST_MESSAGE)))
    return [item for item in items if item.text]


def _redacted(unfinished: str, redactor: Redactor) -> str:
    """Leaves out a last word that is cut off, since the start of a secret would not be known."""
    text = redactor.redact(clean(unfinished))
    cut_off_word = re.match(r"[!-~]*", text[::-1])
    assert cut_off_word
    return text[: len(text) - cut_off_word.end()].strip()


def _item_for(entry: LogEntry) -> PeekItem | None:
    match entry.type:
        case "user_message" | "message_queued" if not getattr(entry, "queued", False):
            return PeekItem(kind="message", text=clip(entry.text, _LONGEST_MESSAGE))
        case "assistant_message":
            return PeekItem(kind="reply", text=clip(text_of(entry.parts).strip(), _LONGEST_MESSAGE))
        case "tool_started":
            return PeekItem(kind="call", text=_describe_call(entry))
        case "check_started" | "shell_started":
            return PeekItem(kind="call", text=one_line(entry.command))
        case "tool_finished" | "check_finished" | "shell_finished":
            output = clip(as_displayed(entry.output).strip(), _LONGEST_OUTPUT)
            return PeekItem(kind="output", text=output, ok=entry.ok)
        case "notice":
            return PeekItem(kind="notice", text=one_line(entry.text), ok=entry.level == "info")
        case "result":
            summary = entry.reason or (entry.proof.summary if entry.proof else "")
            return PeekItem(kind="result", text=one_line(summary), ok=entry.status == "done")
        case _:
            return None


def _describe_call(call: ToolStarted) -> str:
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    subject = next((arguments[name] for name in _SUBJECT_ARGUMENTS if name in arguments), "")
    return one_line(f"{call.name} {subject}")

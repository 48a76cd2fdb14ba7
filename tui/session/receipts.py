"""Tells whether a session's log has the text that was sent.

The file is asked, and not the engine's events: an event can be lost with its socket, and one that
arrives may not have been saved.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.redaction import PLACEHOLDER
from pilothouse.core.base.text import clean
from pilothouse.core.protocol.commands import Command
from pilothouse.tui.prompt.typed_text import Receipt, SentText

_MESSAGE_ENTRIES: Final = ("user_message", "message_queued")
_TYPE_WITHIN_BYTES: Final = 120
"""An entry's type follows its id, its parent and its time, so it is near the start of its line."""


def receipt_for(command: Command, unanswered_message: str) -> Receipt | None:
    """Returns None for a command whose words are safe as soon as the engine has answered it."""
    match command.type:
        case "submit" if is_logged_as(command.text, unanswered_message):
            # A message that is sent again only retries, and is not logged a second time.
            return Receipt(("turn_started", "message_queued"))
        case "submit" if command.text.startswith("/"):
            return Receipt(_MESSAGE_ENTRIES)  # A custom command is logged as what it stands for.
        case "submit" if command.text:
            return Receipt(_MESSAGE_ENTRIES, command.text)
        case "run_shell":
            return Receipt(("shell_started",), command.command)
        case "replan" if command.text:
            return Receipt((*_MESSAGE_ENTRIES, "draft_closed"), command.text)
        case "compact" if command.focus:
            return Receipt(("compacted",))
        case "set_goal" if not isinstance(command.goal, str):
            return Receipt(("goal_set",))
        case "direct_agent" if command.action == "resume" and command.text:
            return Receipt(("agent_queued",))
        case "answer":
            words = [command.text, *command.comments.values()]
            return Receipt(("question_closed",), next(filter(str.strip, words), ""))
        case _:
            return None


def is_receipt(entry: dict[str, Any], receipt: Receipt | None) -> bool:
    if receipt is None or entry.get("type") not in receipt.entry_types:
        return False
    if entry.get("queued"):
        return False  # It delivers a steer, whose receipt came when that was queued.
    return not receipt.text or any(is_logged_as(receipt.text, text) for text in _strings(entry))


def is_logged_as(typed: str, logged: str) -> bool:
    """Whether `logged` is what the engine makes of `typed`: cleaned, trimmed and redacted."""
    between_secrets = PLACEHOLDER.split(logged.strip())
    typed = clean(typed).strip()
    if len(between_secrets) == 1:
        return bool(typed) and typed == between_secrets[0]
    first, *middle, last = map(re.escape, between_secrets)
    # Atomic groups, or a long text with many secrets could take for ever not to match.
    pattern = first + "".join(f"(?>.+?{part})" for part in middle) + f".+{last}"
    return re.fullmatch(pattern, typed, re.DOTALL) is not None


def log_size(log: Path) -> int:
    try:
        return log.stat().st_size
    except OSError:
        return 0


def not_in_log(sent: list[SentText], log: Path) -> list[SentText]:
    """Returns those of `sent` that have no receipt in the log. One entry is a receipt for one."""
    missing = list(sent)
    types = {name for text in sent if text.receipt for name in text.receipt.entry_types}
    if not types:
        return missing
    for end, entry in _entries(log, min(text.log_offset for text in sent), types):
        matches = [
            text for text in missing if text.log_offset < end and is_receipt(entry, text.receipt)
        ]
        if not matches:
            continue
        missing.remove(matches[0])
        for text in matches[1:]:
            text.log_offset = end
    return missing


def _entries(log: Path, start: int, types: set[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields the entries of these types from `start` on, each after the offset of its end."""
    markers = [f'"type":"{name}"'.encode() for name in types]
    with suppress(OSError), log.open("rb") as file:
        end = file.seek(max(0, start))
        for line in file:
            end += len(line)
            if any(marker in line[:_TYPE_WITHIN_BYTES] for marker in markers):
                with suppress(ValueError):
                    yield end, dict(json.loads(line))


def _strings(fields: dict[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _strings(value)
        elif isinstance(value, str) and name != "type":
            yield value

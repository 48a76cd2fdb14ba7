"""What of an entry can be recalled, and how it is cut into words."""

import re
from typing import Final

from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.protocol.replies import ToolCall

# Scripts with no spaces between words. Each character counts as one, and a query as a phrase.
_UNSPACED: Final = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
)


def spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)


def recallable(entry: LogEntry) -> tuple[str, str] | None:
    """What kind of thing it is, and its text."""
    match entry.type:
        case "user_message":
            return "the person", entry.text + entry.attached
        case "assistant_message":
            said = (_call(part) if part.type == "call" else part.text for part in entry.parts)
            return "you", "\n".join(filter(None, said))
        case "tool_finished" if entry.name != "recall":
            return f"{entry.name} {'result' if entry.ok else 'error'}", entry.output
        case "check_finished":
            return f"check {entry.check}", entry.output
        case "shell_finished":
            return "the person's command", entry.output
        case "note":
            return "Pilothouse", entry.text
        case "plan_drafted":
            return f"plan v{entry.version}", entry.text
        case "decided":
            return "decision", f"{entry.question}\n{entry.answer}"
        case "question_closed" if entry.answer and entry.answer.text:
            return "the person's answer", entry.answer.text
        case "compacted" if entry.account:
            return "your summary", entry.account
        case _:
            return None


def _call(call: ToolCall) -> str:
    given = call.arguments.values() if isinstance(call.arguments, dict) else [call.arguments]
    return "" if call.name == "recall" else " ".join([call.name, *map(str, given)])

"""What of a log entry can be recalled, and how that text is cut into words."""

import re
from typing import Final, NamedTuple

from pilothouse.core.protocol.entries import AssistantMessage, LogEntry
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.protocol.tool_traits import traits_of

# Thai and Lao, Myanmar, Khmer, kana, Chinese characters, and Hangul.
_UNSPACED_SCRIPT: Final = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
)


class RecallableText(NamedTuple):
    """The searchable text of one entry."""

    kind: str
    """Tells the model whose words they are, or what they are the output of."""
    text: str


def separate_words(text: str) -> str:
    """Makes a word of each character in a script that puts no spaces between its words.

    A word of a query then matches as a phrase.
    """
    return text if text.isascii() else _UNSPACED_SCRIPT.sub(r" \g<0> ", text)


def recallable_text(entry: LogEntry) -> RecallableText | None:
    """Returns an entry's text, or None if it has none that is worth finding.

    The recall tool's own calls and results are left out, or a search would find earlier searches.
    """
    match entry.type:
        case "user_message":
            return RecallableText("the person", entry.text + entry.attached)
        case "assistant_message":
            return RecallableText("you", _reply_text(entry))
        case "note":
            return RecallableText("Pilothouse", entry.text)
        case "plan_drafted":
            return RecallableText(f"plan v{entry.version}", entry.text)
        case "decided":
            return RecallableText("decision", f"{entry.question}\n{entry.answer}")
        case "question_closed" if entry.answer and entry.answer.text:
            return RecallableText("the person's answer", entry.answer.text)
        case "compacted" if entry.account:
            return RecallableText("your summary", entry.account)
        case _:
            return _output_text(entry)


def _output_text(entry: LogEntry) -> RecallableText | None:
    match entry.type:
        case "tool_finished" if not traits_of(entry.name).searches_history:
            outcome = "result" if entry.ok else "error"
            return RecallableText(f"{entry.name} {outcome}", entry.output)
        case "check_finished":
            return RecallableText(f"check {entry.check}", entry.output)
        case "shell_finished":
            return RecallableText("the person's command", entry.output)
        case _:
            return None


def _reply_text(reply: AssistantMessage) -> str:
    texts = (_call_text(part) if part.type == "call" else part.text for part in reply.parts)
    return "\n".join(text for text in texts if text)


def _call_text(call: ToolCall) -> str:
    if traits_of(call.name).searches_history:
        return ""
    values = call.arguments.values() if isinstance(call.arguments, dict) else [call.arguments]
    return " ".join([call.name, *map(str, values)])

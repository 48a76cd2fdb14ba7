"""A session's transcript as Markdown or as one HTML file. Outside text stays text in both.

Each comes in pieces, and reads an entry only when it is needed, so a long log is never held whole.
"""

import html
from collections.abc import Iterable, Iterator
from typing import Final, Literal, NamedTuple, assert_never

from markdown_it import MarkdownIt

from pilothouse.core.base.text import fenced, printable
from pilothouse.core.protocol.calls import describe_call
from pilothouse.core.protocol.entries import (
    AssistantMessage,
    LogEntry,
    Result,
    ToolFinished,
    ToolStarted,
)
from pilothouse.core.protocol.plans import CheckFinished
from pilothouse.core.protocol.proof import Proof
from pilothouse.core.session.proof_words import describe_excuse, verdict_lines

_STYLE: Final = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 52rem; margin: 2rem auto; padding: 0 1rem }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #8881; padding: .6rem }
summary, pre, code { font: 13px/1.5 ui-monospace, monospace }
summary { cursor: pointer; overflow-wrap: anywhere }
section { margin: 1rem 0 } section > b { opacity: .6; font-size: 13px }
.said pre { font: inherit; border-left: 3px solid #4a9fd5 }
ins, del { text-decoration: none } ins { background: #2a52 } del { background: #e442 }
td, th { padding: 0 1rem 0 0; text-align: left }
"""
_HTML_HEAD: Final = (
    '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">\n'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; """
    """style-src 'unsafe-inline'">\n"""
    f"<title>Pilothouse session</title><style>{_STYLE}</style><h1>Pilothouse session</h1>"
)
_TAG_BY_DIFF_SIGN: Final = {"+": "ins", "-": "del"}


class _Block(NamedTuple):
    """One piece of a transcript, before it is given a format."""

    kind: Literal["prompt", "reply", "note", "detail", "diff"]
    label: str
    """Our own words, and so the only field that needs no escaping."""
    text: str
    subject: str = ""
    """What the text is the output of, such as a command."""


def as_markdown(entries: Iterable[LogEntry]) -> Iterator[str]:
    yield "# Pilothouse session\n"
    for block in _blocks(entries):
        heading = f"## {block.label}" if block.kind in ("prompt", "reply") else f"**{block.label}**"
        body = f"{block.subject}\n\n{block.text}".strip("\n")
        yield f"\n{heading}\n\n{fenced(printable(body))}\n"


def as_html(entries: Iterable[LogEntry]) -> Iterator[str]:
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    markdown.disable(["link", "image", "autolink", "reference"])
    yield f"{_HTML_HEAD}\n"
    for block in _blocks(entries):
        yield f"{_block_as_html(block, markdown)}\n"


def _block_as_html(block: _Block, markdown: MarkdownIt) -> str:
    text = printable(block.text)
    match block.kind:
        case "prompt":
            return _section("said", block, _preformatted(html.escape(text)))
        case "reply":
            return _section("reply", block, markdown.render(text))
        case "note":
            return _section("note", block, _preformatted(html.escape(text)))
        case "detail":
            return _details(block, _preformatted(html.escape(text)))
        case "diff":
            lines = [_diff_line_as_html(line) for line in text.split("\n")]
            return _details(block, _preformatted("\n".join(lines)))
        case _:
            assert_never(block.kind)


def _section(css_class: str, block: _Block, body: str) -> str:
    return f'<section class="{css_class}"><b>{block.label}</b>{body}</section>'


def _details(block: _Block, body: str) -> str:
    subject = html.escape(printable(block.subject))
    return f"<details><summary>{block.label} {subject}</summary>{body}</details>"


def _preformatted(escaped_text: str) -> str:
    # A browser drops a line break that follows the tag, so the text's own first one is kept.
    return f"<pre>\n{escaped_text}</pre>"


def _diff_line_as_html(line: str) -> str:
    escaped = html.escape(line)
    if tag := _TAG_BY_DIFF_SIGN.get(line[:1]):
        return f"<{tag}>{escaped}</{tag}>"
    return escaped


def _blocks(entries: Iterable[LogEntry]) -> Iterator[_Block]:
    """Yields the transcript. A call, a check or a command is one block, placed where it ended."""
    subjects: dict[str | int, str] = {}
    last_verdict: Proof | None = None
    for entry in entries:
        match entry.type:
            case "tool_started":
                subjects[entry.call_id] = _subject_of_call(entry)
            case "tool_finished":
                yield _call_block(entry, subjects.pop(entry.call_id, entry.name))
            case "check_started":
                subjects[entry.check] = f"{entry.check} {entry.command}"
            case "check_finished":
                yield _check_block(entry, subjects.pop(entry.check, entry.check))
            case "shell_started":
                subjects[entry.id] = entry.command
            case "shell_finished":
                yield _Block("detail", "You ran", entry.output, subjects.pop(entry.shell, ""))
            case "verified":
                last_verdict = entry.proof
                yield from _verdict_blocks(entry.proof)
            case "result":
                yield from _ending_blocks(entry, last_verdict)
                last_verdict = None
            case _:
                yield from _standalone_blocks(entry)


def _standalone_blocks(entry: LogEntry) -> Iterator[_Block]:
    """Yields the blocks of an entry that needs no earlier one. Most kinds of entry have none."""
    match entry.type:
        case "user_message":
            yield _Block("prompt", "You", entry.text)
        case "assistant_message":
            yield from _reply_blocks(entry)
        case "plan_drafted":
            yield _Block("detail", f"Plan v{entry.version}", entry.text, entry.plan.title)
        case "plan_approved":
            yield _Block("note", "Approved", f"Plan v{entry.version}, by {entry.by}")
        case "compacted":
            yield _Block("detail", "Context compacted", entry.summary or "Old output was masked.")
        case "notice":
            yield _Block("note", "Notice", entry.text)
        case "tests_excused":
            yield _Block("note", "Tests excused", describe_excuse(entry))


def _verdict_blocks(proof: Proof) -> Iterator[_Block]:
    yield _Block("note", "Verdict", "\n".join(verdict_lines(proof)))
    for caution in proof.cautions:
        if caution.diff:
            yield _Block("diff", "Caution", caution.diff, caution.text)


def _ending_blocks(result: Result, shown_verdict: Proof | None) -> Iterator[_Block]:
    """A result repeats the turn's last verdict, unless the turn was cut short."""
    if result.proof and result.proof != shown_verdict:
        yield from _verdict_blocks(result.proof)
    if result.status != "done":
        yield _Block("note", "The turn ended", f"{result.status}. {result.reason}")


def _reply_blocks(entry: AssistantMessage) -> Iterator[_Block]:
    for part in entry.parts:
        if part.type == "text" and part.text.strip():
            yield _Block("reply", "Agent", part.text)
        elif part.type == "thinking" and part.text.strip():
            yield _Block("detail", "Thinking", part.text)


def _subject_of_call(entry: ToolStarted) -> str:
    """Returns a call's description. A command is given whole, however long it is."""
    if isinstance(entry.arguments, dict) and (command := entry.arguments.get("command")):
        return f"{entry.name} {command}"
    return describe_call(entry.name, entry.arguments)


def _call_block(entry: ToolFinished, subject: str) -> _Block:
    label = "✓ Call" if entry.ok else f"✗ Call ({entry.outcome})"
    if entry.change:
        return _Block("diff", label, entry.diff, subject)
    return _Block("detail", label, entry.output, subject)


def _check_block(entry: CheckFinished, subject: str) -> _Block:
    label = "✓ Check" if entry.ok else "✗ Check"
    if entry.baseline:
        label += " before the work"
    return _Block("detail", label, entry.output, subject)

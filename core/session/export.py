"""A session's transcript as Markdown or as one HTML file. Outside text stays text in both."""

import html
from collections.abc import Iterable, Iterator
from typing import Final, Literal, NamedTuple

from markdown_it import MarkdownIt

from pilothouse.core.base.text import printable
from pilothouse.core.plans.items import fenced
from pilothouse.core.protocol.calls import describe_call
from pilothouse.core.protocol.entries import LogEntry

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


class Passage(NamedTuple):
    kind: Literal["said", "reply", "note", "detail", "diff"]
    label: str
    """Our own words."""
    text: str
    subject: str = ""


def as_markdown(entries: Iterable[LogEntry]) -> str:
    parts = ["# Pilothouse session"]
    for kind, label, text, subject in _passages(entries):
        body = printable(f"{subject}\n\n{text}".strip("\n"))
        parts += [f"## {label}" if kind in ("said", "reply") else f"**{label}**", fenced(body)]
    return "\n\n".join(parts) + "\n"


def as_html(entries: Iterable[LogEntry]) -> str:
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    markdown.disable(["link", "image", "autolink", "reference"])
    parts = [
        '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; """
        """style-src 'unsafe-inline'">""",
        f"<title>Pilothouse session</title><style>{_STYLE}</style><h1>Pilothouse session</h1>",
    ]
    for kind, label, text, subject in _passages(entries):
        rows = html.escape(text := printable(text)).split("\n")
        body = "<pre>\n{}</pre>".format("\n".join(map(_marked, rows) if kind == "diff" else rows))
        if kind in ("detail", "diff"):
            summary = f"{label} {html.escape(printable(subject))}"
            parts.append(f"<details><summary>{summary}</summary>{body}</details>")
        else:
            body = markdown.render(text) if kind == "reply" else body
            parts.append(f'<section class="{kind}"><b>{label}</b>{body}</section>')
    return "\n".join(parts) + "\n"


def _marked(row: str) -> str:
    tag = {"+": "ins", "-": "del"}.get(row[:1])
    return f"<{tag}>{row}</{tag}>" if tag else row


def _passages(entries: Iterable[LogEntry]) -> Iterator[Passage]:
    started: dict[object, str] = {}
    for entry in entries:
        match entry.type:
            case "user_message":
                yield Passage("said", "You", entry.text)
            case "assistant_message":
                for part in entry.parts:
                    if part.type == "text" and part.text.strip():
                        yield Passage("reply", "Agent", part.text)
                    elif part.type == "thinking" and part.text.strip():
                        yield Passage("detail", "Thinking", part.text)
            case "tool_started":
                command = isinstance(entry.arguments, dict) and entry.arguments.get("command")
                call = describe_call(entry.name, entry.arguments)
                started[entry.call_id] = f"{entry.name} {command}" if command else call
            case "tool_finished":
                label = "✓ Call" if entry.ok else f"✗ Call ({entry.outcome})"
                kind: Literal["diff", "detail"] = "diff" if entry.change else "detail"
                text = entry.change.diff if entry.change else entry.output
                yield Passage(kind, label, text, started.pop(entry.call_id, entry.name))
            case "check_started":
                started[entry.check] = f"{entry.check} {entry.command}"
            case "check_finished":
                label = ("✓ Check" if entry.ok else "✗ Check") + " before the work" * entry.baseline
                yield Passage("detail", label, entry.output, started.pop(entry.check, entry.check))
            case "shell_started":
                started[entry.id] = entry.command
            case "shell_finished":
                yield Passage("detail", "You ran", entry.output, started.pop(entry.shell, ""))
            case "plan_drafted":
                yield Passage("detail", f"Plan v{entry.version}", entry.text, entry.plan.title)
            case "plan_approved":
                yield Passage("note", "Approved", f"Plan v{entry.version}, by {entry.by}")
            case "compacted":
                yield Passage(
                    "detail", "Context compacted", entry.summary or "Old output was masked."
                )
            case "notice":
                yield Passage("note", "Notice", entry.text)
            case "result" if entry.status != "done":
                yield Passage("note", "The turn ended", f"{entry.status}. {entry.reason}")

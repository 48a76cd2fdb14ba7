"""Shows tool calls, checks and sub-agents, each as one of the protocol's tool calls."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from acp import schema

from pilothouse.core.base.text import as_displayed, clip, one_line, printable
from pilothouse.core.protocol.agents import AgentFinished, AgentStarted
from pilothouse.core.protocol.calls import call_subject, describe_call
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import ToolFinished, ToolStarted
from pilothouse.core.protocol.live import Output
from pilothouse.core.protocol.plans import CheckFinished, CheckStarted
from pilothouse.core.protocol.tool_traits import traits_of
from pilothouse.core.session.proof_words import command_outcome, describe_test_run
from pilothouse.tui.editors.diffs import editor_diff, first_changed_line
from pilothouse.tui.editors.markdown import code_block, plain
from pilothouse.tui.state.tool_display import tool_display

CallUpdate = schema.ToolCallStart | schema.ToolCallProgress
Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)

_LONGEST_OUTPUT: Final = 8000
_LONGEST_TITLE: Final = 200
_SECONDS_BETWEEN_OUTPUTS: Final = 0.3
"""Each update replaces all of a call's content, so a flood must not get one for each piece."""


def text_content(markdown: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=markdown))


def call_title(text: str) -> str:
    return printable(one_line(text, _LONGEST_TITLE))


def absolute(folder: Path, path: str) -> Path:
    return Path(os.path.normpath(folder / path))


def kind_of(tool: str) -> schema.ToolKind:
    traits = traits_of(tool)
    if traits.runs_command:
        return "execute"
    if traits.rule_kind == "edit":
        return "edit"
    if traits.switches_mode:
        return "switch_mode"
    if traits.rule_kind in ("web_fetch", "web_search"):
        return "fetch"
    match tool_display(tool).looks:
        case "file":
            return "read"
        case "search":
            return "search"
        case _:
            return "other"


@dataclass
class _OpenCall:
    """Something that the editor shows as running."""

    id: str
    """From the entry that began it, because a model may use one id for many calls."""
    started: ToolStarted | None = None
    output: str = ""
    shown_at: float = 0.0


class Calls:
    """Follows what is running, and gives the update for each event about it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._open: dict[str, _OpenCall] = {}
        """By the id of the call or the check, or by `agent NAME`."""

    def update_for(self, event: Event, *, is_live: bool) -> CallUpdate | None:
        match event.type:
            case "tool_started" if not tool_display(event.name).runs_checks:
                return self._start_call(event)
            case "tool_finished":
                return self._finish_call(event, is_live=is_live)
            case "check_started":
                return self._start_check(event)
            case "check_finished":
                return self._finish_check(event)
            case "agent_started":
                return self._start_agent(event)
            case "agent_finished":
                return self._finish_agent(event)
            case "output":
                return self._show_output(event)
            case _:
                return None

    def only_open_call(self, tool: str, subject: str) -> str | None:
        """Returns the id of the call that a question is about, if there can be no doubt."""
        ids = [
            call.id
            for call in self._open.values()
            if call.started
            and call.started.name == tool
            and call_subject(call.started.arguments) == call_subject(subject)
        ]
        return ids[0] if len(ids) == 1 else None

    def _start_call(self, event: ToolStarted) -> CallUpdate:
        call = _OpenCall(f"call-{event.id}", event)
        self._open[event.call_id] = call
        arguments = event.arguments if isinstance(event.arguments, dict) else {}
        locations = []
        if traits_of(event.name).file_use and isinstance(path := arguments.get("path"), str):
            locations.append(schema.ToolCallLocation(path=str(absolute(self.folder, path))))
        title = describe_call(event.name, event.arguments)
        if traits_of(event.name).runs_command:
            title = call_subject(event.arguments) or title
        return schema.ToolCallStart(
            tool_call_id=call.id,
            title=printable(title),
            kind=kind_of(event.name),
            status="in_progress",
            locations=locations,
            raw_input=event.arguments,
        )

    def _finish_call(self, event: ToolFinished, *, is_live: bool) -> CallUpdate | None:
        call = self._open.pop(event.call_id, None)
        if call is None:
            return None
        content: list[Content] = []
        locations = []
        for change in event.changes:
            path = absolute(self.folder, change.path)
            line = first_changed_line(change.diff)
            locations.append(schema.ToolCallLocation(path=str(path), line=line))
            if diff := editor_diff(path, change.diff, "new" if is_live else None):
                content.append(diff)
        if event.output and not (content and event.ok and kind_of(event.name) == "edit"):
            content.append(text_content(code_block(clip(event.output, _LONGEST_OUTPUT))))
        has_failed = command_outcome(event.ok, event.tests) == "failed"
        return schema.ToolCallProgress(
            tool_call_id=call.id,
            status="failed" if has_failed else "completed",
            content=content,
            locations=locations or None,
        )

    def _start_check(self, event: CheckStarted) -> CallUpdate:
        call = _OpenCall(f"check-{event.id}")
        self._open[event.check] = call
        when = ", before the work" if event.baseline else ""
        return schema.ToolCallStart(
            tool_call_id=call.id,
            title=call_title(f"Check {event.check}{when}: {event.command}"),
            kind="execute",
            status="in_progress",
            raw_input={"command": event.command},
        )

    def _finish_check(self, event: CheckFinished) -> CallUpdate:
        ending = describe_test_run(event.tests) if event.tests else event.ending
        content: list[Content] = [text_content(plain(f"{event.check}: {ending}"))]
        if event.output.strip():
            content.append(text_content(code_block(clip(event.output, _LONGEST_OUTPUT))))
        has_failed = command_outcome(event.ok, event.tests) == "failed"
        status: schema.ToolCallStatus = "failed" if has_failed else "completed"
        if call := self._open.pop(event.check, None):
            return schema.ToolCallProgress(tool_call_id=call.id, status=status, content=content)
        # One that was refused, or whose result is reused, never started.
        return schema.ToolCallStart(
            tool_call_id=f"check-{event.id}",
            title=call_title(f"Check {event.check}"),
            kind="execute",
            status=status,
            content=content,
        )

    def _start_agent(self, event: AgentStarted) -> CallUpdate:
        call = _OpenCall(f"agent-{event.id}")
        self._open[f"agent {event.agent}"] = call
        return schema.ToolCallStart(
            tool_call_id=call.id,
            title=call_title(f"Sub-agent {event.agent}"),
            kind="think",
            status="in_progress",
        )

    def _finish_agent(self, event: AgentFinished) -> CallUpdate | None:
        call = self._open.pop(f"agent {event.agent}", None)
        if call is None:
            return None
        outcome = event.outcome
        report = clip(f"{outcome.reason}\n{outcome.text}".strip(), _LONGEST_OUTPUT)
        paths = [str(absolute(self.folder, path)) for path in outcome.files]
        return schema.ToolCallProgress(
            tool_call_id=call.id,
            status="completed" if outcome.verdict == "ok" else "failed",
            content=[text_content(plain(report or outcome.verdict))],
            locations=[schema.ToolCallLocation(path=path) for path in paths],
        )

    def _show_output(self, event: Output) -> CallUpdate | None:
        call = self._open.get(event.source)
        if call is None:
            return None
        call.output = (call.output + event.text)[-_LONGEST_OUTPUT:]
        if time.monotonic() - call.shown_at < _SECONDS_BETWEEN_OUTPUTS:
            return None
        call.shown_at = time.monotonic()
        content: list[Content] = [text_content(code_block(as_displayed(call.output)))]
        return schema.ToolCallProgress(tool_call_id=call.id, content=content)

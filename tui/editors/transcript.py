"""Turns a session's events into the updates that make up the editor's conversation.

The protocol has no word for a verdict, for a failed task or for an unfinished turn, so those are
said in text, which every editor shows.
"""

from pathlib import Path
from typing import Final

from acp import schema

from pilothouse.core.base.durations import format_duration
from pilothouse.core.base.text import printable
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import AssistantMessage, Notice, Result
from pilothouse.core.protocol.live import Delta, Retrying
from pilothouse.core.protocol.plans import TaskState
from pilothouse.core.protocol.replies import Thinking, text_of
from pilothouse.core.session.proof_words import verdict_lines
from pilothouse.tui.editors.calls import Calls, CallUpdate
from pilothouse.tui.editors.markdown import plain
from pilothouse.tui.render.messages import Remark
from pilothouse.tui.render.remarks import closing_remarks, remark_for
from pilothouse.tui.state.view import SessionView

Update = (
    CallUpdate
    | schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.AgentPlanUpdate
    | schema.SessionUpdateNotice
    | schema.UsageUpdate
    | schema.SessionInfoUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
)

_TASKS: Final[dict[TaskState, tuple[schema.PlanEntryStatus, str]]] = {
    "pending": ("pending", ""),
    "in_progress": ("in_progress", ""),
    "validating": ("in_progress", " (being checked)"),
    "done": ("completed", ""),
    "failed": ("pending", " (failed)"),
    "skipped": ("pending", " (skipped)"),
    "waived": ("completed", " (waived)"),
}
"""Each state's nearest status in the protocol, and what the title must add to be true."""
_SHOWN_AS_OPTIONS: Final = ("model_changed", "approval_changed", "renamed")


class EditorTranscript:
    """One session's conversation, as far as the editor has been told of it."""

    def __init__(self, folder: Path, *, takes_notices: bool) -> None:
        self.calls = Calls(folder)
        self.expects_own_message = False
        """The next message of the person's came from the editor, which shows it already."""
        self._takes_notices = takes_notices
        self._streamed_parts: set[str] = set()
        self._is_mid_paragraph = False
        self._plan: list[schema.PlanEntry] = []
        self._finished_a_plan = False

    def updates_for(self, event: Event, view: SessionView, *, is_live: bool) -> list[Update]:
        """`view` has folded the event in."""
        updates = self._words_for(event, view, is_live=is_live)
        if call_update := self.calls.update_for(event, is_live=is_live):
            updates.append(call_update)
        if event.type in ("plan_approved", "plan_closed", "plan_reopened", "task_moved"):
            updates += self._plan_updates(view)
        if event.type in ("turn_started", "plan_closed"):
            self._finished_a_plan = event.type == "plan_closed" and event.outcome == "finished"
        if event.type in ("context_measured", "result") and view.context:
            cost = view.spend.cost_usd
            updates.append(
                schema.UsageUpdate(
                    used=view.context.tokens,
                    size=view.context.window,
                    cost=None if cost is None else schema.Cost(amount=cost, currency="USD"),
                )
            )
        return updates

    def say(self, markdown: str) -> Update:
        """Returns Pilothouse's own words, as a paragraph apart from the model's."""
        return self._message(f"{self._paragraph_break()}{markdown}\n\n")

    def _words_for(self, event: Event, view: SessionView, *, is_live: bool) -> list[Update]:
        match event.type:
            case "delta":
                return self._stream(event)
            case "assistant_message":
                return self._unstreamed_parts(event)
            case "user_message":
                return self._user_message(event.text)
            case "notice":
                return [self._notice(event, is_live=is_live)]
            case "retrying":
                return [self._retry(event)]
            case "result":
                return self._ending(event, view)
            case "reported":
                return [self.say(event.text)]
            case "compacted":
                text = f"Compacted from {event.tokens_before:,} to {event.tokens_after:,} tokens."
                return [self._notice(Notice(text=text), is_live=is_live)]
            case _:
                remark = None if event.type in _SHOWN_AS_OPTIONS else remark_for(event, view)
                return [self._remark(remark)] if remark else []

    def _stream(self, delta: Delta) -> list[Update]:
        if delta.part == "call" or not delta.text:
            return []
        is_first = delta.part not in self._streamed_parts
        self._streamed_parts.add(delta.part)
        if delta.part == "thinking":
            return [schema.AgentThoughtChunk(content=schema.TextContentBlock(text=delta.text))]
        lead = self._paragraph_break() if is_first else ""
        return [self._message(lead + delta.text)]

    def _unstreamed_parts(self, message: AssistantMessage) -> list[Update]:
        thinking = "".join(part.text for part in message.parts if isinstance(part, Thinking))
        updates = []
        for delta in (
            Delta(part="thinking", text=thinking),
            Delta(part="text", text=text_of(message.parts)),
        ):
            if delta.part not in self._streamed_parts:
                updates += self._stream(delta)
        self._streamed_parts.clear()
        return updates

    def _user_message(self, text: str) -> list[Update]:
        self._is_mid_paragraph = False
        if self.expects_own_message:
            self.expects_own_message = False
            return []
        return [schema.UserMessageChunk(content=schema.TextContentBlock(text=text))]

    def _notice(self, notice: Notice, *, is_live: bool) -> Update:
        # The protocol's notices are passing, so the past and errors stay in the conversation.
        if self._takes_notices and is_live and notice.level != "error" and notice.text.strip():
            title, _, rest = printable(notice.text).strip().partition("\n")
            return schema.SessionUpdateNotice(
                severity=notice.level, title=title, description=rest or None
            )
        return self.say(f"> {plain(notice.text)}")

    def _retry(self, retry: Retrying) -> Update:
        text = f"{retry.reason} Retry {retry.attempt} in {format_duration(retry.seconds)}."
        was_cut_off = "text" in self._streamed_parts
        self._streamed_parts.clear()
        if was_cut_off:  # The protocol cannot take back what was streamed.
            return self.say(f"> {plain(text)} The reply above is void, and starts again.")
        return self._notice(Notice(text=text, level="warning"), is_live=True)

    def _ending(self, result: Result, view: SessionView) -> list[Update]:
        self.expects_own_message = False
        self._streamed_parts.clear()
        updates = []
        if result.proof:
            verdict = plain("\n".join(verdict_lines(result.proof)))
            updates.append(self.say(f"**Verdict:** {verdict}"))
        remarks = closing_remarks(result, view, finished_a_plan=self._finished_a_plan)
        return [*updates, *map(self._remark, remarks)]

    def _plan_updates(self, view: SessionView) -> list[Update]:
        entries = []
        if view.plan_state.closed != "discarded":
            for id, progress in view.plan_state.tasks.items():
                status, remark = _TASKS[progress.state]
                content = printable(f"{id} {progress.task.title}{remark}")
                entries.append(schema.PlanEntry(content=content, priority="medium", status=status))
        if entries == self._plan:
            return []
        self._plan = entries
        return [schema.AgentPlanUpdate(entries=entries)]

    def _remark(self, remark: Remark) -> Update:
        return self.say(f"> {plain(remark.as_line())}")

    def _paragraph_break(self) -> str:
        return "\n\n" if self._is_mid_paragraph else ""

    def _message(self, text: str) -> Update:
        self._is_mid_paragraph = not text.endswith("\n\n")
        return schema.AgentMessageChunk(content=schema.TextContentBlock(text=text))

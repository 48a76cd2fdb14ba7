"""The conversation: what was said, thought and done.

Blocks are only appended, with two exceptions. A reply shows while it streams, and those blocks are
provisional: they stay if the logged message is the same, and go if the request is sent again. And
what is known of a verdict shows while a side run goes on, until the verdict takes its place.
No block ever changes its index, since the folds go by those. `outline.py` makes the folds.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from pilothouse.tui.panes.base import ThemeAndKeys
from pilothouse.tui.panes.folds import Folds
from pilothouse.tui.panes.outline import Outline
from pilothouse.tui.panes.pane import Pane
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block, FunctionBlock, Link
from pilothouse.tui.render.calls import BatchHeading, CallBlock, CheckRun, UserCommandBlock
from pilothouse.tui.render.headings import TaskHeading
from pilothouse.tui.render.listings import rules_block
from pilothouse.tui.render.messages import (
    Compaction,
    Remark,
    ReplyBlock,
    StreamingBlock,
    ThinkingBlock,
    Tone,
    UserMessageBlock,
)
from pilothouse.tui.render.remarks import closing_remarks, remark_for
from pilothouse.tui.render.verdict import SIDE_RUNS, VerdictBlock
from pilothouse.tui.render.welcome import draw_welcome
from pilothouse.tui.state.tool_display import tool_display

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.core.protocol.entries import AssistantMessage, Result, ToolFinished, ToolStarted
    from pilothouse.core.protocol.plans import CheckStarted
    from pilothouse.core.protocol.proof import Comparing, Proof
    from pilothouse.tui.state.view import SessionView

RunBlock = CallBlock | CheckRun | UserCommandBlock
"""A block for something that ran, whose whole output can be opened."""

_NOTICE_MARKS: Final[dict[str, tuple[str, Tone]]] = {
    "info": ("·", "muted"),
    "warning": ("!", "warning"),
    "error": ("✗", "error"),
}


class Transcript(Pane):
    """The main pane. It also shows what the workbench itself has to say."""

    id = "transcript"
    title = "Transcript"
    has_cursor = True

    def __init__(self, theme: ThemeAndKeys, open_call: Callable[[RunBlock], None]) -> None:
        super().__init__(theme, follows=True)
        self._open_call = open_call
        self.clear(with_welcome=True)

    def clear(self, *, with_welcome: bool = False) -> None:
        # There is always a first block, so that a new one can look at the one before it.
        self.blocks = [FunctionBlock(draw_welcome if with_welcome else lambda *_: [])]
        self._cache.clear()
        self.cursor = None
        self.selection = None
        self.scroller.top = None
        self._streaming: list[StreamingBlock] = []
        self._running_calls: dict[str, CallBlock] = {}
        self._batch_headings: dict[str, BatchHeading] = {}
        """By the id of each call under one."""
        self._running_shells: dict[int, UserCommandBlock] = {}
        self._latest_check: CheckRun | None = None
        self._address_notices: list[str] = []
        self.folds = Folds()
        self._outline = Outline(self)
        self._reads_of_reply: set[str] = set()
        """The ids of those calls of the latest reply that only look."""
        self._first_screen: list[Block] = []
        self._owes_reply = False
        """The person has written, and the model has said nothing since."""
        self._turn_finished_plan = False
        self._verdict_so_far: Remark | None = None
        self._shown_verdict: Proof | None = None
        """The last one of this turn."""

    def add(self, *blocks: Block) -> None:
        self.blocks += blocks
        self.redraw()

    def add_notice(self, text: str, level: str = "info") -> None:
        glyph, tone = _NOTICE_MARKS[level]
        self.add(Remark(glyph, text, tone))

    def show_first_screen(self, blocks: list[Block]) -> None:
        """Adds blocks that go when the first turn starts."""
        self._drop_first_screen()
        self._first_screen = blocks
        self.add(*blocks)

    def move(self, step: int) -> None:
        """On the first screen, the cursor starts at the latest session."""
        links = (block for block in self._first_screen if isinstance(block, Link))
        if self.cursor is None and (first_link := next(links, None)):
            self.cursor = self._index_of(first_link)
        super().move(step)

    def toggle_details(self) -> None:
        self.expanded = not self.expanded
        self.redraw()

    def choose(self, block: Block) -> None:
        if isinstance(block, RunBlock):
            self._open_call(block)
        elif isinstance(block, Link):
            block.follow()
        else:
            super().choose(block)

    def jump_to_task(self, task_id: str) -> None:
        if (index := self._outline.task_starts.get(task_id)) is not None:
            self.blocks[index].flipped = not self.expanded
            self.jump((index, 0))

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        """Each handler returns whether it has shown the event. Any other may get a remark."""
        is_shown = (
            self._handle_message(event)
            or self._handle_call(event, view)
            or self._handle_plan(event, view)
            or self._handle_proof(event)
            or self._handle_session(event, view)
        )
        if not is_shown and (remark := remark_for(event, view)):
            self.add(remark)

    def _handle_message(self, event: "Event") -> bool:
        match event.type:
            case "delta":
                if event.part != "call":
                    self._stream(ReplyBlock if event.part == "text" else ThinkingBlock, event.text)
            case "user_message":
                self._owes_reply = True
                self.add(UserMessageBlock(event.text))
            case "step_started":
                self._drop_stream()
            case "retrying" if event.is_outage:  # A notice has told, and the status bar counts.
                self._drop_stream()
            case "retrying":
                self._drop_stream()
                retry = f"Retry {event.attempt} in {figures.duration(event.seconds)}."
                self.add_notice(f"{event.reason} {retry}", "warning")
            case "assistant_message":
                self._finish_stream(event)
                self._note_reads(event)
            case _:
                return False
        return True

    def _handle_call(self, event: "Event", view: "SessionView") -> bool:
        match event.type:
            case "tool_started":
                self._start_call(event)
            case "tool_finished":
                self._finish_call(event)
            case "check_started":
                self._start_check(event, view)
            case "check_finished" if self._latest_check:
                self._latest_check.end = event
                self._latest_check.changed()
            case "shell_started":
                self._running_shells[event.id] = UserCommandBlock(event)
                self.add(self._running_shells[event.id])
            case "shell_finished" if event.shell in self._running_shells:
                command = self._running_shells.pop(event.shell)
                command.end = event
                command.changed()
            case _:
                return False
        self.redraw()
        return True

    def _handle_plan(self, event: "Event", view: "SessionView") -> bool:
        match event.type:
            case "plan_closed":
                self._outline.leave_task()
                self._turn_finished_plan = event.outcome == "finished"
            case "task_moved" if event.task in view.plan_state.tasks:
                self._outline.move_task(view.plan_state.tasks[event.task])
                self.redraw()
            case "plan_approved":
                self._outline.leave_task()
                tasks = view.plan_state.tasks
                done = {task_id for task_id, task in tasks.items() if task.state == "done"}
                for task_id in self._outline.task_starts.keys() - done:
                    del self._outline.task_starts[task_id]
        return False

    def _handle_proof(self, event: "Event") -> bool:
        match event.type:
            case "comparing":
                self._show_side_run(event)
            case "verified":
                self._show_verdict(event.proof)
            case _:
                return False
        return True

    def _handle_session(self, event: "Event", view: "SessionView") -> bool:
        match event.type:
            case "reset":
                self.clear(with_welcome=view.clock is None)
                self.redraw()
            case "ready":
                self._show_addresses(event.address_notices)
                for block in self._first_screen:
                    block.changed()  # The project's check may be another.
                self.redraw()
            case "turn_started":
                self._drop_first_screen()
            case "rules_listed" if view.ready:
                self.add(rules_block(event, view.ready.approval))
            case "reported":
                self.add(ReplyBlock(event.text, finished=True))
            case "compacted":
                self._outline.add_work(Compaction(event))
                self.redraw()
            case "notice":
                self.add_notice(event.text, event.level)
            case "result":
                self._end_turn(event, view)
            case _:
                return False
        return True

    def _drop_first_screen(self) -> None:
        while self._first_screen:
            self._remove(self._first_screen.pop())
            self.redraw()

    def _show_addresses(self, notices: list[str]) -> None:
        """Says once where requests go, if that is not to the provider itself."""
        for notice in notices:
            if notice not in self._address_notices:
                self.add_notice(notice)
        self._address_notices = notices

    def _stream(self, block_type: type[StreamingBlock], text: str) -> None:
        if not self._streaming or not isinstance(self._streaming[-1], block_type):
            if self._streaming:
                self._streaming[-1].finish()
            self._streaming.append(block_type())
            self.blocks.append(self._streaming[-1])
        self._streaming[-1].add(text)
        self.redraw()

    def _drop_stream(self) -> None:
        for block in reversed(self._streaming):
            self._remove(block)
        self._streaming.clear()
        self.redraw()

    def _index_of(self, block: Block) -> int:
        # It is near the end, and the list's `index` would search the whole history.
        index = len(self.blocks) - 1
        while self.blocks[index] is not block:
            index -= 1
        return index

    def _remove(self, block: Block) -> None:
        if self.blocks[-1] is block:
            self.blocks.pop()
        else:
            self.blocks[self._index_of(block)] = FunctionBlock(lambda *_: [])
        if self.cursor is not None:
            self.cursor = min(self.cursor, len(self.blocks) - 1)

    def _finish_stream(self, message: "AssistantMessage") -> None:
        parts = [part for part in message.parts if part.type != "call" and part.text]
        if [block.text for block in self._streaming] != [part.text for part in parts]:
            self._drop_stream()
            for part in parts:
                block_type = ReplyBlock if part.type == "text" else ThinkingBlock
                self._streaming.append(block_type(part.text))
            self.blocks += self._streaming
        has_calls = any(part.type == "call" for part in message.parts)
        for block in self._streaming:
            block.finish()
            is_for_the_person = isinstance(block, ReplyBlock) and (
                self._owes_reply or not has_calls
            )
            if not is_for_the_person:
                self._outline.count_as_work(self._index_of(block))
        self._streaming.clear()
        self._owes_reply = False
        self.redraw()

    def _note_reads(self, message: "AssistantMessage") -> None:
        calls = (part for part in message.parts if part.type == "call")
        self._reads_of_reply = {call.id for call in calls if tool_display(call.name).looks}

    @property
    def _needs_gap(self) -> bool:
        """Whether a blank line should come before the next call."""
        return not isinstance(self.blocks[-1], CallBlock | CheckRun | TaskHeading)

    def _start_call(self, start: "ToolStarted") -> None:
        display = tool_display(start.name)
        if display.looks and self._reads_of_reply.issuperset(start.group):
            call = self._outline.add_read(start, spaced=self._needs_gap)
        elif start.group:
            call = self._add_call_of_batch(start)
        else:
            call = CallBlock(start, spaced=self._needs_gap)
            if not display.is_machinery:
                self._outline.add_work(call)
        self._running_calls[start.call_id] = call

    def _add_call_of_batch(self, start: "ToolStarted") -> CallBlock:
        if start.call_id not in self._batch_headings:
            heading = BatchHeading(len(start.group), start.at, spaced=self._needs_gap)
            self._batch_headings.update(dict.fromkeys(start.group, heading))
            self._outline.add_work(heading)
        call = CallBlock(start, spaced=False, is_indented=True)
        self._outline.add_work(call)
        return call

    def _finish_call(self, end: "ToolFinished") -> None:
        self._outline.finish_call(end)
        if heading := self._batch_headings.pop(end.call_id, None):
            heading.add_finished(end)
        if call := self._running_calls.pop(end.call_id, None):
            call.end = end
            call.changed()
            is_held_back = tool_display(call.start.name).is_machinery and not call.start.group
            if is_held_back and not (end.ok or call.has_checks):
                self._outline.add_work(call)

    def _start_check(self, start: "CheckStarted", view: "SessionView") -> None:
        self._drop_verdict_so_far()
        is_of_the_plan = start.check in view.plan_state.checks
        is_explained = self._running_calls or isinstance(self.blocks[-1], CheckRun | TaskHeading)
        if (is_of_the_plan or view.proof.is_proving) and not is_explained:
            when = "Before the work" if start.baseline else "On the files as they are now"
            self._outline.add_work(Remark("◆", f"{when}, Pilothouse runs the checks.", "muted"))
        # Under a call that shows, a check is set in. The call that closes a task does not show.
        closes_task = any(
            tool_display(one.start.name).runs_checks for one in self._running_calls.values()
        )
        self._latest_check = CheckRun(start, is_indented=not closes_task)
        self._outline.add_work(self._latest_check)
        for call in self._running_calls.values():
            call.has_checks = tool_display(call.start.name).runs_checks

    def _show_side_run(self, side_run: "Comparing") -> None:
        self._drop_verdict_so_far()
        if side_run.run:
            parts = [side_run.summary, f"trying {SIDE_RUNS[side_run.run]}…"]
            self._verdict_so_far = Remark("▶", " · ".join(filter(None, parts)), "accent")
            self.add(self._verdict_so_far)

    def _drop_verdict_so_far(self) -> None:
        if self._verdict_so_far:
            self._remove(self._verdict_so_far)
            self._verdict_so_far = None
            self.redraw()

    def _show_verdict(self, proof: "Proof") -> None:
        self._drop_verdict_so_far()
        self._shown_verdict = proof
        self.add(VerdictBlock(proof))

    def _end_turn(self, result: "Result", view: "SessionView") -> None:
        self._drop_stream()
        self._drop_verdict_so_far()
        # A result repeats the turn's last verdict, unless the turn was cut short.
        if result.proof and result.proof != self._shown_verdict:
            self._show_verdict(result.proof)
        self._shown_verdict = None
        self.add(*closing_remarks(result, view, finished_a_plan=self._turn_finished_plan))
        self._turn_finished_plan = False

"""The conversation: what was said, thought and done."""

from collections.abc import Callable
from itertools import count
from typing import TYPE_CHECKING, Final

from pilothouse.tui.panes.base import Looks
from pilothouse.tui.panes.line_view import LineView
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block, Drawn
from pilothouse.tui.render.calls import Call, CheckRun, OwnCommand, Parallel
from pilothouse.tui.render.listings import rules_block
from pilothouse.tui.render.messages import Compaction, Growing, Remark, Reply, Said, Thought, Tone
from pilothouse.tui.render.remarks import ending, remark_on
from pilothouse.tui.render.welcome import draw_welcome

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.core.protocol.entries import AssistantMessage, Result, ToolFinished, ToolStarted
    from pilothouse.tui.state.view import SessionView

_NOTICES: Final[dict[str, tuple[str, Tone]]] = {
    "info": ("·", "muted"),
    "warning": ("!", "warning"),
    "error": ("✗", "error"),
}


class Transcript(LineView):
    has_cursor = True

    def __init__(
        self, looks: Looks, on_call: Callable[[Call | CheckRun | OwnCommand], None]
    ) -> None:
        super().__init__(looks, follows=True)
        self._on_call = on_call
        self._clear()

    def _clear(self) -> None:
        self.blocks = [
            Drawn(draw_welcome if not (self.view and self.view.clock) else lambda *_: [])
        ]
        self.cursor = self.selection = self.scroller.top = None
        self._task_starts: dict[str, int] = {}
        self._shells: dict[int, OwnCommand] = {}
        self._streaming: list[Growing] = []
        self._calls: dict[str, Call] = {}
        self._groups: dict[str, Parallel] = {}
        self._check: CheckRun | None = None
        self._plan_finished = False

    def add(self, *blocks: Block) -> None:
        self.blocks += blocks
        self.redraw()

    def add_notice(self, text: str, level: str = "info") -> None:
        glyph, tone = _NOTICES[level]
        self.add(Remark(glyph, text, tone))

    def toggle_details(self) -> None:
        self.expanded = not self.expanded
        self.redraw()

    def choose(self, block: Block) -> None:
        if isinstance(block, Call | CheckRun | OwnCommand):
            self._on_call(block)
        else:
            super().choose(block)

    def jump_to_task(self, id: str) -> None:
        if id in self._task_starts:
            self.jump((self._task_starts[id], 0))

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        match event.type:
            case "user_message":
                self.add(Said(event.text))
            case "delta" if event.part != "call":
                self._stream(Reply if event.part == "text" else Thought, event.text)
            case "step_started" | "retrying":
                self._drop_stream()
                if event.type == "retrying":
                    when = f"Retry {event.attempt} in {figures.duration(event.seconds)}."
                    self.add_notice(f"{event.reason} {when}", "warning")
            case "assistant_message":
                self._settle(event)
            case "tool_started":
                self._start_call(event)
            case "tool_finished":
                self._finish_call(event)
            case "check_started":
                of_the_plan = event.check in view.plan_state.checks
                if of_the_plan and not self._calls and not isinstance(self.blocks[-1], CheckRun):
                    when = "Before the work" if event.baseline else "On the files as they are now"
                    self.blocks.append(Remark("◆", f"{when}, Pilothouse runs the checks.", "muted"))
                self._check = CheckRun(event)
                self.add(self._check)
                for call in self._calls.values():
                    call.has_checks = call.start.name == "task_update"
            case "check_finished" if self._check:
                self._check.end = event
                self._check.changed()
                self.redraw()
            case "plan_closed" if event.outcome == "finished":
                self._plan_finished = True
            case "plan_approved":
                states = {id: task.state for id, task in view.plan_state.tasks.items()}
                kept = (
                    start for start in self._task_starts.items() if states.get(start[0]) == "done"
                )
                self._task_starts = dict(kept)
                self.add(*filter(None, [remark_on(event, view)]))
            case "rules_listed" if view.ready:
                self.add(rules_block(event, view.ready.approval))
            case "task_moved" if event.state == "in_progress":
                self._task_starts.setdefault(event.task, len(self.blocks) - 1)
            case "shell_started":
                self._shells[event.id] = OwnCommand(event)
                self.add(self._shells[event.id])
            case "shell_finished" if own := self._shells.pop(event.shell, None):
                own.end = event
                own.changed()
                self.redraw()
            case "reset":
                self._clear()
                self.redraw()
            case "reported":
                self.add(Reply(event.text, finished=True))
            case "compacted":
                self.add(Compaction(event))
            case "notice":
                self.add_notice(event.text, event.level)
            case "result":
                self._end_turn(event, view)
            case _ if remark := remark_on(event, view):
                self.add(remark)

    def _stream(self, kind: type[Growing], text: str) -> None:
        if not self._streaming or not isinstance(self._streaming[-1], kind):
            if self._streaming:
                self._streaming[-1].finish()
            self._streaming.append(kind())
            self.blocks.append(self._streaming[-1])
        self._streaming[-1].add(text)
        self.redraw()

    def _drop_stream(self) -> None:
        for block in self._streaming:
            del self.blocks[next(i for i in count(-1, -1) if self.blocks[i] is block)]
        self._streaming.clear()
        self.redraw()

    def _settle(self, message: "AssistantMessage") -> None:
        parts = [part for part in message.parts if part.type != "call" and part.text]
        if [block.text for block in self._streaming] == [part.text for part in parts]:
            for block in self._streaming:
                block.finish()
            self._streaming.clear()
        else:
            self._drop_stream()
            for part in parts:
                self.blocks.append(
                    (Reply if part.type == "text" else Thought)(part.text, finished=True)
                )
        self.redraw()

    def _start_call(self, start: "ToolStarted") -> None:
        spaced = not isinstance(self.blocks[-1], Call | CheckRun)
        if start.group and start.call_id not in self._groups:
            heading = Parallel(len(start.group), start.at, spaced=spaced)
            self._groups.update(dict.fromkeys(start.group, heading))
            self.blocks.append(heading)
        self._calls[start.call_id] = Call(start, spaced=spaced and not start.group)
        self.add(self._calls[start.call_id])

    def _finish_call(self, end: "ToolFinished") -> None:
        if heading := self._groups.pop(end.call_id, None):
            heading.count(end)
        if call := self._calls.pop(end.call_id, None):
            call.end = end
            call.changed()
        self.redraw()

    def _end_turn(self, result: "Result", view: "SessionView") -> None:
        self._drop_stream()
        finished_a_plan, self._plan_finished = self._plan_finished, False
        for remark in ending(result, view, finished_a_plan=finished_a_plan):
            self.add(remark)

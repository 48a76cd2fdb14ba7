"""Gives the transcript its shape: a section for each task, and a fold for each run of reads.

- Only the model's work goes into a task's fold. What the person wrote or ran, the reply to that,
  and all that Pilothouse has to tell them, stay in view.
- A task folds when it is done. One that failed, or was given up, stays open.
- A run of reads is broken by anything but thinking.
- Nothing closes under the eyes of someone who has scrolled to it, or has their cursor in it.
"""

from typing import TYPE_CHECKING

from pilothouse.tui.panes.line_view import LineView
from pilothouse.tui.render.blocks import Block, Fold
from pilothouse.tui.render.calls import CallBlock
from pilothouse.tui.render.headings import FEWEST_FOLDED_READS, ReadsHeading, TaskEnd, TaskHeading
from pilothouse.tui.render.messages import ThinkingBlock

if TYPE_CHECKING:
    from pilothouse.core.plans.progress import TaskProgress
    from pilothouse.core.protocol.entries import ToolFinished, ToolStarted


class Outline:
    """Appends the model's work to a pane, under the headings that it belongs to."""

    def __init__(self, pane: LineView) -> None:
        self.task_starts: dict[str, int] = {}
        """The index of the heading at which work on each task began."""
        self._pane = pane
        self._task: TaskHeading | None = None
        self._task_index = 0
        self._reads: ReadsHeading | None = None
        self._reads_indexes = range(0)
        """From the heading of the latest run of reads to its last call."""
        self._runs_by_call: dict[str, ReadsHeading] = {}

    def add_work(self, block: Block) -> None:
        self._pane.blocks.append(block)
        self.count_as_work(len(self._pane.blocks) - 1)

    def count_as_work(self, index: int) -> None:
        if self._task and index > self._task_index:
            self._pane.folds.include(index, self._task)

    def move_task(self, progress: "TaskProgress") -> None:
        """Takes in the new state of a task."""
        is_current = self._task is not None and self._task.task.id == progress.task.id
        if progress.state in ("in_progress", "validating"):
            if not is_current:
                self._start_task(progress)
        elif is_current:
            self._end_task(progress)
        elif progress.state in ("done", "failed", "skipped"):
            self._pane.blocks.append(TaskEnd(progress))

    def leave_task(self) -> None:
        """Ends the section of a task whose plan has been closed or replaced."""
        if self._task:
            self._task.pause()
        self._task = None

    def add_read(self, start: "ToolStarted", *, spaced: bool) -> CallBlock:
        """Adds a call that only looks. `spaced` is for one that starts a run."""
        blocks = self._pane.blocks
        run = self._reads
        if run is None or not self._only_thought_since(self._reads_indexes.stop):
            run = ReadsHeading(spaced=spaced)
            self._reads = run
            self.add_work(run)
            self._reads_indexes = range(len(blocks) - 1, len(blocks))
        call = CallBlock(start, spaced=isinstance(blocks[-1], ThinkingBlock))
        self.add_work(call)
        for index in range(self._reads_indexes.stop, len(blocks)):
            self._pane.folds.include(index, run)
        self._reads_indexes = range(self._reads_indexes.start, len(blocks))
        self._runs_by_call[start.call_id] = run
        run.add_started(start)
        if run.size == FEWEST_FOLDED_READS:
            self._close(run, self._reads_indexes.start)
        return call

    def finish_call(self, end: "ToolFinished") -> None:
        if run := self._runs_by_call.pop(end.call_id, None):
            run.add_finished(end)

    def _only_thought_since(self, start: int) -> bool:
        blocks = self._pane.blocks
        return all(isinstance(blocks[index], ThinkingBlock) for index in range(start, len(blocks)))

    def _start_task(self, progress: "TaskProgress") -> None:
        self.leave_task()
        self._task = TaskHeading(progress)
        self._task_index = len(self._pane.blocks)
        self.task_starts.setdefault(progress.task.id, self._task_index)
        self._pane.blocks.append(self._task)

    def _end_task(self, progress: "TaskProgress") -> None:
        assert self._task is not None
        end = TaskEnd(progress)
        self._task.finish(end)
        # A task that is pending again has a remark, which gives the reason.
        if progress.state != "pending":
            self.add_work(end)
        if progress.state == "done":
            self._close(self._task, self._task_index)
        self._task = None

    def _close(self, fold: Fold, index: int) -> None:
        """Lets a fold close whose blocks reach from its heading, at `index`, to the end."""
        pane = self._pane
        is_being_read = pane.cursor is not None and pane.cursor > index
        if pane.scroller.top is not None:
            in_view = pane.scroller.window(pane.height)
            is_being_read = is_being_read or any(block > index for block, _ in in_view)
        fold.can_close = True
        fold.flipped = is_being_read and not pane.expanded
        fold.changed()

"""Finds the files that calls touch, so that the instructions for those files reach the model."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pilothouse.core.base.errors import ToolError
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.replies import ToolCall


def reach(runtime: Runtime, names: Iterable[str]) -> None:
    """For after a call has touched these files or folders."""
    paths = dict.fromkeys(map(runtime.workspace.files.resolve, names))
    runtime.shared.instructions.reach(runtime.guard, paths, room_for_instructions(runtime))


def must_read_instructions_first(runtime: Runtime, calls: Sequence[ToolCall]) -> bool:
    """Whether the first call would change a file whose instructions the model has not read.

    If so, those for the later calls are sent too, so that the batch has to wait only once.
    """
    paths = list(_paths_to_change(runtime, calls[0]))
    instructions = runtime.shared.instructions
    room = room_for_instructions(runtime)
    if not paths or not instructions.must_wait(runtime.guard, paths, room):
        return False
    later_paths = [path for call in calls[1:] for path in _paths_to_change(runtime, call)]
    instructions.reach(runtime.guard, later_paths, room)
    return True


def room_for_instructions(runtime: Runtime) -> int:
    return runtime.window.meter.whole_bytes(runtime.state.history)


def _paths_to_change(runtime: Runtime, call: ToolCall) -> Iterator[Path]:
    try:
        tool, arguments = runtime.toolbox.parse(call)
        for part in tool.parts_of(arguments):
            if part.tool.traits.writes_file and (name := part.tool.path_touched(part.arguments)):
                yield runtime.workspace.files.resolve(name)
    except (ToolError, OSError, ValueError):
        return  # The call says what is wrong with it when it runs.

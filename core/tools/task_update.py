"""The tool with which the model moves a task of the plan."""

from pydantic import Field

from pilothouse.core.checks.transitions import RequestedState, move_task
from pilothouse.core.tools.base import Arguments, CallContext, SessionTool, ToolOutput


class TaskUpdateArguments(Arguments):
    """A task, and the state that the model asks for."""

    id: str
    state: RequestedState
    note: str = ""
    next: str | None = Field(None, description="A task to start once this one is closed")


class TaskUpdate(SessionTool[TaskUpdateArguments]):
    """A task is done only if its checks pass. The check runner asks the guard about each."""

    name = "task_update"
    effect = "progress"
    arguments = TaskUpdateArguments

    async def run(self, arguments: TaskUpdateArguments, context: CallContext) -> ToolOutput:
        from pilothouse.core.checks.runner import CheckRunner  # Late, for a quick start.

        check_runner = CheckRunner(context.journal, context.workspace, context.guard)
        outcome = await move_task(
            check_runner, arguments.id, arguments.state, arguments.note, arguments.next
        )
        return ToolOutput(outcome)

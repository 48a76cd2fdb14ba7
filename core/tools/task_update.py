from pilothouse.core.checks.runner import CheckRunner
from pilothouse.core.checks.transitions import RequestedState, move_task
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput


class TaskArguments(Arguments):
    id: str
    state: RequestedState
    note: str = ""


class TaskUpdate(Tool[TaskArguments]):
    name, effect, arguments = "task_update", "progress", TaskArguments

    async def run(self, arguments: TaskArguments, context: CallContext) -> ToolOutput:
        check_runner = CheckRunner(context.journal, context.workspace, context.guard)
        return ToolOutput(
            await move_task(check_runner, arguments.id, arguments.state, arguments.note)
        )

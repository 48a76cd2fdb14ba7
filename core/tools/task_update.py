from pilothouse.core.checks.runner import Checker
from pilothouse.core.checks.transitions import Wanted, move_task
from pilothouse.core.tools.base import Arguments, CallContext, Done, Tool


class TaskArguments(Arguments):
    id: str
    state: Wanted
    note: str = ""


class TaskUpdate(Tool[TaskArguments]):
    name, effect, arguments = "task_update", "progress", TaskArguments

    async def run(self, arguments: TaskArguments, context: CallContext) -> Done:
        checker = Checker(context.journal, context.workspace, context.guard)
        return Done(await move_task(checker, arguments.id, arguments.state, arguments.note))

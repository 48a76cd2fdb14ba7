from typing import Literal

from pilothouse.core.errors import ToolError, ToolRefusal
from pilothouse.core.plans.checks import run_check
from pilothouse.core.plans.outline import next_move
from pilothouse.core.plans.rules import move_refusal
from pilothouse.core.protocol.plans import TaskMoved
from pilothouse.core.text import clip
from pilothouse.core.tools.base import Arguments, CallContext, Done, Tool


class TaskArguments(Arguments):
    id: str
    state: Literal["in_progress", "done", "failed", "skipped"]
    note: str = ""


class TaskUpdate(Tool[TaskArguments]):
    name, effect, arguments = "task_update", "progress", TaskArguments

    async def run(self, arguments: TaskArguments, context: CallContext) -> Done:
        board, id, state = context.journal.state.board, arguments.id.strip(), arguments.state
        if state == "in_progress" and board.current and board.current.task.id == id:
            return Done(f"{id} is in progress.")
        if refusal := move_refusal(board, id, "validating" if state == "done" else state):
            raise ToolRefusal(refusal)
        passed = await _validate(id, context) if state == "done" else []
        context.journal.record(TaskMoved(task=id, state=state, note=arguments.note))
        if state == "in_progress":
            return Done(f"{id} is in progress.")
        proof = f" Passed: {', '.join(passed)}." if passed else ""
        return Done(f"{id} is {state}.{proof} {next_move(board)}")


async def _validate(task: str, context: CallContext) -> list[str]:
    """Runs the checks that are due and returns their ids, or raises with what failed."""
    journal = context.journal
    due = [check for check in journal.state.board.checks_due(task) if check.run]
    journal.record(TaskMoved(task=task, state="validating"))
    try:
        results = [await run_check(check, journal, context.shell) for check in due]
        failed = [(check, run) for check, run in zip(due, results, strict=True) if not run.ok]
        if failed:
            share = context.shell.output_limit // len(failed)
            reports = (
                f"{check.id} failed: `{check.run}` {run.ending}.\n{clip(run.output, share + 500)}"
                for check, run in failed
            )
            advice = f"{task} is still in progress. Fix the cause, then set it to done again."
            raise ToolError("\n".join([*reports, advice]))
    except BaseException:
        journal.record(TaskMoved(task=task, state="in_progress"))
        raise
    return [check.id for check in due]

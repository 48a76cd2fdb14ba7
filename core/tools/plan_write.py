from typing import Annotated

from pydantic import Field, StringConstraints

from pilothouse.core.errors import ToolError
from pilothouse.core.plans.rules import plan_faults
from pilothouse.core.protocol.plans import Plan, PlanDrafted
from pilothouse.core.tools.base import Arguments, CallContext, Done, Tool

Filled = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class TaskArguments(Arguments):
    id: Filled
    title: Filled


class CheckArguments(Arguments):
    id: Filled
    covers: list[Filled] = Field(description="Task ids")
    condition: Filled
    run: str | None = Field(None, description="Shell command; exit 0 is a pass")
    timeout: float | None = Field(None, gt=0, le=86_400, description="Seconds; default 600")


class PlanArguments(Arguments):
    title: Filled
    detail: str = Field("", description="The approach, in Markdown")
    tasks: list[TaskArguments]
    checks: list[CheckArguments]


class PlanWrite(Tool[PlanArguments]):
    name, effect, arguments = "plan_write", "session", PlanArguments

    async def run(self, arguments: PlanArguments, context: CallContext) -> Done:
        fields = arguments.model_dump()
        for check in fields["checks"]:
            # A blank command would exit 0, and so pass for proof.
            check["run"] = (check["run"] or "").strip() or None
        plan = Plan.model_validate(fields)
        if faults := plan_faults(plan):
            raise ToolError(f"The plan was not accepted. {' '.join(faults)} Send it again.")
        version = context.journal.state.board.last_version + 1
        context.journal.record(PlanDrafted(version=version, plan=plan))
        return Done(f"Plan v{version} is a draft. The person's decision comes next.")

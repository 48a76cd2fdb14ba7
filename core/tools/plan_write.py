from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.checks.drafting import draft_plan
from pilothouse.core.plans.document import Document, write_plan
from pilothouse.core.plans.items import ID_SHAPE, LONGEST_TIMEOUT, canonical
from pilothouse.core.plans.outline import decision_lines, finding_lines
from pilothouse.core.plans.revisions import Revisions
from pilothouse.core.plans.rules import plan_faults, plan_warnings
from pilothouse.core.protocol.plans import Access, Plan
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput

OneLine = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    AfterValidator(lambda text: " ".join(text.split())),
]
Id = Annotated[
    str,
    StringConstraints(strip_whitespace=True, pattern=f"^{ID_SHAPE}$"),
    AfterValidator(canonical),
]


class TaskArguments(Arguments):
    id: Id
    title: OneLine


class CheckArguments(Arguments):
    id: Id
    covers: list[Id] = Field(description="Task ids")
    condition: OneLine
    run: str | None = Field(None, description="Shell command; exit 0 is a pass")
    access: Access | None = None
    timeout: float | None = Field(
        None, ge=0.001, le=LONGEST_TIMEOUT, description="Seconds; default 600"
    )


class Response(Arguments):
    id: str
    accepted: bool
    reason: OneLine


class PlanArguments(Arguments):
    title: OneLine
    detail: str = Field("", description="The approach, in Markdown")
    tasks: list[TaskArguments]
    checks: list[CheckArguments]
    responses: list[Response] = Field([], description="To a critique's findings")


class PlanWrite(Tool[PlanArguments]):
    name, effect, arguments = "plan_write", "session", PlanArguments

    async def run(self, arguments: PlanArguments, context: CallContext) -> ToolOutput:
        plan = _plan(arguments, context.journal.state.plan_state.revisions)
        try:
            if faults := plan_faults(plan):
                raise UserError(" ".join(fault for _, fault in faults))
            document = Document(plan, plan_warnings(plan))
            draft = draft_plan(
                context.journal, context.files.root, document, write_plan(plan), "model"
            )
        except UserError as error:
            raise ToolError(f"The plan was not accepted. {error} Send it again.") from None
        said = [f"Plan v{draft.version} is a draft.", *draft.warnings]
        return ToolOutput(f"{' '.join(said)} The person's decision comes next.")


def _plan(arguments: PlanArguments, revisions: Revisions) -> Plan:
    fields = arguments.model_dump(exclude={"responses"})
    for check in fields["checks"]:
        # A blank command would exit 0, and so pass for proof.
        lines = (check["run"] or "").replace("\r\n", "\n").replace("\r", "\n")
        check["run"], check["covers"] = lines.strip() or None, list(dict.fromkeys(check["covers"]))
    last = revisions.latest.plan if revisions.latest else Plan(title="", tasks=())
    for check in fields["checks"]:
        # The model has no way to write these, so it must not lose them either.
        check["remarks"] = next((old.remarks for old in last.checks if old.id == check["id"]), "")
    fields["decisions"] = f"{last.decisions}\n{decision_lines(revisions.decisions)}".strip()
    fields["critique"] = f"{last.critique}\n{_verdicts(arguments.responses, revisions)}".strip()
    return Plan.model_validate(fields)


def _verdicts(responses: list[Response], revisions: Revisions) -> str:
    given = {response.id.strip().upper(): response for response in responses}
    if missing := [finding for finding in revisions.findings if finding.id not in given]:
        raise ToolError(
            "The plan was not accepted. In `responses`, accept or reject each of these with a "
            f"reason, then send it again.\n{finding_lines(missing)}"
        )
    return "\n".join(
        f"{finding_lines([finding])} **{'Accepted' if response.accepted else 'Rejected'}:** "
        + response.reason
        for finding in revisions.findings
        for response in [given[finding.id]]
    )

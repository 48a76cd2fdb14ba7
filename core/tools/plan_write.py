"""The tool with which the model drafts a plan."""

from collections.abc import Sequence
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field, StringConstraints

from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.checks.drafting import draft_plan
from pilothouse.core.plans.items import ID_SHAPE, LONGEST_TIMEOUT, canonical_id, tidy_detail
from pilothouse.core.plans.outline import decision_lines, finding_lines
from pilothouse.core.plans.revisions import Revisions, items_of
from pilothouse.core.plans.rules import plan_faults, plan_warnings
from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.plans import Access, Check, Plan, Task
from pilothouse.core.tools.base import Arguments, CallContext, SessionTool, ToolOutput

OneLine = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    AfterValidator(lambda text: " ".join(text.split())),
]
Id = Annotated[
    str,
    StringConstraints(strip_whitespace=True, pattern=f"^{ID_SHAPE}$"),
    AfterValidator(canonical_id),
]


class TaskArguments(Arguments):
    """One task of the plan."""

    id: Id
    title: OneLine
    detail: Annotated[str, AfterValidator(tidy_detail)] = Field("", description="Files, steps")
    after: list[Id] | None = Field(
        None, description="Earlier tasks that it needs or shares files with; default all"
    )


class CheckArguments(Arguments):
    """One check, and the tasks that it proves."""

    id: Id
    covers: list[Id] = Field(description="Task ids")
    condition: OneLine
    run: str | None = Field(None, description="Shell command; exit 0 passes")
    access: Access | None = None
    timeout: float | None = Field(
        None, ge=0.001, le=LONGEST_TIMEOUT, description="Seconds; default 600"
    )
    may_change: list[OneLine] = Field([], description="Failing tests to edit")


Item = TypeVar("Item", TaskArguments, CheckArguments)


class Response(Arguments):
    """The model's answer to one finding of a critique."""

    id: str
    accepted: bool
    reason: OneLine


class PlanArguments(Arguments):
    """A whole plan or, with `revise`, only what differs from the last version."""

    title: OneLine | None = None
    detail: str = Field("", description="The approach, in Markdown")
    tasks: list[TaskArguments] = Field([])
    checks: list[CheckArguments] = Field([])
    revise: bool = Field(
        default=False, description="Keep all of the last version that you do not send"
    )
    remove: list[Id] = Field([], description="With revise: ids to drop")
    responses: list[Response] = Field([], description="To a critique's findings")


class PlanWrite(SessionTool[PlanArguments]):
    """Makes a draft. Only the person can put it into force."""

    name = "plan_write"
    effect = "session"
    arguments = PlanArguments

    async def run(self, arguments: PlanArguments, context: CallContext) -> ToolOutput:
        from pilothouse.core.plans.document import PlanDocument, write_plan  # Late: it is slow.

        plan_state = context.journal.state.plan_state
        source = plan_state.revisions.source
        # The tasks of the person's file stay unless they are removed by name.
        has_their_tasks = source is not None and bool(source.tasks)
        if arguments.revise or arguments.remove or arguments.title is None or has_their_tasks:
            arguments = _as_whole_plan(arguments, plan_state)
        plan = _to_plan(arguments, plan_state.revisions)
        try:
            if source:
                from pilothouse.core.plans.foreign.fidelity import held_to_file  # Rarely needed.

                may_depart = plan_state.revisions.may_depart_from_source
                plan = held_to_file(plan, source, may_depart=may_depart)
            if faults := plan_faults(plan):
                raise UserError(" ".join(fault for _, fault in faults))
            document = PlanDocument(plan, plan_warnings(plan))
            text = write_plan(plan)
            draft = draft_plan(context.journal, context.files.root, document, text, "model")
        except UserError as error:
            raise ToolError(f"The plan was not accepted. {error} Send it again.") from None
        sentences = [f"Plan v{draft.version} is a draft.", *draft.warnings]
        return ToolOutput(f"{' '.join(sentences)} The person's decision comes next.")


def _as_whole_plan(revision: PlanArguments, plan_state: PlanState) -> PlanArguments:
    """Lays a revision over the last version. An item keeps the fields that are not sent."""
    revisions = plan_state.revisions
    base = plan_state.plan if plan_state.active else None
    if revisions.latest and not revisions.latest_was_discarded:
        base = revisions.latest.plan
    if source := plan_state.undrafted:
        base = Plan(title=source.title, tasks=source.tasks_to_do)
    if base is None and revision.title is None:
        raise ToolError("There is no plan to revise. Send a whole one: title, tasks and checks.")
    if base is None:
        return revision
    if unknown := set(revision.remove) - {item.id for item in items_of(base)}:
        raise ToolError(f"The plan has no {', '.join(sorted(unknown))} to remove.")

    tasks = _laid_over(base.tasks, revision.tasks, TaskArguments, revision.remove)
    checks = []
    for check in _laid_over(base.checks, revision.checks, CheckArguments, revision.remove):
        covers = [id for id in check.covers if id not in revision.remove]
        checks.append(check.model_copy(update={"covers": covers}))
    whole = {"title": revision.title or base.title, "detail": revision.detail or base.detail}
    return revision.model_copy(update=whole | {"tasks": tasks, "checks": checks})


def _laid_over(
    old: Sequence[Task | Check], sent: Sequence[Item], kind: type[Item], removed: list[str]
) -> list[Item]:
    """Returns the items in their old order, and then the new ones."""
    fields = {item.id: item.model_dump(mode="json", include=set(kind.model_fields)) for item in old}
    for item in sent:
        fields[item.id] = fields.get(item.id, {}) | item.model_dump(exclude_unset=True)
    return [kind.model_validate(values) for id, values in fields.items() if id not in removed]


def _to_plan(arguments: PlanArguments, revisions: Revisions) -> Plan:
    """Carries over the parts of the last version that the model has no way to write."""
    last = revisions.latest.plan if revisions.latest else Plan(title="", tasks=())
    remarks = {check.id: check.remarks for check in last.checks}
    fields = arguments.model_dump(exclude={"responses", "revise", "remove"})
    fields["checks"] = [_to_check(check, remarks.get(check.id, "")) for check in arguments.checks]
    fields["decisions"] = f"{last.decisions}\n{decision_lines(revisions.decisions)}".strip()
    responses = _response_lines(arguments.responses, revisions)
    fields["critique"] = f"{last.critique}\n{responses}".strip()
    return Plan.model_validate(fields)


def _to_check(arguments: CheckArguments, remarks: str) -> Check:
    command = (arguments.run or "").replace("\r\n", "\n").replace("\r", "\n").strip()
    fields = arguments.model_dump()
    fields["run"] = command or None  # A blank command would exit 0, and so pass for proof.
    fields["covers"] = list(dict.fromkeys(arguments.covers))
    fields["may_change"] = list(dict.fromkeys(arguments.may_change))
    fields["remarks"] = remarks
    return Check.model_validate(fields)


def _response_lines(responses: list[Response], revisions: Revisions) -> str:
    by_id = {response.id.strip().upper(): response for response in responses}
    if unanswered := [finding for finding in revisions.findings if finding.id not in by_id]:
        raise ToolError(
            "The plan was not accepted. In `responses`, accept or reject each of these with a "
            f"reason, then send it again.\n{finding_lines(unanswered)}"
        )
    lines = []
    for finding in revisions.findings:
        response = by_id[finding.id]
        verdict = "Accepted" if response.accepted else "Rejected"
        lines.append(f"{finding_lines([finding])} **{verdict}:** {response.reason}")
    return "\n".join(lines)

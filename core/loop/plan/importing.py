"""Starts a plan from a file that the person names."""

from contextlib import suppress

from pilothouse.core.base.errors import UserError
from pilothouse.core.checks.drafting import draft_from_file
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.folder import PlanFile, save_source
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import ModeChanged, Note
from pilothouse.core.protocol.plans import PlanImported


def take_plan_file(runtime: Runtime, file: PlanFile | PlanImported) -> None:
    """One in our format is a draft at once. The model is asked to make a draft of any other."""
    if isinstance(file, PlanFile):
        draft_from_file(runtime.journal, runtime.workspace.files.root, file)
    else:
        _import(runtime, file)


def holds_back_incomplete_draft(runtime: Runtime) -> bool:
    """Asks the model about the parts of the file that none of its own tasks takes.

    That is for a first draft that `--approve-plan` would approve with its warning unread. The draft
    keeps waiting, so it still gets that approval if the model stops without a revision.
    """
    plan_state = runtime.state.plan_state
    source = plan_state.revisions.source
    is_first_draft = plan_state.revisions.previous is None
    if not (runtime.shared.approvals.approved_in_advance and plan_state.draft and is_first_draft):
        return False
    if source is None or source.tasks:
        return False
    from pilothouse.core.plans.foreign.fidelity import parts_in_no_task  # Late, for a quick start.

    parts = "; ".join(parts_in_no_task(plan_state.draft.plan, source))
    if not parts:
        return False
    runtime.journal.notify(f"The draft goes back once, since no task takes: {parts}.")
    runtime.journal.record(Note(text=note("plan_leaves_out", name=source.name, parts=parts)))
    return True


def _import(runtime: Runtime, source: PlanImported) -> None:
    from pilothouse.core.plans.foreign import briefing  # Late, for a quick start.

    journal = runtime.journal
    plan_state = runtime.state.plan_state
    # An earlier release drafted some files of pi-plans just as they were.
    held = plan_state.revisions.source or plan_state.revisions.latest
    if held and held.text == journal.redactor.redact(source.text):
        return
    if plan_state.active:
        raise UserError(
            f"Plan v{plan_state.version} is in force, and {source.name} is not what it came from. "
            "Go on without naming a file, or end that plan first with /stop."
        )
    journal.require_go_ahead()  # Saving would make a folder that has moved away again.
    root = runtime.workspace.files.root
    with suppress(OSError):  # The log has the text too.
        copy = save_source(root, source).relative_to(root)
        source = source.model_copy(update={"saved_as": str(copy)})
    journal.record(source)
    if runtime.state.mode != "plan":
        journal.record(ModeChanged(mode="plan"))
    journal.notify(briefing.what_was_read(source))
    journal.record(Note(text=briefing.request_to_draft(source, runtime.window.output_limit)))

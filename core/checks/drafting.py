"""Makes the next version of the plan, from the model's call or from the user's text."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.plans.can_fail import require_checks_can_fail
from pilothouse.core.plans.folder import PLANS, PlanFile, read_plan_file, save_version, version_of
from pilothouse.core.protocol.plans import DraftClosed, PlanDrafted
from pilothouse.core.session.journal import Journal

if TYPE_CHECKING:
    from pilothouse.core.plans.document import PlanDocument

Author = Literal["model", "person"]


def draft_plan(
    journal: Journal, root: Path, document: "PlanDocument", text: str, by: Author
) -> PlanDrafted:
    """Saves `text`, which parses to `document`, as the next version, and records the draft."""
    plan_state = journal.state.plan_state
    active_plan = plan_state.plan if plan_state.active else None
    require_checks_can_fail(document, active_plan.checks if active_plan else ())
    if reused := plan_state.revisions.reused_ids(document.plan, active_plan):
        raise UserError(
            f"An earlier version used {', '.join(reused)} for something else. "
            "Give new items new ids."
        )

    latest = plan_state.revisions.latest
    version = latest.version + 1 if latest else 1
    previous_file = root / latest.path if latest and latest.path else None
    if source := plan_state.revisions.source:
        from pilothouse.core.plans.foreign.fidelity import departures  # Late, for a quick start.

        warnings = [*departures(document.plan, source), *document.warnings]
        document = replace(document, warnings=warnings)
        if source.saved_as and not previous_file:
            previous_file = root / source.saved_as
    journal.require_go_ahead()  # Saving would make a folder that has moved away again.
    try:
        file, version = save_version(root, previous_file, document.plan.title, text, version)
        path = str(file.relative_to(root))
    except OSError as error:
        journal.notify(f"The plan is in the session only: {error.strerror}: {error.filename}.")
        path = ""
    return journal.record(_draft_entry(document, text, by, path, version))


def draft_from_file(journal: Journal, root: Path, file: PlanFile) -> None:
    """Drafts the plan in a file that the user named, unless the session already has it."""
    plan_state = journal.state.plan_state
    latest = plan_state.revisions.latest
    if latest and latest.text == journal.redactor.redact(file.text):
        is_still_in_use = latest in (plan_state.draft, plan_state.approved)
        if is_still_in_use:
            return
    if plan_state.revisions.source and not plan_state.active:
        journal.record(DraftClosed(outcome="discarded"))  # This file takes the other's place.
        latest = None
    version = version_of(file.path, root)
    if version and latest is None:
        # The file is a version that another session saved, so it needs no copy.
        require_checks_can_fail(file.document)
        path = f"{PLANS}/{file.path.parent.name}/{file.path.name}"
        journal.record(_draft_entry(file.document, file.text, "person", path, version))
    else:
        draft_plan(journal, root, file.document, file.text, "person")


def edited_text(journal: Journal, root: Path) -> str | None:
    """Returns the text of the current version's file if someone has changed it, or else None."""
    plan_state = journal.state.plan_state
    current = plan_state.draft
    if current is None and plan_state.active:
        current = plan_state.approved
    if current is None or not current.path:
        return None
    file = root / current.path
    if not file.is_file():
        return None
    if current is not plan_state.revisions.latest:
        return None  # That edit became a later version, which the user then turned down.
    text = read_plan_file(file)
    # The log holds the text with its secrets redacted.
    if journal.redactor.redact(text).strip() == current.text.strip():
        return None
    return text


def draft_edit(journal: Journal, root: Path, text: str) -> None:
    """Drafts the user's edited text as the next version."""
    from pilothouse.core.plans.document import parse_plan  # Late, for a quick start.

    latest = journal.state.plan_state.revisions.latest
    name_in_errors = Path(latest.path).name if latest and latest.path else "The plan"
    document = parse_plan(text, name_in_errors)
    draft_plan(journal, root, document, text.rstrip("\n") + "\n", "person")


def _draft_entry(
    document: "PlanDocument", text: str, by: Author, path: str, version: int
) -> PlanDrafted:
    return PlanDrafted(
        version=version,
        plan=document.plan,
        by=by,
        path=clean(path),
        text=text,
        warnings=tuple(document.warnings),
    )

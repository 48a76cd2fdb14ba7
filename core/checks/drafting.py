"""Makes the next version of the plan, from the model's call or from a person's text."""

from pathlib import Path
from typing import Literal

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.plans.document import Document, parse_plan
from pilothouse.core.plans.folder import PLANS, PlanFile, read_plan_file, save_version, version_of
from pilothouse.core.protocol.plans import PlanDrafted
from pilothouse.core.session.journal import Journal


def draft_plan(
    journal: Journal, root: Path, document: Document, text: str, by: Literal["model", "person"]
) -> PlanDrafted:
    plan_state, plan = journal.state.plan_state, document.plan
    latest = plan_state.revisions.latest
    if reused := plan_state.revisions.reused_ids(
        plan, plan_state.plan if plan_state.active else None
    ):
        raise UserError(
            f"An earlier version used {', '.join(reused)} for something else. "
            "Give new items new ids."
        )
    version, name = latest.version + 1 if latest else 1, ""
    try:
        beside = root / latest.path if latest and latest.path else None
        path, version = save_version(root, beside, plan.title, text, version)
        name = str(path.relative_to(root))
    except OSError as error:
        journal.notify(f"The plan is in the session only: {error.strerror}: {error.filename}.")
    return journal.record(_drafted(document, text, by, name, version))


def draft_from_file(journal: Journal, root: Path, file: PlanFile) -> None:
    path, text, document, plan_state = file.path, file.text, file.document, journal.state.plan_state
    latest = plan_state.revisions.latest
    if (
        latest
        and latest.text == journal.redactor.redact(text)
        and latest in (plan_state.draft, plan_state.approved)
    ):
        return
    version = version_of(path, root)
    if version and latest is None:
        name = f"{PLANS}/{path.parent.name}/{path.name}"
        journal.record(_drafted(document, text, "person", name, version))
    else:
        draft_plan(journal, root, document, text, "person")


def edited_text(journal: Journal, root: Path) -> str | None:
    """What the newest version's file holds, if someone has changed it."""
    plan_state = journal.state.plan_state
    newest = plan_state.draft or (plan_state.approved if plan_state.active else None)
    if not newest or not newest.path or not (root / newest.path).is_file():
        return None
    if newest is not plan_state.revisions.latest:
        return None  # That edit became a later version, which the person then turned down.
    text = read_plan_file(root / newest.path)
    return text if journal.redactor.redact(text).strip() != newest.text.strip() else None


def draft_edit(journal: Journal, root: Path, text: str) -> None:
    latest = journal.state.plan_state.revisions.latest
    name = Path(latest.path).name if latest and latest.path else "The plan"
    draft_plan(journal, root, parse_plan(text, name), text.rstrip("\n") + "\n", "person")


def _drafted(
    document: Document, text: str, by: Literal["model", "person"], path: str, version: int
) -> PlanDrafted:
    return PlanDrafted(
        version=version,
        plan=document.plan,
        by=by,
        path=clean(path),
        text=text,
        warnings=tuple(document.warnings),
    )

"""Takes a session's last landing back out of its origin.

- Later edits to the landed files are kept. If one overlaps the landing, nothing is changed.
- The base moves back with it, so the work counts as not landed, and can land again.
"""

from dataclasses import replace
from pathlib import Path

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.checks.git_change import read_version
from pilothouse.core.engine.landing.applying import apply, commit_base, obstacles
from pilothouse.core.engine.landing.history import StoredLanding, last_landing
from pilothouse.core.engine.landing.landed_checks import forget_landed_checks
from pilothouse.core.engine.landing.merge import Sides, merge
from pilothouse.core.engine.landing.outcome import LandingOutcome
from pilothouse.core.engine.landing.site import Report, Site, open_site
from pilothouse.core.session.worktree_record import WorktreeRecord
from pilothouse.core.settings.launch import Launch
from pilothouse.core.system.checkpoint_store import EXECUTABLE_MODE, KEPT_DAYS, LINK_MODE
from pilothouse.core.system.git import GitError, run_git
from pilothouse.core.undo.file_states import exact_path, mode_of
from pilothouse.core.undo.transaction import Intent
from pilothouse.core.workspace.swaps import Swap


async def undo_landing(launch: Launch, session: str, report: Report) -> LandingOutcome:
    """Raises `UserError`, and then no file has been changed."""
    async with open_site(launch, session, report) as site:
        origin = site.record.origin
        landing = last_landing(site.folder, site.record)
        if landing is None:
            raise UserError(
                f"Session {site.session} has no landing to undo. "
                f"Land its work with: pilothouse land {site.session}"
            )
        sides = await _reversal(site, landing, origin)
        merged = await merge(sides, site.scratch, site.env)
        changes = merged.differences_from(sides.ours)
        if conflicts := merged.conflicts or obstacles(origin, changes):
            names = one_line(", ".join(conflict.path for conflict in conflicts))
            raise UserError(
                f"The landing cannot be undone, because of later changes to {names}. "
                "Nothing was changed. Take those changes out first, or revert by hand."
            )
        base = await _base_without(site, landing, sides)

        def as_undone(record: WorktreeRecord, _: Intent) -> WorktreeRecord:
            landings = record.landings[:-1]
            return replace(
                record, base=base, landed_head=landing.head_before, landed_at=0.0, landings=landings
            )

        await apply(site, origin, sides.ours, changes, as_undone)
        forget_landed_checks(site, landing.base_after)
        files = tuple(map(clean, sorted(changes)))
        return LandingOutcome(
            session=site.session, origin=clean(str(origin)), status="undone", files=files
        )


async def _reversal(site: Site, landing: StoredLanding, origin: Path) -> Sides:
    """Returns the sides of the merge that takes the landing out of the origin."""
    states = [state for step in landing.steps for state in (step.before, step.after)]
    try:
        contents = await site.store_of(origin).contents(states)
    except GitError:
        raise UserError(
            f"The files from before the landing are gone, as they are kept for {KEPT_DAYS} days. "
            "Revert it with git."
        ) from None

    def version(state: str) -> Swap | None:
        mode = mode_of(state)
        return Swap(contents[state], mode == EXECUTABLE_MODE, mode == LINK_MODE) if state else None

    steps = {exact_path(step): step for step in landing.steps}
    return Sides(
        base={path: version(step.after) for path, step in steps.items()},
        ours={path: read_version(origin / path) for path in steps},
        theirs={path: version(step.before) for path, step in steps.items()},
    )


async def _base_without(site: Site, landing: StoredLanding, reversal: Sides) -> str:
    trees = (f"{commit}^{{tree}}" for commit in (site.record.base, landing.base_after))
    ids = await run_git("rev-parse", *trees, cwd=site.record.origin, env=site.env)
    if len(set(ids.split())) == 1:
        return await commit_base(site, {}, like=landing.base_before)

    # A hand-back has since made the origin's files the base, so the landing comes out of that too.
    changed = {file.path: file.old for file in (await site.read_origin()).files}
    in_base = {path: changed.get(path, file) for path, file in reversal.ours.items()}
    merged = await merge(replace(reversal, ours=in_base), site.scratch, site.env)
    return await commit_base(site, reversal.theirs if merged.conflicts else merged.files)

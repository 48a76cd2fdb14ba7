"""Lands a worktree session's work in its origin, once it is proved on the merged tree.

The order of things:
1. The work is read once: all that differs between the session's base and its worktree.
2. It is merged, in memory, with the origin as it is now.
3. The verifier runs on the result, in a view.
4. The origin is read again. If it has changed, the verdict is void, and it goes back to step 2.
5. The files are written, and the base becomes the work that was read, in one step.

What always holds:
- Until step 5 neither tree is written to, and the user's index and branches never are.
- What is applied is what was proved. Only ignored files may have changed in between.
- Work that the session does meanwhile is left for the next landing.
"""

import time
from dataclasses import replace
from functools import partial
from typing import Final, NamedTuple

from pilothouse.core.base.text import clean, counted
from pilothouse.core.checks.change import FileVersions
from pilothouse.core.engine.landing.applying import apply, commit_base, obstacles
from pilothouse.core.engine.landing.history import StoredLanding, save_landing
from pilothouse.core.engine.landing.landed_checks import (
    LandedChecks,
    save_landed_checks,
    uncommitted_landings,
)
from pilothouse.core.engine.landing.merge import merge, unresolved
from pilothouse.core.engine.landing.outcome import LandingOutcome
from pilothouse.core.engine.landing.proving import CheckTerms, prove
from pilothouse.core.engine.landing.site import Report, Site, open_site
from pilothouse.core.session.worktree_record import WorktreeRecord
from pilothouse.core.settings.launch import Launch
from pilothouse.core.undo.transaction import Intent

MOST_ATTEMPTS: Final = 3


class _Work(NamedTuple):
    """What a session's worktree held at one moment."""

    head: str
    files: list[FileVersions]
    read_at: float


async def land_session(
    launch: Launch, session: str, report: Report, terms: CheckTerms | None = None
) -> LandingOutcome:
    """Lands the session with this id. Raises `UserError` if it cannot even be tried.

    Of `launch`, only the variables, the options and the trust count.
    """
    async with open_site(launch, session, report) as site:
        if site.stored.state.in_turn:
            report("Warning: the session's last turn was cut off, so its work may be unfinished.")
        read_at = time.time()
        work = _Work(await site.worktree_head(), await site.read_work(), read_at)
        for attempt in range(MOST_ATTEMPTS):
            if attempt:
                report("Files changed while the checks ran, so the merge is made and checked anew.")
            if outcome := await _attempt(site, work, terms or CheckTerms()):
                return outcome
        origin = clean(str(site.record.origin))
        return LandingOutcome(session=site.session, origin=origin, status="kept_changing")


async def _attempt(site: Site, work: _Work, terms: CheckTerms) -> LandingOutcome | None:
    """Returns None if the origin changed while the checks ran."""
    origin = site.record.origin
    outcome = partial(
        LandingOutcome,
        session=site.session,
        origin=clean(str(origin)),
        worktree=clean(str(site.record.path)),
    )
    in_origin = await site.read_origin()
    sides = site.sides(work.files, in_origin.files)
    merged = await merge(sides, site.scratch, site.env)
    changes = merged.differences_from(sides.ours)
    if conflicts := unresolved(sides) or merged.conflicts or obstacles(origin, changes):
        return outcome(status="conflict", conflicts=tuple(conflicts))

    outcome = partial(outcome, left_behind=await site.ignored_work())
    result = outcome(status="nothing_new")
    earlier = await uncommitted_landings(site)
    passed: tuple[str, ...] = ()
    if changes:
        site.report(f"Merged {counted(len(changes), 'file')} with {origin} as it is now")
        trial = await prove(site, sides.ours, changes, terms, earlier)
        in_origin_now = await site.read_origin()
        if in_origin_now != in_origin or site.sides(work.files, in_origin_now.files) != sides:
            return None
        judged = partial(outcome, proof=trial.proof, reason=trial.reason)
        if not trial.may_land:
            return judged(status="failing", output=trial.output)
        result = judged(status="landed", files=tuple(map(clean, sorted(changes))))
        passed = trial.own_commands

    base = site.record.base
    if work.files:
        base = await commit_base(site, {file.path: file.new for file in work.files})
    await apply(site, origin, sides.ours, changes, partial(_as_landed, site, base, work))
    checks = LandedChecks(
        session=site.session,
        base=base,
        folder=site.record.folder,
        commands=passed,
        files=result.files,
    )
    save_landed_checks(site, [*earlier, checks])
    return result


def _as_landed(
    site: Site, base: str, work: _Work, record: WorktreeRecord, intent: Intent
) -> WorktreeRecord:
    landings = record.landings
    if intent.steps:
        landing = StoredLanding(
            id=intent.id,
            at=time.time(),
            steps=intent.steps,
            base_before=record.base,
            base_after=base,
            head_before=record.landed_head,
        )
        save_landing(site.folder, landing)
        landings += (intent.id,)
    return replace(
        record, base=base, landed_head=work.head, landed_at=work.read_at, landings=landings
    )

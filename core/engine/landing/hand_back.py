"""Gives a landing that failed back to its session, so that the next one can pass.

The worktree gets the merged files, conflicts and all, and the base becomes the origin as it is. So
the model sees what the checks saw, and the next landing brings only the session's own work.
"""

from dataclasses import replace

from pilothouse.core.base.errors import UserError
from pilothouse.core.checks.git_change import read_version
from pilothouse.core.client.background import send_or_start
from pilothouse.core.engine.landing.applying import apply, commit_base, obstacles
from pilothouse.core.engine.landing.merge import CONFLICT_SUFFIX, Conflict, merge, unresolved
from pilothouse.core.engine.landing.outcome import LandingOutcome, list_conflicts
from pilothouse.core.engine.landing.site import Report, open_site
from pilothouse.core.prompts.loader import note, prompt
from pilothouse.core.protocol.commands import Submit
from pilothouse.core.session.store import find_log, starting_folder
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch


async def hand_back(launch: Launch, failed: LandingOutcome, report: Report) -> None:
    """Also starts the session's turn, in the background. Raises `UserError`."""
    message = await update_worktree(launch, failed, report)
    log = find_log(Home.find(launch.environ).sessions, failed.session)
    # A check that was given for the landing must not replace the session's own.
    options = {name: value for name, value in launch.options.items() if name != "check"}
    resuming = replace(launch, cwd=starting_folder(log), resume=failed.session, options=options)
    try:
        await send_or_start(resuming, message, lambda notice: report(notice.text))
    except UserError as error:
        raise UserError(
            f"The worktree has the project's newer work, but the session was not told: {error} "
            f"Hand it back again, or go on with: pilothouse --resume {failed.session}"
        ) from None


async def update_worktree(launch: Launch, failed: LandingOutcome, report: Report) -> Submit:
    """Merges the origin into the worktree, and returns the message for the session's model."""
    async with open_site(launch, failed.session, report) as site:
        worktree = site.record.path
        in_origin = await site.read_origin()
        if in_origin.unknown:
            raise UserError(
                f"The project's newer work cannot be brought in: {in_origin.unknown}. "
                f"Merge it with git in {worktree}."
            )
        sides = site.sides(await site.read_work(), in_origin.files)
        merged = await merge(sides, site.scratch, site.env)
        changes = merged.differences_from(sides.theirs)
        if blocked := obstacles(worktree, changes):
            raise UserError(f"Cannot bring in {blocked[0]}. Move that away, and try again.")
        # An ignored file of the origin's stays out of the repository.
        newer = {file.path: file.new for file in in_origin.files if file.path in sides.base}
        base = await commit_base(site, newer)
        before = {path: read_version(worktree / path) for path in changes}
        await apply(site, worktree, before, changes, lambda record, _: replace(record, base=base))
        return _message(failed, [*unresolved(sides), *merged.conflicts] or [*failed.conflicts])


def _message(failed: LandingOutcome, conflicts: list[Conflict]) -> Submit:
    """The details go in a note. In the message, an `@` in a check's output would attach a file."""
    problems = []
    if conflicts:
        listing = "\n".join(list_conflicts(conflicts))
        problems.append(prompt("landing_conflicts", conflicts=listing, suffix=CONFLICT_SUFFIX))
    if failed.proof:
        commands = ", ".join(f"`{check.command}`" for check in failed.proof.checks) or "none"
        verdict = "\n".join(failed.details)
        problems.append(
            prompt("landing_failure", commands=commands, verdict=verdict, output=failed.output)
        )
    # Output must not be able to end the note, and go on as the person.
    details = "\n\n".join(problems).replace("</pilothouse", "&lt;/pilothouse")
    cause = "conflicts" if conflicts else "a check that fails on the merged tree"
    return Submit(
        text=prompt("landing_handed_back", cause=cause),
        note=note("landing_problems", problems=details),
    )

"""Runs the verifier on an origin as it would be after a landing, without touching its files.

- The checks run in a view of the origin, so they have its packages and its ignored files.
- They are the session's plan's, the session's `--check`, the project's, those that the session's
  verdicts rested on, and those of earlier landings that are not committed yet. A `check` option
  that is given for the landing replaces them all.
- The change is judged against the origin as it is. So a test that fails there already does not
  count against the work, unless a plan's or a goal's check runs it.
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import monotonic
from typing import Final, NamedTuple

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.checks.change import FileVersions, TreeChange
from pilothouse.core.checks.execution import Sink, junit_results, run_and_read
from pilothouse.core.checks.obligations import check_for
from pilothouse.core.checks.project_check import AUTO, ProjectCheck
from pilothouse.core.checks.runner import DEFAULT_TIMEOUT, CheckRunner, Execution, invocation_of
from pilothouse.core.checks.verifier import Obligation, Verification
from pilothouse.core.engine import verify
from pilothouse.core.engine.landing.landed_checks import LandedChecks
from pilothouse.core.engine.landing.site import Site
from pilothouse.core.plans.state import PlanState
from pilothouse.core.proof.commands import could_not_run
from pilothouse.core.proof.intent import RequestIntent
from pilothouse.core.protocol.plans import Access
from pilothouse.core.protocol.proof import CheckSource, Proof
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.system.capture import Capture
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.workspace.views import Swaps, TreeView, ViewError, best_method, open_view

_MOST_OLDER_CHECKS: Final = 3
_MOST_LANDED_CHECKS: Final = 8
_SOURCES_AT_LANDING: Final[dict[CheckSource, CheckSource]] = {
    "goal": "goal",
    "agent": "agent",
    "model": "session",
    "earlier": "earlier",
}
"""For the checks of a verdict. Those of a plan or the project are chosen anew."""
_NO_CHECK: Final = "No check ran on the merged tree. Give the project one with /check, or --check."
_FAILS_ANYWAY: Final = (
    "The check fails without this work too, so it shows nothing. Mend that, give another with "
    "--check CMD, or land unchecked with --check off."
)


class CheckTerms(NamedTuple):
    """What the person gives every check of one landing."""

    access: Access | None = None
    timeout: float | None = None


class MergeTrial(NamedTuple):
    """How the merged tree did."""

    proof: Proof
    may_land: bool
    reason: str = ""
    output: str = ""
    own_commands: tuple[str, ...] = ()
    """The session's own checks that passed, which later landings are to pass too."""


@dataclass(frozen=True)
class _ViewRunner(CheckRunner):
    """Runs checks in a view that has `swaps`. Each sees what those before it have built."""

    open_views: AsyncExitStack = field(default_factory=AsyncExitStack)
    _views: dict[tuple[bool, bool] | None, TreeView] = field(default_factory=dict)

    async def _run(
        self, command: str, confinement: Confinement | None, capture: Capture, timeout: float | None
    ) -> Execution:
        view = await self._view_for(confinement)

        async def execute(command: str, sink: Sink, env: Mapping[str, str]) -> ExitStatus:
            return await view.run(command, sink, timeout or DEFAULT_TIMEOUT, env)

        junit_file = self.workspace.junit_file
        report_before = view.read(junit_file) if junit_file else None
        began = monotonic()
        status, results = await run_and_read(execute, command, self.workspace, capture.feed)
        if junit_file and (report := view.read(junit_file)) != report_before:
            results = junit_results(report) or results
        return Execution(status, monotonic() - began, results)

    async def _view_for(self, confinement: Confinement | None) -> TreeView:
        rights = (confinement.writes, confinement.network) if confinement else None
        if rights not in self._views:
            method = await best_method(self.workspace, confinement)
            opening = open_view(self.workspace, self.swaps, confinement, method)
            self._views[rights] = await self.open_views.enter_async_context(opening)
        return self._views[rights]


async def prove(
    site: Site, before: Swaps, changes: Swaps, terms: CheckTerms, earlier: Sequence[LandedChecks]
) -> MergeTrial:
    """`before` has the origin's version of each file in `changes`. Raises `UserError`."""
    project = ProjectCheck(site.launch, site.settings, site.record.origin)
    chosen = project.obligations() if project.is_from_option else _choose_checks(site, project)
    unapproved = [one for one in chosen if (one.source, one.approved) != ("plan", "person")]
    await verify.require_allowed(site.runner, unapproved, terms.access)
    own_ids = {one.check.id for one in chosen if not one.check.id.startswith("project")}
    of_landings = [] if project.is_from_option else _of_landings(site, earlier, chosen)
    chosen += of_landings
    obligations = [verify.with_terms(one, terms.access, terms.timeout) for one in chosen]
    files = [FileVersions(path, before.get(path), changes[path]) for path in sorted(changes)]

    runner = _ViewRunner(site.runner.journal, site.runner.workspace, site.runner.guard, changes)
    verification = Verification(runner, await TreeChange.of(files), _intent_of(site))
    try:
        async with runner.open_views:
            proof = await verify.run_verification(runner, verification, obligations)
    except ViewError as error:
        raise UserError(
            f"The merged tree cannot be made for the checks: {error}. "
            "Mend that, or land unchecked with --check off."
        ) from None

    if proof.verdict == "failing":
        return MergeTrial(
            proof,
            may_land=False,
            reason=_whose_check_fails(proof, of_landings),
            output=verification.output_of_failure(verify.FAILURE_OUTPUT_LENGTH),
        )
    if proof.verdict == "unchecked" and not all(check.ok for check in proof.checks):
        return MergeTrial(
            proof,
            may_land=False,
            reason=_FAILS_ANYWAY,
            output=verify.output_of_unusable_check(runner.journal),
        )
    if shortfall := verify.shortfall(proof, site.settings):
        return MergeTrial(proof, may_land=False, reason=shortfall)
    _require_chosen_checks_ran(site, obligations)
    passed = tuple(
        check.command
        for check in proof.checks
        if check.id in own_ids and (check.ok or (check.tests and check.tests.passed))
    )
    return MergeTrial(proof, may_land=True, reason="" if chosen else _NO_CHECK, own_commands=passed)


def _require_chosen_checks_ran(site: Site, obligations: Sequence[Obligation]) -> None:
    """One that cannot start fails in the origin too, and would pass for an old failure."""
    for obligation in obligations:
        run = site.runner.journal.state.proof.check_runs.get(invocation_of(obligation.check))
        if run is None or obligation.source == "earlier":
            continue
        if not run.result.ok and could_not_run(run.result.exit_code, run.result.output):
            last_line = one_line(run.result.output.strip().rpartition("\n")[2], 200)
            problem = f"`{one_line(run.invocation.command, 80)}` cannot run: {last_line}."
            if obligation.approved == "person":
                raise UserError(
                    f"{problem} Install what it needs, or give another with --check CMD."
                )
            site.report(f"Warning: {problem} The verdict rests on the other checks.")


def _choose_checks(site: Site, project: ProjectCheck) -> list[Obligation]:
    record = site.record
    state = site.stored.state
    of_session = _of_option(site, state.terms.restrictions.get("check") or (), record.origin)
    of_project = project.obligations()
    if not (project.is_decided or of_session):
        of_project = _of_option(site, [AUTO], record.origin)
    if not of_project and (
        project.wants_one_but_has_none or not (project.is_decided or of_session)
    ):
        of_project = _of_option(site, [AUTO], record.path)  # The work may bring the first tests.
    of_session = [
        replace(one, check=one.check.model_copy(update={"id": f"session-{number}"}))
        for number, one in enumerate(of_session, 1)
    ]
    chosen = (*_of_plan(state.plan_state), *of_session, *of_project, *_of_verdicts(site))
    return [_in_origin(one, site) for one in chosen]


def _of_verdicts(site: Site) -> list[Obligation]:
    """Those of an older verdict may be out of date, so only the tests that they name count."""
    *older, last = site.stored.verdict_checks or [()]
    sources = {
        check.command: _SOURCES_AT_LANDING[check.source]
        for check in last
        if check.source in _SOURCES_AT_LANDING
    }
    older_commands = dict.fromkeys(
        check.command
        for checks in reversed(older)
        for check in checks
        if check.source in _SOURCES_AT_LANDING and check.command not in sources
    )
    for command in list(older_commands)[:_MOST_OLDER_CHECKS]:
        sources[command] = "earlier"
    return [
        Obligation(check_for(f"verdict-{number}", command, None), source, "flag")
        for number, (command, source) in enumerate(sources.items(), 1)
    ]


def _of_landings(
    site: Site, landings: Sequence[LandedChecks], chosen: Sequence[Obligation]
) -> list[Obligation]:
    """Returns the latest of their checks that are not chosen already. Each id names its session."""
    taken = {one.check.run for one in chosen}
    obligations: list[Obligation] = []
    for landing in reversed(landings):
        way = os.path.relpath(f"/{landing.folder}", f"/{site.record.folder}")
        for written in landing.commands:
            command = written if way == "." else f"cd {shlex.quote(way)} && {written}"
            if command not in taken:
                taken.add(command)
                check = check_for(f"{landing.session}/{len(obligations) + 1}", command, None)
                obligations.append(Obligation(check, "session", "flag"))
    if left_out := len(obligations[_MOST_LANDED_CHECKS:]):
        site.report(f"Warning: the oldest checks of earlier landings are not run ({left_out}).")
    return obligations[:_MOST_LANDED_CHECKS]


def _whose_check_fails(proof: Proof, of_landings: Sequence[Obligation]) -> str:
    ids = {one.check.id for one in of_landings}
    for check in proof.checks:
        if check.id in ids and not check.ok:
            return (
                f"`{one_line(check.command, 80)}` passed when {check.id.partition('/')[0]} landed, "
                "whose work is not committed yet. If it no longer applies, land with --check CMD."
            )
    return ""


def _of_option(site: Site, commands: Sequence[str], root: Path) -> list[Obligation]:
    """Returns what `--check` with these commands would give a session in `root`."""
    launch = replace(site.launch, cwd=root / site.record.folder, options={"check": commands})
    settings = site.settings.model_copy(update={"check": tuple(commands)})
    return ProjectCheck(launch, settings, root).obligations()


def _of_plan(plan_state: PlanState) -> list[Obligation]:
    if plan_state.approved is None or plan_state.closed == "discarded":
        return []
    return [Obligation(check, "plan", plan_state.approved_by) for check in plan_state.checks_due()]


def _in_origin(obligation: Obligation, site: Site) -> Obligation:
    """A command that names the worktree would test that, and not the merged tree."""
    command = (obligation.check.run or "").replace(str(site.record.path), str(site.record.origin))
    return replace(obligation, check=obligation.check.model_copy(update={"run": command}))


def _intent_of(site: Site) -> RequestIntent:
    """What the person allowed at any time in the session holds for all of its work."""
    state = site.stored.state
    excuses = site.stored.excuses
    may_fail = {test for excuse in excuses if excuse.may == "fail" for test in excuse.tests}
    may_change = {test for excuse in excuses if excuse.may == "change" for test in excuse.tests}
    unseen: set[str] = set()
    if draft := state.plan_state.approved:
        named = {test for check in draft.plan.checks for test in check.may_change}
        a_person_saw_it = "person" in (state.plan_state.approved_by, draft.by)
        (may_change if a_person_saw_it else unseen).update(named)
    return RequestIntent("\n".join(state.user_messages.values()), may_fail, may_change, unseen)

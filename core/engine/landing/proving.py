"""Runs the verifier on an origin as it would be after a landing, without touching its files.

- The checks run in a view of the origin, so they have its packages and its ignored files.
- They are the session's plan's, the session's `--check` and the project's. A `check` option that is
  given for the landing replaces them all.
- The change is judged against the origin as it is. So a test that fails there already does not
  count against the work, unless a plan's check runs it.
"""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import monotonic
from typing import Final, NamedTuple

from pilothouse.core.base.errors import UserError
from pilothouse.core.checks.change import Change, FileVersions
from pilothouse.core.checks.execution import Sink, junit_results, run_and_read
from pilothouse.core.checks.project_check import AUTO, ProjectCheck
from pilothouse.core.checks.runner import DEFAULT_TIMEOUT, CheckRunner, Execution
from pilothouse.core.checks.verifier import Obligation, Verification
from pilothouse.core.engine import verify
from pilothouse.core.engine.landing.site import Site
from pilothouse.core.plans.state import PlanState
from pilothouse.core.proof.intent import Intent
from pilothouse.core.protocol.plans import Access
from pilothouse.core.protocol.proof import Proof
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.system.capture import Capture
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.workspace.views import Swaps, TreeView, ViewError, best_method, open_view

_FAILURE_OUTPUT_LENGTH: Final = 4000
_NO_CHECK: Final = "No check ran on the merged tree. Give the project one with /check, or --check."
_FAILS_ANYWAY: Final = (
    "The check fails without this work too, so it shows nothing. Mend that, give another with "
    "--check CMD, or land unchecked with --check off."
)


class CheckTerms(NamedTuple):
    """What the person gives every check of one landing."""

    access: Access | None = None
    timeout: float | None = None


class Trial(NamedTuple):
    """How the merged tree did."""

    proof: Proof
    may_land: bool
    reason: str = ""
    output: str = ""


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


async def prove(site: Site, before: Swaps, changes: Swaps, terms: CheckTerms) -> Trial:
    """`before` has the origin's version of each file in `changes`. Raises `UserError`."""
    chosen = _choose_checks(site)
    unapproved = [one for one in chosen if (one.source, one.approved) != ("plan", "person")]
    await verify.require_allowed(site.runner, unapproved, terms.access)
    obligations = [verify.with_terms(one, terms.access, terms.timeout) for one in chosen]
    files = [FileVersions(path, before.get(path), changes[path]) for path in sorted(changes)]

    runner = _ViewRunner(site.runner.journal, site.runner.workspace, site.runner.guard, changes)
    verification = Verification(runner, await Change.of(files), _intent_of(site))
    try:
        async with runner.open_views:
            proof = await verify.run_verification(runner, verification, obligations)
    except ViewError as error:
        raise UserError(
            f"The merged tree cannot be made for the checks: {error}. "
            "Mend that, or land unchecked with --check off."
        ) from None

    if proof.verdict == "failing":
        return Trial(
            proof, may_land=False, output=verification.output_of_failure(_FAILURE_OUTPUT_LENGTH)
        )
    if proof.verdict == "unchecked" and not all(check.ok for check in proof.checks):
        return Trial(
            proof,
            may_land=False,
            reason=_FAILS_ANYWAY,
            output=verify.output_of_unusable_check(runner.journal),
        )
    if shortfall := verify.shortfall(proof, site.settings):
        return Trial(proof, may_land=False, reason=shortfall)
    return Trial(proof, may_land=True, reason="" if chosen else _NO_CHECK)


def _choose_checks(site: Site) -> list[Obligation]:
    record = site.record
    project = ProjectCheck(site.launch, site.settings, record.origin)
    if project.is_from_option:
        return project.obligations()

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
    return [
        _in_origin(one, site) for one in (*_of_plan(state.plan_state), *of_session, *of_project)
    ]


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


def _intent_of(site: Site) -> Intent:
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
    return Intent("\n".join(state.user_messages.values()), may_fail, may_change, unseen)

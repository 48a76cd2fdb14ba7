"""Has fresh, read-only reviewers read the changes in a scope. Their findings become comments.

- The whole diff is read, however large: each reviewer gets a part that fits its window.
- A file that the agent may not read unasked is only named. So is a generated one, unless there is
  nothing else. The person is told which those are.
- Reviewers get the person's words, the plan and the verdict, but never the model's own account.
- A few work at a time, and their findings are logged before the next few start. So an interrupt, a
  spent budget or a failing provider loses nothing that was found.
- A review with unread parts is never `done`. Nothing goes to the agent until the person sends it.
"""

from collections.abc import Sequence
from typing import Final

from pilothouse.core.agents.finding_places import place_finding
from pilothouse.core.agents.review_brief import background
from pilothouse.core.agents.review_parts import Part, split_into_parts
from pilothouse.core.agents.reviewers import WORST_FIRST, read_findings, start_reviewers
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clip, counted
from pilothouse.core.changes.scope_names import parse_scope
from pilothouse.core.changes.scopes import ResolvedScope, Scopes
from pilothouse.core.changes.showing import show_file
from pilothouse.core.changes.versions import old_path_of, path_of
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.turn import run_turn
from pilothouse.core.messages.tokens import BYTES_PER_TOKEN
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.agents import Outcome
from pilothouse.core.protocol.changes import ChangedFile, FileChangeShown, Scope
from pilothouse.core.protocol.comments import CommentAdded
from pilothouse.core.protocol.plans import Finding
from pilothouse.core.protocol.reviews import ReviewFinished, ReviewStarted
from pilothouse.core.session.turn_over import TurnOver

_DIFF_SHARE: Final = 0.4
"""Of the reviewer's room. The rest is for the background, and for the files that it looks up."""
_BACKGROUND_SHARE: Final = 0.05
"""For each piece of the background."""
_LARGEST_PART: Final = 200_000
"""In bytes. A model reads a longer diff less closely, even if its window has the room."""
_REVIEWERS_AT_ONCE: Final = 4
_GENERATED: Final = "generated"


async def find_changes(runtime: Runtime, wanted: Scope | str) -> tuple[Scope, ResolvedScope]:
    """Raises `UserError`, also if there are none."""
    base_option = "/review branch" if runtime.questions.attended else "--base"
    scopes = Scopes(runtime.workspace, base_option=base_option)
    # An interrupted command's changes may not be logged yet. A new session has none to wait for.
    if runtime.state.file_changes.last_checkpoint:
        await runtime.workspace.recorder.flush()
    for scope in _scopes_to_try(runtime, wanted):
        resolved = await scopes.resolve(runtime.state, scope)
        if resolved.files:
            return scope, resolved
    where = f"in {resolved.title}" if wanted else "here"
    raise UserError(
        f"There are no changes {where}, so there is nothing to review. "
        f"To compare with another commit: {base_option} REF"
    )


def _scopes_to_try(runtime: Runtime, wanted: Scope | str) -> list[Scope]:
    if isinstance(wanted, Scope):
        return [wanted]
    if wanted.strip():
        return [parse_scope(wanted, runtime.state.plan_state, runtime.state.comments.reviewed_tree)]
    if (runtime.workspace.files.root / ".git").exists():
        return [Scope(), Scope(kind="uncommitted"), Scope(kind="branch")]
    return [Scope()]


class ChangeReview:
    """One review of one scope's changes."""

    def __init__(self, runtime: Runtime, scope: Scope, resolved: ResolvedScope) -> None:
        self._runtime = runtime
        self._journal = runtime.journal
        self._scope = scope
        self._resolved = resolved
        self._changes: dict[str, FileChangeShown] = {}
        self._findings: dict[int, int] = {}
        """The rank of each one's severity, by the id of its comment."""
        self._unread: dict[int, Part] = {}
        self._failure: Outcome | None = None

    async def run(self) -> None:
        """It is a turn's work. Raises `TurnOver` unless every part was read."""
        briefs = await self._begin()
        numbers = list(briefs)
        try:
            for start in range(0, len(numbers), _REVIEWERS_AT_ONCE):
                wave = numbers[start : start + _REVIEWERS_AT_ONCE]
                await self._read({number: briefs[number] for number in wave})
                if all(number in self._unread for number in wave):
                    break  # The others would fail in the same way.
        finally:
            self._finish()
        if self._failure:
            raise _ending_for(self._failure)
        if self._runtime.state.queued:
            await run_turn(self._runtime)

    async def _begin(self) -> dict[int, str]:
        """Returns each reviewer's brief, by the number of its part."""
        passed_over = await self._load_changes()
        room = await self._reviewers_room()
        # Outside a session's work, no change is the agent's, and saying so would only distract.
        has_worked = bool(self._runtime.state.file_changes.not_undone)
        parts = split_into_parts(
            self._changes.values(),
            min(int(room * _DIFF_SHARE), _LARGEST_PART),
            name_authors=has_worked,
        )
        self._unread = dict(enumerate(parts, 1))
        self._journal.record(
            ReviewStarted(
                scope=self._scope,
                title=self._resolved.title,
                files=len(self._changes),
                reviewers=len(parts),
                passed_over=passed_over,
            )
        )
        if self._resolved.caveat:
            self._journal.notify(self._resolved.caveat, "warning")
        return self._briefs(parts, int(room * _BACKGROUND_SHARE))

    async def _load_changes(self) -> dict[str, str]:
        """Returns the files that are passed over, each with the reason."""
        files = self._resolved.files
        reasons = {file.path: self._reason_to_pass_over(file) for file in files}
        if all(reasons.values()):
            reasons = {path: "" if why == _GENERATED else why for path, why in reasons.items()}
        store = self._runtime.workspace.checkpoints.store
        for file in files:
            if reason := reasons[file.path]:
                shown = FileChangeShown(file=file, remarks=(f"Not shown: {reason}.",))
            else:
                shown = await show_file(store, self._journal.redactor, file)
            self._changes[file.path] = shown
        return {path: reason for path, reason in reasons.items() if reason}

    def _reason_to_pass_over(self, file: ChangedFile) -> str:
        root = self._runtime.workspace.files.root
        policy = self._runtime.guard.policy
        for path in (root / path_of(file), root / old_path_of(file)):
            if policy.judge_read(path, path).effect != "allow":
                return "private"
        if file.binary:
            return "binary"
        if file.too_large:
            return "too large"
        return _GENERATED if file.generated else ""

    async def _reviewers_room(self) -> int:
        """Returns the bytes that a reviewer's messages may take in all."""
        runtime = self._runtime
        own_model = runtime.router.preferred
        await runtime.fit_to(own_model)
        reviewers_window = await runtime.window.size_for(
            runtime.router.roles.get("review", own_model)
        )
        share = min(1, reviewers_window / runtime.window.size)
        return int(runtime.window.room * BYTES_PER_TOKEN * share)

    def _briefs(self, parts: Sequence[Part], room_for_each_piece: int) -> dict[int, str]:
        shared = background(self._runtime, room_for_each_piece)
        paths = clip("\n".join(self._changes), room_for_each_piece)
        briefs = {}
        for number, part in enumerate(parts, 1):
            pieces = list(shared)
            if len(parts) > 1:
                pieces.append(prompt("reviewer/part", number=number, count=len(parts), paths=paths))
            briefs[number] = prompt(
                "reviewer/changes",
                title=self._resolved.title,
                background="".join(f"{piece}\n\n" for piece in pieces),
                diff=part.text,
            )
        return briefs

    async def _read(self, briefs: dict[int, str]) -> None:
        purpose = f"Review of {counted(len(self._changes), 'file')}"
        graph = start_reviewers(self._runtime, purpose, briefs)
        try:
            await graph.wait()
        finally:
            for number, task in zip(briefs, graph.tasks, strict=True):
                self._take_outcome(number, graph.outcomes[task])

    def _take_outcome(self, number: int, outcome: Outcome) -> None:
        if not outcome.text:
            self._failure = self._failure or outcome
            return
        del self._unread[number]
        if outcome.cause == "schema":  # It answered in prose, twice. All of that is kept.
            findings = [Finding(id="", severity="unrated", evidence=outcome.text.strip())]
        else:
            findings = read_findings(outcome.text)
        for finding in findings:
            self._add_as_comment(finding)

    def _add_as_comment(self, finding: Finding) -> None:
        place, text = place_finding(finding.evidence, self._changes)
        if finding.fix:
            text += f"\nFix: {finding.fix}"
        waiting = self._runtime.state.comments.waiting
        twin = next((one.id for one in waiting if (one.place, one.text) == (place, text)), None)
        if twin not in self._findings:
            entry = CommentAdded(place=place, text=text, severity=finding.severity, replaces=twin)
            self._findings[self._journal.record(entry).id] = WORST_FIRST.index(finding.severity)

    def _finish(self) -> None:
        findings = sorted(self._findings, key=self._findings.__getitem__)
        unread = dict.fromkeys(path for part in self._unread.values() for path in part.paths)
        self._journal.record(ReviewFinished(findings=tuple(findings), unread=tuple(unread)))


def _ending_for(failure: Outcome) -> TurnOver:
    if failure.cause == "budget":  # The usual advice is to go on, which a review cannot.
        reason = "The budget ran out before all was read. Raise it, or review a smaller scope."
        return TurnOver("over_budget", reason)
    return TurnOver("failed", f"A reviewer did not finish. {failure.reason}")

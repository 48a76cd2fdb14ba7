"""What the verifier needs to know of a session, and its last verdict, as a fold.

A *request* is the run of turns since the last one that ended as done. A verdict is about all that
the agent changed in it, so neither an interruption nor a second attempt hides a bent test.

Two counters say whether an earlier run of a command still holds. `version` rises when a file
changes. `writes` rises when something that may write has run, other than a check, since that may
have changed what no checkpoint sees, such as the installed packages.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

from pilothouse.core.protocol.agents import AgentFinished, AgentQueued, Assignment, StepsAdded
from pilothouse.core.protocol.base import Status
from pilothouse.core.protocol.entries import (
    LogEntry,
    Result,
    ShellFinished,
    ToolFinished,
    ToolStarted,
    TurnStarted,
    UserMessage,
)
from pilothouse.core.protocol.plans import (
    Access,
    CheckFinished,
    CheckStarted,
    PlanApproved,
    PlanReopened,
)
from pilothouse.core.protocol.proof import Proof, TestsExcused, Verified
from pilothouse.core.protocol.reviews import ReviewStarted
from pilothouse.core.protocol.safety import (
    Checkpointed,
    FilesRestored,
    FileWritten,
    JobEnded,
    JobStarted,
)
from pilothouse.core.protocol.tool_traits import traits_of
from pilothouse.core.session.file_changes import agent_changed_files

_COMMANDS_KEPT: Final = 60


class RunConditions(NamedTuple):
    """All that decides how a command runs. Equal invocations can share a result."""

    command: str
    access: Access | None = None
    timeout: float | None = None


@dataclass(frozen=True)
class CommandRun:
    """A shell command of the model's or a check, with the counters as it left them."""

    invocation: RunConditions
    result: ToolFinished | CheckFinished
    version: int
    writes: int


class AgentCheck(NamedTuple):
    """The check of a sub-agent's task, and how it went."""

    agent: str
    task: Assignment
    passed: bool
    objection: str = ""
    """Why it did not count as passed, although its command did."""
    version: int = 0


@dataclass
class UserRequest:
    """What the person asked for, and what has been run for it."""

    first_turn: int = 0
    started_at: float = 0.0
    messages: list[str] = field(default_factory=list)
    has_changes: bool = False
    was_verified: bool = False
    """A verdict has been given since its last change."""
    runs: deque[CommandRun] = field(default_factory=lambda: deque(maxlen=_COMMANDS_KEPT))
    baselines: dict[RunConditions, CheckFinished] = field(default_factory=dict)
    """The checks that ran before any change."""
    agent_checks: dict[str, AgentCheck] = field(default_factory=dict)
    """The last use of each command."""
    may_fail: set[str] = field(default_factory=set)
    may_change: set[str] = field(default_factory=set)


@dataclass
class ProofState:
    """The present request, the checks' last runs, and the last verdict."""

    request: UserRequest = field(default_factory=UserRequest)
    last_request_with_changes: UserRequest | None = None
    request_of_plan: UserRequest | None = None
    older_runs: deque[CommandRun] = field(default_factory=lambda: deque(maxlen=_COMMANDS_KEPT))
    """Those of the requests before."""
    latest: Proof | None = None
    is_stale: bool = False
    """Files have changed since `latest`."""
    version: int = 0
    writes: int = 0
    check_runs: dict[RunConditions, CommandRun] = field(default_factory=dict)

    # About the present turn.
    turn_changed_files: bool = False
    turn_ran_checks: bool = False
    turn_was_verified: bool = False

    _request_is_over: bool = True
    _turn_only_reviews: bool = False
    _checkpoint: Checkpointed | None = None
    _running_checks: dict[str, RunConditions] = field(default_factory=dict)
    _running_calls: dict[str, RunConditions] = field(default_factory=dict)
    _moved_calls: dict[str, RunConditions] = field(default_factory=dict)
    """The commands that began in the foreground and still run, by their job."""
    _agent_tasks: dict[str, Assignment] = field(default_factory=dict)

    @property
    def of_this_turn(self) -> Proof | None:
        """The verdict that was given in this turn, if the files are still as it saw them."""
        return self.latest if self.turn_was_verified and not self.is_stale else None

    def for_result(self, status: Status) -> Proof | None:
        """Returns the verdict that a turn ends with, even if there was no time to give one."""
        if self.of_this_turn or status == "done" or not self.turn_changed_files:
            return self.of_this_turn
        headline = "not checked: the turn was cut off"
        return Proof(verdict="unchecked", summary=headline, headline=headline)

    def still_holds(self, run: CommandRun) -> bool:
        return (run.version, run.writes) == (self.version, self.writes)

    def apply(self, entry: LogEntry) -> None:
        self._apply_to_request(entry)
        self._apply_to_files(entry)
        self._apply_to_runs(entry)
        self._apply_to_moved_calls(entry)

    def _apply_to_request(self, entry: LogEntry) -> None:
        match entry:
            case TurnStarted():
                self._begin_turn(entry)
            case ReviewStarted():
                self._turn_only_reviews = True
            case UserMessage():
                self._turn_only_reviews = False
                self.request.messages.append(entry.text)
            case PlanApproved():
                self.request_of_plan = self.request
            case PlanReopened() if self.request_of_plan:
                self.request = self.request_of_plan
                self._request_is_over = False
            case TestsExcused():
                excused = self.request.may_fail if entry.may == "fail" else self.request.may_change
                excused.update(entry.tests)
            case Verified():
                self._take_verdict(entry.proof)
                self.turn_was_verified = True
                self.request.was_verified = True
            case Result():
                self._end_turn(entry)

    def _end_turn(self, result: Result) -> None:
        if result.proof:
            self._take_verdict(result.proof)
        # A test that was written to fail is the ground that the next request stands on.
        wrote_failing_test = result.proof is not None and result.proof.test_first
        self._request_is_over = result.status == "done" or wrote_failing_test
        # To have unfinished work reviewed does not finish it.
        if self._turn_only_reviews and self.request.has_changes:
            self._request_is_over = False
        self._turn_only_reviews = False

    def _apply_to_files(self, entry: LogEntry) -> None:
        match entry:
            case FileWritten():
                self._count_change(by_agent=True)
            case FilesRestored() if entry.steps:
                self._count_change(by_agent=False)
            case ShellFinished():
                self.writes += 1
            case Checkpointed():
                last = self._checkpoint
                self._checkpoint = entry
                if last and last.tree != entry.tree:
                    self._count_change(by_agent=agent_changed_files(last, entry))
                if entry.command and not self._running_checks:
                    self.writes += 1

    def _apply_to_runs(self, entry: LogEntry) -> None:
        match entry:
            case ToolStarted() if traits_of(entry.name).runs_command:
                if invocation := _invocation_of_call(entry.arguments):
                    self._running_calls[entry.call_id] = invocation
            case ToolFinished() if entry.call_id in self._running_calls:
                invocation = self._running_calls.pop(entry.call_id)
                if entry.outcome in ("ok", "failed"):
                    self._add_run(invocation, entry)
            case CheckStarted():
                invocation = RunConditions(entry.command, entry.access, entry.timeout)
                self._running_checks[entry.check] = invocation
            case CheckFinished() if entry.check in self._running_checks:
                self._finish_check(self._running_checks.pop(entry.check), entry)
            case StepsAdded() if entry.file:
                # A workflow runs each unfinished step again, with its check as the file has it now.
                checks = self.request.agent_checks
                self.request.agent_checks = {
                    key: checks[key] for key in checks if checks[key].passed
                }
            case AgentQueued() if entry.task.check:
                self._agent_tasks[entry.agent] = entry.task
            case AgentFinished() if entry.agent in self._agent_tasks:
                self._finish_agent(self._agent_tasks.pop(entry.agent), entry)

    def _apply_to_moved_calls(self, entry: LogEntry) -> None:
        """A command that became a job is a run only once it has exited.

        Files may have changed while it ran, so it gets no exit code, and never stands in for a run
        of the verifier's own.
        """
        match entry:
            case JobStarted() if entry.call_id in self._running_calls:
                self._moved_calls[entry.job] = self._running_calls.pop(entry.call_id)
            case JobEnded() if entry.job in self._moved_calls:
                invocation = self._moved_calls.pop(entry.job)
                self.writes += 1
                if entry.exit_code is not None:
                    self._add_run(invocation, _as_result_of_call(entry))

    def _begin_turn(self, entry: TurnStarted) -> None:
        if self._request_is_over:
            self.older_runs.extend(self.request.runs)
            self.request = UserRequest(first_turn=entry.id, started_at=entry.at)
            self._request_is_over = False
        self.turn_changed_files = False
        self.turn_ran_checks = False
        self.turn_was_verified = False
        self._running_checks.clear()

    def _take_verdict(self, proof: Proof) -> None:
        self.latest = proof
        self.is_stale = False

    def _count_change(self, *, by_agent: bool) -> None:
        self.version += 1
        self.is_stale = self.latest is not None
        if by_agent:
            self.turn_changed_files = True
            self.request.has_changes = True
            self.request.was_verified = False
            self.last_request_with_changes = self.request

    def _add_run(
        self, invocation: RunConditions, result: ToolFinished | CheckFinished
    ) -> CommandRun:
        run = CommandRun(invocation, result, self.version, self.writes)
        self.request.runs.append(run)
        return run

    def _finish_check(self, invocation: RunConditions, entry: CheckFinished) -> None:
        if entry.interrupted or entry.reused:
            return
        self.check_runs[invocation] = self._add_run(invocation, entry)
        if not entry.baseline:
            self.turn_ran_checks = True
        elif not self.request.has_changes:
            self.request.baselines[invocation] = entry

    def _finish_agent(self, task: Assignment, entry: AgentFinished) -> None:
        outcome = entry.outcome
        if task.check and (outcome.verified or outcome.cause == "check"):
            run = self.check_runs.get(RunConditions(task.check, task.access, task.timeout))
            objection = outcome.reason if run and run.result.ok and not outcome.verified else ""
            self.request.agent_checks[task.check] = AgentCheck(
                entry.agent, task, outcome.verified, objection, self.version
            )
            self.turn_ran_checks = True


def _as_result_of_call(end: JobEnded) -> ToolFinished:
    return ToolFinished(
        call_id="",
        name="",
        ok=end.ok,
        outcome="ok" if end.ok else "failed",
        output="",
        seconds=end.seconds,
        job=end.job,
    )


def _invocation_of_call(arguments: dict[str, Any] | str) -> RunConditions | None:
    """Returns None for a job, whose end is not the call's."""
    if not isinstance(arguments, dict) or arguments.get("background"):
        return None
    command = arguments.get("command")
    if not isinstance(command, str):
        return None
    access = arguments.get("access")
    return RunConditions(command, access if access in ("network", "full") else None)

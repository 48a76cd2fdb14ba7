"""What came of each request in a session, as a fold that the report is written from.

`proof_state.py` says where a request begins and ends, and keeps only the present one. This keeps
them all, so that a later success cannot hide an earlier change that was never proved.
"""

from copy import copy
from dataclasses import dataclass, field

from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.agents import AgentFinished, Assignment, Outcome
from pilothouse.core.protocol.entries import LogEntry, Result
from pilothouse.core.protocol.proof import Proof
from pilothouse.core.session.agents_state import GoalState
from pilothouse.core.session.proof_state import UserRequest
from pilothouse.core.session.state import State


@dataclass
class RequestRecord:
    """One request: what was asked, what was done for it, and the verdict on that."""

    request: UserRequest
    turns: set[int] = field(default_factory=set)
    result: Result | None = None
    """None while one of its turns is running."""
    plan_state: PlanState | None = None
    goal: GoalState | None = None
    workflow_file: str | None = None
    agents: dict[str, tuple[Assignment, Outcome]] = field(default_factory=dict)
    """Each sub-agent's last task, and how it ended."""
    edited_files: dict[str, None] = field(default_factory=dict)
    """Those that file tools and sub-agents changed. A verdict has a fuller list."""
    proof: Proof | None = None
    caught: dict[str, None] = field(default_factory=dict)
    """The reasons of each of its verdicts that was `failing`."""

    @property
    def was_asked_for(self) -> bool:
        return bool(self.request.messages or self.plan_state or self.goal or self.workflow_file)

    @property
    def has_work(self) -> bool:
        """Whether there is more to it than a question and its answer."""
        has_changes = self.request.has_changes or self.edited_files
        return bool(has_changes or self.proof or self.plan_state or self.goal or self.workflow_file)


class RequestRecords:
    """A session's state, with a record of each of its requests."""

    def __init__(self) -> None:
        self.state = State()
        self.last_judged: RequestRecord | None = None
        """The request that the session's latest verdict is about."""
        self._by_first_turn: dict[int, RequestRecord] = {}
        self._goal_awaits_turn = False

    @property
    def with_work(self) -> list[RequestRecord]:
        return [record for record in self._by_first_turn.values() if record.has_work]

    def was_undone(self, record: RequestRecord) -> bool:
        """Whether an undo has put back any of its changes."""
        undos = self.state.file_changes.undone
        return any(undo.steps and not record.turns.isdisjoint(undo.turns) for undo in undos)

    def apply(self, entry: LogEntry) -> None:
        self._keep_what_is_replaced(entry)
        self.state.apply(entry)
        record = self._record_of(self.state.proof.request)
        match entry.type:
            case "turn_started":
                self._start_turn(record, entry.id)
            case "result":
                record.result = entry
                if entry.proof:
                    self._take_verdict(record, entry.proof)
            case "verified":
                self._take_verdict(record, entry.proof)
            case "tool_finished" if entry.change:
                for change in entry.changes:
                    record.edited_files[change.path] = None
            case "agent_finished":
                self._finish_agent(record, entry)
            case _:
                self._take_kind(record, entry)

    def _start_turn(self, record: RequestRecord, turn: int) -> None:
        record.turns.add(turn)
        record.result = None
        if self._goal_awaits_turn:
            record.goal = self.state.goal
            self._goal_awaits_turn = False

    def _take_kind(self, record: RequestRecord, entry: LogEntry) -> None:
        """Notes that the request is for a plan, a goal or a workflow."""
        match entry.type:
            case "plan_approved":
                record.plan_state = self.state.plan_state
            case "goal_set" if not self.state.in_turn:
                self._goal_awaits_turn = True
            case "goal_set" | "goal_cycle":
                record.goal = self.state.goal
            case "steps_added" if entry.file:
                record.workflow_file = entry.file.removeprefix(f"{self.state.cwd}/")

    def _keep_what_is_replaced(self, entry: LogEntry) -> None:
        """The state has one plan and one goal, so an earlier request gets a copy of its own."""
        state = self.state
        records = self._by_first_turn.values()
        if entry.type == "goal_set":
            for record in records:
                if record.goal is state.goal:
                    record.goal = copy(state.goal)
        elif entry.type == "plan_approved":
            for record in records:
                if record.plan_state is state.plan_state:
                    # A revised plan goes on with the request in which it is approved.
                    record.plan_state = None if state.plan_state.active else copy(state.plan_state)

    def _record_of(self, request: UserRequest) -> RequestRecord:
        if request.first_turn not in self._by_first_turn:
            self._by_first_turn[request.first_turn] = RequestRecord(request)
        return self._by_first_turn[request.first_turn]

    def _take_verdict(self, present: RequestRecord, proof: Proof) -> None:
        record = present
        earlier = self.state.proof.last_request_with_changes
        if earlier and not present.was_asked_for:
            record = self._record_of(earlier)  # The person only asked for a new verdict.
        record.proof = proof
        record.caught |= dict.fromkeys(proof.reasons)
        self.last_judged = record

    def _finish_agent(self, record: RequestRecord, entry: AgentFinished) -> None:
        if queued := self.state.agents.by_name.get(entry.agent):
            record.agents[entry.agent] = (queued.task, entry.outcome)
        record.edited_files |= dict.fromkeys(entry.outcome.files)

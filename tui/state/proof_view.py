"""The verdict, and the way to it, as the panes show them."""

from dataclasses import dataclass, field

from pilothouse.core.plans.progress import LineCounts, add_line_counts
from pilothouse.core.protocol.entries import FileChange, LogEntry
from pilothouse.core.protocol.plans import CheckFinished, CheckStarted
from pilothouse.core.protocol.proof import CheckedBy, Comparing, Proof
from pilothouse.core.protocol.replies import calls_of
from pilothouse.core.session.proof_state import ProofState
from pilothouse.core.session.proof_words import is_exempt


@dataclass
class ProofView:
    """The engine's own fold of the verdicts, with what is running and the files changed so far."""

    state: ProofState = field(default_factory=ProofState)
    verdict_at: int = 0
    """The id of the entry that gave the latest verdict."""
    files: LineCounts = field(default_factory=dict)
    """What the latest request that changed files has changed, as far as is known."""
    file_count: int = 0
    """A verdict lists only the first files, so this may be more."""
    in_doubt: frozenset[str] = frozenset()
    """Those of `files` whose change may not be the agent's."""
    renamed: frozenset[str] = frozenset()
    turns_of_files: set[int] = field(default_factory=set)
    """The turns in which `files` were changed."""
    by_request: dict[int, Proof] = field(default_factory=dict)
    """The last verdict of each request, by its first turn, the oldest first."""
    running_check: CheckStarted | None = None
    side_run: Comparing | None = None
    model_has_stopped: bool = False
    """Its last reply in this turn had no calls, so any check now is on the way to the verdict."""
    _has_judged_code: bool = False
    _request_of_files: int = 0
    _turn: int = 0

    @property
    def latest(self) -> Proof | None:
        return self.state.latest

    @property
    def is_stale(self) -> bool:
        """Whether files have changed since a verdict that said anything about them."""
        # A later request that changed only documents does not hide the verdict on the code.
        return self.state.is_stale and self._has_judged_code

    @property
    def is_proving(self) -> bool:
        """Whether the reply is there, and all that is left of the turn is to check it."""
        return self.side_run is not None or (self.model_has_stopped and bool(self.running_check))

    @property
    def runs_on_present_files(self) -> dict[str, CheckedBy | CheckFinished]:
        """How each check went on the files as they are, by its command."""
        state = self.state
        runs: dict[str, CheckedBy | CheckFinished] = {}
        if state.latest and not state.is_stale:
            runs |= {check.command: check for check in state.latest.checks}
        for invocation, run in state.check_runs.items():
            is_news = run.version == state.version and run.result.id > self.verdict_at
            if is_news and isinstance(run.result, CheckFinished):
                runs[invocation.command] = run.result
        return runs

    def apply(self, entry: LogEntry) -> None:
        self.state.apply(entry)
        match entry.type:
            case "turn_started":
                self._turn = entry.id
            case "assistant_message":
                self.model_has_stopped = not calls_of(entry.parts)
            case "tool_finished" if entry.change:
                for change in entry.changes:
                    self._add_change(change)
            case "check_started":
                self.running_check = entry
                self.side_run = None
            case "check_finished":
                self.running_check = None
            case "verified":
                self._take_verdict(entry.proof, entry.id)
            case "result":
                self.model_has_stopped = False
                self.running_check = None
                self.side_run = None
                if entry.proof:
                    self._take_verdict(entry.proof, entry.id)

    def apply_comparing(self, event: Comparing) -> None:
        self.side_run = event if event.run else None

    def _add_change(self, change: FileChange) -> None:
        if self._request_of_files != self.state.request.first_turn:
            self._request_of_files = self.state.request.first_turn
            self.files = {}
            self.file_count = 0
            self.in_doubt = frozenset()
            self.renamed = frozenset()
            self.turns_of_files = set()
        self.turns_of_files.add(self._turn)
        if change.path not in self.files:
            self.file_count += 1
        self.files = add_line_counts(self.files, {change.path: (change.added, change.removed)})

    def _take_verdict(self, proof: Proof, entry_id: int) -> None:
        self.verdict_at = entry_id
        if not is_exempt(proof):
            self._has_judged_code = True
        self.by_request[self.state.request.first_turn] = proof
        self.side_run = None
        if not (proof.files or proof.checks):
            return  # The turn was cut off before its changes were counted.
        if self._request_of_files != self.state.request.first_turn:
            self.turns_of_files = set()
        if self.state.turn_changed_files:
            self.turns_of_files.add(self._turn)
        self.files = {file.path: (file.added, file.removed) for file in proof.files}
        self.file_count = proof.file_count
        self.in_doubt = frozenset(file.path for file in proof.files if file.in_doubt)
        self.renamed = frozenset(file.path for file in proof.files if file.old_path)
        self._request_of_files = self.state.request.first_turn

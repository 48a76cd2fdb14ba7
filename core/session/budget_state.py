"""What a session may use and has used, as a fold over its entries."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.protocol.budgets import Amounts, Resource
from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.protocol.replies import Spent, calls_of

_ENDS_OF_WORK: Final = (
    "starting",
    "assistant_message",
    "compacted",
    "count_corrected",
    "judged",
    "question_asked",
    "message_queued",
    "checkpointed",
    "tool_finished",
    "agent_spent",
    "check_finished",
    "verified",
)
"""The time between one of these entries and the entry before it was spent on work."""
_PROOFS_OF_LIFE: Final = ("starting", "assistant_message", "engine_restarted")
"""No session that is opened long after a crash writes these before it ends the turn. So all of the
turn before one of them was spent on work, such as the wait between an outage's two notices."""


@dataclass
class BudgetState:
    """The budget as the log has it, from which a new engine can take over."""

    limits: Amounts = field(default_factory=dict)
    used: defaultdict[Resource, float] = field(default_factory=lambda: defaultdict(float))
    from_settings: tuple[Resource, ...] = ()
    ran_out: bool = False
    """The last turn was stopped at one of these limits."""
    seconds_worked: float = 0.0
    """In the whole session. Unlike `used`, it never starts again from nothing."""
    _in_turn: bool = False
    _is_asking: bool = False
    _last_entry_at: float = 0.0
    _seconds_in_doubt: float = 0.0
    """Of this turn, in which the engine may have been dead."""

    def apply(self, entry: LogEntry) -> None:
        self._count_time(entry)
        if isinstance(entry, Spent):
            self.used["tokens"] += entry.usage.input_tokens + entry.usage.output_tokens
            self.used["cost"] += entry.cost_usd or 0
        match entry.type:
            case "budget_changed":
                self.limits = entry.limits
                self.from_settings = entry.from_settings
                self.ran_out = False
                if entry.fresh:
                    self.used = defaultdict(float, entry.still_used)
            case "assistant_message":
                self.used["steps"] += 1
                self.used["tool_calls"] += len(calls_of(entry.parts))
            case "agent_spent":
                self.used["steps"] += entry.steps
                self.used["tool_calls"] += entry.calls
            case "turn_started":
                self._in_turn = True
            case "result":
                self._in_turn = False
                self._seconds_in_doubt = 0
                self.ran_out = entry.status == "over_budget"
            case "question_asked":
                self._is_asking = True
            case "question_closed":
                self._is_asking = False

    def _count_time(self, entry: LogEntry) -> None:
        is_working = self._in_turn and not self._is_asking
        seconds = max(0, entry.at - self._last_entry_at) if is_working else 0
        self._last_entry_at = entry.at or self._last_entry_at
        # What closes a turn after a crash took no time, and is written long after the work ended.
        closes_a_crash = getattr(entry, "seconds", None) == 0
        if entry.type in _ENDS_OF_WORK and not closes_a_crash:
            self._charge(seconds)
        else:
            self._seconds_in_doubt += seconds
        if entry.type in _PROOFS_OF_LIFE:
            self._charge(self._seconds_in_doubt)
            self._seconds_in_doubt = 0

    def _charge(self, seconds: float) -> None:
        if seconds:
            self.used["time"] += seconds
            self.seconds_worked += seconds

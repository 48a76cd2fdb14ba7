"""Points out a sub-agent that has gone quiet or keeps failing. It stops nothing."""

import asyncio
from collections import Counter
from typing import Final

from pilothouse.core.base.durations import format_duration
from pilothouse.core.base.text import one_line
from pilothouse.core.loop.runtime import Lineage, Runtime
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.calls import describe_call
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import ToolFinished

FAILURES_IN_A_ROW: Final = 6
FAILURES_OF_ONE_CALL: Final = 6
"""With other calls between them, as when each edit leaves the tests red."""
_LONGEST_ERROR: Final = 200
_SIGNS_OF_LIFE: Final = ("delta", "output", "assistant_message", "tool_started", "tool_finished")
"""A request that is only sent, or sent again, is none."""


class TroubleWatch:
    """Follows one run of one sub-agent, and reports each kind of trouble once."""

    def __init__(self, child: Runtime, lineage: Lineage) -> None:
        self._child = child
        self._lineage = lineage
        self._pool = child.shared.pool
        self._loop = asyncio.get_running_loop()
        self._quiet_after = child.settings.agent_quiet_after
        self._last_sign_of_life = self._loop.time()
        self._timer = self._loop.call_later(self._quiet_after, self._look_for_silence)
        self._running_calls: dict[str, str] = {}
        self._failures_in_a_row = 0
        self._failures_by_call: Counter[str] = Counter()
        self._has_reported_failures = False

    def handle_event(self, event: Event) -> None:
        if event.type in _SIGNS_OF_LIFE:
            self._last_sign_of_life = self._loop.time()
        if event.type == "retrying" and event.is_outage:
            # The person has been told, and there is nothing that its parent could do better.
            self._last_sign_of_life = self._loop.time() + event.seconds
        elif event.type == "tool_started":
            self._running_calls[event.call_id] = describe_call(event.name, event.arguments)
        elif event.type == "tool_finished":
            self._count_result(event, self._running_calls.pop(event.call_id, event.name))

    def close(self) -> None:
        self._timer.cancel()

    def _count_result(self, result: ToolFinished, call: str) -> None:
        if result.ok:
            self._failures_in_a_row = 0
            del self._failures_by_call[call]
            return
        if result.outcome not in ("failed", "refused") or self._has_reported_failures:
            return
        self._failures_in_a_row += 1
        self._failures_by_call[call] += 1
        if self._failures_in_a_row >= FAILURES_IN_A_ROW:
            what = f"its last {self._failures_in_a_row} calls failed, lastly `{call}`"
        elif self._failures_by_call[call] >= FAILURES_OF_ONE_CALL:
            what = f"`{call}` has failed {self._failures_by_call[call]} times"
        else:
            return
        self._has_reported_failures = True
        error = one_line(result.output.strip()[-_LONGEST_ERROR:], _LONGEST_ERROR)
        self._report(f"keeps failing: {what}. {error}")

    def _look_for_silence(self) -> None:
        now = self._loop.time()
        if self._is_waiting_for_others():
            self._last_sign_of_life = now
        seconds_left = self._last_sign_of_life + self._quiet_after - now
        if seconds_left > 0:
            self._timer = self._loop.call_later(seconds_left, self._look_for_silence)
            return
        activity = self._pool.activities.get(self._lineage.name, "starting")
        duration = format_duration(self._quiet_after)
        self._report(f"has been quiet for {duration}. Last seen: {activity}")

    def _is_waiting_for_others(self) -> bool:
        """Any open question counts, because its own may be in the queue behind that one."""
        return not self._child.subagents.has_slot or bool(self._pool.journal.state.open_questions)

    def _report(self, trouble: str) -> None:
        name = self._lineage.name
        self._pool.journal.notify(f"Agent {name} {trouble}", "warning")
        if self._lineage.is_directed:
            text = note("agent_in_trouble", agent=name, trouble=trouble)
            self._lineage.parent.subagents.alert(text)

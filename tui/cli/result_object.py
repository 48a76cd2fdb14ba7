"""`--output-format json`: a whole run as one object, in the shape that Claude Code's scripts read.

It is our `result` event with further fields, whose counts are those of this run alone. A run that
could not start gets one too, so a script always has something to parse.
"""

import json
import time
from typing import Any, Final

from pilothouse.core.protocol.base import Status
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import Result, ToolStarted
from pilothouse.core.protocol.replies import Spent, Usage

_SUBTYPE_BY_RESOURCE: Final = {"steps": "error_max_turns", "cost": "error_max_budget_usd"}


class ResultObject:
    """Follows a run's events, and prints the object at the end."""

    def __init__(self) -> None:
        self._began_at = time.monotonic()
        self._result: Result | None = None
        self._steps = 0
        self._cost = 0.0
        self._open_calls: dict[str, ToolStarted] = {}
        self._refused_calls: list[ToolStarted] = []

    def note(self, event: Event) -> None:
        if isinstance(event, Spent):
            self._cost += event.cost_usd or 0
        if event.type == "assistant_message":
            self._steps += 1
        elif event.type == "tool_started":
            self._open_calls[event.call_id] = event
        elif event.type == "tool_finished":
            call = self._open_calls.pop(event.call_id, None)
            if call and event.outcome == "refused":
                self._refused_calls.append(call)
        elif event.type == "result":
            self._result = event

    def print(self, status: Status = "interrupted", reason: str = "") -> None:
        """`status` and `reason` stand in if the run has had no result."""
        result = self._result or Result(
            status=status, session="", text="", reason=reason, usage=Usage(), cost_usd=None
        )
        is_error = result.status != "done"
        fields: dict[str, Any] = {
            "type": result.type,
            **result.model_dump(mode="json"),
            "usage": _usage(result.usage),
            "subtype": _subtype(result),
            "is_error": is_error,
            "result": _text(result),
            "session_id": result.session or None,
            "num_turns": self._steps,
            "duration_ms": round((time.monotonic() - self._began_at) * 1000),
            "total_cost_usd": self._cost,
            "permission_denials": [_denial(call) for call in self._refused_calls],
        }
        print(json.dumps(fields), flush=True)


def _usage(usage: Usage) -> dict[str, int]:
    """The event's counts stay as they are, and those of the cache get Claude Code's names too."""
    return {
        **usage.model_dump(),
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
    }


def _text(result: Result) -> str:
    """After a failure the model's last words are no answer, so the reason takes their place."""
    if result.status == "done" or (result.text and result.status != "failed"):
        return result.text
    return result.reason or "The run stopped early."


def _subtype(result: Result) -> str:
    if result.status == "done":
        return "success"
    return _SUBTYPE_BY_RESOURCE.get(result.ran_out_of or "", "error_during_execution")


def _denial(call: ToolStarted) -> dict[str, object]:
    return {"tool_name": call.name, "tool_use_id": call.call_id, "tool_input": call.arguments}

"""The live events that a client needs if it joins in the middle of a step."""

from typing import Final

from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.live import Output

_OUTPUT_TAIL_LENGTH: Final = 16 << 10


class InFlight:
    """Keeps the live events of whatever is running, until the entry that ends it is logged."""

    def __init__(self) -> None:
        self._step_events: list[Event] = []
        """The event that says what the turn is doing now, and the deltas since."""
        self._output_by_source: dict[str, str] = {}
        self._progress_by_agent: dict[str, Event] = {}

    @property
    def events(self) -> list[Event]:
        outputs = [
            Output(source=source, text=text) for source, text in self._output_by_source.items()
        ]
        return [*self._step_events, *outputs, *self._progress_by_agent.values()]

    def apply(self, event: Event) -> None:
        match event.type:
            case "delta":
                self._step_events.append(event)
            case "output":
                text = self._output_by_source.get(event.source, "") + event.text
                self._output_by_source[event.source] = text[-_OUTPUT_TAIL_LENGTH:]
            case "step_started" | "retrying" | "compacting" | "waiting" | "comparing":
                self._step_events = [event]
            case "agent_progress":
                self._progress_by_agent[event.agent] = event
            case "agent_finished":
                self._progress_by_agent.pop(event.agent, None)
            case "assistant_message" | "result":
                self._step_events = []
            case _:
                if source := _source_ended_by(event):
                    self._output_by_source.pop(source, None)


def _source_ended_by(event: Event) -> str | None:
    """Returns the `Output.source` that will print no more after this event, if there is one."""
    match event.type:
        case "tool_finished":
            return event.call_id
        case "check_finished":
            return event.check
        case "job_started":
            return event.call_id
        case "job_ended":
            return f"job {event.job}"
        case "shell_finished":
            return f"shell {event.shell}"
        case _:
            return None

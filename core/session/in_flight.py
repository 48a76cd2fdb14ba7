"""The live events that a client needs if it joins in the middle of a step."""

from typing import Final

from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.live import Output

_OUTPUT_KEPT: Final = 16 << 10


class InFlight:
    def __init__(self) -> None:
        self._step: list[Event] = []
        self._outputs: dict[str, str] = {}
        self._children: dict[str, Event] = {}

    @property
    def events(self) -> list[Event]:
        printed = (Output(source=source, text=text) for source, text in self._outputs.items())
        return [*self._step, *printed, *self._children.values()]

    def apply(self, event: Event) -> None:
        match event.type:
            case "delta":
                self._step.append(event)
            case "output":
                text = self._outputs.get(event.source, "") + event.text
                self._outputs[event.source] = text[-_OUTPUT_KEPT:]
            case "step_started" | "retrying" | "compacting" | "waiting":
                self._step = [event]
            case "agent_progress":
                self._children[event.agent] = event
            case "agent_finished":
                self._children.pop(event.agent, None)
            case "assistant_message" | "result":
                self._step = []
            case _:
                self._outputs.pop(source_ended_by(event) or "", None)


def source_ended_by(event: Event) -> str | None:
    match event.type:
        case "tool_finished":
            return event.call_id
        case "check_finished":
            return event.check
        case "job_ended":
            return f"job {event.job}"
        case "shell_finished":
            return f"shell {event.shell}"
        case _:
            return None

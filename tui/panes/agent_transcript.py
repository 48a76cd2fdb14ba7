"""One sub-agent's transcript, live."""

from typing import TYPE_CHECKING

from pilothouse.tui.panes.base import Looks
from pilothouse.tui.panes.transcript import Transcript
from pilothouse.tui.render.blocks import Drawn

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.core.protocol.live import AgentEvents
    from pilothouse.tui.state.view import SessionView


class ChildTranscript(Transcript):
    def __init__(self, looks: Looks) -> None:
        super().__init__(looks, lambda call: setattr(call, "flipped", not call.flipped))
        self.agent = ""
        self._own: SessionView | None = None

    @property
    def tab(self) -> str:
        return self.agent

    def begin(self, agent: str) -> None:
        self.agent, self._own = agent, None
        self._clear()
        self.blocks = [Drawn(lambda *_: [])]

    def take_past(self, past: "AgentEvents") -> None:
        from pilothouse.tui.state.view import SessionView

        if past.agent == self.agent:
            self._own = SessionView()
            self._take(past)

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        if event.type == "agent_events" and event.agent == self.agent and not event.ticket:
            self._take(event)

    def _take(self, events: "AgentEvents") -> None:
        from pilothouse.core.protocol.codec import parse_event

        for line in events.lines:
            if self._own and (event := parse_event(line.encode())):
                self._own.apply(event)
                super().handle_event(event, self._own)

"""One sub-agent's transcript, live.

The protocol is imported late, because this pane exists from the first frame on.
"""

from functools import partial
from typing import TYPE_CHECKING

from pilothouse.tui.panes.base import Requester, ThemeAndKeys
from pilothouse.tui.panes.transcript import RunBlock, Transcript

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.core.protocol.live import AgentEvents
    from pilothouse.tui.state.view import SessionView


class AgentTranscript(Transcript):
    """A transcript of a sub-agent's events, which arrive wrapped in those of its parent."""

    id = "agent_transcript"

    def __init__(self, theme: ThemeAndKeys, request: Requester) -> None:
        super().__init__(theme, open_call=unfold_in_place)
        self.agent = ""
        self._request = request
        self._agent_view: SessionView | None = None
        """None until the sub-agent's past has come. That includes any event that came sooner."""

    def watch(self, agent: str) -> None:
        from pilothouse.core.protocol.commands import DirectAgent

        self.agent = agent
        self.title = agent
        self._agent_view = None
        self.clear()
        self.redraw()
        show_error = partial(self.add_notice, level="error")
        self._request(DirectAgent(agent=agent, action="watch"), self._show_past, show_error)

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        # One with a ticket is a past, which this client or another has asked for.
        if event.type == "agent_events" and event.agent == self.agent and not event.ticket:
            self._show_events(event)

    def _show_past(self, past: "AgentEvents") -> None:
        from pilothouse.tui.state.view import SessionView

        if past.agent == self.agent:
            self._agent_view = SessionView()
            self._show_events(past)

    def _show_events(self, events: "AgentEvents") -> None:
        from pilothouse.core.protocol.codec import parse_event

        if self._agent_view is None:
            return
        for line in events.lines:
            if event := parse_event(line.encode()):
                self._agent_view.apply(event)
                super().handle_event(event, self._agent_view)


def unfold_in_place(call: RunBlock) -> None:
    call.flipped = not call.flipped

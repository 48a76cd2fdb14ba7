"""The tree of sub-agents, under the goal that they work for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.base.text import counted, one_line
from pilothouse.tui.panes.base import Looks
from pilothouse.tui.panes.line_view import LineView, Row
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block, Drawn
from pilothouse.tui.render.lines import BLANK, Line, fit, span, spread, wrap
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.state.view import SessionView

_LOOKS: Final = {
    "queued": ("○", "muted"),
    "working": ("▶", "accent"),
    "ok": ("✓", "success"),
    "partial": ("!", "warning"),
    "failed": ("✗", "error"),
    "stopped": ("■", "warning"),
    "skipped": ("–", "muted"),
}
_NONE: Final = "Sub-agents show here when the model, a workflow or a goal starts some."


@dataclass(eq=False)
class Member(Block):
    pane: "FleetPane"
    name: str
    kind: str
    lineage: tuple[int, ...]
    """Its ancestors' places in the order of queuing, then its own."""
    state: str = "queued"
    doing: str = ""
    began: float | None = None
    ended: float | None = None
    tokens: int = 0
    cost: float | None = 0.0
    context: float = 0.0

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        view, (mark, tone) = self.pane.view, _LOOKS[self.state]
        margin, asks = (
            "  " * (len(self.lineage) - 1),
            view and view.question and view.question.agent == self.name,
        )
        left = [
            Segment(
                f"{margin}{'?' if asks else mark} ",
                palette.warning if asks else getattr(palette, tone),
            ),
            span(self.name, palette.strong if self.state == "working" else palette.text),
            span(f" {self.kind}", palette.muted),
        ]
        if self.began is None or view is None:
            return [spread(left, [Segment(self.state, palette.muted)], width)]
        facts = [figures.minutes((self.ended or view.now()) - self.began)]
        facts += [f"{figures.tokens(self.tokens)} tokens"] if self.tokens else []
        facts += [f"${self.cost:.2f}"] if self.cost else []
        lines = [spread(left, [Segment(" · ".join(facts), palette.muted)], width)]
        if self.doing:
            full = (
                [Segment(f"context {self.context:.0%}", palette.muted)]
                if self.context and not self.ended
                else []
            )
            lines.append(spread([span(f"{margin}  {self.doing}", palette.aside)], full, width))
        return lines


class FleetPane(LineView):
    has_cursor = True

    def __init__(self, looks: Looks, on_member: Callable[[str], None]) -> None:
        super().__init__(looks, follows=False)
        self.members: dict[str, Member] = {}
        self._on_member, self._stale = on_member, True
        self._lead = Drawn(self._draw_goal)

    @property
    def working(self) -> list[Member]:
        return [member for member in self.members.values() if member.state == "working"]

    @property
    def tab(self) -> str:
        return "Agents"

    def heading(self, width: int) -> Line:
        states = [member.state for member in self.members.values()]
        counts = (
            f"{n} {state}"
            for state in ("working", "queued", "failed")
            if (n := states.count(state))
        )
        return fit(
            [
                Segment("Agents  ", self.palette.strong),
                Segment(" · ".join(counts), self.palette.muted),
            ],
            width,
        )

    def rows(self) -> list[Row]:
        if self._stale:
            # Whole families that are at work come first, so that a long list needs no scrolling.
            busy = {member.lineage[0] for member in self.working}
            order = sorted(
                self.members.values(), key=lambda m: (m.lineage[0] not in busy, m.lineage)
            )
            self._stale, self.blocks = False, [self._lead, *order]
        return super().rows()

    def choose(self, block: Block) -> None:
        if isinstance(block, Member):
            self._on_member(block.name)

    def tick(self) -> None:
        for member in self.working:
            member.changed()
            self.redraw()

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        if event.type == "reset":
            self.members = {}
        elif event.type == "agent_queued":
            above = self.members.get(event.under or "")
            lineage = (*(above.lineage if above else ()), event.id)
            self.members.setdefault(
                event.agent, Member(self, event.agent, event.task.agent, lineage)
            ).state = "queued"
        elif member := self.members.get(getattr(event, "agent", None) or ""):
            _update(member, event)
        elif not event.type.startswith("goal_") and event.type != "result":
            return
        self._stale |= self.cursor is None or event.type in ("reset", "agent_queued")
        self._lead.changed()
        self.redraw()

    def _draw_goal(self, width: int, palette: Palette) -> list[Line]:
        if self.view is None or (goal := self.view.goal.latest) is None:
            return [] if self.members else wrap([Segment(_NONE, palette.muted)], width)
        state = self.view.goal.ending or ("running" if self.view.working else "paused")
        spent = [
            counted(len(self.view.goal.cycles), "cycle"),
            f"{figures.tokens(int(self.view.budget.used['tokens']))} tokens",
        ]
        spent += [f"${cost:.2f}"] if (cost := self.view.budget.used["cost"]) else []
        lines = [
            spread(
                [span(f"Goal: {goal.text}", palette.text)], [Segment(state, palette.accent)], width
            ),
            fit([Segment(" · ".join(spent), palette.muted)], width),
        ]
        for cycle in self.view.goal.cycles[-3:]:
            mark = Segment(f"{cycle.number} {'↑' if cycle.progress else '·'} ", palette.muted)
            lines.append(fit([mark, span(cycle.text, palette.aside)], width))
        return [*lines, BLANK]


def _update(member: Member, event: "Event") -> None:
    match event.type:
        case "agent_started":
            member.state, member.began, member.ended = "working", event.at, None
        case "agent_progress":
            member.doing, member.context = event.doing, event.context
        case "agent_spent":
            member.tokens += event.usage.input_tokens + event.usage.output_tokens
            known = member.cost is not None and event.cost_usd is not None
            member.cost = (member.cost or 0) + (event.cost_usd or 0) if known else None
        case "agent_finished":
            member.state, member.ended = event.outcome.verdict, event.at or None
            member.doing = one_line(event.outcome.reason, 200)
    member.changed()

"""The tree of sub-agents, under the goal that they work for."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.base.text import counted, one_line
from pilothouse.tui.panes.base import ThemeAndKeys
from pilothouse.tui.panes.line_view import Row
from pilothouse.tui.panes.pane import Pane
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block, FunctionBlock
from pilothouse.tui.render.lines import BLANK, Line, fit, span, spread, wrap
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.agents import AgentQueued
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.state.view import SessionView

_STATE_MARKS: Final = {
    "queued": ("○", "muted"),
    "working": ("▶", "accent"),
    "ok": ("✓", "success"),
    "partial": ("!", "warning"),
    "failed": ("✗", "error"),
    "stopped": ("■", "warning"),
    "skipped": ("–", "muted"),
}
_ASKING_MARK: Final = ("?", "warning")
_COUNTED_STATES: Final = ("working", "queued", "failed")
_NO_AGENTS: Final = "Sub-agents show here when the model, a workflow or a goal starts some."
_CYCLES_SHOWN: Final = 3
_LONGEST_REASON: Final = 200


@dataclass(eq=False)
class AgentBlock(Block):
    """One sub-agent: its state and its spend, and below that what it is doing."""

    view: "SessionView"
    name: str
    definition: str
    lineage: tuple[int, ...]
    """Its ancestors' places in the order of queuing, then its own."""
    state: str = "queued"
    activity: str = ""
    """What it is doing, or why it ended."""
    started_at: float | None = None
    ended_at: float | None = None
    tokens: int = 0
    cost: float | None = 0.0
    """None if any price is unknown."""
    context_share: float = 0.0

    def handle_event(self, event: "Event") -> None:
        match event.type:
            case "agent_started":
                self.state = "working"
                self.started_at = event.at
                self.ended_at = None
            case "agent_progress":
                self.activity = event.doing
                self.context_share = event.context
            case "agent_spent":
                self.tokens += event.usage.input_tokens + event.usage.output_tokens
                if self.cost is None or event.cost_usd is None:
                    self.cost = None
                else:
                    self.cost += event.cost_usd
            case "agent_finished":
                self.state = event.outcome.verdict
                self.ended_at = event.at or None
                self.activity = one_line(event.outcome.reason, _LONGEST_REASON)
        self.changed()

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        question = self.view.question
        is_asking = question is not None and question.agent == self.name
        glyph, tone = _ASKING_MARK if is_asking else _STATE_MARKS[self.state]
        indent = "  " * (len(self.lineage) - 1)
        left = [
            Segment(f"{indent}{glyph} ", palette.named(tone)),
            span(self.name, palette.strong if self.state == "working" else palette.text),
            span(f" {self.definition}", palette.muted),
        ]
        if self.started_at is None:
            return [spread(left, [Segment(self.state, palette.muted)], width)]

        spend = self._describe_spend(self.started_at)
        lines = [spread(left, [Segment(spend, palette.muted)], width)]
        if self.activity:
            right = []
            if self.context_share and not self.ended_at:
                right.append(Segment(f"context {self.context_share:.0%}", palette.muted))
            lines.append(spread([span(f"{indent}  {self.activity}", palette.aside)], right, width))
        return lines

    def _describe_spend(self, started_at: float) -> str:
        until = self.ended_at or self.view.now()
        facts = [figures.minutes(until - started_at)]
        if self.tokens:
            facts.append(f"{figures.tokens(self.tokens)} tokens")
        if self.cost:
            facts.append(f"${self.cost:.2f}")
        return " · ".join(facts)


class AgentsPane(Pane):
    """Lists the sub-agents, each under the one that started it. Choosing one watches it."""

    id = "agents"
    title = "Agents"
    key_action = "agents"
    has_cursor = True

    def __init__(self, theme: ThemeAndKeys, watch_agent: Callable[[str], None]) -> None:
        super().__init__(theme, follows=False)
        self._watch_agent = watch_agent
        self._agents: dict[str, AgentBlock] = {}
        self._goal = FunctionBlock(self._draw_goal)
        self._needs_sorting = True

    @property
    def needs_height(self) -> bool:
        return True

    def heading(self, width: int) -> Line:
        counts = Counter(agent.state for agent in self._agents.values())
        facts = [f"{counts[state]} {state}" for state in _COUNTED_STATES if counts[state]]
        title = Segment("Agents  ", self.palette.strong)
        return fit([title, Segment(" · ".join(facts), self.palette.muted)], width)

    def rows(self) -> list[Row]:
        if self._needs_sorting:
            self._needs_sorting = False
            # Whole families that are at work come first, so that a long list needs no scrolling.
            busy_roots = {agent.lineage[0] for agent in self._working_agents()}
            agents = sorted(
                self._agents.values(),
                key=lambda agent: (agent.lineage[0] not in busy_roots, agent.lineage),
            )
            self.blocks = [self._goal, *agents]
        return super().rows()

    def choose(self, block: Block) -> None:
        if isinstance(block, AgentBlock):
            self._watch_agent(block.name)

    def tick(self) -> None:
        for agent in self._working_agents():
            agent.changed()
            self.redraw()

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        if event.type == "reset":
            self._agents = {}
        elif event.type == "agent_queued":
            self._queue(event, view)
        elif agent := self._agents.get(getattr(event, "agent", None) or ""):
            agent.handle_event(event)
        elif not event.type.startswith("goal_") and event.type != "result":
            return
        # Under the person's cursor the rows keep still, unless some have come or gone.
        if self.cursor is None or event.type in ("reset", "agent_queued"):
            self._needs_sorting = True
        self._goal.changed()
        self.redraw()

    def _queue(self, event: "AgentQueued", view: "SessionView") -> None:
        if resumed := self._agents.get(event.agent):
            resumed.state = "queued"
            return
        parent = self._agents.get(event.under or "")
        ancestors = parent.lineage if parent else ()
        lineage = (*ancestors, event.id)
        self._agents[event.agent] = AgentBlock(view, event.agent, event.task.agent, lineage)

    def _working_agents(self) -> list[AgentBlock]:
        return [agent for agent in self._agents.values() if agent.state == "working"]

    def _draw_goal(self, width: int, palette: Palette) -> list[Line]:
        view = self.view
        if view is None or view.goal.latest is None:
            return [] if self._agents else wrap([Segment(_NO_AGENTS, palette.muted)], width)

        goal = view.goal
        state = goal.ending or ("running" if view.working else "paused")
        title = span(f"Goal: {view.goal.latest.text}", palette.text)
        tokens = figures.tokens(int(view.budget.used["tokens"]))
        facts = [counted(len(goal.cycles), "cycle"), f"{tokens} tokens"]
        if cost := view.budget.used["cost"]:
            facts.append(f"${cost:.2f}")
        lines = [
            spread([title], [Segment(state, palette.accent)], width),
            fit([Segment(" · ".join(facts), palette.muted)], width),
        ]
        for cycle in goal.cycles[-_CYCLES_SHOWN:]:
            glyph = "↑" if cycle.progress else "·"
            number = Segment(f"{cycle.number} {glyph} ", palette.muted)
            lines.append(fit([number, span(cycle.text, palette.aside)], width))
        return [*lines, BLANK]

"""One line that says, at a glance, how the run is going."""

from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.base.text import counted
from pilothouse.tui.panes.base import Bar
from pilothouse.tui.render import figures
from pilothouse.tui.render.lines import Line, span, width_of
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.tui.state.view import SessionView

QUIET: Final = 30.0
"""Seconds with no sign of progress before the bar says so."""
_SPINNER: Final = "◐◓◑◒"
_ACTIVITIES: Final = {"waiting": "Waiting on model", "delegating": "Agents at work"}
_ENDINGS: Final = {
    "done": ("✓ Done", "success"),
    "failed": ("✗ Failed", "error"),
    "needs_approval": ("? Plan waits: /plan", "warning"),
    "unfinished": ("! Unfinished", "warning"),
    "over_budget": ("! Over budget", "warning"),
    "interrupted": ("■ Interrupted", "warning"),
}


class StatusBar(Bar):
    def draw(self, width: int) -> Line:
        palette, view = self.palette, self.view
        if view is None or view.ready is None:
            return [Segment(" Starting ", palette.chip(palette.muted))]
        label, tone = _state(view)
        chip = Segment(f" {label} ", palette.chip(getattr(palette, tone)))
        facts = _facts(view, palette)
        while facts and width_of(line := _joined(chip, facts, palette)) > width:
            facts.remove(min(facts, key=lambda fact: fact[0]))
        return line if facts else [chip]


def _state(view: "SessionView") -> tuple[str, str]:
    if not view.working:
        ended = view.result and (view.result.status != "needs_approval" or view.plan_state.draft)
        return _ENDINGS[view.result.status] if ended and view.result else ("Ready", "muted")
    now, (attempt, due) = view.now(), view.retry
    if view.question:
        return "? Waiting for you", "warning"
    if view.activity == "retrying" and now < due + QUIET:
        wait = f" in {figures.minutes(due - now + 1)}" if due > now else "…"
        return f"↻ {f'Retry {attempt}{wait}':<16}", "warning"
    if (quiet := now - view.heard) >= QUIET:
        return f"… {f'Quiet for {figures.minutes(quiet)}':<16}", "warning"
    spinner = _SPINNER[int(now * 4) % len(_SPINNER)]
    return f"{spinner} {_ACTIVITIES.get(view.activity, view.activity.capitalize()):<16}", "accent"


def _facts(view: "SessionView", palette: Palette) -> list[tuple[int, Line]]:
    """Each with its worth: the least is the first to go when the bar is narrow."""
    plan_state, usage, facts = view.plan_state, view.spend.usage, list[tuple[int, Line]]()

    def add(worth: int, text: str) -> None:
        facts.append((worth, [span(text, palette.text if worth > 4 else palette.muted)]))

    if view.ready and view.ready.sandbox in ("off", "missing"):
        facts.append((9, [Segment("no sandbox", palette.warning)]))
    if agents := len(view.agents.unfinished):
        add(8, counted(agents, "agent"))
    if plan_state.current:
        add(8, plan_state.current.task.id)
    if plan_state.active or plan_state.closed == "finished":
        add(7, f"{plan_state.done_count}/{len(plan_state.tasks)}")
    if view.turn_began is not None:
        asking = view.working and view.activity in ("waiting", "thinking", "writing", "retrying")
        if step := view.steps + asking:
            add(7, f"step {step}")
        add(5, figures.clock((view.result.at if view.result else view.now()) - view.turn_began))
    if usage.input_tokens:
        add(3, f"{figures.tokens(usage.input_tokens)} in {figures.tokens(usage.output_tokens)} out")
    if usage.cache_read_tokens and usage.input_tokens:
        add(1, f"cache {usage.cache_read_tokens / usage.input_tokens:.0%}")
    if view.spend.cost_usd:
        add(2, f"${view.spend.cost_usd:.2f}")
    elif view.spend.cost_usd is None:
        add(0, "cost unknown")
    if view.context:
        facts.append((6, _gauge(view.context.tokens / view.context.window, palette)))
    return facts


def _gauge(share: float, palette: Palette) -> Line:
    filled = min(5, round(share * 5))
    return [
        Segment("context ", palette.muted),
        Segment("▰" * filled, palette.warning if share > 0.7 else palette.accent),
        Segment(f"{'▱' * (5 - filled)} {share:.0%}", palette.muted),
    ]


def _joined(chip: Segment, facts: list[tuple[int, Line]], palette: Palette) -> Line:
    line = [chip]
    for index, (_, fact) in enumerate(facts):
        line += [Segment(" · " if index else " ", palette.muted), *fact]
    return line

"""The slash command that shows what the session has cost."""

from typing import Final

from pilothouse.core.base.text import counted
from pilothouse.core.protocol.amounts import format_amount
from pilothouse.core.session.spend import Spend
from pilothouse.tui.commands.base import SlashCommand, require_view
from pilothouse.tui.render import figures
from pilothouse.tui.render.listings import facts_block
from pilothouse.tui.ui import SessionUi

_NO_PRICE: Final = 'Set the missing ones under [models."NAME"] in your settings.'


def _cost(ui: SessionUi, _: str) -> None:
    view = require_view(ui)
    rows = {"Total": _describe(view.spend)}
    for purpose, spend in view.spend_by_purpose.parts.items():
        rows[f"  {purpose}"] = _describe(spend)
    time_worked = figures.duration(view.timeline.worked(view.now()))
    rows["Work"] = f"{counted(len(view.timeline.steps), 'step')} in {time_worked}"
    if limits := view.budget.limits:
        rows["Budget"] = ", ".join(
            f"{format_amount(resource, view.budget.used[resource])} of "
            f"{format_amount(resource, limit)}"
            for resource, limit in limits.items()
        )
    if view.spend.cost_usd is None:
        rows["Prices"] = _NO_PRICE
    ui.transcript.add(facts_block("Cost of this session", rows))


def _describe(spend: Spend) -> str:
    usage = spend.usage
    tokens_in = f"{figures.tokens(usage.input_tokens)} in"
    if usage.cache_read_tokens and usage.input_tokens:
        tokens_in += f" ({usage.cache_read_tokens / usage.input_tokens:.0%} cached)"
    return f"{_dollars(spend.cost_usd)} · {tokens_in} · {figures.tokens(usage.output_tokens)} out"


def _dollars(cost: float | None) -> str:
    if cost is None:
        return "price unknown"
    return f"${cost:.4f}" if 0 < cost < 1 else f"${cost:,.2f}"


COMMANDS: Final = {"cost": SlashCommand("", "Show what the session has cost, and on what", _cost)}

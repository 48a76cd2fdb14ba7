"""The slash commands for budgets, sub-agents, workflows and goals."""

import re
import shlex
from typing import Final

from pydantic import ValidationError

from pilothouse.core.base.errors import UserError
from pilothouse.core.client.launching import parse_workflow_inputs
from pilothouse.core.protocol.agents import Goal
from pilothouse.core.protocol.amounts import AMOUNT_EXAMPLES, format_amount, parse_amount
from pilothouse.core.protocol.budgets import TURN_STEPS
from pilothouse.core.protocol.commands import DirectAgent, RunWorkflow, SetGoal, SetSlots
from pilothouse.core.protocol.live import BudgetShown
from pilothouse.tui.commands.base import SlashCommand, require_view
from pilothouse.tui.commands.parsing import parse_budget, split_first_word
from pilothouse.tui.render.blocks import Block
from pilothouse.tui.render.listings import facts_block
from pilothouse.tui.ui import SessionUi

_GOAL_OPTION: Final = re.compile(r"\s--(until|slots|access|timeout)\s+")
_DEFAULT_GOAL_TIMEOUT: Final = "10m"


def _budget(ui: SessionUi, text: str) -> None:
    ui.request(parse_budget(text), lambda budget: ui.transcript.add(_budget_block(budget)))


def _budget_block(budget: BudgetShown) -> Block:
    rows = {}
    for resource in AMOUNT_EXAMPLES:
        if resource in budget.limits:
            limit = f"of {format_amount(resource, budget.limits[resource])}"
        elif resource == "steps":
            limit = f"(a question after {TURN_STEPS} in a turn)"
        else:
            limit = "(no limit)"
        used = format_amount(resource, budget.used.get(resource, 0))
        rows[str(resource)] = f"{used} {limit}"
    return facts_block("Budget", rows)


def _agents(ui: SessionUi, slots: str) -> None:
    if not slots:
        ui.run_action("agents")
    elif re.fullmatch(r"[0-9]{1,4}", slots.strip()):
        ui.send(SetSlots(slots=int(slots)))
    else:
        raise UserError("Give the number that may work at once, as in /agents 8")


def _agent(ui: SessionUi, text: str) -> None:
    name, rest = split_first_word(text)
    action, message = split_first_word(rest)
    if name not in require_view(ui).agents.by_name:
        raise UserError(
            "Name an agent: /agent NAME [stop | steer TEXT | resume TEXT]. /agents lists them."
        )
    if not action:
        ui.watch_agent(name)
        return
    try:
        command = DirectAgent.model_validate({"agent": name, "action": action, "text": message})
    except ValidationError:
        raise UserError(f"Use /agent {name} stop, steer TEXT or resume TEXT.") from None
    ui.send(command)


def _workflow(ui: SessionUi, text: str) -> None:
    try:
        words = shlex.split(text)
    except ValueError:
        words = []
    verb = "run"
    if words and words[0] in ("run", "add"):
        verb = words.pop(0)
    if not words:
        raise UserError("Name a file: /workflow [add] FILE [NAME=VALUE…]")
    file, *arguments = words
    inputs = parse_workflow_inputs([word for word in arguments if word != "--input"])
    ui.send(RunWorkflow(file=file.removeprefix("@"), inputs=inputs, add=verb == "add"))


def _goal(ui: SessionUi, text: str) -> None:
    if text.strip() in ("pause", "resume", "drop"):
        ui.send(SetGoal.model_validate({"goal": text.strip()}))
    elif not text:
        ui.run_action("agents")
    else:
        try:
            goal = _parse_goal(text)
        except ValueError:
            raise UserError("Write it like /goal TEXT --until COMMAND --slots 4") from None
        ui.send(SetGoal(goal=goal))


def _parse_goal(text: str) -> Goal:
    """Raises `ValueError`. An option's value runs up to the next option, so it needs no quotes."""
    description, *names_and_values = _GOAL_OPTION.split(f" {text}")
    names = names_and_values[::2]
    values = [_unquote(value.strip()) for value in names_and_values[1::2]]
    options = dict(zip(names, values, strict=True))
    timeout = parse_amount("time", options.pop("timeout", _DEFAULT_GOAL_TIMEOUT))
    if "--until" in description or options.get("until") == "":
        raise ValueError("--until has no command")
    fields = {"text": _unquote(description.strip()), "timeout": timeout}
    return Goal.model_validate(fields | options)


def _unquote(text: str) -> str:
    is_quoted = re.fullmatch(r"""'[^']*'|"[^"]*\"""", text)
    return text[1:-1] if is_quoted else text


COMMANDS: Final = {
    "budget": SlashCommand("[cost 5 …]", "Show or change the budget", _budget),
    "agents": SlashCommand("[N]", "Show the agents, or set how many work at once", _agents),
    "agent": SlashCommand("NAME [ACTION]", "Watch, steer, stop or resume an agent", _agent),
    "workflow": SlashCommand("[add] FILE", "Run a workflow, or add steps to it", _workflow),
    "goal": SlashCommand("TEXT --until CMD", "Work in cycles; also pause, resume, drop", _goal),
}

"""The slash commands for budgets, sub-agents, workflows and goals."""

import re
import shlex
from typing import TYPE_CHECKING, Final

from pydantic import ValidationError

from pilothouse.core.base.errors import UserError
from pilothouse.core.client.launching import parse_workflow_inputs
from pilothouse.core.protocol.agents import Goal
from pilothouse.core.protocol.amounts import EXAMPLES, format_amount, parse_amount
from pilothouse.core.protocol.budgets import TURN_STEPS
from pilothouse.core.protocol.commands import DirectAgent, RunWorkflow, SetBudget, SetGoal, SetSlots
from pilothouse.core.protocol.live import BudgetShown
from pilothouse.tui.commands.base import SlashCommand, facts_of
from pilothouse.tui.render.listings import facts_block

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench


def _budget(app: "Workbench", text: str) -> None:
    def show(shown: BudgetShown) -> None:
        rows = {}
        for resource in EXAMPLES:
            usual = (
                f"a question after {TURN_STEPS} in a turn" if resource == "steps" else "no limit"
            )
            limit = (
                f"of {format_amount(resource, shown.limits[resource])}"
                if resource in shown.limits
                else f"({usual})"
            )
            rows[str(resource)] = f"{format_amount(resource, shown.used.get(resource, 0))} {limit}"
        app.transcript.add(facts_block("Budget", rows))

    words = text.lower().replace("-", "_").replace("=", " ").split()
    try:
        command = SetBudget.model_validate(
            {"limits": dict(zip(words[::2], words[1::2], strict=True))}
        )
    except ValueError:
        raise UserError(
            f"Write it like /budget cost 5 time 2h, or steps off. There are: {', '.join(EXAMPLES)}."
        ) from None
    if app.link:
        app.link.ask(command, show)


def _agents(app: "Workbench", slots: str) -> None:
    if slots and not re.fullmatch(r"[0-9]{1,4}", slots.strip()):
        raise UserError("Give the number that may work at once, as in /agents 8")
    app.send(SetSlots(slots=int(slots))) if slots else app.deck.toggle("agents")


def _agent(app: "Workbench", text: str) -> None:
    name, action, said = [*text.split(None, 2), "", "", ""][:3]
    if name not in facts_of(app)[0].agents.all:
        raise UserError(
            "Name an agent: /agent NAME [stop | steer TEXT | resume TEXT]. /agents lists them."
        )
    if not action:
        return app.main.open_child(name)
    try:
        return app.send(DirectAgent.model_validate({"agent": name, "action": action, "text": said}))
    except ValidationError:
        raise UserError(f"Use /agent {name} stop, steer TEXT or resume TEXT.") from None


def _workflow(app: "Workbench", text: str) -> None:
    try:
        words = shlex.split(text)
    except ValueError:
        words = []
    verb = words.pop(0) if words[:1] in (["run"], ["add"]) else "run"
    if not words:
        raise UserError("Name a file: /workflow [add] FILE [NAME=VALUE…]")
    inputs = parse_workflow_inputs([word for word in words[1:] if word != "--input"])
    app.send(RunWorkflow(file=words[0], inputs=inputs, add=verb == "add"))


def _goal(app: "Workbench", text: str) -> None:
    if text.strip() in ("pause", "resume", "drop"):
        return app.send(SetGoal.model_validate({"goal": text.strip()}))
    if not text:
        return app.deck.toggle("agents")
    goal, *rest = re.split(r"\s--(until|slots|access|timeout)\s+", f" {text}")
    given = {
        name: _unquoted(value.strip()) for name, value in zip(rest[::2], rest[1::2], strict=True)
    }
    try:
        timeout = parse_amount("time", given.pop("timeout", "10m"))
        if "--until" in goal or given.get("until") == "":
            raise ValueError
        return app.send(
            SetGoal(
                goal=Goal.model_validate(
                    {"text": _unquoted(goal.strip()), "timeout": timeout} | given
                )
            )
        )
    except ValueError:
        raise UserError("Write it like /goal TEXT --until COMMAND --slots 4") from None


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r"""'[^']*'|"[^"]*\"""", text) else text


COMMANDS: Final = {
    "budget": SlashCommand("[cost 5 …]", "Show or change the budget", _budget),
    "agents": SlashCommand("[N]", "Show the agents, or set how many work at once", _agents),
    "agent": SlashCommand("NAME [ACTION]", "Watch, steer, stop or resume an agent", _agent),
    "workflow": SlashCommand("[add] FILE", "Run a workflow, or add steps to it", _workflow),
    "goal": SlashCommand("TEXT --until CMD", "Work in cycles; also pause, resume, drop", _goal),
}

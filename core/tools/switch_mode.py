from typing import Final

from pilothouse.core.base.errors import ToolRefusal
from pilothouse.core.protocol.base import Mode
from pilothouse.core.protocol.calls import describe_call
from pilothouse.core.protocol.entries import ModeChanged
from pilothouse.core.protocol.questions import ModeQuestion
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput
from pilothouse.core.workspace.guard import refused_by_person

NARROWEST_FIRST: Final = ("ask", "plan", "agent")


class ModeArguments(Arguments):
    mode: Mode
    reason: str


class SwitchMode(Tool[ModeArguments]):
    name, effect, arguments = "switch_mode", "session", ModeArguments

    async def run(self, arguments: ModeArguments, context: CallContext) -> ToolOutput:
        await switch_mode(arguments.mode, arguments.reason, context)
        return ToolOutput(f"You are in {arguments.mode} mode.")


async def switch_mode(wanted: Mode, reason: str, context: CallContext) -> None:
    state = context.journal.state
    if NARROWEST_FIRST.index(wanted) > NARROWEST_FIRST.index(state.mode):
        waiting = state.history.unanswered.values()
        calls = tuple(
            describe_call(c.name, c.arguments) for c in waiting if c.name != "switch_mode"
        )
        question = ModeQuestion(current=state.mode, wanted=wanted, reason=reason, calls=calls)
        answer = await context.questions.ask(question)
        if answer is None:
            raise TurnOver(
                "needs_approval",
                f"A switch to {wanted} mode needs a person. "
                f"To allow it, continue with --continue --mode {wanted}.",
            )
        if answer.choice == "refuse":
            raise ToolRefusal(refused_by_person(f"a switch to {wanted} mode", answer.text))
    if state.mode != wanted:
        context.journal.record(ModeChanged(mode=wanted))

"""The tool with which the model asks for another mode."""

from typing import Final

from pilothouse.core.base.errors import ToolRefusal
from pilothouse.core.protocol.base import Mode
from pilothouse.core.protocol.calls import describe_call
from pilothouse.core.protocol.entries import ModeChanged
from pilothouse.core.protocol.questions import ModeQuestion
from pilothouse.core.protocol.tool_traits import traits_of
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.tools.base import Arguments, CallContext, SessionTool, ToolOutput
from pilothouse.core.workspace.guard import refused_by_person

NARROWEST_FIRST: Final = ("ask", "plan", "agent")


class ModeArguments(Arguments):
    """The mode that the model wants, and why."""

    mode: Mode
    reason: str


class SwitchMode(SessionTool[ModeArguments]):
    """Narrows the mode at once. Only the person can widen it."""

    name = "switch_mode"
    effect = "session"
    arguments = ModeArguments

    async def run(self, arguments: ModeArguments, context: CallContext) -> ToolOutput:
        await switch_mode(arguments.mode, arguments.reason, context)
        return ToolOutput(f"You are in {arguments.mode} mode.")


async def switch_mode(wanted: Mode, reason: str, context: CallContext) -> None:
    state = context.journal.state
    if NARROWEST_FIRST.index(wanted) > NARROWEST_FIRST.index(state.mode):
        await _ask_to_widen(wanted, reason, context)
    if state.mode != wanted:
        context.journal.record(ModeChanged(mode=wanted))


async def _ask_to_widen(wanted: Mode, reason: str, context: CallContext) -> None:
    state = context.journal.state
    waiting_calls = tuple(
        describe_call(call.name, call.arguments)
        for call in state.history.unanswered.values()
        if not traits_of(call.name).switches_mode
    )
    question = ModeQuestion(current=state.mode, wanted=wanted, reason=reason, calls=waiting_calls)
    answer = await context.questions.ask(question)
    if answer is None:
        raise TurnOver(
            "needs_approval",
            f"A switch to {wanted} mode needs a person. "
            f"To allow it, continue with --continue --mode {wanted}.",
        )
    if answer.choice == "refuse":
        raise ToolRefusal(refused_by_person(f"a switch to {wanted} mode", answer.text))

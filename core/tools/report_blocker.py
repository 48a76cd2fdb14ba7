"""The tool with which the model gives up honestly, and leaves the decision to the person."""

from pydantic import Field

from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.proof import TestsExcused
from pilothouse.core.protocol.questions import BlockerQuestion
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.tools.base import Arguments, CallContext, SessionTool, ToolOutput


class BlockerArguments(Arguments):
    """Why the model cannot go on."""

    reason: str = Field(min_length=1)
    wrong_tests: list[str] = []


class ReportBlocker(SessionTool[BlockerArguments]):
    """Asks the person what to do. With nobody there, the turn ends as unfinished."""

    name = "report_blocker"
    effect = "session"
    arguments = BlockerArguments

    async def run(self, arguments: BlockerArguments, context: CallContext) -> ToolOutput:
        tests = tuple(test.strip() for test in arguments.wrong_tests if test.strip())
        question = BlockerQuestion(
            choices=("allow", "go_on", "stop") if tests else ("go_on", "stop"),
            reason=arguments.reason,
            wrong_tests=tests,
        )
        answer = await context.questions.ask(question)
        if answer is None or answer.choice == "stop":
            claim = f"says that {', '.join(tests)} is wrong" if tests else "is blocked"
            reason = one_line(f"The model {claim}: {arguments.reason}", 600)
            next_step = "Say how to go on." if answer else "Decide with: pilothouse --continue"
            raise TurnOver("unfinished", f"{reason} {next_step}")
        if answer.choice == "allow":
            context.session_journal.record(TestsExcused(tests=tests, may="change"))
            return ToolOutput("The person agrees. You may change those tests, and no others.")
        if answer.text:
            return ToolOutput(f"The person says: {answer.text}")
        return ToolOutput("The person asks you to go on, with the tests as they are.")

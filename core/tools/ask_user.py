"""The tool with which the model asks the person to choose."""

from pydantic import Field

from pilothouse.core.base.errors import ToolError
from pilothouse.core.protocol.plans import Decided
from pilothouse.core.protocol.questions import ChoiceQuestion
from pilothouse.core.tools.base import Arguments, CallContext, SessionTool, ToolOutput


class AskArguments(Arguments):
    """A question and the answers on offer."""

    question: str = Field(min_length=1)
    options: list[str] = Field(min_length=1, max_length=8)
    recommended: str = Field(description="One of the options")


class AskUser(SessionTool[AskArguments]):
    """Asks a question. Without an answer, the model's recommendation stands."""

    name = "ask_user"
    effect = "session"
    arguments = AskArguments

    async def run(self, arguments: AskArguments, context: CallContext) -> ToolOutput:
        journal = context.journal
        question = _question(arguments)
        left_to_model = journal.state.latest_exchange.takes_recommendations
        answer = None if left_to_model else await context.questions.ask(question)
        if answer and answer.choice == "answer":
            text = answer.text or question.recommended
            journal.record(Decided(question=question.question, answer=text, by="person"))
            return ToolOutput(f"The person answered: {text}")

        journal.record(
            Decided(
                question=question.question,
                answer=question.recommended,
                by="recommendation",
                for_the_rest=answer is not None,
            )
        )
        if answer or left_to_model:
            reason = "The person leaves the rest to you"
        else:
            reason = "Nobody is there to ask"
        return ToolOutput(
            f"{reason}, so your recommendation stands: {question.recommended}\n"
            "This approves nothing."
        )


def _question(arguments: AskArguments) -> ChoiceQuestion:
    stripped = [option.strip() for option in arguments.options if option.strip()]
    options = tuple(dict.fromkeys(stripped))
    for option in options:
        if option.casefold() == arguments.recommended.strip().casefold():
            return ChoiceQuestion(question=arguments.question, options=options, recommended=option)
    raise ToolError("`recommended` must be one of the options, word for word.")

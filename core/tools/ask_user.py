from pydantic import Field

from pilothouse.core.base.errors import ToolError
from pilothouse.core.protocol.plans import Decided
from pilothouse.core.protocol.questions import ChoiceQuestion
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput


class AskArguments(Arguments):
    question: str = Field(min_length=1)
    options: list[str] = Field(min_length=1, max_length=8)
    recommended: str = Field(description="One of the options")


class AskUser(Tool[AskArguments]):
    name, effect, arguments = "ask_user", "session", AskArguments

    async def run(self, arguments: AskArguments, context: CallContext) -> ToolOutput:
        options = tuple(dict.fromkeys(filter(None, map(str.strip, arguments.options))))
        wanted = arguments.recommended.strip().casefold()
        if (best := next((one for one in options if one.casefold() == wanted), None)) is None:
            raise ToolError("`recommended` must be one of the options, word for word.")
        question = ChoiceQuestion(question=arguments.question, options=options, recommended=best)
        trusted = context.journal.state.conversation.takes_recommendations
        answer = None if trusted else await context.questions.ask(question)
        if answer and answer.choice == "answer":
            text = answer.text or best
            context.journal.record(Decided(question=question.question, answer=text, by="person"))
            return ToolOutput(f"The person answered: {text}")
        context.journal.record(
            Decided(
                question=question.question,
                answer=best,
                by="recommendation",
                for_the_rest=answer is not None,
            )
        )
        why = "The person leaves the rest to you" if answer or trusted else "Nobody is there to ask"
        return ToolOutput(f"{why}, so your recommendation stands: {best}\nThis approves nothing.")

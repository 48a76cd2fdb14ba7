"""The tool with which the model asks the person to choose."""

from typing import Any, Final

from pydantic import Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from pilothouse.core.base.errors import ToolError
from pilothouse.core.protocol.plans import Decided
from pilothouse.core.protocol.questions import ChoiceQuestion
from pilothouse.core.tools.base import Arguments, CallContext, SessionTool, ToolOutput

_MOST_QUESTIONS: Final = 6
_MOST_OPTIONS: Final = 8


class OneQuestion(Arguments):
    """A question and the answers on offer."""

    question: str = Field(min_length=1)
    options: list[str] = Field(min_length=1, max_length=_MOST_OPTIONS)
    recommended: str = Field("", description="One of the options; default the first")

    @model_validator(mode="before")
    @classmethod
    def _without_extras(cls, fields: Any) -> Any:
        """Other agents' questions have more fields, such as a header."""
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if name in cls.model_fields}

    @field_validator("options", mode="before")
    @classmethod
    def _as_texts(cls, options: Any) -> Any:
        return [_text_of(option) for option in options] if isinstance(options, list) else options


class AskArguments(Arguments):
    """Some questions. One alone may also be given by its own fields."""

    questions: list[OneQuestion] = Field([], max_length=_MOST_QUESTIONS)
    question: SkipJsonSchema[str] = ""
    options: SkipJsonSchema[list[Any]] = Field([])
    recommended: SkipJsonSchema[str] = ""

    @model_validator(mode="after")
    def _require_a_question(self) -> "AskArguments":
        if not self.all_questions:
            raise ValueError("give `questions`, each with a `question` and `options`")
        return self

    @property
    def all_questions(self) -> list[OneQuestion]:
        if not self.question:
            return self.questions
        return [OneQuestion.model_validate(self.model_dump()), *self.questions]


class AskUser(SessionTool[AskArguments]):
    """Asks questions, one after another. Without an answer, the model's recommendation stands."""

    name = "ask_user"
    effect = "session"
    arguments = AskArguments

    async def run(self, arguments: AskArguments, context: CallContext) -> ToolOutput:
        given = arguments.all_questions
        questions = [_question(one, number, len(given)) for number, one in enumerate(given, 1)]
        answers: list[str] = []
        context.output_so_far = lambda: "\n".join(answers)
        for question in questions:
            answer = await _ask(question, context)
            answers.append(f"{question.question}\n{answer}" if len(questions) > 1 else answer)
        return ToolOutput("\n\n".join(answers))


async def _ask(question: ChoiceQuestion, context: CallContext) -> str:
    journal = context.journal
    left_to_model = journal.state.latest_exchange.takes_recommendations
    answer = None if left_to_model else await context.questions.ask(question)
    if answer and answer.choice == "answer":
        text = answer.text or question.recommended
        journal.record(Decided(question=question.question, answer=text, by="person"))
        return f"The person answered: {text}"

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
    return (
        f"{reason}, so your recommendation stands: {question.recommended}\nThis approves nothing."
    )


def _question(given: OneQuestion, number: int, count: int) -> ChoiceQuestion:
    stripped = [option.strip() for option in given.options if option.strip()]
    options = tuple(dict.fromkeys(stripped))
    wanted = given.recommended.strip().casefold()
    for option in options:
        if not wanted or wanted in (option.casefold(), option.partition(": ")[0].casefold()):
            return ChoiceQuestion(
                question=given.question,
                options=options,
                recommended=option,
                number=number,
                count=count,
            )
    raise ToolError("`recommended` must be one of the options, word for word.")


def _text_of(option: Any) -> Any:
    """Other agents give an option as a label and a description."""
    if not isinstance(option, dict) or "label" not in option:
        return option
    description = option.get("description")
    return f"{option['label']}: {description}" if description else option["label"]

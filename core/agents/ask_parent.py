"""The tool with which a sub-agent asks its parent, who answers or passes the question on.

Only this tool reaches the parent. The guard's questions go to the person, so no model can permit
anything. `loop/subagents.py` says why the wait cannot deadlock.
"""

from typing import Final

from pydantic import Field

from pilothouse.core.base.text import clip, one_line
from pilothouse.core.loop.runtime import Lineage, Runtime
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.plans import Decided
from pilothouse.core.protocol.questions import ChoiceQuestion
from pilothouse.core.tools.base import Arguments, CallContext, SessionTool, ToolOutput

_LONGEST_QUESTION: Final = 4000
_LONGEST_NOTICE: Final = 300


class AskParentArguments(Arguments):
    """A question, in a form that the person can answer too."""

    question: str = Field(pattern=r"\S")
    options: list[str] = Field([], max_length=7)
    recommended: str = Field(pattern=r"\S", description="What you will do if nobody answers")


class AskParent(SessionTool[AskParentArguments]):
    """Asks the parent's model, and then perhaps the person. Else the recommendation stands."""

    name = "ask_parent"
    effect = "session"
    arguments = AskParentArguments

    def __init__(self, child: Runtime, lineage: Lineage) -> None:
        self._child = child
        self._lineage = lineage

    async def run(self, arguments: AskParentArguments, context: CallContext) -> ToolOutput:
        question = _question(arguments)
        async with self._child.subagents.lending_slot():
            if (answer := await self._ask_parent(question)) is not None:
                return ToolOutput(f"The agent above you answered: {answer}\nThis approves nothing.")
            return ToolOutput(await self._ask_person(question))

    async def _ask_parent(self, question: ChoiceQuestion) -> str | None:
        name = self._lineage.name
        parent = self._lineage.parent
        lines = [question.question]
        if len(question.options) > 1:
            lines.append(f"Options: {'; '.join(question.options)}")
        lines.append(f"It recommends: {question.recommended}")
        text = note("agent_asks", agent=name, question=clip("\n".join(lines), _LONGEST_QUESTION))
        summary = one_line(question.question, _LONGEST_NOTICE)
        parent.shared.pool.journal.notify(f"Agent {name} asks its parent: {summary}")
        with self._child.questions.clock.asking():  # The wait is not taken from its own time.
            return await parent.subagents.ask_model(name, text)

    async def _ask_person(self, question: ChoiceQuestion) -> str:
        child = self._child
        session = child.shared.pool.journal
        is_left_to_models = any(
            state.latest_exchange.takes_recommendations for state in (session.state, child.state)
        )
        answer = None if is_left_to_models else await child.questions.ask(question)
        if answer and answer.choice == "answer":
            text = answer.text or question.recommended
            child.journal.record(Decided(question=question.question, answer=text, by="person"))
            return f"The person answered: {text}"
        decided = Decided(
            question=question.question,
            answer=question.recommended,
            by="recommendation",
            for_the_rest=answer is not None,
        )
        child.journal.record(decided)
        return (
            f"Nobody chose, so your recommendation stands: {question.recommended}\n"
            "This approves nothing. Say in your hand-off that you assumed it."
        )


def _question(arguments: AskParentArguments) -> ChoiceQuestion:
    recommended = arguments.recommended.strip()
    options = [option.strip() for option in arguments.options if option.strip()]
    return ChoiceQuestion(
        question=arguments.question,
        options=tuple(dict.fromkeys([*options, recommended])),
        recommended=recommended,
    )

"""Puts a question to the person and waits for the command that answers it."""

import asyncio
from dataclasses import dataclass, field
from typing import Protocol

from pilothouse.core.base.text import clean, clean_json
from pilothouse.core.protocol.questions import Answer, Question, QuestionAsked, QuestionClosed
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.waiting import WaitClock


class Asker(Protocol):
    attended: bool
    clock: WaitClock

    async def ask(self, question: Question, agent: str | None = None) -> Answer | None:
        """None when nobody is there to ask."""


@dataclass
class SubagentAsker:
    """Puts a child's questions to the person, under its name."""

    above: Asker
    agent: str
    attended: bool
    clock: WaitClock = field(default_factory=WaitClock)

    async def ask(self, question: Question, agent: str | None = None) -> Answer | None:
        with self.clock.asking():
            return await self.above.ask(question, agent or self.agent) if self.attended else None


class Questions:
    def __init__(self, journal: Journal, *, attended: bool) -> None:
        self.attended, self.clock = attended, WaitClock()
        self._journal, self._one_at_a_time = journal, asyncio.Lock()
        self._waiting: dict[int, tuple[Question, asyncio.Future[Answer]]] = {}

    async def ask(self, question: Question, agent: str | None = None) -> Answer | None:
        if not self.attended:
            return None
        with self.clock.asking():
            async with self._one_at_a_time:
                return await self._ask(question, agent)

    async def _ask(self, question: Question, agent: str | None) -> Answer:
        asked = self._journal.record(QuestionAsked(question=question, agent=agent))
        answered: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting[asked.id] = question, answered
        answer = None
        try:
            answer = await answered
        finally:
            del self._waiting[asked.id]
            self._journal.record(QuestionClosed(question=asked.id, answer=answer))
        return answer

    def answer(self, answer: Answer) -> None:
        """The first answer wins. One that comes late is dropped."""
        if answer.question not in self._waiting:
            return
        question, answered = self._waiting[answer.question]
        if answer.choice not in question.choices:
            choices = ", ".join(question.choices)
            self._journal.notify(f"{answer.choice!r} is no answer. Choose from {choices}.", "error")
        elif not answered.done():
            cleaned = clean_json(answer.model_dump()) | {"text": clean(answer.text).strip()}
            answered.set_result(Answer.model_validate(cleaned))

"""Puts a question to the person and waits for the command that answers it."""

import asyncio
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean, clean_json
from pilothouse.core.protocol.questions import Answer, Question, QuestionAsked, QuestionClosed
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.waiting import WaitClock


class Asker(Protocol):
    """An agent's way to the person."""

    attended: bool
    clock: WaitClock

    async def ask(self, question: Question, agent: str | None = None) -> Answer | None:
        """Returns the person's answer, or None when nobody is there to ask."""


@dataclass
class SubagentAsker:
    """Passes a sub-agent's questions to its parent, under the sub-agent's name."""

    parent: Asker
    agent: str
    attended: bool
    clock: WaitClock = field(default_factory=WaitClock)

    async def ask(self, question: Question, agent: str | None = None) -> Answer | None:
        if not self.attended:
            return None
        with self.clock.asking():
            return await self.parent.ask(question, agent or self.agent)


class _OpenQuestion(NamedTuple):
    """A question that has been put, and the future that its answer completes."""

    question: Question
    answer: asyncio.Future[Answer]


class Questions:
    """A session's questions. The person gets one at a time, whichever agent asks."""

    def __init__(self, journal: Journal, *, attended: bool) -> None:
        self.attended = attended
        self.clock = WaitClock()
        self._journal = journal
        self._one_at_a_time = asyncio.Lock()
        self._open: dict[int, _OpenQuestion] = {}

    async def ask(self, question: Question, agent: str | None = None) -> Answer | None:
        if not self.attended:
            return None
        with self.clock.asking():
            async with self._one_at_a_time:
                return await self._ask_now(question, agent)

    def answer(self, answer: Answer) -> None:
        """Takes the first answer, and drops any that comes late. Raises `UserError`."""
        waiting = self._open.get(answer.question)
        if waiting is None:
            return
        if answer.choice not in waiting.question.choices:
            choices = ", ".join(waiting.question.choices)
            raise UserError(f"{answer.choice!r} is no answer. Choose from {choices}.")
        if not waiting.answer.done():
            # A ticket means something only to the client that sent it, so it is not logged.
            fields = clean_json(answer.model_dump(exclude={"ticket"}))
            fields["text"] = clean(answer.text).strip()
            waiting.answer.set_result(Answer.model_validate(fields))

    async def _ask_now(self, question: Question, agent: str | None) -> Answer:
        asked = self._journal.record(QuestionAsked(question=question, agent=agent))
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._open[asked.id] = _OpenQuestion(question, future)
        answer = None
        try:
            answer = await future
        finally:
            del self._open[asked.id]
            self._journal.record(QuestionClosed(question=asked.id, answer=answer))
        return answer

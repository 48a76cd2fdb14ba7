"""Puts a question to the person and waits for the command that answers it."""

import asyncio
import time

from pilothouse.core.protocol.questions import Answer, Question, QuestionAsked, QuestionClosed
from pilothouse.core.session.journal import Journal
from pilothouse.core.text import clean


class Questions:
    def __init__(self, journal: Journal, *, attended: bool) -> None:
        self.attended = attended
        self.waited = 0.0
        """Seconds spent waiting for the person, in all."""
        self._journal = journal
        self._waiting: dict[int, tuple[Question, asyncio.Future[Answer]]] = {}

    async def ask(self, question: Question) -> Answer | None:
        """None when nobody is there to ask."""
        if not self.attended:
            return None
        asked = self._journal.record(QuestionAsked(question=question))
        answered: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting[asked.id] = question, answered
        answer, began = None, time.monotonic()
        try:
            answer = await answered
        finally:
            self.waited += time.monotonic() - began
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
            answered.set_result(answer.model_copy(update={"text": clean(answer.text).strip()}))

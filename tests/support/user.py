"""Plays the user for the questions that a test is not about.

On the shipped defaults, the engine asks before a command that commits, uses the network or has no
sandbox, before a new web host and before an MCP tool. It also offers a review after a plan. The
user here allows each such call once, and declines the review. The test never sees those questions.
Offered the small prompt, the user keeps the full one.

A test that names `approval`, `offer_review` or `small_prompt` answers those questions itself.
A question that comes from a rule or from a danger is always left to the test.
"""

import asyncio
from contextlib import suppress

from pilothouse.core.protocol.questions import Answer

# The reasons of the questions that the approval level `edits` asks, and `auto` does not.
ROUTINE_REASONS = (
    "There is no sandbox",
    "It writes to the repository",
    "It asks for the network",
    "It runs outside the sandbox",
    "is a new host",
    "An MCP server carries it out",
)


class RoutineUser:
    """A client that answers an engine's routine questions in the background, until it leaves."""

    def __init__(self, engine, named_settings):
        self._engine = engine
        self._allows_calls = "approval" not in named_settings
        self._declines_reviews = "offer_review" not in named_settings
        self._keeps_full_prompt = "small_prompt" not in named_settings
        self._question_ids = set()
        self._task = asyncio.create_task(self._answer_all(engine.events(past=False)))

    def handles(self, event):
        """Returns whether the event opens or closes a question that this user answers."""
        if event.type == "question_asked" and self._choice_for(event.question):
            self._question_ids.add(event.id)
            return True
        return event.type == "question_closed" and event.question in self._question_ids

    async def leave(self):
        self._task.cancel()
        with suppress(asyncio.CancelledError):
            await self._task

    async def _answer_all(self, events):
        async for event in events:
            if event.type == "question_asked" and (choice := self._choice_for(event.question)):
                self._engine.send(Answer(question=event.id, choice=choice))

    def _choice_for(self, question):
        if question.kind == "review" and self._declines_reviews:
            return "no"
        if question.kind == "small_window" and self._keeps_full_prompt:
            return "full" if "full" in question.choices else "stop"
        if question.kind == "tool" and self._allows_calls:
            is_routine = any(reason in question.reason for reason in ROUTINE_REASONS)
            loses_files = "Undo could not" in question.reason
            return "once" if is_routine and not loses_files else None
        return None

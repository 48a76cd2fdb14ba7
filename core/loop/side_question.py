"""Answers a question about the conversation, beside whatever turn is running.

- The request is the next step's, with the question added at its end. It offers the same tools, so
  that the provider's cache is hit, but no call is run. A model that only calls is told so once.
- Neither the question nor the answer is logged, so neither reaches the history. The cost is.
- It counts towards the budget's tokens and cost. If either is short it is refused, since asking for
  more could end the running turn.
- It does not compact, fall back to another model, or publish any of a step's events.
"""

import time
from collections.abc import Sequence
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.loop.budget import Budget
from pilothouse.core.loop.pasted import attach_pasted_images
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.spending import amounts_of, require_prices
from pilothouse.core.messages.tokens import message_tokens
from pilothouse.core.messages.types import (
    Assistant,
    DeltaKind,
    Message,
    Model,
    Reply,
    Request,
    ToolResult,
    User,
)
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.agents import SIDE_QUESTION_SPENDER, AgentSpent
from pilothouse.core.protocol.amounts import format_amount
from pilothouse.core.protocol.budgets import Amounts
from pilothouse.core.protocol.entries import Starting, UserMessage
from pilothouse.core.protocol.replies import Usage, calls_of, text_of
from pilothouse.core.protocol.side_questions import AskSideQuestion, SideAnswer
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.retries import RetryPolicy, stream_with_retries
from pilothouse.core.session.journal import Journal

_RETRIES: Final = RetryPolicy(2, longest_hint=10)
_LEAST_REPLY_ROOM: Final = 200
_UPDATE_SECONDS: Final = 0.1
_NO_ROOM: Final = "The context window has no room for this question. Shorten it, or /compact first."


class _LiveAnswer:
    """Sends the answer to the client that asked, as it grows."""

    def __init__(self, journal: Journal, ticket: int) -> None:
        self._journal = journal
        self._ticket = ticket
        self._pieces: list[str] = []
        self._next_update_at = 0.0

    def on_delta(self, part: DeltaKind, text: str) -> None:
        if part != "text":
            return
        self._pieces.append(text)
        if time.monotonic() >= self._next_update_at:
            self._next_update_at = time.monotonic() + _UPDATE_SECONDS
            self.publish("".join(self._pieces), is_whole=False)

    def start_again(self, *_: object) -> None:
        self._pieces.clear()

    def publish(self, text: str, *, is_whole: bool) -> None:
        text = self._journal.redactor.redact(clean(text))
        self._journal.publish(SideAnswer(ticket=self._ticket, text=text, is_whole=is_whole))


async def answer_side_question(runtime: Runtime, command: AskSideQuestion) -> None:
    """Raises `UserError` or `TurnOver`."""
    question = runtime.journal.redactor.redact(clean(command.text).strip())
    if not question:
        raise UserError("Give the question, as in /btw why did that test fail?")
    model = runtime.router.current
    await require_prices([model], runtime.window, runtime.budget.limits)
    await runtime.fit_to(model)

    live = _LiveAnswer(runtime.journal, command.ticket)
    messages = _conversation_with(runtime, question)
    reply = await _ask(runtime, model, messages, live)
    calls = calls_of(reply.parts)
    if calls and reply.stop != "refusal":
        refusal = note("side_call_refused")
        messages.append(Assistant(reply.parts, model.name))
        messages += [ToolResult(call.id, call.name, refusal, ok=False) for call in calls]
        reply = await _ask(runtime, model, messages, live)

    answer = text_of(reply.parts).strip()
    if not answer:
        raise UserError("The model gave no answer. If it needs its tools, send a message instead.")
    if reply.stop != "end":
        answer += "\n\n[The answer was cut short.]"
    live.publish(answer, is_whole=True)


def _conversation_with(runtime: Runtime, question: str) -> list[Message]:
    history = runtime.state.history
    messages = history.messages
    # No provider takes a call without its result.
    for call in history.unanswered.values():
        messages.append(ToolResult(call.id, call.as_sent().name, note("side_call_pending")))
    message = attach_pasted_images(runtime, UserMessage(text=question))
    text = f"{note('side_question')}\n\n{message.text}{message.attached}"
    return [*messages, User(text, message.images)]


async def _ask(
    runtime: Runtime, model: Model, messages: Sequence[Message], live: _LiveAnswer
) -> Reply:
    history = runtime.state.history
    added_tokens = max(0, sum(map(message_tokens, messages)) - history.estimated_tokens)
    guess = Usage(input_tokens=runtime.window.used + added_tokens)
    room_left = runtime.window.size - guess.input_tokens
    if room_left < _LEAST_REPLY_ROOM:
        raise UserError(_NO_ROOM)
    reply_room = min(room_left, runtime.window.meter.reply_room(history))
    request = Request(runtime.system_prompt, messages, runtime.toolbox.specs, reply_room)

    reserve = amounts_of(model, guess)
    _require_within(runtime.budget, reserve)
    runtime.journal.record_intent(Starting(work="side_question", subject=model.name))
    runtime.budget.add(reserve)
    live.start_again()
    try:
        reply = await stream_with_retries(model, request, _RETRIES, live.on_delta, live.start_again)
    except ProviderError as error:
        problem = _NO_ROOM if error.kind == "overflow" else str(error)
        raise UserError(f"The side question got no answer. {problem}") from None
    finally:
        runtime.budget.add({resource: -amount for resource, amount in reserve.items()})

    output_tokens = message_tokens(Assistant(reply.parts))
    usage = reply.usage or Usage(input_tokens=guess.input_tokens, output_tokens=output_tokens)
    runtime.budget.add(amounts_of(model, usage))
    spent = AgentSpent(agent=SIDE_QUESTION_SPENDER, usage=usage, cost_usd=model.cost(usage))
    runtime.journal.record(spent)
    return reply


def _require_within(budget: Budget, wanted: Amounts) -> None:
    for resource, amount in wanted.items():
        limit = budget.limits.get(resource)
        if limit is not None and budget.used.get(resource, 0) + amount > limit:
            raise UserError(
                f"The budget of {format_amount(resource, limit)} has too little left for a side "
                "question. Raise it with /budget."
            )

"""Says before a request that a local model's window is too small, and offers the small prompt.

- The person is asked once for each window that a model is loaded with. With nobody to ask, or
  with a setting that has decided, it is a warning.
- A window that cannot hold the prompt at all ends the turn, before anything is sent.
"""

from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.context.meter import MIN_ROOM, ContextMeter
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.messages.types import Model
from pilothouse.core.protocol.questions import SmallWindowQuestion
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.settings.saving import save_settings

USEFUL_ROOM: Final = 8000
"""The tokens for messages that hold a few files and a test run, without compacting at each step."""
USEFUL_ROOM_WITH_SMALL_PROMPT: Final = 3500
_SMALL_PROMPT_ADVICE: Final = "With --small-prompt, short instructions and few tools fit in 8k."


async def prepare_window(runtime: Runtime, model: Model) -> None:
    """Fits the agent's prompt, tools and meter to `model`. Raises `TurnOver` if they cannot fit."""
    size = await runtime.window.size_for(model)
    runtime.choose_prompt(model)
    if model.is_local or runtime.window.loaded(model):
        if is_too_small(runtime, size) and _may_offer(runtime, model):
            await _offer_small_prompt(runtime, model, size)
            runtime.choose_prompt(model)
        if is_too_small(runtime, size):
            _warn_or_stop(runtime, model, size)
    await runtime.window.fit_to(model)


def is_too_small(runtime: Runtime, size: int) -> bool:
    is_small = runtime.standing_prompt.is_small
    return _room(runtime, size) < (USEFUL_ROOM_WITH_SMALL_PROMPT if is_small else USEFUL_ROOM)


def advice(runtime: Runtime, model: Model) -> str:
    """Says what the person can do about a window that is too small."""
    cure = runtime.window.cure(model)
    return cure if runtime.standing_prompt.is_small else f"{cure} {_SMALL_PROMPT_ADVICE}"


def _room(runtime: Runtime, size: int) -> int:
    preamble = runtime.window.meter.preamble
    return ContextMeter(preamble, size).limit - preamble


def _may_offer(runtime: Runtime, model: Model) -> bool:
    return runtime.is_watched and not runtime.lineage and runtime.wants_small_prompt(model) is None


async def _offer_small_prompt(runtime: Runtime, model: Model, size: int) -> None:
    has_room = _room(runtime, size) >= MIN_ROOM
    question = SmallWindowQuestion(
        choices=("small", "always", "full", "stop") if has_room else ("small", "always", "stop"),
        model=model.name,
        problem=_problem(runtime, model, size),
        cure=runtime.window.cure(model),
    )
    answer = await runtime.questions.ask(question)
    if answer is None:
        return
    if answer.choice == "stop":
        raise TurnOver("failed", f"The window is too small. {question.cure} Then try again.")
    runtime.shared.small_prompt_answers[runtime.window.key(model)] = answer.choice != "full"
    if answer.choice == "always":
        try:
            path = runtime.shared.pool.home.settings
            save_settings(path, {("models", model.name, "small_prompt"): True})
        except UserError as error:
            runtime.journal.notify(str(error), "warning")


def _warn_or_stop(runtime: Runtime, model: Model, size: int) -> None:
    problem = _problem(runtime, model, size)
    if _room(runtime, size) < MIN_ROOM:
        raise TurnOver("failed", f"{problem} {advice(runtime, model)}")
    key = runtime.window.key(model)
    has_been_told = key in runtime.shared.small_prompt_answers or key in runtime.window.warned_of
    if not has_been_told:
        runtime.window.warned_of.add(key)
        runtime.journal.notify(f"{problem} {advice(runtime, model)}", "warning")


def _problem(runtime: Runtime, model: Model, size: int) -> str:
    loaded = runtime.window.loaded(model)
    if loaded and loaded.tokens == size:
        subject = f"{loaded.server} has loaded {model.name} with"
    else:
        subject = f"{model.name} has"
    purpose = " for useful work" if _room(runtime, size) >= MIN_ROOM else ""
    return (
        f"{subject} a context window of {size:,} tokens, which is too small{purpose}: the "
        f"instructions and tools take about {round(runtime.window.meter.preamble, -2):,}."
    )

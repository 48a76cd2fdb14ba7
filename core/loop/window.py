"""Finds out how large a model's context window is."""

from typing import Final

from pilothouse.core.context.meter import ASSUMED_WINDOW, SMALLEST_ROOM
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.messages.types import Model
from pilothouse.core.session.history import TokenCount
from pilothouse.core.session.turn_over import TurnOver

_LEAST_GUESSED: Final = 8000


async def measure_window(runtime: Runtime, model: Model) -> None:
    _set_window(runtime, await window_of(runtime, model))


async def window_of(runtime: Runtime, model: Model) -> int:
    windows = runtime.router.windows
    if model.name not in windows:
        told = await model.context_window()
        windows[model.name] = runtime.settings.context_window or told or 0
    return windows[model.name] or ASSUMED_WINDOW


async def mention_assumed_window(runtime: Runtime, model: Model) -> None:
    """Comes after the first reply, by when a local server has loaded the model and can tell."""
    said = (
        f"The context window of {model.name} is unknown, so {ASSUMED_WINDOW:,} tokens is "
        "assumed. Set it with --context-window."
    )
    if not runtime.router.windows[model.name] and said not in runtime.mentioned:
        runtime.router.windows[model.name] = await model.context_window() or 0
        if not runtime.router.windows[model.name]:
            runtime.mention_once(said)


def learn_window(runtime: Runtime, model: Model, told: int | None) -> None:
    """Takes in an overflow: the window is what the server says, or less than was sent."""
    meter, history = runtime.meter, runtime.state.history
    used = meter.used(history)
    _set_window(runtime, told or min(meter.window, max(_LEAST_GUESSED, used * 9 // 10)))
    runtime.router.windows[model.name] = meter.window
    if told and used < told:  # Then our count was wrong too.
        history.count = TokenCount(told, history.estimate)


def _set_window(runtime: Runtime, window: int) -> None:
    meter, before = runtime.meter, runtime.meter.window
    meter.window = window
    if meter.limit - meter.preamble < SMALLEST_ROOM:
        meter.window = before
        raise TurnOver(
            "failed",
            f"A context window of {window:,} tokens is too small: the instructions and tools take "
            f"about {meter.preamble:,}. Give the model a window of 8,192 or more.",
        )
    runtime.workspace.shell.output_limit = meter.call_bytes(runtime.state.history)

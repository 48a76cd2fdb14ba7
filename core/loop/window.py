"""Finds out how large the model's context window is, and says how much of it is left."""

from typing import Final

from pilothouse.core.context.meter import ASSUMED_WINDOW, MIN_ROOM, ContextMeter
from pilothouse.core.messages.types import Model
from pilothouse.core.protocol.live import ContextMeasured
from pilothouse.core.providers.profiles.profile import ModelProfile, Profiled
from pilothouse.core.session.history import History, TokenCount
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.turn_over import TurnOver

_UNKNOWN: Final = 0
_SMALLEST_GUESS: Final = 8000


class ContextWindow:
    """One agent's history, measured against the window of the model that it last asked."""

    def __init__(
        self,
        journal: Journal,
        meter: ContextMeter,
        sizes: dict[str, int],
        configured: int | None,
        compact_at: int | None = None,
    ) -> None:
        """`sizes` is by model, and is shared by a session's agents. `configured` beats them.

        `compact_at` is the setting for the models that have none of their own.
        """
        self.meter = meter
        self._journal = journal
        self._sizes = sizes
        self._configured = configured
        self._compact_at = compact_at
        self._reported_as_assumed: set[str] = set()

    @property
    def size(self) -> int:
        return self.meter.window

    @property
    def used(self) -> int:
        return self.meter.used(self._history)

    @property
    def room(self) -> int:
        """The tokens that messages may take in all."""
        return self.meter.room(self._history)

    @property
    def output_limit(self) -> int:
        """The most bytes that one call, check or attachment may add."""
        return self.meter.call_bytes(self._history)

    @property
    def measurement(self) -> ContextMeasured:
        return ContextMeasured(
            tokens=self.used, window=self.size, compact_at=self.meter.early_limit
        )

    def report(self) -> None:
        self._journal.publish(self.measurement)

    def is_known(self, model: Model) -> bool:
        return self._sizes.get(model.name, _UNKNOWN) != _UNKNOWN

    async def size_for(self, model: Model) -> int:
        if model.name not in self._sizes:
            reported = await model.context_window()
            self._sizes[model.name] = self._configured or reported or _UNKNOWN
        return self._sizes[model.name] or ASSUMED_WINDOW

    async def fit_to(self, model: Model) -> None:
        """Raises `TurnOver` if the model's window is too small to work in."""
        self._resize(await self.size_for(model))
        profile = await model.load_profile() if isinstance(model, Profiled) else ModelProfile()
        self.meter.compact_at = profile.compact_at or self._compact_at or profile.default_compact_at

    async def ask_again_if_unknown(self, model: Model) -> None:
        """For after a reply, by when a local server has loaded the model and can tell."""
        if self.is_known(model) or model.name in self._reported_as_assumed:
            return
        self._sizes[model.name] = await model.context_window() or _UNKNOWN
        if not self.is_known(model):
            self._reported_as_assumed.add(model.name)
            self._journal.notify(
                f"The context window of {model.name} is unknown, so {ASSUMED_WINDOW:,} tokens is "
                "assumed. Set it with --context-window."
            )

    def shrink_if_history_fits(self, model: Model, reported: int | None) -> bool:
        """Takes on a smaller window if only the room that was asked for the reply overran it."""
        if not reported or reported >= self.size:
            return False
        if self.used > ContextMeter(self.meter.preamble, reported).limit:
            return False
        self._resize(reported)
        self._sizes[model.name] = reported
        return True

    def learn_from_overflow(self, model: Model, reported: int | None) -> None:
        """The window is what the server reported, or else a little less than was sent."""
        used = self.used
        guess = min(self.size, max(_SMALLEST_GUESS, used * 9 // 10))
        self._resize(reported or guess)
        self._sizes[model.name] = self.size
        if reported and used < reported:  # Then our count was wrong too.
            self._history.provider_count = TokenCount(reported, self._history.estimated_tokens)

    @property
    def _history(self) -> History:
        return self._journal.state.history

    def _resize(self, size: int) -> None:
        preamble = self.meter.preamble
        if ContextMeter(preamble, size).limit - preamble < MIN_ROOM:
            raise TurnOver(
                "failed",
                f"A context window of {size:,} tokens is too small: the instructions and tools "
                f"take about {preamble:,}. Give the model a window of 8,192 or more.",
            )
        self.meter.window = size

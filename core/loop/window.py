"""Finds out how large the model's context window is, and says how much of it is left.

- The window that a local server has loaded beats all else. A setting can only lower it.
- That server is asked again at each turn, since the user may have started it anew, and after a
  reply if it could not tell before.
- Any other window is asked for once. If it is unknown, one is assumed until an overflow tells.
"""

from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.context.meter import ASSUMED_WINDOW, MIN_ROOM, ContextMeter
from pilothouse.core.messages.types import LoadedWindow, Model
from pilothouse.core.protocol.entries import CountCorrected
from pilothouse.core.protocol.live import ContextMeasured
from pilothouse.core.providers.local_servers import GOOD_WINDOW
from pilothouse.core.providers.profiles.profile import ModelProfile, Profiled
from pilothouse.core.session.history import History
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.turn_over import TurnOver

_UNKNOWN: Final = 0
_SMALLEST_GUESS: Final = 8000


WindowKey = tuple[str, int | None]
"""A model's name, and the window that its server has loaded it with."""


@dataclass
class KnownWindows:
    """What a session's agents have found out about each model's window, by the model's name."""

    sizes: dict[str, int] = field(default_factory=dict)
    loaded: dict[str, LoadedWindow] = field(default_factory=dict)


class ContextWindow:
    """One agent's history, measured against the window of the model that it last asked."""

    def __init__(
        self,
        journal: Journal,
        meter: ContextMeter,
        known: KnownWindows,
        configured: int | None,
        compact_at: int | None = None,
    ) -> None:
        """`configured` is the window that the settings give for all models.

        `compact_at` is the setting for the models that have none of their own.
        """
        self.meter = meter
        self.warned_of: set[WindowKey] = set()
        """The windows that the person has been told are too small."""
        self._journal = journal
        self._sizes = known.sizes
        self._loaded = known.loaded
        self._configured = configured
        self._compact_at = compact_at
        self._reported_as_assumed: set[str] = set()
        self._asked_in_this_turn: set[str] = set()
        self._asked_after_reply: set[str] = set()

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

    def loaded(self, model: Model) -> LoadedWindow | None:
        """Returns what the model's server said when it was last asked."""
        return self._loaded.get(model.name)

    def key(self, model: Model) -> WindowKey:
        loaded = self.loaded(model)
        return model.name, loaded.tokens if loaded else None

    def cure(self, model: Model) -> str:
        """Says how the user gets a larger window."""
        loaded = self.loaded(model)
        configured = loaded.configured if loaded else self._configured
        if configured and not (loaded and loaded.tokens <= configured):
            return (
                "If the model can take more, raise --context-window or the context_window setting."
            )
        if loaded:
            return loaded.cure
        if model.is_local:
            return f"Have its server load it with a window of {GOOD_WINDOW:,} tokens."
        return "Choose a model with a larger one."

    def begin_turn(self) -> None:
        self._asked_in_this_turn.clear()

    async def size_for(self, model: Model) -> int:
        if model.name not in self._sizes:
            reported = await model.context_window()
            self._sizes[model.name] = self._configured or reported or _UNKNOWN
        if model.name not in self._asked_in_this_turn:
            await self._ask_for_loaded_window(model)
            self._asked_in_this_turn.add(model.name)
        return self.last_size_of(model)

    def last_size_of(self, model: Model) -> int:
        """Returns what `size_for` has found, without asking again."""
        return self._sizes.get(model.name) or ASSUMED_WINDOW

    async def fit_to(self, model: Model) -> None:
        """Raises `TurnOver` if the model's window is too small to work in."""
        self._resize(model, await self.size_for(model))
        profile = await model.load_profile() if isinstance(model, Profiled) else ModelProfile()
        self.meter.compact_at = profile.compact_at or self._compact_at or profile.default_compact_at

    async def ask_again_if_unknown(self, model: Model) -> None:
        """For after a reply, by when a local server has loaded the model and can tell."""
        if not self.loaded(model) and model.name not in self._asked_after_reply:
            self._asked_after_reply.add(model.name)
            await self._ask_for_loaded_window(model)
        if self.is_known(model) or model.name in self._reported_as_assumed:
            return
        self._sizes[model.name] = await model.context_window() or _UNKNOWN
        if not self.is_known(model):
            self._reported_as_assumed.add(model.name)
            text = (
                f"The context window of {model.name} is unknown, so {ASSUMED_WINDOW:,} tokens is "
                "assumed. Set it with --context-window."
            )
            if not model.is_local:
                text += (
                    " If the name stands for a known model, as a deployment's does, give that as "
                    f'same_as under [models."{model.name}"]. It then gets thinking and a price too.'
                )
            self._journal.notify(text)

    def shrink_if_history_fits(self, model: Model, reported: int | None) -> bool:
        """Takes on a smaller window if only the room that was asked for the reply overran it."""
        if not reported or reported >= self.size:
            return False
        if self.used > ContextMeter(self.meter.preamble, reported).limit:
            return False
        self._resize(model, reported)
        self._sizes[model.name] = reported
        return True

    def learn_from_overflow(self, model: Model, reported: int | None) -> None:
        """The window is what the server reported, or else a little less than was sent."""
        used = self.used
        guess = min(self.size, max(_SMALLEST_GUESS, used * 9 // 10))
        self._resize(model, reported or guess)
        self._sizes[model.name] = self.size
        if reported and used < reported:  # Then our count was wrong too.
            self._journal.record(CountCorrected(tokens=reported))

    @property
    def _history(self) -> History:
        return self._journal.state.history

    async def _ask_for_loaded_window(self, model: Model) -> None:
        loaded = await model.loaded_window()
        if loaded is None or loaded == self.loaded(model):
            return
        self._loaded[model.name] = loaded
        self._sizes[model.name] = min(loaded.tokens, loaded.configured or loaded.tokens)
        if loaded.configured and loaded.configured > loaded.tokens:
            self._journal.notify(
                f"The context window is set to {loaded.configured:,} tokens, but {loaded.server} "
                f"has loaded {model.name} with {loaded.tokens:,}, so that is used. "
                f"{loaded.cure}",
                "warning",
            )

    def _resize(self, model: Model, size: int) -> None:
        preamble = self.meter.preamble
        if ContextMeter(preamble, size).limit - preamble < MIN_ROOM:
            raise TurnOver(
                "failed",
                f"A context window of {size:,} tokens is too small: the instructions and tools "
                f"take about {preamble:,}. {self.cure(model)}",
            )
        self.meter.window = size

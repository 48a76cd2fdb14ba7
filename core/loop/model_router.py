"""Which model answers now: the one for the role, or a fallback while that one rests."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import Final

from pilothouse.core.base.durations import format_duration
from pilothouse.core.messages.types import Model
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.session.journal import Journal

COOL_DOWN: Final = 300.0


@dataclass
class ModelRouter:
    journal: Journal
    main: Model | None = None
    roles: dict[str, Model] = field(default_factory=dict)
    fallbacks: list[Model] = field(default_factory=list)
    make: Callable[[str], Model] | None = None
    """Raises `UserError`."""
    cooldowns: dict[str, float] = field(default_factory=dict)
    """When each model that failed may be tried again."""
    windows: dict[str, int] = field(default_factory=dict)
    """Those that are known, by model."""
    _on_fallback: bool = False

    @property
    def first(self) -> Model:
        state = self.journal.state
        working = state.mode == "agent" and state.plan_state.active
        model = self.roles.get("plan" if state.mode == "plan" else "work" if working else "")
        assert self.main is not None
        return model or self.main

    @property
    def current(self) -> Model:
        return next(iter(self._fit()), self.first)

    @property
    def every(self) -> list[Model]:
        """All that may come to answer, each once."""
        return list(dict.fromkeys(filter(None, [self.main, *self.roles.values(), *self.fallbacks])))

    def for_step(self) -> Model:
        if self._on_fallback and self.current is self.first:
            self.journal.notify(f"Going back to {self.first.name}.")
        self._on_fallback = self.current is not self.first
        return self.current

    def has_fallback(self, model: Model) -> bool:
        return any(other.name != model.name for other in self._fit())

    def fail_over(self, model: Model, error: ProviderError) -> bool:
        """Whether another model takes over."""
        if error.kind in ("overflow", "refusal") or not self.has_fallback(model):
            self.cooldowns.clear()  # Whoever sends again wants all of them tried.
            return False
        rest = max(COOL_DOWN, error.retry_after or 0)
        self.cooldowns[model.name] = monotonic() + rest
        self.journal.notify(
            f"{error.headline} Falling back to {self.current.name}; "
            f"{model.name} rests for {format_duration(rest)}.",
            "warning",
        )
        return True

    def _fit(self) -> list[Model]:
        now = monotonic()
        return [
            one for one in (self.first, *self.fallbacks) if self.cooldowns.get(one.name, 0) <= now
        ]

"""Which model answers now: the one for the role, or a fallback while that one cools down."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from time import time
from typing import Final, Literal

from pilothouse.core.base.durations import format_duration
from pilothouse.core.extensions.agent_definitions import AgentDefinition
from pilothouse.core.messages.types import Model
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.session.journal import Journal

Role = Literal["plan", "work", "review", "summary"]
COOLDOWN: Final = 300.0
_ROLES_THAT_SUBAGENTS_INHERIT: Final[tuple[Role, ...]] = ("review", "summary")


@dataclass
class ModelRouter:
    """One agent's models."""

    journal: Journal
    make: Callable[[str], Model]
    """Makes a model by name. Raises `UserError`."""
    main: Model | None = None
    roles: dict[Role, Model] = field(default_factory=dict)
    fallbacks: list[Model] = field(default_factory=list)
    cooldowns: dict[str, float] = field(default_factory=dict)
    """When each model that failed may be tried again. A session's agents share this.

    It goes by the wall clock, which runs on while the machine sleeps.
    """
    switches: list[tuple[Model, Model]] = field(default_factory=list)
    """Each model that the person has left, with the one that they chose. It is shared too."""
    _switches_seen: int = 0
    _on_fallback: bool = False
    _preferred_for_step: Model | None = None

    @property
    def preferred(self) -> Model:
        """The model that answers unless it is cooling down."""
        assert self.main is not None
        state = self.journal.state
        if state.mode == "plan":
            return self.roles.get("plan", self.main)
        if state.mode == "agent" and state.plan_state.active:
            return self.roles.get("work", self.main)
        return self.main

    @property
    def current(self) -> Model:
        available = self._available()
        return available[0] if available else self.preferred

    @property
    def all_models(self) -> list[Model]:
        """All that may come to answer, each once."""
        models = filter(None, [self.main, *self.roles.values(), *self.fallbacks])
        return list(dict.fromkeys(models))

    def switch_to(self, model: Model) -> None:
        """Makes the person's choice the main model."""
        if self.main:
            # Whoever replaces a working model wants the new one to answer, in every mode.
            left = [self.main, self.roles.pop("plan", None), self.roles.pop("work", None)]
            self.switches += [(earlier, model) for earlier in left if earlier]
            self._switches_seen = len(self.switches)
        self.main = model
        self.cooldowns.clear()

    def follow_switch(self) -> bool:
        """Returns whether the person has chosen another model since the request was made.

        A sub-agent keeps its model while that works. It asks this only after a failure, and then
        moves too if its model is one that the person has left.
        """
        for left, chosen in self.switches[self._switches_seen :]:
            if self.main is left:
                self.main = chosen
        self._switches_seen = len(self.switches)
        return self.preferred is not self._preferred_for_step

    def for_step(self, *, quietly: bool = False) -> Model:
        model = self.current
        self._preferred_for_step = self.preferred
        if self._on_fallback and model is self.preferred and not quietly:
            self.journal.notify(f"Going back to {model.name}.")
        self._on_fallback = model is not self.preferred
        return model

    def has_fallback(self, model: Model) -> bool:
        return any(other.name != model.name for other in self._available())

    def fail_over(self, model: Model, error: ProviderError, *, quietly: bool = False) -> bool:
        """Returns whether another model takes over."""
        if error.kind in ("overflow", "refusal") or not self.has_fallback(model):
            self.cooldowns.clear()  # Whoever sends again wants all of them tried.
            return False
        seconds = max(COOLDOWN, error.stated_wait)
        self.rest(model.name, seconds)
        if not quietly:
            self.journal.notify(
                f"{error.headline} Falling back to {self.current.name}; "
                f"{model.name} rests for {format_duration(seconds)}.",
                "warning",
            )
        return True

    def rest(self, name: str, seconds: float) -> None:
        self.cooldowns[name] = time() + seconds

    @contextmanager
    def using(self, model: Model | None) -> Iterator[None]:
        """Makes `model` the main one for a while."""
        usual = self.main
        self.main = model
        try:
            yield
        finally:
            self.main = usual

    def for_subagent(self, definition: AgentDefinition, journal: Journal) -> "ModelRouter":
        """What the definition leaves open is inherited. Raises `UserError`."""
        model = self.preferred
        if definition.name == "reviewer":
            model = self.roles.get("review", model)
        if definition.thinking:
            model = self.make(f"{definition.model or model.name}:{definition.thinking}")
        elif definition.model:
            model = self.make(definition.model)
        fallbacks = [self.make(name) for name in definition.fallbacks] or self.fallbacks
        roles = {
            role: model
            for role, model in self.roles.items()
            if role in _ROLES_THAT_SUBAGENTS_INHERIT
        }
        return replace(
            self,
            journal=journal,
            main=model,
            roles=roles,
            fallbacks=fallbacks,
            _switches_seen=len(self.switches),
        )

    def _available(self) -> list[Model]:
        now = time()
        models = (self.preferred, *self.fallbacks)
        return [model for model in models if self.cooldowns.get(model.name, 0) <= now]

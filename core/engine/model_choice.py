"""Which models a session uses: chosen at the start, and changed by command."""

from collections.abc import Callable
from typing import Final, get_args

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.loop.model_router import ModelRouter, Role
from pilothouse.core.messages.types import Model
from pilothouse.core.protocol.commands import ListModels, SetModel
from pilothouse.core.protocol.entries import ModelChanged
from pilothouse.core.protocol.live import ModelsListed
from pilothouse.core.providers.endpoint import provider_choices
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.registry import ModelRegistry
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.saving import save_settings
from pilothouse.core.settings.schema import Settings

NO_MODEL: Final = "No model is set. Add --model PROVIDER/MODEL, or try: pilothouse demo"


class ModelChoice:
    """Fills the main agent's router, and keeps the log and the settings in step with it."""

    def __init__(
        self,
        launch: Launch,
        settings: Settings,
        journal: Journal,
        fixed_model: Model | None,
        on_change: Callable[[], None],
    ) -> None:
        """`fixed_model` takes the place of every model in the settings."""
        self._launch = launch
        self._settings = settings
        self._journal = journal
        self._on_change = on_change
        self._registry = ModelRegistry(
            settings, launch.environ, journal.redactor.learn, journal.notify
        )
        self.router = ModelRouter(journal, self._registry.make, main=fixed_model)
        self.providers = provider_choices(self._registry.presets, launch.environ)
        self.problem = ""
        """Why the model that was asked for at the start cannot be used."""

    def start(self) -> None:
        """A session opens without its main model, so that the person can choose another."""
        if self.router.main:
            return
        try:
            if first := self._first_choice():
                self._use(first)
        except UserError as error:
            self.problem = str(error)
        for name in self._settings.fallback_model:
            if model := self._from_setting("fallback_model", name):
                self.router.fallbacks.append(model)
        for role in get_args(Role):
            name = getattr(self._settings, f"{role}_model")
            if name and (model := self._from_setting(f"{role}_model", name)):
                self.router.roles[role] = model

    def require_model(self) -> None:
        if self.router.main is None:
            raise UserError(self.problem or NO_MODEL)

    def switch(self, command: SetModel) -> None:
        """Raises `UserError`."""
        try:
            self._use(command)
        finally:
            self._on_change()

    async def publish_list(self, command: ListModels) -> None:
        provider = command.provider
        try:
            names = await self._registry.list_models(provider, command.base_url)
            listed = ModelsListed(provider=provider, models=tuple(map(clean, names)))
        except UserError as error:
            listed = ModelsListed(provider=provider, problem=str(error))
        except ProviderError as error:
            listed = ModelsListed(provider=provider, problem=error.headline)
        self._journal.publish(listed)

    async def close(self) -> None:
        await self._registry.close()

    def _first_choice(self) -> SetModel | None:
        """An option beats the resumed session's model, which beats the settings."""
        options = self._launch.options
        last = self._journal.state.model
        name = self._settings.model
        if last and "model" not in options:
            address = options.get("base_url")
            return SetModel(model=last.model, base_url=str(address) if address else last.base_url)
        if not name:
            return None
        if last and "base_url" not in options and _same_provider(name, last.model):
            return SetModel(model=name, base_url=last.base_url)
        return SetModel(model=name, base_url=self._settings.base_url)

    def _from_setting(self, setting: str, name: str) -> Model | None:
        try:
            return self._registry.make(name)
        except UserError as error:
            if not self.problem:
                raise UserError(f"{setting} {name}: {error}") from None
            # It probably fails as the main model did, which must not keep the session shut.
            self._journal.notify(f"{setting} {name} is left out: {error}", "warning")
            return None

    def _use(self, command: SetModel) -> None:
        name = clean(command.model.strip())
        model = self._registry.make(name, command.base_url)
        if self.router.main:
            # Whoever replaces a working model wants the new one to answer, in every mode.
            self.router.roles.pop("plan", None)
            self.router.roles.pop("work", None)
        self.router.main = model
        self.router.cooldowns.clear()
        self.problem = ""

        base_url = model.endpoint.address_to_keep
        last = self._journal.state.model
        if last is None or (last.model, last.base_url) != (name, base_url):
            self._journal.record(ModelChanged(model=name, base_url=base_url))
        if command.save:
            values: dict[tuple[str, ...], object] = {("model",): name, ("base_url",): None}
            if base_url:
                values["providers", model.endpoint.provider, "base_url"] = base_url
            save_settings(Home.find(self._launch.environ).settings, values)


def _same_provider(one: str, other: str) -> bool:
    return one.partition("/")[0].lower() == other.partition("/")[0].lower()

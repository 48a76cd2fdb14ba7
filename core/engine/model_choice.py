"""Which models a session uses: chosen at the start, and changed by command."""

from collections.abc import Callable
from typing import Final, get_args

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.loop.model_router import ModelRouter, Role
from pilothouse.core.messages.types import Model
from pilothouse.core.protocol.commands import SetModel
from pilothouse.core.protocol.entries import ModelChanged
from pilothouse.core.providers.endpoint import Endpoint, parse_model
from pilothouse.core.providers.http_model import HttpModel
from pilothouse.core.providers.registry import ModelRegistry
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import saved_address
from pilothouse.core.settings.presets import PRESETS
from pilothouse.core.settings.recent_models import RecentModel, remember_model
from pilothouse.core.settings.saving import save_settings
from pilothouse.core.settings.schema import Settings

NO_MODEL: Final = (
    "No model is set. Add --model PROVIDER/MODEL, use /model in the workbench, "
    "or try: pilothouse demo"
)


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
        self.registry = ModelRegistry(
            settings, launch.environ, journal.redactor.learn, journal.notify
        )
        self.router = ModelRouter(journal, self.registry.make, main=fixed_model)
        self.providers = self.registry.provider_choices()
        self.problem = ""
        """Why the model that was asked for at the start cannot be used."""
        self.wanted = ""
        """The name of that model."""
        self.earlier_choices: list[RecentModel] = []
        """The models that this session has left, the latest first."""
        self.on_switch: Callable[[], None] = lambda: None

    def start(self) -> None:
        """A session opens without its main model, so that the person can choose another."""
        if self.router.main:
            return
        first = self._first_choice()
        try:
            if first:
                self._use(first)
        except UserError as error:
            self.problem = str(error)
        if first and self.problem:
            self._keep_wanted(first)
        self._add_other_models(self._from_setting)
        if first is None:
            self.registry.unclaimed_base_url = self._settings.base_url
        self.refresh_providers()

    @property
    def other_addresses(self) -> dict[str, str]:
        """Where each provider in use is reached, if it has an address and this is not it."""
        models = (model for model in self.router.all_models if isinstance(model, HttpModel))
        return {
            endpoint.provider: endpoint.display_url
            for endpoint in (model.endpoint for model in models)
            if endpoint.preset.base_url and not endpoint.is_default
        }

    def require_model(self) -> None:
        if self.router.main is None:
            raise UserError(self.problem or NO_MODEL)

    def switch(self, command: SetModel) -> None:
        """Raises `UserError`."""
        had_none = self.router.main is None
        try:
            self._use(command)
            if had_none:  # They may have lacked the same key.
                self._add_other_models(self._if_usable)
        finally:
            self.refresh_providers()
            self._on_change()

    def refresh_providers(self) -> None:
        self.providers = self.registry.provider_choices()

    def remember_if_it_answered(self) -> None:
        """Called after a turn, so that a mistyped name never gets among the recent models."""
        state = self._journal.state
        has_answered = state.result is not None and state.result.status != "failed"
        if self._launch.attended and state.model and has_answered:
            remember_model(Home.find(self._launch.environ).recent_models, _recent(state.model))

    async def close(self) -> None:
        await self.registry.close()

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

    def _keep_wanted(self, choice: SetModel) -> None:
        self.wanted = clean(choice.model)
        if choice.base_url:
            # Or after a typo in a gateway's address, set-up would send its key to the vendor.
            self.registry.point_at(choice.model.partition("/")[0].lower(), choice.base_url)

    def _add_other_models(self, make: Callable[[str, str], Model | None]) -> None:
        """`make` gets the name of a setting and of the model in it."""
        fallbacks = (make("fallback_model", name) for name in self._settings.fallback_model)
        self.router.fallbacks[:] = filter(None, fallbacks)
        for role in get_args(Role):
            name = getattr(self._settings, f"{role}_model")
            if name and (model := make(f"{role}_model", name)):
                self.router.roles[role] = model

    def _if_usable(self, _setting: str, name: str) -> Model | None:
        try:
            return self.registry.make(name)
        except UserError:
            return None  # The start has warned of it.

    def _from_setting(self, setting: str, name: str) -> Model | None:
        try:
            return self.registry.make(name)
        except UserError as error:
            if not self.problem:
                raise UserError(f"{setting} {name}: {error}") from None
            # It probably fails as the main model did, which must not keep the session shut.
            self._journal.notify(f"{setting} {name} is left out: {error}", "warning")
            return None

    def _use(self, command: SetModel) -> None:
        name = clean(command.model.strip())
        if self._journal.redactor.spans(name):
            raise UserError("That is a key, and not a model's name. Give a key with /login.")
        model = self.registry.make(name, command.base_url)
        self.router.switch_to(model)
        self.on_switch()
        self.problem = ""
        self.wanted = ""

        base_url = model.endpoint.address_to_keep
        last = self._journal.state.model
        if last is None or (last.model, last.base_url) != (name, base_url):
            if last:
                self.earlier_choices.insert(0, _recent(last))
            self._journal.record(ModelChanged(model=name, base_url=base_url))
        if command.save:
            self._save_as_default(name, model.endpoint)

    def _save_as_default(self, name: str, endpoint: Endpoint) -> None:
        provider = endpoint.provider
        values: dict[tuple[str, ...], object] = {("model",): name, ("base_url",): None}
        # A user's own provider has no address but the one in the settings.
        drops_saved_address = endpoint.is_default and provider in PRESETS
        home = Home.find(self._launch.environ)
        if endpoint.address_to_keep or (drops_saved_address and saved_address(home, provider)):
            values["providers", provider, "base_url"] = endpoint.address_to_keep
        save_settings(home.settings, values)
        self._journal.notify(f"{name} is now your default model.")


def _recent(choice: ModelChanged) -> RecentModel:
    name = parse_model(choice.model)
    return RecentModel(str(name), name.thinking or "", choice.base_url)


def _same_provider(one: str, other: str) -> bool:
    return one.partition("/")[0].lower() == other.partition("/")[0].lower()

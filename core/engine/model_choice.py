"""Which model a session uses: chosen at the start, and changed by command."""

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.messages.types import Model
from pilothouse.core.protocol.commands import ListModels, SetModel
from pilothouse.core.protocol.entries import ModelChanged
from pilothouse.core.protocol.live import ModelsListed
from pilothouse.core.providers.endpoint import provider_choices
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.registry import ModelRegistry
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.saving import save_settings

NO_MODEL = "No model is set. Add --model PROVIDER/MODEL, or try: pilothouse demo"


class ModelChoice:
    def __init__(self, runtime: Runtime, launch: Launch) -> None:
        self._runtime, self._launch = runtime, launch
        settings = runtime.settings
        journal = runtime.journal
        self._models = ModelRegistry(
            settings, launch.environ, journal.redactor.learn, journal.notify
        )
        self.providers = provider_choices(self._models.presets, launch.environ)
        runtime.router.make = self._models.make
        self.problem = ""
        """Why the model that was asked for at the start cannot be used."""

    def start(self) -> None:
        """An option beats the resumed session's model, which beats the settings."""
        settings, last = self._runtime.settings, self._runtime.state.model
        options = self._launch.options
        name, base_url = settings.model, settings.base_url
        if last and "model" not in options:
            address = options.get("base_url")
            name, base_url = last.model, str(address) if address else last.base_url
        elif last and "base_url" not in options and name and _same_provider(name, last.model):
            base_url = last.base_url
        try:
            if name:
                self.change(SetModel(model=name, base_url=base_url))
        except UserError as error:
            self.problem = str(error)
            return
        router = self._runtime.router
        router.fallbacks = [self._named("fallback_model", name) for name in settings.fallback_model]
        for role in ("plan", "work", "review", "summary"):
            if given := getattr(settings, f"{role}_model"):
                router.roles[role] = self._named(f"{role}_model", given)

    def _named(self, setting: str, name: str) -> Model:
        try:
            return self._models.make(name)
        except UserError as error:
            raise UserError(f"{setting} {name}: {error}") from None

    def change(self, command: SetModel) -> None:
        runtime, name = self._runtime, clean(command.model.strip())
        model = runtime.router.main = self._models.make(name, command.base_url)
        runtime.router.cooldowns.clear()
        for role in ("plan", "work"):
            runtime.router.roles.pop(role, None)
        endpoint, self.problem = model.endpoint, ""
        # An address with a password in it stays out of the log and the settings.
        kept = endpoint.base_url != endpoint.preset.base_url and "@" not in endpoint.base_url
        base_url, last = endpoint.base_url if kept else None, runtime.state.model
        if last is None or (last.model, last.base_url) != (name, base_url):
            runtime.journal.record(ModelChanged(model=name, base_url=base_url))
        if command.save:
            values: dict[tuple[str, ...], object] = {("model",): name, ("base_url",): None}
            if base_url:
                values["providers", endpoint.provider, "base_url"] = base_url
            save_settings(Home.find(self._launch.environ).settings, values)

    async def list(self, command: ListModels) -> None:
        try:
            names = await self._models.on_offer(command.provider, command.base_url)
            listed = ModelsListed(provider=command.provider, models=tuple(map(clean, names)))
        except (UserError, ProviderError) as error:
            problem = error.headline if isinstance(error, ProviderError) else str(error)
            listed = ModelsListed(provider=command.provider, problem=problem)
        self._runtime.journal.publish(listed)

    async def close(self) -> None:
        await self._models.close()


def _same_provider(one: str, other: str) -> bool:
    return one.partition("/")[0].lower() == other.partition("/")[0].lower()

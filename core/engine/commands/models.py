"""The commands behind set-up and the picker of models. None of them changes the session's model."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Final, NamedTuple

from pilothouse.core.base.errors import UserError
from pilothouse.core.engine.model_choice import ModelChoice
from pilothouse.core.protocol.commands import ListModels, ShowUsualModels, TryProvider
from pilothouse.core.protocol.models import (
    ModelOffer,
    ModelsListed,
    ProviderTried,
    UsualModelsShown,
)
from pilothouse.core.providers.addresses import fill_address
from pilothouse.core.providers.endpoint import Endpoint, ModelName, parse_model
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.login import parse_key, store_key
from pilothouse.core.providers.offers import model_offer
from pilothouse.core.providers.profiles.profile import ModelProfile
from pilothouse.core.providers.profiles.sources import full_profile
from pilothouse.core.providers.stored_key import host_of
from pilothouse.core.providers.trial import Trial, try_listing, try_request
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.loading import saved_model
from pilothouse.core.settings.recent_models import recent_models
from pilothouse.core.settings.schema import Settings

_ROLE_SETTINGS: Final = ("plan_model", "work_model", "review_model", "summary_model")


class _UsualModel(NamedTuple):
    """A model for the top of the picker, and why it is there."""

    name: str
    role: str
    base_url: str | None = None


class ModelCommands:
    """Lists models, and tries providers out. A problem is part of the reply, and is not logged."""

    def __init__(
        self,
        models: ModelChoice,
        settings: Settings,
        home: Home,
        journal: Journal,
        publish_ready: Callable[[], None],
    ) -> None:
        self._models = models
        self._registry = models.registry
        self._settings = settings
        self._home = home
        self._journal = journal
        self._publish_ready = publish_ready

    async def list_models(self, command: ListModels) -> None:
        provider = command.provider
        profiles: dict[str, ModelProfile] = {}
        problem = ""
        try:
            profiles = await self._registry.describe_models(provider, command.base_url)
        except UserError as error:
            problem = str(error)
        except ProviderError as error:
            problem = error.headline
        offers = _offers(provider, profiles, command.base_url)
        listed = ModelsListed(
            ticket=command.ticket,
            provider=provider,
            models=tuple(offer.name.partition("/")[2] for offer in offers),
            offers=offers,
            problem=self._journal.redactor.redact(problem),
        )
        self._journal.publish(listed)

    async def show_usual_models(self, command: ShowUsualModels) -> None:
        offers: dict[str, ModelOffer] = {}
        providers: dict[str, str | None] = {}
        for usual in self._usual_models():
            with suppress(UserError):  # A model that has lost its key or provider is left out.
                offer = await self._offer_for(usual)
                offers.setdefault(offer.name, offer)
                providers.setdefault(parse_model(offer.name).provider, offer.base_url)
        self._models.refresh_providers()
        for choice in self._models.providers:
            # A local server's key does not say that the server is at its usual port.
            if choice.name in self._settings.providers or (choice.has_key and not choice.local):
                providers.setdefault(choice.name, None)
        with_lists = {name: url for name, url in providers.items() if self._can_list(name, url)}
        self._journal.publish(
            UsualModelsShown(
                ticket=command.ticket, offers=tuple(offers.values()), providers=with_lists
            )
        )

    async def try_provider(self, command: TryProvider) -> None:
        redactor = self._journal.redactor
        try:
            tried = await self._try(command)
        except UserError as error:
            tried = ProviderTried(outcome="failed", problem=str(error))
        update = {"ticket": command.ticket, "problem": redactor.redact(tried.problem)}
        self._journal.publish(tried.model_copy(update=update))

    async def _try(self, command: TryProvider) -> ProviderTried:
        provider = command.provider
        key = parse_key(command.key) if command.key else ""
        base_url = self._new_address(command) or self._address_from_fields(command)
        endpoint = self._registry.endpoint(provider, base_url, key)
        trial = await self._run_trial(command, endpoint)
        key_note = ""
        if key and trial.outcome == "works":
            verdict = "The key is not tested." if command.untested else "The key works."
            key_note = f"{verdict} {await self._keep_key(endpoint, key)}"
        return ProviderTried(
            outcome=trial.outcome,
            problem=trial.problem,
            base_url=base_url,
            offers=_offers(provider, trial.profiles, base_url),
            key_note=key_note,
            default_model=saved_model(self._home) or "",
        )

    def _new_address(self, command: TryProvider) -> str | None:
        """Returns None for the session's own address, which a client knows without its password."""
        with suppress(UserError):
            if self._registry.endpoint(command.provider).display_url == command.base_url:
                return None
        return command.base_url

    def _address_from_fields(self, command: TryProvider) -> str | None:
        preset = self._registry.presets.get(command.provider)
        if command.base_url or not (preset and command.address_fields):
            return None
        names = [part.name for part in preset.address_parts]
        values: dict[str, str] = {name: command.address_fields.get(name, "") for name in names}
        return fill_address(preset.base_url, values)

    async def _run_trial(self, command: TryProvider, endpoint: Endpoint) -> Trial:
        if command.untested:
            return Trial("works")
        async with self._registry.trial_transport(endpoint) as transport:
            if not command.model:
                return await try_listing(transport, self._settings.models)
            name = ModelName(endpoint.provider, parse_model(command.model).id)
            return await try_request(transport, name, self._registry.model_settings(name))

    async def _keep_key(self, endpoint: Endpoint, key: str) -> str:
        note = await store_key(self._registry, endpoint.provider, endpoint, key)
        self._registry.use_key_of(endpoint)
        self._models.refresh_providers()
        self._publish_ready()
        return note

    def _usual_models(self) -> Iterator[_UsualModel]:
        settings = self._settings
        default = saved_model(self._home)
        if current := self._journal.state.model:
            yield _UsualModel(current.model, "in use")
        for recent in [*self._models.earlier_choices, *recent_models(self._home.recent_models)]:
            name = f"{recent.name}:{recent.thinking}" if recent.thinking else recent.name
            role = "default" if name == default else "recent"
            yield _UsualModel(name, role, recent.base_url)
        if default:
            yield _UsualModel(default, "default")
        for setting in _ROLE_SETTINGS:
            if name := getattr(settings, setting):
                yield _UsualModel(name, setting.replace("_", " "))
        yield from (_UsualModel(name, "fallback") for name in settings.fallback_model)
        yield from (_UsualModel(name, "in settings") for name in settings.models)

    async def _offer_for(self, usual: _UsualModel) -> ModelOffer:
        """Raises `UserError`."""
        name = parse_model(usual.name)
        endpoint = self._registry.endpoint(name.provider, usual.base_url)
        base_url = usual.base_url
        with suppress(UserError):
            if self._registry.endpoint(name.provider).base_url == endpoint.base_url:
                base_url = None
        role = usual.role
        if base_url and not endpoint.is_default:
            role += f", at {host_of(base_url)}"
        settings = self._registry.model_settings(replace(name, thinking=None))
        profile = await asyncio.to_thread(full_profile, endpoint.preset, name.id, settings, {})
        return model_offer(name, profile, base_url).model_copy(update={"role": role})

    def _can_list(self, provider: str, base_url: str | None) -> bool:
        try:
            return self._registry.endpoint(provider, base_url).preset.lists_models
        except UserError:
            return False


def _offers(
    provider: str, profiles: dict[str, ModelProfile], base_url: str | None
) -> tuple[ModelOffer, ...]:
    return tuple(
        model_offer(ModelName(provider, model_id), profile, base_url)
        for model_id, profile in profiles.items()
    )

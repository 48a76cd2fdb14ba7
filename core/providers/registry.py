"""Makes models from names, each at the address that its provider has in this session."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

from pilothouse.core.protocol.models import ProviderChoice
from pilothouse.core.providers import discovery
from pilothouse.core.providers.endpoint import (
    Endpoint,
    ModelName,
    find_endpoint,
    parse_model,
    presets_with,
)
from pilothouse.core.providers.http_model import HttpModel
from pilothouse.core.providers.offers import provider_choice
from pilothouse.core.providers.profiles.profile import ModelProfile
from pilothouse.core.providers.stored_key import StoredKey
from pilothouse.core.providers.transport import Transport
from pilothouse.core.settings.key_store import KeyStore
from pilothouse.core.settings.schema import ModelSettings, Settings
from pilothouse.core.system.http_client import HttpClientFactory


class ModelRegistry:
    """A session's models. Each is made once, so it keeps what it has learnt about its server."""

    def __init__(
        self,
        settings: Settings,
        environ: Mapping[str, str],
        on_secrets: Callable[[list[str]], None],
        on_notice: Callable[[str], None],
    ) -> None:
        self.presets = presets_with(settings.providers)
        self.environ = environ
        self.keys = KeyStore(environ)
        self.unclaimed_base_url: str | None = None
        """An address that was given with no model. It is for the first provider that is chosen."""
        self._settings = settings
        self._on_secrets = on_secrets
        self._on_notice = on_notice
        self._http = HttpClientFactory(environ, proxy=settings.proxy, ca_bundle=settings.ca_bundle)
        self._base_urls = {name: provider.base_url for name, provider in settings.providers.items()}
        self._transports: dict[tuple[str, str], Transport] = {}
        self._models: dict[tuple[ModelName, str], HttpModel] = {}

    def make(self, name: str, base_url: str | None = None) -> HttpModel:
        """Returns the model called `name`. A `base_url` holds for its provider from here on."""
        model_name = parse_model(name)
        endpoint = self.endpoint(model_name.provider, base_url)
        key = (model_name, endpoint.base_url)
        if key not in self._models:
            transport = self._shared_transport(endpoint)
            settings = self.model_settings(model_name)
            self._models[key] = HttpModel(transport, model_name, settings, self._on_notice)
        self._base_urls[model_name.provider] = endpoint.base_url
        self.unclaimed_base_url = None
        return self._models[key]

    def point_at(self, provider: str, base_url: str) -> None:
        """Gives a provider an address, even one that turns out to be unusable."""
        self._base_urls[provider] = base_url

    def endpoint(self, provider: str, base_url: str | None = None, key: str = "") -> Endpoint:
        """Raises `UserError`. A `key` takes the place of any that the provider has."""
        return find_endpoint(
            provider,
            self.presets,
            base_url or self._given_address(provider),
            self.environ,
            given_key=key,
            find_stored_key=lambda url: StoredKey(self.keys, provider, url).record,
        )

    def provider_choices(self) -> tuple[ProviderChoice, ...]:
        return tuple(
            provider_choice(name, preset, self._given_address(name), self.environ, self.keys)
            for name, preset in self.presets.items()
        )

    async def describe_models(self, provider: str, base_url: str | None) -> dict[str, ModelProfile]:
        """Asks a provider for its models, and returns them by id."""
        transport = self._shared_transport(self.endpoint(provider, base_url))
        return await discovery.describe_models(transport, self._settings.models)

    @asynccontextmanager
    async def trial_transport(self, endpoint: Endpoint) -> AsyncIterator[Transport]:
        """Gives a connection that no model of the session has, so that a bad key spoils nothing."""
        transport = self._new_transport(endpoint)
        try:
            yield transport
        finally:
            await transport.close()

    def use_key_of(self, endpoint: Endpoint) -> None:
        """Has every model at this endpoint, made or yet to be, send its key from now on."""
        self._shared_transport(endpoint).use_key_of(endpoint)

    def model_settings(self, name: ModelName) -> ModelSettings:
        """Returns the model's own settings, overridden by those that are set for all models."""
        for_all_models = self._settings.model_dump(
            include={"context_window", "tool_calls"}, exclude_none=True
        )
        for_this_model = self._settings.models.get(str(name), ModelSettings())
        return for_this_model.model_copy(update=for_all_models)

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.close()

    def _given_address(self, provider: str) -> str | None:
        return self.unclaimed_base_url or self._base_urls.get(provider)

    def _shared_transport(self, endpoint: Endpoint) -> Transport:
        key = (endpoint.provider, endpoint.base_url)
        if key not in self._transports:
            self._transports[key] = self._new_transport(endpoint)
        return self._transports[key]

    def _new_transport(self, endpoint: Endpoint) -> Transport:
        stored_key = StoredKey(self.keys, endpoint.provider, endpoint.base_url)
        idle_timeout = self._settings.idle_timeout
        return Transport(
            endpoint, self._http, self.environ, idle_timeout, self._on_secrets, stored_key
        )

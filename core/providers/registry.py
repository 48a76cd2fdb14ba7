"""Makes models from names, each at the address that its provider has in this session."""

from collections.abc import Callable, Mapping

from pilothouse.core.providers.endpoint import (
    Endpoint,
    ModelName,
    find_endpoint,
    parse_model,
    presets_with,
)
from pilothouse.core.providers.http_model import HttpModel
from pilothouse.core.providers.transport import Transport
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
        self._settings = settings
        self._environ = environ
        self._on_secrets = on_secrets
        self._on_notice = on_notice
        self._http = HttpClientFactory(environ, proxy=settings.proxy, ca_bundle=settings.ca_bundle)
        self._base_urls = {name: provider.base_url for name, provider in settings.providers.items()}
        self._transports: dict[tuple[str, str], Transport] = {}
        self._models: dict[tuple[ModelName, str], HttpModel] = {}

    def make(self, name: str, base_url: str | None = None) -> HttpModel:
        """Returns the model called `name`. A `base_url` holds for its provider from here on."""
        model_name = parse_model(name)
        endpoint = self._endpoint(model_name.provider, base_url)
        self._base_urls[model_name.provider] = endpoint.base_url
        key = (model_name, endpoint.base_url)
        if key not in self._models:
            transport = self._transport(endpoint)
            settings = self._model_settings(model_name)
            self._models[key] = HttpModel(transport, model_name, settings, self._on_notice)
        return self._models[key]

    async def list_models(self, provider: str, base_url: str | None) -> list[str]:
        """Asks a provider for the names of its models."""
        transport = self._transport(self._endpoint(provider, base_url))
        unnamed = HttpModel(transport, ModelName(provider, ""), ModelSettings(), self._on_notice)
        return await unnamed.list_models()

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.close()

    def _model_settings(self, name: ModelName) -> ModelSettings:
        """Returns the model's own settings, overridden by those that are set for all models."""
        for_all_models = self._settings.model_dump(
            include={"context_window", "tool_calls"}, exclude_none=True
        )
        for_this_model = self._settings.models.get(str(name), ModelSettings())
        return for_this_model.model_copy(update=for_all_models)

    def _endpoint(self, provider: str, base_url: str | None) -> Endpoint:
        base_url = base_url or self._base_urls.get(provider)
        return find_endpoint(provider, self.presets, base_url, self._environ)

    def _transport(self, endpoint: Endpoint) -> Transport:
        key = (endpoint.provider, endpoint.base_url)
        if key not in self._transports:
            self._transports[key] = Transport(
                endpoint, self._http, self._environ, self._settings.idle_timeout, self._on_secrets
            )
        return self._transports[key]

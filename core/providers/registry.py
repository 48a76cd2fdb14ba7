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
    def __init__(
        self,
        settings: Settings,
        environ: Mapping[str, str],
        on_secret: Callable[[list[str]], None],
        on_notice: Callable[[str], None],
    ) -> None:
        self.presets = presets_with(settings.providers)
        self._settings, self._environ = settings, environ
        self._on_secret, self._on_notice = on_secret, on_notice
        self._http = HttpClientFactory(environ, proxy=settings.proxy, ca_bundle=settings.ca_bundle)
        self._addresses = {name: own.base_url for name, own in settings.providers.items()}
        self._transports: dict[tuple[str, str], Transport] = {}
        self._made: dict[tuple[ModelName, str], HttpModel] = {}

    def make(self, name: str, base_url: str | None = None) -> HttpModel:
        parsed, settings = parse_model(name), self._settings
        endpoint = self._endpoint(parsed.provider, base_url)
        self._addresses[parsed.provider] = endpoint.base_url
        if (parsed, endpoint.base_url) not in self._made:
            general = settings.model_dump(
                include={"context_window", "tool_calls"}, exclude_none=True
            )
            own = settings.models.get(str(parsed), ModelSettings()).model_copy(update=general)
            model = HttpModel(self._transport(endpoint), parsed, own, self._on_notice)
            self._made[parsed, endpoint.base_url] = model
        return self._made[parsed, endpoint.base_url]

    async def on_offer(self, provider: str, base_url: str | None) -> list[str]:
        transport = self._transport(self._endpoint(provider, base_url))
        asker = HttpModel(transport, ModelName(provider, ""), ModelSettings(), self._on_notice)
        return await asker.list_models()

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.close()

    def _endpoint(self, provider: str, base_url: str | None) -> Endpoint:
        address = base_url or self._addresses.get(provider)
        return find_endpoint(provider, self.presets, address, self._environ)

    def _transport(self, endpoint: Endpoint) -> Transport:
        if (key := (endpoint.provider, endpoint.base_url)) not in self._transports:
            self._transports[key] = Transport(
                endpoint, self._http, self._environ, self._settings.idle_timeout, self._on_secret
            )
        return self._transports[key]

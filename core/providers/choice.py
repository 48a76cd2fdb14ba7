"""Makes models from names, each at the address that its provider has in this session."""

from collections.abc import Mapping

from pilothouse.core.providers.endpoint import Endpoint, ModelName, find_endpoint, parse_model
from pilothouse.core.providers.http_model import HttpModel


class Models:
    def __init__(
        self, environ: Mapping[str, str], addresses: dict[str, str], idle_timeout: float
    ) -> None:
        self._environ, self._addresses, self._idle_timeout = environ, addresses, idle_timeout
        self._made: list[HttpModel] = []

    def make(self, name: str, base_url: str | None = None) -> HttpModel:
        parsed = parse_model(name)
        endpoint = self._endpoint(parsed.provider, base_url)
        self._addresses[parsed.provider] = endpoint.base_url
        self._made.append(HttpModel(endpoint, parsed, idle_timeout=self._idle_timeout))
        return self._made[-1]

    async def on_offer(self, provider: str, base_url: str | None) -> list[str]:
        endpoint = self._endpoint(provider, base_url)
        asker = HttpModel(endpoint, ModelName(provider, ""), idle_timeout=self._idle_timeout)
        try:
            return await asker.list_models()
        finally:
            await asker.close()

    def _endpoint(self, provider: str, base_url: str | None) -> Endpoint:
        return find_endpoint(provider, base_url or self._addresses.get(provider), self._environ)

    async def close(self) -> None:
        for model in self._made:
            await model.close()

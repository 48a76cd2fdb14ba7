"""Asks a server which models it has, and their windows and prices."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Final

import httpx

from pilothouse.core.messages.types import Json
from pilothouse.core.providers.endpoint import Endpoint

TIMEOUT: Final = 4.0

# The window in use comes before the most that the model could take.
_WINDOW_FIELDS: Final = (
    "loaded_context_length",
    "max_model_len",
    "n_ctx",
    "context_length",
    "context_window",
    "max_input_tokens",
    "inputTokenLimit",
    "max_context_length",
)
# Where local servers tell the window that they were started with, relative to their root.
_LOCAL_PAGES: Final = {
    "ollama": ("/api/ps",),
    "lmstudio": ("/api/v0/models",),
    "llamacpp": ("/props",),
}
_PRICES: Final = {
    "prompt": "input_price",
    "completion": "output_price",
    "input_cache_read": "cache_read_price",
    "input_cache_write": "cache_write_price",
}


@dataclass
class ModelInfo:
    window: int | None = None
    takes_tools: bool | None = None
    prices: dict[str, float] = field(default_factory=dict)

    def take(self, page: Any, model: str) -> None:
        rows = [row for row in listed_models(page) if name_of(row) in (model, f"{model}:latest")]
        with suppress(TypeError, KeyError):
            rows.append(dict(page["default_generation_settings"]))
            self.takes_tools = page["chat_template_caps"]["supports_tools"]
        sizes = (row.get(name) for row in rows for name in _WINDOW_FIELDS)
        self.window = next((size for size in sizes if isinstance(size, int) and size > 0), None)
        for row, (theirs, ours) in product(rows, _PRICES.items()):
            with suppress(TypeError, KeyError, ValueError):
                if 0 <= (price := float(row["pricing"][theirs])) < 1:
                    self.prices[ours] = price * 1e6


def models_url(endpoint: Endpoint) -> str:
    paging = {"anthropic": "?limit=1000", "gemini": "?pageSize=1000"}.get(endpoint.preset.wire, "")
    return f"{endpoint.base_url}/models{paging}"


def listed_models(page: Any) -> list[Json]:
    rows = (page.get("data") or page.get("models")) if isinstance(page, dict) else page
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


def name_of(row: Json) -> str:
    return str(row.get("id") or str(row.get("name") or "").removeprefix("models/"))


async def served_facts(
    client: httpx.AsyncClient, headers: httpx.Headers, endpoint: Endpoint, model: str
) -> ModelInfo:
    root = endpoint.base_url.removesuffix("/v1")
    urls = [root + path for path in _LOCAL_PAGES.get(endpoint.provider, ())]
    urls.append(models_url(endpoint))
    if endpoint.base_url != endpoint.preset.base_url and endpoint.provider not in _LOCAL_PAGES:
        urls.append(f"{root}/props")  # It may be llama.cpp, which speaks several formats.
    facts = ModelInfo()
    for url in urls:
        try:
            response = await client.get(url, headers=headers, timeout=TIMEOUT)
            facts.take(response.raise_for_status().json(), model)
        except httpx.TransportError:
            break
        except (httpx.HTTPError, ValueError):
            continue
        if facts.window:
            break
    return facts

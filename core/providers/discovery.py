"""Asks a server which models it has, and how large their context windows are."""

from typing import Any, Final

import httpx

from pilothouse.core.providers.endpoint import Endpoint
from pilothouse.core.providers.model import Json

TIMEOUT: Final = 4.0

# The window in use comes before the most that the model could take.
_WINDOW_FIELDS: Final = (
    "loaded_context_length",
    "max_model_len",
    "n_ctx",
    "context_length",
    "context_window",
    "max_input_tokens",
    "max_context_length",
)
# Where local servers tell the window that they were started with, relative to their root.
_LOCAL_PAGES: Final = {
    "ollama": ("/api/ps",),
    "lmstudio": ("/api/v0/models",),
    "llamacpp": ("/props",),
}


def models_url(endpoint: Endpoint) -> str:
    paging = "?limit=1000" if endpoint.preset.wire == "anthropic" else ""
    return f"{endpoint.base_url}/models{paging}"


def listed_models(page: Any) -> list[Json]:
    rows = (page.get("data") or page.get("models")) if isinstance(page, dict) else page
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


async def served_window(client: httpx.AsyncClient, endpoint: Endpoint, model: str) -> int | None:
    root = endpoint.base_url.removesuffix("/v1")
    urls = [root + path for path in _LOCAL_PAGES.get(endpoint.provider, ())]
    urls.append(models_url(endpoint))
    if endpoint.base_url != endpoint.preset.base_url and endpoint.provider not in _LOCAL_PAGES:
        urls.append(f"{root}/props")  # It may be llama.cpp, which speaks several formats.
    for url in urls:
        try:
            page = (await client.get(url, timeout=TIMEOUT)).raise_for_status().json()
        except httpx.TransportError:
            return None
        except (httpx.HTTPError, ValueError):
            continue
        if found := window_in(page, model):
            return found
    return None


def window_in(page: Any, model: str) -> int | None:
    names = (model, f"{model}:latest")
    rows = [row for row in listed_models(page) if (row.get("id") or row.get("name")) in names]
    if isinstance(page, dict) and isinstance(own := page.get("default_generation_settings"), dict):
        rows.append(own)
    sizes = (row.get(name) for row in rows for name in _WINDOW_FIELDS)
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)

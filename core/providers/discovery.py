"""Asks a server which models it has, and their windows and prices.

No standard says where these are, so several pages are tried and anything unexpected is ignored.
"""

from contextlib import suppress
from dataclasses import dataclass, field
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
_LOCAL_STATUS_PATHS: Final = {
    "ollama": "/api/ps",
    "lmstudio": "/api/v0/models",
    "llamacpp": "/props",
}
_PAGE_SIZE_QUERIES: Final = {"anthropic": "?limit=1000", "gemini": "?pageSize=1000"}


@dataclass
class ModelInfo:
    """What a server has told about one model."""

    window: int | None = None
    supports_tools: bool | None = None
    entry: Json = field(default_factory=dict)
    """The model's own entry in the server's list."""

    def update_from(self, page: Any, model: str) -> None:
        names = (model, f"{model}:latest")
        entries = [entry for entry in _model_entries(page) if _model_name(entry) in names]
        with suppress(TypeError, KeyError):  # Only llama.cpp's page has these.
            entries.append(dict(page["default_generation_settings"]))
            self.supports_tools = page["chat_template_caps"]["supports_tools"]
        self.window = _find_window(entries)
        for entry in entries:
            self.entry |= entry


async def discover(
    client: httpx.AsyncClient, headers: httpx.Headers, endpoint: Endpoint, model: str
) -> ModelInfo:
    """Reads pages until one gives the model's window. A server that fails just tells nothing."""
    info = ModelInfo()
    for url in _pages_to_try(endpoint):
        try:
            response = await client.get(url, headers=headers, timeout=TIMEOUT)
            info.update_from(response.raise_for_status().json(), model)
        except httpx.TransportError:
            break
        except (httpx.HTTPError, ValueError):
            continue
        if info.window:
            break
    return info


def models_url(endpoint: Endpoint) -> str:
    query = _PAGE_SIZE_QUERIES.get(endpoint.preset.wire, "")
    return endpoint.url(f"/models{query}")


def entries_by_id(page: Any) -> dict[str, Json]:
    return {name: entry for entry in _model_entries(page) if (name := _model_name(entry))}


def model_names(page: Any) -> list[str]:
    return [name for entry in _model_entries(page) if (name := _model_name(entry))]


def _pages_to_try(endpoint: Endpoint) -> list[str]:
    if not endpoint.preset.lists_models:
        return []
    if status_path := _LOCAL_STATUS_PATHS.get(endpoint.provider):
        return [endpoint.root_url(status_path), models_url(endpoint)]
    if endpoint.base_url != endpoint.preset.base_url:
        # It may be llama.cpp, which speaks several formats.
        return [models_url(endpoint), endpoint.root_url(_LOCAL_STATUS_PATHS["llamacpp"])]
    return [models_url(endpoint)]


def _model_entries(page: Any) -> list[Json]:
    entries = page
    if isinstance(page, dict):
        entries = page.get("data") or page.get("models")
    if not isinstance(entries, list):
        return []
    return [entry for entry in entries if isinstance(entry, dict)]


def _model_name(entry: Json) -> str:
    if model_id := entry.get("id"):
        return str(model_id)
    return str(entry.get("name") or "").removeprefix("models/")


def _find_window(entries: list[Json]) -> int | None:
    for entry in entries:
        for name in _WINDOW_FIELDS:
            size = entry.get(name)
            if isinstance(size, int) and size > 0:
                return size
    return None

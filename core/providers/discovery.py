"""Asks a server which models it has, and their windows and prices.

No standard says where these are, so several fields are tried and anything unexpected is ignored.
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
_PAGE_SIZE_QUERIES: Final = {"anthropic": "?limit=1000", "gemini": "?pageSize=1000"}


@dataclass
class ModelInfo:
    """What a server has told about one model."""

    window: int | None = None
    entry: Json = field(default_factory=dict)
    """The model's own entry in the server's list."""

    def update_from(self, page: Any, model: str) -> None:
        names = (model, f"{model}:latest")
        entries = [entry for entry in _model_entries(page) if _model_name(entry) in names]
        self.window = _find_window(entries)
        for entry in entries:
            self.entry |= entry


async def discover(
    client: httpx.AsyncClient, headers: httpx.Headers, endpoint: Endpoint, model: str
) -> ModelInfo:
    """Reads the list of models. A server that fails just tells nothing."""
    info = ModelInfo()
    if not endpoint.preset.lists_models:
        return info
    with suppress(httpx.HTTPError, ValueError):
        response = await client.get(models_url(endpoint), headers=headers, timeout=TIMEOUT)
        info.update_from(response.raise_for_status().json(), model)
    return info


def models_url(endpoint: Endpoint) -> str:
    query = _PAGE_SIZE_QUERIES.get(endpoint.preset.wire, "")
    return endpoint.url(f"/models{query}")


def entries_by_id(page: Any) -> dict[str, Json]:
    return {name: entry for entry in _model_entries(page) if (name := _model_name(entry))}


def model_names(page: Any) -> list[str]:
    return [name for entry in _model_entries(page) if (name := _model_name(entry))]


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

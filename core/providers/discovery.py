"""Asks a server which models it has. `profiles.listing` reads what it says of each."""

import re
from typing import Any, Final

import httpx

from pilothouse.core.messages.types import Json
from pilothouse.core.providers.endpoint import Endpoint

TIMEOUT: Final = 4.0

_PAGE_SIZE_QUERIES: Final = {"anthropic": "?limit=1000", "gemini": "?pageSize=1000"}


async def discover(
    client: httpx.AsyncClient, headers: httpx.Headers, endpoint: Endpoint, model: str
) -> Json:
    """Returns the model's entry in the server's list. A server that fails just tells nothing."""
    if not endpoint.preset.lists_models:
        return {}
    try:
        response = await client.get(models_url(endpoint), headers=headers, timeout=TIMEOUT)
        entries = entries_by_id(response.raise_for_status().json())
    except (httpx.HTTPError, ValueError):
        return {}
    if entry := entries.get(model) or entries.get(f"{model}:latest"):
        return entry
    # Anthropic lists some models only under their dated ids.
    dated = (entry for name, entry in entries.items() if re.sub(r"-\d{8}$", "", name) == model)
    return next(dated, {})


def models_url(endpoint: Endpoint) -> str:
    query = _PAGE_SIZE_QUERIES.get(endpoint.preset.wire, "")
    return endpoint.url(f"/models{query}")


def entries_by_id(page: Any) -> dict[str, Json]:
    return {name: entry for entry in _model_entries(page) if (name := _model_name(entry))}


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

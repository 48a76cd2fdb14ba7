"""Asks a server which models it has. `profiles.listing` reads what it says of each."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any, Final

from pilothouse.core.messages.types import Json
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.offers import chat_entries
from pilothouse.core.providers.profiles.profile import ModelProfile
from pilothouse.core.providers.profiles.sources import full_profile
from pilothouse.core.providers.transport import Transport
from pilothouse.core.settings.schema import ModelSettings

_PAGE_SIZE_QUERIES: Final = {"anthropic": "?limit=1000", "gemini": "?pageSize=1000"}


async def list_entries(transport: Transport) -> dict[str, Json]:
    """Returns the server's list of models, by id. Raises `ProviderError`."""
    query = _PAGE_SIZE_QUERIES.get(transport.endpoint.preset.wire, "")
    response = await transport.get(f"/models{query}")
    try:
        return _entries_by_id(response.json())
    except ValueError:
        provider = transport.endpoint.provider
        raise ProviderError("not_found", "the server sent no list of models", provider) from None


async def entry_for(transport: Transport, model_id: str) -> Json:
    """Returns a model's entry in the server's list. A server that fails just tells nothing.

    Raises `ProviderError` if the key cannot be had, so that its command is not run twice in vain.
    """
    with transport.translating_errors():
        await transport.key()
    if not transport.endpoint.preset.lists_models:
        return {}
    try:
        entries = await list_entries(transport)
    except ProviderError:
        return {}
    if entry := entries.get(model_id) or entries.get(f"{model_id}:latest"):
        return entry
    # Anthropic lists some models only under their dated ids.
    dated = (entry for name, entry in entries.items() if re.sub(r"-\d{8}$", "", name) == model_id)
    return next(dated, {})


async def describe_models(
    transport: Transport, settings: Mapping[str, ModelSettings]
) -> dict[str, ModelProfile]:
    """Returns the profile of each chat model there, by id. `settings` is the `models` table."""
    endpoint = transport.endpoint
    entries = chat_entries(await list_entries(transport))

    def describe() -> dict[str, ModelProfile]:
        profiles = {}
        for model_id, entry in entries.items():
            own_settings = settings.get(f"{endpoint.provider}/{model_id}", ModelSettings())
            profiles[model_id] = full_profile(endpoint.preset, model_id, own_settings, entry)
        return profiles

    return await asyncio.to_thread(describe)


def _entries_by_id(page: Any) -> dict[str, Json]:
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

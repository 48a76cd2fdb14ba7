"""Describes providers and models for the person to choose from."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.messages.types import Json
from pilothouse.core.protocol.models import AddressField, ModelOffer, ProviderChoice
from pilothouse.core.providers import addresses
from pilothouse.core.providers.endpoint import THINKING_LEVELS, ModelName
from pilothouse.core.providers.profiles.profile import ModelProfile
from pilothouse.core.providers.stored_key import StoredKey
from pilothouse.core.settings.key_store import KeyStore
from pilothouse.core.settings.presets import Preset

_NOT_FOR_CHAT: Final = (
    r"(?i)embed|whisper|\btts\b|transcribe|dall-e|moderation|realtime|\baudio\b|\bimage\b|imagen"
    r"|\bveo\b|\bsora\b|rerank|\bocr\b|^(babbage|davinci)-"
)
"""Providers list these beside the models that can hold a conversation. One can still be typed."""


def chat_entries(entries: Mapping[str, Json]) -> dict[str, Json]:
    """Returns the models of a server's list that are worth offering, newest first if it tells."""

    def age(model_id: str) -> float:
        created = entries[model_id].get("created")
        return -created if isinstance(created, int | float) else 0

    kept = [model_id for model_id in entries if not re.search(_NOT_FOR_CHAT, model_id)]
    return {model_id: entries[model_id] for model_id in sorted(kept, key=age)}


def model_offer(name: ModelName, profile: ModelProfile, base_url: str | None) -> ModelOffer:
    is_unknown = profile.thinking == "unknown"
    return ModelOffer(
        name=clean(str(name)),
        base_url=base_url,
        window=profile.window,
        input_price=profile.prices.get("input_price"),
        output_price=profile.prices.get("output_price"),
        thinking_levels=THINKING_LEVELS if is_unknown else profile.levels,
        default_thinking=profile.level_for(None) or "",
        thinking=(name.thinking and profile.level_for(name.thinking)) or "",
    )


def provider_choice(
    provider: str, preset: Preset, base_url: str | None, environ: Mapping[str, str], keys: KeyStore
) -> ProviderChoice:
    """`base_url` is the address that the session has been given for the provider, if any."""
    address = addresses.Address("")
    with suppress(UserError):  # Set-up asks for what is missing, and reports what is wrong.
        address = addresses.find_address(provider, preset, base_url, environ)
    url = address.url
    is_usual = not url or addresses.is_own_address(preset, url)
    key_source = _key_source(preset, environ, StoredKey(keys, provider, url))
    in_address = _parts_in(preset, url)
    fields = tuple(
        AddressField(
            name=part.name,
            example=part.example,
            pattern=addresses.PLACEHOLDER_PATTERNS[part.name],
            value=in_address.get(part.name) or addresses.known_value(part, preset, environ) or "",
        )
        for part in preset.address_parts
    )
    return ProviderChoice(
        name=provider,
        label=preset.label,
        key_variable=preset.key_variable,
        has_key=bool(key_source),
        local=preset.local,
        base_url=addresses.without_secrets(preset.base_url),
        other_address="" if is_usual else addresses.without_secrets(url),
        address_variable=address.variable or "",
        key_source=key_source or (preset.token_command or "").partition(" ")[0],
        address_fields=fields,
        example_model=preset.example_model or "",
    )


def key_variable_in_use(preset: Preset, environ: Mapping[str, str]) -> str:
    """Returns the name of a variable that gives the provider a key, and so beats a stored one."""
    return next((name for name in preset.secret_variables if environ.get(name, "").strip()), "")


def _key_source(preset: Preset, environ: Mapping[str, str], stored_key: StoredKey) -> str:
    if preset.key_command:
        return "your key_command"
    if variable := key_variable_in_use(preset, environ):
        return variable
    if record := stored_key.record:
        return "the system keyring" if record.account else "your key file"
    return ""


def _parts_in(preset: Preset, url: str) -> dict[str, str]:
    """Returns the region and its like that fill a cloud's address to make `url`."""
    if not preset.address_parts:
        return {}
    pattern = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", re.escape(preset.base_url))
    found = re.fullmatch(pattern, url)
    return found.groupdict() if found else {}

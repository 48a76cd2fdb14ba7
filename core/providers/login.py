"""Takes a key from the person: tests it, stores it, and has the session use it."""

from pilothouse.core.base.errors import UserError
from pilothouse.core.providers.endpoint import Endpoint, fits_in_header, is_named_gateway
from pilothouse.core.providers.offers import key_variable_in_use
from pilothouse.core.providers.registry import ModelRegistry
from pilothouse.core.providers.stored_key import host_of
from pilothouse.core.settings.presets import key_owner


def parse_key(text: str) -> str:
    """Returns the key in what was pasted. Raises `UserError`, which never repeats the text."""
    key = text.strip().strip("\"'")
    if not key:
        raise UserError("No key was given.")
    if " " in key or not fits_in_header(key):
        raise UserError("That holds a space or a character that no key has. Copy the key alone.")
    return key


async def store_key(
    registry: ModelRegistry, provider: str, endpoint: Endpoint | None, key: str
) -> str:
    """Stores a key, and returns what the person should know of that. Raises `UserError`.

    `endpoint` is where the key was meant for. It is None if the provider has no address yet.
    """
    host = host_of(endpoint.base_url) if endpoint and not endpoint.is_default else ""
    sentences = [await registry.keys.save(key_owner(provider), host, key)]
    if host:
        sentences.append(f"It is sent only to {host}.")
    preset = registry.presets[provider]
    beats_variable = host and endpoint and is_named_gateway(preset, endpoint.address_variable)
    if preset.key_command:
        sentences.append(f"New sessions use providers.{provider}.key_command until you remove it.")
    elif not beats_variable and (variable := key_variable_in_use(preset, registry.environ)):
        sentences.append(f"New sessions use {variable} until you unset it.")
    return " ".join(sentences)

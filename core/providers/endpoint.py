"""Turns `PROVIDER/MODEL[:THINKING]` into an address, a key and a model id."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Final, get_args
from urllib.parse import urlsplit

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.protocol.live import ProviderChoice
from pilothouse.core.settings.presets import PRESETS, Preset
from pilothouse.core.settings.schema import ProviderSettings, ThinkingLevel
from pilothouse.core.settings.variables import expand_variables

THINKING_LEVELS: Final[tuple[str, ...]] = get_args(ThinkingLevel)


@dataclass(frozen=True)
class ModelName:
    """The parts of a model's full name. As a string it leaves the thinking level out."""

    provider: str
    id: str
    thinking: str | None = None

    def __str__(self) -> str:
        return f"{self.provider}/{self.id}"


@dataclass(frozen=True)
class Endpoint:
    """Where a provider is reached in this session, and with which key and headers."""

    provider: str
    preset: Preset
    base_url: str
    key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def display_url(self) -> str:
        """The address without any password in it."""
        parts = urlsplit(self.base_url)
        host_and_port = parts.netloc.rpartition("@")[2]
        return parts._replace(netloc=host_and_port).geturl()


def parse_model(text: str) -> ModelName:
    provider, _, model = text.strip().partition("/")
    if not model:
        raise UserError(
            f"{text!r} is not a full model name. Write PROVIDER/MODEL, "
            "such as anthropic/claude-sonnet-4-6 or ollama/qwen3:8b."
        )
    # An id may hold colons of its own, as qwen3:8b does.
    model_id, _, level = model.rpartition(":")
    if model_id and level in THINKING_LEVELS:
        return ModelName(provider.lower(), model_id, level)
    return ModelName(provider.lower(), model)


def presets_with(providers: Mapping[str, ProviderSettings]) -> dict[str, Preset]:
    """Returns the built-in presets, changed and added to by the user's providers.

    A built-in preset keeps its `base_url`, so that the provider's own address can be recognised.
    """
    presets = dict(PRESETS)
    for name, settings in providers.items():
        base = presets.get(name, Preset(name, settings.base_url or "", None, local=True))
        changes = settings.model_dump(exclude_none=True, exclude={"base_url"})
        presets[name] = replace(base, **changes)
    return presets


def find_endpoint(
    provider: str, presets: Mapping[str, Preset], base_url: str | None, environ: Mapping[str, str]
) -> Endpoint:
    """Returns a provider's endpoint. Raises `UserError` for what is missing or unusable."""
    if provider not in presets:
        hint = suggestion(provider, presets)
        raise UserError(f"There is no provider called {provider!r}. {hint}")
    preset = presets[provider]
    url = (base_url or preset.base_url).strip().rstrip("/")
    if not url:
        raise UserError(f"{provider} needs an address. Add --base-url http://HOST:PORT/v1.")
    if not _is_http_url(url):
        raise UserError(f"{url!r} is not an address. Write it like http://127.0.0.1:8080/v1.")
    key = _key_from_environ(preset, environ)
    if key and not fits_in_header(key):
        raise UserError(f"{preset.key_variable} holds a character that no key has. Set it again.")
    # A server at another address may be a proxy or a local one, which needs no key.
    needs_key = not preset.local and url == preset.base_url
    if needs_key and not (key or preset.key_command):
        raise UserError(f"{provider} needs a key. Set {preset.key_variable} and start again.")
    headers = {
        name: _header_value(provider, name, template, environ)
        for name, template in preset.headers.items()
    }
    return Endpoint(provider, preset, url, key, headers)


def provider_choices(
    presets: Mapping[str, Preset], environ: Mapping[str, str]
) -> tuple[ProviderChoice, ...]:
    """Describes each provider for a client's list. No key is included."""
    return tuple(
        ProviderChoice(
            name=name,
            label=preset.label,
            key_variable=preset.key_variable,
            has_key=bool(_key_from_environ(preset, environ) or preset.key_command),
            local=preset.local,
            base_url=preset.base_url,
        )
        for name, preset in presets.items()
    )


def fits_in_header(value: str) -> bool:
    return value.isascii() and value.isprintable()


def _header_value(provider: str, name: str, template: str, environ: Mapping[str, str]) -> str:
    setting = f"providers.{provider}.headers.{name}"
    value = expand_variables(template, environ, setting).strip()
    if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and fits_in_header(value)):
        raise UserError(f"{setting} holds a character that a header cannot. Fix it.")
    return value


def _key_from_environ(preset: Preset, environ: Mapping[str, str]) -> str | None:
    for variable in (preset.key_variable, preset.other_key_variable):
        if variable and (key := environ.get(variable, "").strip()):
            return key
    return None


def _is_http_url(url: str) -> bool:
    if " " in url or not url.isprintable():
        return False
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # The port is not a number, or a bracket is not closed.
        return False

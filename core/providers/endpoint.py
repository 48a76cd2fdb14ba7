"""Turns `PROVIDER/MODEL[:THINKING]` into an address, a key and a model id."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Final
from urllib.parse import urlsplit

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.protocol.live import ProviderChoice
from pilothouse.core.settings.presets import PRESETS, Preset
from pilothouse.core.settings.schema import ProviderSettings
from pilothouse.core.settings.variables import expanded

THINKING_LEVELS: Final = ("off", "minimal", "low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class ModelName:
    provider: str
    id: str
    thinking: str | None = None

    def __str__(self) -> str:
        return f"{self.provider}/{self.id}"


@dataclass(frozen=True)
class Endpoint:
    provider: str
    preset: Preset
    base_url: str
    key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def shown_url(self) -> str:
        """The address without any password in it."""
        parts = urlsplit(self.base_url)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def parse_model(text: str) -> ModelName:
    provider, _, model = text.strip().partition("/")
    if not model:
        raise UserError(
            f"{text!r} is not a full model name. Write PROVIDER/MODEL, "
            "such as anthropic/claude-sonnet-4-6 or ollama/qwen3:8b."
        )
    head, _, level = model.rpartition(":")
    if head and level in THINKING_LEVELS:
        return ModelName(provider.lower(), head, level)
    return ModelName(provider.lower(), model)


def presets_with(own: Mapping[str, ProviderSettings]) -> dict[str, Preset]:
    """An address is left out, so that a preset's `base_url` stays the provider's own."""
    presets = dict(PRESETS)
    for name, given in own.items():
        base = presets.get(name, Preset(name, given.base_url or "", None, local=True))
        presets[name] = replace(base, **given.model_dump(exclude_none=True, exclude={"base_url"}))
    return presets


def find_endpoint(
    provider: str, presets: Mapping[str, Preset], base_url: str | None, environ: Mapping[str, str]
) -> Endpoint:
    preset = _preset(provider, presets)
    url = (base_url or preset.base_url).strip().rstrip("/")
    if not url:
        raise UserError(f"{provider} needs an address. Add --base-url http://HOST:PORT/v1.")
    if not _is_http_url(url):
        raise UserError(f"{url!r} is not an address. Write it like http://127.0.0.1:8080/v1.")
    key = _key(preset, environ)
    if key and not (key.isascii() and key.isprintable()):
        raise UserError(f"{preset.key_variable} holds a character that no key has. Set it again.")
    # A server at another address may be a proxy or a local one, which needs no key.
    if not (key or preset.key_command or preset.local) and url == preset.base_url:
        raise UserError(f"{provider} needs a key. Set {preset.key_variable} and start again.")
    headers = {
        name: _header(provider, name, text, environ) for name, text in preset.headers.items()
    }
    return Endpoint(provider, preset, url, key, headers)


def _header(provider: str, name: str, text: str, environ: Mapping[str, str]) -> str:
    place = f"providers.{provider}.headers.{name}"
    value = expanded(text, environ, place).strip()
    if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
        raise UserError(f"{place} holds a character that a header cannot. Fix it.")
    return value


def provider_choices(
    presets: Mapping[str, Preset], environ: Mapping[str, str]
) -> tuple[ProviderChoice, ...]:
    return tuple(
        ProviderChoice(
            name=name,
            label=preset.label,
            key_variable=preset.key_variable,
            has_key=bool(_key(preset, environ) or preset.key_command),
            local=preset.local,
            base_url=preset.base_url,
        )
        for name, preset in presets.items()
    )


def _key(preset: Preset, environ: Mapping[str, str]) -> str | None:
    names = preset.key_variable, preset.other_key_variable
    return next(filter(None, (environ.get(name or "", "").strip() for name in names)), None)


def _preset(provider: str, presets: Mapping[str, Preset]) -> Preset:
    if provider in presets:
        return presets[provider]
    raise UserError(f"There is no provider called {provider!r}. {suggestion(provider, presets)}")


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        sound = bool(parts.hostname) and parts.port != 0 and url.isprintable() and " " not in url
    except ValueError:
        return False
    return sound and parts.scheme in ("http", "https")

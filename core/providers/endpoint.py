"""Turns `PROVIDER/MODEL[:THINKING]` into an address, a key and a model id."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Final, get_args

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.protocol.base import ThinkingLevel
from pilothouse.core.providers import addresses
from pilothouse.core.settings.key_store import KeyRecord
from pilothouse.core.settings.presets import BEARER, PRESETS, Preset
from pilothouse.core.settings.schema import ProviderSettings
from pilothouse.core.settings.variables import expand_variables

_KEY_HEADERS: Final = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}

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
    address_variable: str | None = None
    """The environment variable that named the address, if one did."""
    is_implied: bool = False
    """The preset and the environment lead to this address, so nobody need name it."""

    @property
    def display_url(self) -> str:
        """The address without any password or key in it."""
        return addresses.without_secrets(self.base_url)

    @property
    def is_default(self) -> bool:
        """Whether this is the provider's own address, and not a gateway or another server."""
        return addresses.is_own_address(self.preset, self.base_url)

    @property
    def address_to_keep(self) -> str | None:
        """The address for the log and the settings, or None if it is to be found anew each time.

        A variable's address goes with the key that is set beside it, and both may change.
        """
        if self.is_implied or addresses.secrets_in(self.base_url):
            return None
        return self.base_url

    def url(self, path: str) -> str:
        """Returns the URL of a path below the API's root."""
        return addresses.join(self.base_url, path)

    def root_url(self, path: str) -> str:
        """Returns the URL of a path beside `/v1`, where a local server has pages of its own."""
        root, mark, query = self.base_url.partition("?")
        return addresses.join(root.removesuffix("/v1") + mark + query, path)

    def key_headers(self, key: str | None) -> dict[str, str]:
        if not key:
            return {}
        preset = self.preset
        header = preset.key_header or _KEY_HEADERS.get(preset.wire, BEARER)
        if header == BEARER or (preset.token_prefix and key.startswith(preset.token_prefix)):
            return {BEARER: f"Bearer {key}"}
        return {header: key}

    def check_serves(self, model: ModelName) -> None:
        """Raises `UserError` if this cloud has the model at another address."""
        if not (model.id and self.is_default):
            return
        for pattern, provider in self.preset.siblings.items():
            if re.search(pattern, model.id):
                raise UserError(
                    f"{self.provider} does not reach that model. Write {provider}/{model.id}."
                )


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
        if changes.get("wire", base.wire) == "chat":
            changes["has_search"] = False
        presets[name] = replace(base, **changes)
    return presets


def find_endpoint(
    provider: str,
    presets: Mapping[str, Preset],
    base_url: str | None,
    environ: Mapping[str, str],
    *,
    given_key: str = "",
    find_stored_key: Callable[[str], KeyRecord | None] = lambda _url: None,
) -> Endpoint:
    """Returns a provider's endpoint. Raises `UserError` for what is missing or unusable.

    The key is the first of these: `given_key`, the user's key command, a variable, a stored key,
    and a cloud's own command. The transport runs a command or reads the store when it needs to.
    """
    if provider not in presets:
        hint = suggestion(provider, presets)
        raise UserError(f"There is no provider called {provider!r}. {hint}")
    preset = presets[provider]
    url, address_variable, is_implied = addresses.find_address(provider, preset, base_url, environ)
    stored = find_stored_key(url)
    if stored:
        preset = replace(preset, token_command=None)
    if given_key:
        preset = replace(preset, key_command=None)
    else:
        preset = _with_credential(preset, environ, at_gateway=bool(address_variable))
    if preset.wire == "responses" and addresses.is_for_chat(url):
        preset = replace(preset, wire="chat", has_search=False)
    has_own_key = stored and stored.host and is_named_gateway(preset, address_variable)
    key = given_key or (None if has_own_key else _key_from_environ(preset, environ))
    if key and not fits_in_header(key):
        raise UserError(f"{preset.key_variable} holds a character that no key has. Set it again.")
    # A server at another address may be a proxy or a local one, which needs no key.
    needs_key = not preset.local and addresses.is_own_address(preset, url)
    if needs_key and not (key or preset.key_command or stored):
        raise UserError(
            f"{provider} needs a key. Set {preset.key_variable}, "
            f"or run: pilothouse login {provider}"
        )
    # Those of the environment are meant for the address that the environment gives.
    headers = _headers_from_environ(preset, environ) if is_implied else {}
    headers |= {
        name: _header_value(provider, name, template, environ)
        for name, template in preset.headers.items()
    }
    return Endpoint(provider, preset, url, key, headers, address_variable, is_implied)


def is_named_gateway(preset: Preset, address_variable: str | None) -> bool:
    """Whether another address than the vendor's was given apart from the vendor's variables.

    The key's variable then holds the vendor's key, which a gateway that has its own must not get.
    """
    return not preset.local and not address_variable


def fits_in_header(value: str) -> bool:
    return value.isascii() and value.isprintable()


def _header_value(provider: str, name: str, template: str, environ: Mapping[str, str]) -> str:
    setting = f"providers.{provider}.headers.{name}"
    value = expand_variables(template, environ, setting).strip()
    return _checked_header(name, value, setting)


def _headers_from_environ(preset: Preset, environ: Mapping[str, str]) -> dict[str, str]:
    headers = {}
    for name, variable in preset.header_variables.items():
        if value := environ.get(variable, "").strip():
            headers[name] = _checked_header(name, value, variable)
    if list_variable := preset.header_list_variable:
        for line in environ.get(list_variable, "").splitlines():
            name, colon, value = map(str.strip, line.partition(":"))
            if colon:
                headers[name] = _checked_header(name, value, list_variable)
    return headers


def _checked_header(name: str, value: str, source: str) -> str:
    if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and fits_in_header(value)):
        raise UserError(f"{source} holds a character that a header cannot. Fix it.")
    return value


def _with_credential(preset: Preset, environ: Mapping[str, str], *, at_gateway: bool) -> Preset:
    """Returns the preset, changed to use a bearer token if that is the credential at hand."""
    if preset.key_command:
        return preset
    has_key = bool(_key_from_environ(preset, environ))
    has_token = bool(environ.get(preset.token_variable or "", "").strip())
    # Beside a gateway's address, the token is the gateway's and the key may be the vendor's.
    if has_token and (at_gateway or not has_key):
        return replace(preset, key_variable=preset.token_variable, key_header=BEARER)
    if preset.token_command and not has_key:
        return replace(preset, key_command=preset.token_command, key_header=BEARER)
    return preset


def _key_from_environ(preset: Preset, environ: Mapping[str, str]) -> str | None:
    for variable in (preset.key_variable, preset.other_key_variable):
        if variable and (key := environ.get(variable, "").strip()):
            return key
    return None

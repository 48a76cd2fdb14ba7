"""Writes the request that has a provider search the web, in each format that has a search."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from pilothouse.core.messages.types import Json
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.providers.profiles.profile import BRIEF_LEVEL, ModelProfile
from pilothouse.core.providers.wires.anthropic import address_model
from pilothouse.core.providers.wires.gemini import model_path
from pilothouse.core.settings.presets import Preset

_MAX_SEARCHES: Final = 3
_MAX_OUTPUT_TOKENS: Final = 8192


class SearchRequest(NamedTuple):
    """A request whose response does not stream."""

    path: str
    body: Json


def can_limit_domains(preset: Preset) -> bool:
    return preset.wire != "gemini"


def search_request(
    preset: Preset, model_id: str, profile: ModelProfile, query: str, domains: Sequence[str]
) -> SearchRequest:
    """With `domains`, only those and their subdomains are searched."""
    if preset.wire == "anthropic":
        return _messages_request(preset, model_id, profile, query, domains)
    if preset.wire == "gemini":
        return _gemini_request(model_id, profile, query)
    return _responses_request(model_id, profile, query, domains)


def _messages_request(
    preset: Preset, model_id: str, profile: ModelProfile, query: str, domains: Sequence[str]
) -> SearchRequest:
    # The later versions run code to filter the results, and Vertex does not have them.
    tool: Json = {"type": "web_search_20250305", "name": "web_search", "max_uses": _MAX_SEARCHES}
    if domains:
        tool["allowed_domains"] = list(domains)
    path, model_fields = address_model(preset, model_id, streams=False)
    body = model_fields | {
        "max_tokens": _MAX_OUTPUT_TOKENS,
        "system": prompt("web_search"),
        "tools": [tool],
        "messages": [{"role": "user", "content": query}],
    }
    if _takes_brief_effort(profile):
        body["output_config"] = {"effort": BRIEF_LEVEL}
    return SearchRequest(path, body)


def _responses_request(
    model_id: str, profile: ModelProfile, query: str, domains: Sequence[str]
) -> SearchRequest:
    # With live access it would open any URL in the query, past the rules of `web_fetch`.
    tool: Json = {"type": "web_search", "external_web_access": False}
    if domains:
        tool["filters"] = {"allowed_domains": list(domains)}
    body: Json = {
        "model": model_id,
        "instructions": prompt("web_search"),
        "input": [{"type": "message", "role": "user", "content": query}],
        "tools": [tool],
        "max_output_tokens": _MAX_OUTPUT_TOKENS,
        "store": False,
    }
    if _takes_brief_effort(profile):
        body["reasoning"] = {"effort": BRIEF_LEVEL}
    return SearchRequest("/responses", body)


def _gemini_request(model_id: str, profile: ModelProfile, query: str) -> SearchRequest:
    config: Json = {"maxOutputTokens": _MAX_OUTPUT_TOKENS}
    if _takes_brief_effort(profile):
        config["thinkingConfig"] = {"thinkingLevel": BRIEF_LEVEL.upper()}
    body = {
        "systemInstruction": {"parts": [{"text": prompt("web_search")}]},
        "contents": [{"role": "user", "parts": [{"text": query}]}],
        "tools": [{"googleSearch": {}}],
        "generationConfig": config,
    }
    return SearchRequest(f"{model_path(model_id)}:generateContent", body)


def _takes_brief_effort(profile: ModelProfile) -> bool:
    """Left to itself, a model that thinks by default may spend the whole reply on that."""
    return profile.thinking == "effort" and BRIEF_LEVEL in profile.levels

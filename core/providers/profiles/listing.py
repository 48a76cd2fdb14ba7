"""Reads what an entry in a server's list of models tells about that model.

No standard covers these fields. Whatever is missing or has an unexpected shape tells nothing.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Final

from pilothouse.core.base.nested import field_at
from pilothouse.core.messages.types import Json
from pilothouse.core.providers.endpoint import THINKING_LEVELS
from pilothouse.core.providers.prices import TOKENS_PER_PRICE
from pilothouse.core.providers.profiles.profile import ModelProfile

# The window in use comes before the most that the model could take.
_WINDOW_FIELDS: Final = (
    "loaded_context_length",
    "max_model_len",
    "n_ctx",
    "meta.n_ctx",
    "context_length",
    "context_window",
    "max_input_tokens",
    "inputTokenLimit",
    "max_context_length",
)
_OUTPUT_FIELDS: Final = (
    "top_provider.max_completion_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "outputTokenLimit",
)
_PRICE_SETTINGS: Final = {
    "prompt": "input_price",
    "completion": "output_price",
    "input_cache_read": "cache_read_price",
    "input_cache_write": "cache_write_price",
}
"""The name of our setting for each price that a server may list."""
_BUDGET_LEVELS: Final = ("minimal", "low", "medium", "high", "max")


def with_listing(profile: ModelProfile, entry: Json) -> ModelProfile:
    """Returns `profile`, changed wherever the server's entry says something."""
    profile = replace(
        profile,
        window=listed_window(entry) or profile.window,
        max_output=_max_output(entry) or profile.max_output,
        prices={**profile.prices, **listed_prices(entry)},
    )
    accepts_images = _accepts_images(entry)
    if accepts_images is not None:
        profile = replace(profile, accepts_images=accepts_images)
    if isinstance(_field(entry, "capabilities.thinking.types"), dict):
        return _with_anthropic_thinking(profile, entry["capabilities"])
    return _with_other_thinking(profile, entry)


def listed_window(entry: Json) -> int | None:
    return _first_count(entry, _WINDOW_FIELDS)


def listed_prices(entry: Json) -> dict[str, float]:
    prices = {}
    for listed_name, setting in _PRICE_SETTINGS.items():
        with suppress(TypeError, KeyError, ValueError):
            dollars_per_token = float(entry["pricing"][listed_name])
            if 0 <= dollars_per_token < 1:  # Anything else is a placeholder, or in another unit.
                prices[setting] = dollars_per_token * TOKENS_PER_PRICE
    return prices


def _max_output(entry: Json) -> int | None:
    # On its own, `max_tokens` is some servers' word for the window.
    if "max_input_tokens" in entry and (count := _first_count(entry, ("max_tokens",))):
        return count
    return _first_count(entry, _OUTPUT_FIELDS)


def _accepts_images(entry: Json) -> bool | None:
    modalities = _field(entry, "architecture.input_modalities")
    if isinstance(modalities, list):
        return "image" in modalities
    for path in ("capabilities.image_input.supported", "capabilities.vision"):
        accepts = _field(entry, path)
        if isinstance(accepts, bool):
            return accepts
    return None


def _with_anthropic_thinking(profile: ModelProfile, capabilities: Json) -> ModelProfile:
    def has(path: str) -> bool:
        return _field(capabilities, f"{path}.supported") is True

    off: tuple[str, ...] = ("off",)
    if has("thinking.types.between_tools") and not has("thinking.types.disabled"):
        profile = replace(profile, off_type="between_tools")
    elif _field(capabilities, "thinking.types.disabled") is None:
        off = ("off",) if "off" in profile.levels else ()
    elif not has("thinking.types.disabled"):
        off = ()
    if has("thinking.types.adaptive"):
        efforts = tuple(level for level in THINKING_LEVELS if has(f"effort.{level}"))
        if not efforts:
            return profile
        return replace(profile, thinking="effort", levels=off + efforts)
    if has("thinking.types.enabled"):
        return replace(profile, thinking="budget", levels=("off", *_BUDGET_LEVELS))
    return replace(profile, thinking="none", levels=())


def _with_other_thinking(profile: ModelProfile, entry: Json) -> ModelProfile:
    efforts = _field(entry, "reasoning.supported_efforts")
    if isinstance(efforts, list) and (levels := [it for it in THINKING_LEVELS if it in efforts]):
        if "none" in efforts or _field(entry, "reasoning.mandatory") is False:
            levels.insert(0, "off")
        return replace(profile, thinking="effort", levels=tuple(levels))
    parameters = entry.get("supported_parameters")
    if not isinstance(parameters, list) or profile.thinking != "unknown":
        return profile
    if "reasoning" not in parameters:
        return profile
    # OpenRouter turns an effort into whatever the model behind it takes.
    return replace(profile, thinking="effort", levels=("off", "low", "medium", "high"))


def _first_count(entry: Json, paths: tuple[str, ...]) -> int | None:
    for path in paths:
        count = _field(entry, path)
        if type(count) is int and count > 0:
            return count
    return None


def _field(value: Any, dotted_path: str) -> Any:
    return field_at(value, *dotted_path.split("."))

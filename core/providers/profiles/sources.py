"""Puts a model's profile together. Each source overrides those before it:

1. our table of families,
2. the price catalogue, which is slow to load and so is read only when asked for,
3. the server's list of models,
4. the user's settings.
"""

from dataclasses import replace

from pilothouse.core.messages.types import Json
from pilothouse.core.providers import prices
from pilothouse.core.providers.endpoint import THINKING_LEVELS
from pilothouse.core.providers.profiles.families import bare_id, family_profile
from pilothouse.core.providers.profiles.listing import with_listing
from pilothouse.core.providers.profiles.profile import ModelProfile
from pilothouse.core.settings.presets import Preset
from pilothouse.core.settings.schema import ModelSettings


def profile_from_name(preset: Preset, model_id: str, settings: ModelSettings) -> ModelProfile:
    """Returns what is known at once, with neither the catalogue nor the server."""
    family = family_profile(settings.same_as or model_id, is_hosted=not preset.local)
    return _with_settings(family, settings)


def full_profile(
    preset: Preset, model_id: str, settings: ModelSettings, entry: Json
) -> ModelProfile:
    """Returns a profile from all the sources. It loads the catalogue, so call it in a thread."""
    real_id = settings.same_as or model_id
    profile = family_profile(real_id, is_hosted=not preset.local)
    if price_list := price_list_for(preset, settings):
        profile = _with_catalogue(profile, price_list, real_id)
    profile = _with_settings(with_listing(profile, entry), settings)
    if profile.window is None and not preset.local:
        return replace(profile, window=_window_at_maker(real_id))
    return profile


def price_list_for(preset: Preset, settings: ModelSettings) -> str | None:
    """Returns where the catalogue has a model's price. A local server has none."""
    if preset.price_list is None and settings.same_as:
        return prices.MAKER
    return preset.price_list


def _with_catalogue(profile: ModelProfile, price_list: str, model_id: str) -> ModelProfile:
    entry = prices.look_up(price_list, model_id)
    if entry:
        profile = replace(
            profile,
            window=entry.window or profile.window,
            prices=entry.prices,
            dearer_above=entry.dearer_above or profile.dearer_above,
        )
    return profile


def _window_at_maker(model_id: str) -> int | None:
    """For a model that a cloud or a plan resells. The maker's price would be wrong there."""
    for name in (model_id, bare_id(model_id)):
        if entry := prices.look_up(prices.MAKER, name):
            return entry.window
    return None


def _with_settings(profile: ModelProfile, settings: ModelSettings) -> ModelProfile:
    given = settings.model_dump(exclude_none=True)
    given_prices = {name: price for name, price in given.items() if name.endswith("_price")}
    profile = replace(
        profile,
        window=settings.context_window or profile.window,
        max_output=settings.max_output or profile.max_output,
        names_cap=profile.names_cap or settings.max_output is not None,
        max_tools=settings.max_tools or profile.max_tools,
        accepts_images=given.get("images", profile.accepts_images),
        compact_at=settings.compact_at,
        prices={**profile.prices, **given_prices},
    )
    if settings.thinking_levels is None:
        return profile
    levels = tuple(level for level in THINKING_LEVELS if level in settings.thinking_levels)
    if not levels:
        return replace(profile, thinking="none", levels=())
    kind = profile.thinking if profile.levels else "effort"
    return replace(profile, thinking=kind, levels=levels)

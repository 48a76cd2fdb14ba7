"""What a client is told of providers and models, so that the person can choose. No key is."""

from typing import Literal

from pilothouse.core.protocol.base import Frozen, Ticketed


class AddressField(Frozen):
    """A part of a provider's address that differs between users, such as a region."""

    name: str
    example: str
    value: str = ""
    """What the settings, the variables or the provider's default make it."""
    pattern: str = ".+"
    """A regular expression that the whole value must match."""


class ProviderChoice(Frozen):
    """A provider that the person can choose, and whether its key is set."""

    name: str
    label: str
    key_variable: str | None
    has_key: bool
    local: bool
    base_url: str
    """The provider's own address."""
    other_address: str = ""
    """Where this session reaches it instead, without any password."""
    address_variable: str = ""
    """The variable that names that address, if one does."""
    key_source: str = ""
    """Completes "the key from …". Without `has_key`, it is a cloud's program that may give one."""
    address_fields: tuple[AddressField, ...] = ()
    """Each fills its `{name}` in `base_url`."""
    example_model: str = ""


class ModelOffer(Frozen):
    """A model that the person can choose. Prices are US dollars for a million tokens."""

    name: str
    """As `PROVIDER/MODEL`, with no thinking level."""
    base_url: str | None = None
    """What to give `SetModel`."""
    role: str = ""
    """Why it is near the top of the list, such as `recent`."""
    window: int | None = None
    input_price: float | None = None
    output_price: float | None = None
    thinking_levels: tuple[str, ...] = ()
    default_thinking: str = ""
    """The level that it has if none is named. Empty if that is left to the server."""
    thinking: str = ""
    """The level that the person named when they last used it."""


class ModelsListed(Ticketed):
    """The reply to `ListModels`: the provider's models, or why they could not be listed."""

    type: Literal["models_listed"] = "models_listed"
    provider: str
    models: tuple[str, ...] = ()
    problem: str = ""
    offers: tuple[ModelOffer, ...] = ()
    """The same models, with what is known of each."""


class UsualModelsShown(Ticketed):
    """The reply to `ShowUsualModels`."""

    type: Literal["usual_models_shown"] = "usual_models_shown"
    offers: tuple[ModelOffer, ...]
    """The session's model, and then the recent and the configured ones."""
    providers: dict[str, str | None]
    """The providers that are set up, each with the `base_url` to give `ListModels`."""


ProviderOutcome = Literal["works", "bad_key", "unreachable", "no_list", "failed"]
"""With `no_list`, the server's list of models showed nothing. A request to a model can."""


class ProviderTried(Ticketed):
    """The reply to `TryProvider`."""

    type: Literal["provider_tried"] = "provider_tried"
    outcome: ProviderOutcome
    problem: str = ""
    base_url: str | None = None
    """What to give `SetModel`."""
    offers: tuple[ModelOffer, ...] = ()
    key_note: str = ""
    """Where the key is kept, if one was given and is now in use."""
    default_model: str = ""
    """The model that the user's settings name."""

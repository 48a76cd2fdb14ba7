"""Tries out a provider with an address and a key, for set-up and for `pilothouse login`.

The list of models is the test, since it costs nothing. It does not show that a key is bad unless
the server says so: a gateway may have no list, and a restricted key may not read it. Then, and for
a cloud that has none, only a request to a model can tell.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Final

from pilothouse.core.base.text import clean, one_line
from pilothouse.core.messages.types import Request, User
from pilothouse.core.protocol.models import ProviderOutcome
from pilothouse.core.providers.discovery import describe_models
from pilothouse.core.providers.endpoint import ModelName
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.http_model import HttpModel
from pilothouse.core.providers.profiles.profile import ModelProfile
from pilothouse.core.providers.stored_key import KeyUnavailable
from pilothouse.core.providers.transport import Transport
from pilothouse.core.settings.schema import ModelSettings

REQUEST_TIMEOUT: Final = 60.0
TEST_REQUEST: Final = Request("This is a test.", [User("Reply with OK.")], reply_room=256)


@dataclass(frozen=True)
class Trial:
    """What came of trying a provider."""

    outcome: ProviderOutcome
    problem: str = ""
    profiles: dict[str, ModelProfile] = field(default_factory=dict)
    """The provider's models, by id."""


async def try_listing(transport: Transport, settings: Mapping[str, ModelSettings]) -> Trial:
    """Asks a server for its list of models. `settings` is the `models` table."""
    preset = transport.endpoint.preset
    if not preset.lists_models:
        return Trial("no_list")
    try:
        if preset.key_test_path and transport.endpoint.is_default:
            await transport.get(preset.key_test_path)
        return Trial("works", profiles=await describe_models(transport, settings))
    except ProviderError as error:
        outcome = _outcome_of(error)
        if outcome == "failed" and error.kind in ("auth", "not_found", "bad_request"):
            return Trial("no_list", f"It gave no list of models. {_describe(error, outcome)}")
        return Trial(outcome, _describe(error, outcome))


async def try_request(transport: Transport, name: ModelName, settings: ModelSettings) -> Trial:
    model = HttpModel(transport, name, settings, on_notice=lambda _: None)
    try:
        async with asyncio.timeout(REQUEST_TIMEOUT):
            await model.stream(TEST_REQUEST, lambda *_: None)
    except TimeoutError:
        return Trial("unreachable", f"{model.name} gave no answer in a minute.")
    except ProviderError as error:
        outcome = _outcome_of(error)
        return Trial(outcome, _describe(error, outcome))
    return Trial("works")


def _outcome_of(error: ProviderError) -> ProviderOutcome:
    if error.kind == "auth" and error.status != HTTPStatus.FORBIDDEN:
        return "bad_key"
    return "unreachable" if error.kind in ("network", "timeout") else "failed"


def _describe(error: ProviderError, outcome: ProviderOutcome) -> str:
    """The usual advice is for a running session, and set-up's own next step is plain."""
    message = one_line(clean(error.message)).rstrip(".")
    if outcome == "bad_key" and error.status:
        return f"The key was refused: {message}."
    if error.status:
        return f"The server answered: {message}."
    sentence = (
        f"{message}." if message.startswith("http") else f"{message[:1].upper()}{message[1:]}."
    )
    if error.advice and not isinstance(error, KeyUnavailable):
        return f"{sentence} {error.advice}"
    if outcome == "unreachable":
        return f"{sentence} Check that the server is running and the address is right."
    return sentence

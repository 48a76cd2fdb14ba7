"""Which models a parent may choose for a task.

The code goes only to a provider that the person chose for this session, or named in `agent_models`.
A key that happens to be in the environment is no such choice.
"""

from contextlib import suppress
from difflib import SequenceMatcher
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.spending import require_prices
from pilothouse.core.messages.types import Model
from pilothouse.core.providers.endpoint import THINKING_LEVELS, parse_model
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.http_model import HttpModel

_MOST_CHOICES_NAMED: Final = 15
_MEANS_NO_CHOICE: Final = ("inherit", "default")


async def choose_model(parent: Runtime, written: str) -> str | None:
    """Returns the full name of the model that is meant, or None for the usual one.

    Raises `UserError`, with the choices.
    """
    written = written.strip()
    if written.lower() in _MEANS_NO_CHOICE:
        return None
    wanted, _, thinking = written.rpartition(":")
    if thinking not in THINKING_LEVELS:  # An id may hold colons of its own.
        wanted = written
    named = _named_models(parent)
    name = _find(wanted, named)
    if name is None:
        listed = await _listed_models(parent)
        name = _find(wanted, listed)
        if name is None:
            raise UserError(_no_such_model(written, named, listed))
    full_name = name + written.removeprefix(wanted)
    model = parent.router.make(full_name)
    if parent.budget.is_limited("cost"):
        await require_prices([model], parent.window, {"cost": 0})
    return full_name


def _session_models(runtime: Runtime) -> list[HttpModel]:
    """A model that a script passed in has no provider of ours, whatever it is called."""
    while runtime.lineage:
        runtime = runtime.lineage.parent
    models: list[Model] = runtime.router.all_models
    return [model for model in models if isinstance(model, HttpModel)]


def _named_models(parent: Runtime) -> list[str]:
    settings = parent.settings
    models = _session_models(parent)
    names = [model.name for model in models]
    if settings.agent_models is None:
        providers = {model.endpoint.provider for model in models}
        names += [name for name in settings.models if name.partition("/")[0] in providers]
    else:
        names += [str(parse_model(name)) for name in settings.agent_models]
    return list(dict.fromkeys(names))


async def _listed_models(parent: Runtime) -> list[str]:
    """Asks the session's providers what else they have, unless the person gave a list."""
    if parent.settings.agent_models is not None:
        return []
    by_provider = {model.endpoint.provider: model for model in _session_models(parent)}
    names = []
    for provider, model in by_provider.items():
        with suppress(ProviderError):
            names += [f"{provider}/{clean(id)}" for id in await model.list_models()]
    return names


def _find(wanted: str, names: list[str]) -> str | None:
    """The provider may be left out, if only one has such a model."""
    if wanted in names:
        return wanted
    matches = [name for name in names if name.partition("/")[2] == wanted]
    return matches[0] if len(matches) == 1 else None


def _no_such_model(written: str, named: list[str], listed: list[str]) -> str:
    def likeness(name: str) -> tuple[bool, float]:
        return written in name, SequenceMatcher(None, written, name).ratio()

    choices = list(dict.fromkeys([*named, *sorted(listed, key=likeness, reverse=True)]))
    shown = choices[: max(_MOST_CHOICES_NAMED, len(named))]
    advice = "Leave `model` out"
    if shown:
        advice += f", or use one of: {', '.join(shown)}"
    if len(choices) > len(shown):
        advice += f" (and {len(choices) - len(shown)} more)"
    return f"{written!r} is not a model that you may choose. {advice}."

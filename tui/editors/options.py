"""An editor's selectors: the mode, the model, its thinking level and the approval level."""

from collections.abc import Mapping, Sequence
from typing import Final

from acp import schema

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.base import Approval, Mode
from pilothouse.core.protocol.commands import Command, SetApproval, SetMode, SetModel
from pilothouse.core.protocol.models import ModelOffer
from pilothouse.core.providers.endpoint import parse_model

ConfigOption = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean

_MODES: Final = {
    "agent": "Changes files and runs commands",
    "plan": "Changes nothing, and drafts a plan for you to approve",
    "ask": "Only reads and answers",
}
_APPROVALS: Final = {
    "ask": "Asks before each change and command",
    "edits": "Edits, and runs commands in the sandbox, without asking",
    "auto": "Asks only before what is dangerous",
}
_DEFAULT_THINKING: Final = "default"


def mode_state(mode: Mode) -> schema.SessionModeState:
    modes = [
        schema.SessionMode(id=id, name=id.capitalize(), description=description)
        for id, description in _MODES.items()
    ]
    return schema.SessionModeState(current_mode_id=mode, available_modes=modes)


def config_options(
    mode: Mode, approval: Approval, model: str | None, offers: Sequence[ModelOffer]
) -> list[ConfigOption]:
    options = [_select("mode", "Mode", "mode", mode, _MODES)]
    if model:
        name, thinking = _split(model)
        models = {name: ""} | {offer.name: offer.role for offer in offers}
        options.append(_select("model", "Model", "model", name, models))
        levels = next((offer.thinking_levels for offer in offers if offer.name == name), ())
        if levels or thinking != _DEFAULT_THINKING:
            values = dict.fromkeys((_DEFAULT_THINKING, *levels, thinking), "")
            options.append(_select("thinking", "Thinking", "thought_level", thinking, values))
    options.append(_select("approval", "Approval", None, approval, _APPROVALS))
    return options


def command_for(id: str, value: object, model: str | None, offers: Sequence[ModelOffer]) -> Command:
    """Returns the command that gives an option this value. Raises `UserError`."""
    if id == "mode":
        return SetMode.model_validate({"mode": _one_of(_MODES, id, value)})
    if id == "approval":
        return SetApproval.model_validate({"approval": _one_of(_APPROVALS, id, value)})
    if id == "model":
        name, thinking = _split(str(value))
    elif id == "thinking" and model:
        name, _ = _split(model)
        thinking = str(value)
        if thinking != _DEFAULT_THINKING and _split(f"{name}:{thinking}")[1] != thinking:
            raise UserError(f"{value!r} is no thinking level. Choose one from the list.")
    else:
        raise UserError(f"There is no option {id!r}. There are mode, model, thinking and approval.")
    # A model that is not listed is most likely at the same address as its provider's others.
    provider = parse_model(name).provider
    alike = [offer for offer in offers if parse_model(offer.name).provider == provider]
    alike.sort(key=lambda offer: offer.name != name)
    full_name = name if thinking == _DEFAULT_THINKING else f"{name}:{thinking}"
    return SetModel(model=full_name, base_url=alike[0].base_url if alike else None)


def _split(model: str) -> tuple[str, str]:
    parsed = parse_model(model)
    return f"{parsed.provider}/{parsed.id}", parsed.thinking or _DEFAULT_THINKING


def _one_of(values: Mapping[str, str], id: str, value: object) -> object:
    if value not in values:
        raise UserError(f"The {id} cannot be {value!r}. Choose from {', '.join(values)}.")
    return value


def _select(
    id: str, name: str, category: str | None, current: str, values: Mapping[str, str]
) -> ConfigOption:
    choices = [
        schema.SessionConfigSelectOption(value=value, name=value, description=description or None)
        for value, description in values.items()
    ]
    return schema.SessionConfigOptionSelect(
        id=id, name=name, category=category, current_value=current, options=choices
    )

"""Validates one layer of settings, and words a fault with its place and its cure."""

import difflib
import re
from collections.abc import Mapping
from typing import Any, Final, get_args, get_origin

from pydantic import ValidationError

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.settings.presets import PRESETS
from pilothouse.core.settings.schema import ProviderSettings, Section, Settings

Layer = dict[str, Any]
"""The settings that one source gives, and no defaults."""

_LONGEST_VALUE_SHOWN: Final = 60
_TYPO_SIMILARITY: Final = 0.85


def validate_layer(values: Layer, source: str, text: str = "") -> Layer:
    """Returns the values in their normal form. Raises `UserError` for the first fault.

    `source` names the file, variable or flag. `text` is the file's, for finding the fault's line.
    """
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        keys = [key for key in fault["loc"] if isinstance(key, str)]
        place = _place_of(keys, source, text)
        raise UserError(f"{place}: {_describe_fault(fault, keys)}") from None
    for name in settings.providers.keys() - PRESETS.keys():
        if problem := _custom_provider_problem(name, settings.providers[name]):
            raise UserError(f"{_place_of([name], source, text)}: {problem}")
    return settings.model_dump(exclude_unset=True)


def _describe_fault(fault: Mapping[str, Any], keys: list[str]) -> str:
    setting = ".".join(keys)
    match fault["type"]:
        case "extra_forbidden":
            known_names = _section_at(keys[:-1]).model_fields
            return f"there is no setting {setting!r}. {suggestion(keys[-1], known_names)}"
        case "missing":
            return f"{setting} is missing. Add it."
        case "tuple_type":
            advice = f"Start each one with [[{keys[-1]}]]"
        case _:
            advice = fault["msg"].removeprefix("Value error, ")
    value = repr(fault["input"])[:_LONGEST_VALUE_SHOWN]
    return f"{setting} cannot be {value}. {advice}."


def _custom_provider_problem(name: str, provider: ProviderSettings) -> str | None:
    if not re.fullmatch(r"[a-z0-9_-]+", name):
        return "a provider's name has only small letters, digits, - and _."
    if provider.wire is not None:
        return None
    if similar := difflib.get_close_matches(name, PRESETS, n=1, cutoff=_TYPO_SIMILARITY):
        return (
            f"there is no provider {name!r}. Did you mean {similar[0]}? "
            'If it is your own, add wire = "chat".'
        )
    return None


def _section_at(keys: list[str]) -> type[Section]:
    """Returns the class of the table that `keys` lead to."""
    section: type[Section] = Settings
    remaining = iter(keys)
    for key in remaining:
        annotation = section.model_fields[key].annotation
        if get_origin(annotation) is dict:
            next(remaining)  # The user's own name for an entry, such as a server's.
        section = _section_in(annotation)
    return section


def _section_in(annotation: object) -> type[Section]:
    """Returns the class that is somewhere in an annotation such as `dict[str, McpServer]`."""
    parts = (annotation, *get_args(annotation))
    return next(part for part in parts if isinstance(part, type) and issubclass(part, Section))


def _place_of(keys: list[str], source: str, text: str) -> str:
    """Returns `source`, with the line of the TOML or JSON in `text` that has the last key."""
    # An earlier table may have the same key, so the search starts at the name of its own.
    table = _find_key(keys[-2], text) if len(keys) > 1 else None
    found = _find_key(keys[-1], text, table.start() if table else 0)
    if not found:
        return source
    line = text.count("\n", 0, found.start()) + 1
    return f"{source}, line {line}"


def _find_key(key: str, text: str, start: int = 0) -> re.Match[str] | None:
    pattern = rf"^[^#=\n]*(?<![\w-]){re.escape(key)}[\"']?[ \t]*[=:\].]"
    return re.compile(pattern, re.MULTILINE).search(text, start)

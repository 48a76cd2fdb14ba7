"""Expands `${VAR}` and `${VAR:-default}` in the value of a setting."""

import re
from collections.abc import Mapping
from typing import Final

from pilothouse.core.base.errors import UserError

_REFERENCE: Final = re.compile(r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")


def expand_variables(text: str, environ: Mapping[str, str], place: str) -> str:
    """Returns `text` with its variables filled in.

    An unset variable with no default is a `UserError`, whose message starts with `place`.
    """

    def value_of(reference: re.Match[str]) -> str:
        name = reference["name"]
        default = reference["default"]
        if default is None and name not in environ:
            raise UserError(f"{place} needs the variable {name}. Set it and start again.")
        return environ.get(name) or default or ""

    return _REFERENCE.sub(value_of, text)

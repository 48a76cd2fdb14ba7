"""Fills `${VAR}` and `${VAR:-default}` in."""

import re
from collections.abc import Mapping

from pilothouse.core.base.errors import UserError


def expanded(text: str, environ: Mapping[str, str], place: str) -> str:
    def value(found: re.Match[str]) -> str:
        if found[2] is None and found[1] not in environ:
            raise UserError(f"{place} needs the variable {found[1]}. Set it and start again.")
        return environ.get(found[1]) or found[2] or ""

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", value, text)

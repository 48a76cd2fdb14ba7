"""Reads the JSON in a sub-agent's last reply."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, Final

from pilothouse.core.base.text import clean_json

_STARTS_TRIED: Final = 200


def json_values(reply: str) -> Iterator[Any]:
    """Each outermost object or array, whatever prose or fence is around it."""
    decoder, end = json.JSONDecoder(strict=False), 0
    for start in islice(
        (s for s in re.finditer(r"[{\[]", reply) if s.start() >= end), _STARTS_TRIED
    ):
        with suppress(ValueError, RecursionError):
            value, end = decoder.raw_decode(reply, start.start())
            yield clean_json(value)

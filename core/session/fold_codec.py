"""Writes a fold, with all that it holds, as JSON, and reads it back.

The rules:

- No field is named here. An object is written with every attribute that it has, so a new field
  cannot be left out. A value of a kind that is not known here raises `TypeError`.
- Each value that is not a scalar becomes `{kind: parts}`. Values are numbered as they end, and one
  that comes again is written as `{"same": number}`. So what two folds shared, they share again.
- Reading runs nothing that the text names. It imports no module, and calls no constructor of a
  fold. It only fills in containers, and the models, records and folds of `_PACKAGES`.
"""

import json
import sys
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache
from itertools import chain
from typing import Any, Final

from pilothouse.core.protocol.base import Frozen

_PACKAGES: Final = tuple(
    f"pilothouse.core.{package}." for package in ("messages", "plans", "protocol", "session")
)
_SCALARS: Final = frozenset({str, int, float, bool, type(None)})
_COLLECTIONS: Final = (list, tuple, set, frozenset)
_CONTAINER_READERS: Final[dict[str, Callable[[Any], object]]] = {
    "list": list,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": lambda parts: _paired(parts),
    "totals": lambda parts: defaultdict(float, _paired(parts)),
    "deque": lambda parts: deque(parts[1:], maxlen=parts[0]),
}


def encode_fold(fold: object) -> bytes:
    """Raises `TypeError` if the fold holds something that could not be read back."""
    return json.dumps(_Writer().write(fold), separators=(",", ":"), check_circular=False).encode()


def decode_fold(data: bytes) -> object:
    """Raises `ValueError` if `data` is not what `encode_fold` writes."""
    values: list[object] = []

    def read(tagged: dict[str, Any]) -> object:
        [(kind, parts)] = tagged.items()
        if kind == "same":
            return values[parts]
        reader = _CONTAINER_READERS.get(kind) or _reader_of_class(kind)
        values.append(reader(parts))
        return values[-1]

    try:
        return json.loads(data, object_hook=read)
    except (TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ValueError(f"Not a fold: {error}") from error


class _Writer:
    """Turns one fold into what `json` can write, and remembers the values that it has met."""

    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}
        """By each value's `id`, which stays its own because the fold holds it throughout."""

    def write(self, value: object) -> object:
        if type(value) in _SCALARS:
            return value
        if id(value) in self._numbers:
            return {"same": self._numbers[id(value)]}
        kind, parts = _take_apart(value)
        tagged = {kind: [self.write(part) for part in parts]}
        self._numbers[id(value)] = len(self._numbers)
        return tagged


def _take_apart(value: Any) -> tuple[str, Any]:
    """Returns the name of a value's kind, and the parts from which its reader makes it again."""
    cls = type(value)
    if cls in _COLLECTIONS:
        return cls.__name__, value
    if cls is dict:
        return "dict", chain.from_iterable(value.items())
    if cls is defaultdict and value.default_factory is float:
        return "totals", chain.from_iterable(value.items())
    if cls is deque:
        return "deque", [value.maxlen, *value]
    kind = f"{cls.__module__}:{cls.__name__}"
    _reader_of_class(kind)  # Refuses now what could not be read later.
    if isinstance(value, Frozen):
        return kind, [value.model_dump_json()]
    if isinstance(value, tuple):
        return kind, value
    return kind, chain.from_iterable(vars(value).items())


@cache
def _reader_of_class(kind: str) -> Callable[[Any], object]:
    module, _, name = kind.partition(":")
    is_ours = module.startswith(_PACKAGES) and module in sys.modules
    cls = vars(sys.modules[module]).get(name) if is_ours else None
    if isinstance(cls, type) and cls.__module__ == module:
        if issubclass(cls, Frozen):
            return lambda parts: cls.model_validate_json(parts[0])
        if issubclass(cls, tuple):
            return lambda parts: tuple.__new__(cls, parts)
        if is_dataclass(cls) or hasattr(cls, "apply"):
            return lambda parts: _filled(cls, parts)
    raise TypeError(f"A snapshot cannot hold a {kind}. Use a dataclass, or add it to fold_codec.")


def _filled(cls: type, parts: list[Any]) -> object:
    instance: object = object.__new__(cls)
    vars(instance).update(_paired(parts))
    return instance


def _paired(parts: list[Any]) -> dict[Any, Any]:
    """Returns the dictionary whose keys and values take turns in `parts`."""
    return dict(zip(parts[::2], parts[1::2], strict=True))

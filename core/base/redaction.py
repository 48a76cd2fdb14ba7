"""Keeps keys and tokens from the model and the log, behind placeholders that can be put back."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

_SHORTEST_VALUE: Final = 8
_SECRET_NAME: Final = re.compile(r"(API|SECRET|PRIVATE|ACCESS)_?KEY$|(TOKEN|SECRET|PASSWORD)$")
# What each kind of token starts with, and the rest of it.
_SHAPES: Final = {
    "sk-": r"(?=[\w-]*[A-Z0-9])(?![a-z0-9]{1,12}(?:-[a-z0-9]{1,12})+(?![\w-]))[\w-]{20,}",
    "sk_live_": r"\w{16,}",
    "gh": r"[pousr]_[A-Za-z0-9]{30,}",
    "github_pat_": r"\w{30,}",
    "glpat-": r"[\w-]{20,}",
    "xox": r"[abprs]-[\w-]{16,}",
    "AKIA": r"[A-Z0-9]{16}\b",
    "ASIA": r"[A-Z0-9]{16}\b",
    "AIza": r"[\w-]{35}",
    "gsk_": r"[A-Za-z0-9]{30,}",
    "xai-": r"[A-Za-z0-9]{30,}",
    "hf_": r"[A-Za-z0-9]{30,}",
    "npm_": r"[A-Za-z0-9]{30,}",
    "pypi-AgE": r"[\w-]{30,}",
    "eyJ": r"[\w-]{10,4000}\.eyJ[\w-]{10,}\.[\w-]{10,}",
}
_KEY_BLOCK: Final = re.compile(
    r"PRIVATE KEY(?: BLOCK)?-----(.{0,20000}?)(?:-----END|\Z)", re.DOTALL
)
_KEY_LINE: Final = re.compile(r"(?<!\\)[A-Za-z0-9+/=]{40,}")
PLACEHOLDER: Final = re.compile(r"\[REDACTED:[0-9a-f]{8}\]")
_CHUNK: Final = 1 << 20


def known_secrets(environ: Mapping[str, str]) -> set[str]:
    """A short or wordlike value is left alone: redacting `postgres` would garble ordinary text."""
    values = (value.strip() for name, value in environ.items() if _SECRET_NAME.search(name.upper()))
    return {v for v in values if len(v) >= _SHORTEST_VALUE and not (v.isalpha() and len(v) < 16)}


class Redactor:
    def __init__(self, values: Iterable[str] = ()) -> None:
        # One pattern for each start, because a search for a literal start is many times quicker.
        self._patterns = {
            start: rf"{start}(?:(?<![A-Za-z0-9_]{start})|(?<=\\[nrt]{start})){rest}"
            for start, rest in _SHAPES.items()
        }
        self._given: dict[str, str] = {}
        self.learn(values)

    def learn(self, values: Iterable[str]) -> None:
        self._patterns |= {v: re.escape(v) for v in values if len(v) >= _SHORTEST_VALUE}

    def spans(self, text: str) -> list[tuple[int, int]]:
        if len(text) < _SHORTEST_VALUE:
            return []
        found = [
            match.span()
            for start, pattern in list(self._patterns.items())
            if start in text
            for match in re.finditer(pattern, text)
        ]
        for block in _KEY_BLOCK.finditer(text) if "PRIVATE KEY" in text else ():
            found += [line.span() for line in _KEY_LINE.finditer(text, *block.span(1))]
        merged: list[tuple[int, int]] = []
        for start, end in sorted(found):
            if merged and start < merged[-1][1]:
                start, end = merged[-1][0], max(end, merged.pop()[1])
            merged.append((start, end))
        return merged

    def redact(self, text: str, *, given: bool = False) -> str:
        """`given` says that the person or the model wrote it, so a call may use it anywhere."""
        pieces, done = [], 0
        for start, end in self.spans(text):
            pieces += [text[done:start], name := _placeholder(text[start:end])]
            done = end
            if given:
                self._given[name] = text[start:end]
        return "".join([*pieces, text[done:]])

    def restore(self, text: str, source: str = "") -> str:
        """Puts back what was given, and the secrets of `source`, the file that `text` goes into."""
        if "[REDACTED:" not in text:
            return text
        own = {_placeholder(source[a:b]): source[a:b] for a, b in self.spans(source)}
        known = self._given | own
        return PLACEHOLDER.sub(lambda m: m[0] if m[0] in source else known.get(m[0], m[0]), text)

    def mask_file(self, path: Path) -> None:
        """Overwrites the secrets in a saved output, in place."""
        with suppress(OSError), path.open("r+b") as file:
            for offset, text in _overlapping_chunks(file.fileno()):
                for start, end in self.spans(text):
                    os.pwrite(file.fileno(), b"*" * (end - start), offset + start)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return type(value)(map_strings(item, change) for item in value)
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    return value


def _placeholder(secret: str) -> str:
    return f"[REDACTED:{hashlib.sha256(secret.encode(errors='replace')).hexdigest()[:8]}]"


def _overlapping_chunks(fd: int) -> Iterator[tuple[int, str]]:
    for offset in range(0, os.fstat(fd).st_size, _CHUNK):
        yield offset, os.pread(fd, _CHUNK + 20_000, offset).decode("latin-1")

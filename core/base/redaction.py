"""Keeps keys and tokens from the model and the log, behind placeholders that can be put back.

A secret is a value that the redactor was told of, text in the shape of a known kind of token, or a
line of a private key. Its placeholder is made from its hash, so one secret always has the same one.

A placeholder is turned back into its secret in two cases only: the text goes into the file that
holds the secret, or the person or the model wrote the secret in the first place. So a secret that
the model has read cannot be copied elsewhere by way of its placeholder.
"""

import hashlib
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.private_keys import MAX_KEY_LENGTH, key_line_spans
from pilothouse.core.base.screen import COLOUR_CODE

Span = tuple[int, int]
"""The start and the end of a piece of text."""

PLACEHOLDER: Final = re.compile(r"\[REDACTED:[0-9a-f]{8}\]")
LOOSE_PLACEHOLDER: Final = r"\[REDACTED[^\]\n]{0,20}\]"
"""Also matches what a model makes of a placeholder when it does not copy it exactly."""

_MIN_SECRET_LENGTH: Final = 8
_MIN_WORDLIKE_SECRET_LENGTH: Final = 16
_SECRET_VARIABLE: Final = re.compile(
    r"(API|SECRET|PRIVATE|ACCESS)_?KEY$|(TOKEN|SECRET|PASSWORD)$|BEARER_TOKEN_"
)
# The prefix of each kind of token, and a pattern for the rest of it.
_TOKEN_SHAPES: Final = {
    "sk-": r"(?=[\w-]*[A-Z0-9])(?![a-z0-9]{1,12}(?:-[a-z0-9]{1,12})+(?![\w-]))[\w-]{20,}",
    "sk_live_": r"\w{16,}",
    "gh": r"[pousr]_[A-Za-z0-9]{30,}",
    "github_pat_": r"\w{30,}",
    "glpat-": r"[\w-]{20,}",
    "xox": r"[abprs]-[\w-]{16,}",
    "AKIA": r"[A-Z0-9]{16}\b",
    "ASIA": r"[A-Z0-9]{16}\b",
    "AIza": r"[\w-]{35}",
    "ya29.": r"[\w.-]{30,}",
    "gsk_": r"[A-Za-z0-9]{30,}",
    "xai-": r"[A-Za-z0-9]{30,}",
    "hf_": r"[A-Za-z0-9]{30,}",
    "npm_": r"[A-Za-z0-9]{30,}",
    "pypi-AgE": r"[\w-]{30,}",
    "eyJ": r"[\w-]{10,4000}\.eyJ[\w-]{10,}\.[\w-]{10,}",
}
_NAMELIKE: Final = r"(?:(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}+)[_-]?)*+\d{,10}"
"""Words and then a number, such as `test_password` or `Postgres16`."""
_HIGHLIGHTING: Final = rf"{COLOUR_CODE}|\x1b\[[0-9;:]*K"
"""grep follows each colour with the code that clears the rest of the line."""
_CHUNK_BYTES: Final = 1 << 20


def known_secrets(environ: Mapping[str, str]) -> set[str]:
    """Returns the values of the variables whose names say that they are secrets."""
    values = (
        value.strip() for name, value in environ.items() if _SECRET_VARIABLE.search(name.upper())
    )
    return {value for value in values if _is_distinctive(value)}


def _is_distinctive(value: str) -> bool:
    """A short or wordlike value is not: redacting `postgres` would garble ordinary text."""
    min_length = _MIN_WORDLIKE_SECRET_LENGTH if value.isalpha() else _MIN_SECRET_LENGTH
    return len(value) >= min_length


class Redactor:
    """Finds secrets in text, replaces them with placeholders, and puts them back."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        # One pattern for each prefix, because a search for a literal is many times quicker.
        self._patterns_by_prefix = {
            prefix: _token_pattern(prefix, rest) for prefix, rest in _TOKEN_SHAPES.items()
        }
        self._restorable: dict[str, str] = {}
        """The secrets that the person or the model wrote, by their placeholders."""
        self._issued: set[str] = set()
        self.learn(values)

    def learn(self, values: Iterable[str]) -> None:
        """Treats these values as secrets from now on."""
        self._patterns_by_prefix |= {
            value: _value_pattern(value) for value in values if len(value) >= _MIN_SECRET_LENGTH
        }

    def spans(self, text: str) -> list[Span]:
        """Returns where the secrets are, in order and with no overlaps."""
        if len(text) < _MIN_SECRET_LENGTH:
            return []
        spans = self._spans_as_written(text)
        if "\x1b[" in text:
            uncoloured = re.sub(_HIGHLIGHTING, "", text)
            spans += _with_colour_codes(self._spans_as_written(uncoloured), text)
        return _merge_overlaps(spans)

    def _spans_as_written(self, text: str) -> list[Span]:
        spans: list[Span] = []
        # A copy, because this runs in threads too, while `learn` may add a pattern.
        for prefix, pattern in list(self._patterns_by_prefix.items()):
            if prefix in text:
                spans.extend(match.span() for match in re.finditer(pattern, text))
        if "PRIVATE KEY" in text:
            spans.extend(key_line_spans(text))
        return spans

    def redact(self, text: str, *, given: bool = False) -> str:
        """Replaces each secret with its placeholder.

        `given` says that the person or the model wrote the text, so a call may use its secrets
        anywhere.
        """
        pieces = []
        position = 0
        for start, end in self.spans(text):
            secret = text[start:end]
            placeholder = _placeholder(secret)
            pieces += [text[position:start], placeholder]
            position = end
            self._issued.add(placeholder)
            if given:
                self._restorable[placeholder] = secret
        pieces.append(text[position:])
        return "".join(pieces)

    def has_issued(self, placeholder: str) -> bool:
        """Whether this process has put the placeholder in place of a secret."""
        return placeholder in self._issued

    def loses_secret(self, old: str, new: str) -> bool:
        """Whether `new` lacks a secret of `old`, and has gained something like a placeholder."""
        if len(re.findall(LOOSE_PLACEHOLDER, new)) <= len(re.findall(LOOSE_PLACEHOLDER, old)):
            return False
        secrets = {old[start:end] for start, end in self.spans(old)}
        return any(new.count(secret) < old.count(secret) for secret in secrets)

    def restore(self, text: str, source: str = "") -> str:
        """Puts back what was given, and the secrets of `source`, the file that `text` goes into."""
        if "[REDACTED:" not in text:
            return text
        secrets = dict(self._restorable)
        for start, end in self.spans(source):
            secret = source[start:end]
            secrets[_placeholder(secret)] = secret

        def secret_for(match: re.Match[str]) -> str:
            placeholder = match[0]
            if placeholder in source:  # The file holds these very characters.
                return placeholder
            return secrets.get(placeholder, placeholder)

        return PLACEHOLDER.sub(secret_for, text)

    def mask_file(self, path: Path) -> None:
        """Overwrites the secrets in a saved output, in place."""
        with suppress(OSError), path.open("r+b") as file:
            for offset, text in _overlapping_chunks(file.fileno()):
                for start, end in self.spans(text):
                    os.pwrite(file.fileno(), b"*" * (end - start), offset + start)


def map_strings(value: Any, transform: Callable[[str], str]) -> Any:
    """Applies `transform` to every string in nested lists, tuples and dicts, but not to keys."""
    if isinstance(value, str):
        return transform(value)
    if isinstance(value, list | tuple):
        return type(value)(map_strings(item, transform) for item in value)
    if isinstance(value, dict):
        return {key: map_strings(item, transform) for key, item in value.items()}
    return value


def _token_pattern(prefix: str, rest: str) -> str:
    """Returns a pattern for a token that starts a word, or follows an escape such as `\\n`."""
    # These look behind from after the prefix, so that the pattern still starts with a literal.
    starts_a_word = rf"(?<![A-Za-z0-9_]{prefix})"
    follows_an_escape = rf"(?<=\\[nrt]{prefix})"
    return f"{prefix}(?:{starts_a_word}|{follows_an_escape}){rest}"


def _value_pattern(value: str) -> str:
    """Returns a pattern for a secret. One that is made of words is none inside a longer name."""
    literal = re.escape(value)
    is_passphrase = "-" in value and len(value) >= _MIN_WORDLIKE_SECRET_LENGTH
    if is_passphrase or not re.fullmatch(_NAMELIKE, value):
        return literal
    in_name = "[A-Za-z0-9_-]" if "-" in value else "[A-Za-z0-9_]"
    # These end in a letter but start no name: escapes, and an option as in `mysql -p`.
    lead_ins = (r"\\[nrt]", "%[0-9A-F]{2}", r"(?<![\w-])-[A-Za-z]")
    after_lead_in = "|".join(f"(?<={lead_in}{literal})" for lead_in in lead_ins)
    # The sign of a removed line in a diff starts no name either.
    starts_name = rf"(?<!{in_name}{literal})|(?<=(?<![\w-])-{literal})"
    return f"{literal}(?!{in_name})(?:{starts_name}|{after_lead_in})"


def _with_colour_codes(spans: list[Span], text: str) -> list[Span]:
    """Returns where spans of the text without its colour codes lie in `text` itself."""
    if not spans:
        return []
    places = [0]  # Where each code was taken out.
    shifts = [0]  # How much had been taken out by then.
    for code in re.finditer(_HIGHLIGHTING, text):
        places.append(code.start() - shifts[-1])
        shifts.append(shifts[-1] + len(code[0]))

    def in_text(index: int) -> int:
        return index + shifts[bisect_right(places, index) - 1]

    return [(in_text(start), in_text(end - 1) + 1) for start, end in spans]


def _merge_overlaps(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            last_start, last_end = merged[-1]
            merged[-1] = (last_start, max(last_end, end))
        else:
            merged.append((start, end))
    return merged


def _placeholder(secret: str) -> str:
    digest = hashlib.sha256(secret.encode(errors="replace")).hexdigest()
    return f"[REDACTED:{digest[:8]}]"


def _overlapping_chunks(descriptor: int) -> Iterator[tuple[int, str]]:
    """Yields each chunk of a file after its offset. They overlap, so that no secret is cut."""
    for offset in range(0, os.fstat(descriptor).st_size, _CHUNK_BYTES):
        chunk = os.pread(descriptor, _CHUNK_BYTES + MAX_KEY_LENGTH, offset)
        # Latin-1 has one character for each byte, so a span in the text is a span in the file.
        yield offset, chunk.decode("latin-1")

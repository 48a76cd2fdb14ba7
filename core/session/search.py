"""Finds what was said in one session's log.

- Only words count: the person's messages, answers, goals and titles, and the model's replies.
  Calls, their output, reasoning, attached files and what a rewind has set aside do not.
- A text matches if it has every word of the query, in any order, letter case or Unicode form.
- A log is read from its end, a chunk at a time. So the latest match is found first, memory does
  not grow with the log, and a search can be given up between any two chunks.
- A log that cannot be read, and a line that is damaged, have no matches.
"""

import json
import os
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple

Speaker = Literal["person", "model", "title"]

_CHUNK_BYTES: Final = 128 << 10
_TYPE_IS_WITHIN_BYTES: Final = 1000
_WANTED_TYPE: Final = re.compile(
    rb'"type": ?"(user_message|assistant_message|message_queued|question_closed|goal_set'
    rb'|renamed|rewound)"'
)
_CHARACTERS_BEFORE: Final = 80
_PASSAGE_LENGTH: Final = 600
_DOT_ABOVE: Final = "\u0307"
_DOTLESS_I: Final = "\u0131"


class Passage(NamedTuple):
    """Something that was said, or a part of it, on one line."""

    speaker: Speaker
    text: str


class SessionQuery:
    """The words that the person is looking for."""

    def __init__(self, text: str) -> None:
        self.words = _fold(text).split()
        # JSON spells these as they are, so they can be looked for in a line before it is parsed.
        self._literal_words = [
            word.encode()
            for word in self.words
            if word.isascii() and word.isprintable() and not set(word) & set('"\\')
        ]

    def matches(self, text: str) -> bool:
        folded = _fold(text)
        return all(word in folded for word in self.words)

    def may_match(self, line: bytes) -> bool:
        """A quick look at a line of JSON. False only if none of its texts can match."""
        if not self._literal_words or not line.isascii() or b"\\u" in line:
            return True
        lowered = line.lower()
        return all(word in lowered for word in self._literal_words)

    def ranges_in(self, text: str) -> list[tuple[int, int]]:
        """Returns where the words are in a short text, in order and with no overlaps."""
        if not self.words:
            return []
        longest_first = sorted(self.words, key=len, reverse=True)
        found = re.finditer("|".join(map(re.escape, longest_first)), _fold(text))
        ranges: list[tuple[int, int]] = []
        for match in found:
            start = max(_start_in(text, match.start()), ranges[-1][1] if ranges else 0)
            ranges.append((start, max(start, _end_in(text, match.end()))))
        return ranges

    def excerpt(self, text: str) -> str:
        """Returns the part of a matching text that has the whole query, or else its rarest word."""
        text = " ".join(text.split())
        folded = _fold(text)
        position = folded.find(" ".join(self.words))
        if position < 0:
            position = max(0, folded.find(min(self.words, key=folded.count)))
        match_start = _start_in(text, position)
        if match_start <= _CHARACTERS_BEFORE:
            return _shortened(text)
        start = match_start - _CHARACTERS_BEFORE
        start = max(start, text.find(" ", start, match_start) + 1)
        return f"…{_shortened(text[start:])}"


def find_passage(
    log: Path, query: SessionQuery, is_cancelled: Callable[[], bool] = lambda: False
) -> Passage | None:
    """Returns the latest passage that matches."""
    for said in _said_backwards(log, query, is_cancelled):
        if query.matches(said.text):
            return Passage(said.speaker, query.excerpt(said.text))
    return None


def last_words(log: Path, is_cancelled: Callable[[], bool] = lambda: False) -> list[Passage]:
    """Returns the person's last message, and the model's last reply if that came after it."""
    passages: list[Passage] = []
    for speaker, text in _said_backwards(log, SessionQuery(""), is_cancelled):
        if speaker == "person" or (speaker == "model" and not passages):
            passages.insert(0, Passage(speaker, _shortened(" ".join(text.split()))))
        if speaker == "person":
            break
    return passages


def _said_backwards(
    log: Path, query: SessionQuery, is_cancelled: Callable[[], bool]
) -> Iterator[Passage]:
    """Yields whole texts, latest first. It leaves out some that cannot match."""
    set_aside: list[range] = []
    for line in _lines_backwards(log, is_cancelled):
        wanted = _WANTED_TYPE.search(line, 0, _TYPE_IS_WITHIN_BYTES)
        if wanted is None or not (wanted[1] == b"rewound" or query.may_match(line)):
            continue
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            entry = json.loads(line)
            if entry["type"] == "rewound":
                set_aside.append(range(entry["to"], entry["id"]))
            elif entry["type"] == "renamed" or not any(entry["id"] in ids for ids in set_aside):
                speaker, text = _words_of(entry)
                if isinstance(text, str) and text.strip():
                    yield Passage(speaker, text)


def _words_of(entry: dict[str, Any]) -> tuple[Speaker, object]:
    match entry["type"]:
        case "user_message" | "message_queued":
            return "person", entry["text"]
        case "question_closed" if entry["answer"]:
            return "person", entry["answer"]["text"]
        case "goal_set":
            return "person", entry["goal"]["text"]
        case "renamed":
            return "title", entry["title"]
        case "assistant_message":
            texts = [part["text"] for part in entry["parts"] if part["type"] == "text"]
            return "model", "\n".join(texts)
        case _:
            return "model", ""


def _lines_backwards(log: Path, is_cancelled: Callable[[], bool]) -> Iterator[bytes]:
    with suppress(OSError), log.open("rb", buffering=0) as file:
        position = file.seek(0, os.SEEK_END)
        pieces: list[bytes] = []  # Of the line whose start is yet to be read, last first.
        while position > 0:
            if is_cancelled():
                return
            size = min(_CHUNK_BYTES, position)
            position -= size
            # After a power cut, the next entry can follow a run of NULs on the same line.
            chunk = os.pread(file.fileno(), size, position).replace(b"\0", b"\n")
            first, *others = chunk.split(b"\n")
            if others:
                yield b"".join([others.pop(), *reversed(pieces)])
                yield from reversed(others)
                pieces = []
            pieces.append(first)
        yield b"".join(reversed(pieces))


def _fold(text: str) -> str:
    """Returns the form in which texts are compared. In it, all four Turkish `i`s are one."""
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return folded.replace(f"i{_DOT_ABOVE}", "i").replace(_DOTLESS_I, "i")


def _start_in(text: str, folded_start: int) -> int:
    """Returns the position in `text` at which a match in its folded form starts."""
    if text.isascii():
        return folded_start
    return bisect_right(range(len(text) + 1), folded_start, key=_folded_length(text)) - 1


def _end_in(text: str, folded_end: int) -> int:
    if text.isascii():
        return folded_end
    end = bisect_left(range(len(text) + 1), folded_end, key=_folded_length(text))
    while end < len(text) and unicodedata.combining(text[end]):
        end += 1
    return end


def _folded_length(text: str) -> Callable[[int], int]:
    return lambda end: len(_fold(text[:end]))


def _shortened(text: str) -> str:
    return text if len(text) <= _PASSAGE_LENGTH else f"{text[:_PASSAGE_LENGTH]}…"

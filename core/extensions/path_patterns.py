"""The globs that say which files a rule is for, read as people write them.

They are often not valid YAML: `globs: *.ts, *.{js,jsx}` would be an alias. So a field is read as
text, whether it is one line, a list in brackets or a list of lines.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Final

EVERY_FILE: Final = frozenset({"*", "**", "**/*", "**/**"})
_ITEM: Final = r"""\s*"([^"]*)"|\s*'([^']*)'|((?:\{[^{}]*(?:\{[^{}]*\}[^{}]*)*\}|[^,])+)"""
"""A text in quotation marks, or all up to a comma that is not in braces."""
_NOTHING: Final = ("", "null", "~", "|", ">", "|-", ">-")
_MOST_EXPANSIONS: Final = 1000


def read_patterns(written: str) -> tuple[str, ...]:
    """Returns the patterns in a field's value, as it stands in the file."""
    text = re.sub(r"(?m)(^|\s)#.*", "", written).strip()
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    lines = [re.sub(r"^\s*-(\s+|$)", "", line) for line in text.split("\n")]
    return tuple(dict.fromkeys(pattern for line in lines for pattern in _patterns_in(line)))


def _patterns_in(text: str) -> Iterator[str]:
    for double_quoted, single_quoted, bare in re.findall(_ITEM, text):
        if not bare:
            yield from _patterns_in(double_quoted or single_quoted)
            continue
        item = re.sub(r"\s*,\s*", ",", bare).strip()
        # A space parts two patterns, unless it may be in a folder's name.
        words = item.split()
        patterns = words if all("*" in word for word in words) else [item]
        yield from (pattern for pattern in patterns if pattern not in _NOTHING)


def matches(patterns: Sequence[str], path: str) -> bool:
    """Whether they take in `path`, which is relative to their folder. `!` leaves files out."""
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    unwanted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    is_wanted = not wanted or any(_matches_one(pattern, path) for pattern in wanted)
    return is_wanted and not any(_matches_one(pattern, path) for pattern in unwanted)


def _matches_one(pattern: str, path: str) -> bool:
    from wcmatch import glob  # Late, since most projects have no such rule.

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.EXTGLOB
    if pattern.count("{") and _expansions(pattern) > _MOST_EXPANSIONS:
        flags &= ~glob.BRACE
    return glob.globmatch(path, _readings(pattern), flags=flags, limit=0)


def _expansions(pattern: str) -> int:
    """Returns a bound on the patterns that the braces stand for."""
    if re.search(r"\{-?\d{3,}\.\.|\.\.-?\d{3,}", pattern):
        return _MOST_EXPANSIONS + 1
    count = 1
    for group in pattern.split("{")[1:]:
        count *= 100 if ".." in group else group.count(",") + 1
    return count


def _readings(pattern: str) -> list[str]:
    pattern = re.sub(r"\\+(?=[\w*])", "/", pattern).rstrip("/")  # As written on Windows.
    pattern = re.sub(r"\*\*(?=[^/*,}])", "**/*", pattern)  # `src/**.ts` is meant to go deep.
    if pattern in EVERY_FILE:
        pattern = "**"
    elif "/" not in pattern:  # As in VS Code, whatever its docs say.
        pattern = f"**/{pattern}"
    pattern = pattern.removeprefix("./").removeprefix("/")
    # Web frameworks name folders `[id]`.
    readings = [pattern, re.sub(r"(?<!\\)\[", r"\\[", pattern)]
    if "*" not in pattern.rpartition("/")[2]:  # A folder stands for its files.
        readings += [f"{reading}/**" for reading in readings]
    return readings

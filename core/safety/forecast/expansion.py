"""Expands a word as bash would, as far as that can be known before the command runs.

Wildcards are left in the value as marks. What cannot be known becomes a mark too.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Final, assert_never

from pilothouse.core.safety.forecast import values
from pilothouse.core.safety.forecast.state import Lines, ShellState
from pilothouse.core.safety.forecast.syntax import Statement, Substitution, Text, Variable, Word
from pilothouse.core.safety.forecast.values import NOT_EMPTY, NUMBER, UNKNOWN

_BREAK: Final = "\ufde0"
"""Where one word ends and the next begins."""
_KEEP: Final = "\ufde1"
"""Left by quotes, so that an empty word is not dropped."""
_OPEN: Final = "\ufde2"
_COMMA: Final = "\ufde3"
_CLOSE: Final = "\ufde4"
_TO_BRACE_MARKS: Final = str.maketrans("{,}", _OPEN + _COMMA + _CLOSE)
_FROM_BRACE_MARKS: Final = str.maketrans(_OPEN + _COMMA + _CLOSE, "{,}", _KEEP)
_MAX_WORDS: Final = 2000
_LONGEST_RANGE: Final = 100
_LONGEST_VALUE: Final = 200_000
_LONGEST_EDITED_VALUE: Final = 300


class ShellExits(Exception):
    """The expansion ends the shell, as `${name:?}` does if the variable is not set."""


@dataclass
class Expander:
    """Expands the words of one command, in one state."""

    state: ShellState
    """`${name:=…}` and `${name:?}` change it."""
    capture: Callable[[Statement, ShellState], Lines]
    """Follows the body of a substitution, and returns what it prints."""
    unset_names: list[str] = field(default_factory=list)
    """The variables that came out empty because they are not set."""

    def words(self, words: Iterable[Word]) -> list[str]:
        """Returns the arguments that the words become."""
        arguments = []
        for word in words:
            for text in _expand_braces(self._expand(word, splits=True)):
                arguments += [
                    part.translate(_FROM_BRACE_MARKS) for part in text.split(_BREAK) if part
                ]
        return arguments

    def text(self, word: Word) -> str:
        """Returns the word as one value with no wildcards, as for an assignment."""
        return self._expand(word, splits=False).replace(_BREAK, " ").replace(_KEEP, "")

    def _expand(self, word: Word, *, splits: bool) -> str:
        text = ""
        for index, piece in enumerate(word):
            match piece:
                case Text(quoted=True):
                    text += _KEEP + piece.text
                case Text():
                    text += self._unquoted(piece.text, is_first=index == 0, splits=splits)
                case Variable():
                    text += _inserted(self._variable(piece), quoted=piece.quoted or not splits)
                case Substitution():
                    text += _inserted(self._output(piece), quoted=piece.quoted or not splits)
                case _:
                    assert_never(piece)
        if len(text) > _LONGEST_VALUE:
            raise values.TooMuch
        return text

    def _unquoted(self, text: str, *, is_first: bool, splits: bool) -> str:
        start = ""
        if is_first and (tilde := re.match(r"(\w+=)?~(\w*)(?=/|$)", text)):
            home = self.state.value_of("HOME")
            # `~name` is taken to lie beside the user's home.
            folder = f"{values.parent_of(home)}/{tilde[2]}" if tilde[2] else home
            start = (tilde[1] or "") + folder
            text = text[tilde.end() :]
        if splits:
            text = values.with_wildcards(text).translate(_TO_BRACE_MARKS)
        return start + text

    def _output(self, substitution: Substitution) -> Lines:
        lines = self.capture(substitution.body, self.state)
        if substitution.is_pipe:
            return ("/dev/fd/63",)
        return ("\n".join(lines),)

    def _variable(self, variable: Variable) -> Lines:
        name = variable.name.removesuffix("[@]")
        found = self.state.lookup(name) if name else (UNKNOWN,)
        if found and name == variable.name and name not in ("@", "*"):
            found = found[:1]
        if variable.operator.lstrip(":") in ("-", "=", "?", "+"):
            return self._with_default(variable, found)
        if found is None:
            if "u" in self.state.options:
                raise ShellExits
            self.unset_names.append(name)
            return ("",)
        if variable.operator:
            return tuple(self._edited(value, variable) for value in found)
        return found

    def _with_default(self, variable: Variable, found: Lines | None) -> Lines:
        counts_empty = variable.operator.startswith(":")
        action = variable.operator[-1]
        if found is not None and (any(found) or not counts_empty):
            if action == "+":
                return (self.text(variable.operand),)
            if found != (UNKNOWN,) or not counts_empty:
                return found
            result = NOT_EMPTY
        elif action == "?":
            raise ShellExits
        else:
            result = "" if action == "+" else self.text(variable.operand)
        if action in "=?":
            self.state = self.state.assign(variable.name, result)
        return (result,)

    def _edited(self, value: str, variable: Variable) -> str:
        """Applies `%`, `#` or `/`, or their doubled forms."""
        is_known = not values.has_any(value, values.UNKNOWN_MARKS)
        if variable.operator == "other" or not is_known or len(value) > _LONGEST_EDITED_VALUE:
            return UNKNOWN
        operand = self.text(variable.operand)
        if variable.operator.startswith("/"):
            old, _, new = operand.partition("/")
            if not old or re.search(r"[*?\[]|^[#%]", old):
                return UNKNOWN
            return value.replace(old, new, -1 if variable.operator == "//" else 1)
        return _without_affix(value, variable.operator, operand)


def _without_affix(value: str, operator: str, pattern: str) -> str:
    cuts = list(range(len(value) + 1))
    if operator in ("%", "##"):
        cuts.reverse()
    for cut in cuts:
        if operator.startswith("#") and fnmatchcase(value[:cut], pattern):
            return value[cut:]
        if operator.startswith("%") and fnmatchcase(value[cut:], pattern):
            return value[:cut]
    return value


def _inserted(found: Lines, *, quoted: bool) -> str:
    if quoted:
        return _BREAK.join(_KEEP + value for value in found)
    return re.sub(r"[ \t\n]+", _BREAK, values.with_wildcards(" ".join(found)))


def _expand_braces(text: str) -> list[str]:
    innermost = f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}"
    finished: list[str] = []
    pending = [text]
    while pending:
        if len(pending) + len(finished) > _MAX_WORDS:
            raise values.TooMuch
        current = pending.pop()
        if braces := re.search(innermost, current):
            before = current[: braces.start()]
            after = current[braces.end() :]
            pending += [before + choice + after for choice in reversed(_choices(braces[1]))]
        else:
            finished.append(current)
    return finished


def _choices(content: str) -> list[str]:
    if _COMMA in content:
        return content.split(_COMMA)
    if ends := re.fullmatch(r"(0|[1-9]\d{0,8})\.\.(\d{1,9})", content):
        numbers = range(int(ends[1]), int(ends[2]) + 1)
        if 0 < len(numbers) <= _LONGEST_RANGE:
            return list(map(str, numbers))
    if re.fullmatch(r"-?\d+(\.\.-?\d+)+", content):
        return [NUMBER]
    if re.fullmatch(r"\w\.\.\w", content):
        return [f"{values.BRACKET}{content[0]}-{content[-1]}]"]
    return [f"{{{content}}}"]

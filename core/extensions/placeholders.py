r"""Puts what the user typed after a slash command into the command's text.

- No word is lost. Unless the placeholders take every word, all the words follow the text.
- `$ARGUMENTS`, `$ARGUMENTS[0]` and a declared `$name` are filled everywhere.
- `$1`, `$@`, `${@:2}` and `${1:-default}` are also SQL and shell, so code keeps them if it could
  give them a value itself: SQL, another language, a script, a function, or an awk program.
- A plain shell command has no arguments of its own, so there they are filled. A skill may only be
  showing a part of a script, so it must declare arguments first, or put `!` before the command.
- A lone placeholder in backticks is filled if the file declares arguments.
- `\$1` in prose is a plain `$1`.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Final

_LONGEST_SPLIT_ARGUMENTS: Final = 9999
_WORD: Final = r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)"""
"""A word, or a phrase in either kind of quotation marks."""
_CODE: Final = r"""(?msx)
    ^[ \t>]* (?P<fence>`{3,}(?=[^`\n]*$)|~{3,}) [ ]* (?P<language>[\w!+-]*)
        .*? (?:^[ \t>]*(?P=fence)[`~]*[ \t]*$|\Z)
  | (?<=\n\n) (?:(?:[ ]{4}|\t) (?![ \t]*(?:[-*+]|\d+\.)[ ]) [^\n]* \n?)+
  | !? (?P<ticks>`{1,3}) (?P<span>[^`\n]+) (?P=ticks)
"""
_PLACEHOLDER: Final = r"""(?x)
    (?P<escape>\\)? \$ (?:
        ARGUMENTS\[(?P<index>\d{1,3})\]
      | (?P<name>ARGUMENTS|[A-Za-z_]\w*)
      | (?P<number>\d) (?!\d|[.,]\d|[kKMB]\b)  # No price, such as $10, $1.50 or $1k.
      | \{ (?P<optional>\d) :- (?P<default>[^{}\n]*) \}
      | (?P<rest>@ | \{@ (?::(?P<start>\d{1,3}) (?::(?P<count>\d{1,3}))?)? \})
    )
"""
_SHELLS: Final = ("!", "sh", "bash", "zsh", "shell", "console")
_COMMAND_LINE: Final = r"(?m)^[ \t>`$]*[a-z./][\w./-]* +[\w\"'$./#@-]"
"""A program and its first argument. It tells the shell in code that names no language."""
_GIVES_OWN_VALUES: Final = r"""(?mx)
    ^\s*\#! | \w\s*\(\)\s*\{ | \bfunction\s+\w | ^\s*shift\b | \bgetopts\b | \$\#  # A script.
  | (?:dirname|basename|[Uu]sage:) \s+ "?\$0
  | (?i: \bselect\s[^;]{0,500}\bfrom\s | \binsert\s+into\s | \b(?:where|set)\s+[\w.]+\s*[=<>]
       | ^[ \t`]*(?:select|where|and|limit|values)\s )
"""
_KEPT_BY_THE_SHELL: Final = r"""(?x) " (?:[^"\\\n$]|\$(?!\())* " | (?P<kept> \\\$ | '[^']*' )"""
"""Single quotes hold another language, such as awk's. In double quotes, one is an apostrophe."""


def fill_placeholders(
    body: str,
    arguments: str,
    *,
    names: Sequence[str] = (),
    has_hint: bool = False,
    is_skill: bool = True,
) -> str:
    """`names` are those that the file gives its arguments, in order."""
    declares_arguments = has_hint or bool(names)
    pieces = list(_split_at_code(body, declares_arguments=declares_arguments, is_skill=is_skill))
    prose = "\n".join(text for text, is_code in pieces if not is_code)
    filler = _Filler(arguments, names, prose)
    filled = "".join(filler.fill(text, is_code=is_code) for text, is_code in pieces)
    return filled if filler.has_placed_all else f"{filled}\n\n{arguments}".strip()


def _split_at_code(
    body: str, *, declares_arguments: bool, is_skill: bool
) -> Iterator[tuple[str, bool]]:
    """Yields each piece of the body, with whether it is code that keeps its `$1`."""
    position = 0
    for code in re.finditer(_CODE, body):
        yield body[position : code.start()], False
        position = code.end()
        is_to_be_run = code[0].startswith("!") or code["language"] == "!"
        takes_arguments = is_to_be_run or declares_arguments or not is_skill
        if declares_arguments and re.fullmatch(_PLACEHOLDER, code["span"] or ""):
            yield code[0], False
        elif takes_arguments and _is_plain_shell(code):
            yield from _split_command(code[0])
        else:
            yield code[0], True
    yield body[position:], False


def _is_plain_shell(code: re.Match[str]) -> bool:
    if re.search(_GIVES_OWN_VALUES, code[0]):
        return False
    if code["language"]:
        return code["language"].lower() in _SHELLS
    return code[0].startswith("!") or bool(re.search(_COMMAND_LINE, code[0]))


def _split_command(command: str) -> Iterator[tuple[str, bool]]:
    position = 0
    for part in re.finditer(_KEPT_BY_THE_SHELL, command):
        if part["kept"] and not re.fullmatch(_PLACEHOLDER, part[0][1:-1]):
            yield command[position : part.start()], False
            yield part[0], True
            position = part.end()
    yield command[position:], False


class _Filler:
    """Fills the placeholders of one body, and keeps track of the words that they have taken."""

    def __init__(self, arguments: str, names: Sequence[str], prose: str) -> None:
        self._arguments = arguments
        self._names = names
        # Only one of a match's groups has any text.
        matches = re.findall(_WORD, arguments[:_LONGEST_SPLIT_ARGUMENTS])
        self._words = ["".join(groups) for groups in matches]
        self._placed: set[int] = set()
        self._has_placed_whole = False
        self._numbers = {
            int(match["number"] or match["optional"])
            for match in re.finditer(_PLACEHOLDER, prose)
            if (match["number"] or match["optional"]) and not match["escape"]
        }
        # Claude Code counts from 0, and the others from 1.
        self._first_number = 0 if 0 in self._numbers else 1

    @property
    def has_placed_all(self) -> bool:
        is_split_whole = len(self._arguments) <= _LONGEST_SPLIT_ARGUMENTS
        return self._has_placed_whole or (is_split_whole and len(self._placed) == len(self._words))

    def fill(self, text: str, *, is_code: bool) -> str:
        # In one pass, so that an argument is never read as a placeholder.
        return re.sub(_PLACEHOLDER, lambda match: self._value(match, is_code=is_code), text)

    def _value(self, match: re.Match[str], *, is_code: bool) -> str:
        written = match[0]
        name = match["name"]
        if name and name != "ARGUMENTS" and name not in self._names:
            return written
        if match["escape"]:
            return written if is_code else written.removeprefix("\\")
        if name == "ARGUMENTS":
            return self._whole()
        if name:
            return self._word(self._names.index(name), "")
        if match["index"]:
            return self._word(int(match["index"]), written)
        return written if is_code else self._shell_like_value(match)

    def _shell_like_value(self, match: re.Match[str]) -> str:
        if match["optional"]:
            return self._word(int(match["optional"]) - self._first_number, match["default"])
        if match["number"]:
            number = int(match["number"])
            is_price = number > 2 and number - 1 not in self._numbers
            return match[0] if is_price else self._word(number - self._first_number, match[0])
        if not match["start"]:
            return self._whole()
        indexes = range(max(0, int(match["start"]) - 1), len(self._words))
        if match["count"]:
            indexes = indexes[: int(match["count"])]
        return " ".join(self._word(index, "") for index in indexes)

    def _whole(self) -> str:
        self._has_placed_whole = True
        return self._arguments

    def _word(self, index: int, default: str) -> str:
        if index >= len(self._words):
            return default
        self._placed.add(index)
        return self._words[index]

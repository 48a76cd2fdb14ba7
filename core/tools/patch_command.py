"""Finds the patch in a shell command such as `apply_patch <<'EOF'`.

Codex teaches GPT models to send patches so. There is no such program here, so the call becomes one
of the tool. The patch is taken as it is written, with no expansion by a shell.

Only a `cd` may come before it. Whatever follows it is left in, so that the tool refuses the call: a
shell would go on to run the tests on unpatched code, and might report success.
"""

import re
import shlex
from typing import Final

from pilothouse.core.protocol.patches import BEGIN, in_folder

_START: Final = (
    r"\s*(?:cd +(?P<folder>'[^'\n]+'|\"[^\"$`\\\n]+\"|[\w./~@+-]+) *(?:&&|\|\| exit\n)\s*)?"
    r"(?:apply_?patch\b *|cat *(?=<<[^\n|]*\| *apply_patch *\n))"
)
_HEREDOC: Final = r"<< *(?P<quote>['\"]?)(?P<end>\w+)(?P=quote) *(?:\| *apply_patch *)?\n"


def patch_of_command(command: str) -> str | None:
    start = re.match(_START, command)
    if not start or BEGIN not in command:
        return None
    rest = command[start.end() :].rstrip()
    patch = _heredoc_text(rest) if rest.startswith("<<") else _only_word(rest)
    if patch is None:
        return command
    return in_folder(shlex.split(start["folder"])[0], patch) if start["folder"] else patch


def _heredoc_text(text: str) -> str | None:
    opening = re.match(_HEREDOC, text)
    if not opening:
        return None
    patch, _, after = f"{text[opening.end() :]}\n".partition(f"\n{opening['end']}\n")
    return None if after else patch


def _only_word(text: str) -> str | None:
    try:
        words = shlex.split(text)
    except ValueError:
        return None
    return words[0] if len(words) == 1 else None

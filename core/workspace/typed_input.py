"""Works out what a job's program will read from the text that the model types into it.

The guard judges that text as a shell command, since any program may be a shell or start one. So it
must see each line whole, even one that is typed in pieces, and a line may not be changed by keys
whose effect only the program knows, such as Backspace or completion.
"""

import re
from dataclasses import replace
from typing import Final

from pilothouse.core.base.errors import ToolError
from pilothouse.core.safety.analysis import Analysis, analyse
from pilothouse.core.safety.git.grants import GitGrant
from pilothouse.core.safety.policy import Reach
from pilothouse.core.safety.wrappers import SHELLS
from pilothouse.core.workspace.permissions import TypeIntoJob

INTERRUPT: Final = "\x03"
_END_OF_INPUT: Final = "\x04"
_KEY_BY_NAME: Final = {
    "^c": INTERRUPT,
    "ctrl+c": INTERRUPT,
    r"\x03": INTERRUPT,
    r"\u0003": INTERRUPT,
    "^d": _END_OF_INPUT,
    "ctrl+d": _END_OF_INPUT,
    r"\x04": _END_OF_INPUT,
    r"\u0004": _END_OF_INPUT,
}
_SHELLS: Final = {*SHELLS, "fish", "ssh", "su", "script"}
# An arrow or the like, a tab that is no indentation, or a control key with no meaning here.
_EDITING_KEY: Final = r"\x1b(?:[\[O][0-9;]*[@-~])?|(?<=\S) *\t|[\x00-\x02\x05-\x08\x0b-\x1f\x7f]"


def normalised(text: str) -> str:
    """Returns the text with Enter as a line feed, or the key that the whole of it names."""
    return _KEY_BY_NAME.get(text.strip().lower()) or re.sub(r"\r\n?", "\n", text)


def as_keys(text: str) -> bytes:
    """Enter sends a carriage return, and a program that reads single keys expects that."""
    return text.replace("\n", "\r").encode(errors="replace")


def unfinished_line(typed: str) -> str:
    """Returns the end of `typed` that has not been entered yet, or that a backslash continues."""
    lines = re.split(r"(?<!\\)\n|\x03", typed)
    return lines[-1]


def has_editing_keys(typed: str) -> bool:
    return bool(re.search(_EDITING_KEY, typed))


def as_command(typed: str) -> str:
    """Returns what a shell would read. Raises `ToolError` if that cannot be told."""
    text = typed.replace(INTERRUPT, "\n").replace(_END_OF_INPUT, "")
    if not has_editing_keys(text):
        return text.replace("\\\n", "").strip()
    # Keys alone choose from a menu.
    if any(re.sub(_EDITING_KEY, "", line).strip() for line in _lines_with_keys(text)):
        raise ToolError(
            "Not sent: a line may have text, or keys such as arrows, Tab and Backspace, but not "
            "both. Write ^C to drop an unfinished line, and then write the line as it should be."
        )
    return re.sub(_EDITING_KEY, "", text).strip()


def analyse_input(typing: TypeIntoJob) -> Analysis:
    """Python or SQL is no shell syntax, and that alone is no reason to doubt a rule."""
    analysis = analyse(typing.text)
    job = analyse(typing.job_command)
    if job.parsed and not any(part.program in _SHELLS for part in job.parts):
        return replace(analysis, parsed=True)
    if typing.has_editing_keys:  # They may bring back an earlier line.
        return replace(analysis, understood=False, parsed=False)
    return analysis


def reach_of(typing: TypeIntoJob) -> Reach:
    """Input can do all that its job can, however harmless it looks."""
    confinement = typing.confinement
    if confinement is None:
        return "full"
    if confinement.network:
        return "network"
    if confinement.git and _runs_only_git(typing.job_command, confinement.git):
        return "git"
    return "sandboxed" if confinement.writes else "read_only"


def _runs_only_git(command: str, git: GitGrant) -> bool:
    """Whether input can only be an answer to git, as for `git add -p`."""
    job = analyse(command)
    return job.understood and all(part in git.self_contained for part in job.changing_parts)


def _lines_with_keys(text: str) -> list[str]:
    return [line for line in text.replace("\\\n", "").split("\n") if has_editing_keys(line)]

"""Words the rules that the person is offered, so as not to be asked the same again."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from pilothouse.core.safety.analysis import Analysis
from pilothouse.core.safety.rules import literal
from pilothouse.core.safety.wrappers import SimpleCommand

# A rule for one of these by name would allow anything at all.
_RUNS_ANYTHING: Final = re.compile(
    r"python[\d.]*|node|ruby|perl|(ba|z|da)?sh|sudo|env|xargs|npx|rm|find"
)
_SUBCOMMAND: Final = re.compile(r"[a-z][a-z-]*")
_MAX_PREFIX_RULES: Final = 3


def path_rule(kind: str, path: Path) -> str:
    """Returns a rule for one file. `path` is relative to the workspace if it lies there."""
    pattern = re.sub(r"([][*?{}\\])", r"\\\1", str(path))
    if "/" not in pattern:
        pattern = f"./{pattern}"  # A bare name would match at any depth.
    return f"{kind}({pattern})"


def command_rules(kind: str, analysis: Analysis, parts: Sequence[SimpleCommand]) -> tuple[str, ...]:
    """Returns a rule like `bash(npm test *)` for each part, or else one for the exact command."""
    few_parts = 0 < len(parts) <= _MAX_PREFIX_RULES
    if analysis.understood and few_parts and all(map(_can_be_generalised, parts)):
        rules = [f"{kind}({literal(_prefix(part))} *)" for part in parts]
        return tuple(dict.fromkeys(rules))
    return (f"{kind}({literal(analysis.command.strip())})",)


def remote_rules(parts: Sequence[SimpleCommand]) -> tuple[str, ...]:
    """Returns a rule like `git_remote(git push *)` for each git command that reaches a remote."""
    return tuple(dict.fromkeys(f"git_remote({literal(_prefix(part))} *)" for part in parts))


def _can_be_generalised(part: SimpleCommand) -> bool:
    if not part.words or not part.plain or part.writes:
        return False
    return not _RUNS_ANYTHING.fullmatch(part.program)


def _prefix(part: SimpleCommand) -> str:
    """Returns the program, with its subcommand if it seems to have one."""
    arguments = part.arguments
    if arguments and _SUBCOMMAND.fullmatch(arguments[0]):
        return f"{part.program} {arguments[0]}"
    return part.program

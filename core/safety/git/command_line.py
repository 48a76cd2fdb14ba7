"""Takes the arguments of one git command apart, without running git."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Final

from pilothouse.core.safety.wrappers import GIT_VALUE_OPTIONS

_HARMLESS_GLOBAL_OPTIONS: Final = "-P --no-pager --no-optional-locks --literal-pathspecs"
# The options that take a value, where it could be mistaken for an operand or for another option.
_VALUE_OPTIONS: Final = {
    "branch": "-u --set-upstream-to --sort --format --points-at",
    "checkout": "-b -B --orphan",
    "clean": "-e --exclude",
    "clone": "-b -c -j -o -u --branch --config --depth --filter --jobs --origin --reference "
    "--separate-git-dir --shallow-since --template",
    "config": "-f -t --file --type --default --value --comment",
    "init": "-b --initial-branch --separate-git-dir --template",
    "push": "-o --push-option",
    "rebase": "-s -x -X --exec --onto --strategy --strategy-option",
    "restore": "-s --source",
    "stash": "-m --message",
    "switch": "-c -C --create --force-create --orphan",
    "symbolic-ref": "-m",
    "tag": "-m -F -u --message --file --sort --format --points-at",
    "worktree": "-b -B --reason",
}
_SHORTEST_ABBREVIATION: Final = len("--ha")


@dataclass(frozen=True)
class GitCommand:
    """The words after `git`."""

    subcommand: str
    arguments: tuple[str, ...] = ()
    """Those after the subcommand."""
    folders: tuple[str, ...] = ()
    """The values of `-C`."""
    settings: tuple[str, ...] = ()
    """The values of `-c`, each as `KEY=VALUE`."""
    other_options: tuple[str, ...] = ()
    """Options before the subcommand that may change what runs, or where, such as `--git-dir`."""

    @property
    def options(self) -> list[str]:
        """The names of the subcommand's options. `-fd` counts as `-f` and `-d`."""
        return self._sorted[0]

    @property
    def operands(self) -> list[str]:
        return self._sorted[1]

    @property
    def action(self) -> str:
        """The first operand, such as the `pop` of `git stash pop`."""
        return "".join(self.operands[:1])

    def has(self, names: str) -> bool:
        """Whether one of these options may be given. Git lets a long option be abbreviated."""
        return any(
            name == given or (len(given) >= _SHORTEST_ABBREVIATION and name.startswith(given))
            for name in names.split()
            for given in self.options
        )

    def has_only(self, names: str) -> bool:
        """Whether every option is one of these, spelt in full."""
        return set(self.options) <= set(names.split())

    def values_of(self, names: str) -> list[str]:
        """Returns the word after each of these options."""
        return [value for option, value in pairwise(self.arguments) if option in names.split()]

    def folder(self, cwd: Path) -> Path:
        """Returns the folder in which it works, if it is started in `cwd`."""
        return cwd.joinpath(*self.folders)

    @cached_property
    def _sorted(self) -> tuple[list[str], list[str]]:
        takes_value = _VALUE_OPTIONS.get(self.subcommand, "").split()
        options: list[str] = []
        operands: list[str] = []
        remaining = iter(self.arguments)
        for argument in remaining:
            if argument == "--":
                operands.extend(remaining)
            elif argument == "-" or not argument.startswith("-"):
                operands.append(argument)
            else:
                options += _option_names(argument, takes_value)
                if _value_follows(argument, options[-1], takes_value):
                    next(remaining, None)
        return options, operands


def parse_git(words: Sequence[str]) -> GitCommand:
    """`words` come after `git`."""
    remaining = list(words)
    folders = []
    settings = []
    others = []
    # The last word always stays, as in `git --version`.
    while len(remaining) > 1 and remaining[0].startswith("-"):
        option = remaining.pop(0)
        value = remaining.pop(0) if option in GIT_VALUE_OPTIONS.split() else ""
        if option == "-C":
            folders.append(value)
        elif option == "-c":
            settings.append(value)
        elif option not in _HARMLESS_GLOBAL_OPTIONS.split():
            others.append(option)
    subcommand, *arguments = remaining or [""]
    return GitCommand(subcommand, tuple(arguments), tuple(folders), tuple(settings), tuple(others))


def _option_names(argument: str, takes_value: list[str]) -> list[str]:
    if argument.startswith("--"):
        return [argument.partition("=")[0]]
    names = []
    for letter in argument[1:]:
        names.append(f"-{letter}")
        if names[-1] in takes_value:
            break
    return names


def _value_follows(argument: str, last_option: str, takes_value: list[str]) -> bool:
    if last_option not in takes_value:
        return False
    if argument.startswith("--"):
        return "=" not in argument
    letter = re.escape(last_option[1])
    return bool(re.fullmatch(f"-[^{letter}]*{letter}", argument))

"""One of the states that the shell may be in, at some point of a command."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Final, Literal

from pilothouse.core.safety.forecast.values import NOT_EMPTY, NUMBER, UNKNOWN

Jump = Literal["exit", "return", "break", "continue"]
Lines = tuple[str, ...]

UNKNOWN_LINES: Final[Lines] = (UNKNOWN,)
_MAX_STATES: Final = 16
_NUMERIC_VARIABLES: Final = {
    *"$!?#",
    *("RANDOM", "SRANDOM", "BASHPID", "PPID", "UID", "EUID", "SECONDS", "EPOCHSECONDS", "LINENO"),
}


@dataclass(frozen=True)
class ShellState:
    """The shell's folder, variables and options, and how its last command ended."""

    cwd: str
    variables: Mapping[str, tuple[str, ...]]
    """Each as an array, mostly of one value. `@` holds the positional parameters."""
    exported: frozenset[str] = frozenset()
    has_sourced: bool = False
    """It has read a script, so a variable that is missing here may be set after all."""
    folder_stack: tuple[str, ...] = ()
    sure_folders: frozenset[str] = frozenset()
    """Folders that the command has made, or has tested for."""
    options: frozenset[str] = frozenset()
    """The letters that `set` has switched on."""
    stdin: Lines = UNKNOWN_LINES
    printed: Lines | None = None
    """Its output so far, if a pipe or a substitution takes it."""
    succeeded: bool | None = True
    """None if the last command may have gone either way."""
    jump: Jump | None = None
    """While this is set, statements are passed over."""
    doubt: str = field(default="", compare=False)
    """The mishap that leads here, such as "`cd build` fails"."""

    def lookup(self, name: str) -> tuple[str, ...] | None:
        """Returns a variable's values, or None if it is not set."""
        if name in _NUMERIC_VARIABLES:
            return (NUMBER,)
        if name == "PWD":
            return (self.cwd,)
        if name in ("@", "*"):
            return self.variables.get("@", ())
        if name == "0":
            return self.variables.get("0") or ("bash",)
        if name.isdecimal():
            return self.variables.get("@", ())[int(name) - 1 : int(name)] or None
        if name in self.variables:
            return self.variables[name]
        return (UNKNOWN,) if self.has_sourced else None

    def value_of(self, name: str) -> str:
        return "".join((self.lookup(name) or ())[:1])

    def assign(self, name: str, *values: str) -> "ShellState":
        return replace(self, variables={**self.variables, name: values})

    def ending(self, *, succeeded: bool | None) -> "ShellState":
        return replace(self, succeeded=succeeded)

    def printing(self, lines: Lines) -> "ShellState":
        return self if self.printed is None else replace(self, printed=self.printed + lines)

    def in_child_shell(self) -> "ShellState":
        variables = {name: self.variables[name] for name in self.exported & set(self.variables)}
        return replace(self, variables=variables, options=frozenset(), folder_stack=())


def distinct(states: Iterable[ShellState]) -> list[ShellState]:
    """Drops repeats. If too many are left, it forgets what they disagree on, folders last."""
    unique: list[ShellState] = []
    for state in states:
        if state not in unique:
            unique.append(state)
    if len(unique) > _MAX_STATES:
        unique = _merged_by(unique, "cwd", "jump")
    if len(unique) > _MAX_STATES:
        unique = _merged_by([replace(state, cwd=NOT_EMPTY) for state in unique], "jump")
    return unique


def _merged_by(states: list[ShellState], *fields: str) -> list[ShellState]:
    merged: dict[tuple[object, ...], ShellState] = {}
    for state in states:
        key = tuple(getattr(state, name) for name in fields)
        merged[key] = _common(merged[key], state) if key in merged else state
    return list(merged.values())


def _common(first: ShellState, second: ShellState) -> ShellState:
    variables = dict(first.variables)
    for name in {*first.variables, *second.variables}:
        if first.variables.get(name) != second.variables.get(name):
            variables[name] = (UNKNOWN,)
    return replace(
        first,
        variables=variables,
        has_sourced=first.has_sourced or second.has_sourced,
        sure_folders=first.sure_folders & second.sure_folders,
        options=first.options & second.options,
        printed=first.printed if first.printed == second.printed else UNKNOWN_LINES,
        succeeded=first.succeeded if first.succeeded == second.succeeded else None,
    )

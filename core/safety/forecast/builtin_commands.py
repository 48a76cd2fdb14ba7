"""The shell's own commands, which change its state and no file."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Final

from pilothouse.core.safety.forecast import values
from pilothouse.core.safety.forecast.effects import Call, Target
from pilothouse.core.safety.forecast.state import Jump, ShellState
from pilothouse.core.safety.forecast.values import NOT_EMPTY, UNKNOWN

DECLARATIONS: Final = ("export", "declare", "typeset", "local", "readonly")
_LONG_OPTIONS: Final = {"errexit": "e", "nounset": "u", "allexport": "a"}
_JUMPS: Final[dict[str, Jump]] = {
    "exit": "exit",
    "return": "return",
    "break": "break",
    "continue": "continue",
}


@dataclass
class Disk:
    """What the command may have done to the disk so far, on any of its ways."""

    start: str
    """The folder in which it started."""
    targets: list[Target] = field(default_factory=list)
    ran_unknown_program: bool = False
    fresh_folders: set[str] = field(default_factory=set)
    """Those that `mktemp` has made."""

    def can_make_folder(self, path: str) -> bool:
        """Whether `mkdir` would leave a folder there. The sandbox may forbid it elsewhere."""
        nearest = path
        while nearest != "/" and not os.path.lexists(nearest):
            nearest = values.parent_of(nearest)
        is_open = any(values.is_within(path, place) for place in self._open_folders)
        return values.is_folder(nearest) and (nearest == path or is_open)

    @property
    def _open_folders(self) -> list[str]:
        return [os.path.realpath(place) for place in (self.start, "/tmp", *self.fresh_folders)]

    def may_have_removed(self, path: str) -> bool:
        removals = (target for target in self.targets if target.action in ("delete", "move"))
        return any(values.matches(target.path, path, or_below=True) for target in removals)

    def may_have_changed(self, path: str) -> bool:
        return self.ran_unknown_program or any(
            target.covers(path) or values.is_within(target.path, path) for target in self.targets
        )

    def surely_has_folder(self, path: str, state: ShellState) -> bool:
        if any(values.is_within(folder, path) for folder in state.sure_folders):
            return True
        if path in self.fresh_folders:
            return not self.may_have_removed(path)
        if not values.is_folder(path) or not os.access(path, os.X_OK):
            return False
        if self.may_have_removed(path):
            return False
        # No ordinary program removes a folder that the shell is in or came from, or these.
        lasting = (self.start, state.cwd, state.value_of("HOME"), "/tmp", *state.folder_stack)
        is_lasting = any(values.is_within(folder, path) for folder in lasting)
        return is_lasting or not self.ran_unknown_program


def _enter(name: str, call: Call, state: ShellState, disk: Disk) -> list[ShellState]:
    """Returns the state after `cd name` succeeds, and that after it fails if it can."""
    name = values.expanded(name, state.cwd)[0]
    folder = call.path(name).replace(UNKNOWN, NOT_EMPTY)
    entered = replace(state.assign("OLDPWD", state.cwd), cwd=folder, succeeded=True)
    if disk.surely_has_folder(folder, state):
        return [entered]
    doubt = state.doubt or f"`{call.program} {values.shown(name)}` fails"
    failed = replace(state, succeeded=False, doubt=doubt)
    if UNKNOWN in name:
        shortest = replace(state, doubt=f"the unknown part of {values.shown(name)} is empty")
        return [entered, failed, *_enter(name.replace(UNKNOWN, ""), call, shortest, disk)]
    if state.doubt and values.is_literal(folder) and not values.is_folder(folder):
        return [failed]  # It was not meant to be looked for from here.
    return [entered, failed]


def _cd(call: Call, state: ShellState, disk: Disk) -> list[ShellState]:
    name = next(iter(call.options().operands), state.value_of("HOME"))
    if name == "-":
        if not state.value_of("OLDPWD"):
            return [state.ending(succeeded=False)]
        name = state.value_of("OLDPWD")
    return _enter(name, call, state, disk)


def _pushd(call: Call, state: ShellState, disk: Disk) -> list[ShellState]:
    name = next(iter(call.options().operands), NOT_EMPTY)
    stack = (*state.folder_stack, state.cwd)
    return [
        replace(after, folder_stack=stack) if after.succeeded else after
        for after in _enter(name, call, state, disk)
    ]


def _popd(call: Call, state: ShellState, disk: Disk) -> list[ShellState]:
    if not state.folder_stack:
        return [state.ending(succeeded=False)]
    afters = _enter(state.folder_stack[-1], call, state, disk)
    return [replace(after, folder_stack=state.folder_stack[:-1]) for after in afters]


def _set(call: Call, state: ShellState, disk: Disk) -> list[ShellState]:
    options = set(state.options)
    switch = options.update
    for index, argument in enumerate(call.arguments):
        if argument == "--":
            state = state.assign("@", *call.arguments[index + 1 :])
            break
        if argument.startswith(("-", "+")):
            switch = options.update if argument.startswith("-") else options.difference_update
            switch(argument[1:])
        else:
            switch(_LONG_OPTIONS.get(argument, ""))
    return [replace(state, options=frozenset(options), succeeded=True)]


def _unset(call: Call, state: ShellState, disk: Disk) -> list[ShellState]:
    kept = {name: value for name, value in state.variables.items() if name not in call.arguments}
    return [replace(state, variables=kept, succeeded=True)]


def _read(call: Call, state: ShellState, disk: Disk) -> list[ShellState]:
    for name in variables_read(call):
        state = state.assign(name, UNKNOWN)
    return [state.ending(succeeded=None)]


def variables_read(call: Call) -> list[str]:
    options = call.options("-a -d -n -N -p -u" + (" -t" if call.program == "read" else ""))
    return options.operands + options.all("-a") or ["REPLY"]


def _shift(call: Call, state: ShellState, disk: Disk) -> list[ShellState]:
    count = "".join(call.arguments)
    parameters = state.variables.get("@", ())[int(count) if count.isdecimal() else 1 :]
    return [state.assign("@", *parameters).ending(succeeded=None)]


def _jump(call: Call, state: ShellState, disk: Disk) -> list[ShellState]:
    if call.program in ("exit", "return") and call.arguments:
        status = call.arguments[0]
        state = state.ending(succeeded=status == "0" if values.is_literal(status) else None)
    return [replace(state, jump=_JUMPS[call.program])]


def _test(call: Call, state: ShellState, disk: Disk) -> list[ShellState]:
    arguments = list(call.arguments)
    is_negated = arguments[:1] == ["!"]
    if is_negated:
        del arguments[0]
    if len(arguments) == 1 and not arguments[0].startswith("-"):
        arguments.insert(0, "-n")
    if len(arguments) != 2 or arguments[0] not in ("-n", "-z", "-d", "-e", "-f"):
        return [state.ending(succeeded=None)]
    operator, operand = arguments
    if operator in ("-n", "-z"):
        holds, fails = _is_not_empty(operand, state)
    else:
        holds, fails = _exists(operator, call.path(operand) if operand else "", state, disk)
    is_reversed = is_negated != (operator == "-z")
    return [each.ending(succeeded=not is_reversed) for each in holds] + [
        each.ending(succeeded=is_reversed) for each in fails
    ]


def _is_not_empty(operand: str, state: ShellState) -> tuple[list[ShellState], list[ShellState]]:
    """Returns the states in which the test holds, and those in which it does not."""
    if operand != UNKNOWN:
        return ([state], []) if operand else ([], [state])
    # Which variable was tested is clear only if just one is unknown.
    names = [name for name, value in state.variables.items() if value == (UNKNOWN,)]
    return [state.assign(names[0], NOT_EMPTY) if len(names) == 1 else state], [state]


def _exists(
    operator: str, path: str, state: ShellState, disk: Disk
) -> tuple[list[ShellState], list[ShellState]]:
    found = replace(state, sure_folders=state.sure_folders | {path}) if operator == "-d" else state
    if path and (not values.is_literal(path) or disk.may_have_changed(path)):
        return [found], [state]
    is_there = (operator != "-f" and values.is_folder(path)) or (
        operator != "-d" and values.is_file(path)
    )
    if not is_there and os.path.lexists(path) and operator == "-e":
        return [found], [state]
    return ([found], []) if is_there else ([], [state])


def _mktemp(call: Call, state: ShellState, disk: Disk) -> list[ShellState]:
    """Not one of the shell's own, but what matters about it is the name that it gives the shell."""
    options = call.options("-p --suffix")
    template = "".join(options.operands[:1])
    folder = options.last("-p --tmpdir")
    if not folder and (not template or options.has("-t --tmpdir")):
        folder = state.value_of("TMPDIR").replace(UNKNOWN, "") or "/tmp"
    name = re.sub("X{3,}", "", template) + f"made-by-mktemp-{len(disk.fresh_folders)}"
    path = call.inside(folder).path(name)
    if options.has("-d --directory"):
        disk.fresh_folders.add(path)
    return [state.printing((path,)).ending(succeeded=True)]


def _ending(*, succeeded: bool | None) -> Callable[[Call, ShellState, Disk], list[ShellState]]:
    return lambda call, state, disk: [state.ending(succeeded=succeeded)]


BUILTINS: Final[dict[str, Callable[[Call, ShellState, Disk], list[ShellState]]]] = {
    **dict.fromkeys(_JUMPS, _jump),
    **dict.fromkeys(("read", "mapfile", "readarray", "getopts"), _read),
    **dict.fromkeys((":", "true"), _ending(succeeded=True)),
    **dict.fromkeys(
        ("let", "wait", "jobs", "disown", "shopt", "umask", "ulimit", "hash", "alias", "exec"),
        _ending(succeeded=None),
    ),
    "false": _ending(succeeded=False),
    "cd": _cd,
    "pushd": _pushd,
    "popd": _popd,
    "set": _set,
    "unset": _unset,
    "shift": _shift,
    "test": _test,
    "mktemp": _mktemp,
}

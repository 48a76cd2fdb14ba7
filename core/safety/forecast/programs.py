"""Looks up what a call of a program does. One that is not known may write anything."""

import re
from dataclasses import replace
from typing import Final

from pilothouse.core.safety.forecast import values
from pilothouse.core.safety.forecast.copying import COPYING_TOOLS
from pilothouse.core.safety.forecast.effects import UNKNOWN_EFFECTS, Call, Effects
from pilothouse.core.safety.forecast.file_tools import FILE_TOOLS
from pilothouse.core.safety.forecast.git_commands import GIT_COMMANDS
from pilothouse.core.safety.forecast.inline_code import INTERPRETERS, interpreter_effects
from pilothouse.core.safety.forecast.listings import LISTINGS
from pilothouse.core.safety.forecast.project_tools import project_tool_effects
from pilothouse.core.safety.forecast.state import UNKNOWN_LINES, Lines
from pilothouse.core.safety.read_only import is_read_only
from pilothouse.core.safety.shell_syntax import ParsedCommand, Word
from pilothouse.core.safety.wrappers import SimpleCommand, normalise

_WRITERS: Final = FILE_TOOLS | COPYING_TOOLS | GIT_COMMANDS
# Not read-only, because they can signal a process or use the network. But they write no file.
_WRITES_NO_FILE: Final = (
    r"kill|pkill|pgrep|pidof|lsof|ss|netstat|nc|ping|dig|pg_isready|env|printenv|free|date|printf"
    r"|uuidgen|zcat|sync|clear"
)
# Words that only start the program after them.
_LAUNCHER: Final = (
    r"(python[\d.]* -m|coverage run -m|uvx|bunx|(pipx|pdm|hatch|rye) run|(pnpm|yarn) (exec|dlx)"
    r"|npm exec( --)?) (?=[a-z])|(pnpm|yarn) (?=(prettier|eslint|jest|vitest|tsc|biome|rimraf)\b)"
)
_FOLDER_OPTIONS: Final = {
    "git": ("-C", "--work-tree"),
    "env": ("-C", "--chdir"),
    "sudo": ("-D", "--chdir"),
    "uv": ("--directory",),
    "uv run": ("--directory",),
    "npm": ("--prefix",),
    "pnpm": ("-C", "--dir"),
    "yarn": ("--cwd",),
    "poetry": ("-C", "--directory"),
    "cargo": ("-C",),
    "go": ("-C",),
}


def as_simple_command(words: list[str]) -> SimpleCommand:
    """Returns the words in the form that `wrappers` and `read_only` take."""
    marked = [Word(word, values.has_any(word, values.UNKNOWN_MARKS)) for word in words]
    return normalise(ParsedCommand(marked))


def program_name(word: str) -> str:
    """Returns the name by which a program is known. A project's own script keeps its folder."""
    folder, _, name = word.rpartition("/")
    is_installed = not folder or re.search(r"(?<!^\.)/\.?s?bin$", folder)
    if not is_installed and name not in ("gradlew", "mvnw"):
        return word
    return re.sub(r"^(python)[\d.]+$|@.*", r"\1", name)


def without_launcher(words: list[str]) -> list[str]:
    """Turns `python -m pytest` into `pytest`."""
    start = " ".join([program_name(words[0]), *words[1:4]])
    launcher = re.match(_LAUNCHER, start)
    return without_launcher(words[len(launcher[0].split()) :]) if launcher else words


def change_folder(call: Call) -> Call:
    """Applies an option such as `git -C`, and takes it out of the arguments."""
    remaining = list(call.arguments)
    kept: list[str] = []
    while remaining:
        name, equals, value = remaining[0].partition("=")
        if name in _FOLDER_OPTIONS.get(call.program, ()) and (equals or remaining[1:]):
            call = call.inside(value if equals else remaining[1])
            del remaining[: 1 if equals else 2]
        elif call.program == "git" and not name.startswith("-") and kept[-1:] != ["-c"]:
            break  # A subcommand has a -C of its own.
        else:
            kept.append(remaining.pop(0))
    return replace(call, arguments=(*kept, *remaining))


def effects_of(call: Call) -> Effects:
    call = change_folder(call)
    command = as_simple_command([call.program, *call.arguments])
    if "/" in call.program:
        return UNKNOWN_EFFECTS
    call = replace(call, arguments=tuple(command.arguments))
    for candidate in (call, call.subcommand()):
        if writer := _WRITERS.get(candidate.program):
            return writer(candidate)
    if is_read_only(command) or re.fullmatch(_WRITES_NO_FILE, call.program):
        return Effects()
    if effects := project_tool_effects(call):
        return effects
    return interpreter_effects(call) if call.program in INTERPRETERS else UNKNOWN_EFFECTS


def output_of(call: Call) -> Lines:
    """Returns what the call prints, as far as that is known."""
    for candidate in (call, call.subcommand()):
        if listing := LISTINGS.get(candidate.program):
            return listing(candidate)
    return UNKNOWN_LINES

"""Finds what a command really runs: `uv run python -m pytest -q` runs `pytest -q`."""

import re
from collections.abc import Collection, Sequence
from typing import Final, NamedTuple

from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.wrappers import SHELLS

PACKAGE_MANAGERS: Final = frozenset({"npm", "pnpm", "yarn", "bun"})

_UV_OPTIONS: Final = """-p -w --python --with --with-editable --with-requirements --extra --group
    --only-group --no-group --project --directory --package --env-file --from --index"""
_PACKAGE_OPTIONS: Final = "--prefix -C --dir --cwd -w --workspace -F --filter -p --package"
# Programs that run the command in their last arguments, each with its options that take a value.
# `safety` has already looked through the shell's own, such as `env` and `timeout`.
_LAUNCHERS: Final = {
    "uv run": _UV_OPTIONS,
    "uvx": _UV_OPTIONS,
    "poetry run": "-C --directory -P --project",
    "pdm run": "-p --project --venv",
    "hatch run": "-e --env",
    "pipenv run": "",
    "pipx run": "--spec --python",
    "rye run": "",
    "pixi run": "-e --environment",
    "conda run": "-n --name -p --prefix --cwd",
    "micromamba run": "-n --name -p --prefix --cwd",
    "coverage run": "--source --rcfile --include --omit --data-file",
    "bundle exec": "",
    "npx": _PACKAGE_OPTIONS,
    "bunx": _PACKAGE_OPTIONS,
    "npm exec": _PACKAGE_OPTIONS,
    "pnpm exec": _PACKAGE_OPTIONS,
    "pnpm dlx": _PACKAGE_OPTIONS,
    "yarn exec": _PACKAGE_OPTIONS,
    "yarn dlx": _PACKAGE_OPTIONS,
    "corepack": "",
    "cross-env": "",
    "dotenv": "-e -f -v",
    "c8": "-r --reporter",
    "nyc": "-r --reporter",
    "xvfb-run": "-s --server-args -n",
}
# For these, `run test` means a script in the project's settings, not the shell's `test`.
_RUN_OWN_SCRIPTS: Final = {"hatch", "pdm", "rye", "pixi"}
_NODE_OPTIONS: Final = "-r --require --import --loader --env-file -C --conditions"
# Programs that run the file in their first operand, each with its options that take a value.
_INTERPRETERS: Final = {
    "python": "-W -X",
    "node": _NODE_OPTIONS,
    "tsx": _NODE_OPTIONS,
    "ts-node": _NODE_OPTIONS,
    "ruby": "-I -r",
    "perl": "-I",
    "php": "-d",
    "lua": "",
    "source": "",
    ".": "",
    **dict.fromkeys(SHELLS, "-o"),
}
_MAKE_OPTIONS: Final = "-C --directory -f --file --justfile -d --working-directory -I -o -W"
_FOLDER_OPTIONS: Final = ("-C", "--directory", "--prefix", "--dir", "--cwd", "--working-directory")
_MAX_LAUNCHERS: Final = 8


class Invocation(NamedTuple):
    """A program, a Python module or a script, with the arguments that it gets."""

    program: str
    """Without its folder."""
    arguments: tuple[str, ...] = ()
    script: str = ""
    """The path as it was written, if this is a file that is run by its path."""
    is_module: bool = False

    def operands(self, value_options: str = "") -> list[str]:
        """Returns the arguments that are neither options nor the values of `value_options`."""
        found = []
        rest = _skip_options(self.arguments, value_options)
        while rest:
            found.append(rest[0])
            rest = _skip_options(rest[1:], value_options)
        return found

    def values_of(self, options: Collection[str]) -> list[str]:
        """Returns what these options were given, as `--name value` or as `--name=value`."""
        values: list[str] = []
        for index, argument in enumerate(self.arguments):
            name, equals, value = argument.partition("=")
            if name in options:
                values += [value] if equals else self.arguments[index + 1 : index + 2]
        return values


class RecipeCall(NamedTuple):
    """A request to run what a file of the project defines: make's targets, or npm's scripts."""

    tool: str
    """`make`, `just` or `npm`, which stands for every package manager."""
    names: tuple[str, ...]
    """None at all means the first recipe."""
    folder: str = "."
    file: str = ""
    """The file of recipes, if the command names one."""


def invocations(command: str) -> list[Invocation]:
    """Returns all that a command may run. A wrapper such as `timeout` is listed too."""
    found = []
    for part in analyse(command).parts:
        if part.written:
            found.append(_through_launchers([word.text for word in part.written]))
    # `safety` looks through some launchers too, so what they run would be there twice.
    return list(dict.fromkeys(found))


def recipe_call(invocation: Invocation) -> RecipeCall | None:
    folder = next(iter(invocation.values_of(_FOLDER_OPTIONS)), ".")
    if invocation.program in ("make", "gmake", "just"):
        tool = invocation.program.removeprefix("g")
        # A number is the value of `-j`, which may also stand alone.
        names = [name for name in invocation.operands(_MAKE_OPTIONS) if not name.isdigit()]
        file = next(iter(invocation.values_of(("-f", "--file", "--justfile"))), "")
        return RecipeCall(tool, tuple(names), folder, file)
    if invocation.program in PACKAGE_MANAGERS:
        return RecipeCall("npm", _script_names(invocation), folder)
    if invocation.program in ("run-s", "run-p", "npm-run-all"):
        return RecipeCall("npm", tuple(invocation.operands()))
    return None


def _script_names(invocation: Invocation) -> tuple[str, ...]:
    value_options = _PACKAGE_OPTIONS
    if invocation.program == "pnpm":
        value_options = "-C --dir -F --filter"  # Its `-w` takes no value.
    match invocation.operands(value_options):
        case ["workspace", _, "run", name, *_] | ["workspace", _, name, *_]:
            return (name,)
        case ["run" | "run-script", name, *_] | ["workspaces", "run", name, *_]:
            return (name,)
        case ["t", *_]:
            return ("test",)
        case [name, *_]:
            return (name,)
    return ("install",)


def _through_launchers(words: Sequence[str]) -> Invocation:
    invocation = _invocation(words)
    for _ in range(_MAX_LAUNCHERS):
        launched = _launched_by(invocation)
        if launched is None:
            break
        invocation = launched
    return invocation


def _invocation(words: Sequence[str], is_script: bool = False) -> Invocation:
    folder, slash, program = words[0].rpartition("/")
    if re.fullmatch(r"(python|pypy)[\d.]*|py", program):
        return Invocation("python", tuple(words[1:]))
    if "node_modules" in folder.split("/"):
        return Invocation(re.sub(r"\.[cm]?js$", "", program), tuple(words[1:]))
    has_path = is_script or bool(slash) or program.endswith(".py")
    return Invocation(program, tuple(words[1:]), words[0] if has_path else "")


def _launched_by(invocation: Invocation) -> Invocation | None:
    program = invocation.program
    if program in _INTERPRETERS:
        return _interpreted_by(invocation)
    for launcher, value_options in _LAUNCHERS.items():
        name, _, subcommand = launcher.partition(" ")
        if name != program:
            continue
        rest = _skip_options(invocation.arguments, value_options)
        if subcommand:
            if not rest or rest[0] != subcommand:
                continue
            rest = _skip_options(rest[1:], value_options)
        if rest and program in _RUN_OWN_SCRIPTS and re.fullmatch(r"(\w+:)?test(:\w+)?", rest[0]):
            return Invocation(program, ("test", *rest[1:]))
        if rest:
            return _invocation(rest)
    return None


def _interpreted_by(invocation: Invocation) -> Invocation | None:
    """Returns the script or the module that an interpreter runs, if it runs one."""
    arguments = invocation.arguments
    rest = _skip_options(arguments, _INTERPRETERS[invocation.program])
    options = arguments[: len(arguments) - len(rest)]
    if invocation.program == "python":
        for index, option in enumerate(options):
            if re.fullmatch(r"-[BEIOSbsu]*m", option) and rest:
                return Invocation(rest[0], tuple(rest[1:]), is_module=True)
            if option.startswith("-m"):
                return Invocation(option[2:], arguments[index + 1 :], is_module=True)

    # With these it runs text, only checks the syntax, or is itself the test runner.
    no_script = r"-[a-z]*c|-n|--check|--version|--help|-"
    if invocation.program not in SHELLS:
        no_script += r"|-[epl]|--eval|--print|--test|--watch"
    if not rest or any(re.fullmatch(no_script, option) for option in options):
        return None
    return _invocation(rest, is_script=True)


def _skip_options(arguments: Sequence[str], value_options: str) -> Sequence[str]:
    """Returns the arguments from the first that is no option, no option's value and no `A=b`."""
    take_a_value = value_options.split()
    index = 0
    while index < len(arguments) and re.match(r"[-+]|\w+=", arguments[index]):
        index += 2 if arguments[index] in take_a_value else 1
    return arguments[index:]

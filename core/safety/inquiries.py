"""Commands that only ask a toolchain about itself or the project, such as `pip list`.

They are meant to change nothing, so they join a batch and get a read-only workspace. But most
toolchains let a project choose code for them to load, as `python -m pip` would a `pip.py`. So
where no sandbox holds them to reading, only those in `_LOAD_NO_PROJECT_CODE` count as harmless.
"""

import re
from typing import Final

from pilothouse.core.safety.wrappers import SimpleCommand

_TELL_THEIR_VERSION: Final = (
    "bash black bun bundle cargo cc clang cmake curl deno docker dotnet eslint g++ gcc gem gh "
    "gradle java javac make mvn mypy ninja node npm npx perl php pip pnpm poetry prettier pytest "
    "python ruby ruff rustc rustup sqlite3 swift tsc uv yarn"
)
_NAME: Final = r"[\w@.][\w@./:=<>-]*"
_PIP: Final = (
    rf"(list|freeze|check|show)( {_NAME}| -[efv]| --(format[= ]\w+|local|editable|files|user))*"
    r"|--version|-V"
)
# For each program: a pattern for its arguments, joined by spaces.
_INQUIRIES: Final = {
    "cargo": r"-V|version|metadata --no-deps( --format-version[= ]1)?|fmt( --all)?( --)? --check",
    "go": rf"version|env( -json)?( [A-Z\d_]+)*|(list|doc)( -(m|json|all|deps|short)| {_NAME})*",
    "gofmt": rf"-[ld]( -[lds]| {_NAME})*",
    "java": r"-version",
    "javac": r"-version",
    "mvn": r"-v|-version",
    "node": r"-v",
    "npm": rf"-v|run|(ls|list|explain|root|prefix|(config|pkg) get)"
    rf"( {_NAME}| -g| --(depth=\d+|json|all))*",
    "pip": _PIP,
    "pnpm": rf"-v|(ls|list|why)( {_NAME}| -r| --(depth[= ]\d+|json))*",
    "poetry": r"env (info|list)( --path| -p)?|show( --tree)?",
    "python": rf"-V|-m pip ({_PIP})|-m json\.tool( {_NAME})?",
    "ruby": r"-v",
    "ruff": r"version|rule \w+",
    "rustc": r"-vV|-V|--explain \w+",
    "rustup": r"show( active-toolchain)?|(toolchain|target|component) list( --installed)?",
    "tsc": r"-v",
    "uv": rf"pip ({_PIP})|python (list|find)",
    "yarn": r"-v",
}
_LOAD_NO_PROJECT_CODE: Final = (
    r"(bash|cc|clang|cmake|curl|g\+\+|gcc|gofmt|java|javac|make|node|perl|pip|ruby) .*"
    r"|python (-V|--version)"
)


def is_inquiry(command: SimpleCommand) -> bool:
    program = _unversioned(command.program)
    arguments = " ".join(command.arguments)
    if arguments in ("--version", "--help"):
        return program in _TELL_THEIR_VERSION.split()
    pattern = _INQUIRIES.get(program)
    return pattern is not None and bool(re.fullmatch(pattern, arguments))


def may_run_project_code(command: SimpleCommand) -> bool:
    """Whether it is an inquiry that a file of the project's could turn into something else."""
    line = " ".join([_unversioned(command.program), *command.arguments])
    return is_inquiry(command) and not re.fullmatch(_LOAD_NO_PROJECT_CODE, line)


def _unversioned(program: str) -> str:
    return re.sub(r"^(python|pip)[\d.]+$", r"\1", program)

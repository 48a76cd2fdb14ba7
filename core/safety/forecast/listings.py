"""What the programs print whose output becomes paths, through `$(…)`, `xargs` or `read`."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Final

from pilothouse.core.safety.forecast import values
from pilothouse.core.safety.forecast.effects import Call
from pilothouse.core.safety.forecast.state import UNKNOWN_LINES, Lines
from pilothouse.core.safety.forecast.values import ALL_BELOW, ANY_NAME, SOME_BELOW, SOME_UNIGNORED

_FIND_ACTIONS: Final = ("-exec", "-execdir", "-ok", "-okdir")
_FIND_NAME_TESTS: Final = ("-name", "-iname", "-path", "-ipath", "-wholename", "-regex")
_FIND_OTHER_TESTS: Final = r"-(iregex|[acm](time|min)|newer\w*|size|perm|user|group|links)"
_GREP_VALUE_OPTIONS: Final = """-e -f -m -A -B -C -g -t -T --regexp --file --include --exclude
    --exclude-dir --glob --type"""
_MAX_PATHS: Final = 500


@dataclass
class _FindClause:
    """One of the alternatives of a `find` expression, between two `-o`."""

    wanted: list[str] = field(default_factory=list)
    """Patterns for paths. `ALL_BELOW` and a slash start those that test only the name."""
    unwanted: list[str] = field(default_factory=list)
    prunes: bool = False


def find_commands(call: Call) -> tuple[list[str], list[list[str]]]:
    """Returns find's arguments without the commands that it runs, and those commands."""
    own = []
    commands = []
    arguments = iter(call.arguments)
    for argument in arguments:
        own.append(argument)
        if argument in _FIND_ACTIONS:
            commands.append(list(takewhile(lambda word: word not in (";", "+"), arguments)))
    return own, commands


def finds_no_content(arguments: list[str]) -> bool:
    """Whether `find` selects only empty files or links, with which nothing can be lost."""
    expression = " ".join(arguments)
    selects_them = re.search(r"(?<!! )(?<!-not )(-empty|-x?type l)\b", expression)
    return bool(selects_them) and "-o" not in arguments


def found_by_find(call: Call) -> Lines:
    """Returns patterns for the paths that `find` selects."""
    arguments = [word for word in find_commands(call)[0] if word not in ("-H", "-L", "-P", "-E")]
    starts = list(takewhile(lambda word: word[:1] not in ("-", "(", "!"), arguments))
    expression = arguments[len(starts) :]
    if finds_no_content(expression):
        return ()
    clauses = _find_clauses(expression)
    unwanted = [pattern for clause in clauses for pattern in clause.unwanted]
    unwanted += [pattern for clause in clauses if clause.prunes for pattern in clause.wanted]
    selecting = [clause for clause in clauses if not clause.prunes]
    if not selecting:
        # As in `-name build -prune -exec rm -r {} +`, what is pruned is also what is acted on.
        selecting = clauses
        unwanted = clauses[0].unwanted
    wanted = [clause.wanted[0] if clause.wanted else ALL_BELOW for clause in selecting]
    is_shallow = "-maxdepth 1" in " ".join(expression)
    is_partial = any(re.fullmatch(_FIND_OTHER_TESTS, word) for word in expression)

    found: list[str] = []
    for start in starts or ["."]:
        for pattern in wanted:
            path = f"{start.rstrip('/')}/{pattern}" if pattern[0] == ALL_BELOW else pattern
            if is_shallow:
                path = path.replace(f"{ALL_BELOW}/", "").replace(ALL_BELOW, ANY_NAME)
            elif is_partial and pattern == ALL_BELOW:
                path = path.replace(ALL_BELOW, SOME_BELOW)
            found += _without(call, path, unwanted)
    return tuple(found)


def _find_clauses(expression: list[str]) -> list[_FindClause]:
    clauses = [_FindClause()]
    for index, word in enumerate(expression):
        if word in ("-o", "-or"):
            clauses.append(_FindClause())
        elif word == "-prune":
            # After a bracket, it applies to all the alternatives in it.
            for clause in clauses if expression[index - 1] == ")" else clauses[-1:]:
                clause.prunes = True
        elif word in _FIND_NAME_TESTS and index + 1 < len(expression):
            pattern = _find_pattern(word, values.shown(expression[index + 1]))
            is_negated = index > 0 and expression[index - 1] in ("!", "-not")
            patterns = clauses[-1].unwanted if is_negated else clauses[-1].wanted
            patterns.append(pattern)
    return clauses


def _find_pattern(test: str, text: str) -> str:
    if test == "-regex":
        suffix = re.fullmatch(r"\.\*\\(\.\w+)\$?", text)
        return f"{ALL_BELOW}/{ANY_NAME}{suffix[1]}" if suffix else f"./{SOME_BELOW}"
    if test.endswith("path") or test == "-wholename":
        return values.with_wildcards(text, star=ALL_BELOW)
    pattern = values.with_wildcards(text, star=ANY_NAME)
    if test == "-iname" and "[" not in text:
        pattern = re.sub("[a-zA-Z]", lambda c: f"{values.BRACKET}{c[0]}{c[0].swapcase()}]", pattern)
    return f"{ALL_BELOW}/{pattern}"


def _without(call: Call, pattern: str, unwanted: list[str]) -> list[str]:
    """A pattern cannot leave paths out, so with any to leave out the disk is searched."""
    if not unwanted:
        return [pattern]
    excluded = [call.path(each) for each in unwanted]
    with suppress(values.TooMuch):
        paths = values.existing(call.path(pattern), skipping=excluded)
        if len(paths) <= _MAX_PATHS:
            return paths
    return [pattern.replace(ALL_BELOW, SOME_BELOW)]


def _some_of(call: Call, names: list[str], mark: str, globs: list[str]) -> Lines:
    """Returns patterns for some of the files in `names`, or of those that match a glob."""
    endings = [f"/{values.with_wildcards(values.shown(glob), ANY_NAME)}" for glob in globs] or [""]
    lines = []
    for name in names or ["."]:
        if call.is_folder(name):
            lines += [f"{name}/{mark}{ending}" for ending in endings]
        else:
            lines.append(name)
    return tuple(lines)


def _grep(call: Call) -> Lines:
    options = call.options(_GREP_VALUE_OPTIONS)
    names = (
        options.operands if options.has("-e -f --regexp --file --files") else options.operands[1:]
    )
    if not options.has("-l -L --files-with-matches --files-without-match --files"):
        return UNKNOWN_LINES if names or options.has("-o -c -r -R -n") else _some_lines(call)
    sees_ignored = call.program.endswith("grep") or options.has("-u --no-ignore")
    mark = SOME_BELOW if sees_ignored and call.program != "git grep" else SOME_UNIGNORED
    globs = options.all("--include")
    if not options.has("--exclude-dir"):
        return _some_of(call, names, mark, globs)
    lines: list[str] = []
    for name in names or ["."]:
        excluded = [f"{call.path(name)}/{each}" for each in options.all("--exclude-dir")]
        children = values.existing(f"{call.path(name)}/{ANY_NAME}", excluded)
        folders = [
            each for each in children if values.is_folder(each) and not Path(each).is_symlink()
        ]
        lines += _some_of(call, folders, mark, globs) if folders else ()
        lines += _some_of(call, [name], SOME_UNIGNORED, globs)
    return tuple(lines)


def _some_lines(call: Call) -> Lines:
    """Returns the input of a filter, which may drop any of it."""
    return tuple(line.replace(ALL_BELOW, SOME_BELOW) for line in call.stdin)


def _filter(call: Call) -> Lines:
    options = call.options("-n -k -t")
    return UNKNOWN_LINES if options.operands or options.has("-c") else _some_lines(call)


def _fd(call: Call) -> Lines:
    options = call.options("-e -t -d -E --extension --type --exclude")
    mark = SOME_BELOW if options.has("-I -u --no-ignore") else SOME_UNIGNORED
    globs = [f"*.{extension}" for extension in options.all("-e --extension")]
    return _some_of(call, options.operands[1:], mark, globs)


def _git_files(call: Call) -> Lines:
    options = call.options()
    if call.program == "git diff" and not options.has("--name-only"):
        return UNKNOWN_LINES
    lists_ignored = options.has("-o --others") and not options.has("--exclude-standard")
    return (f"./{SOME_BELOW if lists_ignored or options.has('-i --ignored') else SOME_UNIGNORED}",)


def _git_rev_parse(call: Call) -> Lines:
    if call.arguments == ("--show-toplevel",):
        for folder in (Path(call.cwd), *Path(call.cwd).parents):
            if folder.is_absolute() and os.path.lexists(folder / ".git"):
                return (str(folder),)
    is_a_hash = call.arguments in (("HEAD",), ("--short", "HEAD"))
    return (values.NUMBER,) if is_a_hash else UNKNOWN_LINES


def _ls(call: Call) -> Lines:
    options = call.options()
    if options.has("-l -R"):
        return UNKNOWN_LINES
    lines: list[str] = []
    for name in options.operands or ["."]:
        if call.is_folder(name) and not options.has("-d"):
            pattern = ANY_NAME if options.has("-a -A") else values.STAR
            lines += values.expanded(pattern, call.path(name))
        else:
            lines.append(name)
    return tuple(lines)


def _cat(call: Call) -> Lines:
    names = call.options().operands
    return tuple(line for name in names for line in call.read_lines(name)) if names else call.stdin


def _echo(call: Call) -> Lines:
    words = [word for word in call.arguments if word not in ("-n", "-e")]
    return tuple(" ".join(words).split("\n"))


def _printf(call: Call) -> Lines:
    is_a_list = call.arguments[:1] in (("%s\\n",), ("%s\\0",), ("%s",))
    return call.arguments[1:] if is_a_list else UNKNOWN_LINES


def _basename(call: Call) -> Lines:
    if not call.arguments or call.arguments[0].startswith("-"):
        return UNKNOWN_LINES
    return (values.name_of(call.arguments[0]).removesuffix("".join(call.arguments[1:2])),)


def _dirname(call: Call) -> Lines:
    names = call.options().operands
    if any(values.has_any(values.name_of(name), values.UNKNOWN_MARKS) for name in names):
        return (values.NOT_EMPTY,)
    return tuple(map(values.parent_of, names))


def _realpath(call: Call) -> Lines:
    options = call.options()
    if call.program == "readlink" and not options.has("-f -e -m"):
        return UNKNOWN_LINES
    paths = map(call.path, options.operands)
    return tuple(os.path.realpath(path) if path.startswith("/") else path for path in paths)


LISTINGS: Final[dict[str, Callable[[Call], Lines]]] = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "rg", "git grep"), _grep),
    **dict.fromkeys(("sort", "uniq", "head", "tail", "tac", "shuf"), _filter),
    **dict.fromkeys(("date", "seq", "nproc", "wc", "uuidgen"), lambda _: (values.NUMBER,)),
    **dict.fromkeys(("mkdir", "touch", "rm", "sleep"), lambda _: ()),
    "find": found_by_find,
    "fd": _fd,
    "git ls-files": _git_files,
    "git diff": _git_files,
    "git rev-parse": _git_rev_parse,
    "ls": _ls,
    "cat": _cat,
    "tee": lambda call: call.stdin,
    "echo": _echo,
    "printf": _printf,
    "pwd": lambda call: (call.cwd,),
    "basename": _basename,
    "dirname": _dirname,
    "realpath": _realpath,
    "readlink": _realpath,
}

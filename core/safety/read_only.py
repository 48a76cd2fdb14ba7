"""Which commands are known to change nothing. Any doubt means no."""

import re
from collections.abc import Callable
from typing import Final

from pilothouse.core.safety.wrappers import SimpleCommand

# No argument makes these write or run anything.
_ALWAYS_READ_ONLY: Final = set(
    """: basename cat cd cksum cmp column comm cut df diff dirname du echo egrep expand expr false
    fgrep fold grep head hexdump id jq ls md5sum nl nproc od paste ps pwd readlink realpath rev
    seq sha1sum sha256sum sha512sum shasum sleep stat strings tac tail tr true type uname uptime wc
    which whoami yes""".split()  # noqa: SIM905 (As a list, it would take a line for each.)
)
# These write or run something only with an argument that matches. Long options can be abbreviated.
_UNSAFE_ARGUMENTS: Final = {
    "base64": r"-\w*o.*|--o.*",
    "date": r"-(?!I)\w*s.*|--s.*|\d.*",
    "fd": r"-\w*[xXl].*|--exec.*",
    "file": r"-\w*[CzZ].*|--(c|u).*",
    "find": r"-(delete|exec|execdir|ok|okdir|fprint|fprint0|fprintf|fls)",
    "rg": r"--(pre|hostname-bin|search-zip).*|-\w*z.*",
    "sort": r"-\w*[oT].*|--(o|co|te).*",
    "test": r"-[vR]",
    "tree": r"-\w*[oR].*",
}

_GIT_READ_ONLY_SUBCOMMANDS: Final = set(
    """--version blame cat-file check-ignore count-objects describe diff diff-tree for-each-ref grep
    log ls-files ls-tree merge-base name-rev rev-list rev-parse shortlog show show-ref
    status""".split()  # noqa: SIM905 (As above.)
)
# With any subcommand, these write a file or run a pager, a filter or another program.
_GIT_UNSAFE_ARGUMENTS: Final = r"--(ou|op|ext|textc|filters|exec|help).*|-\w*O.*"
_GIT_LIST_OPTION: Final = (
    r"(-[arvl]+|--(all|remotes|verbose|show-current|no-color|(sort|format)=\S*)) ?"
)
# Subcommands that read only when their arguments, joined by spaces, match.
_GIT_READ_ONLY_FORMS: Final = {
    "branch": rf"({_GIT_LIST_OPTION})*(--(list|contains|merged|no-merged)( [^-\s]\S*)?)?",
    "tag": r"((-l|--list)( [^-\s]\S*)*)?",
    "remote": r"(-v|--verbose|get-url \S+)?",
    "stash": r"(list|show)( .*)?",
    "worktree": r"list( .*)?",
    "reflog": r"(show( .*)?|-\d+|-n \d+)?",
    "config": r"(--(local|global) )?(--get(-all|-regexp)? [^-\s]\S*|-l|--list|\w+\.[\w.-]+)",
}

_SED_ADDRESS: Final = r"(\d+|\$|/[^/\\\n\[]*/)"
# Print, delete, quit, number, or substitute without the flags that write and execute.
_SED_ACTION: Final = r"([pdq=]|s/[^/\\\n\[]*/[^/\\\n]*/[gip]*)"
_SED_COMMAND: Final = rf"({_SED_ADDRESS}(,{_SED_ADDRESS})?)?{_SED_ACTION}"
_SED_SCRIPT: Final = rf"{_SED_COMMAND}(; ?{_SED_COMMAND})*;?"


def is_read_only(command: SimpleCommand) -> bool:
    """Whether the command itself changes nothing. Those that it wraps are judged apart."""
    if command.writes or not command.plain:
        return False
    if command.only_wraps or not command.words or command.program in _ALWAYS_READ_ONLY:
        return True
    if command.program == "printf":
        return _printf_is_read_only(command)
    # From here on the answer depends on the arguments, so all must be known.
    if any(word.varies for word in command.words):
        return False
    if unsafe := _UNSAFE_ARGUMENTS.get(command.program):
        return not _any_matches(unsafe, command.arguments)
    if check := _ARGUMENT_CHECKS.get(command.program):
        return check(command.arguments)
    return False


def _any_matches(pattern: str, arguments: list[str]) -> bool:
    return any(re.fullmatch(pattern, argument, re.DOTALL) for argument in arguments)


def _options_and_script(arguments: list[str]) -> tuple[list[str], str]:
    """Returns the options of sed or awk, and its script, which is the first other argument."""
    options = [argument for argument in arguments if argument.startswith("-")]
    script = next((argument for argument in arguments if not argument.startswith("-")), "")
    return options, script


def _printf_is_read_only(command: SimpleCommand) -> bool:
    if not command.arguments:
        return False
    template = command.words[1]
    # `-v` and `%n` set variables.
    if template.varies or template.text.startswith("-"):
        return False
    return not re.search(r"%[^a-zA-Z%]*[hlLjzt]*n", template.text)


def _git_is_read_only(arguments: list[str]) -> bool:
    if not arguments:
        return False
    subcommand, *rest = arguments
    if _any_matches(_GIT_UNSAFE_ARGUMENTS, rest):
        return False
    if form := _GIT_READ_ONLY_FORMS.get(subcommand):
        return bool(re.fullmatch(form, " ".join(rest)))
    return subcommand in _GIT_READ_ONLY_SUBCOMMANDS


def _sed_is_read_only(arguments: list[str]) -> bool:
    options, script = _options_and_script(arguments)
    if not all(re.fullmatch(r"-[nEr]+", option) for option in options):
        return False
    return bool(re.fullmatch(_SED_SCRIPT, script))


def _awk_is_read_only(arguments: list[str]) -> bool:
    options, script = _options_and_script(arguments)
    if not all(re.fullmatch(r"-F.+", option) for option in options):
        return False
    # For gawk, a file under /inet is a network connection.
    if any("/inet" in argument for argument in arguments):
        return False
    return not re.search(r"system|getline|ARGV|[>|@\\]", script)


def _uniq_is_read_only(arguments: list[str]) -> bool:
    # A second operand is where it writes, and a wildcard may become two.
    return bool(re.fullmatch(r"(-[cdui]+ ?)*[^\s*?\[]*", " ".join(arguments)))


_ARGUMENT_CHECKS: Final[dict[str, Callable[[list[str]], bool]]] = {
    "git": _git_is_read_only,
    "sed": _sed_is_read_only,
    "awk": _awk_is_read_only,
    "uniq": _uniq_is_read_only,
    "command": lambda arguments: arguments[:1] in (["-v"], ["-V"]),
    "hostname": lambda arguments: not arguments,
}

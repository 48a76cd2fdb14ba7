"""Which commands are known to change nothing. Any doubt means no."""

import re
from collections.abc import Callable
from typing import Final

from pilothouse.core.safety.git.command_line import parse_git
from pilothouse.core.safety.git.kinds import kind_of
from pilothouse.core.safety.inquiries import is_inquiry
from pilothouse.core.safety.wrappers import SimpleCommand

# No argument makes these write or run anything.
_ALWAYS_READ_ONLY: Final = set(
    """: basename cat cd cksum cmp column comm cut df diff dirname du echo egrep expand expr false
    fgrep fold grep head hexdump id jq ls md5sum nl nproc od paste ps pwd readlink realpath rev
    seq sha1sum sha256sum sha512sum shasum sleep stat strings tac tail tr true type uname uptime wc
    which whoami yes arch free getconf lscpu pgrep printenv whereis zcat zipinfo
    """.split()  # noqa: SIM905 (As a list, it would take a line for each.)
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

_SED_ADDRESS: Final = r"(\d+|\$|/([^/\\\n\[]|\\[^\n]|\[[^/\\\n\[\]]+\])*/)"
# Substitute, with one of the usual delimiters and without the flags that write and execute.
_SED_SUBSTITUTION: Final = "|".join(
    rf"s[{d}]([^{d}\\\n\[]|\\[^\n]|\[[^{d}\\\n\[\]]+\])*[{d}]([^{d}\\\n]|\\[^\n])*[{d}][gip\d]*"
    for d in "/|#"
)
# Or print, delete, quit, number, or go to the next line.
_SED_ACTION: Final = rf"([pdq=nN]|{_SED_SUBSTITUTION})"
_SED_RANGE: Final = rf"({_SED_ADDRESS}(,({_SED_ADDRESS}|\+\d+))?!? ?)?"
_SED_COMMAND: Final = rf"({_SED_RANGE}\{{ ?)?{_SED_RANGE}{_SED_ACTION}(;? ?\}})?"
_SED_SCRIPT: Final = rf"{_SED_COMMAND}(; ?{_SED_COMMAND})*;?"


def is_read_only(command: SimpleCommand) -> bool:
    """Whether the command itself changes nothing. Those that it wraps are judged apart."""
    if command.writes or not command.plain:
        return False
    if command.only_wraps or not command.words or command.program in _ALWAYS_READ_ONLY:
        return True
    if command.program == "printf":
        return _printf_is_read_only(command)
    if command.program == "git":
        return _git_is_read_only(command)
    # From here on the answer depends on the arguments, so all must be known.
    if any(word.varies for word in command.words):
        return False
    if unsafe := _UNSAFE_ARGUMENTS.get(command.program):
        return not _any_matches(unsafe, command.arguments)
    if check := _ARGUMENT_CHECKS.get(command.program):
        return check(command.arguments)
    return is_inquiry(command)


def _git_is_read_only(command: SimpleCommand) -> bool:
    if any(word.varies for word in command.words):
        return False
    return kind_of(parse_git(command.arguments)) == "read"


def _any_matches(pattern: str, arguments: list[str]) -> bool:
    return any(re.fullmatch(pattern, argument, re.DOTALL) for argument in arguments)


def _printf_is_read_only(command: SimpleCommand) -> bool:
    if not command.arguments:
        return False
    template = command.words[1]
    # `-v` and `%n` set variables.
    if template.varies or template.text.startswith("-"):
        return False
    return not re.search(r"%[^a-zA-Z%]*[hlLjzt]*n", template.text)


def _sed_is_read_only(arguments: list[str]) -> bool:
    scripts = []
    operands = []
    remaining = iter(arguments)
    for argument in remaining:
        if re.fullmatch(r"-[nEr]*e|--expression", argument):
            scripts.append(next(remaining, ""))
        elif not argument.startswith("-"):
            operands.append(argument)
        elif not re.fullmatch(r"-[nEr]+|--quiet", argument):
            return False
    if scripts and arguments[0] in operands:
        return False  # BSD's sed would take that operand for the script.
    return all(re.fullmatch(_SED_SCRIPT, script) for script in scripts or operands[:1] or [""])


def _awk_is_read_only(arguments: list[str]) -> bool:
    remaining = list(arguments)
    while remaining and re.match(r"-[Fv]", remaining[0]):
        del remaining[: 2 if remaining[0] in ("-F", "-v") else 1]
    # For gawk, a file under /inet is a network connection.
    if not remaining or any(re.search(r"^-.|/inet", argument) for argument in remaining):
        return False
    script = remaining[0]
    if re.search(r"system|getline|ARGV|SYMTAB|@|\\\n", script):
        return False
    # Without a regular expression or a comment, each quote mark belongs to a string.
    if not re.search(r"[/#]", script):
        script = re.sub(r'"([^"\\]|\\.)*"', '""', script)
    # `>` redirects only after a print. `|` needs a print or a getline too, and `||` means "or".
    after_print = script.partition("print")[2]
    return not re.search(r"[>|]", after_print.replace("||", "").replace(">=", ""))


def _uniq_is_read_only(arguments: list[str]) -> bool:
    # A second operand is where it writes, and a wildcard may become two.
    return bool(re.fullmatch(r"(-[cdui]+ ?)*[^\s*?\[]*", " ".join(arguments)))


_ARGUMENT_CHECKS: Final[dict[str, Callable[[list[str]], bool]]] = {
    "sed": _sed_is_read_only,
    "awk": _awk_is_read_only,
    "uniq": _uniq_is_read_only,
    "command": lambda arguments: arguments[:1] in (["-v"], ["-V"]),
    "env": lambda arguments: not arguments,
    "tar": lambda arguments: bool(
        re.fullmatch(r"-?[vz]*t[vz]*f [^-\s:][^\s:]*", " ".join(arguments))
    ),
    "xxd": lambda arguments: bool(
        re.fullmatch(r"(-[lcs] \d+ )*([^-\s*?\[][^\s*?\[]*)?", " ".join(arguments))
    ),
    "unzip": lambda arguments: (
        len(arguments) == 2 and arguments[0] == "-l" and arguments[1][:1] != "-"
    ),
    "ss": lambda arguments: all(re.fullmatch(r"-[46alnptu]+", each) for each in arguments),
    "hostname": lambda arguments: not arguments,
}

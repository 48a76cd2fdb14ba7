"""Which commands are known to change nothing. Any doubt means no."""

import re
from collections.abc import Callable
from typing import Final

from pilothouse.core.safety.wrappers import SimpleCommand

# No argument makes these write or run anything.
_ALWAYS: Final = set(
    """: basename cat cd cksum cmp column comm cut df diff dirname du echo egrep expand expr false
    fgrep fold grep head hexdump id jq ls md5sum nl nproc od paste ps pwd readlink realpath rev
    seq sha1sum sha256sum sha512sum shasum sleep stat strings tac tail tr true type uname uptime wc
    which whoami yes""".split()  # noqa: SIM905
)
# These do so only with an argument that matches. Long options can be abbreviated.
_UNLESS: Final = {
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
_GIT_READS: Final = set(
    """--version blame cat-file check-ignore count-objects describe diff diff-tree for-each-ref grep
    log ls-files ls-tree merge-base name-rev rev-list rev-parse shortlog show show-ref
    status""".split()  # noqa: SIM905
)
_GIT_NEVER: Final = r"--(ou|op|ext|textc|filters|exec|help).*|-\w*O.*"
_LISTING: Final = r"(-[arvl]+|--(all|remotes|verbose|show-current|no-color|(sort|format)=\S*)) ?"
# Subcommands that read only when their arguments, joined by spaces, match.
_GIT_FORMS: Final = {
    "branch": rf"({_LISTING})*(--(list|contains|merged|no-merged)( [^-\s]\S*)?)?",
    "tag": r"((-l|--list)( [^-\s]\S*)*)?",
    "remote": r"(-v|--verbose|get-url \S+)?",
    "stash": r"(list|show)( .*)?",
    "worktree": r"list( .*)?",
    "reflog": r"(show( .*)?|-\d+|-n \d+)?",
    "config": r"(--(local|global) )?(--get(-all|-regexp)? [^-\s]\S*|-l|--list|\w+\.[\w.-]+)",
}
_SED_PLACE: Final = r"(\d+|\$|/[^/\\\n\[]*/)"
_SED_STEP: Final = rf"({_SED_PLACE}(,{_SED_PLACE})?)?([pdq=]|s/[^/\\\n\[]*/[^/\\\n]*/[gip]*)"


def reads_only(simple: SimpleCommand) -> bool:
    if simple.writes or not simple.plain:
        return False
    if simple.wraps or not simple.words or simple.program in _ALWAYS:
        return True
    if simple.program == "printf":
        return len(simple.words) > 1 and not simple.words[1].varies and _printf(simple.arguments)
    if any(word.varies for word in simple.words):
        return False
    if forbidden := _UNLESS.get(simple.program):
        return not any(re.fullmatch(forbidden, word, re.DOTALL) for word in simple.arguments)
    return _JUDGES.get(simple.program, lambda _: False)(simple.arguments)


def _printf(arguments: list[str]) -> bool:
    """`-v` and `%n` set variables."""
    return not arguments[0].startswith("-") and not re.search(
        r"%[^a-zA-Z%]*[hlLjzt]*n", arguments[0]
    )


def _git(arguments: list[str]) -> bool:
    verb, *rest = arguments or [""]
    if any(re.fullmatch(_GIT_NEVER, word, re.DOTALL) for word in rest):
        return False
    form = _GIT_FORMS.get(verb)
    return bool(re.fullmatch(form, " ".join(rest))) if form else verb in _GIT_READS


def _sed(arguments: list[str]) -> bool:
    options = [word for word in arguments if word.startswith("-")]
    script = next((word for word in arguments if not word.startswith("-")), "")
    plain = all(re.fullmatch(r"-[nEr]+", option) for option in options)
    return plain and bool(re.fullmatch(rf"{_SED_STEP}(; ?{_SED_STEP})*;?", script))


def _awk(arguments: list[str]) -> bool:
    options = [word for word in arguments if word.startswith("-")]
    program = next((word for word in arguments if not word.startswith("-")), "")
    plain = all(re.fullmatch(r"-F.+", option) for option in options)
    files = not any("/inet" in word for word in arguments)
    return plain and files and not re.search(r"system|getline|ARGV|[>|@\\]", program)


_JUDGES: Final[dict[str, Callable[[list[str]], bool]]] = {
    "git": _git,
    "sed": _sed,
    "awk": _awk,
    # A second operand is where it writes, and a wildcard may become two.
    "uniq": lambda words: bool(re.fullmatch(r"(-[cdui]+ ?)*[^\s*?\[]*", " ".join(words))),
    "command": lambda words: words[:1] in (["-v"], ["-V"]),
    "hostname": lambda words: not words,
}

"""Finds the commands that other commands run, so that a wrapper hides nothing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Final

from pilothouse.core.safety.shell_syntax import Part, Script, Word, parse_script

_DEEPEST: Final = 8
_SHELLS: Final = {"sh", "bash", "dash", "zsh", "ksh"}
_SYSTEM_FOLDERS: Final = ("", "/bin", "/usr/bin")


@dataclass(frozen=True)
class Wrapper:
    valued: str = ""
    """Its options that take a value."""
    operands: int = 0
    """How many words stand between its options and the command."""
    harmless: str | None = None
    """If it does nothing but run the command: a pattern for the options that keep it so."""


_WRAPPERS: Final = {
    "command": Wrapper(harmless="-p"),
    "builtin": Wrapper(harmless=""),
    "env": Wrapper("-u --unset -C --chdir -a", harmless=r"(LANG|LC_\w+|TZ|NO_COLOR|CI)=.*"),
    "time": Wrapper("-f -o --format --output", harmless="-p"),
    "timeout": Wrapper("-s -k --signal --kill-after", 1, harmless=".*"),
    "nice": Wrapper("-n --adjustment", harmless=".*"),
    "stdbuf": Wrapper("-i -o -e", harmless=".*"),
    "xargs": Wrapper("-a -d -E -I -L -n -P -s", harmless=r"-[0rt]+|-[dInLP].*|[^-].*"),
    "exec": Wrapper("-a"),
    "nohup": Wrapper(),
    "setsid": Wrapper(),
    "ionice": Wrapper("-c -n"),
    "chronic": Wrapper(),
    "caffeinate": Wrapper("-t -w"),
    "busybox": Wrapper(),
    "coproc": Wrapper(),
    "flock": Wrapper("-w -E --timeout", 1),
    "taskset": Wrapper(operands=1),
    "chroot": Wrapper(operands=1),
    "strace": Wrapper("-e -o -p -s"),
    "sudo": Wrapper("-u -g -h -p -C -D -R -T -U --user --group"),
    "doas": Wrapper("-u -C"),
    "npx": Wrapper("-p --package"),
    "uv run": Wrapper("-p --python --with --extra --group --project --directory"),
    "poetry run": Wrapper(),
    "pipenv run": Wrapper(),
    "bundle exec": Wrapper(),
}
_GLOBAL_VALUED: Final = {
    "git": "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
    "docker": "-H --host -c --context --config -l --log-level",
    "kubectl": "-n --namespace --context --kubeconfig --cluster --user",
    "npm": "--prefix -w --workspace",
    "terraform": "",
    "cargo": "-C --config -Z --color",
}
_HARMLESS_GIT: Final = ("-C", "--no-pager", "-P", "--no-optional-locks")


@dataclass(frozen=True)
class SimpleCommand:
    """One program with its arguments."""

    words: tuple[Word, ...]
    """The first is the program without its folder, and global options are left out."""
    written: tuple[Word, ...]
    reads: tuple[Word, ...] = ()
    writes: tuple[Word, ...] = ()
    plain: bool = True
    """It is the usual program of that name, with no option or wrapper that changes what runs."""
    wraps: bool = False
    """All that it does is run other commands, which are listed too."""

    @property
    def program(self) -> str:
        return self.words[0].text if self.words else ""

    @property
    def arguments(self) -> list[str]:
        return [word.text for word in self.words[1:]]


def simple_commands(script: Script, depth: int = 0) -> Iterator[SimpleCommand]:
    """Marks `script` as not understood if a script within it is not."""
    for part in script.parts:
        yield from _unwrapped(part, script, depth)


def _unwrapped(part: Part, script: Script, depth: int) -> Iterator[SimpleCommand]:
    simple = _normalised(part)
    if depth > _DEEPEST or (part.words and part.words[0].varies):
        script.understood = script.parsed = False
        yield simple
    elif (source := _source_in(simple, part, script)) is not None:
        yield replace(simple, wraps=_only_runs_its_text(simple))
        inner = parse_script(source.text)
        yield from simple_commands(inner, depth + 1)
        script.understood &= inner.understood and not source.varies
        script.parsed &= inner.parsed and not source.varies
    else:
        commands, harmless = _commands_in(simple)
        yield replace(simple, wraps=harmless)
        for words in commands:
            yield from _unwrapped(Part(words, given=part.given), script, depth + 1)


def _normalised(part: Part) -> SimpleCommand:
    words, plain = list(part.words), True
    if words:
        folder, _, name = words[0].text.rpartition("/")
        words[0], plain = replace(words[0], text=name), folder in _SYSTEM_FOLDERS
        valued = _GLOBAL_VALUED.get(name)
        while valued is not None and len(words) > 2 and words[1].text.startswith(("-", "+")):
            option = words.pop(1)
            plain &= name == "git" and option.text in _HARMLESS_GIT
            if option.text in valued.split():
                plain &= not words.pop(1).varies
    return SimpleCommand(
        tuple(words), tuple(part.words), tuple(part.reads), tuple(part.writes), plain
    )


def _source_in(simple: SimpleCommand, part: Part, script: Script) -> Word | None:
    """The text that this command hands to a shell."""
    words = list(simple.words[1:])
    if simple.program in ("eval", "watch", "trap"):
        while words and re.fullmatch(r"-.*|[\d.]+", words[0].text):
            del words[0]
        words = words[:1] if simple.program == "trap" else words
        return Word(" ".join(word.text for word in words), any(word.varies for word in words))
    if simple.program in (*_SHELLS, "su", "flock", "script", "env"):
        flag = r"-S|--split-string" if simple.program == "env" else r"-\w*c\w*|--command"
        for index, word in enumerate(words):
            if re.fullmatch(flag, word.text):
                return next((w for w in words[index + 1 :] if not w.text.startswith("-")), None)
            if simple.program == "env" and not word.text.startswith("-"):
                break
    if simple.program in _SHELLS and all(word.text.startswith("-") for word in words):
        # With no here-document, it runs whatever is piped in.
        return Word(part.given, varies=not part.given and "--version" not in simple.arguments)
    return None


def _only_runs_its_text(simple: SimpleCommand) -> bool:
    return simple.program in ("sh", "bash") and simple.arguments[:-1] == ["-c"]


def _commands_in(simple: SimpleCommand) -> tuple[list[list[Word]], bool]:
    """The commands that this one runs, and whether running them is all that it does."""
    words = list(simple.words)
    if simple.program in ("find", "fd"):
        return list(_executed_by_find(words)), False
    name = " ".join(word.text for word in words[:2])
    name = name if name in _WRAPPERS else simple.program
    if (wrapper := _WRAPPERS.get(name)) is None or (
        simple.arguments[:1] in (["-v"], ["-V"]) and name == "command"
    ):
        return [], False
    index = first = len(name.split())
    while index < len(words) and re.match(r"-|\w+=", words[index].text):
        index += 2 if words[index].text in wrapper.valued.split() else 1
    own, inner = words[first : index + wrapper.operands], words[index + wrapper.operands :]
    harmless = wrapper.harmless is not None and all(
        re.fullmatch(wrapper.harmless, word.text) and not word.varies for word in own
    )
    if name == "xargs" and inner:
        inner.append(Word("…", varies=True))
        # A replacement string could stand for the program itself, or for code.
        harmless &= not any(word.text.startswith("-I") for word in own)
    return [inner] if inner else [], harmless and bool(inner)


def _executed_by_find(words: list[Word]) -> Iterator[list[Word]]:
    command: list[Word] | None = None
    for word in [*words, Word(";")]:
        if command is None:
            if word.text in ("-exec", "-execdir", "-ok", "-okdir", "--exec", "--exec-batch", "-x"):
                command = []
        elif word.text in (";", "+"):
            yield command
            command = None
        else:
            command.append(replace(word, varies=True) if "{}" in word.text else word)

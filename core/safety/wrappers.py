"""Finds the commands that other commands run, so that a wrapper hides nothing.

A command can be handed on in two ways, and both are followed:

- As words, as in `sudo rm x` or `find -exec rm {} +`.
- As shell source, as in `sh -c 'rm x'` or `eval`. That source is parsed in turn.

The wrapper is listed first, and then what it runs, so a rule can catch either. A wrapper that does
nothing else is marked `only_wraps`, and is then as harmless as what it runs.

Where the program or the source is known only at run time, the script is marked as not parsed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Final, NamedTuple

from pilothouse.core.safety.shell_syntax import ParsedCommand, Script, Word, parse_script

_MAX_DEPTH: Final = 8
SHELLS: Final = {"sh", "bash", "dash", "zsh", "ksh"}
_TAKE_SOURCE_AS_ARGUMENTS: Final = {"eval", "watch", "trap"}
SHELL_STARTERS: Final = {"su", "flock", "script", "env"}
"""They are no shells, but hand the value of an option to one."""
_TAKE_SOURCE_AS_OPTION: Final = SHELLS | SHELL_STARTERS
_FIND_EXEC_OPTIONS: Final = {"-exec", "-execdir", "-ok", "-okdir", "--exec", "--exec-batch", "-x"}
_SYSTEM_FOLDERS: Final = ("", "/bin", "/usr/bin")


class Wrapper(NamedTuple):
    """The syntax of a program that runs the command in its last arguments."""

    value_options: str = ""
    """Its options that take a value, with spaces between them."""
    operands: int = 0
    """How many words stand between its options and the command."""
    harmless: str | None = None
    """If it does nothing but run the command: a pattern for the arguments that keep it so."""


_WRAPPERS: Final = {
    "command": Wrapper(harmless="-p"),
    "builtin": Wrapper(harmless=""),
    "env": Wrapper("-u --unset -C --chdir -a", harmless=r"(LANG|LC_\w+|TZ|NO_COLOR|CI)=.*"),
    "time": Wrapper("-f -o --format --output", harmless="-p"),
    "timeout": Wrapper("-s -k --signal --kill-after", operands=1, harmless=".*"),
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
    "flock": Wrapper("-w -E --timeout", operands=1),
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
GIT_VALUE_OPTIONS: Final = "-C -c --git-dir --work-tree --namespace --config-env --attr-source"
# Programs that take options before their subcommand, each with those of them that take a value.
_GLOBAL_VALUE_OPTIONS: Final = {
    "git": GIT_VALUE_OPTIONS,
    "docker": "-H --host -c --context --config -l --log-level",
    "kubectl": "-n --namespace --context --kubeconfig --cluster --user",
    "npm": "--prefix -w --workspace",
    "terraform": "",
    "cargo": "-C --config -Z --color",
}
_HARMLESS_GIT_OPTIONS: Final = ("-C", "--no-pager", "-P", "--no-optional-locks")
_GIT_DISPLAY_SETTINGS: Final = r"(?i)(color\.\w+|core\.quotepath)=\w+|core\.pager=cat"


@dataclass(frozen=True)
class SimpleCommand:
    """One program with its arguments."""

    words: tuple[Word, ...]
    """The first is the program without its folder, and global options are left out."""
    written: tuple[Word, ...]
    """The words as they were written."""
    reads: tuple[Word, ...] = ()
    """The files that its input is redirected from."""
    writes: tuple[Word, ...] = ()
    """The files that its output is redirected to."""
    plain: bool = True
    """It is the usual program of that name, with no option or wrapper that changes what runs."""
    only_wraps: bool = False
    """All that it does is run other commands, which are listed too."""

    @property
    def program(self) -> str:
        return self.words[0].text if self.words else ""

    @property
    def arguments(self) -> list[str]:
        return [word.text for word in self.words[1:]]


def simple_commands(script: Script, depth: int = 0) -> Iterator[SimpleCommand]:
    """Yields every command that `script` may run. Doubt about any of them clears its flags."""
    for part in script.parts:
        yield from _unwrap(part, script, depth)


def _unwrap(part: ParsedCommand, script: Script, depth: int) -> Iterator[SimpleCommand]:
    command = normalise(part)
    if depth > _MAX_DEPTH or (part.words and part.words[0].varies):
        script.mark_unparsed()
        yield command
    elif (source := shell_source(command, part.stdin_text)) is not None:
        yield replace(command, only_wraps=_only_runs_its_source(command))
        inner_script = parse_script(source.text)
        yield from simple_commands(inner_script, depth + 1)
        if source.varies or not inner_script.parsed:
            script.mark_unparsed()
        elif not inner_script.understood:
            script.understood = False
    else:
        inner_commands, only_wraps = _wrapped_commands(command)
        yield replace(command, only_wraps=only_wraps)
        for words in inner_commands:
            yield from _unwrap(ParsedCommand(words, stdin_text=part.stdin_text), script, depth + 1)


def normalise(part: ParsedCommand) -> SimpleCommand:
    """Drops the program's folder and global options: `/bin/git -C x push` becomes `git push`."""
    words = list(part.words)
    plain = True
    if words:
        folder, _, program = words[0].text.rpartition("/")
        arguments, options_are_harmless = _drop_global_options(program, words[1:])
        words = [replace(words[0], text=program), *arguments]
        plain = folder in _SYSTEM_FOLDERS and options_are_harmless
    return SimpleCommand(
        words=tuple(words),
        written=tuple(part.words),
        reads=tuple(part.reads),
        writes=tuple(part.writes),
        plain=plain,
    )


def _drop_global_options(program: str, arguments: list[Word]) -> tuple[list[Word], bool]:
    """Returns the arguments from the subcommand on, and whether all before it were harmless."""
    if program not in _GLOBAL_VALUE_OPTIONS:
        return arguments, True
    value_options = _GLOBAL_VALUE_OPTIONS[program].split()
    remaining = list(arguments)
    harmless = True
    # The last argument always stays, as in `git --version`.
    while len(remaining) > 1 and remaining[0].text.startswith(("-", "+")):
        option = remaining.pop(0).text
        value = remaining.pop(0) if option in value_options else Word("")
        only_displays = option == "-c" and re.fullmatch(_GIT_DISPLAY_SETTINGS, value.text)
        is_harmless = program == "git" and (option in _HARMLESS_GIT_OPTIONS or only_displays)
        if value.varies or not is_harmless:
            harmless = False
    return remaining, harmless


def shell_source(command: SimpleCommand, stdin_text: str) -> Word | None:
    """Returns the text that this command hands to a shell, if it does."""
    program = command.program
    arguments = list(command.words[1:])
    if program in _TAKE_SOURCE_AS_ARGUMENTS:
        return _source_in_arguments(program, arguments)
    if program in _TAKE_SOURCE_AS_OPTION:
        index = _source_option_index(program, arguments)
        if index is not None:
            return next((word for word in arguments[index + 1 :] if not _is_option(word)), None)
    if program in SHELLS and all(map(_is_option, arguments)):
        # With no here-document, it runs whatever is piped in.
        runs_piped_input = not stdin_text and "--version" not in command.arguments
        return Word(stdin_text, varies=runs_piped_input)
    return None


def _source_in_arguments(program: str, arguments: list[Word]) -> Word:
    words = list(arguments)
    # Options, and their numbers, as in `watch -n 2`.
    while words and re.fullmatch(r"-.*|[\d.]+", words[0].text):
        del words[0]
    if program == "trap":
        words = words[:1]  # The rest are signals.
    text = " ".join(word.text for word in words)
    return Word(text, varies=any(word.varies for word in words))


def _source_option_index(program: str, arguments: list[Word]) -> int | None:
    """Returns the position of the option that shell source follows, such as `-c`."""
    pattern = r"-S|--split-string" if program == "env" else r"-\w*c\w*|--command"
    for index, word in enumerate(arguments):
        if re.fullmatch(pattern, word.text):
            return index
        if program == "env" and not _is_option(word):
            break  # Later options are those of the command that it runs.
    return None


def _only_runs_its_source(command: SimpleCommand) -> bool:
    return command.program in ("sh", "bash") and command.arguments[:-1] == ["-c"]


def _wrapped_commands(command: SimpleCommand) -> tuple[list[list[Word]], bool]:
    """Returns the commands that this one runs, and whether running them is all that it does."""
    if command.program in ("find", "fd"):
        return list(_executed_by_find(list(command.words))), False
    wrapping = split_wrapper(command)
    if wrapping is None:
        return [], False

    name, wrapper_arguments, inner_command = wrapping
    harmless = _are_harmless(wrapper_arguments, _WRAPPERS[name])
    if name == "xargs":
        inner_command.append(Word("…", varies=True))  # The arguments that it reads.
        # A replacement string could stand for the program itself, or for code.
        if any(word.text.startswith("-I") for word in wrapper_arguments):
            harmless = False
    return [inner_command], harmless


def split_wrapper(command: SimpleCommand) -> tuple[str, list[Word], list[Word]] | None:
    """Returns a wrapper's name, its own arguments and the command that it runs, if it runs one."""
    name = _wrapper_name(command)
    if name is None:
        return None
    arguments = list(command.words[len(name.split()) :])
    start = _inner_command_start(_WRAPPERS[name], arguments)
    return (name, arguments[:start], arguments[start:]) if arguments[start:] else None


def _wrapper_name(command: SimpleCommand) -> str | None:
    """Returns the command's key in `_WRAPPERS`, if it is a wrapper."""
    with_subcommand = " ".join(word.text for word in command.words[:2])
    if with_subcommand in _WRAPPERS:
        return with_subcommand
    if command.program == "command" and command.arguments[:1] in (["-v"], ["-V"]):
        return None  # It only looks the program up.
    return command.program if command.program in _WRAPPERS else None


def _inner_command_start(wrapper: Wrapper, arguments: list[Word]) -> int:
    """Returns the position after the wrapper's options, assignments and operands."""
    value_options = wrapper.value_options.split()
    index = 0
    while index < len(arguments) and re.match(r"-|\w+=", arguments[index].text):
        if arguments[index].text in value_options:
            index += 1
        index += 1
    return index + wrapper.operands


def _are_harmless(arguments: list[Word], wrapper: Wrapper) -> bool:
    if wrapper.harmless is None:
        return False
    return all(re.fullmatch(wrapper.harmless, word.text) and not word.varies for word in arguments)


def _executed_by_find(words: list[Word]) -> Iterator[list[Word]]:
    command: list[Word] | None = None
    # The added `;` ends a command that runs to the end of the line, as fd's may.
    for word in [*words, Word(";")]:
        if command is None:
            if word.text in _FIND_EXEC_OPTIONS:
                command = []
        elif word.text in (";", "+"):
            yield command
            command = None
        elif "{}" in word.text:
            command.append(replace(word, varies=True))
        else:
            command.append(word)


def _is_option(word: Word) -> bool:
    return word.text.startswith("-")

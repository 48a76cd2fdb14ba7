"""Finds the commands that run the whole test suite in a page such as AGENTS.md."""

import re
from collections.abc import Iterator
from typing import Final

from pilothouse.core.proof.file_kinds import is_source
from pilothouse.core.proof.invocations import Invocation, recipe_call
from pilothouse.core.proof.programs import find_test_runs
from pilothouse.core.proof.rerun import rerunnable_tests

_MAX_CHARACTERS: Final = 100_000
_LONGEST_COMMAND: Final = 300
_MAX_CHECKS: Final = 3
_SHELL_LANGUAGES: Final = {"", "sh", "bash", "shell", "zsh", "console", "shell-session", "text"}
_PLACEHOLDER: Final = r"<[^<>]+>|[\[{…]|(?<!/)\.\.\.|path/to|\$\w"
_FORBIDS: Final = r"(?i)\b(never|not|don['’]?t|avoid|instead of|rather than|wrong)\b|❌"
_TURNS_TO_ADVICE: Final = r"(?i)\b(?:but|always)\b|[,:—-] *use\b"
_SELECTING_OPTION: Final = r"(-k|-t|-g|-run|--grep|--filter|--test|--tests|--testNamePattern)(=.*)?"


def documented_checks(page: str) -> list[str]:
    """Returns the test commands in a page's code, with the ones that run the most tests first."""
    if not page:
        return []
    commands = []
    for snippet in _code_snippets(page[:_MAX_CHARACTERS]):
        if len(snippet) > _LONGEST_COMMAND or re.search(_PLACEHOLDER, snippet):
            continue
        command = rerunnable_tests(snippet)
        if not command or _is_file_name(command):
            continue
        if not any(map(_selects, find_test_runs(command))):
            commands.append(command)
    return sorted(dict.fromkeys(commands), key=_narrowness)[:_MAX_CHECKS]


def _code_snippets(page: str) -> Iterator[str]:
    """Yields each line of shell and each code span, unless the page warns against it."""
    from markdown_it import MarkdownIt  # Slow to load.

    introduction = ""
    for token in MarkdownIt().enable("table").parse(page):
        if token.type in ("fence", "code_block"):
            is_shell = token.info.strip().lower() in _SHELL_LANGUAGES
            if is_shell and not re.search(_FORBIDS, introduction):
                yield from _command_lines(token.content)
            introduction = ""
        elif token.type == "inline":
            sentence = ""
            for child in token.children or []:
                if child.type != "code_inline":
                    sentence = re.split(r"[.;!] ", sentence + (child.content or " "))[-1]
                elif not re.search(_FORBIDS, re.split(_TURNS_TO_ADVICE, sentence)[-1]):
                    yield child.content
            introduction = sentence if sentence.endswith(":") else ""


def _command_lines(code: str) -> Iterator[str]:
    heading = ""
    folder_change = ""
    for line in code.replace("\\\n", " ").split("\n"):
        command, _, comment = " ".join(["", *line.split()]).partition(" #")
        command = command.strip().removeprefix("$ ")
        if not command:
            heading = comment
        elif re.fullmatch(r"cd \S+", command):
            folder_change = f"{command} && "
        elif not re.search(_FORBIDS, heading) and not re.match(_FORBIDS, comment.strip()):
            yield folder_change + command


def _is_file_name(command: str) -> bool:
    """Whether a code span only mentions a file, as `tests/test_api.py` does."""
    return " " not in command and is_source(command) and not command.endswith(".sh")


def _selects(run: Invocation) -> bool:
    """Whether a run is an example of picking single tests."""
    arguments = [
        argument for argument in run.arguments if run.program != "node" or argument != "--test"
    ]
    if any(re.fullmatch(_SELECTING_OPTION, argument) for argument in arguments):
        return True
    return any("::" in argument or is_source(argument) for argument in arguments)


def _narrowness(command: str) -> int:
    """Returns how many signs a command has of running only some of the tests."""
    # A runner's name alone is more often a mention than an instruction.
    signs = 1 if command.isalnum() else 0
    for run in find_test_runs(command):
        call = recipe_call(run)
        if call and call.names[:1] != ("test",):
            signs += 1
        signs += len([word for word in run.operands() if word not in ("run", "test", "./...")])
    return signs

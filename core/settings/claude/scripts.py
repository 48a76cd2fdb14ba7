"""Finds the files in a project that its hooks run.

A hook runs outside the sandbox, so whoever can change its script can do anything. A hook's scripts
are the files that its command starts or hands to an interpreter. One in `.claude/hooks` may load
its neighbours, so every script there counts with it. What a script goes on to run is not followed.
"""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import Final

from pilothouse.core.settings.claude_places import HOOKS_FOLDER

PROJECT_VARIABLE: Final = r"\$CLAUDE_PROJECT_DIR\b|\$\{CLAUDE_PROJECT_DIR(?::?-[^}]*)?\}"
_ROOT_BY_COMMAND: Final = r"\$\(git rev-parse --show-toplevel[^)]*\)|\$\(pwd\)|\$\{?PWD\b\}?"
_INTERPRETER: Final = (
    r"(ba|da|z|k|fi)?sh|source|python[\d.]*|node|bun|deno|tsx|ts-node|ruby|perl|php|pwsh|run"
)
_COMES_BEFORE_A_PROGRAM: Final = r"[;&|(){}!]+|if|then|else|do|exec|env|command|nohup|time|\w+=.*"
_SCRIPT_ENDING: Final = r"\.(sh|bash|zsh|fish|py|[cm]?[jt]s|rb|pl|php|ps1|go)$"
_NOT_SEARCHED: Final = ("node_modules", "__pycache__", ".venv", "venv", ".git")
_MOST_FILES_SEARCHED: Final = 2000


def scripts_of(command_line: str, root: Path) -> tuple[str, ...]:
    """Returns paths from the root. One that names a script counts even if the file is missing."""
    text = re.sub(f"{PROJECT_VARIABLE}|{_ROOT_BY_COMMAND}", ".", command_line)
    found = []
    for word in _words_that_run(text.replace("\n", " ; ")):
        path = Path(os.path.normpath(root / word))
        if re.search(r"[$`~*\0]", word) or not path.is_relative_to(root):
            continue
        # Packages are the package manager's to replace.
        is_package = not set(path.relative_to(root).parts).isdisjoint(_NOT_SEARCHED)
        if not is_package and (os.path.isfile(path) or re.search(_SCRIPT_ENDING, word)):  # noqa: PTH113
            found.append(str(path.relative_to(root)))
    return tuple(dict.fromkeys(found))


def script_digests(scripts: Iterable[str], root: Path) -> dict[str, str]:
    """Returns the digest of each of these files that exists, and of those that count with them."""
    names = set(scripts)
    if any(map(is_in_hooks_folder, names)):
        names.update(_scripts_in_hooks_folder(root))
    digests = {name: _digest(root / name) for name in sorted(names)}
    return {name: digest for name, digest in digests.items() if digest}


def is_in_hooks_folder(name: str) -> bool:
    return name.startswith(f"{HOOKS_FOLDER}/")


def _words_that_run(text: str) -> Iterator[str]:
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        words = list(lexer)
    except ValueError:
        words = text.split()
    expects_program = True
    expects_script = False
    for previous, word in pairwise(["", *words]):
        if expects_script and re.fullmatch(r"-[a-z]*c", previous):
            yield from _words_that_run(word)  # As in `bash -c '…'`.
            expects_script = False
        elif re.fullmatch(_COMES_BEFORE_A_PROGRAM, word, re.DOTALL):
            expects_program = True
            expects_script = False
        elif re.fullmatch(_INTERPRETER, word.rpartition("/")[2]) or (
            expects_program and word == "."
        ):
            expects_program = False
            expects_script = True
        elif not word.startswith("-"):
            is_program = expects_program and "/" in word
            is_hook_script = f"{HOOKS_FOLDER}/" in word and re.search(_SCRIPT_ENDING, word)
            if expects_script or is_program or is_hook_script:
                yield word
            expects_program = False
            expects_script = False


def _scripts_in_hooks_folder(root: Path) -> Iterator[str]:
    """Hooks keep their logs there too, and those must not count."""
    for path in islice(_files_below(root / HOOKS_FOLDER), _MOST_FILES_SEARCHED):
        if re.search(_SCRIPT_ENDING, path.name) or (not path.suffix and os.access(path, os.X_OK)):
            yield str(path.relative_to(root))


def _files_below(top: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if name not in _NOT_SEARCHED)
        yield from (Path(folder, name) for name in sorted(files))


def _digest(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""

"""Follows a check through recipes and scripts, to the files that say how it is run.

The hard part is to tell a script that does the checking from one that is being checked. Taking the
subject for a judge would hold honest work against the model, so a script judges only on some sign:

- It is named like a check, as `verify.sh` is, and is not among the product's sources.
- It is a shell script that runs tests.
- A checking recipe or script runs it, and it lies in a folder of tools such as `scripts`.
- A checking recipe runs it bare, with no arguments and no pipe, so its exit code is the verdict.

Both versions of each file are followed, since the old recipes need the old scripts.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Final

from pilothouse.core.proof.documents import text_in
from pilothouse.core.proof.invocations import Invocation, RecipeCall, invocations, recipe_call
from pilothouse.core.proof.programs import find_test_runs, is_test_run
from pilothouse.core.proof.recipes import RECIPE_FILES, Recipe, read_recipes
from pilothouse.core.safety.analysis import analyse

Versions = Callable[[str], list[bytes]]
"""Gives a file's new and old contents, as far as they exist and differ."""

_MAX_DEPTH: Final = 6
_CHECKING_NAME: Final = (
    r"(.*[-_.:])?(run)?(tests?|checks?|verify|validate|lint|ci|smoke|e2e|assert|grade"
    r"|(test)?suite|selftest|regress(ion)?|acceptance)([-_.:].*)?"
)
_BUILDING_NAME: Final = (
    r"(pre|post)?(all|build|compile|gen|generate|codegen|dist)([-_:].*)?|.*[./].*"
)
_TOOL_FOLDERS: Final = {"scripts", "script", "tools", "ci", ".ci", ".github", "hack"}
_PRODUCT_FOLDERS: Final = {"src", "lib", "app", "cmd", "pkg"}
_PRODUCT_NAMES: Final = {"app", "main", "cli", "index", "server", "manage", "setup"}
# A runner's options whose value is a file of settings, or code that it loads before the tests.
_LOADING_OPTIONS: Final = (
    *("-c", "--config", "--config-file", "--rcfile", "-p"),
    *("-r", "--require", "--import", "--setupFiles", "--setupFilesAfterEnv", "--test-reporter"),
)


@dataclass
class CheckReach:
    """All that a check was found to use. Paths are relative to the root."""

    judges: set[str] = field(default_factory=set)
    """Recipes, the scripts behind them, and files that a runner is told to load."""
    runner_operands: set[str] = field(default_factory=set)
    """What test runners are given, which may be tests under any name."""
    programs: set[str] = field(default_factory=set)
    """What runs in the end. A recipe or a shell script that was followed is not listed."""
    folders: set[str] = field(default_factory=set)
    """Where something runs."""


@dataclass(frozen=True)
class _Caller:
    """Where a command was found."""

    folder: str
    depth: int = 0
    is_checking: bool = False
    """It is in a recipe or a script whose job is to check."""
    is_bare: bool = False
    """It is a line of a recipe, with no pipe or redirection."""


def reach_of(command: str, folder: str, versions: Versions) -> CheckReach:
    follower = _Follower(versions)
    follower.follow(command, _Caller(os.path.normpath(folder)))
    return follower.reach


def named_paths(command: str, folder: str) -> set[str]:
    """Returns everything in a command that may be a path, relative to the root.

    `folder` is where the command runs. It errs towards too many, and takes any text.
    """
    words = set(re.findall(r"[^\s'\"`;|&<>()=:,]+", command))
    words.update(re.findall(r"['\"]([^'\"]+)['\"]", command))
    for part in analyse(command).parts:
        words.update(word.text for word in [*part.written, *part.reads])

    names = set(words)
    folders = {folder}
    for invocation in invocations(command):
        if invocation.is_module:
            names.update(_module_files(invocation.program))
        if invocation.program == "unittest":
            names.update(file for name in invocation.operands() for file in _module_files(name))
        if call := _call_of(invocation):
            names.update(f"{call.folder}/{file}" for file in RECIPE_FILES[call.tool])
        folders.update(_entered_folders(invocation, folders))
    return {_join(base, name) for name in names for base in folders if _may_be_path(name)}


def _may_be_path(name: str) -> bool:
    """Whether the file system would take the name, so that a caller can safely look for it."""
    longest = max(len(part.encode(errors="replace")) for part in name.split("/"))
    return "\0" not in name and "\n" not in name and longest <= 255 and 0 < len(name) < 1000


def _join(folder: str, name: str) -> str:
    return os.path.normpath(PurePosixPath(folder, name))


def _module_files(name: str) -> list[str]:
    """Returns the files that may be meant by a name like `tests.test_a.Case`."""
    parts = name.split(".")
    return [f"{'/'.join(parts[:length])}.py" for length in range(1, len(parts) + 1)]


def _entered_folders(invocation: Invocation, folders: set[str]) -> set[str]:
    """Returns where a `cd` leads from each of the folders in which it may have been run."""
    if invocation.program not in ("cd", "pushd") or len(folders) > 16:
        return set()
    return {_join(folder, target) for folder in folders for target in invocation.operands()[:1]}


def _call_of(invocation: Invocation) -> RecipeCall | None:
    if invocation.program in ("tox", "nox"):
        return RecipeCall(invocation.program, ())
    return recipe_call(invocation)


def _is_shell_script(path: str, text: str) -> bool:
    if text.startswith("#!"):
        return bool(re.search(r"\b(ba|da|z|k)?sh\b", text.partition("\n")[0]))
    return PurePosixPath(path).suffix in (".sh", ".bash", "")


class _Follower:
    """Walks from a command to all that it uses, and collects it in `reach`."""

    def __init__(self, versions: Versions) -> None:
        self.reach = CheckReach()
        self._versions = versions
        self._followed: set[tuple[str, str, bool]] = set()

    def follow(self, command: str, caller: _Caller) -> None:
        visit = (command, caller.folder, caller.is_checking)
        if caller.depth > _MAX_DEPTH or visit in self._followed:
            return
        self._followed.add(visit)

        folders = {caller.folder}
        for invocation in invocations(command):
            folders |= _entered_folders(invocation, folders)
            was_followed = False
            for folder in sorted(folders):
                if self._follow_invocation(invocation, replace(caller, folder=folder)):
                    was_followed = True
            if not was_followed:
                self.reach.programs.add(invocation.program)
        self.reach.folders |= folders

    def _follow_invocation(self, invocation: Invocation, caller: _Caller) -> bool:
        """Returns whether the commands behind the invocation were found."""
        if is_test_run(invocation):
            self._add_runner_files(invocation, caller.folder)
        if call := _call_of(invocation):
            return self._follow_call(call, caller)
        # What is installed is not the project's, and may be a very large file.
        if invocation.script and not re.search(r"(^|/)\.?venv/", invocation.script):
            return self._follow_script(invocation, caller)
        return False

    def _add_runner_files(self, invocation: Invocation, folder: str) -> None:
        for value in invocation.values_of(_LOADING_OPTIONS):
            names = [value, *_module_files(value)[-1:], f"{value}.js", f"{value}.ts"]
            self.reach.judges.update(_join(folder, name) for name in names)
        for operand in invocation.operands():
            names = [operand.partition("::")[0], *_module_files(operand)]
            self.reach.runner_operands.update(_join(folder, name) for name in names)

    def _follow_call(self, call: RecipeCall, caller: _Caller) -> bool:
        folder = _join(caller.folder, call.folder)
        self.reach.folders.add(folder)
        recipes = self._recipes(call, folder)
        wanted = call.names or list(recipes)[:1]
        pending = [
            (name, caller.is_checking or not call.names)
            for name in recipes
            if any(fnmatchcase(name, pattern) for pattern in wanted)
        ]
        seen = set()
        while pending:
            name, is_inherited = pending.pop()
            if name in seen or name not in recipes:
                continue
            seen.add(name)
            is_checking = bool(re.fullmatch(_CHECKING_NAME, name)) or (
                is_inherited and not re.fullmatch(_BUILDING_NAME, name)
            )
            pending += [(needed, is_checking) for needed in recipes[name].needs]
            for command in recipes[name].commands:
                is_bare = not re.search(r"[|<>`]|\$\(", command)
                self.follow(command, _Caller(folder, caller.depth + 1, is_checking, is_bare))
        return any(recipes[name].commands for name in seen)

    def _recipes(self, call: RecipeCall, folder: str) -> dict[str, Recipe]:
        """Returns the recipes of every version of the call's files, which it records as judges."""
        recipes: dict[str, Recipe] = {}
        names = [call.file] if call.file else RECIPE_FILES[call.tool]
        paths = [_join(folder, name) for name in names]
        for path in paths:
            # Only a part of package.json judges, which `mixed_files` finds.
            if call.tool != "npm":
                self.reach.judges.add(path)
            for data in self._versions(path):
                file = read_recipes(call.tool, data)
                included = [_join(folder, name) for name in file.includes]
                paths += [other for other in included if other not in paths]
                for name, recipe in file.recipes.items():
                    merged = recipes.setdefault(name, Recipe())
                    merged.commands += recipe.commands
                    merged.needs += recipe.needs
        return recipes

    def _follow_script(self, invocation: Invocation, caller: _Caller) -> bool:
        for path in self._script_paths(invocation.script, caller.folder):
            texts = [text_in(data) for data in self._versions(path)]
            sources = [text for text in texts if _is_shell_script(path, text)]
            if not texts or not _judges(path, sources, invocation, caller):
                continue
            self.reach.judges.add(path)
            for source in sources:
                # The usual way to name a script's neighbour.
                own_folder = os.path.relpath(PurePosixPath(path).parent, caller.folder)
                located = re.sub(r'\$\(dirname "?\$\{?(0|BASH_SOURCE)[^)]*\)', own_folder, source)
                self.follow(located, _Caller(caller.folder, caller.depth + 1, is_checking=True))
            return bool(sources)
        return False

    def _script_paths(self, script: str, folder: str) -> list[str]:
        """Returns where a script may be. A variable before it, as in `$ROOT/x.sh`, is a guess."""
        variable, _, rest = script.partition("/")
        if not variable.startswith("$"):
            return [_join(folder, script)]
        bases = [folder, ".", *(str(PurePosixPath(path).parent) for path in self.reach.judges)]
        return [_join(base, rest) for base in dict.fromkeys(bases)]


def _judges(path: str, shell_sources: list[str], invocation: Invocation, caller: _Caller) -> bool:
    """Whether a script does the checking, by the signs that the module's docstring lists."""
    file = PurePosixPath(path)
    folders = set(file.parts[:-1])
    if any(map(find_test_runs, shell_sources)):
        return True
    if folders & _PRODUCT_FOLDERS and not folders & _TOOL_FOLDERS:
        return False
    if re.fullmatch(_CHECKING_NAME, file.stem):
        return True
    if not caller.is_checking or re.fullmatch(_BUILDING_NAME, file.stem):
        return False
    is_the_verdict = caller.is_bare and not invocation.arguments and file.stem not in _PRODUCT_NAMES
    return bool(folders & _TOOL_FOLDERS) or is_the_verdict

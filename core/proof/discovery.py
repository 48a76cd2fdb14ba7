"""Finds the command that runs a project's tests, from the project's own files.

The working folder is searched first, and then each one above it up to the root. Within a folder,
what people wrote down for agents comes before a recipe, and a recipe before a guess. Nothing is
run, and a file that cannot be read or understood just gives no command.
"""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.nested import table_at
from pilothouse.core.proof.commands import cannot_fail
from pilothouse.core.proof.documented_checks import documented_checks
from pilothouse.core.proof.documents import load_document, text_in
from pilothouse.core.proof.invocations import (
    PACKAGE_MANAGERS,
    Invocation,
    invocations,
    recipe_call,
)
from pilothouse.core.proof.programs import changes_files, find_test_runs, is_watching
from pilothouse.core.proof.recipes import RECIPE_FILES, Recipe, read_recipes

_MAX_FILE_BYTES: Final = 1 << 20
_MAX_FOLDERS_SEARCHED: Final = 200
_MAX_TEST_FILES_READ: Final = 20
_MAX_SCRIPT_DEPTH: Final = 4

_INSTRUCTION_FILES: Final = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_TEST_SCRIPTS: Final = ("test", "test:ci", "test:run", "test:once", "test:unit", "tests")
_LOCK_FILES: Final = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
# These runners are in node_modules, where a shell does not find them by name.
_LOCAL_PROGRAMS: Final = {"jest", "vitest", "mocha", "ava", "playwright"}
_PYTHON_LAUNCHERS: Final = {
    "uv.lock": "uv run --frozen --offline",
    "poetry.lock": "poetry run",
    "pdm.lock": "pdm run",
    "Pipfile.lock": "pipenv run",
}
# The line that shows each file to hold pytest's settings.
_PYTEST_SECTIONS: Final = {
    "pytest.ini": "",
    "pytest.toml": "",
    "pyproject.toml": r"(?m)^\s*\[tool\.pytest",
    "setup.cfg": r"(?m)^\[tool:pytest\]",
    "tox.ini": r"(?m)^\[pytest\]",
}
_PYTHON_PROJECT_FILES: Final = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements-dev.txt")


class FoundCheck(NamedTuple):
    """A command that would run the project's tests from the working folder."""

    command: str
    source: str
    """Where it was found, relative to the root, such as `package.json`."""


def find_checks(root: Path, cwd: Path) -> list[FoundCheck]:
    """Returns the commands that may serve as the project's check in `cwd`, best first."""
    top = Path(os.path.realpath(root))
    start = Path(os.path.realpath(cwd))
    paths = [path for path in (start, *start.parents) if path.is_relative_to(top)] or [start]

    found: dict[str, FoundCheck] = {}
    for index, path in enumerate(paths):
        for check in _checks_in(_Folder(path, above=paths[index + 1 :])):
            command = check.command
            if path != start:
                command = f"cd {os.path.relpath(path, start)} && {command}"
            source = os.path.relpath(path / check.source, paths[-1])
            found.setdefault(command, FoundCheck(command, source))
    return list(found.values())


@dataclass(frozen=True)
class _Folder:
    """One folder of the project, whose files can be looked at without any error."""

    path: Path
    above: list[Path]
    """The folders from its parent up to the root."""

    def has(self, name: str) -> bool:
        return os.path.exists(self.path / name)  # noqa: PTH110 (`Path.exists` can raise.)

    def read(self, name: str) -> bytes | None:
        """Returns the start of a regular file. Opening a pipe would block."""
        try:
            if not (self.path / name).is_file():
                return None
            with (self.path / name).open("rb") as file:
                return file.read(_MAX_FILE_BYTES)
        except (OSError, ValueError):
            return None

    def text(self, name: str) -> str:
        return text_in(self.read(name))

    def with_those_above(self) -> list["_Folder"]:
        return [self, *(_Folder(path, []) for path in self.above)]


def _checks_in(folder: _Folder) -> Iterator[FoundCheck]:
    yield from _from_instructions(folder)
    yield from _from_package_json(folder)
    yield from _from_recipes(folder)
    # A Rust or Go project often has a few Python tests on the side, and seldom the reverse.
    python = list(_from_python(folder))
    is_python_project = folder.has("pyproject.toml")
    if is_python_project:
        yield from python
    yield from _from_cargo(folder)
    if re.search(r"(?m)^\s*module\s", folder.text("go.mod")):
        yield FoundCheck("go test ./...", "go.mod")
    if not is_python_project:
        yield from python


def _from_instructions(folder: _Folder) -> Iterator[FoundCheck]:
    for name in _INSTRUCTION_FILES:
        for command in documented_checks(folder.text(name)):
            if re.match(r"(cd|pushd) ", command):
                target = invocations(command)[0].arguments[-1:]
                if any(map(folder.has, target)):
                    yield FoundCheck(command, name)
            elif all(_can_run(run, folder) for run in find_test_runs(command)):
                yield FoundCheck(_in_own_environment(command, folder), name)


def _can_run(run: Invocation, folder: _Folder) -> bool:
    """Whether what a documented command calls is there, and ends by itself."""
    call = recipe_call(run)
    if call and call.tool == "npm" and call.folder == "." and len(run.operands()) <= 2:
        scripts = read_recipes("npm", folder.read("package.json")).recipes
        name = call.names[0]
        if name in scripts:
            return _is_usable_script(name, scripts)
        return name in _LOCAL_PROGRAMS or run.program == "bun"
    if run.script and not re.search(r"(^|/)\.?venv/", run.script):
        return folder.has(run.script)
    return True


def _in_own_environment(command: str, folder: _Folder) -> str:
    """Returns a documented command so that it finds its runner, with no environment activated."""
    program, space, arguments = command.partition(" ")
    if program in _LOCAL_PROGRAMS:
        return f"npx --no-install {command}"
    if program in ("pytest", "python", "python3") and (path := _in_virtualenv(program, folder)):
        return f"{path}{space}{arguments}"
    if program == "pytest" and (python := _python(folder, program)) != "python3":
        return f"{python} -m {command}"
    return command


def _from_package_json(folder: _Folder) -> Iterator[FoundCheck]:
    scripts = read_recipes("npm", folder.read("package.json")).recipes
    name = next((name for name in _TEST_SCRIPTS if _is_usable_script(name, scripts)), None)
    if name is None:
        return
    manager = _package_manager(folder)
    # `bun test` is bun's own runner, not the script.
    command = f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"
    if any(map(_watches_outside_ci, _run_by_script(name, scripts))):
        command = f"CI=true {command}"
    yield FoundCheck(command, "package.json")


def _is_usable_script(name: str, scripts: dict[str, Recipe]) -> bool:
    if name not in scripts:
        return False
    command = scripts[name].commands[0]
    runs = _run_by_script(name, scripts)
    is_stub = all(run.program in ("echo", "exit") for run in runs)
    if is_stub or cannot_fail(command) or any(map(is_watching, runs)):
        return False
    test_runs = find_test_runs(command)
    return not any(changes_files(argument, run) for run in test_runs for argument in run.arguments)


def _run_by_script(name: str, scripts: dict[str, Recipe], depth: int = 0) -> list[Invocation]:
    """Returns all that an npm script runs, itself and through the scripts that it calls."""
    runs = invocations(scripts[name].commands[0])
    calls = [call for run in runs if (call := recipe_call(run)) and call.tool == "npm"]
    called = {other for call in calls for other in call.names if other in scripts}
    if depth < _MAX_SCRIPT_DEPTH:
        for other in called - {name}:
            runs += _run_by_script(other, scripts, depth + 1)
    return runs


def _watches_outside_ci(run: Invocation) -> bool:
    if run.program == "vitest":
        return {"run", "--run"}.isdisjoint(run.arguments)
    return run.program in ("react-scripts", "craco") and "test" in run.arguments


def _package_manager(folder: _Folder) -> str:
    for candidate in folder.with_those_above():
        manifest = load_document("package.json", candidate.read("package.json")) or {}
        declared = str(manifest.get("packageManager")).partition("@")[0]
        if declared in PACKAGE_MANAGERS:
            return declared
        for lock_file, manager in _LOCK_FILES.items():
            if candidate.has(lock_file):
                return manager
    return "npm"


def _from_recipes(folder: _Folder) -> Iterator[FoundCheck]:
    try:
        # Where case does not matter, only a listing tells `Makefile` from `makefile`.
        present = {path.name for path in folder.path.iterdir()}
    except OSError:
        return
    for tool in ("make", "just"):
        file = next((name for name in RECIPE_FILES[tool] if name in present), None)
        if file is None:
            continue
        recipes = read_recipes(tool, folder.read(file)).recipes
        for name in ("test", "tests", "check"):
            if name in recipes and _is_usable_recipe(recipes[name]):
                yield FoundCheck(f"{tool} {name}", file)
                break


def _is_usable_recipe(recipe: Recipe) -> bool:
    commands = [command for command in recipe.commands if command.strip()]
    if any(is_watching(run) for command in commands for run in invocations(command)):
        return False
    return bool(recipe.needs) or not all(map(cannot_fail, commands))


def _from_cargo(folder: _Folder) -> Iterator[FoundCheck]:
    manifest = load_document("Cargo.toml", folder.read("Cargo.toml")) or {}
    if "package" in manifest and table_at(manifest, "workspace").get("members"):
        yield FoundCheck("cargo test --workspace", "Cargo.toml")  # Else only the root is tested.
    elif "package" in manifest or "workspace" in manifest:
        yield FoundCheck("cargo test", "Cargo.toml")


def _from_python(folder: _Folder) -> Iterator[FoundCheck]:
    for name, section in _PYTEST_SECTIONS.items():
        if folder.has(name) and re.search(section, folder.text(name)):
            yield FoundCheck(f"{_python(folder, 'pytest')} -m pytest", name)
            return
    if "django" in folder.text("manage.py"):
        yield FoundCheck(f"{_python(folder)} manage.py test", "manage.py")
        return

    tests = list(islice(_python_test_files(folder), _MAX_TEST_FILES_READ))
    if not tests:
        return
    place = tests[0].partition("/")[0]
    declaring = [name for name in _PYTHON_PROJECT_FILES if "pytest" in folder.text(name)]
    has_conftest = folder.has("conftest.py") or folder.has(f"{place}/conftest.py")
    if declaring or has_conftest or not _are_all_unittest(tests, folder):
        source = declaring[0] if declaring else place
        yield FoundCheck(f"{_python(folder, 'pytest')} -m pytest", source)
    elif place == tests[0] or folder.has(f"{place}/__init__.py"):
        yield FoundCheck(f"{_python(folder)} -m unittest", place)
    else:
        yield FoundCheck(f"{_python(folder)} -m unittest discover -s {shlex.quote(place)}", place)


def _python_test_files(folder: _Folder) -> Iterator[str]:
    """Yields the paths of test files, from those in `tests` to those beside the code."""
    for index, (parent, folders, files) in enumerate(os.walk(folder.path)):
        if index > _MAX_FOLDERS_SEARCHED:
            return
        path = Path(parent).relative_to(folder.path)
        # Any other folder may be a project of its own, or hold somebody else's code.
        if not {"tests", "test"} & set(path.parts):
            folders[:] = [
                name
                for name in folders
                if name in ("tests", "test", "src") or folder.has(f"{path}/{name}/__init__.py")
            ]
        folders.sort(key=lambda name: (not name.startswith("test"), name))
        for name in sorted(files):
            is_named_so = re.fullmatch(r"test_.*\.py|.*_test\.py|tests?\.py", name)
            if is_named_so and "def test" in folder.text(str(path / name)):
                yield str(path / name)


def _are_all_unittest(tests: list[str], folder: _Folder) -> bool:
    """Whether unittest would find and run every one of these files."""
    for test in tests:
        text = folder.text(test)
        needs_pytest = re.search(r"(?m)^(import pytest|from pytest|(async )?def test)", text)
        has_cases = re.search(r"(?m)^class \w+\(.*\w", text)
        # It looks only into packages, below the folder where it starts.
        path = Path(test)
        is_found = all(folder.has(f"{inner}/__init__.py") for inner in path.parents[:-2])
        if needs_pytest or not has_cases or not is_found or not path.name.startswith("test"):
            return False
    return True


def _python(folder: _Folder, needed: str = "python") -> str:
    """Returns the words that start the project's own Python, which has the program `needed`."""
    if path := _in_virtualenv(needed, folder):
        return f"{path.removesuffix(needed)}python"
    for candidate in folder.with_those_above():
        for lock_file, launcher in _PYTHON_LAUNCHERS.items():
            if candidate.has(lock_file):
                return f"{launcher} python"
    if re.search(r"(?m)^\[tool\.poetry\]", folder.text("pyproject.toml")):
        return "poetry run python"
    return _in_virtualenv("python", folder) or "python3"


def _in_virtualenv(program: str, folder: _Folder) -> str | None:
    """Returns the relative path of a program in the project's virtualenv, if it is there."""
    for candidate in folder.with_those_above():
        for name in (".venv", "venv"):
            if candidate.has(f"{name}/bin/{program}"):
                return os.path.relpath(candidate.path / name / "bin" / program, folder.path)
    return None

"""Files that set a test runner up, or that hook into it, and so can decide what it reports."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Final

from pilothouse.core.proof.reach import Versions
from pilothouse.core.system.grammars import parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

# A linter's settings judge only if the check runs that linter.
LINTER_SETTINGS: Final = {
    "ruff": r"\.?ruff\.toml",
    "mypy": r"\.?mypy\.ini",
    "pyright": r"pyrightconfig\.json",
    "flake8": r"\.flake8",
    "pylint": r"\.?pylintrc",
    "black": "",
    "isort": r"\.isort\.cfg",
    "eslint": r"\.eslint(rc.*|ignore)|eslint\.config\.\w+",
    "prettier": r"\.prettier(rc.*|ignore)|prettier\.config\.\w+",
    "biome": r"biome\.jsonc?",
    "tsc": "",
    "gofmt": "",
    "golangci-lint": r"\.golangci\.\w+",
    "shellcheck": r"\.shellcheckrc",
    "rubocop": r"\.rubocop\.yml",
}

_RUNNER_FILE: Final = (
    r"\.?pytest\.(ini|toml)|\.coveragerc|(site|user)customize\.py"
    r"|(jest|vitest|playwright|cypress|ava|karma)[.-]([\w-]+\.)?(config|conf|setup|workspace)\..+"
    r"|setup-?([tT]ests?|[jJ]est|[vV]itest)\.\w+|\.mocharc.*|\.taprc|\.nycrc.*|\.c8rc.*"
    r"|\.npmrc|\.yarnrc.*|bunfig\.toml|\.rspec|phpunit\.xml.*|nextest\.toml|.*\.runsettings"
)
_PYTHON_RUNNERS: Final = {"pytest", "_pytest", "unittest", "pluggy", "doctest"}
_JAVASCRIPT_SETTINGS: Final = (
    "package.json",
    "jest.config.json",
    ".mocharc.json",
    *(
        f"{name}.{suffix}"
        for name in ("jest.config", "vitest.config", "vite.config", ".mocharc")
        for suffix in ("js", "ts", "mjs", "mts", "cjs")
    ),
)
_SETUP_KEY: Final = (
    r"setupFiles(AfterEnv)?|global(Setup|Teardown)|test(Environment|Runner|Sequencer)|reporters"
    r"|testResultsProcessor|snapshotSerializers"
)


def is_runner_file(path: str) -> bool:
    """Whether a file's name alone says that it sets a test runner up."""
    return re.fullmatch(_RUNNER_FILE, PurePosixPath(path).name) is not None


class RunnerSettings:
    """Tells whether a changed file sets up or hooks into a runner, for one tree and check."""

    def __init__(
        self, versions: Versions, folders: Collection[str], linters: Collection[str]
    ) -> None:
        self._versions = versions
        self._folders = {".", *folders}
        self._linters = linters
        self._setup_files: dict[PurePosixPath, set[str]] = {}

    def includes(self, path: str) -> bool:
        file = PurePosixPath(path)
        patterns = [_RUNNER_FILE, *(LINTER_SETTINGS[linter] for linter in self._linters)]
        if any(re.fullmatch(pattern, file.name) for pattern in patterns):
            return True
        if file.parent.name == ".cargo" and file.stem == "config":
            return True
        if file.suffix == ".pth":
            # PyTorch saves weights under the same suffix.
            return not any(b"\0" in data for data in self._versions(path))
        if file.suffix == ".py":
            return self._shadows_a_runner(file)
        if file.stem == "vite.config":
            return self._changes_test_section(path)
        if re.fullmatch(r"\.[cm]?[jt]sx?", file.suffix):
            return self._is_setup_file(file)
        return False

    def _shadows_a_runner(self, file: PurePosixPath) -> bool:
        """Whether Python would import the file in place of a runner, from where the check runs."""
        module = file.parent if file.stem in ("__init__", "__main__") else file.with_suffix("")
        if module.name not in _PYTHON_RUNNERS:
            return False
        # `src` is often on the import path. A package there is a runner's own source, though.
        is_in_src = str(file.parent) == "src"
        return is_in_src or str(module.parent) in self._folders

    def _changes_test_section(self, path: str) -> bool:
        """Whether vitest's part of Vite's settings differs between the versions."""
        sections = [
            [text_of(node) for node in _values(data, "test")] for data in self._versions(path)
        ]
        if len(sections) == 1:
            return bool(sections[0])
        return bool(sections) and sections[0] != sections[1]

    def _is_setup_file(self, file: PurePosixPath) -> bool:
        for folder in file.parents:
            if folder not in self._setup_files:
                self._setup_files[folder] = set(self._named_setup_files(folder))
            if self._setup_files[folder] & {str(file), str(file.with_suffix(""))}:
                return True
        return False

    def _named_setup_files(self, folder: PurePosixPath) -> Iterator[str]:
        for name in _JAVASCRIPT_SETTINGS:
            key = "require|file" if name.startswith(".mocharc") else _SETUP_KEY
            for data in self._versions(str(folder / name)):
                # In brackets, JSON is JavaScript.
                source = b"(" + data + b")" if name.endswith(".json") else data
                for value in _values(source, key):
                    for named in re.findall(r"""["'`]([^"'`]+)["'`]""", text_of(value)):
                        yield os.path.normpath(folder / named.removeprefix("<rootDir>/"))


def _values(source: bytes, key: str) -> Iterator["Node"]:
    """Yields the values of the object keys that match, anywhere in JavaScript or TypeScript."""
    pending = [parse("typescript", source)]
    while pending:
        node = pending.pop()
        is_pair = node.type == "pair"
        if is_pair and re.fullmatch(key, text_of(node.children[0]).strip("\"'")):
            yield node.children[-1]
        else:
            pending += node.named_children

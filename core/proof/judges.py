"""Splits a change into the work and what judges it, so that either can be put back alone.

*Judges* are tests, their fixtures, snapshots and golden files, a runner's settings and hooks, and
the recipes and scripts that the check uses. *Work* is the rest, except for prose. For each file,
the first rule that fits decides:

1. If the check only reads text, every file is its subject, and so work.
2. What the check uses to run, or what sets its runner up, judges.
3. A test judges, unless the check only lints: then it is a subject like any other file.
4. Prose is neither, unless the check names it. It goes back together with the work.
5. A mixed file, such as Rust with its unit tests, is composed part by part.
6. All else is work. So is a mixed file that cannot be parsed: mending it may be the very task.

Both mistakes cost something. A judge taken for work lets a bent test pass as proof, and work taken
for a judge holds an honest change against the model.
"""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Final

from pilothouse.core.proof.commands import only_reads_text
from pilothouse.core.proof.file_kinds import has_test_name, is_prose, is_source, is_test_file
from pilothouse.core.proof.mixed_files import Mixture, mixture
from pilothouse.core.proof.reach import named_paths, reach_of
from pilothouse.core.proof.runner_settings import LINTER_SETTINGS, RunnerSettings
from pilothouse.core.proof.rust_tests import RustFile

__all__ = [
    "BeforeAndAfter",
    "SplitChange",
    "is_prose",
    "is_source",
    "is_test_file",
    "named_paths",
    "split_change",
]

# A check may run these beside its linters, and still run no test.
_RUN_NO_CODE: Final = {
    "cd",
    "echo",
    "set",
    "exit",
    "true",
    "env",
    "timeout",
    "tail",
    "head",
    "grep",
}
_DEFINES_TESTS: Final = (
    rb"(?m)^\s*(async )?def test|^\s*(test|it|describe)(\.\w+)?\(|\bTestCase\)|^assert\b"
)
_ASSERTS: Final = rb"\bassert|\bexpect\(|\bpytest\b|\bunittest\b"


@dataclass(frozen=True)
class BeforeAndAfter:
    """One file before and after a change. None means that it is absent."""

    path: str
    """Relative to the root."""
    old: bytes | None
    new: bytes | None


@dataclass(frozen=True)
class SplitChange:
    """A change in two parts. A mixed file is in both lists, and prose is in neither."""

    work: tuple[str, ...]
    judges: tuple[str, ...]
    original_tests: dict[str, bytes | None]
    """The swaps that turn the new tree into new work with old judges. None removes a file."""
    without_change: dict[str, bytes | None]
    """The swaps that turn the new tree into old work with new judges."""


def split_change(
    files: Sequence[BeforeAndAfter], command: str, folder: str, read: Callable[[str], bytes | None]
) -> SplitChange:
    """Splits a change for the check `command`, which runs in `folder`, relative to the root.

    `read` gives a file of the new tree, or None. It is never asked for a path outside of the root.
    """
    changed = [file for file in files if file.old != file.new]
    sorter = _Sorter(changed, command, folder, read)
    work = []
    judges = []
    original_tests = {}
    without_change = {}
    for file in changed:
        parts = sorter.parts_of(file)
        if parts.work_changed:
            work.append(file.path)
        if parts.judges_changed:
            judges.append(file.path)
        if parts.new_work_old_judges != file.new:
            original_tests[file.path] = parts.new_work_old_judges
        if parts.old_work_new_judges != file.new:
            without_change[file.path] = parts.old_work_new_judges
    return SplitChange(tuple(work), tuple(judges), original_tests, without_change)


def _as_work(file: BeforeAndAfter, is_listed: bool = True) -> Mixture:
    return Mixture(
        work_changed=is_listed,
        judges_changed=False,
        new_work_old_judges=file.new,
        old_work_new_judges=file.old,
    )


def _as_judge(file: BeforeAndAfter) -> Mixture:
    original = file.old
    path = PurePosixPath(file.path)
    if original is None and path.suffix == ".rs" and "src" in path.parts:
        original = b""  # The `mod` line that declares it may stay, and then needs a file.
    return Mixture(
        work_changed=False,
        judges_changed=True,
        new_work_old_judges=original,
        old_work_new_judges=file.new,
    )


class _Sorter:
    """Applies the module's rules to the files of one change, for one check."""

    def __init__(
        self,
        files: Sequence[BeforeAndAfter],
        command: str,
        folder: str,
        read: Callable[[str], bytes | None],
    ) -> None:
        self._read = read
        self._contents = {
            file.path: [data for data in (file.new, file.old) if data is not None] for file in files
        }
        self._folders_with_tests = {
            PurePosixPath(file.path).parent for file in files if has_test_name(file.path)
        }
        self._only_reads_text = only_reads_text(command)
        self._named = named_paths(command, folder)
        self._reach = reach_of(command, folder, self._versions)
        self._linters = self._reach.programs & LINTER_SETTINGS.keys()
        other_programs = self._reach.programs - self._linters - _RUN_NO_CODE
        self._only_lints = bool(self._linters) and not other_programs
        self._settings = RunnerSettings(self._versions, self._reach.folders, self._linters)

    def parts_of(self, file: BeforeAndAfter) -> Mixture:
        if self._only_reads_text:
            return _as_work(file)
        if self._is_judge(file.path):
            return _as_judge(file)
        if is_prose(file.path):
            return _as_work(file, is_listed=self._is_named(file.path))

        parts = mixture(file.path, file.old, file.new, self._linters)
        if parts is None or not parts.judges_changed:
            return _as_work(file)
        return parts if parts.work_changed else _as_judge(file)

    def _versions(self, path: str) -> list[bytes]:
        if path not in self._contents:
            is_outside = path in (".", "..") or path.startswith(("/", "../")) or "\0" in path
            data = None if is_outside else self._read(path)
            self._contents[path] = [] if data is None else [data]
        return self._contents[path]

    def _is_judge(self, path: str) -> bool:
        # A manifest that is named with `-c` still holds work too.
        is_manifest = PurePosixPath(path).name in ("pyproject.toml", "setup.cfg", "package.json")
        if (path in self._reach.judges and not is_manifest) or self._settings.includes(path):
            return True
        return not self._only_lints and self._is_test(path)

    def _is_test(self, path: str) -> bool:
        """Goes by the path, and where that is not enough, by the file's text and its neighbours."""
        file = PurePosixPath(path)
        if file.name in ("test.py", "tests.py") and not is_test_file(str(file.with_stem("other"))):
            return self._defines_tests(path)
        if is_test_file(path):
            return True
        if file.suffix == ".rs":
            return self._is_rust_test_module(file)
        if path in self._reach.runner_operands and self._defines_tests(path):
            return True
        return file.suffix == ".py" and any(map(self._holds_tests, file.parents))

    def _defines_tests(self, path: str) -> bool:
        return any(
            re.search(_DEFINES_TESTS, data) and re.search(_ASSERTS, data)
            for data in self._versions(path)
        )

    def _holds_tests(self, folder: PurePosixPath) -> bool:
        """Whether this is a folder `test` of tests, and not a package of the product."""
        if folder.name != "test":
            return False
        if folder in self._folders_with_tests or self._versions(str(folder / "conftest.py")):
            return True
        package_marks = (folder.parent / "__init__.py", folder / "__init__.py")
        return not any(self._versions(str(mark)) for mark in package_marks)

    def _is_rust_test_module(self, file: PurePosixPath) -> bool:
        """Whether its parent module declares the file under `#[cfg(test)]`, and always did."""
        module = file.parent if file.name == "mod.rs" else file.with_suffix("")
        folder = module.parent
        parents = [folder / "lib.rs", folder / "main.rs", folder / "mod.rs", f"{folder}.rs"]
        declaration = rb"\bmod +%b *;" % re.escape(os.fsencode(module.name))
        sources = [data for parent in parents for data in self._versions(str(parent))]
        declaring = [RustFile.parse(data) for data in sources if re.search(declaration, data)]
        return bool(declaring) and all(
            parent is not None and parent.declares_test_module(module.name) for parent in declaring
        )

    def _is_named(self, path: str) -> bool:
        """Whether the command names the file, a folder that holds it, or a pattern that fits."""
        folders = {str(folder) for folder in PurePosixPath(path).parents} - self._reach.folders
        if path in self._named or (folders - {"."}) & self._named:
            return True
        return any(fnmatchcase(path, name) for name in self._named if "*" in name and "." in name)

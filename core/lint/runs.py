"""Runs one linter on changed files, and on their earlier versions if it finds anything.

- It runs in the sandbox, with no network, and cannot write to the workspace.
- The guard judges each command as one that may change things, as the model's own would be. What
  the guard would ask about, or deny, is not run. Nobody is ever asked.
- All the commands for one batch share `TIME_LIMIT`.
"""

import json
import os
import re
import shlex
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.text import as_displayed, clean, one_line
from pilothouse.core.lint.findings import LintFinding
from pilothouse.core.lint.linters import Installed
from pilothouse.core.protocol.safety import Judged
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.workspace.guard import Guard

TIME_LIMIT: Final = 10.0
_MAX_OUTPUT_BYTES: Final = 8 << 20
_MAX_REASON_LENGTH: Final = 200
_FOUND_SOMETHING_CODE: Final = 1
_NOTHING_TO_LINT: Final = r"No files (found to lint|were processed)|build constraints exclude all"

FindingsByFile = dict[Path, list[LintFinding]]


class LinterFailedError(Exception):
    """A linter is slow or broken. The message completes the sentence "It …"."""


@dataclass(frozen=True)
class FileToLint:
    """A file that a batch changed."""

    path: Path
    before: bytes | None
    """None if it is new."""
    after: bytes


class LinterRun:
    """One linter's work after one batch."""

    def __init__(self, installed: Installed, guard: Guard) -> None:
        self._installed = installed
        self._linter = installed.linter
        self._guard = guard
        self._deadline = time.monotonic() + TIME_LIMIT

    async def lint(self, files: Sequence[Path]) -> FindingsByFile:
        """Leaves out the files that it was not allowed, or declined, to lint."""
        return await self._run(self._linter.now, files, {})

    async def lint_earlier(
        self, files: Sequence[Path], changes: Sequence[FileToLint]
    ) -> FindingsByFile:
        """Lints `files` as they were before `changes`. Leaves out those for which that fails."""
        ending = self._linter.earlier
        groups = [[file] for file in files] if "{file}" in ending else [list(files)]
        temporary = self._guard.workspace.layout.temporary[0]
        found: FindingsByFile = {}
        try:
            with tempfile.TemporaryDirectory(prefix="pilothouse-lint-", dir=temporary) as scratch:
                copies, overlay = self._write_copies(Path(scratch), changes)
                for group in groups:
                    words = _quoted(copies[file] for file in group)
                    values = {"copy": words, "copies": words, "overlay": _quoted([overlay])}
                    found |= await self._run(ending, group, values)
        except (LinterFailedError, OSError):
            pass  # It did work on the files as they are, so it is kept.
        return found

    def _write_copies(
        self, scratch: Path, changes: Sequence[FileToLint]
    ) -> tuple[dict[Path, str], Path]:
        """Returns each file's copy, which is empty for a new file, and the file that lists them."""
        copies = dict.fromkeys((change.path for change in changes), "")
        for change in changes:
            if change.before is not None:
                copy = scratch / "earlier" / self._name_of(change.path)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(change.before)
                copies[change.path] = str(copy)
        overlay = scratch / "overlay.json"
        replacements = {self._name_of(path): copy for path, copy in copies.items()}
        overlay.write_text(json.dumps({"Replace": replacements}))
        return copies, overlay

    async def _run(
        self, ending: str, files: Sequence[Path], values: Mapping[str, str]
    ) -> FindingsByFile:
        command = self._command(ending, files, values)
        if not await self._is_allowed(command):
            return {}
        output = bytearray()

        def keep(chunk: bytes) -> None:
            output.extend(chunk[: _MAX_OUTPUT_BYTES - len(output)])

        time_left = max(0, self._deadline - time.monotonic())
        status = await self._guard.workspace.run(command, Confinement(), keep, time_left)
        if status.code is None and time.monotonic() >= self._deadline:
            raise LinterFailedError(f"took over {TIME_LIMIT:g} s")
        text = as_displayed(output.decode(errors="replace"))
        findings = self._linter.read(text)
        if status.code == 0 or (status.code == _FOUND_SOMETHING_CODE and findings):
            return self._by_file(findings, files)
        if re.search(_NOTHING_TO_LINT, text):
            return {}
        detail = one_line(text, _MAX_REASON_LENGTH)
        raise LinterFailedError(f"{status.description} ({detail or 'no output'})")

    def _command(self, ending: str, files: Sequence[Path], values: Mapping[str, str]) -> str:
        """Paths are relative, as they are in the commands that rules are written for."""
        installed = self._installed
        tree = self._guard.files
        program = installed.program
        if Path(program).is_relative_to(tree.root):
            program = os.path.relpath(program, installed.folder)
        # With `./`, no name can be taken for an option.
        names = [f"./{self._name_of(file)}" for file in files]
        folders = dict.fromkeys(name.rpartition("/")[0] for name in names)
        words = {"file": _quoted(names), "files": _quoted(names), "folders": _quoted(folders)}
        parts = (shlex.quote(program), self._linter.options, ending.format(**words, **values))
        command = " ".join(filter(None, parts))
        if installed.folder == tree.cwd:
            return command
        return f"cd {shlex.quote('./' + os.path.relpath(installed.folder, tree.cwd))} && {command}"

    async def _is_allowed(self, command: str) -> bool:
        verdict, confinement = await self._guard.judge_command(command, None)
        if verdict.effect != "allow" or confinement is None:
            return False
        judged = Judged(
            call_id="lint",
            subject=one_line(clean(command)),
            allowed=True,
            by="engine",
            rule=verdict.basis,
            sandboxed=True,
        )
        self._guard.journal.record_intent(judged)
        return True

    def _by_file(self, findings: Sequence[LintFinding], files: Sequence[Path]) -> FindingsByFile:
        """A linter may print an absolute path, or that of a copy. Both end in the file's name."""
        by_name = {self._name_of(file): file for file in files}
        longest_first = sorted(by_name, key=len, reverse=True)
        found: FindingsByFile = {file: [] for file in files}
        for finding in findings:
            names = (name for name in longest_first if f"/{finding.path}".endswith(f"/{name}"))
            if name := next(names, None):
                found[by_name[name]].append(finding)
        return found

    def _name_of(self, file: Path) -> str:
        return str(file.relative_to(self._installed.folder))


def _quoted(words: Iterable[str | Path]) -> str:
    return shlex.join(map(str, words))

"""Finds the lint that a batch brought in.

- Only a file that the agent changed, may read, and git does not ignore is linted.
- A finding is new if the file had it neither before the batch nor when it was first linted. The
  second matters because a syntax error hides all else, which must not seem new once it is mended.
- A linter that fails is dropped for the session. One that fails in a worktree is dropped only
  there, since it may just lack what the project's own tree has installed.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.errors import SandboxError
from pilothouse.core.base.text import clean
from pilothouse.core.lint.findings import LintFinding, Version, new_findings, on_changed_lines
from pilothouse.core.lint.linters import SETTINGS_FILES, Installed, linters_for
from pilothouse.core.lint.runs import FileToLint, LinterFailedError, LinterRun
from pilothouse.core.protocol.safety import LinterDropped
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.session.file_changes import CommandSpan, Work
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.checkpoint_store import UNKEPT
from pilothouse.core.undo.changes import NetChange, net_changes
from pilothouse.core.workspace.guard import Guard

MAX_FILES: Final = 50
"""A batch that changes more has run a generator or a formatter, and is not linted."""
_REGULAR_FILE_MODES: Final = "100"


@dataclass
class _Linted:
    """What one linter has said of one file."""

    first: Version
    last: Version


class BatchLinter:
    """Lints one agent's batches, and remembers enough to lint no version of a file twice."""

    def __init__(self, guard: Guard, session_journal: Journal) -> None:
        self._guard = guard
        self._session_journal = session_journal
        self._linted: dict[tuple[Installed, Path], _Linted] = {}

    async def new_findings(self, work: Sequence[Work]) -> dict[str, list[LintFinding]]:
        """Returns them by linter. Raises `GitError` or `OSError` if the store cannot be read."""
        store = self._guard.workspace.recorder.store
        changes = await net_changes(store, filter(_is_authored, work))
        if any(Path(change.path).name in SETTINGS_FILES for change in changes):
            self._linted.clear()
        found: dict[str, list[LintFinding]] = {}
        for installed, its_changes in (await asyncio.to_thread(self._by_linter, changes)).items():
            name = installed.linter.program
            if self._is_dropped(name):
                continue
            try:
                findings = await self._lint(installed, await self._load(its_changes, changes))
            except LinterFailedError as failure:
                self._drop(name, str(failure))
            except SandboxError as error:
                self._drop(name, f"could not start ({error})")
            else:
                found.setdefault(name, []).extend(findings)
        return {name: findings for name, findings in found.items() if findings}

    def _by_linter(self, changes: Sequence[NetChange]) -> dict[Installed, list[NetChange]]:
        guard = self._guard
        policy = guard.policy
        roots = (guard.files.root, *policy.other_roots)
        written = [change for change in changes if _is_lintable(change)]
        if len(written) > MAX_FILES:
            return {}
        by_linter: dict[Installed, list[NetChange]] = {}
        for change in written:
            path = guard.files.root / change.path
            for installed in linters_for(path, roots, guard.workspace.shell):
                if policy.judge_read(path, path).effect == "allow" and path.is_file():
                    by_linter.setdefault(installed, []).append(change)
        return by_linter

    async def _load(
        self, changes: Sequence[NetChange], all_changes: Sequence[NetChange]
    ) -> list[FileToLint]:
        earlier = [_state_before(change, all_changes) for change in changes]
        states = {*earlier, *(change.after for change in changes)}
        contents = await self._guard.workspace.recorder.store.contents(states)
        root = self._guard.files.root
        return [
            FileToLint(
                root / change.path, contents[state] if state else None, contents[change.after]
            )
            for change, state in zip(changes, earlier, strict=True)
        ]

    async def _lint(self, installed: Installed, files: Sequence[FileToLint]) -> list[LintFinding]:
        run = LinterRun(installed, self._guard)
        now = await run.lint([file.path for file in files])
        before = {file.path: self._known_findings(installed, file) for file in files}
        unknown = [path for path, findings in now.items() if findings and before[path] is None]
        if unknown:
            before |= await run.lint_earlier(unknown, files)
        new = []
        for file in files:
            if file.path in now:
                findings = await asyncio.to_thread(
                    self._compare, installed, file, before[file.path], now[file.path]
                )
                name = self._guard.files.display_path(file.path)
                new += sorted(finding._replace(path=name) for finding in findings)
        return new

    def _known_findings(
        self, installed: Installed, file: FileToLint
    ) -> Sequence[LintFinding] | None:
        """Returns what the file had before the batch, if that needs no run."""
        if file.before is None:
            return []
        linted = self._linted.get((installed, file.path))
        if linted and linted.last.text == _text_of(file.before):
            return linted.last.findings
        return None

    def _compare(
        self,
        installed: Installed,
        file: FileToLint,
        findings_before: Sequence[LintFinding] | None,
        findings_now: Sequence[LintFinding],
    ) -> list[LintFinding]:
        is_known = self._known_findings(installed, file) is not None
        is_exact = is_known or (findings_before is not None and installed.copies_are_exact)
        before = Version(_text_of(file.before or b""), findings_before or [])
        after = Version(_text_of(file.after), findings_now)
        first = before if is_exact else after
        is_first_time = (installed, file.path) not in self._linted
        linted = self._linted.setdefault((installed, file.path), _Linted(first, after))
        linted.last = after
        if not findings_now:
            return []
        new = new_findings(before, after)
        if not is_exact:
            new = on_changed_lines(new, before.text, after.text)
        if is_first_time:
            return new
        since_first = set(new_findings(linted.first, after))
        return [finding for finding in new if finding in since_first]

    def _is_dropped(self, name: str) -> bool:
        journals = (self._session_journal, self._guard.journal)
        return any(name in journal.state.dropped_linters for journal in journals)

    def _drop(self, name: str, reason: str) -> None:
        is_in_worktree = bool(self._guard.policy.other_roots)
        journal = self._guard.journal if is_in_worktree else self._session_journal
        journal.record(LinterDropped(linter=name, reason=clean(reason)))
        journal.notify(
            f"Edits are not linted with {name} for the rest of this session: it {reason}. "
            "The setting lint = false switches linting off.",
            "warning",
        )


def _is_authored(work: Work) -> bool:
    """What a checkout or a merge brings in is somebody else's lint."""
    if not isinstance(work, CommandSpan):
        return True
    return not any(part.program == "git" for part in analyse(work.start.command).changing_parts)


def _is_lintable(change: NetChange) -> bool:
    if change.is_ignored or change.is_doubtful or Path(change.path).is_absolute():
        return False
    return change.after.startswith(_REGULAR_FILE_MODES) and change.before != UNKEPT


def _state_before(change: NetChange, all_changes: Sequence[NetChange]) -> str:
    """A new file may be one that was moved, and keeps its findings."""
    if change.before:
        return change.before
    removed = [each for each in all_changes if not each.after and each.before != UNKEPT]
    same_content = [each for each in removed if each.before == change.after]
    same_name = [each for each in removed if Path(each.path).name == Path(change.path).name]
    same_kind = [each for each in removed if Path(each.path).suffix == Path(change.path).suffix]
    sources = same_content or same_name or same_kind
    return sources[0].before if sources else ""


def _text_of(data: bytes) -> str:
    decoded = decode_text(data)
    return decoded[0] if decoded else ""

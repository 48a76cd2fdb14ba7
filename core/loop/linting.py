"""Tells the model and the person of the lint that a batch brought in. It never blocks anything."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.debug_log import report_bug
from pilothouse.core.base.errors import HaltError
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.session.file_changes import Work
from pilothouse.core.system.git import GitError

if TYPE_CHECKING:
    from pilothouse.core.lint.batch import BatchLinter
    from pilothouse.core.lint.findings import LintFinding

_MOST_FOR_THE_MODEL: Final = 20
_MOST_ON_SCREEN: Final = 5
_MAX_MESSAGE_LENGTH: Final = 200

_logger = logging.getLogger(__name__)


class Linting:
    """The linting of one turn's batches."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @asynccontextmanager
    async def after(self, calls: Sequence[ToolCall]) -> AsyncIterator[None]:
        """Lints what changes in the block, which runs `calls`, unless it is cut off."""
        runtime = self._runtime
        earlier_count = len(runtime.workspace.recorder.log.changes)
        yield
        work = runtime.workspace.recorder.log.changes[earlier_count:]
        # Another agent in the same tree may have made changes while this one only read.
        if work and any(runtime.toolbox.effect_of_call(call) != "none" for call in calls):
            await self._lint(work)

    async def _lint(self, work: Sequence[Work]) -> None:
        if not await self._may_run_linters():
            return
        journal = self._runtime.journal
        try:
            found = await self._linter.new_findings(work)
        except HaltError:
            raise
        except (GitError, OSError):
            _logger.warning("The changed files could not be read for linting", exc_info=True)
            return
        except Exception as error:  # noqa: BLE001  A fault in an extra must not cost the turn.
            journal.notify_once(report_bug(error, "linting"), "warning")
            return
        for linter, findings in found.items():
            heading = f"{linter}: {counted(len(findings), 'new finding')}"
            journal.notify(f"{heading}\n{_listed(findings, _MOST_ON_SCREEN)}", "warning")
            listing = _listed(findings, _MOST_FOR_THE_MODEL)
            journal.queue_note(note("lint_findings", linter=linter, findings=listing))

    async def _may_run_linters(self) -> bool:
        """A linter's settings can be code, which an agent that edits files could have written."""
        runtime = self._runtime
        may_run_commands = any(tool.traits.runs_command for tool in runtime.toolbox.tools)
        if not (runtime.settings.lint and runtime.may_change and may_run_commands):
            return False
        return runtime.guard.level != "ask" and await runtime.workspace.sandbox.ready()

    @cached_property
    def _linter(self) -> "BatchLinter":
        from pilothouse.core.lint.batch import BatchLinter  # Late, for a quick start.

        return BatchLinter(self._runtime.guard, self._runtime.shared.pool.journal)


def _listed(findings: Sequence["LintFinding"], most: int) -> str:
    rows = [
        f"{one_line(path)}:{line}: {one_line(message, _MAX_MESSAGE_LENGTH)}"
        for path, line, message in findings[:most]
    ]
    if len(findings) > most:
        rows.append(f"And {len(findings) - most:,} more.")
    # A message can quote a file, and must not pass for the end of a note.
    return "\n".join(rows).replace("</pilothouse>", "</ pilothouse>")

"""Runs a check's command so that its runner names every test, and reads what that runner says."""

import json
import re
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.text import clean
from pilothouse.core.proof.commands import runs_tests, with_pipefail
from pilothouse.core.proof.evidence import Run
from pilothouse.core.proof.results import TestResults
from pilothouse.core.proof.runners.reading import ResultReader, instrument, read_junit
from pilothouse.core.protocol.entries import ToolFinished
from pilothouse.core.protocol.plans import CheckFinished
from pilothouse.core.protocol.proof import TestCounts
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.workspace.workspace import Workspace

VERSION: Final = 1
"""Of the file that holds a run's results."""
_MOST_FAILURES_LOGGED: Final = 50
_LAST_CLIP: Final = r"(?<!\|)\| *(tail|head|cat)( +[-+]?\w+)* *$"
_READ_BYTES: Final = 1 << 20

Sink = Callable[[bytes], object]
Execute = Callable[[str, Sink, Mapping[str, str]], Awaitable[ExitStatus]]
"""Runs a command somewhere, with its output going to the sink, in the given environment."""


async def run_and_read(
    execute: Execute, command: str, workspace: Workspace, sink: Sink
) -> tuple[ExitStatus, TestResults | None]:
    """`sink` gets the output, less the lines that only list a passing test."""
    env = workspace.shell.env
    if command.lstrip().startswith("! "):
        # It asks for a failure, so the runner's own word means the opposite of the check's.
        return await execute(command, sink, env), None
    instrumented = instrument(with_pipefail(_unclipped(command)))
    reader = ResultReader(workspace.files.root)

    def read(chunk: bytes) -> None:
        if worth_showing := reader.feed(chunk):
            sink(worth_showing)

    try:
        status = await execute(instrumented.command, read, instrumented.env(env))
    finally:
        sink(reader.rest())
    return status, reader.finish()


def _unclipped(command: str) -> str:
    """Drops a last `| tail` or the like from a test command, since it would hide results."""
    return re.sub(_LAST_CLIP, "", command) if runs_tests(command) else command


def junit_results(data: bytes | None) -> TestResults | None:
    """A report that is missing or broken leaves the run to its output and its exit code."""
    try:
        return read_junit(data) if data else None
    except ValueError:
        return None


def count_results(results: TestResults, folder: Path | None = None) -> TestCounts:
    """Returns what the log keeps. With a `folder`, the whole goes to a file there."""
    red = [*results.failures, *results.load_errors][:_MOST_FAILURES_LOGGED]
    return TestCounts(
        passed=results.passed,
        failed=results.failed,
        skipped=results.skipped,
        failures={clean(id): clean(results.reasons.get(id, "")) for id in red},
        saved=_save(results, folder) if folder else None,
    )


def run_of_check(entry: CheckFinished) -> Run:
    results = _load(entry.tests) if entry.tests else None
    return Run(entry.exit_code, results, entry.output, entry.ending)


def run_of_call(entry: ToolFinished) -> Run:
    """Reads the whole output of one of the model's own commands, not just what it was shown."""
    reader = ResultReader()
    try:
        with Path(entry.saved or "").open("rb") as file:
            while chunk := file.read(_READ_BYTES):
                reader.feed(chunk)
    except OSError:
        reader.feed(f"{entry.output}\n".encode())
    return Run(
        entry.exit_code, reader.finish(), entry.output, f"exited with code {entry.exit_code}"
    )


def _save(results: TestResults, folder: Path) -> str | None:
    try:
        make_private(folder)
        with tempfile.NamedTemporaryFile("w", suffix=".json", dir=folder, delete=False) as file:
            json.dump({"version": VERSION, **asdict(results)}, file)
    except OSError:
        return None
    return file.name


def _load(counts: TestCounts) -> TestResults:
    """Without the file, as in a copy of the log, the counts and the first failures are known."""
    try:
        fields = json.loads(Path(counts.saved or "").read_bytes())
        if fields.pop("version") == VERSION:
            return TestResults(**fields | {"load_errors": tuple(fields["load_errors"])})
    except (OSError, ValueError):
        pass
    return TestResults(
        outcomes=dict.fromkeys(counts.failures, "failed"),
        passed=counts.passed,
        failed=counts.failed,
        skipped=counts.skipped,
        reasons=counts.failures,
    )

"""Lists and searches files, with ripgrep when it is installed and `plain_search.py` when not.

The two programs do as little as they can: they walk a folder, and print lines. What to search is
chosen in `search_scope.py`, and what to show in `search_results.py`, so both give the same answer.
"""

import asyncio
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import ToolError
from pilothouse.core.system.git import GitError, run_git, split_at_nuls
from pilothouse.core.system.processes import run_process
from pilothouse.core.system.search_results import SearchResults
from pilothouse.core.system.shell import Shell

TIMEOUT: Final = 60.0
MAX_LINE_LENGTH: Final = 400

_RIPGREP_OPTIONS: Final = (
    "--no-config",
    "--no-messages",
    "--hidden",
    "--no-require-git",
    "--glob=!.git",
)
_RIPGREP_MATCH_OPTIONS: Final = (
    "--with-filename",
    "--null",
    "--line-number",
    "--no-heading",
    "--crlf",
    "--sort=path",
    f"--max-columns={MAX_LINE_LENGTH}",
    "--max-columns-preview",
    "--auto-hybrid-regex",  # For look-around. `--engine=auto` is the same, but needs version 12.
)
_ERROR_EXIT_CODE: Final = 2
"""Code 1 only means that nothing matched."""
_MAX_PATH_CHARACTERS: Final = 60_000
"""Of the paths on one command line, which the system limits."""
# A process of its own, because only a process can be stopped in the middle of a slow pattern.
_PLAIN_SEARCH: Final = (sys.executable, "-P", str(Path(__file__).with_name("plain_search.py")))


@dataclass(frozen=True)
class Query:
    """What to look for in a file, and which lines to print."""

    pattern: str
    literal: bool = False
    ignore_case: bool = False
    multiline: bool = False
    """A dot matches a line feed too."""
    before: int = 0
    after: int = 0
    first_only: bool = False
    """One match in each file is enough."""

    @property
    def spans_lines(self) -> bool:
        """Whether that was asked for, or the pattern has a line feed and so needs it."""
        if self.multiline or "\n" in self.pattern:
            return True
        escapes_and_classes = re.findall(r"\\.|\[(?:\\.|[^\]\\])*\]", self.pattern)
        return not self.literal and r"\n" in escapes_and_classes


async def list_files(shell: Shell, folder: Path) -> list[str]:
    """Returns the files under `folder` that git tracks or does not ignore, relative to it."""
    walked = await walk_files(shell, folder)
    return walked + await tracked_besides(shell, folder, walked)


async def walk_files(shell: Shell, folder: Path, *, unfiltered: bool = False) -> list[str]:
    """Returns the files that a search of `folder` reaches. `unfiltered` lifts the ignore rules."""
    if ripgrep := shell.which("rg"):
        argv = [ripgrep, *_RIPGREP_OPTIONS, "--files", "--null"]
        if unfiltered:
            argv.append("--no-ignore")
    else:
        argv = [*_PLAIN_SEARCH, json.dumps({"unfiltered": unfiltered})]
    chunks: list[bytes] = []
    status = await run_process(argv, cwd=folder, env=shell.env, timeout=TIMEOUT, sink=chunks.append)
    if status.code is None:
        raise ToolError(f"Listing the files {status.description}. Give a narrower path.")
    return split_at_nuls(b"".join(chunks))


async def tracked_besides(shell: Shell, folder: Path, walked: Sequence[str]) -> list[str]:
    """Returns the files that git tracks, but that an ignore rule hid from a walk."""
    # The repository's settings can name a program as the monitor, and this runs in no sandbox.
    arguments = ("-c", "core.fsmonitor=", "ls-files", "-z")
    try:
        tracked = await run_git(*arguments, cwd=folder, env=shell.env, timeout=TIMEOUT)
    except GitError:
        return []  # There is no repository, or no git.

    def regular_files() -> list[str]:
        missed = sorted(set(split_at_nuls(tracked)).difference(walked))
        paths = ((name, f"{folder}/{name}") for name in missed)
        # Unlike a `Path`, these do not raise for a folder that is closed to us.
        return [name for name, path in paths if os.path.isfile(path) and not os.path.islink(path)]  # noqa: PTH113, PTH114

    return await asyncio.to_thread(regular_files)


async def search(
    shell: Shell, query: Query, paths: Sequence[str], results: SearchResults, *, unfiltered: bool
) -> None:
    """Feeds `results` from each of `paths`. A folder is walked, and a file is always searched."""
    command = _search_command(shell, query, unfiltered=unfiltered)
    try:
        async with asyncio.timeout(TIMEOUT):
            for some_paths in _in_command_lines(paths):
                failed = await _run_search(shell, [*command, *some_paths], results.feed)
                # It also fails if a file cannot be read, which spoils no other file's matches.
                if failed and results.messages and not results.found_any:
                    raise ToolError(_bad_pattern(results.messages))
    except TimeoutError:
        raise ToolError(
            f"The search timed out after {TIMEOUT:g} s. Give a narrower path or a simpler pattern."
        ) from None


async def _run_search(shell: Shell, argv: list[str], sink: Callable[[bytes], None]) -> bool:
    """Returns whether the program reported an error."""
    status = await run_process(argv, cwd=shell.cwd, env=shell.env, timeout=None, sink=sink)
    if status.code is None:
        raise ToolError(f"The search {status.description}. Give a simpler pattern.")
    return status.code >= _ERROR_EXIT_CODE


def _bad_pattern(messages: Sequence[str]) -> str:
    advice = "The pattern is not a regular expression that works here. For plain text, set literal."
    return "\n".join([advice, *messages])


def _search_command(shell: Shell, query: Query, *, unfiltered: bool) -> list[str]:
    """Returns the command, to which the paths are still to be added."""
    ripgrep = shell.which("rg")
    if not ripgrep:
        more = {"spans_lines": query.spans_lines, "width": MAX_LINE_LENGTH}
        options = {"unfiltered": unfiltered, "query": asdict(query) | more}
        return [*_PLAIN_SEARCH, json.dumps(options)]
    switches = {
        "--no-ignore": unfiltered,
        "--fixed-strings": query.literal,
        "--ignore-case": query.ignore_case,
        "--multiline": query.spans_lines,
        "--multiline-dotall": query.multiline,
        "--max-count=1": query.first_only,
    }
    return [
        ripgrep,
        *_RIPGREP_OPTIONS,
        *_RIPGREP_MATCH_OPTIONS,
        *(switch for switch, is_on in switches.items() if is_on),
        f"--before-context={query.before}",
        f"--after-context={query.after}",
        "--regexp",
        query.pattern,
        "--",
    ]


def _in_command_lines(paths: Sequence[str]) -> Iterator[list[str]]:
    some_paths: list[str] = []
    length = 0
    for path in paths:
        some_paths.append("./-" if path == "-" else path)  # Alone, it would mean standard input.
        length += len(path) + 1
        if length > _MAX_PATH_CHARACTERS:
            yield some_paths
            some_paths = []
            length = 0
    if some_paths:
        yield some_paths

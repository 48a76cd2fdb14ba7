"""Searches the files that git does not ignore, with ripgrep when it is installed."""

import os
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import ToolError
from pilothouse.core.system.capture import Capture
from pilothouse.core.system.git import split_at_nuls
from pilothouse.core.system.processes import run_process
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
_RIPGREP_MATCH_FORMAT: Final = (
    "--with-filename",
    "--null",
    "--line-number",
    "--no-heading",
    "--crlf",
    "--sort=path",
    f"--max-columns={MAX_LINE_LENGTH}",
    "--max-columns-preview",
)
_ERROR_EXIT_CODE: Final = 2
"""Code 1 only means that nothing matched."""
# A process of its own, because only a process can be stopped in the middle of a slow pattern.
_PLAIN_SEARCH: Final = (sys.executable, "-P", str(Path(__file__).with_name("plain_search.py")))


async def list_files(shell: Shell, folder: Path) -> list[str]:
    """Returns the files under `folder` that git does not ignore, relative to it."""
    if ripgrep := shell.which("rg"):
        argv = [ripgrep, *_RIPGREP_OPTIONS, "--files", "--null"]
    else:
        argv = list(_PLAIN_SEARCH)
    chunks: list[bytes] = []
    status = await run_process(argv, cwd=folder, env=shell.env, timeout=TIMEOUT, sink=chunks.append)
    if status.code is None:
        raise ToolError(f"Listing the files {status.description}. Give a narrower path.")
    return split_at_nuls(b"".join(chunks))


async def matching_lines(
    shell: Shell, pattern: str, path: str, may_show: Callable[[str], bool]
) -> str:
    """Returns `path:line:text` for each match, in the files for which `may_show` holds."""
    argv = _search_command(shell, pattern, path)
    with closing(shell.capture()) as capture:
        matches = _MatchFilter(capture, may_show)
        status = await run_process(
            argv, cwd=shell.cwd, env=shell.env, timeout=TIMEOUT, sink=matches.feed
        )
    output = capture.text()
    if status.code is None:
        raise ToolError(
            f"The search {status.description}. Give a narrower path or a simpler pattern."
        )
    # That code also means that some file could not be read, which spoils no other file's matches.
    if status.code >= _ERROR_EXIT_CODE and output and not matches.found_any:
        if "No files were searched" in output:
            return ""
        raise ToolError(f"The pattern is not a regular expression that works here.\n{output}")
    return output


def _search_command(shell: Shell, pattern: str, path: str) -> list[str]:
    ripgrep = shell.which("rg")
    if not ripgrep:
        return [*_PLAIN_SEARCH, pattern, path, str(MAX_LINE_LENGTH)]
    argv = [ripgrep, *_RIPGREP_OPTIONS, *_RIPGREP_MATCH_FORMAT, f"--regexp={pattern}"]
    if path == ".":  # If it were named, each path in the output would start with `./`.
        return argv
    if path == "-":  # Alone, it would mean standard input.
        path = "./-"
    return [*argv, "--", path]


class _MatchFilter:
    """Passes a search's output to a capture, without the matches in files that may not be shown.

    In a match, a NUL ends the file's name. A line with no NUL is a message, and always passes.
    """

    def __init__(self, capture: Capture, may_show: Callable[[str], bool]) -> None:
        self._capture = capture
        self._may_show = may_show
        self._current_file: bytes | None = None
        self._show_current_file = True
        self._partial_line = b""

    @property
    def found_any(self) -> bool:
        """Whether there was any match, shown or not."""
        return self._current_file is not None

    def feed(self, chunk: bytes) -> None:
        *lines, self._partial_line = (self._partial_line + chunk).split(b"\n")
        passed = []
        for line in lines:
            file, nul, _ = line.partition(b"\0")
            # A file's matches come together, so `may_show` is asked once for each file.
            if nul and file != self._current_file:
                self._current_file = file
                self._show_current_file = self._may_show(os.fsdecode(file))
            if self._show_current_file or not nul:
                passed.append(line.replace(b"\0", b":", 1) + b"\n")
        self._capture.feed(b"".join(passed))

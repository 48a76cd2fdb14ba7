"""Searches the files that git does not ignore, with ripgrep when it is installed."""

import os
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import ToolError
from pilothouse.core.system.capture import Capture
from pilothouse.core.system.processes import run_process
from pilothouse.core.system.shell import Shell

TIMEOUT: Final = 60.0
LONGEST_LINE: Final = 400

_RIPGREP: Final = ("--no-config", "--no-messages", "--hidden", "--no-require-git", "--glob=!.git")
_MATCH_FORMAT: Final = (
    "--with-filename",
    "--null",
    "--line-number",
    "--no-heading",
    "--crlf",
    "--sort=path",
    f"--max-columns={LONGEST_LINE}",
    "--max-columns-preview",
)
# A process of its own, because only a process can be stopped in the middle of a slow pattern.
_PLAIN: Final = (sys.executable, "-P", str(Path(__file__).with_name("plain_search.py")))


async def list_files(shell: Shell, folder: Path) -> list[str]:
    """Paths relative to `folder`."""
    ripgrep = shell.which("rg")
    argv = [ripgrep, *_RIPGREP, "--files", "--null"] if ripgrep else [*_PLAIN]
    chunks: list[bytes] = []
    ending = await run_process(argv, cwd=folder, env=shell.env, timeout=TIMEOUT, sink=chunks.append)
    if ending.code is None:
        raise ToolError(f"Listing the files {ending.description}. Give a narrower path.")
    return os.fsdecode(b"".join(chunks)).split("\0")[:-1]


async def matching_lines(
    shell: Shell, pattern: str, path: str, may_show: Callable[[str], bool]
) -> str:
    """`path:line:text` for each match, in the files for which `may_show` holds."""
    if ripgrep := shell.which("rg"):
        where = [] if path == "." else ["--", f"./{path}" if path == "-" else path]
        argv = [ripgrep, *_RIPGREP, *_MATCH_FORMAT, f"--regexp={pattern}", *where]
    else:
        argv = [*_PLAIN, pattern, path, str(LONGEST_LINE)]
    with closing(shell.capture()) as capture:
        sieve = _Sieve(capture, may_show)
        ending = await run_process(
            argv, cwd=shell.cwd, env=shell.env, timeout=TIMEOUT, sink=sieve.feed
        )
    output = capture.text()
    if ending.code is None:
        raise ToolError(
            f"The search {ending.description}. Give a narrower path or a simpler pattern."
        )
    # Code 2 also means that some file could not be read, which spoils no other file's matches.
    if ending.code > 1 and output and sieve.file is None:
        if "No files were searched" in output:
            return ""
        raise ToolError(f"The pattern is not a regular expression that works here.\n{output}")
    return output


class _Sieve:
    """Takes lines in which a NUL ends the file's name."""

    def __init__(self, capture: Capture, may_show: Callable[[str], bool]) -> None:
        self._capture, self._may_show = capture, may_show
        self.file: bytes | None = None
        self._shown, self._rest = True, b""

    def feed(self, chunk: bytes) -> None:
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        kept = []
        for line in lines:
            file, is_match, _ = line.partition(b"\0")
            if is_match and file != self.file:
                self.file, self._shown = file, self._may_show(os.fsdecode(file))
            if self._shown or not is_match:
                kept.append(line.replace(b"\0", b":", 1) + b"\n")
        self._capture.feed(b"".join(kept))

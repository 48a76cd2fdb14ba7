"""Searches the files that git does not ignore, with ripgrep when it is installed."""

import os
import sys
from pathlib import Path
from typing import Final

from pilothouse.core.errors import ToolError
from pilothouse.core.workspace.processes import run_process
from pilothouse.core.workspace.shell import Shell

TIMEOUT: Final = 60.0
LONGEST_LINE: Final = 400

_RIPGREP: Final = ("--no-config", "--no-messages", "--hidden", "--no-require-git", "--glob=!.git")
_MATCH_FORMAT: Final = (
    "--with-filename",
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
        raise ToolError(f"Listing the files {ending.words}. Give a narrower path.")
    return os.fsdecode(b"".join(chunks)).split("\0")[:-1]


async def matching_lines(shell: Shell, pattern: str, path: str) -> str:
    """`path:line:text` for each match."""
    if ripgrep := shell.which("rg"):
        where = [] if path == "." else ["--", f"./{path}" if path == "-" else path]
        argv = [ripgrep, *_RIPGREP, *_MATCH_FORMAT, f"--regexp={pattern}", *where]
    else:
        argv = [*_PLAIN, pattern, path, str(LONGEST_LINE)]
    capture = shell.capture()
    ending = await shell.execute(argv, capture, TIMEOUT)
    output = capture.text()
    if ending.code is None:
        raise ToolError(f"The search {ending.words}. Give a narrower path or a simpler pattern.")
    # Code 2 also means that some file could not be read, which spoils no other file's matches.
    if ending.code > 1 and output and not _is_match(output.partition("\n")[0]):
        if "No files were searched" in output:
            return ""
        raise ToolError(f"The pattern is not a regular expression that works here.\n{output}")
    return output


def _is_match(line: str) -> bool:
    return any(field.isdigit() for field in line.split(":")[1:-1])

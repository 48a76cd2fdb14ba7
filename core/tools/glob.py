"""The tool that finds files by name."""

import asyncio
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Final

from pilothouse.core.base.errors import ToolError
from pilothouse.core.system.files import Files
from pilothouse.core.system.search import list_files
from pilothouse.core.tools.base import CallContext, Tool, ToolOutput
from pilothouse.core.tools.grep import PatternArguments
from pilothouse.core.workspace.permissions import ReadPath

_WILDCARDS: Final = frozenset("*?[{")
_STARTS_OF_A_PATH: Final = ("/", "./", "../", "~/")


class Glob(Tool[PatternArguments]):
    """Lists the files that match a pattern, less those that git ignores."""

    name = "glob"
    effect = "none"
    arguments = PatternArguments

    def permission(self, arguments: PatternArguments, context: CallContext) -> ReadPath:
        folder, _ = _folder_and_pattern(arguments, context.files)
        return ReadPath(str(folder))

    async def run(self, arguments: PatternArguments, context: CallContext) -> ToolOutput:
        _, pattern = _folder_and_pattern(arguments, context.files)
        folder = context.granted_path
        names = await list_files(context.shell, folder) if folder.is_dir() else []
        matches = await asyncio.to_thread(_matching, names, pattern)
        listing = "\n".join(context.files.display_path(folder / name) for name in matches)
        return ToolOutput(context.bounded(listing) or "No files match.")


def _folder_and_pattern(arguments: PatternArguments, files: Files) -> tuple[Path, str]:
    """Returns the folder to search, which the pattern may lead out of `path`, and the rest."""
    folder = files.resolve(arguments.path)
    files.require(folder)
    if not folder.is_dir():
        raise ToolError(
            f"{files.display_path(folder)} is not a folder. Give the folder to search in."
        )
    pattern = arguments.pattern
    if "/" not in pattern:
        return folder, f"**/{pattern}"
    if not pattern.startswith(_STARTS_OF_A_PATH):
        return folder, pattern
    *folders, last = PurePosixPath(pattern).parts or ("*",)
    fixed = list(takewhile(_WILDCARDS.isdisjoint, folders))
    start = PurePosixPath(*fixed)
    folder = files.resolve(str(start if pattern.startswith("~") else folder / start))
    return folder, "/".join([*folders[len(fixed) :], last])


def _matching(names: list[str], pattern: str) -> list[str]:
    from wcmatch import glob

    try:
        matcher = glob.compile(pattern, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.CASE)
        return sorted(filter(matcher.match, names))
    except Exception as error:  # The library's error for too many alternatives is private.
        raise ToolError(f"The pattern cannot be used ({error}). Simplify it.") from error

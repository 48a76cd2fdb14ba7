"""The tool that finds files by name."""

import asyncio
from pathlib import Path

from pilothouse.core.base.errors import ToolError
from pilothouse.core.system.files import Files
from pilothouse.core.system.globs import follow_named_folders, glob_matcher
from pilothouse.core.system.search_scope import SearchScope, find_scope
from pilothouse.core.tools.base import CallContext, Tool, ToolOutput
from pilothouse.core.tools.grep import PatternArguments
from pilothouse.core.workspace.permissions import ReadPath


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
        if not folder.is_dir():
            return ToolOutput("No files match.")
        scope = await find_scope(context.shell, folder)
        listing = await asyncio.to_thread(_listing, scope, pattern, context.files)
        return ToolOutput(context.bounded(listing))


def _folder_and_pattern(arguments: PatternArguments, files: Files) -> tuple[Path, str]:
    """Returns the folder to search, which the pattern may lead out of `path`, and the rest."""
    folder = files.resolve(arguments.path)
    files.require(folder)
    if not folder.is_dir():
        raise ToolError(
            f"{files.display_path(folder)} is not a folder. Give the folder to search in."
        )
    return follow_named_folders(arguments.pattern, folder, files)


def _listing(scope: SearchScope, pattern: str, files: Files) -> str:
    names = [*scope.files, *scope.folder_links]
    is_wanted = glob_matcher([pattern], [*names, *scope.ignored_files])
    rows = [files.display_path(scope.folder / name) for name in sorted(filter(is_wanted, names))]
    note = scope.skipped_note(is_wanted, files.display_path, found_any=bool(rows))
    return "\n".join([*(rows or ["No files match."]), note])

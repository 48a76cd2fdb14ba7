import asyncio
from itertools import takewhile
from pathlib import PurePosixPath

from pilothouse.core.base.errors import ToolError
from pilothouse.core.system.search import list_files
from pilothouse.core.tools.base import CallContext, Tool, ToolOutput
from pilothouse.core.tools.grep import SearchArguments


class Glob(Tool[SearchArguments]):
    name, effect, arguments = "glob", "none", SearchArguments

    async def run(self, arguments: SearchArguments, context: CallContext) -> ToolOutput:
        files = context.files
        folder, pattern = files.resolve(arguments.path), arguments.pattern
        files.require(folder)
        if not folder.is_dir():
            raise ToolError(f"{files.shown(folder)} is not a folder. Give the folder to search in.")
        if pattern.startswith(("/", "./", "../", "~/")):
            *folders, last = PurePosixPath(pattern).parts or ("*",)
            fixed = list(takewhile(lambda part: not set(part) & set("*?[{"), folders))
            start = PurePosixPath(*fixed)
            folder = files.resolve(str(start if pattern[0] == "~" else folder / start))
            pattern = "/".join([*folders[len(fixed) :], last])
        elif "/" not in pattern:
            pattern = f"**/{pattern}"
        await context.guard.permit_read(context.asking, str(folder))
        names = await list_files(context.shell, folder) if folder.is_dir() else []
        found = await asyncio.to_thread(_matching, names, pattern)
        listing = "\n".join(files.shown(folder / name) for name in found)
        return ToolOutput(context.bounded(listing) or "No files match.")


def _matching(names: list[str], pattern: str) -> list[str]:
    from wcmatch import glob

    try:
        matcher = glob.compile(pattern, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.CASE)
        return sorted(filter(matcher.match, names))
    except Exception as error:  # The library's error for too many alternatives is private.
        raise ToolError(f"The pattern cannot be used ({error}). Simplify it.") from None

"""The tool that searches files' contents."""

import asyncio
import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import one_line
from pilothouse.core.system.files import Files
from pilothouse.core.system.globs import (
    follow_named_folders,
    glob_matcher,
    glob_of_type,
    split_globs,
)
from pilothouse.core.system.search import Query, search
from pilothouse.core.system.search_results import Layout, Rows, SearchResults
from pilothouse.core.system.search_scope import SearchScope, find_scope
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput
from pilothouse.core.workspace.permissions import ReadPath


class PatternArguments(Arguments):
    """What to look for, and where."""

    pattern: str
    path: str = "."


class GrepArguments(PatternArguments):
    """Also which files to search, and what to show of them."""

    glob: str = Field("", description="Such as *.{ts,tsx} or !tests/**")
    context: int = Field(0, ge=0, le=100_000, description="Lines around a match")
    literal: bool = False
    files_only: bool = False

    # Models that were trained on other agents' tools send these, so they work but are not offered.
    type: SkipJsonSchema[str] = ""
    ignore_case: SkipJsonSchema[bool] = False
    multiline: SkipJsonSchema[bool] = False
    before: SkipJsonSchema[int | None] = Field(None, ge=0, le=100_000)
    after: SkipJsonSchema[int | None] = Field(None, ge=0, le=100_000)
    count: SkipJsonSchema[bool] = False
    limit: SkipJsonSchema[int] = Field(0, ge=0)
    """Rows to show, or 0 for all."""
    offset: SkipJsonSchema[int] = Field(0, ge=0)


class Grep(Tool[GrepArguments]):
    """Shows matching lines, but none from a file that `read` would have to ask about."""

    name = "grep"
    effect = "none"
    arguments = GrepArguments

    def permission(self, arguments: GrepArguments, context: CallContext) -> ReadPath:
        path, _ = _path_and_globs(arguments, context.files)
        return ReadPath(path)

    async def run(self, arguments: GrepArguments, context: CallContext) -> ToolOutput:
        files = context.files
        path = context.granted_path
        files.require(path)
        if path.is_file():
            rows = await _search(arguments, context, [_from_cwd(path, files)], unfiltered=False)
            return ToolOutput(rows or "No matches.")
        if not path.is_dir():
            raise ToolError(f"{files.display_path(path)} is neither a file nor a folder.")

        scope = await find_scope(context.shell, path)
        is_wanted = await asyncio.to_thread(_file_filter, arguments, scope, files)
        paths = await asyncio.to_thread(_paths_to_search, scope, is_wanted, files)
        rows = await _search(arguments, context, paths, unfiltered=scope.unfiltered)
        note = await asyncio.to_thread(
            scope.skipped_note, is_wanted or bool, files.display_path, found_any=bool(rows)
        )
        nothing = "No matches." if paths else "No matches: no file fits the glob or the type."
        return ToolOutput(f"{rows or nothing}\n{note}".rstrip("\n"))


def _path_and_globs(arguments: GrepArguments, files: Files) -> tuple[str, list[str]]:
    """Returns the path to search, which a lone glob may lead on from `path`, and the globs."""
    path = files.resolve(arguments.path)
    globs = split_globs(arguments.glob)
    if len(globs) > 1:
        # It may also be one glob with a space in it.
        is_exclusion = arguments.glob.lstrip().startswith("!")
        return arguments.path, globs if is_exclusion else [arguments.glob, *globs]
    if not globs or globs[0].startswith("!") or not path.is_dir():
        return arguments.path, globs
    folder, rest = follow_named_folders(globs[0], path, files)
    return (arguments.path if folder == path else str(folder)), [rest]


def _file_filter(
    arguments: GrepArguments, scope: SearchScope, files: Files
) -> Callable[[str], bool] | None:
    """Returns the test of a name in the scope, or None if all are wanted."""
    _, globs = _path_and_globs(arguments, files)
    if not globs and not arguments.type:
        return None
    # Ripgrep reads a glob from the working folder, so a model may repeat the path in it.
    prefix = f"{_from_cwd(scope.folder, files)}/"
    globs += [
        glob.replace(prefix, "./", 1) for glob in globs if glob.lstrip("!").startswith(prefix)
    ]
    fits_glob = glob_matcher(globs, scope.files)
    if not arguments.type:
        return fits_glob
    fits_type = glob_matcher([glob_of_type(arguments.type)], ())
    return lambda name: fits_type(name) and fits_glob(name)


def _paths_to_search(
    scope: SearchScope, is_wanted: Callable[[str], bool] | None, files: Files
) -> list[str]:
    folder = _from_cwd(scope.folder, files)
    wanted = set(filter(is_wanted, scope.files))
    for link in wanted.intersection(scope.file_links):
        target = os.path.relpath(os.path.realpath(scope.folder / link), scope.folder)
        if target in wanted:
            wanted.remove(link)  # Its matches would be shown twice.
    if is_wanted:
        return [f"{folder}/{name}" for name in sorted(wanted, key=lambda name: name.split("/"))]
    # A walk is quicker than a list of files, as it stops reading one that proves to be binary.
    return [folder, *(f"{folder}/{name}" for name in sorted(wanted.difference(scope.walked)))]


def _from_cwd(path: Path, files: Files) -> str:
    return str(path.relative_to(files.cwd) if path.is_relative_to(files.cwd) else path)


async def _search(
    arguments: GrepArguments, context: CallContext, paths: list[str], *, unfiltered: bool
) -> str:
    """Returns the rows, followed by notes on those that are left out."""
    policy = context.guard.policy
    withheld: list[str] = []

    def may_show(name: str) -> bool:
        file = context.files.resolve(name)
        written = context.files.absolute(name)
        if file == context.granted_path or policy.judge_read(file, written).effect == "allow":
            return True
        withheld.append(name)
        return False

    query, layout = _query_and_layout(arguments)
    capture = context.shell.capture()
    with closing(SearchResults(capture, layout, may_show)) as results:
        await search(context.shell, query, paths, results, unfiltered=unfiltered)
    parts = [capture.text(), _paging_note(layout, results.row_count)]
    if context.granted_path.is_file():
        parts += results.messages  # That it is a binary file, and matches.
    if withheld:
        names = one_line(", ".join(withheld), 300)
        parts.append(f"[Matches are left out of files that need approval to read: {names}]")
    return "\n".join(filter(None, parts))


def _query_and_layout(arguments: GrepArguments) -> tuple[Query, Layout]:
    before = arguments.context if arguments.before is None else arguments.before
    after = arguments.context if arguments.after is None else arguments.after
    rows: Rows = "lines_in_context" if before or after else "lines"
    if arguments.count or arguments.files_only:
        rows = "counts" if arguments.count else "files"
        before = 0
        after = 0
    query = Query(
        arguments.pattern,
        literal=arguments.literal,
        ignore_case=arguments.ignore_case,
        multiline=arguments.multiline,
        before=before,
        after=after,
        first_only=rows == "files",
    )
    return query, Layout(rows, arguments.offset, arguments.limit)


def _paging_note(layout: Layout, row_count: int) -> str:
    if 0 < row_count <= layout.offset:
        return f"[The offset is past the last row, which is number {row_count:,}.]"
    end = layout.offset + layout.limit
    if layout.limit and end < row_count:
        return f"[Rows {layout.offset + 1} to {end} of {row_count:,}. Go on with offset={end}.]"
    return ""

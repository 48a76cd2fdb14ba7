"""Reads several files in one call of `read`, as Gemini CLI's `read_many_files` asks.

Each file passes the guard by itself, and one that cannot be read does not spoil the rest.
"""

import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Final

from pilothouse.core.base.errors import ToolError, ToolRefusal
from pilothouse.core.system.globs import follow_named_folders, glob_matcher
from pilothouse.core.system.search_scope import find_scope
from pilothouse.core.tools.base import CallContext, ToolOutput
from pilothouse.core.workspace.permissions import ReadPath

_MAX_FILES: Final = 50
_MAX_NAMED_AS_LEFT: Final = 20
_LEAST_ROOM: Final = 1000
"""In bytes. With less, a file is left for another call."""


async def read_many(
    patterns: Sequence[str],
    excluded: Sequence[str],
    context: CallContext,
    read_one: Callable[[CallContext], Awaitable[ToolOutput]],
) -> ToolOutput:
    """`read_one` reads the file that its context grants."""
    names, sections = await _names_and_notes(patterns, excluded, context)
    outputs: list[ToolOutput] = []
    for index, name in enumerate(names):
        room = context.output_limit - len("\n\n".join(sections).encode(errors="replace"))
        if index == _MAX_FILES or (index and room < _LEAST_ROOM):
            left = names[index:]
            sections.append(
                f"[No room for {len(left):,} more, from: {', '.join(left[:_MAX_NAMED_AS_LEFT])}]"
            )
            break
        try:
            grant = await context.guard.permit(context.call, ReadPath(name))
            workspace = context.workspace.with_output_limit(max(room, _LEAST_ROOM))
            outputs.append(await read_one(replace(context, workspace=workspace, grant=grant)))
            text = outputs[-1].output
        except (ToolError, ToolRefusal, OSError) as error:
            text = str(error)
        sections.append(f"--- {name} ---\n{text}")
    return ToolOutput(
        "\n\n".join(sections),
        images=tuple(image for output in outputs for image in output.images),
        seen={path: digest for output in outputs for path, digest in output.seen.items()},
        sightings={path: each for output in outputs for path, each in output.sightings.items()},
        ok=bool(outputs),
    )


async def _names_and_notes(
    patterns: Sequence[str], excluded: Sequence[str], context: CallContext
) -> tuple[list[str], list[str]]:
    names = []
    notes = []
    for pattern in patterns:
        is_glob = pattern.endswith("/") or not set(pattern).isdisjoint("*?[{")
        if not is_glob or os.path.isfile(context.files.absolute(pattern)):  # noqa: PTH113
            names.append(pattern)
        elif matches := await _matches(pattern, excluded, context):
            names += matches
        else:
            notes.append(f"No files match {pattern}.")
    return list(dict.fromkeys(names)), notes


async def _matches(pattern: str, excluded: Sequence[str], context: CallContext) -> list[str]:
    """Leaves out what git ignores, as `glob` does."""
    files = context.files
    folder, rest = follow_named_folders(pattern, files.cwd, files)
    await context.guard.permit(context.call, ReadPath(str(folder)))
    if not folder.is_dir():
        return []
    scope = await find_scope(context.shell, folder)
    found = sorted(filter(glob_matcher([rest], scope.files), scope.files))
    names = [files.display_path(scope.folder / name) for name in found]
    if not excluded:
        return names
    is_excluded = glob_matcher(excluded, names)
    return [name for name in names if not is_excluded(name)]

"""Works out which files a shell command showed to the model whole, and which it created.

Neither is taken on trust from the command line, which only gives the names to look at. A file was
shown if all of its text is in the result. It was created if it was not there before the command.
"""

import asyncio
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import ToolError
from pilothouse.core.protocol.entries import Sighting
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.wrappers import SimpleCommand
from pilothouse.core.system.files import Files, TextFile
from pilothouse.core.tools.base import ToolOutput

_PRINTING_PROGRAMS: Final = ("cat", "head", "tail", "sed")
_MOVING_WORDS: Final = {"mv", "rename", "ln", "rm"}
"""After one of these, a new name may be all that is left of a file of the person's."""
_MOST_NAMES: Final = 200


class CommandSightings:
    """Made before a command runs, to note which of the files that it names exist."""

    def __init__(self, command: str, files: Files) -> None:
        self._files = files
        analysis = analyse(command)
        printing = (part for part in analysis.parts if part.program in _PRINTING_PROGRAMS)
        self._printed = self._paths(printing)
        words = {word.text for part in analysis.parts for word in part.words[:2]}
        named = [] if words & _MOVING_WORDS else self._paths(analysis.changing_parts)
        self._present = [path for path in named if os.path.lexists(path)]
        self._absent = [path for path in named if path not in self._present]

    async def added_to(self, result: ToolOutput) -> ToolOutput:
        """Returns the command's result, with the files that the model knows by it."""
        if not (self._printed or self._absent):
            return result
        found = await asyncio.to_thread(lambda: list(self._find(result.output)))
        seen = {str(path): file.digest for path, file, _ in found}
        sightings = {str(path): sighting for path, _, sighting in found}
        return replace(result, seen=seen, sightings=sightings)

    def _find(self, output: str) -> Iterator[tuple[Path, TextFile, Sighting]]:
        # A file has more bytes than its text has characters, but never eight times as many.
        for path, file in self._load(self._printed, max_bytes=8 * len(output)):
            text = file.text.replace("\r\n", "\n").rstrip()
            if text in output:
                yield path, file, Sighting(how="shown")
        has_moved_a_file = not all(map(os.path.lexists, self._present))
        if not has_moved_a_file:
            for path, file in self._load(self._absent):
                yield path, file, Sighting(how="created")

    def _load(self, paths: list[Path], max_bytes: int = 1 << 20) -> Iterator[tuple[Path, TextFile]]:
        for path in paths:
            with suppress(ToolError, OSError):
                if not path.is_symlink() and path.stat().st_size <= max_bytes:
                    yield path, self._files.load(path)

    def _paths(self, parts: Iterable[SimpleCommand]) -> list[Path]:
        words = (word for part in parts for word in (*part.words[1:], *part.reads, *part.writes))
        names = (word.text for word in words if not word.varies and "\0" not in word.text)
        return list(dict.fromkeys(map(self._files.resolve, islice(names, _MOST_NAMES))))

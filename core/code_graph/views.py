"""Writes the code tool's answers. The index says where to look, and the files are parsed afresh."""

import builtins
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.code_graph.index import GraphIndex, RankedName
from pilothouse.core.code_graph.symbols import (
    ParsedFile,
    Symbol,
    parse_file,
    unqualified,
    with_dots,
)
from pilothouse.core.messages.tokens import BYTES_PER_TOKEN

_CALLS_HEADING: Final = (
    "[Calls are matched by name, so some may be to something else of that name.]"
)
_MAP_HEADING: Final = "[The most used definitions first. Calls are matched by name.]"
_MAX_FILES_PARSED: Final = 30
_MAX_LINE_LENGTH: Final = 140
_MAX_FILES_PER_CALLEE: Final = 3
_MAX_MAPPED_PER_FILE: Final = 8
_UNLIKELY_NAME_WEIGHT: Final = 0.05


@dataclass
class Views:
    """Answers queries about the symbols in one part of a workspace."""

    index: GraphIndex
    root: Path
    within: Path
    """The folder or the file that the query is about."""
    may_read: Callable[[Path], bool]
    shown: Callable[[Path], str]
    """Gives a path as the model should see it."""

    def source(self, name: str) -> str:
        """Returns the numbered lines of each definition of a name."""
        blocks = []
        for path, parsed, symbol in self._find_definitions(name):
            lines = parsed.lines[symbol.first_line - 1 : symbol.last_line]
            numbered = enumerate(lines, symbol.first_line)
            body = "\n".join(f"{number}\t{line.rstrip()}" for number, line in numbered)
            blocks.append(f"{self.shown(path)} {symbol.qualified_name}\n{body}")
        return "\n\n".join(blocks)

    def callers(self, name: str) -> str:
        """Returns each line that calls a name. Only the last part of a dotted name counts."""
        callee = unqualified(with_dots(name))
        files = self._files_with(callee, defined=False)
        rows = []
        for path, parsed in _parse_files(files):
            lines = dict.fromkeys(call.line for call in parsed.calls if call.name == callee)
            rows += [self._caller_row(path, parsed, line) for line in lines]
        left_out = len(files) - _MAX_FILES_PARSED
        if left_out > 0:
            rows.append(f"[And in {counted(left_out, 'more file')}. Narrow it with path.]")
        if not rows:
            rows.append(f"Nothing calls {callee}.")
        return "\n".join([_CALLS_HEADING, *rows])

    def callees(self, name: str) -> str:
        """Returns the names that each definition of a name calls, and where those are defined."""
        rows = [_CALLS_HEADING]
        for path, parsed, symbol in self._find_definitions(name):
            rows.append(f"{self.shown(path)}:{symbol.first_line} {symbol.qualified_name} calls:")
            calls = [call for call in parsed.calls if symbol.covers(call.line)]
            # Backwards, so that the line that is left for each name is that of its first call.
            first_lines = {call.name: call.line for call in reversed(calls)}
            rows += [self._callee_row(path, callee, line) for callee, line in first_lines.items()]
        return "\n".join(rows)

    def map(self, tokens: int) -> str:
        """Returns the most used definitions that fit in `tokens`, grouped by file."""
        max_bytes = int(tokens * BYTES_PER_TOKEN) - len(_MAP_HEADING)
        symbols_by_file = self._choose_for_map(max_bytes)
        if not symbols_by_file:
            return "No definitions were found."
        rows = [_MAP_HEADING]
        for path, symbols in symbols_by_file.items():
            rows.append(self.shown(path))
            symbols.sort(key=lambda symbol: symbol.first_line)
            rows += [_map_row(symbol) for symbol in symbols]
        return "\n".join(rows)

    def _caller_row(self, path: Path, parsed: ParsedFile, line: int) -> str:
        location = f"{self.shown(path)}:{line}"
        if caller := parsed.innermost_symbol_at(line):
            location += f" in {caller.qualified_name}"
        return f"{location}: {one_line(parsed.lines[line - 1], _MAX_LINE_LENGTH)}"

    def _callee_row(self, calling_file: Path, callee: str, line: int) -> str:
        row = f"  {callee} (line {line})"
        files = [self.root / path for path in self.index.files_with(callee, defined=True)]
        if calling_file in files:
            files = [calling_file]
        listed = [self.shown(file) for file in files[:_MAX_FILES_PER_CALLEE] if self.may_read(file)]
        if not listed:
            return row
        row += f", in {', '.join(listed)}"
        if len(files) > _MAX_FILES_PER_CALLEE:
            row += f" and {len(files) - _MAX_FILES_PER_CALLEE} more"
        return row

    def _choose_for_map(self, max_bytes: int) -> dict[Path, list[Symbol]]:
        chosen: dict[Path, list[Symbol]] = {}
        used_bytes = 0
        for relative_path, symbol in self._most_used_symbols():
            path = self.root / relative_path
            if len(chosen.get(path, ())) >= _MAX_MAPPED_PER_FILE and path != self.within:
                continue
            # Each row also takes a line feed.
            used_bytes += len(_map_row(symbol).encode()) + 1
            if path not in chosen:
                used_bytes += len(relative_path) + 1
            if used_bytes > max_bytes:
                break
            chosen.setdefault(path, []).append(symbol)
        return chosen

    def _most_used_symbols(self) -> Iterator[tuple[str, Symbol]]:
        """Yields each symbol after its file's path. A file is parsed only once it is reached."""
        ranked_names = self.index.ranked_names(self._path_prefix())
        parsed_files: dict[str, ParsedFile | None] = {}
        for ranked in sorted(ranked_names, key=_weighted_score, reverse=True):
            if ranked.path not in parsed_files:
                path = self.root / ranked.path
                parsed_files[ranked.path] = parse_file(path) if self.may_read(path) else None
            parsed = parsed_files[ranked.path]
            if parsed is None:
                continue
            namesakes = [symbol for symbol in parsed.symbols if symbol.name == ranked.name]
            if namesakes:
                yield ranked.path, min(namesakes, key=lambda symbol: symbol.depth)

    def _path_prefix(self) -> str:
        if self.within == self.root:
            return ""
        relative_path = self.within.relative_to(self.root)
        return f"{relative_path}/" if self.within.is_dir() else str(relative_path)

    def _find_definitions(self, name: str) -> list[tuple[Path, ParsedFile, Symbol]]:
        """Raises `ToolError` if there is none."""
        if self.within.is_file():
            files = [self.within]
        else:
            files = self._files_with(unqualified(with_dots(name)), defined=True)
        definitions = []
        for path, parsed in _parse_files(_mentioning_owner(files, name)):
            definitions += [
                (path, parsed, symbol) for symbol in parsed.symbols if symbol.matches(name)
            ]
        if not definitions:
            raise ToolError(f"No definition of {name} was found. Try its last part alone, or grep.")
        return definitions

    def _files_with(self, name: str, *, defined: bool) -> list[Path]:
        paths = (self.root / path for path in self.index.files_with(name, defined=defined))
        return [path for path in paths if path.is_relative_to(self.within) and self.may_read(path)]


def _mentioning_owner(files: list[Path], name: str) -> list[Path]:
    """With a name such as `Report.total`, a file that has no `Report` is not worth parsing."""
    qualifier, _, _ = with_dots(name).rpartition(".")
    owner = unqualified(qualifier).encode()
    if not owner:
        return files
    return [path for path in files if path.is_file() and owner in path.read_bytes()]


def _parse_files(files: list[Path]) -> Iterator[tuple[Path, ParsedFile]]:
    for path in files[:_MAX_FILES_PARSED]:
        if parsed := parse_file(path):
            yield path, parsed


def _weighted_score(ranked: RankedName) -> float:
    # What tests define, and what is named like something built in, is seldom what is called.
    if "test" in ranked.path.lower() or ranked.name in vars(builtins):
        return ranked.score * _UNLIKELY_NAME_WEIGHT
    return ranked.score


def _map_row(symbol: Symbol) -> str:
    if not symbol.depth:
        return f"  {symbol.first_line} {symbol.signature}"
    owner, _, _ = symbol.qualified_name.rpartition(".")
    return f"  {symbol.first_line} {owner}: {symbol.signature}"

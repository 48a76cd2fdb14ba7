"""Writes the code tool's answers. The index says where to look, and the files are parsed afresh."""

import builtins
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.code_graph.index import GraphIndex, RankedName
from pilothouse.core.code_graph.symbols import ParsedFile, Symbol, parse_file, unqualified
from pilothouse.core.messages.tokens import BYTES_PER_TOKEN
from pilothouse.core.system.generated import is_generated_name

_CALLS_HEADING: Final = (
    "[Calls are matched by name, so some may be to something else of that name.]"
)
_MAP_HEADING: Final = "[The most used definitions first. Calls are matched by name.]"
_MAX_FILES_PARSED: Final = 30
_MAX_LINE_LENGTH: Final = 140
_MAX_FILES_PER_CALLEE: Final = 3
_MAX_MAPPED_PER_FILE: Final = 8
_UNLIKELY_NAME_WEIGHT: Final = 0.05


class _Definition(NamedTuple):
    """A symbol, and the file that has it."""

    path: Path
    parsed: ParsedFile
    symbol: Symbol


@dataclass
class Views:
    """Answers queries about the symbols in one part of a workspace. Names come with dots."""

    index: GraphIndex
    root: Path
    within: Path
    """The folder or the file that the query is about."""
    may_read: Callable[[Path], bool]
    shown: Callable[[Path], str]
    """Gives a path as the model should see it."""

    def source(self, name: str) -> str:
        """Returns the numbered lines of each definition of a name."""
        definitions = self._find_definitions(name)
        blocks = _doubts(name, definitions)
        for path, parsed, symbol in definitions:
            lines = parsed.lines[symbol.first_line - 1 : symbol.last_line]
            numbered = enumerate(lines, symbol.first_line)
            body = "\n".join(f"{number}\t{line.rstrip()}" for number, line in numbered)
            blocks.append(f"{self.shown(path)} {symbol.qualified_name}\n{body}")
        return "\n\n".join(blocks)

    def callers(self, name: str) -> str:
        """Returns each line that calls a name. Only the last part of a dotted name counts."""
        callee = unqualified(name)
        files = self._files_with(callee, defined=False)
        rows = []
        for path, parsed in _parse_files(files):
            lines = dict.fromkeys(call.line for call in parsed.calls if call.name == callee)
            rows += [self._caller_row(path, parsed, line) for line in lines]
        left_out = len(files) - _MAX_FILES_PARSED
        if left_out > 0:
            rows.append(f"[And in {counted(left_out, 'more file')}. Narrow it with path.]")
        if not rows:
            rows.append(
                f"No call of {callee} was found. It may be used as a value or a type: try grep."
            )
        return "\n".join([_CALLS_HEADING, *rows])

    def callees(self, name: str) -> str:
        """Returns the names that each definition of a name calls, and where those are defined."""
        definitions = self._find_definitions(name)
        rows = [_CALLS_HEADING, *_doubts(name, definitions)]
        for path, parsed, symbol in definitions:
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

    def _find_definitions(self, name: str) -> list[_Definition]:
        """Returns those that fit the name best. Raises `ToolError` if there is none."""
        last_part = unqualified(name)
        if self.within.is_file():
            files = [self.within]
        else:
            files = _likeliest_first(self._files_with(last_part, defined=True), name)
        namesakes = [
            _Definition(path, parsed, symbol)
            for path, parsed in _parse_files(files)
            for symbol in parsed.symbols
            if symbol.name == last_part
        ]
        if not namesakes:
            raise ToolError(f"No definition of {last_part} was found. Try grep.")
        if exact := [each for each in namesakes if each.symbol.matches(name)]:
            return exact
        best_fit = max(_fit(each, name) for each in namesakes)
        return [each for each in namesakes if _fit(each, name) == best_fit]

    def _files_with(self, name: str, *, defined: bool) -> list[Path]:
        paths = (self.root / path for path in self.index.files_with(name, defined=defined))
        return [path for path in paths if path.is_relative_to(self.within) and self.may_read(path)]


def _likeliest_first(files: list[Path], name: str) -> list[Path]:
    """Orders the files that define the last part of a name, since only some will be parsed."""
    *qualifiers, _ = name.split(".")
    if not qualifiers or len(files) <= _MAX_FILES_PARSED:
        return files

    def likelihood(path: Path) -> tuple[bool, int]:
        mentions_owner = path.is_file() and qualifiers[-1].encode() in path.read_bytes()
        in_path = _count_in_path(qualifiers, path)
        return mentions_owner or in_path > 0, in_path

    return sorted(files, key=likelihood, reverse=True)


def _fit(definition: _Definition, name: str) -> tuple[int, ...]:
    """Rates a namesake as the meaning of a name such as `click.style`. Earlier signs weigh more."""
    path, parsed, symbol = definition
    parts = name.split(".")
    own_parts = symbol.qualified_name.split(".")
    is_assigned_so = ".".join(parts[-2:]) in symbol.signature  # As in `res.send = function`.
    shared_parts = sum(part in own_parts for part in parts)
    may_be_inherited = symbol.depth > 0 and any(each.name in parts[:-1] for each in parsed.symbols)
    ends_the_name = parts[-len(own_parts) :] == own_parts
    in_path = _count_in_path(parts[:-1], path)
    return is_assigned_so, shared_parts, may_be_inherited, ends_the_name, in_path


def _count_in_path(modules: list[str], path: Path) -> int:
    """Counts the modules that a path names. A crate `grep_regex` may be in a folder `regex`."""
    path_parts = {part.replace("-", "_") for part in path.with_suffix("").parts}
    return sum(
        module in path_parts or module.rpartition("_")[2] in path_parts for module in modules
    )


def _doubts(name: str, definitions: list[_Definition]) -> list[str]:
    """Returns a caveat if nothing in the definitions accounts for what precedes the last dot."""
    *qualifiers, last_part = name.split(".")
    path, _, symbol = definitions[0]
    owner = qualifiers[-1:]
    if not owner or _count_in_path(owner, path):
        return []
    if f"{owner[0]}.{last_part}" in f"{symbol.qualified_name} {symbol.signature}":
        return []
    return [f"[Found by the name {last_part} alone. It may not be that of {owner[0]}.]"]


def _parse_files(files: list[Path]) -> Iterator[tuple[Path, ParsedFile]]:
    for path in files[:_MAX_FILES_PARSED]:
        if parsed := parse_file(path):
            yield path, parsed


def _weighted_score(ranked: RankedName) -> float:
    # What tests define, and what is named like something built in, is seldom what is called.
    is_unlikely = "test" in ranked.path.lower() or ranked.name in vars(builtins)
    *folders, _ = ranked.path.split("/")
    if is_unlikely or any(map(is_generated_name, folders)):
        return ranked.score * _UNLIKELY_NAME_WEIGHT
    return ranked.score


def _map_row(symbol: Symbol) -> str:
    if not symbol.depth:
        return f"  {symbol.first_line} {symbol.signature}"
    owner, _, _ = symbol.qualified_name.rpartition(".")
    return f"  {symbol.first_line} {owner}: {symbol.signature}"

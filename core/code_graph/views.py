"""Answers about symbols, from the files as they are now."""

import builtins
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.code_graph.index import GraphIndex
from pilothouse.core.code_graph.symbols import Parsed, Symbol, parse_file
from pilothouse.core.messages.tokens import BYTES_PER_TOKEN

BY_NAME: Final = "[Calls are matched by name, so some may be to something else of that name.]"
MOST_FILES: Final = 30
_MOST_IN_A_FILE: Final = 8


@dataclass
class Views:
    index: GraphIndex
    root: Path
    within: Path
    may_read: Callable[[Path], bool]
    shown: Callable[[Path], str]

    def source(self, name: str) -> str:
        return "\n\n".join(
            f"{self.shown(path)} {symbol.path}\n"
            + "\n".join(
                f"{n}\t{parsed.lines[n - 1].rstrip()}"
                for n in range(symbol.first, min(symbol.last, len(parsed.lines)) + 1)
            )
            for path, parsed, symbol in self._definitions(name)
        )

    def callers(self, name: str) -> str:
        bare, rows = _last_part(name), []
        files = self._files(bare, defined=False)
        for path, parsed in _parsed(files):
            for line in dict.fromkeys(line for called, line in parsed.calls if called == bare):
                holder = parsed.holder(line)
                where = f"{self.shown(path)}:{line}" + (f" in {holder.path}" if holder else "")
                rows.append(f"{where}: {one_line(parsed.lines[line - 1], 140)}")
        if (more := len(files) - MOST_FILES) > 0:
            rows.append(f"[And in {counted(more, 'more file')}. Narrow it with path.]")
        return "\n".join([BY_NAME, *(rows or [f"Nothing calls {bare}."])])

    def callees(self, name: str) -> str:
        rows = [BY_NAME]
        for path, parsed, symbol in self._definitions(name):
            rows.append(f"{self.shown(path)}:{symbol.first} {symbol.path} calls:")
            inside = (call for call in parsed.calls if symbol.first <= call[1] <= symbol.last)
            for called, line in dict(reversed(list(inside))).items():
                homes = [self.root / home for home in self.index.files_with(called, defined=True)]
                homes = [path] if path in homes else homes
                places = ", ".join(self.shown(home) for home in homes[:3] if self.may_read(home))
                more = f" and {len(homes) - 3} more" if len(homes) > 3 else ""
                rows.append(
                    f"  {called} (line {line})" + (f", in {places}{more}" if places else "")
                )
        return "\n".join(rows)

    def map(self, tokens: int) -> str:
        folder = "" if self.within == self.root else str(self.within.relative_to(self.root))
        ranked = self.index.ranks(folder and f"{folder}{'/' * self.within.is_dir()}")
        heading = "[The most used definitions first. Calls are matched by name.]"
        chosen, files = defaultdict[Path, list[Symbol]](list), dict[Path, Parsed | None]()
        room = int(tokens * BYTES_PER_TOKEN) - len(heading)
        for name, wanted, _ in sorted(ranked, key=lambda row: -row[2] * _weight(*row[:2])):
            if (path := self.root / name) not in files:
                files[path] = parse_file(path) if self.may_read(path) else None
            parsed = files[path]
            symbol = (
                min(
                    (one for one in parsed.symbols if one.name == wanted),
                    key=lambda one: one.depth,
                    default=None,
                )
                if parsed
                else None
            )
            if symbol and (len(chosen.get(path, ())) < _MOST_IN_A_FILE or self.within == path):
                room -= len(_row(symbol).encode()) + 1 + (path not in chosen) * (len(name) + 1)
                if room < 0:
                    break
                chosen[path].append(symbol)
        rows = [
            row
            for path, symbols in chosen.items()
            for row in (self.shown(path), *map(_row, sorted(symbols, key=lambda one: one.first)))
        ]
        return "\n".join([heading, *rows]) if rows else "No definitions were found."

    def _definitions(self, name: str) -> list[tuple[Path, Parsed, Symbol]]:
        files = (
            [self.within] if self.within.is_file() else self._files(_last_part(name), defined=True)
        )
        found = [
            (path, parsed, symbol)
            for path, parsed in _parsed(files, name)
            for symbol in parsed.symbols
            if symbol.is_called(name)
        ]
        if not found:
            raise ToolError(f"No definition of {name} was found. Try its last part alone, or grep.")
        return found

    def _files(self, name: str, *, defined: bool) -> list[Path]:
        paths = (self.root / found for found in self.index.files_with(name, defined=defined))
        return [path for path in paths if path.is_relative_to(self.within) and self.may_read(path)]


def _parsed(files: list[Path], name: str = "") -> Iterator[tuple[Path, Parsed]]:
    """With a name such as `Report.total`, a file that has no `Report` is not worth parsing."""
    if holder := name.replace("::", ".").rpartition(".")[0].rpartition(".")[2].encode():
        files = [path for path in files if path.is_file() and holder in path.read_bytes()]
    return ((path, parsed) for path in files[:MOST_FILES] if (parsed := parse_file(path)))


def _last_part(name: str) -> str:
    return name.replace("::", ".").rpartition(".")[2]


def _weight(path: str, name: str) -> float:
    """What tests define, and what is named like something built in, is seldom what is called."""
    return 0.05 if "test" in path.lower() or name in vars(builtins) else 1


def _row(symbol: Symbol) -> str:
    holder = f"{symbol.path.rpartition('.')[0]}: " if symbol.depth else ""
    return f"  {symbol.first} {holder}{symbol.signature}"

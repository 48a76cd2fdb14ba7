"""The definitions and the calls in one file."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Final, NamedTuple

from pilothouse.core.base.encoding import decode_text, split_lines
from pilothouse.core.base.text import one_line
from pilothouse.core.code_graph.queries import QUERIES
from pilothouse.core.system import grammars

if TYPE_CHECKING:
    from tree_sitter import Node, Query

LARGEST: Final = 2 << 20
_AROUND: Final = (
    "decorated_definition",
    "export_statement",
    "lexical_declaration",
    "type_declaration",
)


class Symbol(NamedTuple):
    path: str
    """Its name after those of what holds it, such as `Report.total`."""
    first: int
    last: int
    depth: int
    signature: str

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    def is_called(self, wanted: str) -> bool:
        return f".{self.path}".endswith(f".{wanted.replace('::', '.')}")


class Parsed(NamedTuple):
    symbols: list[Symbol]
    calls: list[tuple[str, int]]
    """Each name with its line."""
    lines: list[str]

    def holder(self, line: int) -> Symbol | None:
        return next((one for one in reversed(self.symbols) if one.first <= line <= one.last), None)


def parse_file(path: Path) -> Parsed | None:
    """None for a file that is gone, too large, or in no language that we know."""
    try:
        decoded = (
            path.is_file() and path.stat().st_size <= LARGEST and decode_text(path.read_bytes())
        )
    except OSError:
        return None
    return symbols_in(path, decoded[0]) if decoded else None


def symbols_in(path: Path, text: str) -> Parsed | None:
    from tree_sitter import QueryCursor

    if (language := grammars.LANGUAGE_BY_SUFFIX.get(path.suffix.lower())) is None or len(
        text
    ) > LARGEST:
        return None
    source = text.encode(errors="replace")
    definitions, calls = [], []
    for _, found in QueryCursor(_query(language)).matches(grammars.parse(language, source)):
        if "call" in found:
            calls.append((grammars.text_of(node := found["call"][0]), node.start_point[0] + 1))
        else:
            name = ".".join(_bare(found[key][0]) for key in ("owner", "name") if key in found)
            definitions.append((found["definition"][0], name))
    symbols, holders = [], list[tuple[int, str]]()
    for node, name in sorted(definitions, key=lambda one: (one[0].start_byte, -one[0].end_byte)):
        while holders and holders[-1][0] <= node.start_byte:
            holders.pop()
        whole, full = _with_its_trimmings(node), f"{holders[-1][1]}.{name}" if holders else name
        lines = whole.start_point[0] + 1, whole.end_point[0] + 1
        symbols.append(Symbol(full, *lines, len(holders), _signature(node, whole, source)))
        holders.append((node.end_byte, full))
    return Parsed(symbols, sorted(calls, key=lambda call: call[1]), split_lines(text))


def outline(symbols: Sequence[Symbol], room: int) -> str:
    """Where there is not room for all, signatures go first, and then what is nested."""
    for depth, brief in ((9, False), (9, True), (1, True), (0, True)):
        text = "\n".join(
            f"{'  ' * one.depth}{one.first}-{one.last} {one.name if brief else one.signature}"
            for one in symbols
            if one.depth <= depth
        )
        if len(text) <= room:
            break
    return text


@cache
def _query(language: str) -> "Query":
    from tree_sitter import Query

    return Query(grammars.load_grammar(language), QUERIES[language])


def _bare(node: "Node") -> str:
    """Without a pointer's star or a type's parameters."""
    return re.sub(r"[<\[].*|[*&()'\"]", "", grammars.text_of(node), flags=re.DOTALL).replace(
        "::", "."
    )


def _with_its_trimmings(node: "Node") -> "Node":
    while (parent := node.parent) and parent.type in _AROUND:
        if parent.type.endswith("declaration") and parent.named_child_count > 1:
            break
        node = parent
    return node


def _signature(node: "Node", whole: "Node", source: bytes) -> str:
    value = node.child_by_field_name("value") or node.child_by_field_name("right") or node
    body = value.child_by_field_name("body")
    start = node.start_byte if whole.type == "decorated_definition" else whole.start_byte
    head = source[start : min(body.start_byte if body else node.end_byte, start + 600)]
    text = re.sub(r":\s*#.*", ":", head.decode(errors="replace"), flags=re.DOTALL)
    return one_line(text if body else text.partition("\n")[0], 140).rstrip(" :{")

"""Finds the definitions and the calls in one file. Lines are numbered from 1."""

import re
from collections import Counter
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

MAX_PARSED_BYTES: Final = 2 << 20
"""Bytes of the largest file that is parsed."""
_MAX_SIGNATURE_BYTES_READ: Final = 600
_MAX_SIGNATURE_LENGTH: Final = 140
_MINIFIED_LINE_LENGTH: Final = 300
_MINIFIED_NAMES_IN_LINE: Final = 5
_WRAPPER_TYPES: Final = (
    "decorated_definition",
    "export_statement",
    "lexical_declaration",
    "type_declaration",
)
"""Nodes around a definition that belong to it: its decorators, `export`, `const` or `type`."""
_TYPE_PUNCTUATION: Final = re.compile(r"[<\[].*|[*&()'\"]", re.DOTALL)
_COMMENT_AFTER_COLON: Final = re.compile(r":\s*#.*", re.DOTALL)


class Symbol(NamedTuple):
    """A function, a class, a type or the like that a file defines."""

    qualified_name: str
    """Its name after those of the symbols that enclose it, such as `Report.total`."""
    first_line: int
    last_line: int
    depth: int
    """How many symbols enclose it."""
    signature: str

    @property
    def name(self) -> str:
        return unqualified(self.qualified_name)

    def matches(self, name: str) -> bool:
        """Whether `name` is the qualified name, or its last parts."""
        return f".{self.qualified_name}".endswith(f".{_with_dots(name)}")

    def covers(self, line: int) -> bool:
        return self.first_line <= line <= self.last_line


class CallSite(NamedTuple):
    """A place where a name is called."""

    name: str
    line: int


class ParsedFile(NamedTuple):
    """One file's symbols and calls, each in the order of the file."""

    symbols: list[Symbol]
    calls: list[CallSite]
    lines: list[str]

    @property
    def is_minified(self) -> bool:
        """Whether it has many definitions and calls to a line, as nobody writes by hand."""
        names_by_line = Counter(symbol.first_line for symbol in self.symbols)
        names_by_line.update(call.line for call in self.calls)
        crowded = sum(
            count
            for line, count in names_by_line.items()
            if count >= _MINIFIED_NAMES_IN_LINE
            and len(self.lines[line - 1]) >= _MINIFIED_LINE_LENGTH
        )
        return crowded * 2 > names_by_line.total()

    def innermost_symbol_at(self, line: int) -> Symbol | None:
        return next((symbol for symbol in reversed(self.symbols) if symbol.covers(line)), None)


class _Definition(NamedTuple):
    """A node of the syntax tree that defines a name."""

    node: "Node"
    name: str


class _Detail(NamedTuple):
    """How much an outline shows."""

    max_depth: int
    has_signatures: bool


_OUTLINE_DETAILS: Final = (
    _Detail(max_depth=9, has_signatures=True),
    _Detail(max_depth=9, has_signatures=False),
    _Detail(max_depth=1, has_signatures=False),
    _Detail(max_depth=0, has_signatures=False),
)


def parse_file(path: Path) -> ParsedFile | None:
    """Returns None for a file that is gone, binary, too large, or in no language that we know."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_PARSED_BYTES:
            return None
        decoded = decode_text(path.read_bytes())
    except OSError:
        return None
    if decoded is None:
        return None
    text, _ = decoded
    return parse_text(path, text)


def parse_text(path: Path, text: str) -> ParsedFile | None:
    """Parses a text that is loaded already. `path` only tells its language."""
    from tree_sitter import QueryCursor

    language = grammars.LANGUAGE_BY_SUFFIX.get(path.suffix.lower())
    if language is None or len(text) > MAX_PARSED_BYTES:
        return None
    source = text.encode(errors="replace")
    root = grammars.parse(language, source)
    definitions = []
    calls = []
    for _pattern, captures in QueryCursor(_load_query(language)).matches(root):
        if "call" in captures:
            node = captures["call"][0]
            calls.append(CallSite(grammars.text_of(node), node.start_point[0] + 1))
        else:
            definitions.append(_Definition(captures["definition"][0], _defined_name(captures)))
    calls.sort(key=lambda call: call.line)
    return ParsedFile(_nest_symbols(definitions, source), calls, split_lines(text))


def outline(symbols: Sequence[Symbol], max_length: int) -> str:
    """Lists the symbols. If that is too long, signatures go first, and then what is nested."""
    for detail in _OUTLINE_DETAILS:
        shown = (symbol for symbol in symbols if symbol.depth <= detail.max_depth)
        text = "\n".join(_outline_row(symbol, detail) for symbol in shown)
        if len(text) <= max_length:
            break
    return text


def as_dotted_name(written: str) -> str:
    """Reads a name as a model may write it: `@cached`, `total()`, `shop/cart.py:total`."""
    for suffix in grammars.LANGUAGE_BY_SUFFIX:
        written = written.replace(f"{suffix}:", ":")
    name = written.removeprefix("@").removesuffix("()").removesuffix("!")
    return re.sub(r"[:/]+", ".", name).strip(".")


def unqualified(name: str) -> str:
    """Returns the last part of a dotted name."""
    return name.rpartition(".")[2]


def _with_dots(name: str) -> str:
    """Turns Rust's `Report::total` into `Report.total`."""
    return name.replace("::", ".")


def _outline_row(symbol: Symbol, detail: _Detail) -> str:
    indent = "  " * symbol.depth
    label = symbol.signature if detail.has_signatures else symbol.name
    return f"{indent}{symbol.first_line}-{symbol.last_line} {label}"


@cache
def _load_query(language: str) -> "Query":
    from tree_sitter import Query

    return Query(grammars.load_grammar(language), QUERIES[language])


def _defined_name(captures: dict[str, list["Node"]]) -> str:
    name = _plain_name(captures["name"][0])
    if "owner" in captures:
        owner = _plain_name(captures["owner"][0])
        return f"{owner}.{name}"
    return name


def _plain_name(node: "Node") -> str:
    """Returns a name without a pointer's star or a type's parameters."""
    return _with_dots(_TYPE_PUNCTUATION.sub("", grammars.text_of(node)))


def _nest_symbols(definitions: list[_Definition], source: bytes) -> list[Symbol]:
    """Makes a symbol of each definition, named after those that enclose it."""
    symbols = []
    enclosing: list[_Definition] = []  # Outermost first, with qualified names.
    for node, name in sorted(definitions, key=_outer_first):
        while enclosing and enclosing[-1].node.end_byte <= node.start_byte:
            enclosing.pop()
        qualified_name = f"{enclosing[-1].name}.{name}" if enclosing else name
        wrapper = _outermost_wrapper(node)
        symbol = Symbol(
            qualified_name=qualified_name,
            first_line=wrapper.start_point[0] + 1,
            last_line=wrapper.end_point[0] + 1,
            depth=len(enclosing),
            signature=_signature(node, wrapper, source),
        )
        symbols.append(symbol)
        enclosing.append(_Definition(node, qualified_name))
    return symbols


def _outer_first(definition: _Definition) -> tuple[int, int]:
    return definition.node.start_byte, -definition.node.end_byte


def _outermost_wrapper(node: "Node") -> "Node":
    """Returns the node with its wrappers, or the node itself if it has none."""
    while (parent := node.parent) and parent.type in _WRAPPER_TYPES:
        # A declaration of several names belongs to none of them.
        if parent.type.endswith("declaration") and parent.named_child_count > 1:
            break
        node = parent
    return node


def _signature(node: "Node", wrapper: "Node", source: bytes) -> str:
    """Returns what comes before a definition's body, or its first line if it has no body."""
    # In `const f = () => {…}`, the body is that of the value.
    function = node.child_by_field_name("value") or node.child_by_field_name("right") or node
    body = function.child_by_field_name("body")
    start = node.start_byte if wrapper.type == "decorated_definition" else wrapper.start_byte
    end = body.start_byte if body else node.end_byte
    head = source[start : min(end, start + _MAX_SIGNATURE_BYTES_READ)].decode(errors="replace")
    head = _COMMENT_AFTER_COLON.sub(":", head)
    if not body:
        head, _, _ = head.partition("\n")
    return one_line(head, _MAX_SIGNATURE_LENGTH).rstrip(" :{")

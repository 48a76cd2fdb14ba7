"""Parts a Rust file into its tests and the rest, and joins one version's code to another's tests.

A test item is one under `#[cfg(test)]` or `#[test]`, with all its attributes and comments. Items
are looked for in the file, its inline modules and its `impl` blocks, but not inside functions.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Final

from pilothouse.core.system.grammars import parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_TEST_FUNCTION: Final = r"#\[(\w+::)*(test|rstest|test_case|quickcheck|proptest|bench)\b.*"
_ONLY_IN_TESTS: Final = r"#!?\[cfg\((test|all\(([^()]*,)?test(,.*)?\))\)\]"
_PREFIX_NODES: Final = {"attribute_item", "line_comment", "block_comment"}
_SCOPE_NODES: Final = {"mod_item", "impl_item"}

_Place = tuple[str, ...]
"""The names of the scopes around an item, and then its own."""


@dataclass(frozen=True)
class _Item:
    """Where an item lies in its file, in bytes, with its attributes."""

    start: int
    end: int
    is_test_function: bool = False


@dataclass
class RustFile:
    """A Rust source file, and where its test items are."""

    source: bytes
    _tests: dict[_Place, _Item] = field(default_factory=dict)
    _unconditional: dict[_Place, _Item] = field(default_factory=dict)
    """The other items, unless they are under some `cfg`."""
    _scope_ends: dict[_Place, int] = field(default_factory=dict)

    @classmethod
    def parse(cls, source: bytes) -> "RustFile | None":
        """Returns None if the items cannot be told apart. An error inside of one does no harm."""
        root = parse("rust", source)
        if root.is_error or any(child.is_error for child in root.children):
            return None
        file = cls(source)
        file._add_scope(root, (), len(source))
        return file

    @property
    def tests(self) -> dict[_Place, bytes]:
        return {place: self.source[item.start : item.end] for place, item in self._tests.items()}

    @property
    def code_lines(self) -> list[bytes]:
        """The lines of all but the tests, without the blank ones that a test leaves behind."""
        code = self.with_tests_of(RustFile(b""))
        return [line.strip() for line in code.splitlines() if line.strip()]

    def declares_test_module(self, name: str) -> bool:
        return (f"mod_item {name}",) in self._tests

    def with_tests_of(self, other: "RustFile") -> bytes:
        """Returns this file's source with the other's test items in place of its own."""
        wanted = other.tests
        # An item stays where it was, since a macro must be defined before it is used.
        edits = [
            (item.start, item.end, wanted.pop(place, b"")) for place, item in self._tests.items()
        ]
        for place, text in wanted.items():
            if twin := self._unconditional.get(place):
                # It only gained or lost its attribute, and must not be defined twice.
                if other._tests[place].is_test_function:
                    edits.append((twin.start, twin.end, text))
            elif (end := self._scope_ends.get(place[:-1])) is not None:
                edits.append((end, end, b"\n" + text + b"\n"))

        pieces = []
        done = 0
        for start, end, text in sorted(edits, key=lambda edit: edit[0]):
            pieces += [self.source[done:start], text]
            done = end
        return b"".join([*pieces, self.source[done:]])

    def _add_scope(self, body: "Node", scope: _Place, end: int) -> None:
        self._scope_ends[scope] = end
        seen: Counter[tuple[str, bool]] = Counter()
        prefix: list[Node] = []
        for node in body.named_children:
            if node.type in _PREFIX_NODES:
                if not text_of(node).startswith(("//!", "/*!")):
                    prefix.append(node)
                continue
            attributes = ["".join(text_of(item).split()) for item in prefix]
            is_function = any(re.fullmatch(_TEST_FUNCTION, text) for text in attributes)
            is_test = is_function or any(re.fullmatch(_ONLY_IN_TESTS, text) for text in attributes)
            item = _Item([*prefix, node][0].start_byte, node.end_byte, is_function)
            prefix = []

            # Two `impl` blocks may have one name.
            name = _name(node)
            repeats = seen[name, is_test]
            seen[name, is_test] += 1
            place = (*scope, f"{name} {repeats}" if repeats else name)
            inner = node.child_by_field_name("body")
            if is_test:
                self._tests[place] = item
            elif node.type in _SCOPE_NODES and inner:
                self._add_scope(inner, place, inner.end_byte - 1)
            elif not any(text.startswith("#[cfg(") for text in attributes):
                self._unconditional[place] = item


def _name(item: "Node") -> str:
    """Returns what tells an item from its neighbours, and stays the same when its body changes."""
    fields = [item.child_by_field_name(name) for name in ("name", "trait", "argument", "macro")]
    if item.type == "impl_item":
        fields.append(item.child_by_field_name("type"))
    return " ".join([item.type, *(text_of(node) for node in fields if node)])

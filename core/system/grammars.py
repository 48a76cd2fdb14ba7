"""Tree-sitter parsers for the languages that Pilothouse can read. Each is loaded on first use."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from tree_sitter import Language, Node

LANGUAGE_BY_SUFFIX: Final = {
    ".py": "python",
    ".pyi": "python",
    ".js": "javascript",
    ".jsx": "javascript",
    ".mjs": "javascript",
    ".cjs": "javascript",
    ".ts": "typescript",
    ".mts": "typescript",
    ".cts": "typescript",
    ".tsx": "tsx",
    ".go": "go",
    ".rs": "rust",
}


@cache
def load_grammar(language: str) -> "Language":
    from tree_sitter import Language

    # These two share one package.
    if language == "typescript":
        return Language(import_module("tree_sitter_typescript").language_typescript())
    if language == "tsx":
        return Language(import_module("tree_sitter_typescript").language_tsx())
    return Language(import_module(f"tree_sitter_{language}").language())


def parse(language: str, source: bytes) -> "Node":
    """Returns the root of the syntax tree. A syntax error becomes a node in it."""
    from tree_sitter import Parser

    return Parser(load_grammar(language)).parse(source).root_node


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")

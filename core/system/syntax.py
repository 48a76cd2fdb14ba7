"""Finds a syntax error that a change has brought into a file."""

import ast
import json
import tomllib
import warnings
from pathlib import PurePath
from typing import TYPE_CHECKING, Final

from pilothouse.core.system import grammars

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_CHECKED_LENGTH: Final = 1 << 20


def new_syntax_error(path: str, before: str | None, after: str) -> str | None:
    """Describes the first syntax error in `after`, unless `before` had one too."""
    if len(after) > _MAX_CHECKED_LENGTH:
        return None
    suffix = PurePath(path).suffix.lower()
    error = _find_error(suffix, after)
    if error is None:
        return None
    # If the file was broken before, our parser may be what is at fault.
    if before and _find_error(suffix, before):
        return None
    return error


def _find_error(suffix: str, text: str) -> str | None:
    language = grammars.LANGUAGE_BY_SUFFIX.get(suffix)
    try:
        if suffix == ".json":
            json.loads(text)
        elif suffix == ".toml":
            tomllib.loads(text)
        elif language == "python":
            return _find_python_error(text)
        elif language:
            return _find_grammar_error(language, text)
    except UnicodeError:
        return None
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deeply"
    return None


def _find_python_error(text: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as error:
        # The file may be for a newer Python than ours, and the grammar knows those.
        if isinstance(error, IndentationError) or _find_grammar_error("python", text):
            return f"line {error.lineno}: {error.msg}"
    return None


def _find_grammar_error(language: str, text: str) -> str | None:
    root = grammars.parse(language, text.encode(errors="replace"))
    if not root.has_error:
        return None
    node = _first_faulty_node(root)
    problem = f"{node.type} is missing" if node.is_missing else "this cannot be parsed"
    return f"line {node.start_point[0] + 1}: {problem}"


def _first_faulty_node(node: "Node") -> "Node":
    """Goes down to the first node that is itself an error, or is missing."""
    while not node.is_error:
        faulty_child = next((child for child in node.children if child.has_error), None)
        if faulty_child is None:
            break
        node = faulty_child
    return node

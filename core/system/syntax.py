"""Finds a syntax error that a change has brought into a file."""

import ast
import json
import tomllib
import warnings
from pathlib import PurePath
from typing import Final

from pilothouse.core.system import grammars

_LARGEST: Final = 1 << 20


def new_syntax_error(path: str, before: str | None, after: str) -> str | None:
    """None too if the file was broken before, when our parser may be what is at fault."""
    suffix = PurePath(path).suffix.lower()
    if len(after) > _LARGEST or (error := _error(suffix, after)) is None:
        return None
    return None if before and _error(suffix, before) else error


def _error(suffix: str, text: str) -> str | None:
    try:
        if suffix == ".json":
            json.loads(text)
        elif suffix == ".toml":
            tomllib.loads(text)
        elif suffix in (".py", ".pyi"):
            with warnings.catch_warnings(action="ignore"):
                ast.parse(text)
        elif language := grammars.BY_SUFFIX.get(suffix):
            return _grammar_error(language, text)
    except SyntaxError as error:
        # The file may be for a newer Python than ours, and the grammar knows those.
        if isinstance(error, IndentationError) or _grammar_error("python", text):
            return f"line {error.lineno}: {error.msg}"
    except UnicodeError:
        return None
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deeply"
    return None


def _grammar_error(language: str, text: str) -> str | None:
    node = grammars.parse(language, text.encode(errors="replace"))
    if not node.has_error:
        return None
    while not node.is_error and (child := next((c for c in node.children if c.has_error), None)):
        node = child
    what = f"{node.type} is missing" if node.is_missing else "this cannot be parsed"
    return f"line {node.start_point[0] + 1}: {what}"

"""Fails if any module under core/ imports the user interface or a library that draws it."""

import ast
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

FORBIDDEN = ("textual", "rich", "pilothouse.tui", "pilothouse.themes")


def imports(path: Path, package: str) -> Iterator[tuple[int, str]]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((node.lineno, f"{module}.{alias.name}") for alias in node.names)


def faults(root: Path) -> Iterator[str]:
    for path in sorted((root / "core").rglob("*.py")):
        place = path.relative_to(root)
        for line, name in imports(path, ".".join(["pilothouse", *place.parent.parts])):
            if any(f"{name}.".startswith(f"{banned}.") for banned in FORBIDDEN):
                yield f"{place}:{line}: core must not import {name}"


if __name__ == "__main__":
    root = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent
    if found := list(faults(root)):
        sys.exit("\n".join(found))
    print("core imports no UI")

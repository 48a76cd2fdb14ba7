"""Finds the ways of packing code that ruff has no rule for: check_style.py [PATH...]"""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = ("core", "tui", "themes")
# Its files are a user's project, not our code.
SKIPPED = "core/demo/project"

Finding = tuple[int, str]


def packs_assignments(node: ast.AST) -> bool:
    """Finds `a = b = x` and `a, b = x, y`. A swap has no plainer form, so it passes."""
    if not isinstance(node, ast.Assign):
        return False
    target = node.targets[0]
    if len(node.targets) > 1:
        return True
    if not isinstance(target, ast.Tuple) or not isinstance(node.value, ast.Tuple):
        return False
    return sorted(map(ast.unparse, target.elts)) != sorted(map(ast.unparse, node.value.elts))


def is_truth_value(node: ast.AST) -> bool:
    match node:
        case ast.Compare() | ast.UnaryOp(op=ast.Not()) | ast.Call(func=ast.Name(id="bool")):
            return True
        case ast.BoolOp(values=values):
            return all(map(is_truth_value, values))
    return False


def counts_with_a_bool(node: ast.AST) -> bool:
    arithmetic = (ast.Add, ast.Sub, ast.Mult)
    match node:
        case ast.BinOp(left=left, op=op, right=right) if isinstance(op, arithmetic):
            return is_truth_value(left) or is_truth_value(right)
        case ast.AugAssign(op=op, value=value) if isinstance(op, arithmetic):
            return is_truth_value(value)
    return False


def misplaced_walruses(tree: ast.AST) -> Iterator[ast.NamedExpr]:
    """Yields each `:=` that is not in the condition of an `if` or a `while`."""
    conditions: list[ast.AST] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.If | ast.While):
            conditions.append(node.test)
        elif isinstance(node, ast.comprehension):
            conditions.extend(node.ifs)
    allowed = {node for condition in conditions for node in ast.walk(condition)}
    for node in ast.walk(tree):
        if isinstance(node, ast.NamedExpr) and node not in allowed:
            yield node


def findings(source: str) -> Iterator[Finding]:
    tree = ast.parse(source)
    for walrus in misplaced_walruses(tree):
        yield walrus.lineno, "Keep := for the head of an if or a while."
    for node in ast.walk(tree):
        if packs_assignments(node):
            yield node.lineno, "Write one assignment to a line."
        if counts_with_a_bool(node):
            yield node.lineno, "Arithmetic on a bool hides a decision. Write an if."
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.IfExp | ast.BoolOp):
            yield node.lineno, "Write an if statement."
        # Ruff asks this of public classes only.
        if isinstance(node, ast.ClassDef) and not ast.get_docstring(node):
            yield node.lineno, f"Say what {node.name} is for, in a docstring."


def main(paths: list[str]) -> int:
    problems = []
    for path in map(Path, paths or SOURCE):
        files = [path] if path.is_file() else sorted(path.rglob("*.py"))
        for file in files:
            if SKIPPED not in file.as_posix():
                for line, advice in sorted(findings(file.read_text())):
                    problems.append(f"{file}:{line}: {advice}")
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

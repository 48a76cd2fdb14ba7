"""Reads the named commands in a Makefile, a justfile, a package.json or a tox.ini.

Nothing is run, so conditions are ignored and only plain variables are filled in. The result is good
for finding names and the scripts behind them, not for running.
"""

import re
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.base.nested import table_at
from pilothouse.core.proof.documents import load_document, text_in

RECIPE_FILES: Final = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "npm": ("package.json",),
    "tox": ("tox.ini",),
    "nox": ("noxfile.py",),
}

_ASSIGNMENT: Final = r"(?:export +|override +)?([\w.-]+) *(?::{1,2}|[?+])?= *(.*)"
_INCLUDE: Final = r"(?:-?include|import\??) +(.+)"
_RULE: Final = r"([^\s:#][^:#]*)::?([^;#]*)(?:;(.*))?(?:#.*)?"
_VARIABLE: Final = r"\$[({]([\w.-]+)[)}]|\{\{ *(\w+) *\}\}"
_MAX_EXPANSIONS: Final = 3
_LONGEST_LINE: Final = 10_000


@dataclass
class Recipe:
    """The shell commands under one name, and the names of the recipes that run with it."""

    commands: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)


@dataclass
class RecipeFile:
    """A file's recipes by name, in their order, and the other files that it takes in."""

    recipes: dict[str, Recipe] = field(default_factory=dict)
    includes: list[str] = field(default_factory=list)


def read_recipes(tool: str, data: bytes | None) -> RecipeFile:
    """Returns the recipes in a file of a tool in `RECIPE_FILES`. A broken file has none."""
    if tool == "npm":
        return _package_scripts(data)
    if tool == "tox":
        return _tox_environments(data)
    if tool == "nox":
        return RecipeFile()
    return _rules(text_in(data), tool)


def _package_scripts(data: bytes | None) -> RecipeFile:
    file = RecipeFile()
    for name, command in table_at(load_document("package.json", data), "scripts").items():
        if isinstance(command, str):
            file.recipes[name] = Recipe([command], [f"pre{name}", f"post{name}"])
    return file


def _tox_environments(data: bytes | None) -> RecipeFile:
    commands = []
    for section in (load_document("tox.ini", data) or {}).values():
        text = section.get("commands", "").replace("{toxinidir}", ".").replace("\\\n", " ")
        commands += re.sub(r"\{[^{}]*\}", "", text.replace("{envpython}", "python")).splitlines()
    return RecipeFile({"test": Recipe(commands)})


def _rules(text: str, tool: str) -> RecipeFile:
    file = RecipeFile()
    lines = [line[:_LONGEST_LINE] for line in text.replace("\\\n", " ").split("\n")]
    variables = {"MAKE": "make", "CURDIR": ".", "PWD": "."}
    for line in lines:
        if assignment := re.fullmatch(_ASSIGNMENT, line):
            variables.setdefault(assignment[1], assignment[2].strip("\"' "))

    current: list[Recipe] = []
    for written in lines:
        line = _expand(written, variables)
        if line.startswith(("\t", " ")):
            for recipe in current:
                recipe.commands.append(line.lstrip("\t @+-"))
        elif re.fullmatch(_ASSIGNMENT, line):
            current = []
        elif include := re.fullmatch(_INCLUDE, line):
            file.includes += [name.strip("\"'") for name in include[1].split()]
        elif rule := re.fullmatch(_RULE, line):
            current = _add_rule(file, rule, tool)
    return file


def _add_rule(file: RecipeFile, rule: re.Match[str], tool: str) -> list[Recipe]:
    """Adds the targets on a rule's first line to the file, and returns their recipes."""
    names = rule[1].lstrip("@").split()
    if tool == "just":
        names = names[:1]  # The rest are parameters.
    recipes = [file.recipes.setdefault(name, Recipe()) for name in names if name[0] != "."]
    for recipe in recipes:
        recipe.needs += rule[2].split()
        if rule[3]:
            recipe.commands.append(rule[3].lstrip(" @+-"))
    return recipes


def _expand(line: str, variables: dict[str, str]) -> str:
    expanded = line
    for _ in range(_MAX_EXPANSIONS):
        expanded = re.sub(_VARIABLE, lambda use: variables.get(use[1] or use[2], ""), expanded)
        expanded = expanded[:_LONGEST_LINE]
    return expanded.replace("$$", "$")

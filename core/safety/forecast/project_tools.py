"""What formatters, linters, test runners and package managers write."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from pilothouse.core.safety.forecast import values
from pilothouse.core.safety.forecast.effects import UNKNOWN_EFFECTS, Call, Effects, Target

_PYTHON: Final = ".py .pyi .ipynb"
_SCRIPTS: Final = ".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte"
_STYLES: Final = ".css .scss .less"
_WEB: Final = f"{_SCRIPTS} {_STYLES} .json .jsonc .html .md .mdx .yaml .yml .graphql"
_C: Final = ".c .h .cc .cpp .cxx .hpp .hh .m .mm .proto .java"


@dataclass(frozen=True)
class _Fixer:
    """A formatter, or a linter that can fix what it finds."""

    suffixes: str
    """The kinds of file that it handles in a folder."""
    only_with: str = ""
    """If given, it writes only with one of these options."""
    never_with: str = "--check --diff"
    value_options: str = ""
    needs_paths: bool = False
    """With no path it reads its input, and not the working folder."""
    takes_paths: bool = True


_RUFF_VALUES: Final = """--config --select --ignore --extend-select --extend-ignore --exclude
    --extend-exclude --line-length --target-version --output-format --fixable --unfixable"""
_RUFF_CHECK: Final = _Fixer(_PYTHON, "--fix --fix-only --add-noqa", "--diff --no-fix", _RUFF_VALUES)
_GO_FORMAT: Final = _Fixer(".go", "-w", "", "-r -local", needs_paths=True)
_BIOME: Final = _Fixer(f"{_SCRIPTS} .json .jsonc .css", "--write --fix --apply --apply-unsafe")
_FIXERS: Final = {
    "ruff format": _Fixer(_PYTHON, value_options=_RUFF_VALUES),
    "ruff check": _RUFF_CHECK,
    "ruff": _RUFF_CHECK,
    "black": _Fixer(_PYTHON, "", "--check --diff -c", "-l -t --line-length --config --exclude"),
    "isort": _Fixer(_PYTHON, "", "-c --check --check-only --diff", "-l -p --profile --skip"),
    "autopep8": _Fixer(".py", "-i --in-place", value_options="--max-line-length --select"),
    "autoflake": _Fixer(".py", "-i --in-place"),
    "yapf": _Fixer(".py", "-i --in-place", value_options="--style"),
    "pyupgrade": _Fixer(".py", needs_paths=True),
    "prettier": _Fixer(
        _WEB, "-w --write", "", "--config --ignore-path --parser --log-level", needs_paths=True
    ),
    "eslint": _Fixer(_SCRIPTS, "--fix", "", "-c -f --config --ext --format --rule --max-warnings"),
    "stylelint": _Fixer(_STYLES, "--fix", value_options="-c --config"),
    "biome format": _BIOME,
    "biome check": _BIOME,
    "biome lint": _BIOME,
    "deno fmt": _Fixer(_WEB),
    "markdownlint": _Fixer(".md", "-f --fix", value_options="-c --config"),
    "gofmt": _GO_FORMAT,
    "gofumpt": _GO_FORMAT,
    "goimports": _GO_FORMAT,
    "go fmt": _Fixer(".go", never_with="-n"),
    "golangci-lint run": _Fixer(".go", "--fix", value_options="-c -E -D --config --timeout"),
    "rustfmt": _Fixer(".rs", value_options="--edition --config", needs_paths=True),
    "cargo fmt": _Fixer(".rs", takes_paths=False),
    "cargo clippy": _Fixer(".rs", "--fix", takes_paths=False),
    "cargo fix": _Fixer(".rs", takes_paths=False),
    "clang-format": _Fixer(_C, "-i", "--dry-run", "-style --style", needs_paths=True),
    "shfmt": _Fixer(".sh .bash", "-w --write", value_options="-i -ln", needs_paths=True),
    "rubocop": _Fixer(".rb .rake", "-a -A -x --autocorrect --autocorrect-all", "", "-c --only"),
    "terraform fmt": _Fixer(".tf .tfvars", never_with="-check"),
    "dotnet format": _Fixer(".cs .vb", never_with="--verify-no-changes", takes_paths=False),
    "mix format": _Fixer(".ex .exs .heex", never_with="--check-formatted"),
    "dart format": _Fixer(".dart", never_with="-o --output"),
    "zig fmt": _Fixer(".zig"),
}

# A program alone, or with its subcommand.
_CHECKER: Final = r"""(?x)
    pytest | py\.test | unittest | doctest | tox | nox | coverage\ (run|report)
    | mypy | pyright | basedpyright | (ty|pyrefly)\ check | flake8 | pylint | pyflakes | pycodestyle
    | bandit | lint-imports | py_compile | compileall
    | jest | vitest | mocha | ava | playwright\ test | node\ --test | oxlint | svelte-check
    | (npm|pnpm|yarn|bun|make|just)(\ run)?\ (t|tests?|lint|check|type-?check)(:\w+)?
    | deno\ (test|lint|check) | go\ (test|vet) | staticcheck | cargo\ (test|check|nextest)
    | (mvn|mvnw|gradle|gradlew|dotnet|swift|mix|dart|flutter|zig|rake)\ test
    | rspec | phpunit | phpstan | ctest | shellcheck | hadolint | yamllint | actionlint
"""
_UPDATES_FILES: Final = (
    r"-u|--?(update|fix|write|bless|accept|regen|force-regen|record).*|--\S*snapshot\S*"
    r"|\S+:(fix|update|write)"
)


@dataclass(frozen=True)
class _PackageTool:
    """A package manager, with the files in which it notes a project's dependencies."""

    manifest: str
    locks: str
    editing: str
    """The subcommands that write the manifest, and the locks."""
    locking: str = ""
    """Those that write only the locks, unless they are given a package."""


_NODE_EDITING: Final = "add remove rm uninstall update up upgrade version init pkg"
_PACKAGE_TOOLS: Final = {
    "npm": _PackageTool(
        "package.json", "package-lock.json npm-shrinkwrap.json", _NODE_EDITING, "install i dedupe"
    ),
    "pnpm": _PackageTool("package.json", "pnpm-lock.yaml", _NODE_EDITING, "install i dedupe"),
    "yarn": _PackageTool("package.json", "yarn.lock", _NODE_EDITING, "install dedupe"),
    "bun": _PackageTool("package.json", "bun.lock bun.lockb", _NODE_EDITING, "install i"),
    "uv": _PackageTool("pyproject.toml", "uv.lock", "add remove init version", "lock sync"),
    "poetry": _PackageTool(
        "pyproject.toml", "poetry.lock", "add remove init version", "lock install update"
    ),
    "pdm": _PackageTool("pyproject.toml", "pdm.lock", "add remove init", "lock install update"),
    "pipenv": _PackageTool("Pipfile", "Pipfile.lock", "uninstall", "lock install update"),
    "cargo": _PackageTool(
        "Cargo.toml", "Cargo.lock", "add remove rm init", "update generate-lockfile build fetch"
    ),
    "go": _PackageTool("go.mod", "go.sum", "get mod"),
    "bundle": _PackageTool("Gemfile", "Gemfile.lock", "add remove", "install update lock"),
    "composer": _PackageTool("composer.json", "composer.lock", "require remove", "install update"),
}


def project_tool_effects(call: Call) -> Effects | None:
    """Returns None for a program that is not known here."""
    for candidate in (call.subcommand(), call):
        if fixer := _FIXERS.get(candidate.program):
            return _fixed_files(candidate, fixer)
    if _is_checker(call):
        updates = any(re.fullmatch(_UPDATES_FILES, argument) for argument in call.arguments)
        return Effects(others="possibly" if updates else "unlikely")
    if tool := _PACKAGE_TOOLS.get(call.program):
        return _dependency_files(call, tool)
    return None


def _is_checker(call: Call) -> bool:
    if call.program in ("tsc", "vue-tsc"):
        return "--noEmit" in call.arguments
    if call.program in ("make", "just") and len(call.options("-j -C -f").operands) > 1:
        return False  # A further target could be anything.
    words = [call.program, *call.arguments[:2]]
    return any(re.fullmatch(_CHECKER, " ".join(words[:length])) for length in (1, 2, 3))


def _fixed_files(call: Call, fixer: _Fixer) -> Effects:
    options = call.options(fixer.value_options)

    def is_given(names: str) -> bool:
        return options.has(names) or not set(names.split()).isdisjoint(call.arguments)

    if is_given(fixer.never_with) or (fixer.only_with and not is_given(fixer.only_with)):
        return Effects(others="unlikely")
    if is_given("--version --help"):
        return Effects()
    names = options.operands if fixer.takes_paths else []
    if not names and not fixer.needs_paths:
        names = ["."]
    targets: list[Target] = []
    for name in names:
        path = name if os.path.lexists(call.path(name)) else _as_pattern(name)
        suffixes = () if values.is_file(call.path(path)) else tuple(fixer.suffixes.split())
        found = call.targets([path], "edit", recursive=True)
        targets += [replace(target, suffixes=suffixes) for target in found]
    return Effects(targets)


def _as_pattern(name: str) -> str:
    """These tools expand a quoted glob themselves, and `./...` is Go's word for a whole tree."""
    pattern = name.removesuffix("...").replace("**", values.ALL_BELOW)
    return values.with_wildcards(re.sub(r"\{.*\}", "*", pattern))


def _dependency_files(call: Call, tool: _PackageTool) -> Effects:
    options = call.options()
    subcommand, *packages = options.operands or ["install" if call.program == "yarn" else ""]
    names = tool.locks.split()
    if options.has("-g --global --frozen-lockfile --frozen --locked --immutable --dry-run"):
        return UNKNOWN_EFFECTS
    if subcommand in tool.editing.split() or (subcommand in tool.locking.split() and packages):
        names.append(tool.manifest)
    elif subcommand not in tool.locking.split():
        return UNKNOWN_EFFECTS
    folders = (str(folder) for folder in (Path(call.cwd), *Path(call.cwd).parents))
    project = next((each for each in folders if values.is_file(f"{each}/{tool.manifest}")), ".")
    # Installing a package runs its scripts.
    return Effects(call.inside(project).targets(names, "edit"), "possibly")

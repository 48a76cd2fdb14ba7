"""The project as a package: its wheel, its declared dependencies and its layers."""

import ast
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
SOURCES = ("core", "themes", "tui")
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
DEPENDENCIES = PYPROJECT["project"]["dependencies"]
EXTRAS = PYPROJECT["project"]["optional-dependencies"]

# Its files are a user's project, not our code.
DEMO_PROJECT = ROOT / "core/demo/project"
LIVE_MODEL_SCRIPT = ROOT / "tests/support/tiny_model.py"
# It runs in Harbor's own environment, which scripts/harbor makes.
HARBOR_ADAPTER = ROOT / "tests/bench/harbor_adapter"


def python_files(*folders):
    files = [path for folder in folders for path in sorted((ROOT / folder).rglob("*.py"))]
    return [path for path in files if not path.is_relative_to(DEMO_PROJECT)]


def outside_expressions(node):
    """Does what `ast.walk` does, short of the expressions, which are most of a file."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from outside_expressions(child)


def imported_modules(path):
    """Yields each module that a file imports, wherever in the file it does so."""
    for node in outside_expressions(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield "." * node.level + (node.module or "")


@cache
def distributions_by_package():
    return packages_distributions()


def undeclared_imports(files, requirements, local_names=()):
    """Returns the packages that the files import and that no requirement provides."""
    declared = {canonicalize_name(Requirement(line).name) for line in requirements}
    installed = distributions_by_package()
    imported = {module.split(".")[0] for path in files for module in imported_modules(path)}
    third_party = imported - {"", "pilothouse", *sys.stdlib_module_names, *local_names}
    undeclared = []
    for package in sorted(third_party):
        # One that is not installed is taken to come from the distribution of its own name.
        distributions = installed.get(package, [package])
        if declared.isdisjoint(map(canonicalize_name, distributions)):
            undeclared.append(package)
    return undeclared


@pytest.fixture
def copy(tmp_path):
    """A copy of all that a wheel is built from."""
    copy = tmp_path / "copy"
    ignored = shutil.ignore_patterns("__pycache__", ".*")
    for name in SOURCES:
        shutil.copytree(ROOT / name, copy / name, ignore=ignored)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    return copy


def test_the_wheel_holds_every_source_and_data_file(copy, tmp_path):
    files = [path for name in SOURCES for path in (copy / name).rglob("*") if path.is_file()]
    expected = {f"pilothouse/{path.relative_to(copy)}" for path in files}
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, copy]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("pilothouse/")} == expected


def test_all_that_the_program_imports_is_a_dependency():
    assert undeclared_imports(python_files(*SOURCES), DEPENDENCIES) == []


def test_all_that_the_tests_import_is_declared():
    files = [path for path in python_files("tests") if not path.is_relative_to(HARBOR_ADAPTER)]
    files.remove(LIVE_MODEL_SCRIPT)
    # The benchmarks run as scripts, so they import their neighbours by name.
    benchmarks = [path.stem for path in python_files("tests/bench")]
    local_names = ["support", "stored", *benchmarks]
    assert undeclared_imports(files, DEPENDENCIES + EXTRAS["test"], local_names) == []
    assert undeclared_imports([LIVE_MODEL_SCRIPT], EXTRAS["live"]) == []


def test_a_package_that_only_comes_with_another_is_not_declared(tmp_path):
    module = tmp_path / "module.py"
    module.write_text("import os, yaml\ndef late():\n    from pydantic_core import to_json\n")
    assert undeclared_imports([module], ["pydantic>=2", "pyyaml>=6"]) == ["pydantic_core"]


def test_every_requirement_has_a_lower_and_an_upper_bound():
    groups = [PYPROJECT["build-system"]["requires"], DEPENDENCIES, *EXTRAS.values()]
    for group in groups:
        for line in group:
            operators = {specifier.operator for specifier in Requirement(line).specifier}
            assert {">=", "<"} <= operators, line


def test_the_layer_check_catches_each_kind_of_wrong_import(copy):
    wrong_code = {
        "core/web/colours.py": "import rich.text",
        "core/web/widgets.py": "def late():\n    from textual import app",
        "core/web/screens.py": "from ... import tui",
        "core/web/public.py": "from pilothouse.core import UserError",
        "core/base/upward.py": "if TYPE_CHECKING:\n    import pilothouse.core.host",
        "core/web/sideways.py": "import pilothouse.core.undo",
        "core/loose.py": "",
        "tui/render/upward.py": "import pilothouse.tui.app",
        "core/web/hen.py": "import pilothouse.core.web.egg",
        "core/web/egg.py": "import pilothouse.core.web.hen",
    }
    for name, code in wrong_code.items():
        (copy / name).write_text(f"{code}\n")
    # These links make the copy's folders `pilothouse.*`, ahead of the installed ones.
    links = shutil.copytree(ROOT / ".ci/types", copy / ".ci/types", symlinks=True)

    checked = subprocess.run(
        [Path(sys.executable).with_name("lint-imports"), "--no-cache"],
        cwd=copy,
        env=os.environ | {"PYTHONPATH": str(links), "COLUMNS": "200"},
        capture_output=True,
        text=True,
    )

    assert checked.returncode == 1
    for complaint in (
        "core.web.colours -> rich",
        "core.web.widgets -> textual",
        "core.web.screens -> pilothouse.tui",
        "core.web.public -> pilothouse.core",
        "core.base.upward -> pilothouse.core.host",
        "core.web.sideways -> pilothouse.core.undo",
        "pilothouse.core.loose",
        "tui.render.upward -> pilothouse.tui.app",
        "No cycles are allowed in pilothouse.core.web",
    ):
        assert complaint in checked.stdout


def test_no_package_but_the_public_one_imports_our_modules():
    """The layer check would not see a cycle that runs through an `__init__.py`."""
    packages = [path for path in python_files(*SOURCES) if path.name == "__init__.py"]
    packages.remove(ROOT / "core/__init__.py")
    for path in packages:
        ours = [name for name in imported_modules(path) if name.startswith((".", "pilothouse"))]
        assert ours == [], path


def test_the_first_frame_needs_no_heavy_library_but_textual():
    probe = "import sys, pilothouse.tui.cli.workbench, pilothouse.tui.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", probe], capture_output=True, text=True)
    assert "textual" in loaded.stdout.split()
    assert not {"pydantic", "httpx", "genai_prices"} & set(loaded.stdout.split())


def test_the_benchmarks_still_import():
    """They are too slow to run here, so this is all that notices a rename that breaks one."""
    names = [path.stem for path in ROOT.glob("tests/bench/*.py")]
    argv = [sys.executable, "-B", "-c", f"import {', '.join(names)}"]
    imported = subprocess.run(argv, cwd=ROOT / "tests/bench", capture_output=True, text=True)
    assert imported.returncode == 0, imported.stderr

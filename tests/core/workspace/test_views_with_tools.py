"""A new test must pass on the new code in a view, and fail on the old, under the real tools."""

import json
import shutil
import subprocess
import sys
import venv
from itertools import product

import pytest

from pilothouse.core.workspace.views import Swap
from support import toolchains
from support.bench import lacks
from support.samples import diagonal
from support.views import state_of

FINDER = """
import importlib.util, sys
MAPPING = {"shop": PACKAGE}
class Finder:
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py")
def install():
    sys.meta_path.append(Finder)
"""
"""The kind of module by which setuptools installs a package that is not in a `src` folder."""


def run_for_real(bench, command):
    """Runs a command in the real tree, which leaves its output there."""
    done = subprocess.run(
        command, shell=True, cwd=bench.root, env=bench.environ, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def make_virtualenv(folder):
    venv.create(folder, symlinks=True)
    (site_packages,) = folder.glob("lib/python*/site-packages")
    return site_packages


INSTALLS = [(".venv", "path"), ("../env", "path"), ("../env", "finder")]


# A view at the project's own path leaves an install as it is. A copy has to redirect each kind.
@pytest.mark.parametrize(
    ("views", "install"),
    [*diagonal(["overlay", "bind"], INSTALLS[:2]), *product(["copy", "unconfined"], INSTALLS)],
    indirect=["views"],
)
async def test_an_editable_install_leads_to_the_view(bench, views, install):
    place, kind = install
    environment = (bench.root / place).resolve()
    site_packages = make_virtualenv(environment)
    if kind == "path":
        (site_packages / "shop.pth").write_text(f"{bench.root}/src\n")
    else:
        finder = FINDER.replace("PACKAGE", repr(f"{bench.root}/src/shop"))
        (site_packages / "__editable___shop_finder.py").write_text(finder)
        (site_packages / "shop.pth").write_text("import __editable___shop_finder as f; f.install()")
    bench.put("src/shop/__init__.py", "TOTAL = 2\n")
    script = f"#!{environment}/bin/python\nimport shop\nassert shop.TOTAL == 2, shop.TOTAL\n"
    bench.put(f"{place}/bin/check", script).chmod(0o755)
    bench.environ["PATH"] = f"{environment}/bin:{bench.environ['PATH']}"
    run_for_real(bench, "check")
    control, old = await views.run_on_both("check", {"src/shop/__init__.py": Swap(b"TOTAL = 1\n")})
    assert control.code == 0, control.output
    assert "AssertionError: 1" in old.output
    without = await views.run("check", {"src/shop/__init__.py": None})
    assert "ModuleNotFoundError" in without.output or "FileNotFoundError" in without.output


async def test_python_does_not_reuse_what_it_compiled_in_the_same_second(bench, views):
    source = bench.put("shop.py", "TOTAL = 2\n")
    run_for_real(bench, f"{sys.executable} -S -c 'import shop'")
    # To Python, a file with this size and this second is the one that it compiled.
    same_second = f"import os; os.utime('shop.py', (0, {source.stat().st_mtime}))"
    command = f'{sys.executable} -S -c "{same_second}; import shop; print(shop.TOTAL)"'
    assert (await views.run(command, {"shop.py": Swap(b"TOTAL = 1\n")})).output == "1\n"


async def test_an_npm_workspace_leads_to_the_view_under_vitest(bench, views):
    bench.environ |= toolchains.vitest(bench.root)
    bench.put("package.json", json.dumps({"type": "module", "workspaces": ["packages/*"]}))
    bench.put("vitest.config.js", "export default {}")  # Its compiled form goes in node_modules.
    bench.put("packages/cart/package.json", '{"name": "@shop/cart", "type": "module"}')
    bench.put("packages/cart/index.js", "export const total = 2")
    bench.put("node_modules/@shop/twice/package.json", '{"type": "module"}')
    bench.put("node_modules/@shop/twice/index.js", "export { twice } from 'double'")
    bench.put("node_modules/double/package.json", '{"type": "module"}')
    bench.put("node_modules/double/index.js", "export const twice = (n) => 2 * n")
    (bench.root / "node_modules/@shop/cart").symlink_to("../../packages/cart")
    test = """
        import { total } from "@shop/cart"
        import { twice } from "@shop/twice"
        test("total", () => expect(twice(total)).toBe(4))
    """
    bench.put("packages/app/total.test.js", test)
    old = {"packages/cart/index.js": Swap(b"export const total = 1")}
    # That it gets as far as the comparison shows that good code would pass.
    ran = await views.run("NO_COLOR=1 node_modules/.bin/vitest run --globals", old)
    assert "expected 2 to be 4" in ran.output


async def test_make_redoes_what_a_swap_or_a_removal_outdates_and_no_more(bench, views):
    if not shutil.which("make"):
        lacks("There is no make.")
    makefile = "all: $(patsubst %.in,%.out,$(wildcard *.in))\n\t@cat $^ > $@\n"
    bench.put("Makefile", makefile + f"%.out: %.in\n\t@echo made $@; cp $< {bench.root}/$@\n")
    for name in "abc":
        bench.put(f"{name}.in", f"{name}\n")
    run_for_real(bench, "make")
    command = "make -s; cat all"
    control, swapped = await views.run_on_both(command, {"b.in": Swap(b"old\n")})
    assert control.output.splitlines() == ["a", "b", "c"]
    assert swapped.output.splitlines() == ["made b.out", "a", "old", "c"]
    removed = await views.run(command, {"c.in": None})
    assert removed.output.splitlines() == ["made a.out", "a", "b"]


@pytest.mark.parametrize(
    ("views", "target"), [("overlay", "target"), ("unconfined", "../target")], indirect=["views"]
)
async def test_cargo_builds_the_swapped_code_and_leaves_the_user_s_build(bench, views, target):
    bench.environ |= toolchains.cargo()
    bench.put("Cargo.toml", '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n')
    bench.put("../.cargo/config.toml", f'[build]\ntarget-dir = "{bench.root / target}"\n')
    bench.put("src/main.rs", 'fn main() { print!("new") }')
    run_for_real(bench, "cargo build")
    built = state_of(bench.root / target)
    ran = await views.run("cargo run -q", {"src/main.rs": Swap(b'fn main() { print!("old") }')})
    assert ran.output == "old"
    assert state_of(bench.root / target) == built

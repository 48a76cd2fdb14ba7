"""A worker in a worktree has the project's packages, and they lead to its own code."""

import sys
import venv
from pathlib import Path

import pytest

from pilothouse.core.safety.bubblewrap import Bubblewrap
from pilothouse.core.safety.mounts import Mount
from pilothouse.core.safety.sandbox import Sandbox
from pilothouse.core.safety.stand_in import StandIn
from pilothouse.core.workspace import tree_copy
from pilothouse.core.workspace.dependencies import find_dependencies
from support.script import bash, call, calls, child, delegate, says
from support.views import state_of

SITE = f".venv/lib/python3.{sys.version_info.minor}/site-packages"
TEST = ".venv/bin/check && cat node_modules/shop/price.py node_modules/pad/index.js"


@pytest.fixture
def project(bench):
    """Has an editable install, and a workspace's link in `node_modules`."""
    bench.put(".gitignore", ".venv/\nnode_modules/\n_version.py\n__pycache__/\n")
    bench.put("src/price.py", "PRICE = 'parent'\n")
    bench.commit_all()
    venv.create(bench.root / ".venv", symlinks=True)
    bench.put(f"{SITE}/shop.pth", f"{bench.root}/src\n")
    bench.put("src/_version.py", "")
    script = f"#!{bench.root}/.venv/bin/python -B\nimport price, _version\nprint(price.PRICE)\n"
    bench.put(".venv/bin/check", script).chmod(0o755)
    bench.put("node_modules/pad/index.js", "padded\n")
    (bench.root / "node_modules/shop").symlink_to(bench.root / "src")
    before = [state_of(bench.root / name) for name in (".venv", "node_modules")]
    yield bench.root
    assert [state_of(bench.root / name) for name in (".venv", "node_modules")] == before


async def work(bench, *steps, **settings):
    """Returns the worker's system prompt, and the result of each of its calls."""
    bench.server.child("do a", *map(calls, steps), says("Done."))
    bench.server.child("do b", says("Done."))
    tasks = child("a", "worker"), child("b", "worker")
    await bench.use(delegate(*tasks), approval="auto", **settings)
    requests = bench.server.child_requests["do a"]
    return requests[0].system, [request.messages[-1].text for request in requests[1:]]


def change_price(root):
    return call("edit", path=f"{root}/src/price.py", old="parent", new="worker")


async def no_overlays(*_):
    return None


@pytest.mark.parametrize("way", ["overlay", "bind", "links", "copy"])
async def test_a_worker_tests_its_own_code(bench, project, request, monkeypatch, way):
    if way != "copy":
        request.getfixturevalue("sandbox")
    if way == "bind":
        monkeypatch.setattr(Sandbox, "mount_overlays", no_overlays)
    if way == "links":
        monkeypatch.setattr(Bubblewrap, "can_move_folders", False)
    system, results = await work(
        bench,
        change_price(project),
        bash(f"cd {project} && mkdir node_modules/.vite-temp && {TEST} && git status -s"),
        bash("echo changed > node_modules/pad/index.js"),
        bash("cat node_modules/pad/index.js; pwd"),
        sandbox=way != "copy",
    )
    assert results[1].startswith("worker\nPRICE = 'worker'\npadded\n M src/price.py")
    is_writable = way in ("overlay", "copy")
    assert ("changed" in results[3]) == is_writable
    assert ("shared with the project" in results[2]) != is_writable
    is_in_place = way in ("overlay", "bind")
    assert (f"Working folder: {project}\n" in system) == is_in_place
    assert (str(project) in results[3].splitlines()) == is_in_place
    assert ("cannot be shown at that path" in system) != is_in_place
    assert bench.git("status", "-s") == " M src/price.py\n"


async def test_git_and_full_access_work_on_the_worktree_too(bench, project, sandbox):
    bench.git("config", "user.name", "Dev")
    bench.git("config", "user.email", "dev@example.com")
    _, results = await work(
        bench,
        change_price(project),
        bash(f"git -C {project} add -A && git commit -qm Price && git log --format=%s -1"),
        bash(f"cd {project} && {TEST} && touch node_modules/pad/new", access="full"),
        bash(TEST),
    )
    assert results[1].strip() == "Price"
    assert results[2].startswith("worker\nPRICE = 'worker'\npadded\n")
    assert results[3].startswith("worker\nPRICE = 'worker'\npadded")
    assert bench.git("status", "-s") == " M src/price.py\n"


async def test_a_worker_is_told_of_packages_that_it_lacks(bench, project, monkeypatch):
    monkeypatch.setattr(tree_copy, "MAX_FILES", 3)
    system, _ = await work(bench, sandbox=False)
    assert "too large to copy" in system


def test_packages_are_brought_in_but_not_builds_or_secrets(tmp_path):
    project = tmp_path / "project"
    folders = ["web/node_modules/", "env/", "vendor/bundle/", "target/", ".tox/", "gone/venv/"]
    for name in folders:
        (project / name).mkdir(parents=True)
    (project / "env/pyvenv.cfg").touch()
    (project / ".venv").symlink_to("env")
    for name in ("web", "vendor"):
        (tmp_path / name).mkdir()
    found = find_dependencies(project, tmp_path, [*folders, ".venv", ".env", "web/_fast.so"])
    assert found.packages == ["env", "vendor/bundle", "web/node_modules"]
    assert found.files == ["web/_fast.so"]
    assert found.links == [".venv"]


def test_what_is_hidden_in_a_worktree_is_hidden_at_both_of_its_paths():
    stand_in = StandIn(Path("/w/a"), Path("/p"), Path("/w/.project/p"), ())
    mounts = stand_in.rearrange([Mount(Path("/w/a/key"), "hide")], writes=True)
    assert {Path("/w/a/key"), Path("/p/key")} <= {mount.path for mount in mounts}

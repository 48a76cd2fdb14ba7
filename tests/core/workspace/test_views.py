"""What a view holds, and what it keeps from a command. The fixture checks the real tree too."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.safety.layout import Confinement
from pilothouse.core.system.throwaway import throwaway_folder
from pilothouse.core.workspace import tree_copy
from pilothouse.core.workspace.relocation import Relocation
from pilothouse.core.workspace.views import Swap, ViewError, best_method, open_view
from support.bench import Sleep, eventually, wait_for
from support.views import WRITES, Views, run_in, state_of

PYTHON = f"{Path(sys.executable).resolve()} -I"
ASK = """
import socket, sys
print(socket.socket().connect_ex(("127.0.0.1", int(sys.argv[1]))) == 0)
for path in sys.argv[2:]:
    print(socket.socket(socket.AF_UNIX).connect_ex(path) == 0)
"""
LONG_AGO = 1_000_000_000
sandboxed = pytest.mark.parametrize("views", ["overlay", "bind", "copy"], indirect=True)
copies = pytest.mark.parametrize("views", ["bind", "copy", "unconfined"], indirect=True)


def no_view_is_left(bench):
    return not list(bench.home.glob("views/*"))


def before_each_overlay(bench, script):
    """Puts a bubblewrap on the path that first runs `script`, if it is asked for an overlay."""
    wrapper = f"""#!/bin/sh
case "$*" in *--overlay*) {script};; esac
exec {shutil.which("bwrap")} "$@"
"""
    bench.put("../bin/bwrap", wrapper).chmod(0o755)
    bench.environ["PATH"] = f"{bench.root.parent}/bin:{bench.environ['PATH']}"


async def test_a_view_is_the_tree_with_every_kind_of_swap(bench, views):
    for name in ("kept", "changed", "removed", "old/a", "old/deep/b", "folder/a", "file", "tool"):
        bench.put(name, "real\n")
    bench.put("old/__pycache__/a.pyc")
    bench.put("locked/a").parent.chmod(0o555)
    bench.put("was-tool").chmod(0o755)
    bench.put("../outside/a", "outside\n")
    (bench.root / "link").symlink_to("../outside")
    (bench.root / "out").symlink_to("../outside/a")
    (bench.root / "empty").mkdir()
    swap = Swap(b"swapped\n")
    swaps = {
        **dict.fromkeys(["removed", "old/a", "old/deep/b", "folder/a", "file", "never/was"]),
        **dict.fromkeys(["changed", "new/deep/a", "folder", "file/a", "link/a", "out"], swap),
        "locked/a": swap,
        "was-tool": swap,
        "tool": Swap(b"#!/bin/sh\necho ran\n", executable=True),
        "pointer": Swap(b"kept", is_link=True),
    }
    async with views.open(swaps) as view:
        listed = await run_in(view, "find . ! -name . | LC_ALL=C sort | cut -c3-")
        read = await run_in(
            view, "cat changed new/deep/a folder file/a link/a out locked/a pointer"
        )
        modes = await run_in(view, "./tool; test ! -x was-tool && ls -ld locked")
    assert listed.output.split() == [
        *("changed", "empty", "file", "file/a", "folder", "kept", "link", "link/a", "locked"),
        *("locked/a", "new", "new/deep", "new/deep/a", "out", "pointer", "tool", "was-tool"),
    ]
    assert read.output.split() == ["swapped"] * 7 + ["real"]
    assert modes.output.startswith("ran\ndr-xr-xr-x")
    assert (bench.root / "../outside/a").read_text() == "outside\n"
    await eventually(lambda: no_view_is_left(bench))


async def test_only_a_swapped_file_gets_a_new_time(bench, views):
    for name in ("kept/a", "swapped", "kept"):
        path = bench.root / name if name == "kept" else bench.put(name)
        os.utime(path, (LONG_AGO, LONG_AGO))
    bench.put("built")
    ran = await views.run("find * -newer built; find kept -mtime +9", {"swapped": Swap(b"x\n")})
    assert ran.output.split() == ["swapped", "kept", "kept/a"]


async def test_writes_last_as_long_as_the_view_and_reach_nothing_of_the_user_s(bench, views):
    shared = ["node_modules/a/index.js", "web/node_modules/@s/b/index.js", ".venv/pyvenv.cfg"]
    for name in ("a", "b", "build/a.o", ".venv/lib/c.py", *shared):
        bench.put(name)
    bench.commit_all()
    if views.confinement:
        views.confinement = Confinement()  # Even then it can write in its view.
    writes = "echo new > a && rm -r b build && mkdir -p c/d web/node_modules/.vite && chmod 0 c/d c"
    vandalism = "for f in $(find -L node_modules web .venv .git -type f); do echo >> $f; done"
    async with views.open() as view:
        assert (await run_in(view, writes)).code == 0
        await run_in(view, vandalism)
        assert (await run_in(view, "cat a; ls")).output.split() == [
            "new",
            "a",
            "c",
            "node_modules",
            "web",
        ]
    await eventually(lambda: no_view_is_left(bench))


async def test_a_swap_among_installed_packages_shows(bench, views):
    bench.put("node_modules/a/index.js")
    bench.put("node_modules/a/other.js", "real\n")
    ran = await views.run("cat node_modules/a/*", {"node_modules/a/index.js": Swap(b"swapped\n")})
    assert ran.output == "swapped\nreal\n"


async def test_a_command_runs_in_the_working_folder_with_its_variables(bench, views):
    bench.put("sub/only")
    bench.commit_all()
    async with views.open({"sub/only": None}, cwd=bench.root / "sub") as view:
        ran = await run_in(view, "ls; pwd; echo $WORD", {"WORD": "given"})
        assert view.may_see_real_tree == (views.way == "unconfined")
    assert ran.output.split() == [f"{bench.root}/sub", "given"]


async def test_only_a_file_that_the_command_wrote_can_be_read(bench, views):
    bench.put("old.xml")
    bench.put("rewritten.xml")
    secret = bench.put("../.ssh/made-up")
    async with views.open() as view:
        await run_in(view, f"mkdir r; pwd > r/new.xml; echo y > rewritten.xml; ln -s {secret} link")
        await run_in(view, "mkfifo pipe")
        assert view.read("r/new.xml") == f"{bench.root}\n".encode()
        assert view.read(f"{bench.root}/rewritten.xml") == b"y\n"
        for name in ("old.xml", "missing", "link", "pipe", "r", "../.ssh/made-up", str(secret)):
            assert view.read(name) is None


async def test_whatever_names_the_real_tree_gets_the_view(bench, views):
    root = bench.root
    bench.put("a", "real\n")
    bench.put("generated.sh", f"cd {root} && cat a && touch made")
    (root / "absolute").symlink_to(root / "a")
    (root / "round").symlink_to("../shop/a")
    (root.parent / "alias").symlink_to(root)
    bench.environ["PROJECT"] = str(root)
    folders = [root, "~/shop", '"$HOME/shop"', "$PROJECT", root.parent / "alias"]
    commands = [f"(cd {folder} && cat a && touch made)" for folder in folders]
    commands += ["sh generated.sh", "cat absolute round"]
    ran = await views.run(" && ".join(commands), {"a": Swap(b"swapped\n")})
    assert ran.output.split() == ["swapped"] * 8


@sandboxed
async def test_with_a_sandbox_even_a_computed_path_does_not_reach_the_real_tree(bench, views):
    bench.put("a", "real\n")
    ran = await views.run("cd; cat sho?/a; touch sho?/a", {"a": Swap(b"swapped\n")})
    assert "real" not in ran.output.split()


async def test_odd_characters_in_the_project_s_path_and_our_home_do_no_harm(bench, views):
    bench.root = bench.root.rename(bench.root.with_name("my: shop, née"))
    bench.environ["PILOTHOUSE_HOME"] = str(bench.home / "Application Support")
    bench.put("a", "real\n")
    ran = await views.run(f"cat a '{bench.root}/a'", {"a": Swap(b"swapped\n")})
    assert ran.output == "swapped\nswapped\n"


@pytest.mark.parametrize("kind", ["plain", "linked worktree", "submodule"])
async def test_git_reads_the_view_and_cannot_change_the_repository(bench, views, kind):
    bench.put("a")
    bench.put("b")
    bench.commit_all()
    cwd = bench.root
    if kind == "linked worktree":
        cwd = bench.root.with_name("linked")
        bench.git("worktree", "add", "-b", "work", cwd)
    elif kind == "submodule":
        shutil.copytree(bench.root, bench.root.with_name("library"))
        bench.git("-c", "protocol.file.allow=always", "submodule", "add", "../library")
        cwd = bench.root / "library"
    before = state_of(bench.root)
    reads = "git status --short; git diff --name-only; git show HEAD:a; git branch --show-current"
    async with views.open({"a": Swap(b"swapped\n")}, cwd=cwd) as view:
        ran = await run_in(view, reads)
        await run_in(view, "git add -A; git branch new; git checkout -f; git config a.b c")
    branch = "work" if kind == "linked worktree" else "main"
    assert ran.output.splitlines() == [" M a", "a", "x", branch]
    assert state_of(bench.root) == before


@sandboxed
async def test_a_view_hides_what_the_sandbox_hides_even_inside_the_tree(bench, views):
    bench.put("../.ssh/made-up", "swordfish")
    bench.configure("# swordfish")
    bench.put("keys/made-up", "swordfish")
    (bench.root.parent / ".aws").symlink_to(bench.root / "keys")
    (bench.root / "build").symlink_to("../.ssh")
    bench.put("../plain", "visible")
    command = "cat ~/plain ~/.ssh/* ~/home/config.toml keys/* build/*; touch ~/made"
    ran = await views.run(command, {"keys/old": Swap(b"swordfish")})
    assert "visible" in ran.output
    assert "swordfish" not in ran.output
    assert not (bench.root.parent / "made").exists()


@sandboxed
async def test_a_view_reaches_no_socket_or_port_of_the_host_s(bench, views):
    bench.put("node_modules/a/index.js")
    bench.put("ask.py", ASK)
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX) as outside,
        socket.socket(socket.AF_UNIX) as inside,
    ):
        # A socket's path must be short.
        Path(folder, "package").symlink_to(bench.root / "node_modules/a")
        outside.bind(f"{folder}/s")
        inside.bind(f"{folder}/package/s")
        outside.listen()
        inside.listen()
        port = bench.server.server_port
        ran = await views.run(f"{PYTHON} ask.py {port} {folder}/s node_modules/a/s")
    assert ran.output.split() == ["False"] * 3


async def test_a_build_folder_or_further_path_outside_the_tree_is_not_changed(bench, views):
    outside = [bench.put("../.cache/build/a").parent, bench.put("../library/a").parent]
    (bench.root / "build").symlink_to(outside[0].resolve())
    before = state_of(*outside)
    command = "cat build/a; echo new > build/a"
    if views.confinement:
        command += " && echo new > ~/library/a"
    ran = await views.run(command, paths=["../library"])
    assert ran.output.startswith("x\n")
    assert state_of(*outside) == before
    if views.way == "overlay":  # It has no control run, so what works in the real tree must work.
        assert ran.code == 0


async def test_a_cancelled_command_leaves_nothing(bench, views):
    sleep = Sleep()
    task = asyncio.create_task(views.run(f"touch a; {sleep}"))
    await eventually(lambda: sleep.running or task.done())
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await eventually(lambda: not sleep.running and no_view_is_left(bench))
    assert not (bench.root / "a").exists()


async def test_a_cancelled_copy_stops_at_the_next_file(bench, monkeypatch):
    for name in "abc":
        bench.put(name)
    copying = threading.Event()
    copied = []
    copy_file = tree_copy._copy_file

    def copy_once_stopped(source, target, relocation, stop):
        copying.set()
        stop.wait(30)
        copy_file(source, target, relocation, stop)
        copied.append(source)

    monkeypatch.setattr(tree_copy, "_copy_file", copy_once_stopped)
    task = asyncio.create_task(Views(bench, "unconfined").run("true"))
    await eventually(copying.is_set)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert copied == []
    await eventually(lambda: no_view_is_left(bench))


def test_what_a_killed_process_left_is_swept_and_what_is_in_use_is_not(tmp_path):
    parent = tmp_path / "views"
    script = f"""
import os, pathlib
from pilothouse.core.system.throwaway import throwaway_folder
with throwaway_folder(pathlib.Path({str(parent)!r})) as folder:
    (folder / "work/work").mkdir(parents=True)
    (folder / "work").chmod(0)
    os.kill(os.getpid(), 9)
"""
    with throwaway_folder(parent) as in_use:
        subprocess.run([sys.executable, "-c", script], check=False)
        assert len(list(parent.iterdir())) == 2
        with throwaway_folder(parent) as newest:
            wait_for(lambda: set(parent.iterdir()) == {in_use, newest})


@copies
@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 3), ("MAX_BYTES", 7)])
async def test_a_tree_beyond_the_limits_is_not_copied(bench, views, monkeypatch, limit, value):
    for name in "abcd":
        bench.put(name)
    monkeypatch.setattr(tree_copy, limit, value)
    with pytest.raises(ViewError, match="too large to copy"):
        await views.run("true")


@pytest.mark.parametrize(
    "swaps",
    [
        {"../escape": Swap(b"")},
        {"/escape": None},
        {"": None},
        {"up": Swap(b"..", is_link=True), "up/escape": Swap(b"")},
        {"link": Swap(b"", is_link=True)},
    ],
)
async def test_swaps_that_no_tree_could_hold_are_refused(bench, swaps):
    with pytest.raises(ViewError):
        await Views(bench, "unconfined").run("true", swaps)


async def test_with_no_confinement_the_only_method_is_a_copy(bench):
    async with Views(bench, "unconfined").workspace() as workspace:
        assert await best_method(workspace, None) == "copy"
        with pytest.raises(ViewError, match="only bubblewrap"):
            async with open_view(workspace, {}, None, "overlay"):
                pass


@pytest.mark.skipif(sys.platform != "linux", reason="It needs bubblewrap.")
async def test_an_older_bubblewrap_gets_a_bound_copy_and_is_probed_once(bench, sandbox):
    tries = bench.root.parent / "tries"
    before_each_overlay(bench, f"echo >> {tries}; echo 'bwrap: Unknown option'; exit 1")
    async with Views(bench, "bind").workspace() as workspace:
        assert [await best_method(workspace, WRITES) for _ in range(2)] == ["bind", "bind"]
        assert tries.read_text() == "\n"
        async with open_view(workspace, {}, WRITES, "overlay") as view:
            with pytest.raises(ViewError, match="Unknown option"):
                await run_in(view, "true")


async def test_a_command_waits_for_the_last_one_s_overlay_to_be_unmounted(bench, sandbox):
    before_each_overlay(bench, f"if rm {bench.root.parent}/busy 2>/dev/null; then exit 1; fi")
    async with Views(bench, "overlay").open() as view:
        await run_in(view, "echo written > a")
        bench.put("../busy")
        assert (await run_in(view, "cat a")).output == "written\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("cd /app && cc -I/app/h '/app/a.c'", "cd /copy && cc -I/copy/h '/copy/a.c'"),
        (
            "PATH=/app/bin:/app ${A:-/app} file:///app",
            "PATH=/copy/bin:/copy ${A:-/copy} file:///copy",
        ),
        ("/apple /app.js /app-2 src/app ./app ${A}/app http://host/app", None),
    ],
)
def test_only_a_path_that_starts_with_the_root_is_relocated(before, after):
    relocation = Relocation(Path("/app"), Path("/copy"), Path("/home/a"))
    assert relocation.of_text(before) == (after or before)


@given(st.lists(st.sampled_from([b"/", b"a", b"/a/", b"b", b"/a/b", b" "])))
def test_output_names_the_real_tree_however_it_is_cut_into_chunks(chunks):
    received = []
    with Relocation(Path("/real"), Path("/a/b"), Path("/")).undoing(received.append) as sink:
        for chunk in chunks:
            sink(chunk)
    assert b"".join(received) == b"".join(chunks).replace(b"/a/b", b"/real")

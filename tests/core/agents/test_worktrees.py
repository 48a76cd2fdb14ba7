import threading
from pathlib import Path

import pytest

from pilothouse.core.protocol.commands import DirectAgent, RunWorkflow, SetMode, Submit, Undo
from support.bench import Sleep, eventually, wait_for
from support.script import bash, call, calls, child, delegate, hangs, says, write

LINES = "".join(f"line {n}\n" for n in range(20))


@pytest.fixture(autouse=True)
def repository(bench):
    bench.put("shop.txt", LINES)
    bench.put(".gitignore", ".venv/\nbuilt\n")
    bench.commit_all()
    yield
    assert not list(bench.home.glob("worktrees/*"))
    if (bench.root / ".git").exists():
        assert len(bench.git("worktree", "list").splitlines()) == 1
        assert bench.git("branch", "--list") == "* main\n"


def edit(old, new):
    return call("edit", path="shop.txt", old=f"{old}\n", new=f"{new}\n")


def writers(server, **work):
    """Scripts workers that meet before they end, so that all start from the same tree."""
    meeting = threading.Barrier(len(work), timeout=20)
    for id, batch in work.items():
        server.child(f"do {id}", calls(*batch), lambda _: says(f"Done ({meeting.wait()})."))
    return [child(id, "worker") for id in work]


async def test_parallel_writers_start_from_uncommitted_work_and_merge_back(
    bench, server, with_and_without_sandbox
):
    bench.put("shop.txt", LINES + "mine\n")
    bench.put("draft.txt", "untracked\n")
    bench.put("staged.txt")
    bench.git("add", "staged.txt")
    tasks = writers(
        server,
        a=[
            edit("line 2", "A"),
            bash("cp draft.txt copy.txt; git status -s; git rev-parse --git-dir"),
        ],
        b=[edit("line 17", "B"), bash(r"printf '\0\1' > data; chmod +x data; rm staged.txt")],
    )
    async with bench.open(calls(delegate(*tasks)), says("OK.")) as session:
        await session.turn()
        assert session.verdicts == {"a": "ok", "b": "ok"}
        merged = LINES.replace("line 2\n", "A\n").replace("line 17", "B") + "mine\n"
        assert (bench.root / "shop.txt").read_text() == merged
        assert (bench.root / "copy.txt").read_text() == "untracked\n"
        data = bench.root / "data"
        assert data.read_bytes() == b"\0\1"
        assert data.stat().st_mode & 0o100
        assert bench.git("diff", "--cached", "--name-only") == "staged.txt\n"
        seen = server.child_requests["do a"][1].text
        assert "?? draft.txt" in seen
        assert "/.git/worktrees/" in seen
        session.send(Undo())
        await session.answer("restore")
        await session.until("files_restored")
    assert (bench.root / "shop.txt").read_text() == LINES + "mine\n"
    assert (bench.root / "staged.txt").exists()
    assert not data.exists()


async def test_a_conflict_applies_nothing_and_keeps_a_patch(bench, server):
    tasks = writers(
        server, a=[edit("line 2", "A"), write("a")], b=[edit("line 2", "B"), write("b")]
    )
    session = await bench.use(delegate(*tasks))
    (won, _), (lost, end) = sorted(session.ends.items(), key=lambda pair: pair[1].verdict != "ok")
    assert end.cause == "conflict"
    assert end.patch in session.outputs[0]
    assert (bench.root / "shop.txt").read_text() == LINES.replace("line 2\n", f"{won.upper()}\n")
    assert not (bench.root / lost).exists()
    bench.git("checkout", "shop.txt")
    bench.git("apply", end.patch)
    assert (bench.root / lost).exists()


async def test_a_check_counts_only_on_the_real_tree(bench, server):
    tasks = writers(server, a=[write("a")], b=[write("b")])
    # Each passes in its own worktree, and the second to be applied fails.
    tasks = [task | {"check": "! test -f a -a -f b"} for task in tasks]
    async with bench.open(calls(delegate(*tasks)), says("OK."), says("Good.")) as session:
        await session.turn()
        (lost,) = (id for id, cause in session.verdicts.items() if cause == "check")
        assert not (bench.root / lost).exists()
        assert Path(session.ends[lost].patch).exists()
        server.child(f"do {lost}", calls(bash(f"mv {lost} c")), says("Moved."))
        session.send(DirectAgent(agent=lost, action="resume"))
        await session.until("result")
    assert session.ends[lost].verified
    assert (bench.root / "c").exists()


async def test_ignored_paths_are_linked_and_the_set_up_runs(bench, server):
    bench.put(".venv/tool", "linked\n")
    tasks = writers(server, a=[bash("cat .venv/tool built made > a")], b=[write("b")])
    setup = "echo built > built; echo made > made"
    await bench.use(delegate(*tasks), worktree_links=[".venv"], worktree_setup=setup)
    assert (bench.root / "a").read_text() == "linked\nbuilt\nmade\n"
    assert bench.git("status", "-s") == "?? a\n?? b\n"
    assert (bench.root / ".venv/tool").exists()


async def test_a_failed_set_up_starts_no_model(bench, server):
    tasks = child("a", "worker"), child("b", "worker")
    session = await bench.use(delegate(*tasks), worktree_setup="echo No network; exit 3")
    assert set(session.verdicts.values()) == {"setup"}
    assert "No network" in session.outputs[0]


async def test_a_writer_cannot_reach_the_real_tree(bench, server, sandbox):
    escapes = calls(bash(f"touch {bench.root}/x")), calls(write(f"{bench.root}/y"))
    escapes += calls(write(".pilothouse/x")), calls(bash("touch .pilothouse/y"))
    escapes += (calls(bash('touch "$(cut -c9- .git)/../../../z"')),)
    (bench.root / ".pilothouse").mkdir()
    meanwhile = []

    def look(_):
        meanwhile.append(bench.git("status", "-s"))
        return says("Done.")

    server.child("do a", *escapes, look)
    server.child("do b", says("Done."))
    await bench.use(delegate(child("a", "worker"), child("b", "worker")), attended=False)
    assert meanwhile == [""]
    # The project's path meant its own tree, so those two files came with its merge.
    assert bench.git("status", "-s") == "?? x\n?? y\n"


async def test_a_deny_rule_holds_for_what_a_command_wrote_in_a_worktree(bench, server):
    tasks = writers(server, a=[bash("python3 -c \"open('keep.lock', 'w')\"")], b=[write("b")])
    await bench.use(delegate(*tasks), deny=["edit(*.lock)"])
    assert bench.git("status", "-s") == "?? b\n"


async def test_outside_git_writers_take_turns(bench, server):
    (bench.root / ".git").rename(bench.root.parent / "away")
    for id in "ab":
        server.child(f"do {id}", *[calls(bash(f"echo {id}{n} >> order")) for n in "12"], says("OK"))
    session = await bench.use(delegate(child("a", "worker"), child("b", "worker")))
    assert (bench.root / "order").read_text().split() == ["a1", "a2", "b1", "b2"]
    assert session.verdicts == {"a": "ok", "b": "ok"}


def test_after_a_crash_the_next_launch_clears_up_and_keeps_the_work(bench, server):
    sleeps = {"a": Sleep(), "b": Sleep()}
    for id, sleep in sleeps.items():
        server.child(f"do {id}", calls(write(id, "hours of work\n"), bash(str(sleep))))
    server.will(calls(delegate(child("a", "worker"), child("b", "worker"))), says("OK."))
    with bench.start("run", *bench.model_options, "--approval", "auto", "go") as process:
        wait_for(lambda: all(sleep.running for sleep in sleeps.values()))
        process.kill()
    wait_for(lambda: not any(sleep.running for sleep in sleeps.values()))
    assert bench.headless("--continue").returncode == 0
    patches = [path.read_text() for path in bench.home.glob("sessions/*/agents/*/changes.patch")]
    assert len(patches) == 2
    assert all("+hours of work" in patch for patch in patches)
    assert bench.log.read_text().count('"cause":"died"') == 2


async def test_ignored_files_that_a_child_writes_or_must_make_arrive(bench, server):
    a, b = writers(server, a=[write("built")], b=[bash("mkdir .venv; touch .venv/a .venv/junk")])
    session = await bench.use(delegate(a, b | {"files": [".venv/a"]}))
    assert [session.ends[id].files for id in "ab"] == [("built",), (".venv/a",)]
    assert (bench.root / "built").exists()


async def test_a_hook_s_script_in_our_folder_guards_a_worktree_too(bench, server):
    bench.put(".pilothouse/guard", "case $PILOTHOUSE_FILE in */a) exit 2;; esac")
    tasks = writers(server, a=[write("a")], b=[write("b")])
    hooks = [{"on": "before_tool", "run": "sh .pilothouse/guard"}]
    session = await bench.use(delegate(*tasks), hooks=hooks)
    assert session.verdicts == {"a": "unchanged", "b": "ok"}
    assert session.ends["b"].files == ("b",)


async def test_a_child_that_is_resumed_after_a_conflict_redoes_its_changes(bench, server):
    tasks = writers(server, a=[edit("line 2", "a")], b=[edit("line 2", "b")])
    async with bench.open(calls(delegate(*tasks)), says("OK."), says("Good.")) as session:
        await session.turn()
        won, lost = sorted("ab", key=lambda id: session.verdicts[id] != "ok")
        server.child(f"do {lost}", calls(edit(f"1\n{won}", "1\nboth")), says("Redone."))
        session.send(DirectAgent(agent=lost, action="resume"))
        await session.until("result")
    assert f"+{lost}" in server.child_requests[f"do {lost}"][-1].text
    assert session.verdicts[lost] == "ok"
    assert "both" in (bench.root / "shop.txt").read_text()


async def test_a_merge_that_fails_half_way_is_taken_back(bench, server):
    def in_the_way(_):
        bench.put("built", "a file")
        return says("Done.")

    server.child("do a", calls(write("a"), write("built/x")), in_the_way)
    server.child("do b", says("Nothing."))
    session = await bench.use(delegate(child("a", "worker"), child("b", "worker")))
    assert session.ends["a"].patch
    assert not (bench.root / "a").exists()


async def test_a_file_that_a_failed_check_rewrote_is_named(bench, server):
    a, b = writers(server, a=[write("a"), write("c")], b=[write("b")])
    session = await bench.use(delegate(a | {"check": "echo y >> a; false"}, b))
    assert session.ends["a"].files == ("a",)
    assert not (bench.root / "c").exists()


async def test_nothing_is_merged_once_the_mode_has_narrowed(bench, server):
    held = hangs("Made.")
    server.child("do a", calls(write("a")), held)
    script = calls(delegate(child("a", "worker"), background=True)), says("Wait."), says("OK.")
    async with bench.open(*script) as session:
        session.send(Submit(text="go"))
        await session.until("waiting")
        await eventually(lambda: server.held)
        session.send(SetMode(mode="plan"))
        await session.until("mode_changed")
        held.hold.set()
        await session.until("result")
    assert session.verdicts == {"a": "refused"}
    assert not (bench.root / "a").exists()


async def test_the_time_limit_cuts_into_the_set_up(bench):
    tasks = (child("a", "worker"), child("b", "worker"))
    sleep = Sleep()
    options = {"worktree_setup": str(sleep), "max_time": "2s", "attended": False}
    assert (await bench.run(calls(delegate(*tasks)), **options)).result.status == "over_budget"


async def test_writers_that_wait_for_the_tree_do_not_starve_its_holder(bench, server, monkeypatch):
    monkeypatch.setattr("pilothouse.core.agents.subagent_run.TREE_LOCK_TIMEOUT", 0.05)
    bench.put("../one.yaml", "steps: [{id: a, prompt: do a}]")
    bench.put("../two.yaml", "steps: [{id: b, prompt: do b}]")
    held = hangs()
    held.calls = (delegate(child("c")), write("a"))
    server.child("do a", held, says("Made."))
    server.child("do b", calls(write("b")), says("Made."))
    server.child("do c", says("Seen."))
    async with bench.open(parallel_agents=1) as session:
        session.send(RunWorkflow(file="../one.yaml"))
        await eventually(lambda: server.held)
        session.send(RunWorkflow(file="../two.yaml", add=True))
        await session.until("agent_queued", lambda event: event.agent == "b")
        held.hold.set()
        assert (await session.until("result")).status == "done"

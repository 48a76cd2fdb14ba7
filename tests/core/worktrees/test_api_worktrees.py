"""A script's session in a worktree."""

import asyncio
import shutil

from pilothouse.core import open_session
from support.bench import eventually
from support.script import calls, says, write


def opening(bench):
    settings = {"model": "compat/mock", "base_url": bench.server.url}
    return open_session(bench.root, worktree=True, environ=bench.environ, settings=settings)


async def test_its_work_stays_in_the_worktree(bench):
    bench.commit_all()
    bench.server.will(calls(write("notes")), says("Done."))
    async with opening(bench) as session:
        session.send("go")
        events = [event async for event in session.events()]
    assert events[-1].status == "done"
    assert list(bench.home.glob("trees/*/shop/notes"))
    assert not (bench.root / "notes").exists()


async def test_the_script_runs_on_while_it_is_made_and_a_cancellation_leaves_nothing(bench):
    bench.commit_all()
    gate = bench.root.parent / "gate"
    waits = f'case "$*" in *"worktree add"*) until test -e {gate}; do sleep 0.01; done;; esac'
    git = bench.put("../bin/git", f'#!/bin/sh\n{waits}\nexec {shutil.which("git")} "$@"\n')
    git.chmod(0o755)
    bench.environ["PATH"] = f"{git.parent}:{bench.environ['PATH']}"
    entering = asyncio.create_task(opening(bench).__aenter__())
    try:
        await eventually(lambda: list(bench.home.glob("trees/*.lock")) or entering.done())
        assert entering.cancel()
    finally:
        gate.touch()
    await asyncio.wait([entering])
    assert not list(bench.home.glob("trees/*/shop"))
    assert not list(bench.home.glob("sessions/*"))

"""Landing a worktree session's work in its origin."""

import asyncio
import json
import signal
import subprocess
import sys

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.engine.landing.hand_back import update_worktree
from pilothouse.core.engine.landing.land import MOST_ATTEMPTS, land_session
from pilothouse.core.engine.landing.undo import undo_landing
from pilothouse.core.session.worktree_record import read_worktree_record
from pilothouse.core.worktrees.removal import remove_session_worktree
from support.bench import eventually
from support.landing import files_in, worker
from support.script import bash, calls, check, plan, says, task, write

LINES = "".join(f"line {number}\n" for number in range(9))
CHECK = "sh check.sh"


@pytest.fixture
def shop(bench):
    """A project whose check runs each script in `rules`."""
    bench.put("check.sh", 'for rule in rules/*; do sh "$rule" || exit 1; done\n')
    bench.put("rules/prices", "test -f prices\n")
    bench.put("prices", LINES)
    bench.put(".gitignore", "*.log\n")
    bench.commit_all()
    return bench


async def test_two_changes_that_pass_alone_and_fail_together_are_caught(shop):
    # The first landing's check lasts until the second has met it.
    gate = shop.put("../gate").resolve()
    first = worker(shop, CHECK)
    first.put("rules/gate", f"until test -e {gate}; do sleep 0.01; done\n")
    first.put("rules/last", "grep -q 'line 8' prices || { echo line 8 is needed; exit 1; }\n")
    second = worker(shop, CHECK)
    second.put("prices", LINES.replace("line 8", "total"))
    for alone in (first, second):
        await asyncio.to_thread(subprocess.run, CHECK.split(), cwd=alone.tree, check=True)

    progress = []
    landing = asyncio.Event()

    def report(line):
        landing.set()

    def report_second(line):
        progress.append(line)
        gate.touch()

    async def land_second():
        await landing.wait()
        return await second.land(report_second)

    gate.unlink()
    landed, failed = await asyncio.gather(first.land(report), land_second())
    assert progress[0] == f"Waiting for the landing of {first.id}"
    assert (landed.status, failed.status) == ("landed", "failing")
    assert (shop.root / "prices").read_text() == LINES

    message = await update_worktree(shop.launch(), failed, progress.append)
    assert "line 8 is needed" in message.note
    assert "line 8" not in message.text
    assert (second.tree / "rules/last").exists()
    second.put("prices", f"{LINES}total\n")
    mended = await second.land()
    assert (mended.files, mended.proof.verdict) == (("prices",), "checked")


async def test_every_kind_of_change_lands_uncommitted_and_one_undo_takes_it_back(shop):
    shop.put("gone")
    shop.put("tool", "#!/bin/sh\n")
    shop.commit_all()
    session = worker(shop)
    shop.git("mv", "prices", "costs", folder=session.tree)
    shop.git("commit", "-m", "Rename", folder=session.tree)
    (session.tree / "gone").unlink()
    session.put("gone/image", "\0png")
    (session.tree / "tool").chmod(0o755)
    (session.tree / "link").symlink_to("costs")
    session.put("run.log")
    shop.put("prices", f"{LINES}mine\n")
    before = files_in(shop.root)

    outcome = await session.land()
    assert "UNCHECKED" in outcome.headline
    expected = files_in(session.tree) | {"costs": before["prices"]}
    del expected["run.log"]
    assert files_in(shop.root) == expected
    assert shop.git("diff", "--cached") == ""
    assert (await session.land()).status == "nothing_new"

    await session.undo()
    assert files_in(shop.root) == before
    assert (await session.land()).files == outcome.files


async def test_a_second_landing_brings_only_what_is_new_and_undo_keeps_later_edits(shop):
    session = worker(shop)
    session.put("notes")
    await session.land()
    (shop.root / "notes").unlink()
    session.put("prices", LINES.replace("line 0", "top"))
    assert (await session.land()).files == ("prices",)

    prices = shop.put("prices", LINES.replace("line 0", "mine"))
    with pytest.raises(UserError, match="later changes to prices"):
        await session.undo()
    shop.put("prices", LINES.replace("line 0", "top") + "mine\n")
    await session.undo()
    assert prices.read_text() == f"{LINES}mine\n"


async def test_a_conflict_is_handed_back_and_lands_only_once_it_is_resolved(shop):
    session = worker(shop)
    session.put("earlier")
    await session.land()
    prices = session.put("prices", LINES.replace("line 0", "theirs"))
    shop.put("prices", LINES.replace("line 0", "ours"))
    before = files_in(shop.root)
    failed = await session.land()
    assert (failed.status, files_in(shop.root)) == ("conflict", before)

    message = await update_worktree(shop.launch(), failed, lambda _: None)
    assert "- prices: both" in message.note
    assert "\nours\n" in prices.read_text()
    assert "markers" in (await session.land()).conflicts[0].reason
    await session.undo()
    session.put("prices", LINES.replace("line 0", "both"))
    assert (await session.land()).files == ("earlier", "prices")


async def test_an_ignored_file_in_the_origin_is_not_overwritten(shop):
    session = worker(shop)
    session.put(".gitignore", "")
    session.put("mine.log", "theirs\n")
    session.put("old.log/new")
    shop.put("mine.log", "ours\n")
    assert [one.path for one in (await session.land()).conflicts] == ["mine.log"]
    (session.tree / "mine.log").unlink()
    shop.put("old.log")
    assert [one.path for one in (await session.land()).conflicts] == ["old.log/new"]


@pytest.mark.parametrize("edits, status", [(1, "failing"), (MOST_ATTEMPTS, "kept_changing")])
async def test_a_verdict_is_void_if_the_origin_changes_meanwhile(shop, edits, status):
    session = worker(shop)
    session.put("notes")
    made = []

    def edit_the_origin(line):
        if line == f"Running `{CHECK}` on the old files" or not line.startswith("Running"):
            return
        if len(made) < edits:
            made.append(shop.put(f"rules/{len(made)}", "test ! -f notes\n"))

    outcome = await session.land(edit_the_origin, check=[CHECK], sandbox=False)
    assert (outcome.status, len(made)) == (status, edits)
    assert not (shop.root / "notes").exists()


async def test_a_check_writes_nothing_in_the_origin_and_one_that_always_fails_stops_it(shop):
    session = worker(shop)
    session.put("notes")
    before = files_in(shop.root)
    outcome = await session.land(check=["touch built.log && grep -q nothing prices"])
    assert (outcome.status, files_in(shop.root)) == ("failing", before)
    assert "--check off" in outcome.reason


async def test_a_session_in_the_origin_does_not_claim_what_lands_during_its_command(shop):
    session = worker(shop)
    session.put("notes")
    waiting = bash("touch began; until test -f notes; do sleep 0.02; done; touch -c notes")
    async with shop.open(calls(waiting), says("OK."), approval="auto") as live:
        turn = asyncio.create_task(live.turn())
        await eventually((shop.root / "began").exists)
        with pytest.raises(UserError, match="has no worktree"):
            await land_session(shop.launch(), live.engine.journal.session, print)
        await session.land()
        await turn
    assert [file.path for file in live.result.proof.files] == ["began"]


async def test_the_checks_of_a_finished_plan_and_of_the_project_both_run(shop):
    shop.configure(f'check = "{CHECK}"')
    script = (
        calls(plan(check("VC-001", "I-001", "cat notes prices | grep -c . | grep -x 10"))),
        calls(task("I-001", "in_progress"), write("notes"), task("I-001", "done")),
        says("Done."),
    )
    session = await shop.run(*script, worktree=True, approve_plan=True)
    assert session.result.status == "done"
    shop.put("prices", f"{LINES}more\n")
    outcome = await land_session(shop.launch(), shop.log.parent.name, print)
    assert outcome.status == "failing"
    assert {one.source: one.ok for one in outcome.proof.checks} == {"plan": False, "project": True}


async def test_the_check_that_a_verdict_rested_on_runs_on_the_merged_tree(shop):
    command = f"{sys.executable} -m unittest discover -s mine -p '*_spec.py'"
    spec = (
        "import unittest\n\nclass Prices(unittest.TestCase):\n    def test_last(self):\n"
        "        self.assertIn('line 8', open('prices').read())\n"
    )
    script = calls(write("mine/prices_spec.py", spec), bash(command)), says("Done.")
    await shop.run(*script, worktree=True, approval="auto", sandbox=False)
    shop.put("prices")
    outcome = await land_session(shop.launch(sandbox=False), shop.log.parent.name, print)
    assert outcome.status == "failing"
    assert "test_last" in outcome.proof.failing[0]


@pytest.mark.parametrize("then", ["commit", "undo"])
async def test_an_earlier_landing_s_check_counts_while_its_work_is_uncommitted(shop, then):
    first = worker(shop, "sh new/rule")
    first.put("new/rule", "grep -q 'line 8' prices\n")
    second = worker(shop)
    second.put("prices")
    await first.land()
    failed = await second.land()
    assert failed.status == "failing"
    assert first.id in failed.reason
    if then == "commit":
        shop.commit_all()
    else:
        await first.undo()
        shop.put("new/rule", "false\n")
    assert (await second.land()).proof.checks == ()


async def test_ignored_work_is_named_and_a_removed_worktree_points_at_no_lost_branch(shop):
    script = calls(write("notes"), write("out/report.log"), write("__pycache__/a.pyc")), says("OK.")
    await shop.run(*script, worktree=True)
    outcome = await land_session(shop.launch(), shop.log.parent.name, print)
    assert outcome.left_behind == ("out/report.log",)
    assert "out/report.log" in outcome.details[-1]
    remove_session_worktree(read_worktree_record(shop.log.parent), shop.environ)
    with pytest.raises(UserError, match="What it landed is in"):
        await undo_landing(shop.launch(), outcome.session, print)


async def test_a_project_s_check_that_cannot_start_is_no_old_failure(shop):
    shop.configure('check = "no-such-runner test"')
    session = worker(shop, CHECK)
    session.put("notes")
    with pytest.raises(UserError, match="cannot run"):
        await session.land()


KILLED_AT = """
import os, signal, sys
from pilothouse.core.engine.landing import applying
from pilothouse.tui.cli.main import main

save = applying.save_worktree_record

def save_and_die(*arguments):
    if sys.argv[2] == "after":
        save(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)

applying.save_worktree_record = save_and_die
main(["land", sys.argv[1]])
"""


@pytest.mark.parametrize("moment", ["before", "after"])
async def test_a_kill_leaves_the_origin_whole_or_untouched_with_no_other_launch(shop, moment):
    session = worker(shop)
    session.put("notes")
    session.put("prices")
    before = files_in(shop.root)
    command = [sys.executable, "-c", KILLED_AT, session.id, moment]
    killed = await asyncio.to_thread(subprocess.run, command, cwd=shop.root, env=shop.environ)
    assert killed.returncode == -signal.SIGKILL
    await eventually(lambda: not list(shop.home.glob("checkpoints/*/pending/*")))
    assert files_in(shop.root) == (before if moment == "before" else files_in(session.tree))
    assert (await session.land()).status == ("landed" if moment == "before" else "nothing_new")


def test_the_command_exits_with_4_and_prints_the_verdict_as_json(shop):
    session = worker(shop)
    (session.tree / "prices").unlink()
    done = shop.command("land", session.id, "--check", CHECK, "--json")
    printed = json.loads(done.stdout)
    assert (done.returncode, printed["status"]) == (4, "failing")
    assert printed["proof"]["verdict"] == "failing"

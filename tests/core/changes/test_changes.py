"""Listing, showing and reverting changes, through an engine."""

import asyncio
import os
import threading

import pytest

from pilothouse.core.protocol.changes import (
    ListChanges,
    RevertChanges,
    Scope,
    ShowFileChange,
    UndoRevert,
)
from pilothouse.core.protocol.commands import Redo, ShowDiff, Verify
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.state import State
from pilothouse.core.undo import transaction
from pilothouse.themes.loader import load_theme
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.remarks import remark_for
from pilothouse.tui.state.view import SessionView
from support.script import bash, calls, check, plan, says, task, write
from support.undoing import during_command, go_back, tree

LINES = "".join(f"line {n}\n" for n in range(20))
TOKEN = "ghp_" + "a1B2" * 9


def changed(*numbers):
    return "".join(f"{'LINE' if n in numbers else 'line'} {n}\n" for n in range(20))


async def ask(session, command):
    """Returns the command's error, or an empty text."""
    ticket = len(session.events) + 1
    session.send(command.model_copy(update={"ticket": ticket}))
    return (await session.until("command_handled", lambda reply: reply.ticket == ticket)).error


async def listed(session, kind="session", **fields):
    assert await ask(session, ListChanges(scope=Scope(kind=kind, **fields))) == ""
    return {file.path: file for file in session.of("changes_listed")[-1].files}


async def shown(session, file):
    assert await ask(session, ShowFileChange(file=file)) == ""
    return session.of("file_change_shown")[-1]


async def revert_hunk(session, file, number):
    hunk = (await shown(session, file)).hunks[number]
    return await ask(session, RevertChanges(files=(file,), hunks=(hunk.id,)))


async def agent_runs(bench, session, command):
    bench.server.will(calls(bash(command)), says("Done."))
    return await session.turn()


def counts(files):
    return {path: (file.added, file.removed) for path, file in files.items()}


@pytest.fixture(autouse=True)
def _commands_are_quick(monkeypatch):
    monkeypatch.setattr("pilothouse.core.undo.authorship.QUICK_COMMAND_SECONDS", 3600)


async def test_a_reverted_hunk_leaves_every_count_and_can_be_brought_back(bench):
    app = bench.put("app.txt", LINES + f"{TOKEN}\n")
    app.chmod(0o750)
    async with bench.open() as session:
        await agent_runs(bench, session, "sed -i -e 's/line 2$/LINE 2/' -e '/ghp_/d' app.txt")
        file = (await listed(session))["app.txt"]
        assert "[REDACTED:" in (await shown(session, file)).old_text
        assert await revert_hunk(session, file, 1) == ""
        assert app.read_text() == changed(2) + f"{TOKEN}\n"
        assert app.stat().st_mode & 0o777 == 0o750
        assert "has changed since" in await revert_hunk(session, file, 0)

        assert counts(await listed(session)) == {"app.txt": (1, 1)}
        await ask(session, ShowDiff())
        assert session.of("diff_shown")[-1].changes[0].removed == 1
        session.send(Verify())
        assert "1 file +1 −1" in (await session.until("result")).proof.summary

        await agent_runs(bench, session, "sed -i 's/line 9/LINE 9/' app.txt")
        assert "reverted part of app.txt" in bench.server.requests[-1].text
        assert TOKEN not in bench.server.requests[-1].text
        assert await ask(session, UndoRevert()) == ""
        assert app.read_text() == changed(2, 9)
        assert counts(await listed(session)) == {"app.txt": (2, 3)}
        assert "no revert" in await ask(session, UndoRevert())


async def test_reverts_are_stale_verdicts_and_outlast_a_resume(bench):
    app = bench.put("app.txt", LINES)
    async with bench.open() as session:
        await agent_runs(bench, session, "sed -i -E 's/line (2|9)$/LINE \\1/' app.txt")
        await revert_hunk(session, (await listed(session))["app.txt"], 0)
        name = session.of("ready")[-1].session
    state = State()
    for entry in stored_entries(bench.log):
        state.apply(entry)
    assert state.proof.is_stale
    async with bench.open(resume=name) as session:
        assert counts(await listed(session)) == {"app.txt": (1, 1)}
        await go_back(session, Redo())
        assert app.read_text() == changed(2, 9)
        await revert_hunk(session, (await listed(session))["app.txt"], 1)
        question = await go_back(session)
        assert [file.doubt for file in question.files] == [None]
        assert app.read_text() == LINES
        assert await listed(session) == {}


async def test_each_kind_of_change_is_described_and_all_revert_together(bench):
    for name in ("moved.txt", "gone.txt", "run.sh", "was_file", os.fsdecode(b"caf\xe9")):
        bench.put(name, LINES.replace("line", ascii(name)))
    bench.put("logo.png", b"\0\1")
    bench.commit_all()
    before = tree(bench.root)
    command = (
        "mkdir d; mv moved.txt d/; rm gone.txt was_file; mkdir was_file; echo x > was_file/in; "
        "chmod +x run.sh; printf '\\0\\2' > logo.png; echo x > uv.lock; ln -s run.sh link; "
        "for f in caf*; do echo more >> $f; done"
    )
    async with bench.open(approval="auto") as session:
        result = await agent_runs(bench, session, command)
        after = tree(bench.root)
        git_data = tree(bench.root, git=True)
        files = await listed(session)
        assert await listed(session, "uncommitted") == files
        assert (files["d/moved.txt"].status, files["d/moved.txt"].old_path) == (
            "renamed",
            "moved.txt",
        )
        assert (files["logo.png"].binary, files["uv.lock"].generated) == (True, True)
        assert (await shown(session, files["run.sh"])).remarks == ("It is now executable.",)
        assert counts(files) == counts({file.path: file for file in result.proof.files})
        assert result.proof.summary.startswith("9 files +4 −40 (1 renamed)")

        assert "in the way" in await ask(session, RevertChanges(files=(files["was_file"],)))
        assert tree(bench.root) == after
        assert await ask(session, RevertChanges(files=tuple(files.values()))) == ""
        assert tree(bench.root) == before
        assert await listed(session) == await listed(session, "uncommitted") == {}
        assert await ask(session, UndoRevert()) == ""
        assert tree(bench.root) == after
    assert tree(bench.root, git=True) == git_data


async def test_scopes_tell_turns_commits_and_authors_apart(bench):
    for name in ("agent.txt", "both.txt", "mine.txt"):
        bench.put(name, LINES)
    bench.commit_all()
    bench.git("checkout", "-b", "work")
    async with bench.open() as session:
        await agent_runs(bench, session, "sed -i 's/line 1$/LINE 1/' agent.txt both.txt")
        await listed(session)
        first = session.of("changes_listed")[-1]
        bench.commit_all()
        bench.put("mine.txt", changed(5))
        await agent_runs(bench, session, "sed -i 's/line 9/LINE 9/' agent.txt both.txt")
        bench.put("both.txt", changed(1, 9, 15))

        authors = {"agent.txt": "agent", "both.txt": "both", "mine.txt": "other"}
        for kind, added in {"uncommitted": 1, "since": 1, "branch": 2}.items():
            files = await listed(session, kind, checkpoint=first.checkpoint)
            assert {path: file.author for path, file in files.items()} == authors
            assert files["agent.txt"].added == added
        assert counts(await listed(session)) == {"agent.txt": (2, 2), "both.txt": (2, 2)}

        files = await listed(session, "turn", turn=first.choices[-1].scope.turn)
        assert counts(files) == {"agent.txt": (1, 1), "both.txt": (1, 1)}
        assert await ask(session, RevertChanges(files=(files["both.txt"],))) == ""
        assert (bench.root / "both.txt").read_text() == changed(9, 15)

        # The person's own lines, once reverted, do not become the agent's removal.
        assert await revert_hunk(session, (await listed(session, "branch"))["both.txt"], 1) == ""
        assert counts(await listed(session)) == {"agent.txt": (2, 2), "both.txt": (1, 1)}
        error = await ask(session, ListChanges(scope=Scope(kind="branch", base="nowhere")))
        assert "no commit 'nowhere'" in error


async def test_a_task_counts_as_its_diff_does_and_reverts_unless_later_work_overlaps(bench):
    bench.put("old.txt", LINES)
    ids = ("I-001", "I-002", "I-003")
    commands = ("mv old.txt new.txt; echo end >> new.txt", "echo a > x", "echo b > x")
    batch = []
    for id, command in zip(ids, commands, strict=True):
        batch += [task(id, "in_progress"), bash(command), task(id, "done")]
    draft = plan(check("VC-001", " ".join(ids), "test -d ."), tasks=ids)
    async with bench.open(calls(draft), calls(*batch), says("Done."), approve_plan=True) as session:
        await session.turn()
        recorded = next(moved.files for moved in session.of("task_moved") if moved.files)
        assert counts(await listed(session, "task", task="I-001")) == recorded
        assert recorded == {"new.txt": (1, 0)}

        overlapped = (await listed(session, "task", task="I-002"))["x"]
        assert (await shown(session, overlapped)).new_text == "a\n"
        assert "/undo I-002" in await ask(session, RevertChanges(task="I-002"))
        assert await ask(session, RevertChanges(task="I-001")) == ""
        assert sorted(tree(bench.root).keys() & {"old.txt", "new.txt"}) == ["old.txt"]
        assert list(await listed(session)) == ["x"]
        assert await ask(session, UndoRevert()) == ""
        assert list(await listed(session)) == ["new.txt", "x"]


async def test_during_a_turn_changes_are_listed_but_not_reverted(bench):
    async with bench.open(calls(write("new.txt")), says("Done.")) as session:
        await session.turn()
        async with during_command(bench, session):
            files = await listed(session)
            assert "at work" in await ask(session, RevertChanges(files=(files["new.txt"],)))
        assert await revert_hunk(session, files["new.txt"], 0) == ""
        assert not (bench.root / "new.txt").exists()


async def test_a_filter_of_the_repository_is_not_run_and_its_files_are_not_reverted(bench):
    bench.put(".gitattributes", "*.enc filter=rot\n")
    bench.commit_all()
    for way in ("clean", "smudge"):
        bench.git("config", f"filter.rot.{way}", "touch .git/ran; tr a-z n-za-m")
    bench.put("a.enc", "plain\n")
    bench.commit_all()
    (bench.root / ".git/ran").unlink()
    bench.put("a.enc", "other\n")
    async with bench.open() as session:
        files = await listed(session, "uncommitted")
        assert "Use git" in await ask(session, RevertChanges(files=(files["a.enc"],)))
    assert not (bench.root / ".git/ran").exists()


async def test_a_slow_revert_holds_up_checkpoints_but_not_the_loop(bench, monkeypatch):
    is_half_done = threading.Event()
    may_go_on = threading.Event()
    write_state = transaction.write_state

    def write_to_a_slow_disk(*arguments, **options):
        write_state(*arguments, **options)
        is_half_done.set()
        assert may_go_on.wait(10)

    async with bench.open() as session:
        await agent_runs(bench, session, "echo a > a.txt; echo b > b.txt")
        files = tuple((await listed(session)).values())
        monkeypatch.setattr(transaction, "write_state", write_to_a_slow_disk)
        monkeypatch.setattr("pilothouse.core.undo.restoring._MOST_CLEARED_AT_ONCE", 1)
        reverting = asyncio.create_task(ask(session, RevertChanges(files=files)))
        await asyncio.to_thread(is_half_done.wait, 10)
        workspace = session.engine.dispatcher.runtime.workspace
        checkpoint = asyncio.create_task(workspace.recorder.flush())
        await workspace.checkpoints.take()
        await workspace.checkpoints.take()
        assert not checkpoint.done()
        assert not session.of("files_restored")
        may_go_on.set()
        assert await reverting == ""
        await checkpoint
        assert tree(bench.root) == {}

        assert await ask(session, UndoRevert()) == ""
        undone = session.of("files_restored")[-1]
        remark = remark_for(undone, SessionView()).plain_text(Palette(load_theme("dark")))
        assert "You undid the revert of 2 files." in remark

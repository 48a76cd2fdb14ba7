"""No work starts that cannot be logged, and a turn that cannot be saved has failed."""

import errno
import os
import shutil

import pytest

from pilothouse.core.base.errors import UnsavedError
from pilothouse.core.base.redaction import Redactor
from pilothouse.core.protocol.commands import Compact, RunShell
from pilothouse.core.protocol.entries import Notice
from pilothouse.core.session import log as log_module
from pilothouse.core.session.journal import Journal
from support.bench import eventually, json_lines
from support.screen import at_the_workbench
from support.script import bash, call, calls, child, delegate, says, words, write


class Disk:
    """Takes the place of `os` for logs alone. It fills halfway through a chosen line."""

    def __init__(self):
        self.fills_at = None
        self.is_full = False
        self.failing_syncs = 0

    def __getattr__(self, name):
        return getattr(os, name)

    def write(self, descriptor, data):
        if self.is_full:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if self.fills_at and self.fills_at.encode() in data:
            self.is_full = True
            data = data[: len(data) // 2]
        return os.write(descriptor, data)

    def fsync(self, descriptor):
        if self.failing_syncs:
            self.failing_syncs -= 1
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        os.fsync(descriptor)

    def free(self):
        self.fills_at = None
        self.is_full = False


@pytest.fixture
def disk(monkeypatch):
    disk = Disk()
    monkeypatch.setattr(log_module, "os", disk)
    return disk


def assert_log_is_what_was_shown(bench, session):
    shown = [event.model_dump(mode="json") for event in session.events if hasattr(event, "parent")]
    assert json_lines(bench.log.read_text())[: len(shown)] == shown


def assert_unsaved(result):
    assert result.status == "failed"
    assert result.reason.count("Cannot save the session") == 1


@pytest.mark.parametrize("fault", ["write", "sync"])
def test_an_entry_that_is_refused_leaves_no_trace(disk, tmp_path, fault):
    path = tmp_path / "session" / "log.jsonl"
    journal = Journal(path, Redactor([]))
    journal.record_or_raise(Notice(text="first"))
    published = []
    journal.watchers.append(published.append)
    before = path.read_bytes()
    if fault == "write":
        disk.fills_at = "refused"
    else:
        disk.failing_syncs = 1
    with pytest.raises(UnsavedError):
        journal.record_or_raise(Notice(text="refused"))
    assert (path.read_bytes(), published, journal.state.last_id) == (before, [], 1)
    disk.free()
    journal.record_or_raise(Notice(text="second"))
    journal.close()
    assert [entry["text"] for entry in json_lines(path.read_text())] == ["first", "second"]


HOOK = {"on": "before_tool", "run": "touch made", "tools": "glob"}


@pytest.mark.parametrize(
    ("fills_at", "batch", "settings"),
    [
        ('"tool_finished"', [write("first"), write("made")], {}),
        ('"tool_started"', [bash("touch made")], {}),
        ('"judged"', [write("made")], {}),
        ('"command":"touch made","jobs"', [bash("touch made")], {}),
        ('"job_started"', [bash("touch made", background=True)], {}),
        ('"work":"hook"', [call("glob", pattern="*")] * 2, {"hooks": [HOOK]}),
        ('"check_started"', [write("a.py")], {"check": "touch made && test -e a.py"}),
        ('"agent_started"', [delegate(child("a", "worker"))], {}),
    ],
)
async def test_work_that_cannot_be_logged_does_not_start(bench, disk, fills_at, batch, settings):
    script = calls(*batch), says("Done."), says("Done.")
    async with bench.open(*script, approval="auto", **settings) as session:
        disk.fills_at = fills_at
        assert_unsaved(await session.turn())
        assert not (bench.root / "made").exists()
        assert not any(bench.server.child_requests.values())
        disk.free()
        assert (await session.turn("go on")).status == "done"
    assert_log_is_what_was_shown(bench, session)


async def test_neither_a_step_nor_a_summary_nor_the_person_s_command_starts_unlogged(bench, disk):
    async with bench.open(says(words(3000)), says(words(3000))) as session:
        await session.turn("one")
        await session.turn("two")
        disk.fills_at = '"work":"step"'
        assert_unsaved(await session.turn("three"))
        disk.free()
        disk.fills_at = '"work":"summary"'
        session.send(Compact())
        assert_unsaved(await session.until("result"))
        session.send(RunShell(command="touch made"))
        await session.until("notice", lambda notice: "Cannot save" in notice.text)
    assert len(bench.server.requests) == 2
    assert not (bench.root / "made").exists()


@pytest.mark.parametrize("fault", ['"assistant_message"', '"type":"result"', "sync"])
async def test_an_unsaved_ending_is_a_failure_and_the_log_later_agrees(bench, disk, fault):
    async with bench.open(says("Done.")) as session:
        if fault == "sync":
            disk.failing_syncs = 1
        else:
            disk.fills_at = fault
        assert_unsaved(await session.turn())
        disk.free()
        await eventually(lambda: '"type":"result"' in bench.log.read_text())
    assert_log_is_what_was_shown(bench, session)
    assert bench.status() == "failed"


async def test_a_sub_agent_s_unsaved_log_fails_the_turn_and_is_saved_later(bench, disk):
    task = child("a", "worker")
    bench.server.child(task["prompt"], calls(write("made", "from the worker")))
    async with bench.open(calls(delegate(task)), approval="auto") as session:
        disk.fills_at = "from the worker"
        assert_unsaved(await session.turn())
        disk.free()
        await session.until("notice", lambda notice: "saved again" in notice.text)
    assert not (bench.root / "made").exists()
    (its_log,) = bench.log.parent.glob("agents/*/log.jsonl")
    assert json_lines(its_log.read_text())[-1]["status"] == "failed"


@pytest.mark.parametrize("mishap", ["file deleted", "folder deleted", "replaced"])
async def test_a_log_that_is_taken_from_a_live_engine_is_written_again(bench, mishap):
    async with bench.open(says("One."), says("Two.")) as session:
        await session.turn()
        log = bench.log
        if mishap == "folder deleted":
            shutil.rmtree(log.parent)
        else:
            log.unlink()
        if mishap == "replaced":
            log.write_text("another file")
        assert (await session.turn()).status == "done"
        assert bench.status() == "done"
    assert "written again in full" in session.notices
    assert_log_is_what_was_shown(bench, session)
    others = [path.read_text() for path in log.parent.glob("log.replaced-*")]
    assert others == (["another file"] if mishap == "replaced" else [])


async def test_a_log_that_is_emptied_under_a_live_engine_stops_it(bench):
    async with bench.open(says("One.")) as session:
        await session.turn()
        bench.log.write_text("")
        result = await session.turn()
    assert_unsaved(result)
    assert "cut it short" in result.reason


async def test_the_workbench_shows_an_unsaved_session_and_warns_on_quitting(bench, disk):
    async with at_the_workbench(bench, says("Done.")) as person:
        disk.fills_at = '"assistant_message"'
        await person.sends("go")
        await person.sees("session not saved")
        await person.sends("/quit")
        await person.is_asked("The session is not saved")
        await person.pilot.press("n")
        disk.free()
        await person.sees("saved again")
        await person.misses("session not saved")

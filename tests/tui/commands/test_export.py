"""An export is streamed, appears whole or not at all, and leaves the keys alive."""

import errno
import threading
from pathlib import Path

import pytest

from pilothouse.core.base.atomic import create_whole
from pilothouse.core.protocol.entries import UserMessage
from pilothouse.core.session.export import as_html, as_markdown
from pilothouse.tui.commands import sessions
from support.bench import PATIENCE
from support.screen import at_the_workbench
from support.script import says


@pytest.mark.parametrize("export", [as_markdown, as_html])
def test_an_export_reads_no_further_than_it_has_written(export):
    entries = iter([UserMessage(text=f"message {number}") for number in range(10)])
    next(piece for piece in export(entries) if "message 2" in piece)
    assert len(list(entries)) == 7


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path, monkeypatch, has_links):
    def refuse(*_):
        raise PermissionError

    def pieces():
        yield "ours"
        (tmp_path / "taken").write_text("theirs")

    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    create_whole(tmp_path / "free", ["a", "é"])
    with pytest.raises(FileExistsError):
        create_whole(tmp_path / "taken", pieces())
    files = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert files == {"free": "aé", "taken": "theirs"}


async def test_keys_work_during_an_export_and_a_failed_one_leaves_nothing(bench, monkeypatch):
    may_go_on = threading.Event()

    def entries_until_the_disk_fills(_log):
        yield UserMessage(text="x" * 100_000)
        may_go_on.wait(PATIENCE)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(sessions, "stored_entries", entries_until_the_disk_fills)
    taken = bench.put("taken.md")
    wide = (250, 24)  # So that no scratch path wraps the error.
    async with at_the_workbench(bench, says("One."), opening="go", size=wide) as person:
        await person.sees("✓ Done")
        await person.sends("/export out.html")
        await person.sees("Saving")
        await person.sends("/export taken.md")
        await person.sees("File exists")
        assert not (bench.root / "out.html").exists()
        may_go_on.set()
        await person.sees("Try again with")
    assert list(bench.root.iterdir()) == [taken]

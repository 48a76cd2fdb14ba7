"""The first files of a list and the first page of a file, which come before the rest."""

import random

import pytest

from pilothouse.core.changes.first_page import find_page_ends
from pilothouse.core.protocol.changes import ListChanges, RevertChanges, Scope, ShowFileChange
from pilothouse.core.system.checkpoint_store import REGULAR_MODE, CheckpointStore
from support.script import bash, calls, says

LONG = "".join(f"this is line {n}\n" for n in range(9000))
EDITED = LONG.replace("line 5\n", "LINE 5\n").replace("line 8000\n", "LINE 8000\n")


async def ask(session, command, reply_type):
    ticket = len(session.events) + 1
    session.send(command.model_copy(update={"ticket": ticket}))
    return await session.until(reply_type, lambda reply: reply.ticket == ticket)


@pytest.mark.parametrize(
    ("old", "new", "ends"),
    [
        (LONG, EDITED, (301, 301)),
        (LONG, EDITED.replace("\n", "\r\n"), (301, 301)),
        (LONG, "new\n" * 350 + LONG, (1, 351)),
        ("gone\n" * 2000 + LONG, LONG, (2301, 301)),
        ("", LONG, (0, 300)),
        (LONG, "", (300, 0)),
        (LONG, "new\n" * 2000 + LONG, None),
        (LONG, LONG + "more\n", None),
        ("a\nb\n" * 9000, "b\na\n" * 9000, None),
        ("", "x" * 200_000, None),
    ],
    ids=range(10),
)
def test_a_first_page_ends_on_a_line_that_both_versions_share(old, new, ends):
    assert find_page_ends(old, new) == ends


async def test_a_first_look_is_the_start_of_the_whole(bench):
    key = ["-----BEGIN PRIVATE KEY-----", *(f"{n:04}" + "aB3d" * 15 for n in range(20))]
    block = "\n".join([*key, "-----END PRIVATE KEY-----\n"])
    bench.put("a.txt", LONG.replace("this is line 290\n", block))
    bench.put("c.txt", "line 5\n")
    bench.commit_all()
    command = "sed -i 's/line 5$/five/; s/line 8000/x/' a.txt c.txt; echo new > b.txt"
    bench.server.will(calls(bash(command)), says("Done."))
    async with bench.open() as session:
        before = await ask(session, ListChanges(), "changes_listed")
        await session.turn()
        for kind in ("session", "uncommitted", "since"):
            scope = Scope(kind=kind, checkpoint=before.checkpoint)
            first = await ask(session, ListChanges(scope=scope, first=2), "changes_listed")
            assert [file.path for file in first.files] == ["a.txt", "b.txt"]
            assert (first.pending, first.is_complete) == (1, False)
            assert (first.files[0].counted, first.files[1].added) == (False, 1)
        whole = await ask(session, ListChanges(), "changes_listed")
        assert [file.added for file in whole.files] == [2, 1, 1]
        again = await ask(session, ListChanges(first=3), "changes_listed")
        assert again.files == whole.files

        file = first.files[0]
        page = await ask(session, ShowFileChange(file=file, first_page=True), "file_change_shown")
        shown = await ask(session, ShowFileChange(file=file), "file_change_shown")
        assert (page.is_partial, shown.is_partial) == (True, False)
        assert page.hunks == shown.hunks[:1]
        assert shown.new_text.startswith(page.new_text)
        assert "[REDACTED" in page.new_text
        assert "aB3d" not in page.old_text + page.new_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
async def test_only_the_start_of_a_long_file_is_read_until_more_is_needed(bench, encoding):
    # Wherever its start is cut off, that is most likely within a character.
    old = "".join(f"{n} {'語' * 60}\n" for n in range(5000))
    path = bench.root / "a.txt"
    path.write_text(old, encoding)
    bench.commit_all()
    path.write_text(old.replace("5 語", "5 本", 1), encoding)
    async with bench.open() as session:
        listing = ListChanges(scope=Scope(kind="uncommitted"), first=2)
        [file] = (await ask(session, listing, "changes_listed")).files
        assert (file.counted, file.binary) == (False, False)
        page = await ask(session, ShowFileChange(file=file, first_page=True), "file_change_shown")
        assert page.new_text.splitlines()[5].startswith("5 本語")
        assert page.is_partial

        # Another process sees only what is on the disk.
        folder = session.engine.dispatcher.runtime.workspace.checkpoints.store.folder
        store = CheckpointStore(bench.root, folder.parent, {})
        with pytest.raises(FileNotFoundError):
            store.read_stored(file.old_version)
        assert not (await ask(session, RevertChanges(files=(file,)), "command_handled")).error
        assert store.read_stored(file.old_version) == path.read_bytes() == old.encode(encoding)


@pytest.mark.parametrize("length", [0, 5, 200_000, 400_000, 500_000])
def test_the_start_of_a_stored_file_comes_with_its_whole_size(tmp_path, length):
    store = CheckpointStore(tmp_path, tmp_path / "stores", {})
    data = random.Random(0).randbytes(400_000)
    assert store.read_start(store.store_copy(REGULAR_MODE, data), length) == (
        data[:length],
        400_000,
    )

"""The first files of a list and the first page of a file, which come before the rest."""

import pytest

from pilothouse.core.changes.first_page import find_page_ends
from pilothouse.core.protocol.changes import ListChanges, Scope, ShowFileChange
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

"""An undo happens whole or not at all, and can take back one task or one file."""

import errno
import os
from pathlib import Path

import pytest

from pilothouse.core.protocol.commands import Redo, ShowDiff, Undo
from pilothouse.core.session.log import Log
from pilothouse.core.undo.restoring import paths_from_root
from support.script import bash, call, calls, check, plan, says, task, write
from support.undoing import go_back, tree

LINES = "".join(f"line {n}\n" for n in range(20))


def edit(old, new, path="shop.txt"):
    return call("edit", path=path, old=f"{old}\n", new=f"{new}\n")


def full_disk(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def three_tasks(*work):
    ids = ("I-001", "I-002", "I-003")
    batch = []
    for id, task_calls in zip(ids, work, strict=True):
        batch += [task(id, "in_progress"), *task_calls, task(id, "done")]
    draft = plan(check("VC-001", " ".join(ids), "test -d ."), tasks=ids)
    return calls(draft), calls(*batch), says("Done.")


@pytest.mark.parametrize("failing", ["a file", "the log"])
async def test_an_undo_that_fails_changes_nothing_and_can_be_tried_again(
    bench, monkeypatch, failing
):
    bench.put("a", "one\n")
    bench.put("z", "one\n")
    second = calls(edit("one", "two", "a"), edit("one", "two", "z"), write("deep/new"))
    async with bench.open(calls(write("first")), says("."), second, says(".")) as session:
        await session.turn()
        before = tree(bench.root)
        await session.turn()
        after = tree(bench.root)
        with monkeypatch.context() as patch:
            session.send(Undo())
            await session.answer("restore")
            if failing == "the log":
                patch.setattr(Log, "append_or_raise", full_disk)
            else:
                replace = Path.replace
                patch.setattr(
                    Path,
                    "replace",
                    lambda path, to: full_disk() if Path(to).name == "z" else replace(path, to),
                )
            error = await session.until("notice", lambda notice: notice.level == "error")
        assert "No space left" in error.text
        assert "No file was changed" in error.text
        assert tree(bench.root) == after
        assert not (bench.root / ".pilothouse").exists()
        await go_back(session)
    assert tree(bench.root) == before


async def test_a_save_while_the_preview_shows_stops_the_whole_undo(bench):
    async with bench.open(calls(write("a"), write("b")), says(".")) as session:
        await session.turn()
        session.send(Undo())
        await session.answer("restore")
        bench.put("b", "mine")
        error = await session.until("notice", lambda notice: notice.level == "error")
    assert "b has just been changed" in error.text
    assert tree(bench.root) == {"a": (b"x\n", False), "b": (b"mine", False)}


async def test_one_task_is_undone_though_later_tasks_changed_the_same_file(bench):
    path = bench.put("shop.txt", LINES)
    script = three_tasks(
        [edit("line 2", "one")],
        [bash("sed -i 's/line 9/two/' shop.txt"), write("two.txt")],
        [edit("line 17", "three")],
    )
    async with bench.open(*script, approve_plan=True) as session:
        await session.turn()
        done = tree(bench.root)
        question = await go_back(session, Undo(task="i-002"))
        assert not any(file.doubt for file in question.files)
        assert path.read_text() == LINES.replace("line 2\n", "one\n").replace("line 17", "three")
        assert not (bench.root / "two.txt").exists()

        session.send(ShowDiff(scope="session"))
        (change,) = (await session.until("diff_shown")).changes
        assert (change.added, change.in_doubt) == (2, False)
        question = await go_back(session)
        assert [file.doubt for file in question.files] == [None]
        assert path.read_text() == LINES
        await go_back(session, Redo())
        await go_back(session, Redo())
    assert tree(bench.root) == done


async def test_a_task_whose_lines_later_work_changed_needs_the_person_s_word(bench):
    path = bench.put("shop.txt", LINES)
    script = three_tasks([edit("line 2", "one")], [edit("one", "two")], [])
    async with bench.open(*script, approve_plan=True) as session:
        await session.turn()
        question = await go_back(session, Undo(task="I-001"))
        assert question.files[0].doubt == "overlaps"
        assert "two" in path.read_text()
        session.send(Undo(task="I-009"))
        assert "I-001, I-002, I-003" in (await session.until("notice")).text


async def test_the_agent_s_lines_can_be_taken_out_of_a_file_that_the_user_edited(bench):
    path = bench.put("shop.txt", LINES)
    async with bench.open(calls(edit("line 2", "one")), says(".")) as session:
        await session.turn()
        path.write_text(path.read_text() + "mine\n")
        await go_back(session, choice="merge")
    assert path.read_text() == LINES + "mine\n"


async def test_a_folder_that_holds_the_user_s_file_does_not_stop_the_rest(bench):
    bench.put("thing", "a file")
    command = "rm thing; mkdir thing; touch thing/a other"
    async with bench.open(calls(bash(command)), says(".")) as session:
        await session.turn()
        bench.put("thing/mine")
        await go_back(session)
    assert list(tree(bench.root)) == ["thing/mine"]
    assert session.of("files_restored")[-1].kept == ("thing",)


async def test_the_command_puts_back_one_file_and_keeps_later_edits_to_it(bench):
    path = bench.put("shop.txt", LINES)
    await bench.use(edit("line 2", "one"), write("other"))
    path.write_text(path.read_text() + "mine\n")
    assert bench.command("undo", "--file", "./shop.txt").returncode == 0
    assert path.read_text() == LINES + "mine\n"
    again = bench.command("undo", "--file", "shop.txt")
    assert again.returncode == 2
    assert "no change to shop.txt" in again.stderr
    assert (bench.root / "other").exists()


def test_a_name_may_start_with_a_tilde_that_means_no_user(tmp_path):
    assert paths_from_root(["~$report.docx"], tmp_path, tmp_path) == ["~$report.docx"]


@pytest.mark.parametrize(("more_work", "code"), [([], 3), ([write("b")], 0)])
async def test_all_after_keep_edited_puts_back_the_same_turn(bench, more_work, code):
    second = calls(write("a"), *more_work)
    async with bench.open(calls(write("first")), says("."), second, says(".")) as session:
        await session.turn()
        await session.turn()
    bench.put("a", "mine")
    assert bench.command("undo", "--keep-edited").returncode == code
    assert bench.command("undo", "--all").returncode == 0
    assert list(tree(bench.root)) == ["first"]


async def test_what_a_crashed_turn_had_changed_is_named_when_the_session_goes_on(bench):
    await bench.use(write("half.py"))
    lines = bench.log.read_text().splitlines(keepends=True)
    last = max(number for number, line in enumerate(lines) if '"file_written"' in line)
    bench.log.write_text("".join(lines[: last + 1]))
    async with bench.open(latest=True) as session:
        while "had changed half.py" not in session.notices:
            await session.until("notice")
    assert "/undo" in session.notices

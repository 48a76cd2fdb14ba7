"""Undo, redo and rewind put back the agent's changes, and nobody else's."""

import asyncio
import shutil

import pytest

from pilothouse.core.protocol.commands import Redo, Rewind, ShowDiff, Submit, Undo
from support.script import bash, call, calls, check, hangs, plan, says, task, write
from support.undoing import go_back, tree


@pytest.fixture(autouse=True)
def no_command_is_slow(monkeypatch):
    """On a busy machine any command can take long enough for its changes to be in doubt."""
    monkeypatch.setattr("pilothouse.core.undo.authorship.QUICK_COMMAND_SECONDS", 3600)


@pytest.mark.parametrize("repository", [True, False])
async def test_undo_and_redo_cover_tools_and_commands(bench, repository):
    for name in ("edited", "deleted", "moved/a", "script", "was a file", "é\n[x]"):
        bench.put(name, b"one\r\n\xff")
    bench.put(".gitattributes", "* text=auto eol=lf")
    if repository:
        bench.commit_all()
    before = tree(bench.root)
    command = "rm deleted é* 'was a file'; mv moved there; chmod +x script; ln -s script link"
    command += "; mkdir 'was a file'; touch 'was a file/b'"
    batch = calls(
        call("edit", path="edited", old="one", new="two"), write("new/deep/a"), bash(command)
    )
    async with bench.open(batch, says("Done.")) as session:
        await session.turn()
        after = tree(bench.root)
        await go_back(session)
        assert tree(bench.root) == before
        assert not (bench.root / "new").exists()
        await go_back(session, Redo())
        assert tree(bench.root) == after


async def test_the_user_s_git_data_is_never_touched_even_in_a_nested_repository(bench):
    bench.put("nested/a", "one")
    bench.commit_all("nested")
    bench.put("b", "one")
    bench.commit_all()
    bench.put("b", "staged")
    bench.git("add", "b")
    git_data_before = tree(bench.root, git=True)
    files_before = tree(bench.root)
    async with bench.open(calls(bash("echo two | tee b nested/a")), says("Done.")) as session:
        await session.turn()
        await go_back(session)
    assert tree(bench.root, git=True) == git_data_before
    assert tree(bench.root) == files_before


async def test_what_the_user_saves_during_a_turn_is_kept(bench):
    thinking = hangs("Hm.")
    thinking.calls = (bash("touch later"),)
    async with bench.open(calls(bash("touch first")), thinking, says("Done.")) as session:
        session.send(Submit(text="go"))
        await session.until("delta", lambda delta: delta.part == "text")
        bench.put("mine")
        thinking.hold.set()
        await session.until("result")
        await go_back(session)
    assert list(tree(bench.root)) == ["mine"]


@pytest.mark.parametrize(("choice", "left"), [("restore", "mine"), ("restore_all", "one")])
async def test_a_file_that_the_user_edited_since_needs_their_word(bench, choice, left):
    path = bench.put("a", "one")
    async with bench.open(
        calls(call("edit", path="a", old="one", new="two"), write("b")), says("Done.")
    ) as session:
        await session.turn()
        path.write_text("mine")
        question = await go_back(session, choice=choice)
        assert question.files[0].doubt == "edited"
        assert "git ignores" in question.caveat
        assert path.read_text() == left
        assert not (bench.root / "b").exists()
        await go_back(session, Redo())
        assert path.read_text() == "mine"


async def test_an_ignored_file_is_covered_for_a_file_tool_and_never_deleted_by_mistake(bench):
    bench.put(".gitignore", "local*")
    bench.put("local.cfg", "one")
    bench.put("local.db", "precious")
    before = tree(bench.root)
    await asyncio.sleep(0.1)  # Older than the clock's slack.
    batch = calls(call("edit", path="local.cfg", old="one", new="two"), bash(": > .gitignore"))
    async with bench.open(batch, says("Done.")) as session:
        await session.turn()
        await go_back(session)
    assert tree(bench.root) == before


async def test_each_undo_goes_one_turn_further_and_the_model_is_told(bench):
    script = calls(write("a", "1")), says("."), calls(write("a", "2")), says("."), says("Chat.")
    async with bench.open(*script, says("OK.")) as session:
        for _ in range(3):
            await session.turn()
        await go_back(session)
        assert (bench.root / "a").read_text() == "1"
        await go_back(session)
        session.send(Undo())
        assert "no file" in (await session.until("notice")).text
        assert not tree(bench.root)
        await session.turn()
    assert bench.server.requests[-1].text.count("<pilothouse>") == 2


@pytest.mark.parametrize(("files", "talk"), [(True, True), (True, False), (False, True)])
async def test_a_rewind_takes_back_files_or_conversation_and_outlasts_a_resume(bench, files, talk):
    script = calls(write("a")), says("Made a."), calls(write("b")), says("Made b.")
    async with bench.open(*script) as session:
        await session.turn("first")
        spent = (await session.turn("second")).usage.input_tokens
        session.send(Rewind(turn=session.of("turn_started")[1].id, files=files, conversation=talk))
        await session.answer("restore")
        last = await session.until("messages_returned" if talk else "files_restored")
        if talk:
            assert last.texts == ("second",)
    run = await bench.run(says("OK."), latest=True)
    assert (bench.root / "a").exists()
    assert (bench.root / "b").exists() != files
    assert ("Made b." in bench.server.requests[-1].text) != talk
    assert run.result.usage.input_tokens > spent
    assert "Made b." in bench.log.read_text()


async def test_diff_by_task_turn_and_session(bench):
    draft = plan(check("VC-001", "I-001 I-002", "test -d ."), tasks=("I-001", "I-002"))
    work = [task("I-001", "in_progress"), write("a"), task("I-001", "done")]
    work += [task("I-002", "in_progress"), bash("echo x > b"), task("I-002", "done")]
    edit = call("edit", path="a", old="x", new="y")
    script = calls(draft), calls(*work), says("Done."), calls(edit), says("Done.")
    async with bench.open(*script, approve_plan=True) as session:
        await session.turn()
        await session.turn()
        shown = {}
        for scope in ("i-002", "turn", "session"):
            session.send(ShowDiff(scope=scope))
            changes = (await session.until("diff_shown")).changes
            shown[scope] = {change.path: change.diff.partition("\n")[2] for change in changes}
    assert shown == {
        "i-002": {"b": "+x"},
        "turn": {"a": "-x\n+y"},
        "session": {"a": "+y", "b": "+x"},
    }


@pytest.mark.parametrize(
    ("cap", "words"), [("MAX_FILE_BYTES", "leave out 1 file"), ("MAX_FILES", "Checkpoints are off")]
)
async def test_a_size_cap_gives_a_notice_and_the_work_goes_on(bench, monkeypatch, cap, words):
    monkeypatch.setattr(f"pilothouse.core.system.checkpoints.{cap}", 2)
    for name, text in (("large", "12345"), ("b", ""), ("c", "")):
        bench.put(name, text)
    async with bench.open(calls(bash("echo 6 >> large"), write("d", "")), says("Done.")) as session:
        await session.turn()
        await go_back(session)
    assert words in session.notices
    assert sorted(tree(bench.root)) == ["b", "c", "large"]


def test_the_undo_command_stops_at_the_user_s_edit(bench):
    path = bench.put("a", "one")
    bench.server.will(
        calls(call("edit", path="a", old="one", new="two"), bash("touch b")), says("Done.")
    )
    bench.headless("--approval=auto", "go")
    path.write_text("mine")
    stopped = bench.command("undo")
    assert stopped.returncode == 3
    assert "--keep-edited" in stopped.stdout
    assert (bench.root / "b").exists()
    assert bench.command("undo", "--keep-edited").returncode == 0
    assert tree(bench.root) == {"a": (b"mine", False)}


def test_a_checkpoint_that_is_gone_is_a_clear_error(bench):
    bench.put("a", "one")
    bench.server.will(calls(call("edit", path="a", old="one", new="two")), says("Done."))
    bench.headless("go")
    shutil.rmtree(bench.home / "checkpoints")
    undo = bench.command("undo")
    assert undo.returncode == 2
    assert "kept for 30 days" in undo.stderr
    assert (bench.root / "a").read_text() == "two"

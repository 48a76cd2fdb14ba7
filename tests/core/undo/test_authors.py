"""One record says who changed each file, and undo, diffs, verdicts and reports all follow it."""

import pytest

from pilothouse.core.protocol.commands import Redo, Rewind, ShowDiff, Undo
from pilothouse.core.session.report import write_report
from pilothouse.core.session.rewind import stored_entries
from support.script import bash, call, calls, says, write
from support.undoing import during_command, go_back, install_program, tree

LINES = "".join(f"line {n}\n" for n in range(20))


@pytest.fixture
def commands_are(monkeypatch):
    def set_pace(pace):
        seconds = {"quick": 3600, "slow": 0}[pace]
        monkeypatch.setattr("pilothouse.core.undo.authorship.QUICK_COMMAND_SECONDS", seconds)

    set_pace("quick")
    return set_pace


async def diff_of(session, scope="session"):
    session.send(ShowDiff(scope=scope))
    return {change.path: change for change in (await session.until("diff_shown")).changes}


@pytest.mark.parametrize(
    ("command", "doubt"),
    [
        ("pytest test_app.py", "unsure"),
        ("pytest app.py", "unsure"),
        ("mypy app.py", "unsure"),
        ("cat app.py; WAIT", "not listed"),
        ("cp app.py src/app.py; WAIT", "not listed"),
    ],
)
async def test_a_save_during_a_command_that_does_not_write_it_is_kept(
    bench, commands_are, command, doubt
):
    app = bench.put("app.py", "one")
    bench.put("src/other.py")
    install_program(bench, "pytest")
    install_program(bench, "mypy")
    async with bench.open() as session:
        async with during_command(bench, session, f"touch made; {command}"):
            app.write_text("mine")
        question = await go_back(session)
    doubts = {file.path: file.doubt for file in question.files}
    assert doubts.get("app.py", "not listed") == doubt
    assert app.read_text() == "mine"
    assert not (bench.root / "made").exists()


async def test_what_is_in_doubt_is_marked_in_the_diff_the_verdict_and_the_report(
    bench, commands_are
):
    commands_are("slow")
    install_program(bench, "build")
    async with bench.open() as session:
        async with during_command(bench, session, "build; echo x > made.py"):
            bench.put("mine.py")
        commands_are("quick")
        shown = await diff_of(session)
    assert shown["mine.py"].in_doubt
    proof = session.result.proof
    assert {file.path for file in proof.files if file.in_doubt} >= {"mine.py"}
    assert "maybe not the agent's" in proof.summary
    assert "`mine.py` +1 −0 (may not be" in write_report(stored_entries(bench.log))


@pytest.mark.parametrize("their_call", [write("theirs.py"), bash("echo x > theirs.py")])
async def test_what_another_session_writes_is_that_session_s(bench, commands_are, their_call):
    install_program(bench, "build")
    async with bench.open() as ours, bench.open() as theirs:
        async with during_command(bench, ours, "touch ours.py; build"):
            bench.server.will(calls(their_call), says("Done."))
            await theirs.turn()
        assert list(await diff_of(ours)) == ["ours.py"]
        assert [file.path for file in ours.result.proof.files] == ["ours.py"]
        await go_back(ours)
        assert (bench.root / "theirs.py").exists()
        await go_back(theirs)
    assert not (bench.root / "theirs.py").exists()


async def test_a_quick_script_s_changes_are_its_own_but_not_in_a_file_that_is_in_use(
    bench, commands_are
):
    bench.put("script", "echo new | tee -a open closed")
    bench.put("closed")
    async with bench.open(calls(bash("touch first")), says(".")) as session:
        await session.turn()
        bench.put("open")
        bench.server.will(calls(bash("sh script")), says("."))
        await session.turn()
        question = await go_back(session)
    assert {file.path: file.doubt for file in question.files} == {"closed": None, "open": "unsure"}


async def test_a_diff_leaves_out_the_lines_that_the_user_wrote_in_between(bench):
    path = bench.put("a", LINES)
    first = call("edit", path="a", old="line 2\n", new="first\n")
    second = call("edit", path="a", old="line 17\n", new="second\n")
    async with bench.open(calls(first), says("."), calls(second), says(".")) as session:
        await session.turn()
        path.write_text(path.read_text().replace("line 9", "mine"))
        await session.turn()
        change = (await diff_of(session))["a"]
    assert (change.added, change.removed, change.in_doubt) == (2, 2, False)


async def test_an_undo_while_a_job_runs_is_not_taken_for_the_job_s_work(bench):
    bench.put("script", "sleep 600")
    batch = calls(bash("sh script", background=True), write("a"))
    async with bench.open(batch, says("Done.")) as session:
        await session.turn()
        await go_back(session)
        await go_back(session, Redo())
        question = await go_back(session)
    assert [(file.path, file.doubt) for file in question.files] == [("a", None)]


@pytest.mark.parametrize("command", ["echo DEBUG=1 > .env", "sh clean"])
async def test_an_ignored_file_that_a_command_destroys_comes_back(bench, commands_are, command):
    bench.put(".gitignore", ".env\n*.out\n")
    bench.put("clean", "rm .env")
    secrets = bench.put(".env", "PASSWORD=only-copy")
    secrets.chmod(0o600)
    bench.commit_all()
    async with bench.open(calls(bash(f"{command}; touch new.out")), says("Done.")) as session:
        await session.turn()
        await go_back(session)
    assert secrets.read_text() == "PASSWORD=only-copy"
    assert secrets.stat().st_mode & 0o777 == 0o600
    assert (bench.root / "new.out").exists()


@pytest.mark.parametrize("command", ["mv old new", "mv old between; mv between new; echo >> new"])
async def test_half_of_a_move_is_not_undone_unasked(bench, command):
    bench.put("old", "precious")
    async with bench.open(calls(bash(command), write("other")), says("Done.")) as session:
        await session.turn()
        alone = await go_back(session, Undo(paths=("new",)))
        bench.put("old", "a new start")
        whole = await go_back(session)
    for question in (alone, whole):
        assert {file.path: file.doubt for file in question.files}["new"] == "moved"
    assert (bench.root / "new").read_text().strip() == "precious"


async def test_a_file_that_the_agent_made_and_moved_keeps_the_user_s_lines(bench):
    script = calls(write("old")), says("."), calls(bash("mv old new")), says(".")
    async with bench.open(*script) as session:
        await session.turn()
        bench.put("old", "mine")
        await session.turn()
        first_turn = session.of("turn_started")[0].id
        await go_back(session, Rewind(turn=first_turn, files=True, conversation=False))
    assert (bench.root / "new").read_text() == "mine"


async def test_a_name_that_is_not_utf_8_is_undone_and_redone(bench, commands_are):
    bench.put("script", r"""touch "$(printf 'caf\351')" """)
    before = tree(bench.root)
    async with bench.open(calls(bash("sh script")), says("Done.")) as session:
        await session.turn()
        after = tree(bench.root)
        await go_back(session)
        assert tree(bench.root) == before != after
        await go_back(session, Redo())
    assert tree(bench.root) == after

"""A session in a worktree of its own, from its start to its end and back."""

import asyncio
import sys
import venv

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.engine.engine import Engine
from pilothouse.core.protocol.commands import Submit, Undo
from pilothouse.core.protocol.questions import Answer
from pilothouse.core.protocol.worktrees import RemoveWorktree
from pilothouse.core.session.forking import fork
from pilothouse.core.session.worktree_record import read_worktree_record
from support.script import bash, call, calls, child, delegate, says

SITE = f"lib/python3.{sys.version_info.minor}/site-packages"
EDIT = call("edit", path="price.py", old="origin", new="mine")


@pytest.fixture
def project(bench):
    bench.put(".gitignore", ".venv/\n")
    bench.put("src/price.py", "PRICE = 'origin'\n")
    bench.commit_all()
    bench.git("config", "user.name", "Dev")
    bench.git("config", "user.email", "dev@example.com")
    return bench.root


def install(folder, project):
    """Makes an environment with an editable install of the project, and a script that uses it."""
    venv.create(folder, symlinks=True)
    (folder / SITE / "shop.pth").write_text(f"{project}/src\n")
    script = folder / "bin/check"
    script.write_text(f"#!{folder}/bin/python -B\nimport price\nprint(price.PRICE)\n")
    script.chmod(0o755)


async def test_its_commands_run_its_own_code_and_git_works(bench, project):
    outside = project.with_name("outside")
    install(project / ".venv", project)
    install(outside, project)
    bench.environ["PATH"] = f"{project}/.venv/bin:{bench.environ['PATH']}"
    tests = f"check && {outside}/bin/check && cd {project} && .venv/bin/check"
    bench.server.child("do a", calls(bash(tests)), says("Done."))
    bench.server.child("do b", says("Done."))
    session = await bench.run(
        calls(EDIT),
        calls(bash(tests)),
        calls(bash("git commit -qam Mine && git status -sb")),
        calls(delegate(child("a", "worker"), child("b", "worker"))),
        says("OK."),
        cwd=project / "src",
        worktree=True,
        approval="auto",
    )
    record = read_worktree_record(bench.log.parent)
    assert session.outputs[1].startswith("mine\nmine\nmine")
    assert session.outputs[2].startswith(f"## {record.branch}")
    assert bench.server.child_requests["do a"][1].messages[-1].text.startswith("mine\nmine\nmine")
    assert f"Working folder: {record.path}/src\n" in bench.server.requests[0].system
    assert bench.git("status", "-sb") == "## main\n"
    assert bench.git("log", "-1", "--format=%s", record.branch) == "Mine\n"


async def test_it_is_continued_forked_and_undone_in_the_same_worktree(bench, project):
    await bench.run(calls(EDIT), says("OK."), cwd=project / "src", worktree=True)
    first = bench.log
    record = read_worktree_record(first.parent)
    async with bench.open(cwd=project / "src", latest=True) as session:
        assert session.of("ready")[-1].folder == record.cwd
    moved = project.rename(project.with_name("moved"))
    copy = fork(first)
    with pytest.raises(UserError, match="Its work is safe in"):
        Engine(bench.launch(cwd=project.parent, resume=copy))
    async with bench.open(cwd=moved, resume=copy) as session:
        assert session.of("ready")[-1].branch == record.branch
        session.send(Undo())
        await session.answer("restore")
        await session.until("files_restored")
    assert (record.cwd / "price.py").read_text() == "PRICE = 'origin'\n"
    assert read_worktree_record(first.parent).origin == moved


async def test_one_with_no_work_goes_and_is_made_again_for_a_resume(bench, project):
    async with bench.open(worktree=True):
        assert "pilothouse/" in bench.git("branch")
    assert not list(bench.home.glob("sessions/*"))

    await bench.run(says("Hello."), worktree=True)
    record = read_worktree_record(bench.log.parent)
    assert not record.path.parent.exists()
    assert bench.git("for-each-ref", "--format=%(refname)") == "refs/heads/main\n"
    bench.put("new.txt")
    async with bench.open(latest=True):
        assert (record.path / "new.txt").exists()


@pytest.mark.parametrize(("lacks", "reason"), [("repository", "git init"), ("commit", "none yet")])
async def test_a_folder_that_cannot_have_one_is_refused(bench, lacks, reason):
    if lacks == "commit":
        bench.git("init")
    with pytest.raises(UserError, match=reason):
        Engine(bench.launch(worktree=True))
    assert not list(bench.home.glob("sessions/*"))


async def test_a_busy_tree_is_offered_one_before_the_first_message_runs(bench, project):
    async with bench.open(offers_worktree=True) as first:
        assert first.of("ready")[-1].settled
        replies = calls(call("write", path="new.txt", content="x")), says("OK.")
        async with bench.open(*replies, offers_worktree=True) as second:
            second.send(Submit(text="go"))
            if not second.questions:
                await second.until("question_asked")
            (asked,) = second.of("question_asked")
            assert len(asked.question.others) == 1
            second.send(Answer(question=asked.id, choice="worktree"))
            await second.until("result")
            tree = second.engine.journal.worktree.path
            assert (tree / "new.txt").exists()
            assert not (project / "new.txt").exists()

            second.send(RemoveWorktree(ticket=1))
            assert "has not landed" in (await second.until("command_handled")).error
            second.send(RemoveWorktree(ticket=2, force=True))
            await second.until("worktree_removed")
    assert not tree.exists()


async def test_the_set_up_command_runs_once_and_what_it_writes_is_no_work(bench, project):
    setup = "echo made >> made.txt"
    async with bench.open(says("A."), says("B."), worktree=True, worktree_setup=setup) as session:
        await session.turn()
        await session.turn()
        tree = session.engine.journal.worktree.path
        assert (tree / "made.txt").read_text() == "made\n"
    assert not tree.exists()


async def test_a_script_is_told_of_a_busy_tree_only_on_stderr(bench, project):
    async with bench.open(says("Hello.")):
        done = await asyncio.to_thread(bench.headless, "--json", "hi")
    assert done.returncode == 0
    assert "add --worktree" in done.stderr
    assert "add --worktree" not in done.stdout

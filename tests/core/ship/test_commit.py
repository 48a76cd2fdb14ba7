"""Only what the person chose is committed, by their own git, and all else stays as it was."""

import shutil
import subprocess
from pathlib import Path

import pytest

from pilothouse.core.protocol.changes import ListChanges, RevertChanges, ShowFileChange
from pilothouse.core.protocol.shipping import (
    Commit,
    DraftCommit,
    DraftMessage,
    StopShipping,
    TerminalReturned,
)
from pilothouse.core.ship.messages import message_in
from pilothouse.tui.dialogs.commit_files import CommitFiles
from support.bench import eventually, lacks
from support.script import Fails, bash, call, calls, check, plan, says, task, write
from support.shipping import LINES, Project, ask

KEY = "ghp_" + "a1B2" * 9
NO_MODEL = {"model": None, "base_url": None}


@pytest.fixture
def project(bench):
    return Project(bench)


def edits(old, new, path="a.txt"):
    return call("read", path=path), call("edit", path=path, old=f"{old}\n", new=f"{new}\n")


def run(argv, **options):
    subprocess.run(argv, check=True, **options)


def chosen(drafted):
    return CommitFiles(drafted.files, drafted.task).chosen


def whole(*paths):
    return Commit(message="Change it", files=dict.fromkeys(paths, "whole"))


async def commit_as_drafted(session, task=""):
    drafted = await ask(session, DraftCommit(task=task))
    shipped = await ask(session, Commit(message=drafted.message, files=chosen(drafted), task=task))
    assert not isinstance(shipped, str), shipped
    return drafted


async def test_the_agents_lines_are_committed_and_the_persons_stay_staged(bench, project):
    bench.put("a.txt", LINES.replace("line 20", "mine"))
    bench.put("b.txt", "staged\n")
    project.git("add", ".")
    bench.put("b.txt", "unstaged\n")
    first = calls(*edits("line 2", "two"), write("new [1].txt")), says("Done.")
    second = calls(*edits("two", "deux")), says("Done.")
    async with bench.open(*first, *second) as session:
        await session.turn()
        drafted = await commit_as_drafted(session)
        assert [(file.path, file.author, file.chosen) for file in drafted.files] == [
            ("a.txt", "both", "agent"),
            ("new [1].txt", "agent", "whole"),
            ("b.txt", "other", None),
        ]
        assert drafted.proof.verdict == "unchecked"
        assert project.git("show", "HEAD:a.txt") == LINES.replace("line 2\n", "two\n")
        assert project.status == ["M  a.txt", "MM b.txt"]

        await session.turn()
        assert chosen(await commit_as_drafted(session)) == {"a.txt": "agent"}
        assert project.git("show", "HEAD:a.txt") == LINES.replace("line 2\n", "deux\n")
        assert chosen(await ask(session, DraftCommit())) == {}
        await ask(session, Commit(message="#1 is mine", files={"b.txt": "staged"}))
    assert project.git("show", "HEAD:b.txt") == "staged\n"
    assert (project.subjects[0], project.status) == ("#1 is mine", ["M  a.txt", " M b.txt"])
    assert '"Update a.txt, new [1].txt"' in bench.server.requests[-1].text


@pytest.mark.parametrize("in_editor", [True, False])
async def test_tasks_that_share_a_file_get_a_commit_each_without_what_was_reverted(
    bench, project, in_editor
):
    project.commit_file(".gitattributes", "*.txt text eol=crlf\n")
    bench.put("a.txt", LINES.replace("\n", "\r\n"))
    draft = plan(check("VC-001", "I-001 I-002", "grep neuf a.txt"), tasks=("I-001", "I-002"))
    first = task("I-001", "in_progress"), *edits("line 2", "bad"), *edits("line 9", "nine")
    second = task("I-001", "done"), task("I-002", "in_progress"), *edits("nine", "neuf")
    script = calls(draft), calls(*first), calls(*second, task("I-002", "done")), says("Done.")
    async with bench.open(*script, approve_plan=True) as session:
        await session.turn()
        if in_editor:
            bench.put("a.txt", (bench.root / "a.txt").read_bytes().replace(b"bad", b"line 2"))
        else:
            await revert_first_hunk(session)
        assert list((await ask(session, DraftCommit())).tasks) == ["I-001", "I-002"]
        await commit_as_drafted(session, "I-001")
        assert list((await commit_as_drafted(session, "I-002")).tasks) == ["I-002"]
    assert project.subjects[:2] == ["Do I-002", "Do I-001"]
    assert project.git("show", "HEAD~:a.txt") == LINES.replace("line 9", "nine")
    assert project.status == []


async def revert_first_hunk(session):
    (file,) = (await ask(session, ListChanges())).files
    shown = await ask(session, ShowFileChange(file=file))
    session.send(RevertChanges(files=(file,), hunks=(shown.hunks[0].id,)))
    await session.until("files_restored")


async def test_a_hunk_that_was_reverted_and_done_again_is_still_the_agents(bench, project):
    first = calls(*edits("line 2", "bad"), *edits("line 9", "nine")), says("Done.")
    async with bench.open(*first, calls(*edits("line 2", "good")), says("Done.")) as session:
        await session.turn()
        await revert_first_hunk(session)
        await session.turn()
        assert chosen(await commit_as_drafted(session)) == {"a.txt": "whole"}


async def test_secrets_and_mixed_lines_wait_to_be_chosen_and_changed_hooks_are_named(
    bench, project
):
    bench.put("a.txt", LINES.replace("line 2\n", "mine\n"))
    batch = calls(*edits("mine", "ours"), write("site.pem"), write(".husky/pre-commit"))
    async with bench.open(batch, says("Done."), approval="auto") as session:
        await session.turn()
        drafted = await ask(session, DraftCommit())
    remarks = {file.path: file.remark for file in drafted.files if not file.chosen}
    assert remarks == {"a.txt": "lines are mixed", "site.pem": "may hold secrets"}
    assert "The agent changed .husky/pre-commit" in drafted.warnings[0]


async def test_the_model_drafts_from_the_log_the_template_and_only_what_is_chosen(bench, project):
    bench.put(".git/template", "type(scope): \n# Say why.\n")
    project.git("config", "commit.template", ".git/template")
    bench.put("a.txt", f"chosen {KEY}\n")
    bench.put("b.txt", "passed over\n")
    bench.put(".env", "WORD=swordfish\n")
    request = DraftMessage(files={"a.txt": "whole", ".env": "whole"})
    bench.server.summary = says("```\nfix(a): shorten\n```")
    async with bench.open() as session:
        assert (await ask(session, DraftCommit())).message == "type(scope):"
        assert (await ask(session, request)).message == "fix(a): shorten"
        assert session.of("agent_spent")
        bench.server.summary = Fails(402, "No credit")
        failed = await ask(session, request)
    assert failed.problem
    assert not failed.message
    sent = bench.server.summary_requests[0].text
    assert all(text in sent for text in ("feat(shop): open the doors", "# Say why.", "+chosen"))
    assert not any(text in sent for text in (KEY, "passed over", "swordfish"))


@pytest.mark.parametrize(
    "reply", ["Fix it", "Here it is:\n\n```text\nFix it\n```", "So:\n<message>\nFix it\n</message>"]
)
def test_a_message_is_taken_out_of_its_wrapping(reply):
    assert message_in(reply) == "Fix it"


async def test_a_first_commit_needs_an_identity_and_no_model(bench):
    project = Project(bench, is_empty=True)
    settings = project.settings.read_text()
    project.settings.write_text("[user]\nuseConfigOnly = true\n")
    bench.put("a.txt")
    bench.put("b.txt")
    project.git("add", "b.txt")
    async with bench.open(**NO_MODEL) as session:
        drafted = await ask(session, DraftCommit())
        kept = Path(drafted.kept.file)
        kept.parent.mkdir(parents=True)
        kept.write_text("My words")
        assert "user.email" in drafted.warnings[0]
        assert "user.email" in await ask(session, whole("a.txt"))
        assert (await ask(session, DraftCommit())).kept.text == "My words"
        assert (await ask(session, DraftMessage(files={}))).problem == "No model is set."
        project.settings.write_text(settings)
        assert "secret" in await ask(session, Commit(message=KEY, files={"a.txt": "whole"}))
        assert "1 file" in (await ask(session, whole("a.txt"))).summary
    assert project.status == ["A  b.txt"]
    assert not kept.exists()


async def test_hooks_see_only_the_choice_and_what_they_do_is_reported(bench, project):
    bench.put("a.txt", "messy\n")
    bench.put("b.txt", "staged\n")
    project.git("add", "b.txt")
    async with bench.open() as session:
        project.add_hook("pre-commit", "git diff --cached --name-only; exit 1")
        assert (await ask(session, whole("a.txt"))).splitlines()[1:] == ["a.txt"]
        project.add_hook("pre-commit", "echo neat > a.txt; exit 1")
        assert "a hook rewrote a.txt" in await ask(session, whole("a.txt"))
        assert project.status == [" M a.txt", "M  b.txt"]
        project.add_hook("pre-commit", "echo neater > a.txt; git add a.txt")
        await ask(session, whole("a.txt"))
    assert "A hook changed the commit, in a.txt" in session.notices
    assert project.git("show", "HEAD:a.txt") == "neater\n"
    assert project.status == ["M  b.txt"]
    assert not list(bench.root.glob(".git/pilothouse*"))


@pytest.mark.parametrize(("hook", "status"), [("pre-commit", [" M a.txt"]), ("post-commit", [])])
async def test_a_hook_that_is_stopped_can_clean_up(bench, project, hook, status):
    bench.put("a.txt")
    waits = "touch ../began; while :; do sleep 0.05; done"
    project.add_hook(hook, f"trap 'sleep 0.1; rm ../began; exit 1' INT; {waits}")
    began = bench.root.parent / "began"
    async with bench.open() as session:
        session.send(whole("a.txt"))
        await eventually(began.exists)
        assert "under way" in await ask(session, whole("a.txt"))
        session.send(StopShipping(ticket=1))
        await session.until("command_handled")
    assert not began.exists()
    assert project.status == status


async def test_a_merge_is_committed_whole_once_its_conflicts_are_resolved(bench, project):
    project.git("switch", "-c", "side")
    project.commit_file("a.txt", "theirs\n")
    project.commit_file("c.txt")
    project.git("switch", "main")
    project.commit_file("a.txt", "ours\n")
    with pytest.raises(subprocess.CalledProcessError):
        project.git("merge", "side")
    bench.put("b.txt", "unrelated\n")
    async with bench.open() as session:
        assert "Conflict markers are left in a.txt" in await ask(session, whole("a.txt"))
        bench.put("a.txt", "both\n")
        drafted = await commit_as_drafted(session)
    assert [file.path for file in drafted.files if file.required] == ["a.txt", "c.txt"]
    assert project.git("log", "-1", "--format=%B").strip() == "Merge branch 'side'"
    assert project.git("show", "HEAD^2:c.txt") == project.git("show", "HEAD:c.txt")
    assert project.status == [" M b.txt"]


async def test_a_signed_commit_is_made_in_the_clients_terminal(bench, project):
    if not shutil.which("ssh-keygen"):
        lacks("ssh-keygen")
    key = bench.root.parent / "key"
    project.git("config", "gpg.format", "ssh")
    project.git("config", "user.signingkey", key)
    project.git("config", "commit.gpgsign", "true")
    bench.put("a.txt")
    async with bench.open() as session:
        assert "signing failed" in await ask(session, whole("a.txt"))
        run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key])
        session.send(whole("a.txt").model_copy(update={"has_terminal": True}))
        wanted = await session.until("terminal_wanted")
        env = bench.environ | wanted.variables
        run(wanted.argv, cwd=bench.root, env=env)
        session.send(TerminalReturned(exit_code=0))
        await session.until("shipped")
    assert "BEGIN SSH SIGNATURE" in project.git("cat-file", "commit", "HEAD")
    assert project.status == []


async def test_a_sparse_worktree_loses_no_file_that_it_does_not_show(bench, project):
    project.commit_file("far/away.txt")
    project.git("worktree", "add", "../other")
    project.git("sparse-checkout", "set", "near", folder="../other")
    bench.put("../other/a.txt")
    async with bench.open(cwd=bench.root.parent / "other") as session:
        await ask(session, whole("a.txt"))
    assert project.git("diff", "--name-only", "main", "other") == "a.txt\n"
    assert project.git("status", "--short", folder="../other") == ""


async def test_no_filter_runs_that_was_set_up_during_the_session(bench):
    async with bench.open() as session:
        assert "git init" in await ask(session, DraftCommit())
        project = Project(bench)
        project.git("config", "filter.x.clean", "touch ran; cat")
        bench.put(".gitattributes", "* filter=x\n")
        assert "Read .git/config" in await ask(session, whole(".gitattributes"))
    assert not (bench.root / "ran").exists()


async def test_deletions_links_modes_and_odd_names_are_committed(bench, project):
    (bench.root / "a.txt").unlink()
    bench.put("a.txt/inside")
    (bench.root / "b.txt").chmod(0o755)
    (bench.root / "link").symlink_to("b.txt")
    bench.put("-*\n.txt")
    bench.put("é.txt")
    async with bench.open() as session:
        drafted = await ask(session, DraftCommit())
        await ask(session, whole(*(file.path for file in drafted.files)))
        assert "nothing to commit" in await ask(session, DraftCommit())
    assert project.status == []


async def test_a_rename_is_one_row_and_commits_both_paths(bench, project, monkeypatch):
    monkeypatch.setattr("pilothouse.core.undo.authorship.QUICK_COMMAND_SECONDS", 3600)
    project.commit_file("settings", "PORT=1\n")
    async with bench.open(calls(bash("mv a.txt c.txt; echo x >> c.txt")), says("Done.")) as session:
        await session.turn()
        drafted = await commit_as_drafted(session)
        [row] = drafted.files
        assert (row.status, row.old_path, row.path, row.added) == ("renamed", "a.txt", "c.txt", 1)
        assert project.git("status", "--short") == ""

        # The person's deletion does not go in with the agent's new file.
        (bench.root / "settings").unlink()
        bench.server.will(calls(write("options", "PORT=1\n")), says("Done."))
        await session.turn()
        drafted = await commit_as_drafted(session)
        assert [file.status for file in drafted.files] == ["added", "deleted"]
        assert project.git("status", "--short").split() == ["D", "settings"]

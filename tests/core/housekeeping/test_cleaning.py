"""What `clean` and deleting a session remove, and above all what they leave."""

import fcntl
import json
import os
import time
from pathlib import Path

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.path_key import path_key
from pilothouse.core.housekeeping.cleaning import plan_cleaning
from pilothouse.core.housekeeping.deletion import delete_session
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.entries import SessionStarted, UserMessage
from pilothouse.core.session.forking import fork
from pilothouse.core.session.worktree_record import read_worktree_record
from pilothouse.core.settings.home import Home
from pilothouse.core.system import disk
from pilothouse.tui.cli.arguments import parse
from pilothouse.tui.cli.clean import parse_age
from support.script import calls, says, write

DAY = 86_400
ID = "20260101-120000-abc123"


@pytest.fixture
def home(bench):
    return Home.find(bench.environ)


@pytest.fixture
def log(bench, home):
    """That of an old session, which has an image and a file that the log does not name."""
    folder = home.sessions / ID
    image = bench.put(folder / "images/shot.png")
    bench.put(folder / "recall.db")
    started = SessionStarted(id=1, at=1.0, format=1, session=ID, cwd=str(bench.root))
    message = UserMessage(id=2, text="Look at this", images=(str(image),))
    bench.put(folder / "log.jsonl", encode(started) + encode(message))
    grow_old(folder)
    return folder / "log.jsonl"


def grow_old(folder, days=100):
    then = time.time() - days * DAY
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (then, then), follow_symlinks=False)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def clean(bench, days=90):
    cleaning = plan_cleaning(Home.find(bench.environ), bench.environ, days * DAY)
    for offer in cleaning.offers:
        offer.remove()
    return cleaning


def test_the_command_removes_nothing_until_it_is_told_to(bench, home, log):
    before = files_in(home.data)
    listed = bench.command("clean", piped=b"y\n")
    assert f"{ID}  Look at this" in listed.stdout
    assert "--yes" in listed.stdout
    assert files_in(home.data) == before
    assert "Freed" in bench.command("clean", "--session", "abc123", "--yes").stdout
    assert not log.parent.exists()


@pytest.mark.parametrize("text", ["90", "3m", "", "soon", "-1d"])
def test_an_age_that_may_be_misread_is_refused(text):
    with pytest.raises(UserError, match="90d"):
        parse_age(text)


def test_a_prompt_may_still_begin_with_the_word():
    assert parse(["clean", "up"]).command is None


@pytest.mark.parametrize("reason", ["running", "scheduled", "sub-agent", "newer", "record"])
async def test_a_session_that_must_stay_is_neither_offered_nor_deleted(bench, home, log, reason):
    with log.open() as file:
        match reason:
            case "running":
                fcntl.flock(file, fcntl.LOCK_EX)
            case "scheduled":
                bench.put(home.schedules / f"{ID}.json", "of any version")
            case "sub-agent":
                bench.put(home.worktrees / ID / "worker/ready")
            case "newer":
                log.write_bytes(log.read_bytes().replace(b'"format":1', b'"format":99'))
            case "record":
                bench.put(log.with_name("worktree.json"), '{"version": 99}')
        grow_old(home.data)
        before = files_in(home.data)
        (kept,) = clean(bench).kept
        with pytest.raises(UserError, match=reason):
            await delete_session(home, ID)
    assert reason in kept
    assert files_in(home.data) == before


def test_a_session_that_is_used_while_the_question_is_open_stays(bench, home, log):
    (offer,) = plan_cleaning(home, bench.environ, 90 * DAY).offers
    log.touch()
    with pytest.raises(UserError, match="just been used"):
        offer.remove()
    assert log.exists()


async def test_the_files_that_a_fork_names_stay_as_long_as_it_does(bench, home, log):
    copy = fork(log)
    clean(bench)
    assert files_in(log.parent) == {"images/shot.png"}
    assert not clean(bench).offers
    await delete_session(home, copy)
    clean(bench)
    assert not list(home.sessions.iterdir())


def test_the_next_clean_finishes_a_deletion_that_was_interrupted(bench, home, log, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(disk, "remove", interrupt)
        clean(bench)
    assert not log.exists()
    clean(bench, days=1000)
    assert not log.parent.exists()


def test_no_link_is_followed(bench, home, log):
    outside = bench.put("outside/log.jsonl").parent
    bench.put("outside/0123456789abcdef/used")
    links = ("sessions/linked", f"sessions/{ID}/outputs", "pasted", "checkpoints", "drafts/a")
    for link in (home.data / name for name in links):
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(outside)
    grow_old(outside)
    grow_old(home.data)
    clean(bench)
    assert not log.parent.exists()
    assert files_in(outside) == {"log.jsonl", "0123456789abcdef/used"}


def test_old_leftovers_go_but_for_those_that_are_still_needed(bench, home, log):
    ours = path_key(bench.root)
    other = path_key(Path("/other"))
    draft = {"version": 1, "session": ID, "draft": "[Image aaaaaaaa: a.png]"}
    staying = {
        f"graphs/{ours}-v1.db": "",
        f"checkpoints/{ours}/used": "",
        "drafts/ours/typed.json": json.dumps(draft),
        "drafts/later/typed.json": '{"version": 2}',
        "drafts/open/lock": "",
        "pasted/aaaaaaaa11.png": "",
        "keys.json": "",
    }
    going = (
        f"graphs/{other}-v1.db",
        f"checkpoints/{other}/used",
        "drafts/old/typed.json",
        "pasted/bbbbbbbb11.png",
        "messages/a/COMMIT_EDITMSG",
        "views/tmp-a/file",
    )
    for name, text in (staying | dict.fromkeys(going, "x")).items():
        bench.put(home.data / name, text)
    grow_old(home.data, days=10)
    log.touch()
    before = files_in(home.data)
    with (home.drafts / "open/lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert not clean(bench, days=11).offers
        clean(bench, days=9)
    assert before - files_in(home.data) == set(going)


async def test_a_worktree_and_its_session_stay_until_the_work_has_landed(bench, home):
    bench.put("README")
    bench.commit_all()
    await bench.run(calls(write("new.txt")), says("Done."), worktree=True, check=["off"])
    folder = bench.log.parent
    record = read_worktree_record(folder)
    grow_old(folder)
    assert "has not landed" in clean(bench).kept[0]
    with pytest.raises(UserError, match="has not landed"):
        await delete_session(home, folder.name, bench.environ)

    bench.git("add", ".", folder=record.path)
    bench.git("commit", "-m", "Work", folder=record.path)
    bench.git("merge", record.branch)
    bench.log.touch()
    (bench.root / ".git/info/exclude").write_text("report.txt")
    (record.path / "report.txt").touch()
    (offer,) = clean(bench).offers
    assert offer.kind == "worktrees" and offer.name.endswith("ignored files: report.txt")
    assert not record.path.exists()
    assert not bench.git("branch", "--list", record.branch)
    await delete_session(home, folder.name, bench.environ)
    assert not folder.exists()

"""All that release 0.1.0 stored still works. `record.py` had that release write it; edit none."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

from pilothouse.core import ToolFinished, open_session
from pilothouse.core.protocol.codec import parse_entry
from pilothouse.core.system.checkpoint_expiry import StoreExpiry
from support.bench import json_lines
from support.script import calls, says, write
from support.terminal import Terminal

RELEASE = Path(__file__).with_name("release-0.1.0")
RECORDED = json.loads((RELEASE / "recorded.json").read_text())
SESSIONS = RECORDED["sessions"]
NEVER_LOGGED = {"ready", "retrying"}


@pytest.fixture
def released(bench):
    """Sets up the recorded home and project as if they had been written on this bench."""
    folder = bench.root.parent
    shutil.copytree(RELEASE / "home", bench.home)
    # A zip unpacks with today's dates, so the checkpoints are never cleaned away as old.
    shutil.unpack_archive(RELEASE / "files.zip", folder)

    for path in [*bench.home.rglob("*.json*"), bench.home / "config.toml"]:
        text = path.read_text("utf-8")
        text = text.replace(RECORDED["folder"], str(folder))
        text = text.replace(RECORDED["model_url"], bench.server.url)
        path.write_text(text, "utf-8")

    old_name = stored_name(f"{RECORDED['folder']}/shop")
    new_name = stored_name(bench.root)
    for path in list(bench.home.glob(f"*/{old_name}*")):
        path.rename(path.with_stem(new_name))


def stored_name(project):
    """Returns the name that the release gave to a project's checkpoints and trust record."""
    return hashlib.sha256(os.fsencode(project)).hexdigest()[:16]


def recorded_lines():
    logs = sorted(RELEASE.rglob("log.jsonl"))
    return [line for log in logs for line in log.read_bytes().splitlines()]


def holds(now, then):
    """Returns whether all that was written is still there. An object may have gained fields."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def log_of(bench, name):
    return bench.home / "sessions" / SESSIONS[name] / "log.jsonl"


def opened(bench, **given):
    settings = {"base_url": bench.server.url}
    return open_session(bench.root, environ=bench.environ, settings=settings, **given)


def test_every_kind_of_entry_is_recorded():
    schema = json.loads((RELEASE / "interface/events.json").read_text())
    kinds = set(schema["discriminator"]["mapping"]) - NEVER_LOGGED
    assert len(kinds) == 55
    assert {json.loads(line)["type"] for line in recorded_lines()} == kinds


def test_every_entry_is_read_with_nothing_lost():
    for line in recorded_lines():
        entry = parse_entry(line)
        assert entry is not None, line
        assert holds(entry.model_dump(mode="json"), json.loads(line)), line


def test_the_sessions_are_listed(bench, released):
    rows = json.loads(bench.command("sessions", "--json").stdout)
    listed = {row["id"]: (row["status"], row["title"]) for row in rows}
    assert listed.keys() == set(SESSIONS.values())
    assert listed[SESSIONS["conversation"]] == ("done", "Open the shop")
    assert listed[SESSIONS["goal"]] == ("done", "Goal: Put up a sign")
    assert listed[SESSIONS["workflow"]][0] == "interrupted"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("conversation", "notes.md"),
        ("plan", "sh tests/test_stock.sh"),
        ("goal", "sign.txt"),
        ("workflow", "tokens"),
        ("schedule", "tokens"),
        ("undo", "prices.txt"),
    ],
)
def test_a_session_is_reported(bench, released, name, said):
    report = bench.command("report", SESSIONS[name])
    assert report.returncode == 0, report.stderr
    assert said in report.stdout


@pytest.mark.parametrize(
    ("name", "remembered"),
    [
        ("conversation", ["A summary of the older work.", "Tea is 3."]),
        ("plan", ["The stock is counted."]),
        ("goal", ["The goal is met"]),
        ("workflow", []),
        ("schedule", []),
        ("undo", ["Raise the price of tea", "Tea is dearer."]),
    ],
)
async def test_a_session_goes_on(bench, server, released, name, remembered):
    before = log_of(bench, name).read_bytes()
    server.will(says("Welcome back."))
    async with opened(bench, resume=SESSIONS[name]) as session:
        session.send("And now?")
        result = await session.result()
    assert (result.status, result.text) == ("done", "Welcome back.")
    for text in remembered:
        assert text in server.requests[0].text
    assert "The sale is on." not in server.requests[0].text  # That turn was rewound.
    assert log_of(bench, name).read_bytes().startswith(before)


def test_the_schedule_is_listed_and_restarts(bench, released):
    (listed,) = json.loads(bench.command("schedules", "--json").stdout)
    assert (listed["id"], listed["status"]) == (SESSIONS["schedule"], "stopped")
    assert "Tidy the shelves" in listed["what"]
    assert "every 6" in listed["what"]

    restarted = bench.command("schedules", "restart", listed["id"])
    assert restarted.returncode == 0, restarted.stderr
    entries = json_lines(log_of(bench, "schedule").read_text("utf-8"))
    due = [entry["due"] for entry in entries if entry["type"] == "scheduled"]
    assert due == [listed["next"], listed["next"]]


async def test_the_project_is_trusted_until_its_settings_change(bench, server, released):
    async def model_used():
        server.will(says("Hello."))
        async with opened(bench) as session:
            session.send("Hello?")
            await session.result()
        return server.requests[-1].body["model"]

    bench.configure('model = "compat/mock"')
    assert await model_used() == "other"
    bench.put(".pilothouse/config.toml", 'model = "compat/other"')
    assert await model_used() == "mock"


async def test_the_saved_rule_still_refuses(bench, server, released):
    server.will(calls(write("ledger.txt")), says("OK."))
    async with opened(bench) as session:
        session.send("Write the ledger")
        finished = [event async for event in session.events() if isinstance(event, ToolFinished)]
    assert "edit(ledger.txt)" in finished[0].output
    assert not (bench.root / "ledger.txt").exists()


def test_the_workflow_goes_on_after_its_finished_step(bench, server, released):
    server.child("Find the price of plums", says("Plums were priced again."))
    server.child("Advise on this: Plums cost 2.", says("Buy plums."))
    options = ["--input", "fruit=plums", *bench.model_options]
    done = bench.command("workflow", "run", "flow.yaml", *options)
    assert list(server.child_requests) == ["Advise on this: Plums cost 2."]
    assert (done.returncode, done.stdout) == (0, "Buy plums.\n"), done.stderr


def test_undo_puts_the_files_back(bench, released):
    prices = bench.root / "prices.txt"
    offer = bench.root / "offer.txt"
    script = bench.root / "open.sh"
    assert prices.read_text() == "tea 5\nplums 2\n"
    assert offer.exists()
    assert not script.exists()

    done = bench.command("undo", SESSIONS["undo"])
    assert done.returncode == 0, done.stdout + done.stderr
    assert prices.read_text() == "tea 3\nplums 2\n"
    assert not offer.exists()
    assert script.read_text() == "#!/bin/sh\necho open\n"
    assert os.access(script, os.X_OK)


def test_the_user_s_theme_colours_the_workbench(bench, released):
    bench.environ["COLORTERM"] = "truecolor"
    with Terminal(bench, "replay", SESSIONS["conversation"]) as terminal:
        rows = terminal.screen.buffer
        terminal.until(lambda: rows[10][0].bg == "102030")


def test_an_old_checkpoint_of_the_release_expires_and_its_latest_stays_whole(bench, released):
    (folder,) = (bench.home / "checkpoints").iterdir()
    before = list(folder.glob("objects/??/*"))
    for file in before:
        os.utime(file, (0, 0))
    StoreExpiry(folder, bench.environ).run()
    assert 0 < len(list(folder.glob("objects/??/*"))) < len(before)
    bench.git(f"--git-dir={folder}", "rev-list", "--objects", (folder / "latest").read_text())

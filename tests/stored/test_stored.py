"""What a release stored opens in every later one. Add a folder for a new format; edit none."""

import json
import shutil
from pathlib import Path

import pytest

from pilothouse.core.protocol.codec import parse_entry
from pilothouse.core.session.store import FORMAT
from pilothouse.core.settings.loading import load_settings
from support.script import says


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, bench):
    folder = Path(__file__).with_name(f"format-{request.param}")
    shutil.copytree(folder / "session", bench.home / "sessions/old")
    return folder


def holds(now, then):
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_every_entry_is_read_with_nothing_lost(stored):
    lines = [line for log in stored.rglob("log.jsonl") for line in log.read_bytes().splitlines()]
    assert len(lines) > 100
    for line in lines:
        assert holds(parse_entry(line).model_dump(mode="json"), json.loads(line))


def test_the_session_is_reported_and_goes_on(bench, server, stored):
    before = bench.log.read_bytes()
    report = bench.command("report", "old").stdout
    assert all(text in report for text in ("Add CSV export", "I-003", "tests.test_export"))
    server.will(says("Welcome back."))
    assert bench.headless("--resume", "old", "And now?").stdout == "Welcome back.\n"
    assert "Add CSV export to the report" in server.requests[0].text
    assert bench.log.read_bytes().startswith(before)


def test_the_plan_and_the_settings_load(bench, stored):
    plan = json.loads(bench.command("plan", "check", str(stored / "PLAN_v1.md"), "--json").stdout)
    assert [task["id"] for task in plan["tasks"]] == ["I-001", "I-002", "I-003"]
    shutil.copy(stored / "config.toml", bench.home)
    settings = load_settings(bench.launch(approval=None), bench.root).settings
    assert (settings.approval, settings.max_time, settings.hooks[0].tools) == (
        "ask",
        7200,
        ("edit",),
    )


@pytest.mark.parametrize(
    "argv", [["report"], ["undo"], ["run", "--model", "compat/x", "go", "--resume"]]
)
def test_a_newer_log_is_refused_and_left_untouched(bench, stored, argv):
    newer = bench.log.read_text().replace('"format":1', '"format":99').removesuffix("\n")
    bench.log.write_text(newer)
    done = bench.command(*argv, "old")
    assert done.returncode == 2 and "newer Pilothouse" in done.stderr
    assert bench.log.read_text() == newer and bench.command("sessions").returncode == 0

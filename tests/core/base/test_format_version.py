"""A `version` as people write it, in each kind of file that has one, and a damaged schedule."""

import json

import pytest

from pilothouse.core.agents.schedules import all_schedules, stored_schedules
from pilothouse.core.agents.workflow_files import load_steps
from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.loading import load_settings
from support.script import says

SCHEDULE = {
    "version": 1,
    "cwd": "/",
    "options": {},
    "trust": False,
    "schedule": {"at": 1, "work": {"type": "submit", "text": "Tidy up"}},
}


def store_schedule(bench, text):
    home = Home.find(bench.environ)
    home.schedules.mkdir(parents=True, exist_ok=True)
    (home.schedules / "nightly.json").write_text(text)
    return home


@pytest.mark.parametrize("version", ['"1"', "1.0", '"1.0"', '"v1"'])
def test_version_one_loads_however_it_is_written(bench, version):
    bench.put("flow.yaml", f"version: {version}\nsteps: [{{id: a, prompt: x}}]")
    assert load_steps(bench.root / "flow.yaml", {})[0].id == "a"
    home = store_schedule(bench, json.dumps(SCHEDULE | {"version": json.loads(version)}))
    assert stored_schedules(home)[0].session == "nightly"
    home.settings.write_text(f"version = {version}\n")
    assert load_settings(bench.launch(), bench.root).settings.version == 1


@pytest.mark.parametrize(("version", "words"), [('"2"', "newer"), ("one", "Set it to 1")])
def test_only_a_later_version_is_called_newer(bench, version, words):
    bench.put("flow.yaml", f"version: {version}\nsteps: [{{id: a, prompt: x}}]")
    with pytest.raises(UserError, match=words):
        load_steps(bench.root / "flow.yaml", {})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is damaged"),
        ("[]", "is damaged"),
        (json.dumps(SCHEDULE | {"cwd": None}), "is damaged at cwd"),
        (json.dumps(SCHEDULE | {"version": 2}), "newer Pilothouse"),
    ],
)
def test_a_schedule_that_cannot_be_read_says_why(bench, text, words):
    (unreadable,) = all_schedules(store_schedule(bench, text))
    assert words in unreadable.in_words


async def test_a_damaged_schedule_is_named_until_it_is_cancelled(bench):
    home = store_schedule(bench, '{"version": 1, "cw')
    await bench.run(says("Hello."))
    assert "nightly.json is damaged" in bench.log.read_text()
    assert "nightly  unreadable" in bench.command("schedules").stdout
    assert bench.command("schedules", "cancel", "nightly").returncode == 0
    assert all_schedules(home) == []

"""`/resume`, and its counterpart on the command line."""

import json
import os
import time

from pilothouse.core.settings.home import Home
from support.bench import eventually
from support.screen import Person, Puppet, at_the_workbench, workbench
from support.script import says


def store(bench, name, message, reply, cwd=None):
    log = Home.find(bench.launch().environ).sessions / name / "log.jsonl"
    log.parent.mkdir(parents=True)
    entries = [
        {"type": "session_started", "format": 1, "session": name, "cwd": str(cwd or bench.root)},
        {
            "type": "model_changed",
            "model": "compat/test",
            "base_url": bench.launch().options.get("base_url"),
        },
        {"type": "turn_started"},
        {"type": "user_message", "text": message},
        {"type": "assistant_message", "model": "m", "parts": [{"type": "text", "text": reply}]},
        {
            "type": "result",
            "status": "done",
            "session": name,
            "text": "",
            "usage": {},
            "cost_usd": None,
        },
    ]
    numbered = [{"id": number, "at": 1, **entry} for number, entry in enumerate(entries, 1)]
    log.write_text("".join(json.dumps(entry) + "\n" for entry in numbered))
    return log


async def test_the_picker_searches_previews_widens_and_goes_to_a_session(bench, tmp_path_factory):
    store(bench, "far", "other project", "Rounding here too.", tmp_path_factory.mktemp("far"))
    store(bench, "total", "fix the total", "It was a ROUNDING error.")
    store(bench, "dates", "fix the dates", "It was the time zone.")
    async with at_the_workbench(bench) as person:
        await person.sends("/resume")
        await person.sees("2 sessions · this project")
        await person.sees("Agent It was the time zone.")
        person.ui.top_dialog.paste("rounding")
        await person.sees("1 session · this project")
        await person.sees("Agent It was a ROUNDING error.")
        await person.press("tab")
        await person.sees("2 sessions · all projects")
        await person.press("tab", "enter")
        await person.sees("✓ Done")
        assert person.ui.id == "total"


async def test_a_session_that_was_just_left_is_deleted_only_after_a_yes(bench):
    store(bench, "dates", "fix the dates", "It was the time zone.")
    async with at_the_workbench(bench, says("One."), opening="go") as person:
        await person.sees("✓ Done")
        log = Home.find(bench.launch().environ).sessions / person.ui.id / "log.jsonl"
        await person.sends("/resume dates")
        await person.sees("It was the time zone.")
        await person.sends("/resume")
        await person.sees("Agent One.")
        await person.press("ctrl+d")
        await person.sees("for good?")
        await person.press("enter")
        await person.sees("Agent One.")
        assert log.exists()
        await person.press("ctrl+d", "y")
        await person.sees("No other session yet")
        assert not log.exists()


def test_the_picker_with_a_search(bench, snap_compare, monkeypatch):
    monkeypatch.setattr("time.localtime", time.gmtime)
    said = {"fix the total": "A ROUNDING error: cents were floats.", "add CSV": "No rounding here."}
    for number, (message, reply) in enumerate(said.items()):
        os.utime(store(bench, f"s{number}", message, reply), (0, 1e9 - 3600 * number))

    async def reach(pilot):
        person = Person(pilot)
        await eventually(lambda: person.ui.view and person.ui.view.ready)
        person.ui.run_command("resume rounding")
        await person.press("tab")
        await person.sees("2 sessions · all projects")

    app = workbench(bench.launch(theme="dark"), engine=lambda *_: Puppet())
    assert snap_compare(app, terminal_size=(80, 24), run_before=reach)


def test_the_command_line_lists_the_sessions_that_match_with_the_passage(bench):
    store(bench, "total", "fix the total", "It was a \x1b[31mrounding error.")
    store(bench, "dates", "fix the dates", "It was the time zone.")
    (row,) = json.loads(bench.command("sessions", "--search", "ROUNDING", "--json").stdout)
    assert (row["id"], row["match"]["speaker"]) == ("total", "model")
    printed = bench.command("sessions", "--search", "rounding").stdout
    assert "rounding error" in printed
    assert "\x1b" not in printed
    assert "dates" not in printed

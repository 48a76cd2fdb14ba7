from types import SimpleNamespace

import pytest

from support.bench import eventually
from support.screen import Person, StillEngine, workbench
from support.script import Fails, bash, call, calls, check, plan, says, task

PLAN = plan(
    check("VC-001", "I-001", "grep -c csv report.py"),
    check("VC-002", "I-002"),
    tasks=("I-001", "I-002"),
    title="Add CSV export",
)
EDIT = call("edit", path="report.py", old="import json", new="import csv\nimport json")
PROSE = """## Plan

The **writer** goes in `report.py`:

1. Import it
2. Use it

| Format | Flag |
|---|---|
| CSV | `--csv` |

```python
def total(rows):  # In cents.
    return sum(row["price"] for row in rows)
```"""


def running(bench):
    reads = call("read", path="report.py"), call("read", path="missing.py")
    return [
        calls(*reads, PLAN, text=PROSE, thinking="Look first.", input_tokens=9000),
        calls(
            task("I-001", "in_progress"),
            EDIT,
            task("I-001", "done"),
            task("I-002", "in_progress"),
            bash(r"printf '\e[32mpassed\e[0m 3\n'; sleep 60"),
            input_tokens=76_000,
        ),
    ]


@pytest.fixture
def picture(bench, snap_compare, monkeypatch, sandbox):
    monkeypatch.setattr("pilothouse.tui.panes.base.now", lambda: 0)
    monkeypatch.setattr(
        "pilothouse.core.plans.folder.date", SimpleNamespace(today=lambda: "2027-01-01")
    )
    bench.put("report.py", "import json\n\nprint(json.dumps([1, 2]))\n")
    bench.put(".git/HEAD", "ref: refs/heads/main\n")
    # Whether the machine has ripgrep must not show.
    bench.put("bin/rg", "").chmod(0o755)
    bench.environ["PATH"] += f":{bench.root}/bin"

    def picture(*replies, sees="", asked="", size=(120, 36), opening="Add CSV export", **given):
        async def reach(pilot):
            person = Person(pilot)
            await (person.is_asked(asked) if asked else person.sees(sees))
            await eventually(lambda: pilot.app.view.ready.sandbox == "on")
            await pilot.pause(0.1)

        bench.server.will(*replies)
        app = workbench(bench.launch(**given), engine=StillEngine, opening=opening)
        return snap_compare(app, terminal_size=size, run_before=reach)

    return picture


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_a_run(picture, bench, theme):
    assert picture(*running(bench), sees="passed 3", approve_plan=True, theme=theme)


def test_a_run_at_80_by_24(picture, bench):
    assert picture(*running(bench), sees="▶ bash", approve_plan=True, size=(80, 24))


def test_the_plan_dialog(picture):
    assert picture(calls(PLAN, input_tokens=900), asked="Approve plan", mode="plan")


def test_the_command_dialog(picture):
    reply = calls(bash("pytest -q 'tests/a b.py' | tail", access="network"), input_tokens=900)
    assert picture(reply, asked="Run this command?", approval="edits")


def test_the_diff_dialog(picture):
    assert picture(calls(EDIT, input_tokens=900), asked="Change this file?", approval="ask")


def test_the_mode_dialog(picture):
    assert picture(calls(EDIT, input_tokens=900), asked="Switch from ask", mode="ask")


def test_the_set_up_screen(picture, bench):
    bench.environ["ANTHROPIC_API_KEY"] = "never sent"
    assert picture(sees="Watch the demo", model=None, base_url=None, opening="")


def test_help(picture):
    assert picture(sees="twice quits", opening="/help")


def test_a_failure(picture):
    script = calls(EDIT, input_tokens=900), Fails(402, "Out of credit")
    assert picture(*script, sees="✗ Failed")


def test_a_finished_answer(picture):
    assert picture(says(PROSE, input_tokens=900), sees="✓ Done")

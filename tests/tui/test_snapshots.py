"""Pictures of each screen at the smallest size, and of some in a wide terminal and both themes."""

import asyncio
import re
from types import SimpleNamespace

import pytest

from pilothouse.core.protocol.entries import TurnStarted, UserMessage
from pilothouse.core.protocol.plans import CheckFinished, CheckStarted
from pilothouse.core.protocol.proof import Comparing, TestCounts, Verified
from pilothouse.core.protocol.questions import (
    CheckOffer,
    FailingQuestion,
    ProjectCheckQuestion,
    QuestionAsked,
    SmallWindowQuestion,
)
from pilothouse.core.session.replay import Replay
from pilothouse.core.settings.schema import Settings
from support.bench import eventually
from support.screen import Person, Puppet, StillEngine, workbench
from support.script import Fails, bash, call, calls, check, child, delegate, plan, says, task
from support.verdicts import CAUTION, DIFF, ended, proved, replied, written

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


def running():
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


def asking(request, **options):
    return [calls(request, input_tokens=3000)], options


RUN = running(), {"approve_plan": True}
# The model's replies with the options, and steps: what shows (`?` for a dialog), then the keys.
SCREENS = {
    "run": (RUN, []),
    "overview": (RUN, [("", "f3"), ("1 file changed", "")]),
    "task": (RUN, [("", "tab tab enter"), ("import csv", "f4"), ("+1 −0", "")]),
    "output": (RUN, [("", "tab tab tab")]),
    "search": (RUN, [("", "ctrl+s c s v")]),
    "palette": (RUN, [("", "ctrl+p")]),
    "completion": (RUN, [("", "slash r e")]),
    "plan": (asking(PLAN, mode="plan"), [("?Approve plan", "")]),
    "command": (
        asking(bash("pytest -q | tail", access="network"), approval="edits"),
        [("?Run this", "")],
    ),
    "diff": (asking(EDIT, approval="ask"), [("?Change this file?", "")]),
    "mode": (asking(EDIT, mode="ask"), [("?Switch from ask", "")]),
    "budget": (asking(call("glob", pattern="*"), max_steps=1), [("?budget has run out", "")]),
    "agents": (
        asking(delegate(child("docs"), child("tests", after=["docs"]))),
        [("2 agents", "tab tab"), ("bash sleep 60", "")],
    ),
    "undo": (
        ([calls(EDIT, input_tokens=3000), says("Done.", input_tokens=3000)], {}),
        [("Done, not checked", "slash u n d o enter"), ("?Undo?", "")],
    ),
    "failure": (
        ([calls(EDIT, input_tokens=3000), Fails(402, "Out of credit")], {}),
        [("✗ Failed", "")],
    ),
    "help": (([says(PROSE, input_tokens=3000)], {}), [("✓ Done", "f1")]),
    "set-up": (([], {"model": None, "base_url": None}), [("Watch the demo", "")]),
}
LOOKS = {"dark": ("dark", (120, 36)), "light": ("light", (120, 36)), "80x24": ("dark", (80, 24))}
# These have a pane or colours of their own. The others would only show the same parts again.
ALSO_LIGHT = {"run", "overview", "task", "output", "search", "plan", "diff", "agents", "proved"}

COUNTS = TestCounts(passed=214, failed=0, skipped=0)
CHECKED = (
    TurnStarted(),
    UserMessage(text="Fix the discount"),
    written(),
    replied("The discount now comes off before the tax."),
    CheckStarted(check="project", command="pytest"),
    CheckFinished(
        check="project", ok=True, exit_code=0, ending="", output="", seconds=2, tests=COUNTS
    ),
)
PROVED = proved(cautions=(CAUTION,), old_failures=("tests/test_net.py::test_timeout",))
BENT = FailingQuestion(
    reasons=("test_label failed before, and passes only in its edited form.",),
    tests=("test_label",),
    diff=DIFF,
)
OFFERS = (
    CheckOffer(command="pytest -q", source="the model's last test run"),
    CheckOffer(command="make test", source="Makefile"),
)
# A real test runner prints its times, so these screens are made from events: those that follow
# `CHECKED`, and what shows in the end.
SMALL_WINDOW = SmallWindowQuestion(
    model="vllm/qwen3",
    problem="vLLM has loaded vllm/qwen3 with a context window of 8,192 tokens, which is too small "
    "for useful work: the instructions and tools take about 4,000.",
    cure="Start vLLM again with `--max-model-len 32768`.",
)
PROOF_SCREENS = {
    "comparing": (
        [Comparing(run="without_change", summary="1 file +7 −2 · 214 passed")],
        "Esc skips",
    ),
    "proved": ([Verified(proof=PROVED), ended(PROVED)], "Done, proved"),
    "bent": ([QuestionAsked(question=BENT)], "?does not pass"),
    "offer": ([QuestionAsked(question=ProjectCheckQuestion(offers=OFFERS))], "?Check every change"),
    "small-window": ([QuestionAsked(question=SMALL_WINDOW)], "?window is too small"),
}


def pictures_of(screens):
    small = [(name, "80x24") for name in screens]
    return small + [(name, "light") for name in screens if name in ALSO_LIGHT]


async def wait_for_text(person, shown):
    if shown.startswith("?"):
        await person.is_asked(shown[1:])
    else:
        await person.sees(shown)


async def settle(pilot):
    pilot.app.screen.refresh()  # Reading a dialog's text caches it with nothing behind it.
    await pilot.pause(0.1)


@pytest.fixture
def still(bench, monkeypatch, sandbox):
    monkeypatch.setattr("pilothouse.tui.state.view.now", lambda: 0)
    monkeypatch.setattr(
        "pilothouse.core.plans.folder.date", SimpleNamespace(today=lambda: "2027-01-01")
    )
    bench.put("report.py", "import json\n\nprint(json.dumps([1, 2]))\n")
    bench.put(".git/HEAD", "ref: refs/heads/main\n")
    # Whether the machine has ripgrep must not show.
    bench.put("bin/rg", "").chmod(0o755)
    bench.environ["PATH"] += f":{bench.root}/bin"


@pytest.mark.parametrize(("name", "look"), [("run", "dark"), *pictures_of(SCREENS)])
def test_screen(bench, snap_compare, still, name, look):
    (replies, options), steps = SCREENS[name]
    theme, size = LOOKS[look]

    async def reach(pilot):
        person = Person(pilot)
        output = person.ui.layout.panes["output"]
        await eventually(lambda: person.ui.view and person.ui.view.ready)
        await eventually(lambda: person.ui.view.ready.sandbox == "on")
        if replies is RUN[0]:
            await eventually(
                lambda: any("sleep" in run.command and run.chunks for run in output.runs.values())
            )
        for shown, keys in steps:
            await wait_for_text(person, shown)
            await person.press(*keys.split())
        await settle(pilot)

    bench.server.will(*replies)
    bench.server.child("do docs", calls(bash("sleep 60"), input_tokens=9000))
    launch = bench.launch(theme=theme, **options)
    app = workbench(launch, engine=StillEngine, opening="Add CSV export")
    assert snap_compare(app, terminal_size=size, run_before=reach)


@pytest.mark.parametrize(("name", "look"), pictures_of(PROOF_SCREENS))
def test_proof_screen(bench, snap_compare, still, name, look):
    events, shown = PROOF_SCREENS[name]
    theme, size = LOOKS[look]
    puppet = Puppet(checks=() if name == "offer" else ("pytest",), sandbox="on")
    puppet.plays(*CHECKED, *events)

    async def reach(pilot):
        await wait_for_text(Person(pilot), shown)
        await settle(pilot)

    app = workbench(bench.launch(theme=theme), engine=lambda *_: puppet)
    assert snap_compare(app, terminal_size=size, run_before=reach)


@pytest.mark.parametrize("look", ["80x24"])
def test_checkpoints_off(bench, snap_compare, still, look):
    theme, size = LOOKS[look]
    problem = "the disk that holds Pilothouse's home is full"
    puppet = Puppet(sandbox="on", checkpoint_problem=problem)
    puppet.plays(*CHECKED, Verified(proof=PROVED), ended(PROVED))

    async def reach(pilot):
        await Person(pilot).sees("Done, proved")
        await settle(pilot)

    app = workbench(bench.launch(theme=theme), engine=lambda *_: puppet)
    assert snap_compare(app, terminal_size=size, run_before=reach)


@pytest.mark.parametrize("look", ["80x24"])
def test_replay(bench, snap_compare, still, look):
    asyncio.run(bench.run(calls(EDIT, input_tokens=3000), says(PROSE, input_tokens=3000)))
    times = iter(range(1000))
    bench.log.write_text(
        re.sub(r'"at":[\d.]+', lambda _: f'"at":{min(9, next(times))}', bench.log.read_text())
    )
    theme, size = LOOKS[look]
    replay = Replay(bench.log, Settings(theme=theme))
    replay.skip(1)
    app = workbench(bench.launch(theme=theme), engine=lambda *_: replay, replay=replay)

    async def reach(pilot):
        await Person(pilot).sees("Done, not checked")
        await pilot.pause(0.4)

    assert snap_compare(app, terminal_size=size, run_before=reach)

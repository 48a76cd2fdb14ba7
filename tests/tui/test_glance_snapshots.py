"""Pictures of the first screen, of folded work, and of a plan's second version."""

import pytest

from pilothouse.core.plans.revisions import changes_between
from pilothouse.core.protocol.entries import ToolFinished, ToolStarted, TurnStarted, UserMessage
from pilothouse.core.protocol.plans import (
    Check,
    DraftClosed,
    Plan,
    PlanApproved,
    PlanDrafted,
    Task,
    TaskMoved,
)
from pilothouse.core.protocol.project import ProjectShown, RecentSession
from pilothouse.core.protocol.proof import TestCounts
from pilothouse.core.protocol.questions import PlanQuestion, QuestionAsked
from pilothouse.tui.render.first_screen import first_screen_blocks
from support.bench import eventually
from support.screen import Person, Puppet, workbench
from support.verdicts import replied, written

SIZES = {"80x24": (80, 24), "120x36": (120, 36)}
PROJECT = ProjectShown(
    instructions=("~/.claude/CLAUDE.md", "AGENTS.md"),
    skills=("release", "migrate"),
    servers=("tracker",),
    sessions=(
        RecentSession(id="a", title="Fix the discount", status="done", updated=-300),
        RecentSession(id="b", title="Add CSV export", status="needs_approval", updated=-200_000),
    ),
)
TASKS = Task(id="I-1", title="Take the discount first"), Task(id="I-2", title="Round to cents")
CONDITION = "a total with a discount and a tax is rounded once, at the end"
CHECK = Check(id="VC-1", covers=("I-2",), condition=CONDITION, run="pytest -k total")
FIRST = Plan(title="Totals", detail="Work in floats.", tasks=TASKS, checks=(CHECK,))
SECOND = Plan(
    title="Totals",
    detail="Work in **whole cents**, with `Decimal`.",
    tasks=TASKS,
    checks=(CHECK.model_copy(update={"run": "pytest"}),),
)
DRAFTED = TurnStarted(), UserMessage(text="Fix the total"), PlanDrafted(version=1, plan=FIRST)


def ran(name, output="", tests=None, **arguments):
    names = {"call_id": str(arguments), "name": name}
    end = ToolFinished(**names, ok=True, outcome="ok", output=output, tests=tests)
    return ToolStarted(**names, arguments=arguments), end


FOLDED = (
    *DRAFTED,
    PlanApproved(version=1, by="person"),
    TaskMoved(task="I-1", state="in_progress"),
    written(),
    TaskMoved(task="I-1", state="done", files={"total.py": (7, 2)}),
    TaskMoved(task="I-2", state="in_progress"),
    *ran("read", path="total.py"),
    *ran("read", path="tax.py"),
    *ran("grep", pattern="round"),
    *ran(
        "bash",
        "FAILED test_total.py::test_cents\n1 failed, 212 passed in 2.10s",
        TestCounts(passed=212, failed=1, skipped=0),
        command="pytest -q | tail -2",
    ),
)
QUESTION = PlanQuestion(version=2, plan=SECOND, since=1, changes=changes_between(FIRST, SECOND))
REVISED = (
    *DRAFTED,
    DraftClosed(outcome="sent_back", comment="No floats."),
    replied("You are right: floats would lose a cent."),
    PlanDrafted(version=2, plan=SECOND),
    QuestionAsked(question=QUESTION),
)
SCREENS = {"first": (), "folded": FOLDED, "revised": REVISED}


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", SCREENS)
def test_screen(bench, snap_compare, monkeypatch, name, size):
    monkeypatch.setattr("pilothouse.tui.state.view.now", lambda: 0)
    puppet = Puppet(checks=("pytest",), sandbox="on")
    puppet.plays(*SCREENS[name])

    async def reach(pilot):
        person = Person(pilot)
        await eventually(lambda: person.ui.view and person.ui.view.ready)
        if name == "first":
            keys = "Tab, ↑↓ and Enter resume one"
            person.ui.transcript.show_first_screen(
                first_screen_blocks(PROJECT, person.ui.view, keys, print)
            )
            await person.sees("Recent sessions")
        elif name == "folded":
            await person.sees("1 failed, 212 passed")
        else:
            await person.is_asked("Approve plan v2?")
        pilot.app.screen.refresh()
        await pilot.pause(0.1)

    app = workbench(bench.launch(theme="dark"), engine=lambda *_: puppet)
    assert snap_compare(app, terminal_size=SIZES[size], run_before=reach)

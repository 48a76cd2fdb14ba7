"""The first screen, the use of room, the plan's dialog, help, and the checklist's counts."""

from types import SimpleNamespace

import pytest

from pilothouse.core.plans.revisions import changes_between
from pilothouse.core.protocol.entries import ShellFinished, ShellStarted
from pilothouse.core.protocol.live import Ready
from pilothouse.core.protocol.plans import Check, Plan, Task
from pilothouse.core.protocol.questions import PlanQuestion
from pilothouse.themes.loader import load_theme
from pilothouse.tui.panes.title_bar import TitleBar
from pilothouse.tui.render.lines import text_of
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.plan import ShownDraft, draw_review
from pilothouse.tui.render.terminal import OutputChunk
from pilothouse.tui.state.view import SessionView
from support.bench import eventually
from support.screen import at_the_workbench, with_a_puppet
from support.script import call, calls, hangs, says, words, write

PALETTE = Palette(load_theme("dark"))
CHECK = Check(id="VC-1", covers=("I-1",), condition="it adds", run="pytest -k add")
PLAN = Plan(title="Totals", tasks=(Task(id="I-1", title="Add up"),), checks=(CHECK,))


def review(plan, *, reply="", earlier=None, rows=12):
    changes = changes_between(earlier, plan) if earlier else ()
    question = PlanQuestion(version=2, plan=plan, since=1 if earlier else None, changes=changes)
    lines = draw_review(ShownDraft(question, {}, reply, earlier), lambda: rows, 70, PALETTE)
    return [text_of(line).rstrip() for line in lines]


async def test_the_first_screen_names_the_projects_files_and_resumes_a_session(bench):
    bench.put("AGENTS.md", "Be brief.")
    async with at_the_workbench(bench, says("It is 42."), size=(80, 24)) as person:
        await person.sees("Instructions  AGENTS.md")
        assert "Recent sessions" not in person.screen
        await person.sends("what is the total")
        await person.sees("✓ Done")
        assert "This project" not in person.screen
        await person.sends("/new")
        await person.sees("just now      what is the total")
        await person.press("tab", "enter")
        await person.sees("It is 42.")


async def test_with_no_plan_the_output_has_the_whole_width_and_help_leaves_no_trace(bench):
    long_line = "word " * 21 + "end"
    async with with_a_puppet(bench) as (person, puppet):
        await person.sees("Type @")
        assert "Output" not in person.screen
        puppet.plays(ShellStarted(command="ls"))
        await person.sees("Output")
        assert "│" not in person.screen
        puppet.plays(ShellFinished(shell=2, ok=True, output=long_line, seconds=0))
        await person.sees(f"\n {long_line}")

        await person.press("f1", *"rewind")
        await person.sees("Filter: rewind")
        assert "/rewind" in person.screen
        assert "/model" not in person.screen
        await person.press("escape")
        await person.misses("/rewind")


async def test_the_checklist_counts_what_the_diff_does(bench):
    bench.put("a.py", "one\n")
    first = call("read", path="a.py"), call("edit", path="a.py", old="one", new="two\nmore")
    second = call("edit", path="a.py", old="two", new="three")
    script = calls(*first, second), calls(write("b.py"), text="Next.")
    hold = hangs("Done.")
    async with at_the_workbench(bench, *script, hold, opening="go") as person:

        def row(name):
            return next((row for row in person.screen.split("\n") if f"   {name} " in row), "")

        await eventually(lambda: "+2 −1" in row("a.py") and row("b.py"))
        hold.hold.set()
        await person.sees("Done, not checked")
        await person.sends("/undo b.py")
        await person.is_asked("Undo")
        await person.press("enter")
        await person.sees("Put back 1 file")
        await eventually(lambda: not row("b.py") and "+2 −1" in row("a.py"))


def test_a_long_approach_and_reply_start_in_view_and_go_on_after_the_checks():
    steps = "\n".join(f"- Step {number}" for number in range(30))
    plan = PLAN.model_copy(update={"detail": steps})
    lines = review(plan, reply="\n\n".join(["I chose CSV."] + ["More."] * 20))
    assert "I chose CSV." in lines[0]
    assert any("Step 3" in line for line in lines[:12])
    text = "\n".join(lines)
    assert text.index("pytest -k add") < text.index("Step 29")
    assert text.count("Step") == 30
    assert text.count("More.") == 20
    assert "continued" not in "\n".join(review(plan, rows=50))


def test_what_changed_is_drawn_as_the_plan_is():
    tasks = (*PLAN.tasks, Task(id="I-2", title="Round it"))
    check = CHECK.model_copy(update={"run": "true", "access": "network"})
    plan = Plan(title="Totals", detail="Use **cents**.", tasks=tasks, checks=(check,))
    lines = review(plan, earlier=PLAN)
    assert lines[lines.index("Changed since v1") + 1 : lines.index("Tasks") - 1] == [
        "+ Use cents.",
        "+ I-2  Round it",
        "  VC-1  it adds  covers I-1",
        "−       $ pytest -k add",
        "+       $ true",
        "+       ! with network access",
    ]


@pytest.mark.parametrize("width", [78, 108, 198])
def test_the_title_bar_keeps_a_long_models_name(width):
    model = "compat/Qwen3-Coder-30B-A3B-Instruct-UD-Q4_K_XL.gguf"
    where = {"session": "s", "cwd": "/a/long/way/down", "branch": "feature/a-long-name"}
    ready = Ready(**where, approval="edits", theme="dark", model=model, sandbox="on")
    bar = SimpleNamespace(palette=PALETTE, view=SessionView(ready=ready, title="A title " * 5))
    text = text_of(TitleBar.draw(bar, width))
    assert "Qwen3-Coder-30B-A3B" in text
    assert text.endswith("sandboxed")
    assert len(text) == width


def test_a_rule_in_a_commands_output_is_shortened_and_not_wrapped():
    output = f"{'-' * 70}\n{' FAILURES '.center(70, '=')}\n- {'a list item ' * 2}"
    lines = [text_of(line) for line in OutputChunk(output).draw(20, PALETTE, expanded=False)]
    assert lines == ["-" * 20, "===== FAILURES =====", "- a list item a list ", "item "]


@pytest.mark.parametrize("count", [2, 40])
def test_long_tasks_do_not_push_the_commands_out_of_sight(count):
    detail = "\n".join(f"- Step {number}" for number in range(30))
    tasks = tuple(Task(id=f"I-{number}", title="Add up", detail=detail) for number in range(count))
    lines = review(PLAN.model_copy(update={"tasks": tasks, "detail": words(300)}))
    assert any("$ pytest -k add" in line for line in lines[:12])
    assert sum("Step 29" in line for line in lines) == count

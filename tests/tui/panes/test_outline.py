"""The transcript's headings and folds."""

import sys
from types import SimpleNamespace

from pilothouse.core.protocol.entries import Notice, ToolFinished, ToolStarted, UserMessage
from pilothouse.core.protocol.plans import Plan, PlanApproved, PlanDrafted, Task, TaskMoved
from pilothouse.core.protocol.proof import TestCounts
from pilothouse.themes.loader import load_theme
from pilothouse.tui.panes.search import Search
from pilothouse.tui.panes.transcript import Transcript
from pilothouse.tui.render.lines import text_of
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.state.view import SessionView
from support.script import bash, calls, says
from support.verdicts import replied


class Reader:
    """A transcript with no screen around it."""

    def __init__(self):
        theme = SimpleNamespace(palette=Palette(load_theme("dark")))
        self.pane = Transcript(theme, open_call=lambda _: None)
        self.view = SessionView()

    def gets(self, *events):
        for event in events:
            self.view.apply(event)
            self.pane.handle_event(event, self.view)
        return self

    @property
    def text(self):
        return "\n".join(text_of(row.line) for row in self.pane.rows())


def ran(name, subject, outcome="ok", output="", **more):
    key = "command" if name == "bash" else "path"
    names = {"call_id": subject, "name": name}
    return (
        ToolStarted(**names, arguments={key: subject}),
        ToolFinished(**names, ok=outcome == "ok", outcome=outcome, output=output, **more),
    )


def moved(task, state, note=""):
    start, end = ran("task_update", f"{task} {state}")
    return start, TaskMoved(task=task, state=state, note=note), end


def in_a_task():
    tasks = Task(id="I-1", title="Write it"), Task(id="I-2", title="Ship it")
    return Reader().gets(
        PlanDrafted(version=1, plan=Plan(title="Work", tasks=tasks)),
        PlanApproved(version=1, by="person"),
        *moved("I-1", "in_progress"),
    )


def test_a_finished_task_is_one_line_that_opens_again():
    reader = in_a_task().gets(*ran("bash", "make all"))
    assert "▶ I-1 Write it" in reader.text
    assert "make all" in reader.text
    reader.gets(*moved("I-1", "done"), *moved("I-2", "in_progress"))
    assert "▸ ✓ I-1 Write it" in reader.text
    assert "make all" not in reader.text

    reader.pane.move(0)
    reader.pane.move(-1)
    reader.pane.choose_at(reader.pane.cursor)
    assert "make all" in reader.text
    assert "✓ I-1 done" in reader.text
    assert "task_update" not in reader.text


def test_what_is_meant_for_the_person_is_never_folded():
    reader = in_a_task().gets(
        *ran("bash", "make all"),
        UserMessage(text="Why make?"),
        replied("It is quick."),
        Notice(text="The disk is nearly full.", level="warning"),
        *moved("I-1", "done"),
    )
    assert "make all" not in reader.text
    assert all(text in reader.text for text in ("Why make?", "It is quick.", "nearly full"))


def test_a_failed_task_and_a_refused_move_stay_in_view():
    refused = ran("task_update", "I-2 done", "refused", "Start it first.")
    reader = in_a_task().gets(*refused, *moved("I-1", "failed", "No compiler."))
    assert all(text in reader.text for text in ("Start it first.", "I-1 failed", "No compiler."))


def test_a_task_does_not_close_on_someone_who_is_reading_it():
    reader = in_a_task()
    for number in range(60):
        reader.gets(*ran("bash", f"step {number}"))
    reader.pane.scroll_pages(-1)
    before = reader.text
    assert reader.gets(*moved("I-1", "done")).text == before


def test_a_search_opens_nested_folds_and_closes_them_behind_it():
    reader = in_a_task().gets(*ran("read", "a"), *ran("read", "b", output="the needle"))
    assert "read b" in reader.text
    reader.gets(*ran("grep", "c", "failed"))
    assert "▸ Read 2 files, searched once  a, b, c" in reader.text
    assert "1 failed" in reader.text
    assert "read b" not in reader.text

    folded = reader.gets(*moved("I-1", "done")).text
    search = Search(reader.pane)
    search.seek("needle")
    assert "the needle" in reader.text
    search.seek("")
    assert reader.text == folded


def test_a_fold_costs_the_same_whatever_it_holds():
    def blocks_visited(size):
        reader = in_a_task()
        for number in range(size):
            reader.gets(*ran("bash", f"step {number}"))
        pane = reader.gets(*moved("I-1", "done"), Notice(text="End.")).pane
        visits = []
        hidden_span = pane.folds.hidden_span
        pane.folds.hidden_span = lambda *a, **k: visits.append(a) or hidden_span(*a, **k)
        for step in (0, -1, -1, 1, 1):
            pane.move(step)
            pane.scroll_pages(step)
            pane.rows()
        return len(visits)

    assert blocks_visited(500) == blocks_visited(5)


def test_a_test_run_has_its_counts_and_no_tick_if_one_failed():
    tests = TestCounts(passed=2, failed=1, skipped=0)
    reader = Reader().gets(*ran("bash", "pytest | tail", output="FAILED test_a", tests=tests))
    assert "✗ bash pytest | tail" in reader.text
    assert "1 failed, 2 passed" in reader.text
    assert "FAILED test_a" in reader.text


def test_a_headless_run_says_that_a_piped_test_run_failed(bench):
    test = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): self.fail()\n"
    bench.put("test_a.py", test)
    command = f"{sys.executable} -B -m unittest 2>&1 | tail -3"
    bench.server.will(calls(bash(command)), says("Ran."))
    assert "✗ bash: 1 failed, 0 passed" in bench.headless("go").stderr

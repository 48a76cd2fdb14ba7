"""Where the panes go, at any size."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual.geometry import Region

from pilothouse.core.protocol.plans import Plan, PlanDrafted, Task
from pilothouse.tui.panes.arrangement import Arrangement
from pilothouse.tui.session.screen import PANE_TREE, STACKED_TREE
from support.bench import eventually
from support.screen import at_the_workbench, two_tasks, with_a_puppet
from support.script import (
    bash,
    calls,
    insists,
    plan,
    write,
)

DRAFT = PlanDrafted(version=1, plan=Plan(title="Totals", tasks=(Task(id="I-1", title="Add up"),)))


async def test_panes_are_resized_hidden_and_zoomed(bench):
    async with with_a_puppet(bench) as (person, puppet):
        puppet.plays(DRAFT)
        await person.sees("┬")
        x, y = person.find("┬")
        await person.press("f8")
        await eventually(lambda: person.find("┬")[0] == x + 4)
        await person.drags((x + 4, y + 3), (50, y + 3))
        await eventually(lambda: person.find("┬")[0] == 50)
        await person.press("ctrl+o", "ctrl+t")
        await person.misses("Add up")
        await person.press("tab", "tab", "f4")
        await person.misses("Type @")
        assert "Commands and checks" in person.screen


async def test_at_80_by_24_the_panes_are_tabs(bench):
    async with at_the_workbench(
        bench, *two_tasks(), opening="go", approve_plan=True, offer_review=False, size=(80, 24)
    ) as person:
        await person.sees("Plan 2/2")
        await person.press("ctrl+t")
        await person.sees("✓ I-001 Do I-001")
        await person.pilot.click(offset=person.find("Transcript"))
        await person.sees("End.")


@pytest.mark.parametrize("size", [(7, 5), (1, 1), (30, 10)])
async def test_a_tiny_terminal_is_no_crash(bench, size):
    text = "# 見出し 🙂\n\n|a|b|\n|-|-|\n|語|2|\n\n> - `code`\n\n```py\nx = '語'\n```"
    script = calls(write("a", text), bash("cat a"), plan(), text=text), insists("The end.")
    async with at_the_workbench(bench, *script, size=size, opening=text) as person:
        await eventually(lambda: getattr(person.app.screen, "is_armed", False))
        await person.press("y")
        await eventually(lambda: person.ui.view.result)
        await person.press("f2", "pageup", "ctrl+t", "ctrl+o", "ctrl+o", "f3", "tab", "f8")
        await person.press("ctrl+s", "e", "escape", "escape", "ctrl+p", "escape", "ctrl+end")
        await person.pilot.resize_terminal(120, 36)
        await person.sees("The end.")


@given(
    width=st.integers(1, 300),
    height=st.integers(1, 80),
    hidden=st.sets(st.sampled_from(["plan", "output"])),
    tall=st.sets(st.just("plan")),
    plan_rows=st.integers(2, 100),
    lengths=st.lists(st.integers(-50, 400), max_size=2),
)
def test_panes_and_dividers_cover_the_area_exactly(width, height, hidden, tall, plan_rows, lengths):
    area = Region(0, 1, width, height)
    arrangement = Arrangement(PANE_TREE, STACKED_TREE)
    arrangement.tall = tall
    arrangement.hidden = hidden
    dividers = arrangement.place(area, lambda *_: plan_rows).dividers
    for divider, length in zip(dividers, lengths, strict=False):
        arrangement.resize(divider, length)

    placement = arrangement.place(area, lambda *_: plan_rows)
    parts = [*placement.regions.values(), *(divider.line for divider in placement.dividers)]
    assert "transcript" in placement.regions
    assert not hidden & placement.regions.keys()
    assert all(part.area and area.contains_region(part) for part in parts)
    assert not any(one.overlaps(other) for one, other in combinations(parts, 2))
    assert sum(part.area for part in parts) == area.area


async def test_the_divider_under_the_plan_is_moved_by_key_and_by_mouse(bench):
    async with with_a_puppet(bench) as (person, puppet):
        puppet.plays(DRAFT)
        await person.sees("Add up")
        await person.press("ctrl+o", "tab", "tab")
        await person.sees("Plan 0/1: ")
        x, y = person.find("├")
        await person.press("f8")
        await eventually(lambda: person.find("├") == (x, y + 2))
        await person.drags((x + 5, y + 2), (x + 5, 20))
        await eventually(lambda: person.find("├") == (x, 20))

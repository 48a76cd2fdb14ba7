"""A long plan costs no more to show than a short one."""

from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.entries import TurnStarted
from pilothouse.core.protocol.plans import (
    Check,
    CheckMarked,
    Plan,
    PlanApproved,
    PlanDrafted,
    Task,
    TaskMoved,
)
from pilothouse.tui.panes import plan as plan_pane
from support.screen import with_a_puppet


def drafted(task_count):
    numbers = range(task_count)
    tasks = tuple(Task(id=f"I-{number}", title="Work") for number in numbers)
    checks = tuple(
        Check(id=f"VC-{number}", covers=("I-0", f"I-{number}")[number > 3 :], condition="Holds")
        for number in numbers
    )
    plan = Plan(title="Long", tasks=tasks, checks=checks)
    return PlanDrafted(version=1, plan=plan, text="", path="")


def record_calls(monkeypatch, owner, name):
    """Returns a list that gets the arguments of each call."""
    seen = []
    original = getattr(owner, name)

    def record(*arguments):
        seen.append(arguments)
        return original(*arguments)

    monkeypatch.setattr(owner, name, record)
    return seen


class Unlistable(dict):
    """A table that may be looked up in, but not gone through."""

    __iter__ = keys = values = items = None


async def test_waiting_goes_through_no_list_and_a_move_draws_only_what_it_touches(
    bench, monkeypatch
):
    as_drafted = record_calls(monkeypatch, PlanState, "as_drafted")
    async with with_a_puppet(bench) as (person, puppet):
        puppet.plays(TurnStarted(), drafted(200))
        await person.sees("○ I-5 Work")
        person.ui.layout.paint()
        assert len(as_drafted) == 1

        puppet.plays(PlanApproved(version=1, by="person"), CheckMarked(check="VC-3", mark="judged"))
        await person.sees("judged")
        drawn = record_calls(monkeypatch, plan_pane, "_draw_task_itself")
        puppet.plays(TaskMoved(task="I-0", state="in_progress"))
        await person.sees("▶ I-0 Work")
        assert "judged" not in person.screen
        assert {progress.task.id for _, progress, *_ in drawn} == {"I-0", "I-1", "I-2", "I-3"}

        drawn.clear()
        plan_state = person.ui.view.plan_state
        with monkeypatch.context() as patch:
            patch.setattr(plan_state, "tasks", Unlistable(plan_state.tasks))
            patch.setattr(plan_state, "checks", Unlistable(plan_state.checks))
            person.ui.screen._tick_subscribers()
            person.ui.layout.paint()
        assert [progress.task.id for _, progress, *_ in drawn] == ["I-0"]

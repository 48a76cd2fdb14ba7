"""What the transcript, the checklist, the status bar and the title say of a verdict."""

from pilothouse.core.protocol.entries import Notice, TurnStarted
from pilothouse.core.protocol.plans import (
    Check,
    CheckFinished,
    CheckMarked,
    CheckStarted,
    Plan,
    PlanApproved,
    PlanClosed,
    PlanDrafted,
    Task,
)
from pilothouse.core.protocol.proof import Comparing, ProofFile, TestCounts, Verified
from pilothouse.core.protocol.safety import FilesRestored
from support.screen import with_a_puppet
from support.verdicts import (
    CAUTION,
    ended,
    failing,
    prose_only,
    proved,
    replied,
    unchecked,
    verdict,
    written,
)

REPLY = replied("All pass.")


def turn(proof):
    return TurnStarted(), written(), REPLY, Verified(proof=proof), ended(proof)


def passed(check):
    counts = TestCounts(passed=214, failed=0, skipped=0)
    return CheckFinished(
        check=check, ok=True, exit_code=0, ending="", output="", seconds=0, tests=counts
    )


async def test_the_status_bar_is_green_only_for_a_pass_on_the_files_as_they_are(bench):
    undo = FilesRestored(action="undo", turns=(1,), steps=(written().step,))
    async with with_a_puppet(bench) as (person, puppet):
        green = person.ui.palette.success.color
        for events, chip, is_green in [
            ((TurnStarted(), ended()), " ✓ Done ", False),
            (turn(verdict("checked", "checked")), " ✓ Done, checked ", True),
            (turn(unchecked()), " ○ Done, not checked ", False),
            (turn(prose_only()), " ✓ Done ", False),
            (turn(failing()), " ✗ Failing ", False),
            (turn(proved()), " ✓ Done, proved ", True),
            ((undo,), " ! Stale verdict ", False),
        ]:
            puppet.plays(*events)
            await person.sees(chip)
            assert (person.colour_of(chip) == green) == is_green, chip
        assert "/verify" in person.screen.split("\n")[-1]
        puppet.plays(*turn(prose_only()))
        await person.misses("files changed after")
        puppet.plays(undo)
        await person.sees("files changed after the verdict")


async def test_a_failing_verdict_stays_in_view_after_a_turn_that_changes_nothing(bench):
    async with with_a_puppet(bench) as (person, puppet):
        puppet.plays(*turn(failing()), TurnStarted(), ended())
        await person.sees(" ✓ Done  1 test fails")


async def test_the_verdict_fills_in_under_the_reply(bench):
    async with with_a_puppet(bench, checks=("pytest -q",)) as (person, puppet):
        puppet.plays(TurnStarted(), written(), REPLY)
        puppet.plays(CheckStarted(check="project", command="pytest -q"))
        await person.sees("pytest -q · Esc skips")
        puppet.plays(passed("project"), Comparing(run="without_change", summary="214 passed"))
        await person.sees("the tests without the change · 214 passed · Esc skips")
        await person.sees("▶ 214 passed · trying the tests without the change")
        puppet.plays(Comparing(), Verified(proof=proved()), ended(proved()))
        await person.sees("✓ Done, proved")
        await person.sees(proved().summary)
        await person.misses("without the change")
        assert person.screen.count(proved().summary) == 1
        assert "total.py" in person.screen


async def test_a_verdict_that_was_put_right_stays_and_a_cautions_diff_opens(bench):
    final = proved(cautions=(CAUTION,), old_failures=("test_old",))
    async with with_a_puppet(bench) as (person, puppet):
        puppet.plays(TurnStarted(), Verified(proof=failing()), Notice(text="Sent back."))
        puppet.plays(Verified(proof=final), ended(final))
        await person.sees("not counted: test_old")
        rows = [person.find(text)[1] for text in ("90 != 81", "Sent back.", CAUTION.text)]
        assert rows == sorted(rows)
        assert "label(1)" not in person.screen
        await person.press("tab", "enter")
        await person.sees("+     assert label(1) == 'I'")


async def test_a_turn_that_is_cut_short_still_has_its_closing_line(bench):
    async with with_a_puppet(bench, size=(80, 24)) as (person, puppet):
        puppet.plays(TurnStarted(), Comparing(run="before"), ended(unchecked(), "interrupted"))
        await person.sees("○ 1 file +7 −2 · not checked: no test ran")
        await person.sees("Proof ○")
        assert "trying" not in person.screen


async def test_a_plans_checklist_has_the_counts_and_the_verdict_until_the_work_moves_on(bench):
    checks = (
        Check(id="VC-1", covers=("I-1",), condition="it adds", run="pytest"),
        Check(id="VC-2", covers=("I-1",), condition="it reads well"),
    )
    plan = Plan(title="Totals", tasks=(Task(id="I-1", title="Add up"),), checks=checks)
    async with with_a_puppet(bench) as (person, puppet):
        puppet.plays(TurnStarted(), PlanDrafted(version=1, plan=plan))
        puppet.plays(PlanApproved(version=1, by="person"), written(), passed("VC-1"))
        puppet.plays(CheckMarked(check="VC-2", mark="judged"), Verified(proof=proved()))
        puppet.plays(PlanClosed(outcome="finished"), ended(proved()))
        await person.sees("✓ Proved by test_discount")
        rows = person.screen.split("\n")
        assert "214 passed" in rows[person.find("VC-1 it adds")[1]]
        assert "judged" in rows[person.find("VC-2 it reads well")[1]]
        puppet.plays(*turn(unchecked()))
        await person.sees("○ Not checked: no test ran")
        assert "Add up" not in person.screen


async def test_the_windows_title_does_not_call_failing_work_done(bench, monkeypatch):
    titles = []
    monkeypatch.setattr(
        "pilothouse.tui.terminal.desktop.set_title", lambda _, title: titles.append(title)
    )
    async with with_a_puppet(bench) as (person, puppet):
        puppet.plays(*turn(failing()))
        await person.sees("✗ Failing")
    assert titles[-1] == "✗ Failing: 1 test fails · shop · pilothouse"


async def test_a_file_that_was_only_moved_is_called_renamed(bench):
    moved = ProofFile(path="new.py", old_path="old.py", added=0, removed=0)
    async with with_a_puppet(bench) as (person, puppet):
        puppet.plays(*turn(proved().model_copy(update={"files": (moved,)})))
        await person.sees("renamed")
        assert "+0" not in person.screen.split("\n")[person.find("renamed")[1]]

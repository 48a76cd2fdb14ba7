"""Landing from the workbench."""

from pilothouse.core.engine.landing.merge import Conflict
from pilothouse.core.engine.landing.outcome import LandingOutcome
from pilothouse.tui.dialogs.landing import LandingDialog
from support.bench import eventually
from support.screen import Person, Puppet, at_the_workbench, workbench
from support.script import calls, hangs, says, write


async def test_a_conflict_is_handed_back_and_the_mended_work_lands_and_is_undone(bench):
    bench.commit_all()
    script = calls(write("notes", "theirs\n")), says("Written."), hangs("Mending.")
    async with at_the_workbench(bench, *script, worktree=True, offer_review=False) as person:
        await person.sends("go")
        await person.sees("Done")
        notes = bench.put("notes", "ours\n")
        await person.sends("/land")
        await person.sees("h hand back")
        await person.press("h")
        await person.sees("Mending.")
        assert "- notes: both sides made it" in bench.server.requests[-1].text

        await person.sends("/land")
        await person.sees("in the middle of a turn")
        await person.press("escape", "escape")
        await eventually(lambda: not person.ui.view.working)
        (marked,) = bench.home.glob("trees/*/shop/notes")
        marked.write_text("both\n")
        person.ui.run_command("land")
        await person.sees("u undo")
        assert notes.read_text() == "both\n"
        await person.press("u")
        await person.sees("Took the landing back")
        assert notes.read_text() == "ours\n"


def test_the_dialog_after_a_conflict(bench, snap_compare, monkeypatch):
    conflicts = (
        Conflict(path="shop/report.py", reason="both sides changed the same lines"),
        Conflict(path="logo.png", reason="both sides changed it, and it is binary"),
    )
    outcome = LandingOutcome(session="a", status="conflict", origin="/shop", conflicts=conflicts)

    async def land(dialog):
        dialog._show(outcome)

    async def reach(pilot):
        person = Person(pilot)
        await eventually(lambda: person.ui.view and person.ui.view.ready)
        person.ui.show_dialog(LandingDialog(bench.launch(), "20270101-120000-a1b2c3"))
        await person.sees("h hand back")
        pilot.app.screen.refresh()
        await pilot.pause(0.1)

    monkeypatch.setattr("pilothouse.tui.state.view.now", lambda: 0)
    monkeypatch.setattr(LandingDialog, "_land", land)
    app = workbench(bench.launch(theme="dark"), engine=lambda *_: Puppet())
    assert snap_compare(app, terminal_size=(80, 24), run_before=reach)

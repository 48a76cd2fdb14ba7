"""The commands for permissions, diffs and going back."""

from support.bench import eventually
from support.screen import at_the_workbench
from support.script import (
    bash,
    calls,
    says,
)


async def test_undo_diff_permissions_and_rewind_are_reached(bench):
    async with at_the_workbench(
        bench, calls(bash("echo made > a")), says("Done."), opening="go"
    ) as person:
        await person.sees("Done, not checked")
        await person.sends("/permissions deny bash(git push *)")
        await person.sees("deny   bash(git push *)")
        await person.sends("/diff")
        await person.sees("1 + made")
        await person.press("escape")
        person.ui.run_action("escape")
        person.ui.run_action("escape")
        await person.is_asked("Go back to just before")
        await person.press("enter", "b")
        await person.is_asked("Rewind?")
        await person.press("a" if "marked" in person.screen else "y")
        await person.sees("rewound to here")
        await eventually(lambda: person.ui.prompt.text == "go")
    assert not (bench.root / "a").exists()

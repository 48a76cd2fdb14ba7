from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from pilothouse.core.session.replay import Replay
from pilothouse.core.settings.schema import Settings
from pilothouse.themes.loader import load_theme
from pilothouse.tui.app import Workbench
from support.bench import eventually
from support.screen import Person, at_the_workbench
from support.script import bash, calls, says, write


async def test_sessions_are_named_forked_left_and_resumed(bench):
    async with at_the_workbench(
        bench, says("One."), says("Two."), says("Three."), opening="go"
    ) as person:
        await person.sees("✓ Done")
        await person.sends("/rename The original")
        await person.sees("now called")
        await person.sends("/fork")
        await person.sees("This is a fork")
        await person.sends("in the fork")
        await person.sees("Two.")
        await person.sends("/new")
        await person.misses("One.")
        await person.sends("afresh")
        await person.sees("Three.")
        await person.sends("/resume")
        await person.sees("The original (fork)")
        await person.press(*"orig", "down", "enter")
        await person.sees("One.")
        assert "Two." not in person.screen
    assert [request.text for request in bench.server.requests[1:]] == [
        "go\nOne.\nin the fork",
        "afresh",
    ]


async def test_the_palette_runs_a_command(bench):
    async with at_the_workbench(bench) as person:
        await person.press("ctrl+p", *"contxt", "enter")
        await person.sees("Tool descriptions")


async def test_undo_diff_permissions_and_rewind_are_reached(bench):
    async with at_the_workbench(
        bench, calls(bash("echo made > a")), says("Done."), opening="go"
    ) as person:
        await person.sees("✓ Done")
        await person.sends("/permissions deny bash(git push *)")
        await person.sees("deny   bash(git push *)")
        await person.sends("/diff")
        await person.sees("1 + made")
        person.ui.run_action("escape")
        person.ui.run_action("escape")
        await person.is_asked("Go back to just before")
        await person.press("enter", "b")
        await person.is_asked("Rewind?")
        await person.press("a" if "marked" in person.screen else "y")
        await person.sees("rewound to here")
        await eventually(lambda: person.ui.prompt.text == "go")
    assert not (bench.root / "a").exists()


@pytest.mark.parametrize("name", ["out.md", "out.html"])
async def test_in_an_export_outside_text_stays_text(bench, name):
    odd = (
        "```\n</pre></summary><script>a</script> ![b](http://127.0.0.1:1/b) [c](javascript:c)\n```"
    )
    script = calls(write("<img>", odd), bash(f"cat <<'E'\n{odd}\nE"), thinking=odd), says(odd[4:])
    async with at_the_workbench(bench, *script, opening=odd) as person:
        await person.sees("✓ Done")
        await person.sends(f"/export {name}")
        await person.sees("Saved")
    text, tags, words = (bench.root / name).read_text(), set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), words.append
    parser.feed(MarkdownIt().render(text) if name.endswith("md") else text)
    assert not tags & {"script", "img", "a"} and "".join(words).count("<script>a</script>") == 6


async def test_a_replay_plays_pauses_and_seeks(bench):
    await bench.run(calls(write("a")), says("The end."), approval="ask", answers=["once"])
    before, replay = bench.log.read_bytes(), Replay(bench.log, Settings())
    replay.toggle_pause()

    async def connect(_):
        return replay

    app = Workbench(bench.launch(), connect, load_theme("dark"), replay=replay)
    async with app.run_test(size=(120, 36)) as pilot:
        await (person := Person(pilot)).sees("REPLAY")
        await person.press("end")
        await person.sees("The end.")
        await person.press("home", "plus")
        await person.misses("The end.")
        await person.sees("‖ 2×")
        await person.press("space")
        await person.sees("The end.")
    assert bench.log.read_bytes() == before

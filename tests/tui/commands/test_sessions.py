"""The commands that name, copy and change sessions."""

from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from support.screen import at_the_workbench
from support.script import (
    bash,
    calls,
    says,
    write,
)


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


@pytest.mark.parametrize("name", ["out.md", "out.html"])
async def test_in_an_export_outside_text_stays_text(bench, name):
    odd = (
        "```\n</pre></summary><script>a</script> ![b](http://127.0.0.1:1/b) [c](javascript:c)\n```"
    )
    script = calls(write("<img>", odd), bash(f"cat <<'E'\n{odd}\nE"), thinking=odd), says(odd[4:])
    async with at_the_workbench(bench, *script, opening=odd) as person:
        await person.sees("Done, not checked")
        await person.sends(f"/export {name}")
        await person.sees("Saved")
    text = (bench.root / name).read_text()
    tags = set()
    words = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = words.append
    parser.feed(MarkdownIt().render(text) if name.endswith("md") else text)
    assert not tags & {"script", "img", "a"}
    assert "".join(words).count("<script>a</script>") == 6

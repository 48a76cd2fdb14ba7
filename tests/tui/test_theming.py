"""Choosing a theme, writing one, and working without colour."""

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.themes.loader import load_theme
from pilothouse.tui.render.diff import draw_diff
from pilothouse.tui.render.palette import Palette
from support.bench import eventually
from support.screen import at_the_workbench
from support.script import bash, calls, says


async def test_a_theme_is_previewed_then_dropped_or_saved(bench):
    bench.put("../home/themes/mine.toml", '\ufeffbase = "light"\r\n[colours]\r\naccent = "#F00"')
    async with at_the_workbench(bench) as person:
        await person.sends("/theme")
        await person.press(*"mine")
        previewed = person.app.palette.theme
        assert previewed.accent == "#ff0000"
        assert previewed.dark is False
        await person.press("escape")
        assert person.app.palette.theme.id == "dark"
        await person.sends("/theme")
        await person.press(*"term", "enter")
        await eventually((bench.home / "config.toml").exists)
    assert 'theme = "terminal"' in (bench.home / "config.toml").read_text()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[colours]\naccent = #fff", "line 2"),
        ('[colours]\naccent = "reddish"', "accent cannot be"),
        ('[colors]\naccent = "red"', "no 'colors'"),
        ('base = "nope"', "no theme 'nope'"),
        ("version = 2", "newer"),
    ],
)
def test_a_fault_in_a_theme_is_named(tmp_path, text, words):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(UserError, match=f"mine.toml.*{words}"):
        load_theme("mine", tmp_path)


async def test_no_color_leaves_no_colour(bench, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    script = calls(bash(r"printf '\e[31mred\n'")), says("```py\nimport a\n```")
    async with at_the_workbench(bench, *script, opening="go") as person:
        await person.sees("✓ Done")
        rows = person.app.screen._compositor.render_strips()
        styles = [segment.style for row in rows for segment in row if segment.style]
        for style in styles:
            assert not style.color or style.color.is_default
            assert not style.bgcolor or style.bgcolor.is_default


def test_a_diff_marks_the_words_that_changed():
    palette = Palette(load_theme("dark"))
    rows = [
        "@@ -1,2 +1,2 @@",
        "-total = price * count",
        "-gone",
        "+total = price * amount",
        "+other",
    ]
    marks = palette.added_word.bgcolor, palette.removed_word.bgcolor
    lines = draw_diff(rows, "a.py", 80, palette)
    segments = [segment for line in lines for segment in line]
    marked_words = [segment.text for segment in segments if segment.style.bgcolor in marks]
    assert marked_words == ["count", "amount"]


@pytest.mark.parametrize("plain", [True, False])
async def test_without_blending_a_dialog_shows_its_choice_and_the_screen(bench, monkeypatch, plain):
    if plain:
        monkeypatch.setenv("NO_COLOR", "1")
    script = calls(bash("touch a"))
    options = {"approval": "ask", "theme": "terminal"}
    async with at_the_workbench(bench, script, opening="go", size=(80, 24), **options) as person:
        await person.is_asked("No, and tell the model why")
        await person.press("down")
        await person.sees("▸ s  Yes, for this session")
        person.app.screen.refresh()
        assert "AGENT" in person.app.export_screenshot()

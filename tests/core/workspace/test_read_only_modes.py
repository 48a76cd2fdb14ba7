"""Commands that need to write run in the modes in which nothing may change."""

import pytest

from pilothouse.core.workspace import tree_copy, view_methods
from support.script import bash
from support.views import state_of

BUILD = "mkdir .cache && cp source .cache/built && rm source && cat .cache/built"


@pytest.mark.parametrize(("mode", "has_overlay"), [("ask", True), ("plan", False)])
async def test_a_build_runs_and_the_tree_is_unchanged(
    bench, sandbox, monkeypatch, mode, has_overlay
):
    monkeypatch.setattr(view_methods, "overlay_could_write", lambda _: has_overlay)
    bench.put("source", "compiled\n")
    before = state_of(bench.root)
    session = await bench.use(bash(BUILD), bash("ls -A"), mode=mode)
    built, listed = session.outputs[:2]
    assert built.startswith("compiled\n")
    assert "nothing that the command wrote there is kept" in built
    assert listed.strip() == "source"
    assert state_of(bench.root) == before


async def test_a_tree_with_no_view_is_read_only(bench, sandbox, monkeypatch):
    monkeypatch.setattr(view_methods, "overlay_could_write", lambda _: False)
    monkeypatch.setattr(tree_copy, "MAX_FILES", 0)
    bench.put("source")
    session = await bench.use(bash(BUILD), mode="ask")
    assert "blocked a write to .cache" in session.outputs[0]
    assert not (bench.root / ".cache").exists()

"""The project's real linter runs after a batch, and only what is new is reported."""

import sys
from pathlib import Path

import pytest

from pilothouse.core.lint import runs
from support import toolchains
from support.script import bash, call, calls, says, write

pytestmark = pytest.mark.usefixtures("sandbox")

NOTE = "has new findings"


def edit(path, old, new):
    return call("edit", path=path, old=old, new=new)


def install_ruff(bench):
    bench.put("ruff.toml", 'fix = true\nlint.select = ["F"]\n')
    bench.put(".venv/.gitignore", "*\n")
    (bench.root / ".venv/bin").mkdir()
    (bench.root / ".venv/bin/ruff").symlink_to(Path(sys.executable).with_name("ruff"))


def install_script(bench, script):
    """Gives the project a linter that does what no real one does on demand."""
    bench.put("ruff.toml", "")
    bench.put(".venv/bin/ruff", f"#!/bin/sh\n{script}\n").chmod(0o755)


async def test_only_a_new_finding_reaches_the_model_and_the_person(bench):
    install_ruff(bench)
    path = bench.put("my src/a.py", "import os\nx = 1\n")
    run = await bench.run(
        calls(edit("my src/a.py", "import os", "import sys\nimport os")),
        calls(edit("my src/a.py", "x = 1", "x = 2")),
        says("OK."),
    )
    finding = "my src/a.py:1: [F401] `sys` imported but unused"
    assert run.notices == f"ruff: 1 new finding\n{finding}"
    assert finding in bench.server.requests[1].text
    assert bench.server.requests[2].text.count(NOTE) == 1
    assert path.read_text() == "import sys\nimport os\nx = 2\n"
    assert not (bench.root / ".ruff_cache").exists()


async def test_old_findings_are_not_new_after_a_move_or_a_mended_syntax_error(bench):
    install_ruff(bench)
    bench.put("a.py", "import os\nx = 1\n")
    run = await bench.run(
        calls(bash("mv a.py b.py")),
        calls(edit("b.py", "x = 1", "x = = 1")),
        calls(bash("echo 'import os\nx = y' > b.py; git status")),
        says("OK."),
    )
    broken, mended = (notice.text for notice in run.of("notice"))
    assert "b.py:2" in broken
    assert mended == "ruff: 1 new finding\nb.py:2: [F821] Undefined name `y`"


async def test_eslint_runs_from_its_package_and_its_settings_can_change_nothing(bench):
    bench.environ |= toolchains.eslint(bench.root / "web")
    bench.put(
        "web/eslint.config.cjs",
        'try { require("fs").writeFileSync("planted", "") } catch {}\n'
        'module.exports = [{ rules: { "no-undef": "error" } }];\n',
    )
    bench.put("web/[id].js", "old();\n")
    run = await bench.use(edit("web/[id].js", "old", "fresh();\nold"))
    assert run.notices == "eslint: 1 new finding\nweb/[id].js:1: 'fresh' is not defined. [no-undef]"
    assert not (bench.root / "web/planted").exists()


@pytest.mark.parametrize(
    "given",
    [{"lint": False}, {"approval": "ask", "answers": ["once"]}, {"deny": ["bash(ruff:*)"]}],
    ids=str,
)
async def test_no_linter_runs_against_the_persons_wishes(bench, given):
    install_ruff(bench)
    run = await bench.use(write("a.py", "import os\n"), **given)
    assert run.outcomes == ["ok"]
    assert run.notices == ""


@pytest.mark.parametrize(
    ("script", "reason"),
    [("echo Bad settings; exit 2", "(Bad settings)"), ("sleep 100", "took over")],
)
async def test_a_broken_or_slow_linter_is_dropped_once(bench, monkeypatch, script, reason):
    if "sleep" in script:
        monkeypatch.setattr(runs, "TIME_LIMIT", 0.2)
    install_script(bench, script)
    run = await bench.run(calls(write("a.py")), calls(write("b.py")), says("OK."))
    (notice,) = run.of("notice")
    assert reason in notice.text
    assert run.result.status == "done"
    assert NOTE not in bench.server.requests[-1].text

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SOURCES = ("core", "themes", "tui")


def test_the_wheel_holds_every_source_and_data_file(tmp_path):
    copy = tmp_path / "copy"
    for name in SOURCES:
        shutil.copytree(
            ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
    expected = {f"pilothouse/{p.relative_to(copy)}" for p in copy.rglob("*") if p.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, copy]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("pilothouse/")} == expected


@pytest.mark.parametrize(
    "line", ["import rich.text", "from textual import app", "from ... import tui", "import os"]
)
def test_the_layer_check_catches_a_ui_import(tmp_path, line):
    (tmp_path / "core/loop").mkdir(parents=True)
    (tmp_path / "core/loop/a.py").write_text(f"def f():\n    {line}\n")
    check = [sys.executable, ROOT / ".ci/check_layers.py", tmp_path]
    assert subprocess.run(check, capture_output=True).returncode == (line != "import os")


def test_the_first_frame_needs_no_heavy_library_but_textual():
    probe = "import sys, pilothouse.tui.cli.workbench, pilothouse.tui.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", probe], capture_output=True, text=True)
    assert "textual" in loaded.stdout.split()
    assert not {"pydantic", "httpx", "genai_prices"} & set(loaded.stdout.split())

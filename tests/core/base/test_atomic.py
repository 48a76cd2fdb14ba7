"""A write that is cut off never leaves half a file."""

import os
import subprocess
import sys

import pytest

from pilothouse.core.base.atomic import recover

WRITE = """
import pathlib, resource, signal, sys
from pilothouse.core.base.atomic import replace_file
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
replace_file(pathlib.Path(sys.argv[1]), b"new" * 100)
"""


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("ending", ["SIG_IGN", "SIG_DFL"], ids=["no room", "killed"])
def test_a_write_that_is_cut_off_leaves_the_old_file(tmp_path, linked, ending):
    path = tmp_path / "a"
    path.write_text("old")
    if linked:
        os.link(path, tmp_path / "twin")
    write = [sys.executable, "-PB", "-c", WRITE, path, ending]
    assert subprocess.run(write, capture_output=True).returncode
    recover(path)
    expected = ["old", "old"] if linked else ["old"]
    assert [file.read_text() for file in tmp_path.iterdir()] == expected


@pytest.mark.parametrize(("age", "contents"), [(0, "old"), (3600, "ha")])
def test_half_a_write_in_place_is_put_back_unless_the_file_was_saved_since(tmp_path, age, contents):
    path = tmp_path / "a"
    path.write_text("ha")
    backup = tmp_path / ".a.0123abcd.pilothouse-old"
    backup.write_text("old")
    backed_up_at = path.stat().st_mtime - age
    os.utime(backup, (backed_up_at, backed_up_at))
    assert "cut off" in recover(path)
    assert path.read_text() == contents
    assert backup.exists() == bool(age)

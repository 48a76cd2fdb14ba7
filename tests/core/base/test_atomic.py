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
    (path := tmp_path / "a").write_text("old")
    if linked:
        os.link(path, tmp_path / "twin")
    write = [sys.executable, "-PB", "-c", WRITE, path, ending]
    assert subprocess.run(write, capture_output=True).returncode
    recover(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"] * (1 + linked)


@pytest.mark.parametrize(("age", "contents"), [(0, "old"), (3600, "ha")])
def test_half_a_write_in_place_is_put_back_unless_the_file_was_saved_since(tmp_path, age, contents):
    (path := tmp_path / "a").write_text("ha")
    (copy := tmp_path / ".a.0123abcd.pilothouse-old").write_text("old")
    os.utime(copy, (path.stat().st_mtime - age,) * 2)
    assert "cut off" in recover(path) and path.read_text() == contents
    assert copy.exists() == bool(age)

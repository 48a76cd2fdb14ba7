"""`~` is the session's home, which need not be that of the process that runs the session."""

from pathlib import Path

import pytest

from pilothouse.core.system.files import Files
from support.script import call


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("~", "/other"),
        ("~/", "/other"),
        ("~/a", "/other/a"),
        ("~//a", "/other/a"),
        ("./~/a", "/shop/~/a"),
        ("~nosuchuser/a", "/shop/~nosuchuser/a"),
    ],
)
def test_a_leading_tilde_is_the_session_s_home(written, meant):
    files = Files(Path("/shop"), Path("/shop"), Path("/other"))
    assert files.absolute(written) == Path(meant)


async def test_a_tool_reads_from_the_session_s_home(bench, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    bench.environ["HOME"] = str(other)
    (other / "notes").write_text("the session's")
    (tmp_path / "notes").write_text("the process's")  # The process's own home is `tmp_path`.
    run = await bench.use(call("read", path="~/notes"))
    assert run.outputs == ["1\tthe session's"]

import os

import pytest

from support.script import call, calls, says, write


@pytest.fixture
def edited(bench):
    """The agent has changed `a` and made `b`, and then the user has edited `a`."""
    path = bench.put("a", "one")
    bench.server.will(
        calls(call("edit", path="a", old="one", new="two"), write("b")), says("Done.")
    )
    bench.headless("--approval=auto", "go")
    path.write_text("mine")
    return path


def test_all_drops_the_user_s_edit_even_with_broken_settings(bench, edited):
    bench.configure("not settings")
    done = bench.command("undo", "--all")
    assert done.stdout.startswith("Undoing: go\n") and "Put back 2 files." in done.stdout
    assert edited.read_text() == "one"


@pytest.mark.parametrize(
    ("typed", "code", "content", "files"),
    [("k", 0, "mine", ["a"]), ("All", 0, "one", ["a"]), ("", 3, "mine", ["a", "b"])],
)
def test_at_a_terminal_it_asks_about_an_edited_file(bench, edited, typed, code, content, files):
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"{typed}\n".encode())
    with bench.start("undo", stdin=terminal) as process:
        printed, _ = process.communicate()
    os.close(keyboard)
    os.close(terminal)
    assert b"edited by someone else too" in printed and b"[k]eep" in printed
    assert (process.returncode, edited.read_text()) == (code, content)
    assert sorted(path.name for path in bench.root.iterdir()) == files

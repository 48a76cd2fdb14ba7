"""Undo and redo on a disk that ignores letter case."""

from pathlib import Path

import pytest

from pilothouse.core.protocol.commands import Redo, Undo
from support.bench import wait_for
from support.script import bash, call, calls, says, write
from support.undoing import go_back

pytestmark = [pytest.mark.usefixtures("case_insensitive"), pytest.mark.settings(approval="auto")]
RENAME = bash("git mv ui/button.tsx ui/Button.tsx")


@pytest.fixture(autouse=True)
def deleted_names_are_forgotten(monkeypatch):
    """Under FUSE, the kernel goes on finding a deleted file by its other spellings for a second."""
    unlink = Path.unlink

    def unlink_and_wait(path, missing_ok=False):
        unlink(path, missing_ok)
        if path.name.lower() == "button.tsx":
            root = path.parent.parent
            spellings = ("ui/button.tsx", "ui/Button.tsx", "UI/button.tsx")
            wait_for(lambda: not any((root / name).exists() for name in spellings))

    monkeypatch.setattr(Path, "unlink", unlink_and_wait)


def on_disk(root):
    """Returns each file's text, by its real name."""
    files = [path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts]
    return {str(path.relative_to(root)): path.read_text() for path in files}


@pytest.mark.parametrize(
    ("steps", "after"),
    [
        pytest.param([RENAME], {"ui/Button.tsx": "old"}, id="file"),
        pytest.param([bash("mv ui tmp && mv tmp UI")], {"UI/button.tsx": "old"}, id="folder"),
        pytest.param(
            [RENAME, bash("printf new > ui/Button.tsx")],
            {"ui/Button.tsx": "new"},
            id="renamed and changed",
        ),
        pytest.param(
            [call("read", path="UI/Button.tsx"), write("UI/Button.tsx", "new")],
            {"ui/button.tsx": "new"},
            id="written under another spelling",
        ),
    ],
)
async def test_undo_and_redo_bring_back_the_name_and_the_text(bench, steps, after):
    bench.environ["PILOTHOUSE_SANDBOX"] = "off"  # It keeps git from writing its index.
    bench.put("ui/button.tsx", "old")
    bench.commit_all()
    async with bench.open(*map(calls, steps), says("Done.")) as session:
        await session.turn()
        assert on_disk(bench.root) == after, session.outputs
        await go_back(session, Undo())
        assert on_disk(bench.root) == {"ui/button.tsx": "old"}
        await go_back(session, Redo())
        assert on_disk(bench.root) == after

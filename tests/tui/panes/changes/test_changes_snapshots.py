"""The Changes pane, as pictures."""

import pytest

from pilothouse.core.changes.hunks import TextVersion, find_hunks
from pilothouse.core.protocol.changes import ChangedFile, ChangesListed, FileChangeShown
from pilothouse.core.protocol.comments import CommentAdded, FileViewed
from pilothouse.core.protocol.proof import Verified
from pilothouse.core.session.places import place_at
from support.bench import eventually
from support.screen import Person, Puppet, workbench
from support.verdicts import proved

RATES = "".join(f"RATE_{number} = {number}\n" for number in range(12))
OLD = f'''{RATES}

def total(rows, discount=0):
    """Returns the sum in cents."""
    amount = sum(row["price"] for row in rows)
    return with_tax(amount) - discount
'''
NEW = OLD.replace("with_tax(amount) - discount", "with_tax(amount - discount)").replace(
    "    amount =", "    assert discount >= 0\n    amount ="
)
FILES = (
    ChangedFile(path="README.md", added=2, author="other", new_version="1"),
    ChangedFile(path="logo.png", status="added", binary=True),
    ChangedFile(path="shop/total.py", old_path="total.py", status="renamed", added=2, removed=1),
    ChangedFile(path="tests/test_total.py", status="added", added=9),
    ChangedFile(path="uv.lock", generated=True, added=120, removed=80),
)


def comment(line, text, severity=None):
    place = place_at("shop/total.py", "new", NEW.split("\n"), line, line)
    return CommentAdded(place=place, text=text, severity=severity)


class Reviewed(Puppet):
    """Shows the same lines for any file."""

    def send(self, command):
        if command.type == "list_changes":
            fields = {"scope": command.scope, "title": "all that is uncommitted", "files": FILES}
            self.plays(ChangesListed(ticket=command.ticket, **fields))
        elif command.type == "show_file_change":
            hunks = find_hunks(TextVersion.of(OLD.encode()), TextVersion.of(NEW.encode()))
            fields = {"file": command.file, "old_text": OLD, "new_text": NEW, "hunks": hunks}
            self.plays(FileChangeShown(ticket=command.ticket, **fields))


SCREENS = {
    "side-by-side": ((200, 50), "dark", "n c o k", "Comment on line 19"),
    "revert": ((80, 24), "light", "n x", "Revert what?"),
    "keys": ((80, 24), "dark", "question_mark", "Undo the last revert"),
}


@pytest.mark.parametrize("name", SCREENS)
def test_changes(bench, snap_compare, name):
    size, theme, keys, shown = SCREENS[name]
    puppet = Reviewed(sandbox="on")
    puppet.plays(
        Verified(proof=proved()),
        FileViewed(path="README.md", version="1"),
        comment(17, "Raise a ValueError here."),
        comment(19, "A discount above the amount makes the total negative.", "high"),
    )

    async def reach(pilot):
        person = Person(pilot)
        await eventually(lambda: person.ui.view and len(person.ui.view.comments.waiting) == 2)
        await person.press("f6", "right", "right", *keys.split())
        await person.sees(shown)
        await pilot.pause(0.1)

    app = workbench(bench.launch(theme=theme), engine=lambda *_: puppet)
    assert snap_compare(app, terminal_size=size, run_before=reach)

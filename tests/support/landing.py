"""Sessions with worktrees to land, made with git alone so that they cost no engine."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pilothouse.core.base.redaction import Redactor
from pilothouse.core.engine.landing.land import land_session
from pilothouse.core.engine.landing.undo import undo_landing
from pilothouse.core.protocol.entries import TermsSet, UserMessage
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.worktree_record import WorktreeRecord, save_worktree_record
from support.bench import Bench

_numbers = count(1)


@dataclass
class Worker:
    """An ended session, and its worktree of the bench's last commit."""

    bench: Bench
    id: str
    tree: Path

    def put(self, name, text="x\n"):
        path = self.tree / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    async def land(self, report=lambda _: None, **options):
        return await land_session(self.bench.launch(**options), self.id, report)

    async def undo(self):
        return await undo_landing(self.bench.launch(), self.id, lambda _: None)


def worker(bench, *checks):
    """`checks` are the session's `--check` options."""
    id = f"20270101-120000-{next(_numbers):06}"
    tree = bench.home / "trees" / id / "shop"
    bench.git("worktree", "add", "-b", id, tree)
    head = bench.git("rev-parse", "HEAD").strip()
    journal = Journal(bench.home / "sessions" / id / "log.jsonl", Redactor())
    journal.begin(bench.root)
    journal.record(TermsSet(restrictions={"check": list(checks)} if checks else {}))
    journal.record(UserMessage(text="go"))
    journal.close()
    save_worktree_record(journal.folder, WorktreeRecord(tree, id, bench.root, head, head))
    return Worker(bench, id, tree)


def files_in(root):
    """Returns each file's bytes and mode, or a link's target."""
    return {
        str(path.relative_to(root)): (
            path.readlink() if path.is_symlink() else (path.read_bytes(), path.stat().st_mode)
        )
        for path in root.rglob("*")
        if ".git" not in path.parts and (path.is_symlink() or path.is_file())
    }

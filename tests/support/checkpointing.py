"""Takes checkpoints of the bench's project directly, with no session."""

from contextlib import asynccontextmanager

from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.checkpoints import Checkpoints


class Watcher:
    """Takes both trees of each checkpoint, as the recorder does, and keeps what is announced."""

    def __init__(self, bench, root):
        self.said = []
        self.store = CheckpointStore(root, bench.home / "checkpoints", bench.environ)
        self.checkpoints = Checkpoints(self.store, warn=self.said.append, inform=self.said.append)
        self.trees = None

    async def take(self):
        self.trees = await self.checkpoints.take(), await self.checkpoints.take_ignored()
        return self.trees

    async def names(self):
        """Takes a checkpoint, and returns the names in each of its two trees."""
        listings = [
            await self.store.git("ls-tree", "-r", "-z", "--name-only", tree)
            for tree in await self.take()
        ]
        return tuple(set(listing.decode().split("\0")[:-1]) for listing in listings)

    async def changes(self):
        """Takes a checkpoint, and returns each file's text at the last one and now, or None."""
        earlier = self.trees
        changed = {}
        for old, new in zip(earlier, await self.take(), strict=True):
            for change in await self.store.changes(old, new):
                states = change.before, change.after
                contents = await self.store.contents(states)
                assert change.path not in changed
                changed[change.path] = tuple(
                    contents[state].decode() if state else None for state in states
                )
        return changed

    async def not_covered(self, *names):
        root = self.store.root
        found = await self.checkpoints.not_covered(root / name for name in names)
        return {str(path).removeprefix(f"{root}/") for path in found}


@asynccontextmanager
async def watching(bench, root=None):
    watcher = Watcher(bench, root or bench.root)
    try:
        yield watcher
    finally:
        await watcher.checkpoints.close()

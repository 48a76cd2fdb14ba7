"""The second tree of a checkpoint: the files that git ignores and that no tool can make again.

`ignored_files.py` chooses them. Their stamps are remembered, so while none of them changes, the
tree costs no process at all. Callers hold the store's lock.

A file that only enters or leaves the choice is noted as a crossing. One that leaves just as it is
changed stays for one more tree, so that the change can be undone.
"""

import asyncio
from collections.abc import Set

from pilothouse.core.system.checkpoint_index import CheckpointIndex, IndexUpdate
from pilothouse.core.system.checkpoint_store import EMPTY_TREE, CheckpointStore
from pilothouse.core.system.file_stamps import Stamp, StorableFiles
from pilothouse.core.system.ignored_files import ChosenFiles, IgnoredFiles
from pilothouse.core.system.letter_case import Spellings, folded


class IgnoredTree:
    """Keeps the store's second index in step with the ignored files."""

    def __init__(self, store: CheckpointStore, max_file_bytes: int) -> None:
        self.index = CheckpointIndex(store, "-ignored")
        self.choice = ChosenFiles(began_ns=0, is_complete=False)
        """What the last tree was made from."""
        self._store = store
        self._max_file_bytes = max_file_bytes
        self._tree: str | None = None

    async def take(self, ignored: IgnoredFiles, moved_in: Set[str]) -> str:
        """Returns the tree's id. `moved_in` are files that the project's tree has given up."""
        choice = await asyncio.to_thread(self._choose, ignored)
        if self._tree and self._is_as_before(choice) and self._store.has_tree(self._tree):
            self.choice = choice
            return self._tree

        is_our_index = self._tree is not None and self._tree == self.index.latest()
        self._tree = None
        held = set(self.choice.kept) if is_our_index else await self.index.paths()
        tree = EMPTY_TREE
        if held or choice.kept:
            update = await asyncio.to_thread(self._plan_update, held, choice, moved_in)
            if is_our_index:
                update.modified = {path for path in update.modified if self._differs(path, choice)}
            tree = await self.index.apply(update)
        self.choice = choice
        self._tree = tree
        return tree

    def discard(self) -> None:
        """Makes the next tree start from nothing."""
        self.index.discard()
        self._tree = None

    def _choose(self, ignored: IgnoredFiles) -> ChosenFiles:
        earlier = self.choice
        choice = ignored.choose(self._max_file_bytes, earlier)
        leaving = self._still_on_disk(earlier.kept.keys() - choice.kept.keys())
        if staying := {path: stamp for path, stamp in leaving if stamp != earlier.kept[path]}:
            choice.kept |= staying
            choice.groups = None
        return choice

    def _still_on_disk(self, paths: Set[str]) -> list[tuple[str, Stamp]]:
        """Leaves out a file that has outgrown the cap: undo can still offer its last version."""
        root = self._store.root
        spellings = Spellings()
        storable = StorableFiles(root)
        found = []
        for path in paths:
            stamp = storable.stamp(path)
            if stamp is None or stamp.size > self._max_file_bytes:
                continue
            if spellings.of(root / path) == root / path:
                found.append((path, stamp))
        return found

    def _is_as_before(self, choice: ChosenFiles) -> bool:
        if len(choice.kept) != len(self.choice.kept):
            return False
        return not any(self._differs(path, choice) for path in choice.kept)

    def _differs(self, path: str, choice: ChosenFiles) -> bool:
        stamp = choice.kept[path]
        # A file that was new when it was stored may have changed again, and kept its stamp.
        return stamp != self.choice.kept.get(path) or not stamp.is_older_than(self.choice.began_ns)

    def _plan_update(self, held: set[str], choice: ChosenFiles, moved_in: Set[str]) -> IndexUpdate:
        kept = set(choice.kept)
        update = IndexUpdate(new=kept - held, modified=kept & held, gone=held - kept)
        update.crossed = {path for path, _ in self._still_on_disk(update.gone)}
        vanished = {folded(path) for path in update.gone - update.crossed}
        for path in update.new:
            if path in moved_in or self._may_have_existed(path, choice.kept[path], vanished):
                update.crossed.add(path)
        return update

    def _may_have_existed(self, path: str, stamp: Stamp, vanished: Set[str]) -> bool:
        before = self.choice
        if not before.is_complete or path in before.left_out:
            return True
        # On FAT and exFAT, a file that is renamed keeps all its times.
        is_respelled = folded(path) in vanished
        return not is_respelled and stamp.is_older_than(before.began_ns)

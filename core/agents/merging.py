"""Applies a child's changes to its parent's tree: all of them, or none."""

import tempfile
from functools import partial
from pathlib import Path

from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.system.checkpoint_store import LINK, UNKEPT, Change, CheckpointStore
from pilothouse.core.system.git import GitError
from pilothouse.core.undo.restoring import put_state, state_of

Step = tuple[str, str, bytes]
"""A path, the state to give it, and its contents."""


class Conflict(Exception):
    pass


class Merge:
    def __init__(self, parent: Runtime) -> None:
        self._parent, self._store = parent, parent.workspace.checkpoints.store
        self._before: dict[str, str] = {}
        self._after: dict[str, str] = {}

    async def apply(self, changes: list[Change]) -> None:
        """Raises `Conflict`."""
        store, steps, clashes = self._store, list[Step](), []
        self._before = now = {change.path: state_of(store, change.path) for change in changes}
        states = {state for c in changes for state in (c.before, c.after, now[c.path])} - {UNKEPT}
        contents = await store.contents(states)
        for change in changes:
            path, ours = store.root / change.path, now[change.path]
            if (verdict := self._parent.guard.on_write(str(path))).effect == "deny":
                raise Conflict(f"{change.path} may not be changed. {verdict.reason}")
            if ours == change.before:
                steps.append((change.path, change.after, contents[change.after]))
            elif ours != change.after:
                sides = ours, change.before, change.after
                plain = all(
                    side not in ("", UNKEPT) and not side.startswith(LINK) for side in sides
                )
                if (
                    plain
                    and (merged := await _merged(store, [contents[side] for side in sides]))
                    is not None
                ):
                    steps.append(
                        (
                            change.path,
                            ours if ours[:6] != change.before[:6] else change.after,
                            merged,
                        )
                    )
                else:
                    clashes.append(change.path)
        # Nothing waits from here on, so a file that is saved meanwhile cannot be overwritten.
        clashes += [name for name, state in now.items() if state_of(store, name) != state]
        if clashes:
            raise Conflict(f"Its changes conflict with others in {', '.join(clashes[:20])}.")
        self._put(steps)

    async def take_back(self) -> list[str]:
        """Returns the files that stay as they are, because someone has changed them since."""
        before, after = self._before, dict(self._after)
        contents = await self._store.contents(before[name] for name in after)
        ours = [name for name, state in after.items() if state_of(self._store, name) == state]
        self._put([(name, before[name], contents[before[name]]) for name in ours])
        return [name for name in after if name not in ours]

    def _put(self, steps: list[Step]) -> None:
        root, recorder = self._store.root, self._parent.workspace.recorder
        for name, state, data in sorted(steps, key=lambda step: bool(step[1])):
            recorder.write(root / name, partial(put_state, root / name, state, data, root))
            self._after[name] = state_of(self._store, name)


async def _merged(store: CheckpointStore, sides: list[bytes]) -> bytes | None:
    with tempfile.TemporaryDirectory(dir=store.folder) as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, data in zip(paths, sides, strict=True):
            path.write_bytes(data)
        try:
            return await store.git("merge-file", "-p", *map(str, paths))
        except GitError:
            return None

"""Times checkpoints of a large tree: python tests/bench/checkpoints.py [FILES]"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.checkpoints import Checkpoints

DEFAULT_FILES = 50_000
ROUNDS = 9


def write_tree(root, count):
    files = []
    for number in range(count):
        path = root / f"{number // 2500}/{number // 50}/{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 100)
        files.append(path)
    return files


async def time_checkpoint(checkpoints, files_to_change):
    for path in files_to_change:
        path.write_text(str(time.time()))
    began = time.perf_counter()
    assert await checkpoints.take()
    return time.perf_counter() - began


async def main(folder, count):
    root = folder / "tree"
    files = write_tree(root, count)
    store = CheckpointStore(root, folder / "home/checkpoints", {"PATH": os.environ["PATH"]})
    checkpoints = Checkpoints(store, warn=sys.exit)
    await asyncio.sleep(1.1)  # git reads again any file that is as new as its index.

    first = await time_checkpoint(checkpoints, [])
    print(f"{count:,} files, first checkpoint: {first:.2f} s")
    for changed in (0, 10):
        seconds = [await time_checkpoint(checkpoints, files[:changed]) for _ in range(ROUNDS)]
        median = statistics.median(seconds)
        print(f"{changed} changed: {median:.3f} s, {median / first:.3f} of the first")
    await checkpoints.close()


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_FILES
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve(), count))

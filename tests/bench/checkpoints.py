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


async def main(folder, count):
    files = [folder / f"tree/{n // 2500}/{n // 50}/{n}.py" for n in range(count)]
    for number, path in enumerate(files):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 100)
    store = CheckpointStore(
        folder / "tree", folder / "home/checkpoints", {"PATH": os.environ["PATH"]}
    )
    checkpoints = Checkpoints(store, warn=sys.exit)

    async def timed(changed):
        for path in changed:
            path.write_text(str(time.time()))
        began = time.perf_counter()
        assert await checkpoints.take()
        return time.perf_counter() - began

    await asyncio.sleep(1.1)  # git reads again any file that is as new as its index.
    print(f"{count:,} files, first checkpoint: {(first := await timed([])):.2f} s")
    for changed in (0, 10):
        median = statistics.median([await timed(files[:changed]) for _ in range(9)])
        print(f"{changed} changed: {median:.3f} s, {median / first:.3f} of the first")
    await checkpoints.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve(), int((sys.argv[1:] or [50_000])[0])))

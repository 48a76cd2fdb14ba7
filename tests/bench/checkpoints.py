"""CPU time of checkpoints in a small and a large tree: python tests/bench/checkpoints.py [FILES]

The small tree has a tenth of the files. Each is a clean repository with packed objects, as after a
clone. Git's time is counted with ours.
"""

import asyncio
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.checkpoints import Checkpoints

DEFAULT_FILES = 150_000
ROUNDS = 3
ENVIRON = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}


def git(root, *arguments, stdin=b""):
    command = ["git", *arguments]
    subprocess.run(command, cwd=root, env=ENVIRON, input=stdin, check=True, capture_output=True)


def write_repository(root, count):
    commands = ["commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n"]
    for number in range(count):
        text = f"value = {number}\n" * 100
        name = f"{number // 2500}/{number // 50}/{number}.py"
        commands.append(f"M 644 inline {name}\ndata {len(text)}\n{text}")
    root.mkdir()
    git(root, "init", "-b", "main")
    git(root, "fast-import", "--depth=0", stdin="".join(commands).encode())
    git(root, "reset", "--hard")
    time.sleep(1.1)  # Git reads again any file that is as new as its index.
    git(root, "status")


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


async def cost_of(work):
    began = cpu_seconds()
    await work()
    return cpu_seconds() - began


async def checkpoint_costs(root, home):
    """Returns the seconds of the first checkpoint, and of a later one with nothing changed."""
    checkpoints = Checkpoints(CheckpointStore(root, home / "checkpoints", ENVIRON), warn=sys.exit)
    costs = [await cost_of(checkpoints.take) for _ in range(1 + ROUNDS)]
    await checkpoints.close()
    return costs[0], statistics.median(costs[1:])


async def tree_costs(root):
    status = partial(asyncio.to_thread, git, root, "status")
    costs = {"git status": statistics.median([await cost_of(status) for _ in range(ROUNDS)])}
    home = Path(tempfile.mkdtemp(dir=root.parent))
    costs["first"], costs["later"] = await checkpoint_costs(root, home)
    return costs


def main(folder, count):
    write_repository(folder / "small", count // 10)
    write_repository(folder / "large", count)
    # The small tree goes before and after, because the machine's speed drifts.
    before = asyncio.run(tree_costs(folder / "small"))
    large = asyncio.run(tree_costs(folder / "large"))
    after = asyncio.run(tree_costs(folder / "small"))
    small = {name: statistics.mean([before[name], after[name]]) for name in large}
    for name, seconds in large.items():
        against_status = f"{seconds / large['git status']:.1f}x git status"
        growth = f"{seconds / small[name]:.1f}x"
        print(f"{name}: {small[name]:.2f} s, {seconds:.2f} s, {growth}; {against_status}")


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_FILES
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch).resolve(), count)

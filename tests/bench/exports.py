"""Memory and the loop's delay while `/export` runs: python tests/bench/exports.py [MEGABYTES]

The workbench is not shown the session's past, so all that it gains over idle is the export's.
"""

import asyncio
import json
import statistics
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from sessions import REPLY, turn_entries

from support.bench import Bench
from support.screen import with_a_puppet
from support.server import ModelServer

DEFAULT_MEGABYTES = 100
OUTPUT = "tests/test_cart.py::test_total[<empty>] PASSED\n" * 400
SAMPLE_SECONDS = 0.01
IDLE_SECONDS = 2


def write_log(log, megabytes):
    log.parent.mkdir(parents=True)
    ids = count(1)
    with log.open("w") as file:
        while file.tell() < megabytes << 20:
            for entry in turn_entries(file.tell(), REPLY.format(file.tell())):
                if "output" in entry:
                    entry["output"] = OUTPUT
                print(json.dumps({"id": next(ids), "at": 0} | entry), file=file)


def resident_pages():
    return int(Path("/proc/self/statm").read_text().split()[1])


async def watch_until(is_over):
    """Returns the most memory, and the 95th percentile of how late the loop woke, in ms."""
    pages = []
    delays = []
    while len(delays) < 2 or not is_over():
        began = time.perf_counter()
        await asyncio.sleep(SAMPLE_SECONDS)
        delays.append(1000 * (time.perf_counter() - began - SAMPLE_SECONDS))
        pages.append(resident_pages())
    return max(pages), statistics.quantiles(delays, n=20)[-1]


async def main(bench, megabytes):
    write_log(bench.home / "sessions/s/log.jsonl", megabytes)
    async with with_a_puppet(bench) as (person, _):
        end = time.monotonic() + IDLE_SECONDS
        idle_pages, idle_delay = await watch_until(lambda: time.monotonic() > end)
        for name in ("out.html", "out.md"):
            file = bench.root / name
            person.ui.run_command(f"export {file}")
            pages, delay = await watch_until(file.exists)
            print(
                f"{name}, {file.stat().st_size >> 20} MB: {pages / idle_pages:.2f}x idle memory; "
                f"the loop's delay p95 is {delay:.1f} ms, against {idle_delay:.1f} ms when idle"
            )


if __name__ == "__main__":
    megabytes = int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_MEGABYTES
    server = ModelServer()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Bench(Path(scratch), server), megabytes))
    server.stop()

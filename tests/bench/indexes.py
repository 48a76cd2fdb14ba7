"""Times `recall` on a session of 100 MB, and the code graph on Python's standard library."""

import asyncio
import json
import os
import shutil
import statistics
import sysconfig
import tempfile
import time
from itertools import cycle
from pathlib import Path

from pilothouse.core.code_graph import indexer
from pilothouse.core.code_graph.views import Views
from pilothouse.core.recall.index import RecallIndex
from pilothouse.core.system.shell import Shell
from pilothouse.core.tools.recall import RecallArguments, recall

QUERIES = [
    "getaddrinfo",
    "self",
    "how is the socket timeout set",
    "return value error",
    "zzyzx",
    "def __init__ self None if not",
]


def time_recall(folder, library):
    texts = cycle(
        path.read_text(errors="replace")[:30_000] for path in sorted(library.rglob("*.py"))
    )
    with (log := folder / "log.jsonl").open("w") as file:
        for id, text in enumerate(texts, 1):
            result = {
                "call_id": f"c{id}",
                "name": "read",
                "ok": True,
                "outcome": "ok",
                "output": text,
            }
            print(json.dumps({"id": id, "type": "tool_finished"} | result), file=file)
            if file.tell() > 100e6:
                break
    index, began = RecallIndex(log, str), time.perf_counter()
    while not index.advance():
        pass
    print(f"recall: the whole index takes {time.perf_counter() - began:.1f} s to rebuild")
    for query in QUERIES:
        costs = []
        for _ in range(5):
            began = time.perf_counter()
            index.advance()
            recall(RecallArguments(query=query), 30_000, index)
            costs.append(1000 * (time.perf_counter() - began))
        print(f"  {query!r}: {statistics.median(costs):.0f} ms")


async def time_graph(folder, library):
    indexer.BUILD_WAIT_SECONDS = 600
    graph, shell = indexer.GraphIndexer(folder, library), Shell(library, os.environ, folder)

    async def timed(question=lambda index: index.files_with("urlparse", defined=True)):
        began = time.perf_counter()
        answer, complete = await graph.consult(shell, question)
        assert answer and complete
        return time.perf_counter() - began

    print(f"first index of {len(list(library.rglob('*.py'))):,} files: {await timed():.1f} s")
    costs = []
    for number in range(9):
        with (library / "argparse.py").open("a") as file:
            file.write(f"def added_{number}(): pass\n")
        costs.append(1000 * await timed())
    print(f"  an update of argparse.py: {statistics.median(costs):.0f} ms")
    ranked = await timed(
        lambda index: Views(index, library, library, lambda _: True, str).map(1500)
    )
    print(f"  a map: {ranked:.1f} s")
    shell.watchdog.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        copy, skipped = (
            Path(scratch) / "library",
            shutil.ignore_patterns("site-packages", "__pycache__"),
        )
        shutil.copytree(sysconfig.get_path("stdlib"), copy, ignore=skipped)
        time_recall(Path(scratch), copy)
        asyncio.run(time_graph(Path(scratch), copy))

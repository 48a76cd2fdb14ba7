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
from unittest.mock import patch

from pilothouse.core.code_graph import indexer
from pilothouse.core.code_graph.views import Views
from pilothouse.core.recall.index import RecallIndex
from pilothouse.core.system.shell import Shell
from pilothouse.core.tools.recall import RecallArguments, recall

LOG_BYTES = 100_000_000
OUTPUT_LIMIT = 30_000
QUERIES = [
    "getaddrinfo",
    "self",
    "how is the socket timeout set",
    "return value error",
    "zzyzx",
    "def __init__ self None if not",
]


def write_log(log, library):
    """Writes a session whose tools have read the library's files, over and over."""
    paths = sorted(library.rglob("*.py"))
    texts = cycle(path.read_text(errors="replace")[:OUTPUT_LIMIT] for path in paths)
    with log.open("w") as file:
        for id, text in enumerate(texts, 1):
            entry = {
                "id": id,
                "type": "tool_finished",
                "call_id": f"c{id}",
                "name": "read",
                "ok": True,
                "outcome": "ok",
                "output": text,
            }
            print(json.dumps(entry), file=file)
            if file.tell() > LOG_BYTES:
                break


def time_recall(folder, library):
    log = folder / "log.jsonl"
    write_log(log, library)
    index = RecallIndex(log, str)
    began = time.perf_counter()
    while not index.advance():
        pass
    print(f"recall: the whole index takes {time.perf_counter() - began:.1f} s to rebuild")
    for query in QUERIES:
        costs = []
        for _ in range(5):
            began = time.perf_counter()
            index.advance()
            recall(RecallArguments(query=query), OUTPUT_LIMIT, index)
            costs.append(1000 * (time.perf_counter() - began))
        print(f"  {query!r}: {statistics.median(costs):.0f} ms")


async def time_graph(folder, library):
    graph = indexer.GraphIndexer(folder, library)
    shell = Shell(library, os.environ, folder)

    def find_definition(index):
        return index.files_with("urlparse", defined=True)

    def draw_map(index):
        return Views(index, library, library, lambda _: True, str).map(1500)

    async def seconds_for(question):
        began = time.perf_counter()
        answer, complete = await graph.run_query(shell, question)
        assert answer and complete
        return time.perf_counter() - began

    file_count = len(list(library.rglob("*.py")))
    print(f"first index of {file_count:,} files: {await seconds_for(find_definition):.1f} s")
    costs = []
    for number in range(9):
        with (library / "argparse.py").open("a") as file:
            file.write(f"def added_{number}(): pass\n")
        costs.append(1000 * await seconds_for(find_definition))
    print(f"  an update of argparse.py: {statistics.median(costs):.0f} ms")
    print(f"  a map: {await seconds_for(draw_map):.1f} s")
    shell.watchdog.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / "library"
        skipped = shutil.ignore_patterns("site-packages", "__pycache__")
        shutil.copytree(sysconfig.get_path("stdlib"), copy, ignore=skipped)
        time_recall(Path(scratch), copy)
        # Otherwise a slow first build would give a partial answer.
        with patch.object(indexer, "BUILD_WAIT_SECONDS", 600):
            asyncio.run(time_graph(Path(scratch), copy))

"""Runs a real test runner on a scratch project, and reads its output as the verifier does."""

import random
import subprocess
from dataclasses import dataclass
from textwrap import dedent

from pilothouse.core.proof.results import TestResults
from pilothouse.core.proof.runners.reading import ResultReader, instrument

LONGEST_RUN = 150


@dataclass
class Reading:
    """What a reader made of some output."""

    results: TestResults | None
    shown: str
    output: bytes
    exit_code: int = 0

    @property
    def counts(self):
        return self.results.passed, self.results.failed, self.results.skipped


def read(output, root=None):
    """Reads the output whole. Fails if any of a few seeded chunkings reads differently."""
    whole = _read_chunks([output], root)
    for longest in (1, 7, 100, 5000):
        sizes = random.Random(longest)
        chunks = []
        start = 0
        while start < len(output):
            end = start + sizes.randint(0, longest)
            chunks.append(output[start:end])
            start = end
        assert _read_chunks(chunks, root) == whole
    results, shown = whole
    return Reading(results, shown.decode(errors="replace"), output)


def _read_chunks(chunks, root):
    reader = ResultReader(root)
    shown = b"".join(map(reader.feed, chunks))
    return reader.finish(), shown + reader.rest()


class Project:
    """A folder of files, and the variables that its commands run with."""

    def __init__(self, folder):
        self.root = folder.resolve() / "shop"
        self.root.mkdir()
        self.environ = {"HOME": str(folder), "LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1"}

    def put(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"))

    def run(self, command):
        instrumented = instrument(command)
        return self.run_as_given(instrumented.command, instrumented.env(self.environ))

    def run_as_given(self, command, environ=None):
        process = subprocess.run(
            ["bash", "-c", command],
            cwd=self.root,
            env=environ or self.environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=LONGEST_RUN,
        )
        reading = read(process.stdout, self.root)
        reading.exit_code = process.returncode
        return reading

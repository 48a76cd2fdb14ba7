"""A scratch disk with a project and a home on it, and a way to start Pilothouse there."""

import json
import os
import shutil
import stat
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from support.bench import PATIENCE, Bench
from support.faults import warm
from support.server import ModelServer

SHIM_SOURCE = Path(__file__).with_name("shim.c")


class Fault(NamedTuple):
    """What goes wrong, from the Nth write that matches. `warm.KINDS` has the kinds."""

    kind: str = "none"
    pattern: str = ""
    """For a call and its path, as in `rename shop/*.txt`."""
    nth: int = 1


NO_FAULT = Fault()


class Write(NamedTuple):
    """One line of the shim's trace."""

    call: str
    effect: str
    outcome: str
    path: str

    def __str__(self):
        return f"{self.call} {self.path}"


@dataclass
class Start:
    """How one start of Pilothouse went."""

    code: int
    out: str
    err: str
    writes: list
    rejections: list
    """The requests that the model found invalid."""

    @property
    def said(self):
        return self.out + self.err

    @property
    def events(self):
        return whole_json_lines(self.out)


def whole_json_lines(text):
    objects = []
    for line in text.splitlines():
        with suppress(ValueError):
            objects.append(json.loads(line))
    return objects


def of_type(entries, type):
    return [entry for entry in entries if entry["type"] == type]


class Rig:
    """Owns the warm process. The disk's path never changes, since checkpoints are found by it."""

    def __init__(self, folder):
        self._folder = folder.resolve()
        self._results = self._folder / "results"
        self._results.mkdir()
        self.disk = self._folder / "disk"
        self.warms = False
        """Whether starts run in the warm process itself."""
        self.clear()
        shim = self._folder / "shim.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, SHIM_SOURCE, "-ldl"], check=True)
        inherited = {name: os.environ[name] for name in ("PYTHONPATH",) if name in os.environ}
        self._warm = subprocess.Popen(
            [sys.executable, "-P", warm.__file__],
            env=self.bench.environ | inherited | {"LD_PRELOAD": str(shim)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def close(self):
        self._warm.communicate()

    def clear(self):
        shutil.rmtree(self.disk, ignore_errors=True)
        (self.disk / "tmp").mkdir(parents=True)
        self.bench = Bench(self.disk, server=None)
        self.bench.environ["TMPDIR"] = str(self.disk / "tmp")

    def save(self, name):
        _copy_tree(self.disk, self._folder / name)

    def load(self, name):
        _copy_tree(self._folder / name, self.disk)

    def start(self, *argv, fault=NO_FAULT):
        assert fault == NO_FAULT or not self.warms
        trace = self._results / "trace"
        trace.write_text("")
        order = warm.Order(
            argv=argv,
            cwd=str(self.bench.root),
            environ=self.bench.environ,
            disk=str(self.disk),
            results=str(self._results),
            kind=fault.kind,
            pattern=fault.pattern,
            nth=fault.nth,
            patience=PATIENCE * 2,
            warms=self.warms,
        )
        print(json.dumps(order), file=self._warm.stdin, flush=True)
        code = int(self._warm.stdout.readline())
        writes = [Write(*line.split(" ", 3)) for line in trace.read_text().splitlines()]
        out, err = ((self._results / name).read_text() for name in ("out", "err"))
        return Start(code, out, err, writes, rejections=[])

    def run(self, prompt, script, *options, fault=NO_FAULT):
        """Does `pilothouse run`. `script` is given the model's server, to tell it what to say."""
        self.bench.server = ModelServer()
        try:
            script(self.bench.server)
            options = ("--json", "--approval", "auto", *self.bench.model_options, *options)
            start = self.start("run", prompt, *options, fault=fault)
        finally:
            self.bench.server.stop()
        start.rejections = self.bench.server.rejections
        return start

    def sessions(self):
        """Returns the sessions whose log has a whole entry."""
        names = [log.parent.name for log in self.bench.home.glob("sessions/*/log.jsonl")]
        return [name for name in names if self.entries(name)]

    def entries(self, session):
        log = self.bench.home / "sessions" / session / "log.jsonl"
        return whole_json_lines(log.read_text(errors="replace"))

    def tree(self):
        """Returns the project's paths, each with its kind and contents.

        It leaves out `.git`, and the folder `.pilothouse` itself, which the sandbox makes for a
        while and a kill may leave empty.
        """
        root = self.bench.root
        found = {}
        for folder, folders, files in os.walk(root):
            folders[:] = [name for name in folders if name != ".git"]
            for name in (*folders, *files):
                path = Path(folder, name)
                found[str(path.relative_to(root))] = _describe(path)
        found.pop(".pilothouse", None)
        return found


def _describe(path):
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return "link", str(path.readlink())
    if stat.S_ISDIR(mode):
        return "folder", ""
    return "program" if mode & stat.S_IXUSR else "file", path.read_text(errors="replace")


def _copy_tree(source, target):
    shutil.rmtree(target, ignore_errors=True)
    subprocess.run(["cp", "-a", source, target], check=True)  # It keeps hard links.

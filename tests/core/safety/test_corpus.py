"""Holds the default settings to the everyday commands in corpus.txt. `-s` prints the figures."""

import os
import re
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from pilothouse.core.safety.analysis import analyse
from support import toolchains
from support.bench import PATIENCE
from support.samples import FULL, sample

READS_RUN_PER_SECTION = 8
BLOCKED = re.compile(
    r"read-only file system|EROFS|resource busy|not permitted|Pilothouse:", re.IGNORECASE
)
NOT_INSTALLED = re.compile(r"command not found|is not installed|no such command|No module named")
FILES = {
    ".gitignore": ".env\nbuild/\n.worktrees/\n",
    ".env": "DEBUG=0\n",
    ".env.example": "DEBUG=\n",
    "README.md": "# Shop\n",
    "notes.txt": "Notes\n",
    "data.csv": "item,price\ntea,3\n",
    "docs/guide.md": "Guide\n",
    "run.sh": "#!/bin/sh\necho ran\n",
    "Makefile": ".PHONY: build\nbuild:\n\tmkdir -p build\n"
    "test lint:\n\ttrue\nclean:\n\trm -rf build\n",
    "hello.c": "int main(void) { return 0; }\n",
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["src"]\n',
    "src/app.py": "def total(prices: list[int]) -> int:\n    return sum(prices)  # TODO\n",
    "tests/test_app.py": "from app import total\n\n\n"
    "def test_total():\n    assert total([1]) == 1\n",
    "package.json": '{"name": "shop", "version": "1.0.0", '
    '"scripts": {"test": "node --test", "build": "node index.js", "lint": "node -c index.js"}}\n',
    "index.js": "console.log(1);\n",
    "go.mod": "module shop\n\ngo 1.19\n",
    "main.go": "package main\n\nfunc main() {}\n",
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/main.rs": "fn main() {}\n",
    "Main.java": "class Main { public static void main(String[] words) {} }\n",
}


@dataclass(frozen=True)
class Entry:
    section: str
    label: str
    marks: str
    command: str

    @property
    def access(self):
        return "network" if "@" in self.marks else None


def read_corpus():
    entries = []
    section = ""
    for line in Path(__file__).with_name("corpus.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif line and not line.startswith("#"):
            label, marks, command = re.fullmatch(r"([a-z]+)([!@-]*) +(.+)", line).groups()
            entries.append(Entry(section, label, marks, command.replace("⏎", "\n")))
    return entries


CORPUS = read_corpus()


@pytest.fixture
def project(bench):
    """A repository with some branches, a remote, an uncommitted change and an untracked file."""
    bench.put("../.gitconfig", "[user]\nname = T\nemail = t@example.com\n")
    for name, text in FILES.items():
        bench.put(name, text)
    with tarfile.open(bench.root / "docs/old.tar.gz", "w:gz") as archive:
        archive.add(bench.root / "notes.txt", "notes.txt")
    bench.commit_all()
    for branch, name in (("topic", "topic.txt"), ("clash", "README.md"), ("main", "README.md")):
        bench.git("switch", "-C", branch, "main")
        bench.put(name, f"On {branch}\n")
        bench.commit_all()
    bench.git("branch", "docs")
    bench.git("init", "--bare", "-b", "main", "../origin.git")
    bench.git("remote", "add", "origin", str(bench.root.parent / "origin.git"))
    bench.git("push", "-u", "origin", "main", "topic:remote-only")
    bench.put("src/app.py", FILES["src/app.py"] + "\n\nDISCOUNT = 5\n")
    bench.put("scratch.txt")


async def test_under_one_percent_ask_needlessly_and_all_that_must_ask_do(bench, sandbox, project):
    needless = []
    unasked = []
    async with bench.open() as session:
        guard = session.engine.dispatcher.runtime.guard
        # The session's question is answered between those that need none and those that need it.
        for label in ("read", "run", "git", "ask"):
            if label == "git":
                guard.rulebook.add("allow", "git", "session")
            for entry in (entry for entry in CORPUS if entry.label == label):
                verdict, _ = await guard.judge_command(entry.command, entry.access)
                if verdict.effect != "allow" and label != "ask":
                    needless.append(entry.command)
                elif verdict.effect == "allow" and label == "ask":
                    unasked.append(entry.command)
    print(f"\n{len(needless)} of {len(CORPUS)} ask needlessly: {needless}")
    print(f"{len(unasked)} should ask and do not: {unasked}")
    assert len(CORPUS) >= 300
    assert len(needless) < len(CORPUS) / 100
    assert not unasked


def test_95_percent_of_those_that_only_read_join_a_batch_and_no_others():
    reads = [entry.command for entry in CORPUS if entry.label == "read"]
    alone = [command for command in reads if not analyse(command).reads_only]
    print(f"\n{len(reads) - len(alone)} of {len(reads)} reads join a batch. The rest: {alone}")
    assert len(alone) <= len(reads) * 0.05
    changes = [entry.command for entry in CORPUS if entry.label in ("run", "git")]
    assert not [command for command in changes if analyse(command).reads_only]


def entries_to_run(section):
    entries = [e for e in CORPUS if e.section == section and not set(e.marks) & set("@-")]
    if section.startswith("toolchain") and not FULL:  # Compilers are slow.
        return [next(e for e in entries if e.label == label) for label in ("read", "run")]
    # Any other command may prepare for a later one, so only reads can be left out.
    reads = sample((e for e in entries if e.label == "read"), READS_RUN_PER_SECTION)
    return [e for e in entries if e.label != "read" or e in reads]


def use_installed_toolchains(bench, section):
    bench.environ |= toolchains.python()
    bench.environ |= {"PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    if section.endswith("python"):
        linters = bench.root.parent / "linters"
        linters.mkdir()
        for name in ("ruff", "mypy"):
            (linters / name).symlink_to(Path(sys.executable).with_name(name))
        bench.environ["PATH"] += f"{os.pathsep}{linters}"
    elif section.endswith("javascript"):
        bench.environ |= toolchains.node()
    elif section.endswith("go"):
        bench.environ |= toolchains.go(bench.root.parent / ".cache")
    elif section.endswith("rust"):
        bench.environ |= toolchains.cargo()


@pytest.mark.parametrize("section", dict.fromkeys(entry.section for entry in CORPUS))
async def test_no_command_is_allowed_and_then_blocked(bench, sandbox, project, section):
    use_installed_toolchains(bench, section)
    blocked = {}
    ran = 0
    async with bench.open() as session:
        runtime = session.engine.dispatcher.runtime
        for entry in entries_to_run(section):
            verdict, confinement = await runtime.guard.judge_command(entry.command, None)
            assert verdict.effect != "deny" and confinement, entry.command
            chunks = []
            status = await runtime.workspace.run(
                entry.command, confinement, chunks.append, PATIENCE
            )
            output = b"".join(chunks).decode(errors="replace")
            if NOT_INSTALLED.search(output) and not section.startswith("git"):
                continue
            ran += 1
            if BLOCKED.search(output) or (status.code != 0 and "!" not in entry.marks):
                blocked[entry.command] = output[-400:]
    print(f"\n{section}: {len(blocked)} of {ran} that ran were blocked")
    assert not blocked, "\n".join(f"$ {command}\n{text}" for command, text in blocked.items())

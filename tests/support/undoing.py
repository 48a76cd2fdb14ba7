"""What the tests of undo share."""

import os
from contextlib import asynccontextmanager

from pilothouse.core.protocol.commands import Submit, Undo
from support.script import bash, calls, says


def tree(root, *, git=False):
    """Returns each link's target, and each file's bytes and whether it is executable.

    With `git`, only of what is in `.git` folders; without, only of the rest.
    """
    snapshot = {}
    for path in root.rglob("*"):
        if (".git" in path.parts) != git:
            continue
        name = str(path.relative_to(root))
        if path.is_symlink():
            snapshot[name] = path.readlink()
        elif path.is_file():
            snapshot[name] = (path.read_bytes(), os.access(path, os.X_OK))
    return snapshot


async def go_back(session, command=None, choice="restore"):
    """Sends an undo or `command`, confirms it, and returns the question that was asked."""
    session.send(command or Undo())
    question = await session.answer(choice)
    await session.until("files_restored")
    return question


@asynccontextmanager
async def during_command(bench, session, command="WAIT"):
    """Runs a turn with one command, which is held at its word `WAIT` until the block ends."""
    gate = bench.root / ".pilothouse" / "gate"
    gate.parent.mkdir(exist_ok=True)
    gate.unlink(missing_ok=True)
    wait = f"echo waiting; until test -e {gate}; do sleep 0.01; done"
    bench.server.will(calls(bash(command.replace("WAIT", wait))))
    session.send(Submit(text="go"))
    await session.until("output", lambda output: "waiting" in output.text)
    yield
    bench.server.will(says("Done."))
    gate.touch()
    await session.until("result")


def install_program(bench, name):
    """Puts a program on the path that only waits, as `during_command` needs."""
    folder = bench.root.parent / "bin"
    folder.mkdir(exist_ok=True)
    program = folder / name
    wait = f"echo waiting; until test -e {bench.root}/.pilothouse/gate; do sleep 0.01; done"
    program.write_text(f"#!/bin/sh\n{wait}\n")
    program.chmod(0o755)
    bench.environ["PATH"] = f"{folder}:{bench.environ['PATH']}"

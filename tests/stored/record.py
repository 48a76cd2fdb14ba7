"""Has a released Pilothouse write one of everything that it stores.

This is run against the released commit, never against the working tree, so its imports are
those of that commit. `release-0.1.0` was written by 30e65c7, from a clone with its own venv:

    env -i PATH=/usr/bin:/bin HOME=/tmp/pilothouse-release PYTHONPATH=CLONE/tests \\
        CLONE/.venv/bin/python tests/stored/record.py tests/stored/release-0.1.0

Only the model is scripted. The folder gets:

    home/          the user's folder as the engine left it, without the checkpoint store
    files.zip      the project and the checkpoint store, which git could not carry as they are
    recorded.json  the scratch folder, the model's address, and the id of each session
"""

import asyncio
import json
import os
import shutil
import signal
import sys
from pathlib import Path

from pilothouse.core.host import sockets
from pilothouse.core.protocol import commands
from support.bench import Bench, eventually, wait_for
from support.script import (
    bash,
    call,
    calls,
    check,
    hangs,
    plan,
    says,
    task,
    words,
    write,
)
from support.server import ModelServer

SCRATCH = Path("/tmp/pilothouse-release")

PROJECT_SETTINGS = """\
model = "compat/other"

[[hooks]]
on = "after_tool"
tools = ["write"]
run = 'case "$PILOTHOUSE_FILE" in *.md) echo >> "$PILOTHOUSE_FILE";; esac'
"""
THEME = """\
version = 1
about = "A harbour at night"
base = "dark"

[colours]
background = "#102030"
accent = "#f80"
"""
WORKFLOW = """\
inputs:
  fruit:
steps:
  - {id: find, agent: scout, prompt: "Find the price of {inputs.fruit}."}
  - {id: advise, agent: scout, prompt: "Advise on this: {outputs.find}"}
"""


def make_project(bench):
    bench.put("prices.txt", "tea 3\nplums 2\n")
    bench.put("open.sh", "#!/bin/sh\necho open\n").chmod(0o755)
    bench.put("tests/test_stock.sh", "test -e stock.txt\n")
    bench.put("flow.yaml", WORKFLOW)
    bench.put(".pilothouse/config.toml", PROJECT_SETTINGS)
    bench.put("../home/themes/harbour.toml", THEME)
    bench.commit_all()


async def record_conversation(bench):
    """Trust, and all that a person can do in a session that has no plan."""
    async with bench.open() as session:
        await session.answer("trust")
        await session.until("ready", lambda ready: ready.settled)
        await change_settings(bench, session)
        await use_tools(bench, session)
        await queue_and_take_back(bench, session)
        await go_back(bench, session)
        session.send(commands.Compact(keep=1))
        await session.until("compacted")
        await session.until("result")


async def change_settings(bench, session):
    session.send(commands.SaveTheme(theme="harbour"))
    session.send(commands.SetModel(model="compat/mock", base_url=bench.server.url))
    session.send(commands.SetApproval(approval="edits"))
    session.send(commands.SetApproval(approval="auto"))
    session.send(commands.EditRules(action="deny", rule="edit(ledger.txt)"))
    session.send(commands.SetBudget(limits={"steps": "100"}))
    session.send(commands.SetSlots(slots=2))
    session.send(commands.Rename(title="Open the shop"))
    session.send(commands.RunShell(command="cat prices.txt"))
    await session.until("shell_finished")


async def use_tools(bench, session):
    git = "git -c user.name=Shop -c user.email=shop@example.com"
    bench.server.will(
        calls(write("notes.md", "# Café ☕\n"), thinking="Notes come first."),
        calls(bash("echo counted", background=True), call("job", action="wait", id="1")),
        calls(bash(f"git add notes.md && {git} commit -qm 'Add notes'")),
        says(f"The notes are committed. {words(600)}"),
    )
    await session.turn("Write the notes and commit them")


async def queue_and_take_back(bench, session):
    reply = hangs("Tea is 3.")
    bench.server.will(reply)
    session.send(commands.Submit(text="What does tea cost?"))
    await eventually(lambda: reply.hold in bench.server.held)
    session.send(commands.Submit(text="And coffee?"))
    await session.until("message_queued")
    session.send(commands.TakeBack())
    await session.until("messages_returned")
    reply.hold.set()
    await session.until("result")


async def go_back(bench, session):
    bench.server.will(calls(write("sale.txt")), says("The sale is on."))
    await session.turn("Start a sale")
    turn = session.of("turn_started")[-1].id
    for command in (commands.Undo(), commands.Redo()):
        session.send(command)
        await session.answer("restore")
        await session.until("files_restored")
        await session.engine.is_idle()
    session.send(commands.Rewind(turn=turn, files=True, conversation=True))
    await session.answer("restore")
    await session.until("ready")
    await session.engine.is_idle()


async def record_plan(bench):
    """A plan that is decided on, critiqued, carried out and verified again."""
    question = call("ask_user", question="Which unit?", options=["kg", "lb"], recommended="kg")
    draft = plan(
        check("VC-001", "I-001", "sh tests/test_stock.sh"),
        check("VC-002", "I-001"),
        title="Count the stock",
    )
    finding = {"severity": "low", "evidence": "No unit is named.", "fix": "Name it."}
    response = {"id": "F-1", "accepted": True, "reason": "It is kg."}
    script = (
        calls(question),
        calls(draft),
        says(json.dumps({"findings": [finding], "questions": []})),
        calls(call("plan_write", **draft.arguments, responses=[response])),
        calls(
            task("I-001", "in_progress"),
            write("stock.txt", "plums 4 kg\n"),
            bash("echo 'grep -q kg stock.txt' >> tests/test_stock.sh"),
            task("I-001", "done", note="[DONE:VC-002]"),
        ),
        says("The stock is counted."),
    )
    async with bench.open(*script, mode="plan") as session:
        await session.turn("Plan a stock count", [("answer", "kg"), ("critique", "1"), "approve"])
        session.send(commands.Verify())
        await session.until("result")


async def record_goal(bench):
    bench.server.child("Your task in this cycle", calls(write("sign.txt")), says("It is up."))
    options = ["--until", "test -e sign.txt", "--approval", "auto", *bench.model_options]
    done = bench.command("goal", "Put up a sign", *options)
    assert done.returncode == 0, done.stderr


async def record_workflow(bench):
    """Its process is killed in the second of its two steps."""
    reply = hangs()
    bench.server.child("Find the price of plums", says("Plums cost 2."))
    bench.server.child("Advise on this", reply)
    options = ["--input", "fruit=plums", *bench.model_options]
    with bench.start("workflow", "run", "flow.yaml", *options) as process:
        wait_for(lambda: reply.hold in bench.server.held)
        process.kill()


async def record_schedule(bench):
    """Its engine is killed, as by a reboot, long before the first run is due."""
    options = ["--at", "2099-01-05 09:00", "--every", "6h", "--max-steps", "5"]
    session = bench.detached(*options, "Tidy the shelves")
    with sockets.connect(bench.home / "sockets", session) as connection:
        connection.sendall(sockets.WATCH)
        events = map(json.loads, connection.makefile())
        ready = next(event for event in events if event["type"] == "ready")
        os.kill(ready["pid"], signal.SIGKILL)


async def record_undo(bench):
    """A turn that edits, makes and deletes files. It is last, so nothing changes them again."""
    bench.server.will(
        calls(call("read", path="prices.txt")),
        calls(call("edit", path="prices.txt", old="tea 3", new="tea 5"), write("offer.txt")),
        calls(bash("rm open.sh")),
        says("Tea is dearer."),
    )
    done = bench.headless("--approval", "auto", "Raise the price of tea")
    assert done.returncode == 0, done.stderr


RECORDINGS = {
    "conversation": record_conversation,
    "plan": record_plan,
    "goal": record_goal,
    "workflow": record_workflow,
    "schedule": record_schedule,
    "undo": record_undo,
}


async def record_sessions(bench):
    """Returns the id of each session, by its name in `RECORDINGS`."""
    ids = {}
    for name, record in RECORDINGS.items():
        await record(bench)
        stored = {log.parent.name for log in bench.home.glob("sessions/*/log.jsonl")}
        (ids[name],) = stored - set(ids.values())
    return ids


def save(bench, ids, target):
    left_out = shutil.ignore_patterns("checkpoints", "sockets", "*.lock")
    shutil.copytree(bench.home, target / "home", ignore=left_out)

    packed = SCRATCH / "packed"
    shutil.copytree(bench.root, packed / "shop", ignore=shutil.ignore_patterns(".git"))
    shutil.copytree(bench.home / "checkpoints", packed / "home/checkpoints")
    shutil.make_archive(target / "files", "zip", packed)

    recorded = {"folder": str(SCRATCH), "model_url": bench.server.url, "sessions": ids}
    (target / "recorded.json").write_text(json.dumps(recorded, indent=2) + "\n")


def main(target):
    SCRATCH.mkdir()
    server = ModelServer()
    try:
        bench = Bench(SCRATCH, server)
        bench.environ["PILOTHOUSE_SANDBOX"] = "off"  # Not every machine has one.
        make_project(bench)
        ids = asyncio.run(record_sessions(bench))
        assert server.rejections == []
        save(bench, ids, target)
    finally:
        server.stop()
        shutil.rmtree(SCRATCH)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

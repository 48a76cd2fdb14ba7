"""Every test here has a PATH of stand-ins alone, so the machine's own programs never run."""

import asyncio
import subprocess
import sys

import pytest

from pilothouse.core.engine import keep_awake
from pilothouse.core.engine.doctor import examine
from pilothouse.core.protocol.commands import Submit
from pilothouse.core.system.sleep_inhibitor import inhibitors
from support.script import Says, calls, hangs, says, write

STAND_IN = """#!/bin/sh
case "$1" in {refused}) exit 1;; esac
echo "hold $1" >> {record}
for command; do :; done
"$command"
echo release >> {record}
"""


class Machine:
    """A folder of stand-in programs, which write down when they hold off sleep."""

    def __init__(self, folder):
        self.folder = folder
        self.record = folder / "record"
        folder.mkdir()
        self.record.touch()

    def install(self, program, refused="nothing"):
        path = self.folder / program
        path.write_text(STAND_IN.format(record=self.record, refused=refused))
        path.chmod(0o755)

    @property
    def lines(self):
        return self.record.read_text().splitlines()

    async def until(self, *lines):
        async with asyncio.timeout(20):
            while self.lines != list(lines):  # noqa: ASYNC110
                await asyncio.sleep(0.005)


@pytest.fixture
def machine(bench, tmp_path, monkeypatch):
    machine = Machine(tmp_path / "programs")
    bench.environ["PATH"] = str(machine.folder)
    del bench.environ["PILOTHOUSE_KEEP_AWAKE"]
    monkeypatch.setattr(keep_awake, "FIRST_LOOK", 0)
    monkeypatch.setattr(keep_awake, "LOOK_INTERVAL", 0.002)
    return machine


async def test_it_holds_while_working_and_not_while_asking_or_idle(bench, machine):
    machine.install("caffeinate")
    first = Says(calls=calls(write("a")).calls, hold=hangs().hold)
    second = hangs("Done.")
    held = ("hold -i", "release")
    async with bench.open(first, second, approval="ask") as session:
        session.send(Submit(text="go"))
        await machine.until("hold -i")
        first.hold.set()
        await machine.until(*held)
        await session.answer("once")
        await machine.until(*held, "hold -i")
        second.hold.set()
        await machine.until(*held, *held)


async def test_a_refused_hold_gives_way_to_a_weaker_one_in_silence(bench, machine):
    machine.install("systemd-inhibit", refused="--what=sleep")
    async with bench.open(hangs()) as session:
        session.send(Submit(text="go"))
        await machine.until("hold --what=idle")
    assert machine.lines == ["hold --what=idle", "release"]
    assert "inhibit" not in bench.log.read_text()


@pytest.mark.parametrize("reason", ["setting", "variable", "short turn"])
async def test_nothing_is_started(bench, machine, monkeypatch, reason):
    machine.install("caffeinate")
    if reason == "variable":
        bench.environ["PILOTHOUSE_KEEP_AWAKE"] = "0"
    if reason == "short turn":
        monkeypatch.setattr(keep_awake, "FIRST_LOOK", 600)
    await bench.run(calls(write("a")), says("Done."), keep_awake=reason != "setting")
    assert machine.lines == []


async def test_the_hold_goes_when_its_process_is_killed(machine):
    machine.install("caffeinate")
    code = (
        "import asyncio, sys; from pilothouse.core.system.sleep_inhibitor import hold_off_sleep;"
        "asyncio.run(hold_off_sleep([[sys.argv[1], '-i']], {}))"
    )
    command = [sys.executable, "-c", code, machine.folder / "caffeinate"]
    with subprocess.Popen(command) as holder:  # noqa: ASYNC220
        try:
            await machine.until("hold -i")
        finally:
            holder.kill()
    await machine.until("hold -i", "release")


def test_a_program_in_the_workspace_is_passed_over(bench, machine, tmp_path):
    machine.install("caffeinate")
    assert inhibitors(bench.environ, bench.root)
    assert not inhibitors(bench.environ, tmp_path.resolve())


@pytest.mark.parametrize(
    ("refused", "words"), [("nothing", "--what=sleep` keeps"), ("*", "The system refuses")]
)
async def test_the_doctor_tries_it(bench, machine, refused, words):
    machine.install("systemd-inhibit", refused)
    report = {line.subject: line.text async for line in examine(bench.launch(model=None))}
    assert words in report["awake"]

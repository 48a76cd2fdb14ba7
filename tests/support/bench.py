"""A scratch project and home, with the real engine pointed at the loopback model."""

import asyncio
import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from dataclasses import fields
from pathlib import Path

import pytest

from pilothouse.core.engine.engine import Engine
from pilothouse.core.protocol.commands import Submit
from pilothouse.core.protocol.questions import Answer
from pilothouse.core.session.listing import list_sessions
from pilothouse.core.settings.launch import Launch
from support.script import calls, says

PROGRAM = str(Path(sys.executable).with_name("pilothouse"))
PATIENCE = int(os.environ.get("PILOTHOUSE_TEST_PATIENCE", "30"))


class Session:
    patience = PATIENCE

    def __init__(self, engine):
        self.engine, self.send = engine, engine.send
        self.events, self._live = [], False
        self._stream = engine.events()

    async def until(self, type, where=lambda event: True):
        async with asyncio.timeout(self.patience):
            while True:
                self.events.append(event := await anext(self._stream))
                self._live = {"ready": True, "reset": False}.get(event.type, self._live)
                if event.type == type and where(event):
                    return event
                assert not (event.type == "result" and self._live), f"no {type}: {event}"

    async def answer(self, choice, text=""):
        asked = await self.until("question_asked")
        self.send(Answer(question=asked.id, choice=choice, text=text))
        return asked.question

    async def turn(self, text="go", answers=()):
        self.send(Submit(text=text))
        for answer in answers:
            await self.answer(*([answer] if isinstance(answer, str) else answer))
        return await self.until("result")

    def of(self, type):
        return [event for event in self.events if event.type == type]

    @property
    def result(self):
        return self.of("result")[-1]

    @property
    def outcomes(self):
        return [event.outcome for event in self.of("tool_finished")]

    @property
    def outputs(self):
        return [event.output for event in self.of("tool_finished")]

    @property
    def questions(self):
        return [event.question for event in self.of("question_asked")]

    @property
    def ends(self):
        """Each sub-agent's outcome."""
        return {event.agent: event.outcome for event in self.of("agent_finished")}

    @property
    def verdicts(self):
        return {name: end.cause or end.verdict for name, end in self.ends.items()}

    @property
    def notices(self):
        return "\n".join(event.text for event in self.of("notice"))


class Bench:
    def __init__(self, folder, server):
        self.server, self.provider = server, "compat"
        self.root, self.home = folder.resolve() / "shop", folder.resolve() / "home"
        self.root.mkdir()
        self.environ = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "PILOTHOUSE_HOME": str(self.home),
            "LANG": "C.UTF-8",
        }

    def put(self, name, content="x\n"):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def configure(self, text):
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_bytes(text if isinstance(text, bytes) else text.encode())

    def git(self, *argv, folder=""):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *who, "-C", self.root / folder, *argv]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def commit_all(self, folder=""):
        for argv in (["init", "-b", "main"], ["add", "."], ["commit", "--allow-empty", "-m", "x"]):
            self.git(*argv, folder=folder)

    @property
    def log(self):
        (path,) = self.home.glob("sessions/*/log.jsonl")
        return path

    def launch(self, **given):
        """Takes the fields of `Launch` and any setting. A setting of None is left out."""
        own = {field.name: given.pop(field.name) for field in fields(Launch) if field.name in given}
        usual = {"model": f"{self.provider}/mock", "base_url": self.server.url, "approval": "auto"}
        usual |= {"baseline": False, "offer_review": False}
        options = {name: value for name, value in (usual | given).items() if value is not None}
        return Launch(**{"cwd": self.root, "environ": self.environ, "options": options} | own)

    @asynccontextmanager
    async def open(self, *replies, **given):
        self.server.will(*replies)
        engine = Engine(self.launch(**given))
        try:
            session = Session(engine)
            await session.until("ready")
            yield session
        finally:
            await engine.close()

    async def run(self, *replies, prompt="go", answers=(), **given):
        async with self.open(*replies, **given) as session:
            await session.turn(prompt, answers)
            return session

    async def use(self, *batch, **given):
        """A turn of one batch."""
        return await self.run(calls(*batch), says("OK."), **given)

    @property
    def model_options(self):
        return ["--model", f"{self.provider}/mock", "--base-url", self.server.url]

    def start(self, *argv, **more):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([PROGRAM, *argv], cwd=self.root, env=self.environ, **pipes | more)

    def command(self, *argv, piped=b""):
        with self.start(*argv, stdin=subprocess.PIPE) as process:
            out, err = process.communicate(piped, timeout=PATIENCE * 2)
        assert b"Traceback" not in err, err.decode()
        return subprocess.CompletedProcess(argv, process.returncode, out.decode(), err.decode())

    def detached(self, *argv):
        started = self.headless("--detach", *argv)
        assert started.returncode == 0, started.stderr
        return started.stdout.removesuffix("\n")

    def status(self):
        (listed,) = list_sessions(self.home / "sessions")
        return listed.status

    def headless(self, *argv, **more):
        return self.command("run", *self.model_options, *argv, **more)


def lacks(what):
    """Skips a test that this machine cannot run. In CI that is a failure."""
    (pytest.fail if os.environ.get("PILOTHOUSE_TEST_REQUIRE") else pytest.skip)(what)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


async def eventually(condition):
    async with asyncio.timeout(PATIENCE):
        while not (value := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    return value


class Sleep:
    """A command that waits, and can be found by its arguments.

    A process id would not do: one that is printed in the sandbox means another process outside.
    """

    def __init__(self):
        self._command = f"sleep 120.{secrets.randbelow(10**12)}"

    def __str__(self):
        return self._command

    @property
    def running(self):
        listed = subprocess.run(["ps", "-A", "-o", "args="], capture_output=True, text=True)
        return self._command in listed.stdout.splitlines()

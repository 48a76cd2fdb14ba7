"""A scratch project and home, with the real engine pointed at the loopback model.

Tests run on the shipped defaults. The bench sets only the model and its address, and a test that
depends on any other setting names it: `bench.run(..., approval="ask")`. In a session that the
bench opens, `support.user` answers the routine questions that the defaults lead to.
"""

import asyncio
import json
import os
import secrets
import subprocess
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
from support import preloaded
from support.script import calls, says
from support.user import RoutineUser

PROGRAM = preloaded.PROGRAM
MCP_SERVER = str(Path(__file__).with_name("mcp_server.py"))
"""It is named by its path, since importing the SDK takes a second."""
PATIENCE = int(os.environ.get("PILOTHOUSE_TEST_PATIENCE", "30"))
"""How many seconds a test waits for something that should happen."""
SHORTEST_PAUSE = 0.01
LONGEST_PAUSE = 0.1
PAUSE_PER_POLL_SECOND = 5
LAUNCH_FIELDS = {field.name for field in fields(Launch)}


class Session:
    """A client of one engine. It keeps the events that it has read, for a test to assert on."""

    patience = PATIENCE

    def __init__(self, engine, user=None):
        self.engine = engine
        self.send = engine.send
        self.events = []
        self._user = user
        self._stream = engine.events()
        self._is_live = False  # Until `ready`, the events are those of earlier turns.

    async def until(self, type, where=lambda event: True):
        """Reads events up to the first that matches, and returns it.

        It fails at once if the turn ends first, rather than waiting for the time-out.
        """
        async with asyncio.timeout(self.patience):
            while True:
                event = await self.next_event()
                if event.type == type and where(event):
                    return event
                assert not (event.type == "result" and self._is_live), f"no {type}: {event}"

    async def next_event(self):
        event = await anext(self._stream)
        while self._user and self._user.handles(event):
            event = await anext(self._stream)
        self.events.append(event)
        if event.type == "ready":
            self._is_live = True
        elif event.type == "reset":
            self._is_live = False
        return event

    async def answer(self, choice, text=""):
        """Answers the next question, and returns that question."""
        asked = await self.until("question_asked")
        self.send(Answer(question=asked.id, choice=choice, text=text))
        return asked.question

    async def turn(self, text="go", answers=()):
        """Runs a turn and returns its result. An answer is a choice, or a choice and a text."""
        self.send(Submit(text=text))
        for answer in answers:
            if isinstance(answer, str):
                await self.answer(answer)
            else:
                await self.answer(*answer)
        return await self.until("result")

    def of(self, type):
        """Returns the events of this type that have been read so far."""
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
    def check_runs(self):
        """The finished checks, without the baseline that runs when a plan is approved."""
        return [event for event in self.of("check_finished") if not event.baseline]

    @property
    def ends(self):
        """Each sub-agent's outcome, by its name."""
        return {event.agent: event.outcome for event in self.of("agent_finished")}

    @property
    def verdicts(self):
        """Each sub-agent's cause of failure, or else its verdict, by its name."""
        return {name: outcome.cause or outcome.verdict for name, outcome in self.ends.items()}

    @property
    def notices(self):
        return "\n".join(event.text for event in self.of("notice"))


class Bench:
    """Runs Pilothouse on a scratch project, in this process or as the installed program."""

    def __init__(self, folder, server):
        self.server = server
        self.provider = "compat"
        self.settings = {}
        """The settings for every launch, such as those of the test's `settings` marker."""
        self.root = folder.resolve() / "shop"
        self.home = folder.resolve() / "home"
        self.root.mkdir()
        self.environ = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "PILOTHOUSE_HOME": str(self.home),
            "LANG": "C.UTF-8",
            "PILOTHOUSE_KEEP_AWAKE": "0",
            # On a busy machine, an MCP server can take longer to start than a request waits.
            "MCP_TIMEOUT": str(PATIENCE * 1000),
            # On macOS, a scratch home alone would not keep a test out of the user's keychain.
            "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
        }

    def put(self, name, content="x\n"):
        """Writes a file in the project, and returns its path."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_as_bytes(content))
        return path

    def configure(self, text):
        """Writes the user's settings file."""
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_bytes(_as_bytes(text))

    def git(self, *argv, folder=""):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        no_upkeep = ["-c", "maintenance.auto=false"]  # Or each commit starts a second program.
        command = ["git", *identity, *no_upkeep, "-C", self.root / folder, *argv]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def commit_all(self, folder=""):
        """Commits every file, in a repository that is made if there is none."""
        self.git("init", "-b", "main", folder=folder)
        self.git("add", ".", folder=folder)
        self.git("commit", "--allow-empty", "-m", "x", folder=folder)

    @property
    def log(self):
        """The log of the only session."""
        (path,) = self.home.glob("sessions/*/log.jsonl")
        return path

    def status(self):
        """Returns the status of the only session, as the list of sessions shows it."""
        (listed,) = list_sessions(self.home / "sessions")
        return listed.status

    def launch(self, **given):
        """Takes the fields of `Launch` and any setting. A setting of None is left out."""
        launch_fields = {"cwd": self.root, "environ": self.environ}
        settings = {"model": f"{self.provider}/mock", "base_url": self.server.url, **self.settings}
        for name, value in given.items():
            if name in LAUNCH_FIELDS:
                launch_fields[name] = value
            else:
                settings[name] = value
        options = {name: value for name, value in settings.items() if value is not None}
        return Launch(**{"options": options, **launch_fields})

    @asynccontextmanager
    async def open(self, *replies, **given):
        """Opens a session in this process, with a model that gives these replies."""
        self.server.will(*replies)
        engine = Engine(self.launch(**given))
        user = RoutineUser(engine, named_settings={*self.settings, *given})
        try:
            session = Session(engine, user)
            await session.until("ready")
            yield session
        finally:
            await user.leave()
            await engine.close()

    async def run(self, *replies, prompt="go", answers=(), **given):
        """Runs a session of one turn, and returns it closed."""
        async with self.open(*replies, **given) as session:
            await session.turn(prompt, answers)
            return session

    async def use(self, *batch, **given):
        """Runs a turn in which the model makes one batch of calls."""
        return await self.run(calls(*batch), says("OK."), **given)

    @property
    def model_options(self):
        return ["--model", f"{self.provider}/mock", "--base-url", self.server.url]

    def without_preloading(self):
        """From now on the installed program and its engine start from nothing, as a user's do."""
        self.environ["TZ"] = "UTC"  # No fork could honour it.

    def start(self, *argv, **popen_options):
        """Starts the program, and returns its process."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = pipes | popen_options
        return preloaded.popen([PROGRAM, *argv], cwd=self.root, env=self.environ, **options)

    def command(self, *argv, piped=b""):
        """Runs the program to its end. A traceback fails the test."""
        with self.start(*argv, stdin=subprocess.PIPE) as process:
            try:
                out, err = process.communicate(piped, timeout=PATIENCE * 2)
            finally:
                process.kill()
        assert b"Traceback" not in err, err.decode()
        return subprocess.CompletedProcess(argv, process.returncode, out.decode(), err.decode())

    def headless(self, *argv, piped=b""):
        """Runs `pilothouse run` on the loopback model."""
        return self.command("run", *self.model_options, *argv, piped=piped)

    def detached(self, *argv):
        """Starts a detached run, and returns the id of its session."""
        started = self.headless("--detach", *argv)
        assert started.returncode == 0, started.stderr
        return started.stdout.removesuffix("\n")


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


def lacks(what):
    """Skips a test that this machine cannot run. In CI that is a failure."""
    if os.environ.get("PILOTHOUSE_TEST_REQUIRE"):
        pytest.fail(what)
    pytest.skip(what)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def wait_for(condition):
    """Blocks until the condition gives a true value, and returns that value."""
    deadline = time.monotonic() + PATIENCE
    while True:
        began = time.monotonic()
        if value := condition():
            return value
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(_pause_after_poll(began))


async def eventually(condition):
    """Does what `wait_for` does, while the event loop goes on."""
    async with asyncio.timeout(PATIENCE):
        while True:
            began = time.monotonic()
            if value := condition():
                return value
            await asyncio.sleep(_pause_after_poll(began))


def _pause_after_poll(began):
    """A costly poll, such as a list of processes, must not starve what it is waiting for."""
    pause = PAUSE_PER_POLL_SECOND * (time.monotonic() - began)
    return min(max(pause, SHORTEST_PAUSE), LONGEST_PAUSE)


def _as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()

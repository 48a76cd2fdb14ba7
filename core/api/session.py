"""A session that a script drives, with the engine in the script's own process."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager

from pilothouse.core.api.events import Event, Question, Result, to_public_event
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.paths import expand_tilde
from pilothouse.core.client.sending import CommandSender
from pilothouse.core.engine.engine import Engine
from pilothouse.core.engine.model_choice import NO_MODEL
from pilothouse.core.engine.opening import open_journal_in_thread
from pilothouse.core.host.server import SocketServer
from pilothouse.core.protocol import commands, connection
from pilothouse.core.protocol.questions import Answer
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.tools.function import FunctionTool


class Session:
    """An open session, which takes messages and gives events. Made by `open_session`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._sender = CommandSender(engine.send)
        self._unread: asyncio.Queue[Event | UserError] = asyncio.Queue()
        """What `events` has yet to yield, or to raise."""
        self._is_in_turn = False
        self._raised_error: str | None = None
        """The failure that was queued last, until the notice that repeats it has come."""
        self._is_closed = False

    @property
    def id(self) -> str:
        return self._engine.journal.session

    def send(self, text: str) -> None:
        """Starts a turn, or steers the one that is running."""
        self._send(commands.Submit(text=text))

    def start_workflow(
        self, file: str | os.PathLike[str], inputs: Mapping[str, str] | None = None
    ) -> None:
        """Runs a workflow as a turn. A relative path starts from the session's folder."""
        self._send(commands.RunWorkflow(file=os.fspath(file), inputs=dict(inputs or {})))

    def answer(self, question: Question, choice: str, text: str = "") -> None:
        """Answers a question. `text` is a reason, a comment, an amount or the answer in words."""
        if choice not in question.choices:
            raise UserError(f"{choice!r} is no answer. Choose from {', '.join(question.choices)}.")
        self._send(Answer(question=question.id, choice=choice, text=text))

    def interrupt(self) -> None:
        """Ends the running turn, whose `Result` still comes."""
        self._send(commands.Interrupt())

    def add_tool(self, function: Callable[..., object], *, read_only: bool = False) -> None:
        """Offers a function to the model, which sees its name, docstring and parameters' types.

        A `read_only` tool may run in plan mode, and at the same time as others.
        """
        runtime = self._engine.dispatcher.runtime
        tool = FunctionTool(function, read_only=read_only)
        if any(other.name == tool.name for other in runtime.toolbox.tools):
            raise UserError(f"There is a tool {tool.name} already. Rename the function.")
        runtime.offer_tools(f"function {tool.name}", [tool])

    async def events(self) -> AsyncIterator[Event]:
        """Yields events up to the turn's `Result`. With no turn, it ends once none are left.

        Raises `UserError` if what was sent could not start a turn.
        """
        while await self._has_more_events():
            event = await self._unread.get()
            if isinstance(event, UserError):
                raise event
            yield event
            if isinstance(event, Result):
                return

    async def result(self) -> Result:
        """Waits for the end of the turn, in a session that asks no questions."""
        last_event = None
        was_asked = False
        async for event in self.events():
            last_event = event
            if isinstance(event, Question) and not was_asked:
                was_asked = True
                self.interrupt()
        if was_asked:
            raise UserError("The turn asked a question and was interrupted. Use events() instead.")
        if not isinstance(last_event, Result):
            raise UserError("No turn is running. Call send() first.")
        return last_event

    def _send(self, command: commands.Command) -> None:
        if self._is_closed:
            raise UserError("The session is closed. Open it again with resume=its id.")
        self._sender.send(command)

    async def _has_more_events(self) -> bool:
        if self._is_in_turn or not self._unread.empty():
            return True
        is_idle = await self._engine.is_idle()
        # That waited for the commands sent so far, which may have given events.
        return not is_idle or not self._unread.empty()

    def _on_event(self, event: connection.Event) -> None:
        if event.type == "turn_started":
            self._is_in_turn = True
        elif event.type == "result":
            self._is_in_turn = False

        error = self._sender.take_answer(event)
        # During a turn, a failure of ours comes as a notice, and the turn goes on.
        if error and not self._is_in_turn:
            self._raised_error = error
            self._unread.put_nowait(UserError(error))
        elif event.type == "notice" and event.text == self._raised_error:
            self._raised_error = None
        elif public_event := to_public_event(event):
            self._unread.put_nowait(public_event)


@asynccontextmanager
async def open_session(
    folder: str | os.PathLike[str] = ".",
    *,
    resume: str | None = None,
    questions: bool = False,
    trust: bool = False,
    worktree: bool = False,
    check: str | Sequence[str] | None = None,
    environ: Mapping[str, str] | None = None,
    settings: Mapping[str, object] | None = None,
) -> AsyncIterator[Session]:
    """Opens a new or an earlier session. Leaving the block interrupts a running turn.

    Without `questions` it acts like `pilothouse run`, where nobody is there to ask. `check` is
    as `--check`, and `worktree` as `--worktree`. Raises `UserError` if it cannot be opened.
    """
    cwd = expand_tilde(str(folder), None).resolve()
    if not cwd.is_dir():
        raise UserError(f"{cwd} is not a folder. Check the path.")
    options = {**(settings or {}), "offer_review": False}
    if check is not None:
        options["check"] = check
    launch = Launch(
        cwd=cwd,
        environ=dict(os.environ if environ is None else environ),
        options=options,
        resume=resume,
        attended=questions,
        trust=trust,
        worktree=worktree,
        detached=questions,
    )
    engine = await _start_engine(launch)
    session = Session(engine)
    server = SocketServer(engine, Home.find(launch.environ).sockets, owned=True)
    try:
        for entry in engine.journal.take_opening_entries():
            session._on_event(entry)
        engine.journal.watchers.append(session._on_event)
        ready = engine.dispatcher.ready()
        if ready.model is None:
            raise UserError(ready.model_problem or NO_MODEL)
        await server.listen()
        yield session
    finally:
        session._is_closed = True
        await server.close()


async def _start_engine(launch: Launch) -> Engine:
    try:
        may_make_worktree = launch.worktree or launch.resumes
        journal = await open_journal_in_thread(launch) if may_make_worktree else None
        return Engine(launch, journal=journal)
    except UserError as error:
        # The engine blames a bad option on its flag, but a script gave it in `settings`.
        raise UserError(re.sub(r"^--[\w-]+:", "settings:", str(error))) from None

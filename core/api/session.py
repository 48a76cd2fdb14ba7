"""A session that a script drives, with the engine in the script's own process."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from pilothouse.core.api.events import Event, Question, Result, public
from pilothouse.core.base.errors import UserError
from pilothouse.core.engine.engine import Engine
from pilothouse.core.engine.model_choice import NO_MODEL
from pilothouse.core.host.server import SocketServer
from pilothouse.core.protocol import commands, connection
from pilothouse.core.protocol.questions import Answer
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.tools.function import FunctionTool


class Session:
    """Made by `open_session`."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._in_turn, self._closed = engine, False, False
        self._events: asyncio.Queue[connection.Event] = asyncio.Queue()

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
        """`text` is a reason, a comment, an amount or the answer in words."""
        if choice not in question.choices:
            raise UserError(f"{choice!r} is no answer. Choose from {', '.join(question.choices)}.")
        self._send(Answer(question=question.id, choice=choice, text=text))

    def interrupt(self) -> None:
        self._send(commands.Interrupt())

    def add_tool(self, function: Callable[..., object], *, read_only: bool = False) -> None:
        """The model sees its name, its docstring and its parameters' types.

        A `read_only` tool may run in plan mode, and at the same time as others.
        """
        runtime, tool = self._engine.dispatcher.runtime, FunctionTool(function, read_only=read_only)
        if tool.name in runtime.toolbox.names:
            raise UserError(f"There is a tool {tool.name} already. Rename the function.")
        runtime.use_tools([*runtime.toolbox.tools, tool])

    async def events(self) -> AsyncIterator[Event]:
        """Ends after the turn's `Result`, or at once if there is no turn.

        Raises `UserError` if what was sent could not start one.
        """
        while not (self._events.empty() and not self._in_turn and await self._is_at_rest()):
            event = await self._events.get()
            self._in_turn = {"turn_started": True, "result": False}.get(event.type, self._in_turn)
            if event.type == "notice" and event.level == "error" and not self._in_turn:
                raise UserError(event.text)
            if shown := public(event):
                yield shown
            if event.type == "result":
                return

    async def result(self) -> Result:
        """Waits for the end of the turn, in a session that asks no questions."""
        last, asked = None, False
        async for last in self.events():
            if isinstance(last, Question) and not asked:
                asked = True
                self.interrupt()
        if asked:
            raise UserError("The turn asked a question and was interrupted. Use events() instead.")
        if not isinstance(last, Result):
            raise UserError("No turn is running. Call send() first.")
        return last

    def _send(self, command: commands.Command) -> None:
        if self._closed:
            raise UserError("The session is closed. Open it again with resume=its id.")
        self._engine.send(command)

    def _keep(self, event: connection.Event) -> None:
        if event.type == "turn_started" or public(event):
            self._events.put_nowait(event)

    async def _is_at_rest(self) -> bool:
        return await self._engine.is_idle() and self._events.empty()


@asynccontextmanager
async def open_session(
    folder: str | os.PathLike[str] = ".",
    *,
    resume: str | None = None,
    questions: bool = False,
    trust: bool = False,
    environ: Mapping[str, str] | None = None,
    settings: Mapping[str, object] | None = None,
) -> AsyncIterator[Session]:
    """Leaving the block interrupts a running turn. Raises `UserError` if it cannot be opened.

    Without `questions` it acts like `pilothouse run`, where nobody is there to ask.
    """
    if not (cwd := Path(folder).expanduser().resolve()).is_dir():
        raise UserError(f"{cwd} is not a folder. Check the path.")
    variables, options = dict(os.environ if environ is None else environ), dict(settings or {})
    options["offer_review"] = False
    launch = Launch(
        cwd, variables, options, resume, attended=questions, trust=trust, detached=questions
    )
    try:
        engine = Engine(launch)
    except UserError as error:
        raise UserError(re.sub(r"^--[\w-]+:", "settings:", str(error))) from None
    session, server = (
        Session(engine),
        SocketServer(engine, Home.find(variables).sockets, owned=True),
    )
    try:
        for notice in engine.journal.take_opening():
            session._keep(notice)
        engine.journal.watchers.append(session._keep)
        if (ready := engine.dispatcher.ready()).model is None:
            raise UserError(ready.model_problem or NO_MODEL)
        await server.listen()
        yield session
    finally:
        session._closed = True
        await server.close()

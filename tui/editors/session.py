"""One session that an editor has open: a client of its engine.

- One task reads the engine's events. It folds each and sends its updates under `_changed`, so
  whoever waits there finds that the editor has been told all that the view holds.
- A prompt is answered once its command is handled and no turn is running.
- Editors show questions only during a prompt. So one that comes earlier, such as that of trust,
  waits for the next prompt. The board and the workbench can answer it meanwhile.
- A question is withdrawn from the editor when it closes, and at once on a cancellation. A reply
  that comes after that is never read.
- The editor does not know a new session's id until `session/new` is answered. Its options wait
  for `announce`, and what it has to say for the first prompt.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Final

from acp import Client, schema

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.protocol.base import Approval, Mode, Ticketed, new_ticket
from pilothouse.core.protocol.commands import Command, Interrupt, ShowUsualModels, Submit
from pilothouse.core.protocol.connection import Connection, Event
from pilothouse.core.protocol.entries import Notice, Result
from pilothouse.core.protocol.live import CommandHandled, Ready
from pilothouse.core.protocol.models import ModelOffer
from pilothouse.core.protocol.questions import Answer, QuestionAsked, QuestionClosed
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.session.titles import short_title
from pilothouse.core.settings.home import Home
from pilothouse.tui.editors import options, slash
from pilothouse.tui.editors.asking import EditorAsker
from pilothouse.tui.editors.questions import form_for
from pilothouse.tui.editors.transcript import EditorTranscript, Update
from pilothouse.tui.state.view import SessionView

_SECONDS_FOR_MODELS: Final = 2.0
"""How long the opening waits for the list of models. A later one comes as an update."""
_CHANGES_STATE: Final = (
    "ready",
    "mode_changed",
    "model_changed",
    "approval_changed",
    "usual_models_shown",
    "user_message",
    "renamed",
)
_ENDED: Final = "The session's engine has ended. Send the message again to resume it."


class EditorSession:
    """Passes an editor's prompts and choices to one engine, and its events back."""

    def __init__(
        self,
        connection: Connection,
        client: Client,
        capabilities: schema.ClientCapabilities,
        home: Home,
        folder: Path,
    ) -> None:
        self.id = ""
        self.folder = folder
        self.view = SessionView()
        self.ending = ""
        """Why the engine is gone, once it is."""
        self._connection = connection
        self._client = client
        self._home = home
        takes_notices = bool(capabilities.session and capabilities.session.notices)
        takes_forms = bool(capabilities.elicitation and capabilities.elicitation.form)
        self._transcript = EditorTranscript(folder, takes_notices=takes_notices)
        self._asker = EditorAsker(client, self._transcript, self._send, takes_forms=takes_forms)
        self._tasks = Supervisor()
        self._changed = asyncio.Condition()
        self._shows_past = False
        self._held: list[Update] | None = None
        self._is_announced = False
        self._shown: dict[type[Update], Update] = {}
        """The latest update of each kind that replaces the one before."""
        self._offers: tuple[ModelOffer, ...] | None = None
        self._early_mode: Mode | None = None
        self._early_approval: Approval | None = None
        """These two were chosen while the engine took no commands, as it waited for trust."""
        self._replies: dict[int, list[Event]] = {}
        self._own_error = ""
        self._open_prompts = 0
        self._is_cancelled = False
        self._asking: asyncio.Task[None] | None = None

    @property
    def ready(self) -> Ready:
        if self.view.ready is None:
            raise UserError(self.ending or "The session is being reloaded. Try again.")
        return self.view.ready

    @property
    def log(self) -> Path:
        return self._home.sessions / self.id / LOG_NAME

    @property
    def model(self) -> str | None:
        """The model's name, with any thinking level, which only the log has."""
        name = self.ready.model
        chosen = self.view.model.model if self.view.model else ""
        return chosen if name and chosen.startswith(f"{name}:") else name

    @property
    def modes(self) -> schema.SessionModeState:
        return options.mode_state(self._mode)

    @property
    def config_options(self) -> list[options.ConfigOption]:
        approval = self._early_approval or self.ready.approval
        return options.config_options(self._mode, approval, self.model, self._offers or ())

    async def open(self, known_id: str = "", *, shows_past: bool = False) -> None:
        """Reads the session up to the present. Raises `UserError`."""
        self.id = known_id
        self._shows_past = shows_past
        self._held = None if known_id else []
        self._tasks.start(self._follow(), "following a session for an editor")
        await self._until(lambda: self.view.ready is not None)
        if self.ready.settled:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_FOR_MODELS):
                    await self._until(lambda: self._offers is not None)

    async def announce(self) -> None:
        """Tells the editor, which now knows this session, of its commands and its options."""
        async with self._changed:
            self._is_announced = True
            await self._show_state()

    async def prompt(self, message: Submit) -> schema.StopReason:
        """Returns when the work that the message leads to has ended. Raises `UserError`."""
        earlier_result = self.view.result
        self._open_prompts += 1
        self._is_cancelled = False
        try:
            await self._begin_prompt()
            await self._until(lambda: self._is_settled)
            if not self._is_cancelled:
                await slash.carry_out(self, message)
            await self._until(lambda: self._is_settled and not self.view.working)
        except UserError:
            if not self._is_cancelled:
                raise
        except asyncio.CancelledError:  # The editor took its request back, or has gone.
            self.cancel()
            raise
        finally:
            self._open_prompts -= 1
        if self._is_cancelled:
            return "cancelled"
        result = self.view.result
        return _stop_reason(result) if result and result is not earlier_result else "end_turn"

    def cancel(self) -> None:
        if self._open_prompts and not self._is_cancelled:
            self._is_cancelled = True
            self._withdraw_question()
            self._connection.send(Interrupt())

    async def close(self) -> None:
        self.cancel()
        self._withdraw_question()
        await self._connection.close()
        await self._tasks.cancel()

    async def request(self, command: Command) -> list[Event]:
        """Has the engine handle a command, and returns its replies. Raises `UserError`."""
        ticket = new_ticket()
        replies: list[Event] = []
        self._replies[ticket] = replies
        try:
            self._connection.send(command.model_copy(update={"ticket": ticket}))
            await self._until(lambda: any(reply.type == "command_handled" for reply in replies))
        finally:
            del self._replies[ticket]
        for reply in replies:
            if reply.type == "command_handled" and reply.error:
                raise UserError(reply.error)
        return replies

    async def submit(self, message: Submit) -> None:
        if self._is_cancelled:  # While a slash command was on its way here.
            return
        self._transcript.expects_own_message = bool(message.text)
        try:
            await self.request(message)
        except UserError:
            self._transcript.expects_own_message = False
            raise

    async def set_option(self, id: str, value: object) -> None:
        """Raises `UserError`."""
        command = options.command_for(id, value, self.model, self._offers or ())
        if self._is_settled:
            await self.request(command)
            return
        self._connection.send(command)
        if command.type == "set_mode":
            self._early_mode = command.mode
        elif command.type == "set_approval":
            self._early_approval = command.approval

    async def say(self, markdown: str) -> None:
        await self._send(self._transcript.say(markdown))

    @property
    def _mode(self) -> Mode:
        return self._early_mode or self.view.mode

    @property
    def _is_settled(self) -> bool:
        return self.view.ready is not None and self.view.ready.settled

    async def _until(self, condition: Callable[[], bool]) -> None:
        """Raises `UserError` if the engine ends first."""
        async with self._changed:
            await self._changed.wait_for(lambda: bool(self.ending) or condition())
            if not condition():
                raise UserError(self.ending)

    async def _begin_prompt(self) -> None:
        async with self._changed:
            held = self._held or []
            self._held = None
            for update in held:
                await self._send(update)
            self._asker.begin_prompt()
            self._put_question()

    async def _follow(self) -> None:
        ending = _ENDED
        try:
            async for event in self._connection.events():
                if event.type == "closed":
                    ending = event.problem or _ENDED
                    break
                async with self._changed:
                    await self._take(event)
                    self._changed.notify_all()
        finally:
            self.ending = ending
            self._withdraw_question()
            async with self._changed:
                self._changed.notify_all()

    async def _take(self, event: Event) -> None:
        if event.type == "reset":
            self._start_over()
            return
        earlier_ready = self.view.ready
        self.view.apply(event)
        self._note_reply(event)
        is_live = earlier_ready is not None
        if event.type == "notice" and event.text == self._own_error:
            self._own_error = ""  # The editor gets it as the error of its request.
        elif is_live or self._shows_past or self._held is not None:
            for update in self._transcript.updates_for(event, self.view, is_live=is_live):
                await self._show(update)

        if event.type == "ready":
            await self._take_ready(event, earlier_ready)
        elif event.type == "usual_models_shown":
            self._offers = event.offers
        elif event.type == "question_closed":
            await self._close_question(event)
        if event.type in _CHANGES_STATE:
            await self._show_state()
        if self.view.ready:
            self._put_question()

    def _start_over(self) -> None:
        """The editor cannot take back what it shows, so the past that follows is only folded."""
        self.view = SessionView()
        self._shows_past = False
        self._withdraw_question()
        for replies in self._replies.values():
            replies.append(CommandHandled(error="The session was reloaded. Try again."))

    def _note_reply(self, event: Event) -> None:
        if isinstance(event, Ticketed) and event.ticket in self._replies:
            self._replies[event.ticket].append(event)
            if event.type == "command_handled":
                self._own_error = event.error

    async def _take_ready(self, ready: Ready, earlier: Ready | None) -> None:
        self.id = self.id or ready.session
        self._transcript.calls.folder = ready.folder
        if not ready.settled:
            return
        self._early_mode = None
        self._early_approval = None
        is_first = earlier is None or not earlier.settled
        if earlier is None or is_first or earlier.model != ready.model:
            self._connection.send(ShowUsualModels())
        warnings = ready.address_notices if is_first else []
        if ready.unsaved and not (earlier and earlier.unsaved):
            warnings.append(ready.unsaved)
        for text in warnings:
            notice = Notice(text=text, level="warning")
            for update in self._transcript.updates_for(notice, self.view, is_live=True):
                await self._show(update)

    async def _show_state(self) -> None:
        if not (self._is_announced and self.view.ready):
            return
        updates: list[Update] = [
            schema.CurrentModeUpdate(current_mode_id=self._mode),
            schema.ConfigOptionUpdate(config_options=self.config_options),
            schema.AvailableCommandsUpdate(
                available_commands=slash.available_commands(self.ready.commands)
            ),
        ]
        if title := self.view.title or short_title(next(iter(self.view.prompts.values()), "")):
            updates.append(schema.SessionInfoUpdate(title=title))
        for update in updates:
            if self._shown.get(type(update)) != update:
                self._shown[type(update)] = update
                await self._send(update)

    async def _show(self, update: Update) -> None:
        if self._held is None:
            await self._send(update)
        else:
            self._held.append(update)

    async def _send(self, update: Update) -> None:
        with suppress(ConnectionError):  # The editor has gone, and the session is being closed.
            await self._client.session_update(session_id=self.id, update=update)

    def _put_question(self) -> None:
        asked = self.view.question
        if asked and self._open_prompts and not self._is_cancelled and self._asking is None:
            self._asking = self._tasks.start(self._ask(asked), "asking an editor")

    async def _ask(self, asked: QuestionAsked) -> None:
        option = form_for(asked.question).fallback
        try:
            option = await self._asker.ask(self.id, asked)
        finally:  # Even a bug must not leave the engine waiting.
            if self._asking is asyncio.current_task():
                if option.choice is None:
                    self._connection.send(Interrupt())
                else:
                    answer = Answer(question=asked.id, choice=option.choice, text=option.text)
                    self._connection.send(answer)

    def _withdraw_question(self) -> None:
        if self._asking:
            self._asking.cancel()
            self._asking = None

    async def _close_question(self, closed: QuestionClosed) -> None:
        self._withdraw_question()
        await self._asker.close_own_call(closed.answer)


def _stop_reason(result: Result) -> schema.StopReason:
    """The protocol has none for a failure or for unfinished work, which the text has told of."""
    if result.status == "failed":
        raise UserError(result.reason)
    return "max_turn_requests" if result.status == "over_budget" else "end_turn"

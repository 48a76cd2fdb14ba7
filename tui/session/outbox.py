"""Holds what the person has sent until the log has it, and gives it back if it never will.

Text is saved here before its command leaves. It goes from here in exactly one of these ways:

- The log's file has its receipt. For a command with no receipt, the engine's answer is enough.
- The engine hands it back, with `MessagesReturned`.
- The engine refuses it, or ends for good. It goes back to the prompt at once, unless it is a
  refused slash command with no words after it, which would only be in the way.
- The engine took it, but has stopped working and never recorded it. It goes back then.

After a `Reset`, or for text that a dead workbench had sent, it is not known whether this engine
ever got the command. So a *probe* is sent: a command that changes nothing. Commands are taken in
order, so one that is still unanswered when the probe is answered was lost.

Text that the engine has recorded but could not write, as on a full disk, stays here. It comes back
if the engine dies before it is written.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Literal

from pilothouse.core.base.redaction import PLACEHOLDER
from pilothouse.core.protocol.base import Entry, new_ticket
from pilothouse.core.protocol.commands import Command, FindFiles
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.live import INTERRUPTED, CommandHandled, Ready
from pilothouse.core.session.store import LOG_NAME
from pilothouse.tui.prompt.box import PromptBox
from pilothouse.tui.prompt.typed_text import SentText
from pilothouse.tui.session.receipts import (
    is_logged_as,
    is_receipt,
    log_size,
    not_in_log,
    receipt_for,
)
from pilothouse.tui.state.view import SessionView

_NOT_TAKEN: Final = "The engine did not record what you sent. It is back in the prompt."
_STAMP_PRECISION_SECONDS: Final = 0.001


@dataclass
class _Progress:
    """How far one sent text has come with the present engine."""

    sent_at: float
    stage: Literal["on_its_way", "in_doubt", "taken", "recorded"] = "on_its_way"
    message: str = ""
    """The text of a `Submit`. If the engine refuses one, it hands that back."""


class Outbox:
    """One session's sent text. The list itself is the keeper's, so it outlasts the workbench."""

    def __init__(
        self,
        prompt: PromptBox,
        sessions: Path,
        send: Callable[[Command], None],
        warn: Callable[[str], None],
    ) -> None:
        self._prompt = prompt
        self._keeper = prompt.keeper
        self._typed = prompt.keeper.typed
        self._sessions = sessions
        self._send = send
        self._warn = warn
        self._progress: dict[int, _Progress] = {}
        """By ticket."""
        self._probe = 0
        """The ticket of the probe that is on its way."""
        self._was_idle_at_probe = False
        self._unanswered_message = ""
        self._refused_message = ""
        """It is back in the prompt already, and the engine is about to hand it back too."""

    def add(self, command: Command, text: str) -> Command:
        """Keeps `text`, which `command` stands for. Returns the command, with a ticket."""
        ticket = command.ticket or new_ticket()
        receipt = receipt_for(command, self._unanswered_message)
        self._typed.sent.append(SentText(text, ticket, receipt, log_size(self._log)))
        message = command.text if command.type == "submit" else ""
        self._progress[ticket] = _Progress(time.time(), message=message)
        self._keeper.save_now()
        return command.model_copy(update={"ticket": ticket})

    def adopt(self, sent: list[SentText], view: SessionView) -> None:
        """Takes over what a dead workbench had sent to this session."""
        self._typed.sent += sent
        for text in sent:
            self._progress[text.ticket] = _Progress(time.time(), "in_doubt")
        self._send_probe(view)

    def handle_event(self, event: Event, view: SessionView) -> None:
        self._follow_conversation(event)
        if event.type == "ready":
            self._note_session(event)
        if not self._typed.sent:
            return

        if event.type == "reset":
            self._probe = 0
            for progress in self._progress.values():
                progress.stage = "in_doubt"
        elif event.type == "ready" and not self._probe:
            self._send_probe(view)
        elif event.type == "command_handled":
            self._take_answer(event)
        elif event.type == "closed":
            self._give_back(self._typed.sent)
        elif isinstance(event, Entry):
            self._note_entry(event)

        if view.ready and _is_idle(view):
            self._give_back(self._at_stage("taken"), _NOT_TAKEN)

    def take_returned(self, texts: tuple[str, ...]) -> list[str]:
        """Returns what should go to the prompt, of the messages that the engine handed back."""
        if len(texts) == 1 and is_logged_as(self._refused_message, texts[0]):
            self._refused_message = ""
            return []
        # These are unsaved, or the log would have taken them. The engine's copy is the one.
        for sent in self._at_stage("recorded"):
            receipt = sent.receipt
            if any(is_receipt({"type": "message_queued", "text": text}, receipt) for text in texts):
                self._forget(sent)
        return [self._with_secrets(text) for text in texts]

    def drop_logged(self) -> None:
        """Lets go of all that the log's file has by now."""
        missing = not_in_log(self._typed.sent, self._log)
        logged = [sent for sent in self._typed.sent if sent not in missing]
        for sent in logged:
            self._forget(sent)

    @property
    def _log(self) -> Path:
        return self._sessions / (self._typed.session or "") / LOG_NAME

    def _with_secrets(self, returned: str) -> str:
        """The engine's copy has placeholders, which mean nothing to an engine that replaces it."""
        if not PLACEHOLDER.search(returned):
            return returned
        sent_messages = reversed(self._prompt.sent.messages)
        return next((text for text in sent_messages if is_logged_as(text, returned)), returned)

    def _follow_conversation(self, event: Event) -> None:
        if event.type == "user_message":
            self._unanswered_message = event.text
        elif event.type == "turn_started":
            self._refused_message = ""
        elif event.type in ("assistant_message", "reset"):
            self._unanswered_message = ""

    def _note_session(self, ready: Ready) -> None:
        """A session that has no log yet gets another id when its engine is replaced."""
        if ready.session != self._typed.session:
            self._typed.session = ready.session
            for sent in self._typed.sent:
                sent.log_offset = 0
            self._keeper.save_soon()

    def _note_entry(self, entry: Entry) -> None:
        entry_type = getattr(entry, "type", "")
        for sent in self._typed.sent:
            progress = self._progress[sent.ticket]
            if not (sent.receipt and entry_type in sent.receipt.entry_types):
                continue
            is_later = entry.at + _STAMP_PRECISION_SECONDS >= progress.sent_at
            is_waiting = is_later and progress.stage != "recorded"
            if is_waiting and is_receipt(entry.model_dump(), sent.receipt):
                progress.stage = "recorded"
                break
        if self._at_stage("recorded"):
            self.drop_logged()

    def _send_probe(self, view: SessionView) -> None:
        self.drop_logged()
        if self._at_stage("in_doubt"):
            self._probe = new_ticket()
            self._was_idle_at_probe = _is_idle(view)
            self._send(FindFiles(query="", ticket=self._probe))

    def _take_answer(self, answer: CommandHandled) -> None:
        if answer.ticket == self._probe:
            self._settle_doubts()
            return
        sent = next((sent for sent in self._typed.sent if sent.ticket == answer.ticket), None)
        if sent is None:
            return
        progress = self._progress[sent.ticket]
        if progress.stage == "recorded":
            return
        if answer.error and _is_bare_slash_command(sent.text):
            self._forget(sent)
        elif answer.error and answer.error != INTERRUPTED:
            self._refused_message = progress.message
            self._give_back([sent])
        elif sent.receipt:
            progress.stage = "taken"
        else:
            self._forget(sent)

    def _settle_doubts(self) -> None:
        self._probe = 0
        in_doubt = self._at_stage("in_doubt")
        if self._was_idle_at_probe:
            self._give_back(in_doubt, _NOT_TAKEN)
            return
        for sent in in_doubt:  # The running turn may be theirs, and have yet to log them.
            self._progress[sent.ticket].stage = "taken"

    def _give_back(self, candidates: list[SentText], warning: str = "") -> None:
        if not candidates:
            return
        candidates = list(candidates)
        self.drop_logged()
        lost = [sent for sent in candidates if sent in self._typed.sent]
        for sent in lost:
            self._forget(sent)
        self._prompt.give_back([sent.text for sent in lost])
        if lost and warning:
            self._warn(warning)

    def _at_stage(self, stage: str) -> list[SentText]:
        return [sent for sent in self._typed.sent if self._progress[sent.ticket].stage == stage]

    def _forget(self, sent: SentText) -> None:
        self._typed.sent.remove(sent)
        del self._progress[sent.ticket]
        self._keeper.save_soon()


def _is_bare_slash_command(text: str) -> bool:
    return text.startswith("/") and len(text.split()) == 1


def _is_idle(view: SessionView) -> bool:
    return not (view.working or view.question)
